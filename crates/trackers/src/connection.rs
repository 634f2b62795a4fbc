//! One client's connection, from its handshake to its end.

use std::convert::Infallible;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Mutex, PoisonError};
use std::time::Instant;

use axum::Router;
use axum::http::header::CONNECTION;
use axum::http::{HeaderValue, Request};
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use throng_link::{Fault, Intake, Pass};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, copy, sink};
use tokio::net::TcpStream;
use tokio::time::timeout;
use tokio_rustls::TlsAcceptor;
use tower_service::Service;

use crate::limits::{CLIENT_PATIENCE, LAST_EXCHANGE, LINGER, MAX_AGE, MAX_HEAD_BYTES, MAX_LINGER_BYTES};

/// What a listener's connections have in common.
pub struct Site {
    pub tls: Option<TlsAcceptor>,
    pub routes: Router,
    pub intake: Intake,
}

impl Site {
    pub async fn serve(&self, stream: TcpStream, pass: Pass) {
        // Without it, an answer is only slower.
        stream.set_nodelay(true).ok();
        let Some(tls) = &self.tls else { return self.converse(stream, pass).await };
        match timeout(CLIENT_PATIENCE, tls.accept(stream)).await {
            Ok(Ok(stream)) => self.converse(stream, pass).await,
            Ok(Err(_)) | Err(_) => self.intake.count(Fault::RefusedConnection),
        }
    }

    async fn converse(&self, mut stream: impl AsyncRead + AsyncWrite + Unpin, pass: Pass) {
        let (host, opened) = (pass.host(), Instant::now());
        let (pass, has_asked) = (&Mutex::new(pass), &AtomicBool::new(false));
        let service = service_fn(|mut request: Request<Incoming>| async move {
            has_asked.store(true, Relaxed);
            request.extensions_mut().insert(host);
            let Ok(mut response) = self.routes.clone().call(request).await;
            let is_welcome = response.status().is_success();
            if is_welcome {
                pass.lock().unwrap_or_else(PoisonError::into_inner).settle();
            }
            // Whoever is refused must connect again, and so is held to its host's rate of handshakes.
            if !is_welcome || opened.elapsed() > MAX_AGE {
                response.headers_mut().insert(CONNECTION, HeaderValue::from_static("close"));
            }
            Ok::<_, Infallible>(response)
        });
        let connection = http1::Builder::new()
            .timer(TokioTimer::new())
            .header_read_timeout(CLIENT_PATIENCE)
            .max_buf_size(MAX_HEAD_BYTES)
            // A small device may shut its half as soon as it has sent.
            .half_close(true)
            .serve_connection(TokioIo::new(&mut stream), service);
        match timeout(MAX_AGE + LAST_EXCHANGE, connection).await {
            Ok(Err(error)) if error.is_parse() => self.intake.count(Fault::Malformed),
            _ if !has_asked.load(Relaxed) => self.intake.count(Fault::RefusedConnection),
            _ => {}
        }
        let linger = async {
            stream.shutdown().await.ok();
            copy(&mut stream.take(MAX_LINGER_BYTES), &mut sink()).await
        };
        timeout(LINGER, linger).await.ok();
    }
}
