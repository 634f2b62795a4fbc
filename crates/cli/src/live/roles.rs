//! `throng gateway`, `throng node`, `throng balancer` and `throng sink`.

use std::io::{ErrorKind, Write};
use std::net::SocketAddr;
use std::path::Path;
use std::{fs, io};

use anyhow::{Context, Result, bail};
use throng_balancer::Balancer;
use throng_gateway::{Gateway, Timing};
use throng_link::{BindError, Identity, Server};
use throng_node::Node;
use throng_repo::Repository;
use throng_slicing::Directory;
use throng_slicing::wire::GatewayState;
use tracing::level_filters::LevelFilter;
use tracing::span::EnteredSpan;
use tracing::{error_span, info};
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

use super::deployment::{Bus, Deployment};
use super::sink::Storing;
use crate::args::{self, Role};
use crate::signal::Interrupts;

pub async fn gateway(repository: Repository, arguments: &args::Gateway) -> Result<()> {
    let (link, interface) = (repository.settings.link, super::deployment::interface(&repository)?);
    let data = repository.folder()?.join("data");
    let Started { mut interrupts, mut bus, directory, deployment, _span } =
        start(repository, "gateway", &arguments.role)?;
    let identity = identity(&data).with_context(|| data.join(IDENTITY_FILE).display().to_string())?;
    let mut server = match arguments.listen {
        Some(address) => Server::bind(address, &identity)?,
        None => bind_first_free(link.listen, &identity)?,
    };
    let mut address = server.local_addr();
    info!(%address, fingerprint = %identity.fingerprint(), "listening");
    if address.ip().is_unspecified() {
        address.set_ip(interface.into());
    }
    let state = GatewayState {
        address: address.to_string(),
        fingerprint: identity.fingerprint().to_string(),
        ..Default::default()
    };
    let gateway = Gateway::new(directory, state, Timing { lateness: link.lateness, max_ahead: link.max_ahead });
    tokio::select! {
        error = throng_gateway::serve(gateway, &mut bus, &mut server, &deployment.tables) => return Err(error.into()),
        () = interrupts.next() => {}
    }
    server.close().await;
    stopped(&bus)
}

pub async fn node(repository: Repository, role: &Role) -> Result<()> {
    let lateness = repository.settings.link.lateness;
    let Started { mut interrupts, mut bus, directory, _span, .. } = start(repository, "node", role)?;
    tokio::select! {
        error = throng_node::serve(Node::new(directory, lateness), &mut bus) => Err(error.into()),
        () = interrupts.next() => stopped(&bus),
    }
}

pub async fn balancer(repository: Repository, role: &Role) -> Result<()> {
    let lateness = repository.settings.link.lateness;
    let Started { mut interrupts, mut bus, directory, _span, .. } = start(repository, "balancer", role)?;
    tokio::select! {
        () = throng_balancer::serve(Balancer::new(directory, lateness), &mut bus) => Ok(()),
        () = interrupts.next() => stopped(&bus),
    }
}

pub async fn sink(repository: Repository, role: &Role) -> Result<()> {
    let Started { mut interrupts, mut bus, directory, deployment, _span } = start(repository, "sink", role)?;
    let mut storing = Storing::new(&deployment.repository, directory)?;
    let outcome = tokio::select! {
        failure = storing.serve(&mut bus) => failure,
        () = interrupts.next() => Ok(()),
    };
    storing.stop();
    outcome.and_then(|()| stopped(&bus))
}

struct Started {
    interrupts: Interrupts,
    bus: Bus,
    directory: Directory,
    deployment: Deployment,
    /// Puts the member's name on each line of its log.
    _span: EnteredSpan,
}

fn start(repository: Repository, kind: &str, role: &Role) -> Result<Started> {
    let interrupts = Interrupts::new()?;
    let interrupts = if role.supervised { interrupts.with_standard_input() } else { interrupts };
    let level = match std::env::var(LOG_VARIABLE) {
        Ok(level) => level.parse().context(LOG_VARIABLE)?,
        Err(_) => LevelFilter::INFO,
    };
    let lines = tracing_subscriber::fmt::layer().with_writer(io::stderr).with_target(false).log_internal_errors(false);
    tracing_subscriber::registry().with(lines).with(Targets::new().with_target("throng", level)).init();
    let deployment = Deployment::load(repository)?;
    let (bus, directory) = deployment.join(kind, role.name.as_deref())?;
    let _span = error_span!("member", name = %directory.me().name).entered();
    info!("started");
    Ok(Started { interrupts, bus, directory, deployment, _span })
}

fn stopped(bus: &Bus) -> Result<()> {
    info!(bus = ?bus.counters(), "stopped");
    Ok(())
}

/// The gateways of one repository share a certificate, so that a client pins one fingerprint for all. The first to
/// start writes it, readable by its owner alone.
fn identity(data: &Path) -> Result<Identity> {
    let path = data.join(IDENTITY_FILE);
    if !path.exists() {
        fs::create_dir_all(data)?;
        fs::write(data.join(".gitignore"), "*\n")?;
        let mut file = tempfile::NamedTempFile::new_in(data)?;
        file.write_all(Identity::generate()?.to_pem().as_bytes())?;
        file.as_file().sync_all()?;
        match file.persist_noclobber(&path) {
            Err(lost) if lost.error.kind() != ErrorKind::AlreadyExists => return Err(lost.error.into()),
            _ => {}
        }
    }
    Ok(Identity::from_pem(&fs::read_to_string(&path)?)?)
}

fn bind_first_free(first: SocketAddr, identity: &Identity) -> Result<Server> {
    for port in first.port()..=first.port().saturating_add(PORTS_TRIED - 1) {
        match Server::bind(SocketAddr::new(first.ip(), port), identity) {
            Err(BindError::AddressInUse(_)) => {}
            bound => return Ok(bound?),
        }
    }
    bail!(
        "{first} and the ports after it are all in use; choose another with --listen, or with `listen` in throng.toml"
    )
}

/// One of error, warn, info and debug.
pub const LOG_VARIABLE: &str = "THRONG_LOG";

const IDENTITY_FILE: &str = "gateway.pem";
const PORTS_TRIED: u16 = 64;
