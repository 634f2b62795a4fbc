//! A server that sends lines to whoever connects, as receivers of AIS and GPS do.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use rustls::pki_types::ServerName;
use throng_model::time::now;
use throng_repo::Endpoint;
use tokio::io::{AsyncRead, AsyncReadExt};
use tokio::net::TcpStream;
use tokio_rustls::TlsConnector;

use super::{Health, Intake, Message};
use crate::Error;
use crate::access::{self, LONGEST_CONNECT};
use crate::error::within;

pub async fn read(endpoint: &Endpoint, intake: &mut Intake) -> Result<Infallible, Error> {
    let mut stream = within(LONGEST_CONNECT, connect(endpoint)).await?;
    intake.health.send_modify(Health::connect);
    // None while the rest of a line that is too long is passed over.
    let (mut line, mut chunk) = (Some(Vec::new()), vec![0; CHUNK_BYTES]);
    loop {
        let read = within(LONGEST_SILENCE, async { Ok(stream.read(&mut chunk).await?) }).await;
        let Ok(length @ 1..) = read else {
            if line.is_some_and(|line| !line.is_empty()) {
                intake.count_unreadable(1, "the connection ended within a line".into());
            }
            return Err(read.err().unwrap_or(Error::Protocol("the server closed the connection".into())));
        };
        let (time, is_end) = (now(), |byte: &u8| matches!(byte, b'\r' | b'\n'));
        for piece in chunk[..length].split_inclusive(is_end) {
            let is_whole = piece.last().is_some_and(is_end);
            line.iter_mut().for_each(|line| line.extend_from_slice(&piece[..piece.len() - usize::from(is_whole)]));
            if line.take_if(|line| line.len() > MAX_LINE_BYTES).is_some() {
                intake.count_unreadable(1, format!("a line is longer than the limit of {} KiB", MAX_LINE_BYTES >> 10));
            }
            if is_whole && let Some(payload) = line.replace(Vec::new()).filter(|line| !line.is_empty()) {
                intake.take(&Message { payload: &payload, time, ..Message::default() });
            }
        }
        intake.commit().await;
    }
}

async fn connect(endpoint: &Endpoint) -> Result<Box<dyn AsyncRead + Send + Unpin>, Error> {
    let host = endpoint.hosts.first().ok_or_else(|| Error::Url("it has no host".into()))?;
    let stream = TcpStream::connect((host.name.as_str(), host.port)).await?;
    let Some(tls) = &endpoint.tls else { return Ok(Box::new(stream)) };
    let name = ServerName::try_from(host.name.clone()).map_err(Error::of)?;
    Ok(Box::new(TlsConnector::from(Arc::new(access::tls(tls)?)).connect(name, stream).await?))
}

/// Some thousands of sentences, for one commit.
const CHUNK_BYTES: usize = 256 << 10;

/// Twice the largest event.
const MAX_LINE_BYTES: usize = 64 << 10;

/// Nothing else tells of a connection that died. A ship at anchor reports every three minutes.
const LONGEST_SILENCE: Duration = Duration::from_secs(300);
