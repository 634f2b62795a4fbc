//! `throng gateway`.

use std::fs;
use std::io::{ErrorKind, Write};
use std::net::SocketAddr;
use std::path::Path;

use anyhow::{Context, Result, bail};
use throng_gateway::{Gateway, Limits, Opened};
use throng_link::{BindError, Identity, Server};
use throng_repo::Repository;
use throng_slicing::wire::GatewayState;
use throng_store::log::{self, Log, Retention};
use tracing::{info, warn};

use super::deployment::{host_name, interface};
use super::roles::Life;
use super::running::make_data_folder;
use crate::args;

pub async fn gateway(repository: Repository, arguments: &args::Gateway) -> Result<()> {
    let mut life = Life::begin(&arguments.role)?;
    let (link, storage, data) =
        (repository.settings.link, &repository.settings.storage, make_data_folder(&repository)?);
    let (name, log) = open_log(&repository, &data, arguments.role.name.as_deref())?;
    let (mut shell, mut directory) = life.join(&repository, name, |edition| edition.tables)?;
    if arguments.retire {
        directory.leave();
    }
    let identity = identity(&data).with_context(|| data.join(IDENTITY_FILE).display().to_string())?;
    let mut server = match arguments.listen {
        Some(address) => Server::bind(address, &identity)?,
        None => bind_first_free(link.listen, &identity)?,
    };
    let (mut address, fingerprint) = (server.local_addr(), identity.fingerprint().to_string());
    info!(%address, %fingerprint, "listening");
    if address.ip().is_unspecified() {
        address.set_ip(interface(&repository)?.into());
    }
    let (address, log_bytes) = (address.to_string(), log.bytes());
    let state = GatewayState { address, fingerprint, log: log.id, log_bytes, ..Default::default() };
    let limits = Limits {
        lateness: link.lateness,
        max_ahead: link.max_ahead,
        max_backlog: storage.max_backlog,
        max_log: storage.max_log,
    };
    let kept = log
        .kept()?
        .into_iter()
        .filter_map(|file| file.inspect_err(|error| warn!("a table's version is lost: {error}")).ok());
    let opened = Opened { journal: log.reader(), end: log.end(), reached: log.reached(), kept: kept.collect() };
    let gateway = Gateway::new(directory, state, limits, opened)?;
    let outcome = life.live(throng_gateway::serve(gateway, &mut shell, &mut server, log)).await;
    server.close().await;
    life.end(&shell, outcome)
}

/// A gateway is known by its log, so one with no name takes the first log that is free, and finds it again next time.
fn open_log(repository: &Repository, data: &Path, name: Option<&str>) -> Result<(String, Log)> {
    // It is trimmed short of `max_log`, so that only a log that is all needed reaches that.
    let storage = &repository.settings.storage;
    let retention = Retention { age: storage.retention, bytes: storage.max_log - storage.max_log / 8 };
    let default = |number| match (repository.settings.bus.interface.is_loopback(), number) {
        (true, _) => format!("gateway-{number}"),
        (false, 1) => host_name(),
        (false, _) => format!("{}-{number}", host_name()),
    };
    for number in 1..=PORTS_TRIED {
        let tried = name.map_or_else(|| default(number), str::to_owned);
        match Log::open(&data.join(LOGS).join(&tried), retention) {
            Err(log::Error::Locked(_)) if name.is_none() => {}
            log => return Ok((tried, log?)),
        }
    }
    bail!("{PORTS_TRIED} gateways with no name run here already; give this one a --name")
}

/// The gateways of one data folder share a certificate, so that a client pins one fingerprint for all. The first to
/// start writes it, readable by its owner alone.
fn identity(data: &Path) -> Result<Identity> {
    let path = data.join(IDENTITY_FILE);
    if !path.exists() {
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

/// Within the data folder.
pub const LOGS: &str = "logs";
const IDENTITY_FILE: &str = "gateway.pem";

const PORTS_TRIED: u16 = 64;
