//! One client's connection, from its handshake to its end.

use std::convert::Infallible;
use std::net::SocketAddr;
use std::pin::pin;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Mutex, PoisonError};

use axum::Router;
use axum::http::header::CONNECTION;
use axum::http::{HeaderValue, Request};
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, copy, sink};
use tokio::net::TcpStream;
use tokio::sync::watch;
use tokio::time::{Instant, timeout};
use tokio_rustls::TlsAcceptor;
use tower_service::Service;

use crate::doorman::{Doorman, Mishap};
use crate::limits::{
    BODY_PATIENCE, CLIENT_PATIENCE, LAST_ANSWER, LINGER, MAX_AGE, MAX_HEAD_BYTES, MAX_LINGER_BYTES, READER_PATIENCE,
};
use crate::patience::Impatient;

/// What a server's connections have in common.
pub struct Site<D> {
    pub tls: Option<TlsAcceptor>,
    pub routes: Router,
    pub doorman: D,
    pub is_open: watch::Receiver<()>,
}

impl<D: Doorman> Site<D> {
    pub async fn serve(&self, stream: TcpStream, client: SocketAddr, pass: D::Pass) {
        // Without it, an answer is only slower.
        stream.set_nodelay(true).ok();
        let stream = Impatient::new(stream, READER_PATIENCE);
        let Some(tls) = &self.tls else { return self.converse(stream, client, pass).await };
        match timeout(CLIENT_PATIENCE, tls.accept(stream)).await {
            Ok(Ok(stream)) => self.converse(stream, client, pass).await,
            Ok(Err(_)) | Err(_) => self.doorman.note(Mishap::Mute),
        }
    }

    async fn converse(&self, mut stream: impl AsyncRead + AsyncWrite + Unpin, client: SocketAddr, pass: D::Pass) {
        let (pass, has_asked, opened) = (&Mutex::new(pass), &AtomicBool::new(false), Instant::now());
        let service = service_fn(|request: Request<Incoming>| async move {
            has_asked.store(true, Relaxed);
            let mut request = request.map(|body| Impatient::new(body, BODY_PATIENCE));
            request.extensions_mut().insert(client);
            let Ok(mut response) = self.routes.clone().call(request).await;
            let keeps = self.doorman.keeps(&mut pass.lock().unwrap_or_else(PoisonError::into_inner), response.status());
            if !keeps || opened.elapsed() > MAX_AGE {
                response.headers_mut().insert(CONNECTION, HeaderValue::from_static("close"));
            }
            Ok::<_, Infallible>(response)
        });
        let outcome = {
            let mut connection = pin!(
                http1::Builder::new()
                    .timer(TokioTimer::new())
                    .header_read_timeout(CLIENT_PATIENCE)
                    .max_buf_size(MAX_HEAD_BYTES)
                    .half_close(D::HALF_CLOSE)
                    .serve_connection(TokioIo::new(&mut stream), service)
            );
            let mut is_open = self.is_open.clone();
            tokio::select! {
                outcome = &mut connection => outcome,
                _ = is_open.changed() => {
                    connection.as_mut().graceful_shutdown();
                    timeout(LAST_ANSWER, connection).await.unwrap_or(Ok(()))
                }
            }
        };
        match outcome {
            Err(error) if error.is_parse() => self.doorman.note(Mishap::Malformed),
            _ if !has_asked.load(Relaxed) => self.doorman.note(Mishap::Mute),
            _ => {}
        }
        let linger = async {
            stream.shutdown().await.ok();
            copy(&mut stream.take(MAX_LINGER_BYTES), &mut sink()).await
        };
        timeout(LINGER, linger).await.ok();
    }
}
