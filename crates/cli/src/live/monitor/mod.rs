//! The routes that every role has: `/healthz`, `/readyz` and `/metrics`. `docs/monitoring.md` describes them.

mod metrics;
mod process;
mod sheet;

use std::io::{self, ErrorKind};
use std::net::SocketAddr;
use std::sync::{Arc, Mutex, PoisonError};

use anyhow::{Context, Result};
use axum::Router;
use axum::extract::State;
use axum::http::StatusCode;
use axum::http::header::CONTENT_TYPE;
use axum::response::IntoResponse;
use axum::routing::get;
use throng_http::{Server, first_free};
use throng_member::Pulse;
use throng_model::Time;
use throng_repo::Repository;
use tokio::sync::watch::Receiver;

use self::sheet::Sheet;
use super::deployment::interface;
use super::health::{self, STALE};

/// It answers from what the members last announced, so no request waits for a role's work, or holds that up.
#[derive(Clone)]
pub struct Monitor {
    /// The role's own member comes first.
    members: Arc<Mutex<Vec<Receiver<Pulse>>>>,
    started: Time,
}

impl Monitor {
    pub fn new() -> Self {
        Monitor { members: Arc::default(), started: throng_model::time::now() }
    }

    /// Tells of one more member of this process, for as long as that lives.
    pub fn follow(&self, pulses: Receiver<Pulse>) {
        let mut members = self.members.lock().unwrap_or_else(PoisonError::into_inner);
        members.retain(|member| member.has_changed().is_ok());
        members.push(pulses);
    }

    pub fn routes(&self) -> Router {
        let routes = Router::new().route("/healthz", get(alive)).route("/readyz", get(ready));
        routes.route("/metrics", get(metrics)).with_state(self.clone())
    }

    /// Serves just at `exact`, or else as the settings say. Gives the URL too.
    pub fn listen(&self, host: &Repository, exact: Option<SocketAddr>) -> Result<Option<(Server, String)>> {
        let settings = host.settings.monitoring;
        let bind = |address| Server::bind(address, None, self.routes(), MAX_CONNECTIONS);
        let server = match exact {
            Some(address) => bind(address).with_context(|| format!("--monitor: cannot listen on {address}"))?,
            None if !settings.enabled => return Ok(None),
            None => any_free(settings.listen, bind)
                .with_context(|| format!("`monitoring.listen`: cannot listen on {}", settings.listen))?,
        };
        let mut address = server.local_addr();
        if address.ip().is_unspecified() {
            address.set_ip(interface(host)?.into());
        }
        Ok(Some((server, format!("http://{address}"))))
    }

    fn pulses(&self) -> Vec<Pulse> {
        let members = self.members.lock().unwrap_or_else(PoisonError::into_inner);
        members.iter().filter(|member| member.has_changed().is_ok()).map(|member| member.borrow().clone()).collect()
    }

    /// What it says of itself, or why it is taken for stuck.
    fn condition(&self) -> Result<String, String> {
        let pulse = self.pulses().into_iter().next().unwrap_or_default();
        match pulse.beat.elapsed() {
            silence if silence > STALE => Err(health::silent(silence)),
            _ => Ok(health::condition(&pulse)),
        }
    }
}

/// However many share a host, none fails for the lack of a port.
fn any_free(first: SocketAddr, bind: impl Fn(SocketAddr) -> io::Result<Server>) -> io::Result<Server> {
    match first_free(first, &bind) {
        Err(error) if error.kind() == ErrorKind::AddrInUse => bind(SocketAddr::new(first.ip(), 0)),
        bound => bound,
    }
}

async fn alive(monitor: State<Monitor>) -> impl IntoResponse {
    answer(monitor.condition().map(|_| "alive".into()))
}

async fn ready(monitor: State<Monitor>) -> impl IntoResponse {
    answer(monitor.condition().and_then(|line| if line == health::READY { Ok(line) } else { Err(line) }))
}

fn answer(line: Result<String, String>) -> (StatusCode, String) {
    match line {
        Ok(line) => (StatusCode::OK, line + "\n"),
        Err(line) => (StatusCode::SERVICE_UNAVAILABLE, line + "\n"),
    }
}

async fn metrics(monitor: State<Monitor>) -> Result<impl IntoResponse, StatusCode> {
    let mut sheet = Sheet::default();
    process::measure(&mut sheet, monitor.started);
    monitor.pulses().iter().for_each(|pulse| metrics::measure(&mut sheet, pulse));
    Ok(([(CONTENT_TYPE, EXPOSITION)], sheet.encode().map_err(|_| StatusCode::INTERNAL_SERVER_ERROR)?))
}

const EXPOSITION: &str = "text/plain; version=0.0.4; charset=utf-8";

/// For some scrapers and probes, and few enough that a role never lacks a descriptor.
const MAX_CONNECTIONS: usize = 64;

#[cfg(test)]
mod tests {
    use throng_http::ports_from;
    use tokio::sync::watch;

    use super::*;

    #[tokio::test]
    async fn a_port_is_found_when_all_the_usual_ones_are_taken() {
        let first = SocketAddr::from(([127, 0, 0, 1], 9747));
        let bind = |address| match ports_from(first).any(|taken| taken == address) {
            true => Err(ErrorKind::AddrInUse.into()),
            false => Server::bind(address, None, Router::new(), 1),
        };
        assert_eq!(any_free(first, bind).unwrap().local_addr().ip(), first.ip());
    }

    #[test]
    fn a_member_that_has_fallen_silent_is_not_alive() {
        let (monitor, pulse) = (Monitor::new(), watch::Sender::<Pulse>::default());
        monitor.follow(pulse.subscribe());
        assert_eq!(monitor.condition(), Ok("it waits for the other roles".into()));
        pulse.send_modify(|pulse| pulse.beat -= 2 * STALE);
        assert!(monitor.condition().unwrap_err().starts_with("the member has been silent"));
    }
}
