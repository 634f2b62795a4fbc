//! `throng gateway`.

use std::io::ErrorKind;
use std::net::SocketAddr;
use std::path::Path;

use anyhow::{Context, Result, bail};
use nix::sys::resource::{Resource, getrlimit, setrlimit};
use throng_gateway::{Front, Gateway, Limits, Offer, Opened, Provisions};
use throng_history::{LOGS, archive_log};
use throng_http::limits::PORTS_TRIED;
use throng_http::ports_from;
use throng_link::{BindError, Quotas, Server, split_address};
use throng_node::Network;
use throng_repo::{Link, Moving, Repository};
use throng_slicing::Directory;
use throng_slicing::wire::GatewayState;
use throng_store::log::{self, Log, Reader, Retention};
use throng_trackers::Listener;
use tracing::{info, warn};

use super::bridge;
use super::credentials::Credentials;
use super::deployment::{host_name, interface};
use super::edition::Edition;
use super::roles::Life;
use super::running::make_data_folder;
use crate::args;

pub async fn gateway(repository: Repository, arguments: &args::Gateway) -> Result<()> {
    let mut life = Life::begin(&arguments.role)?;
    let (link, data) = (&repository.settings.link, make_data_folder(&repository)?);
    let addresses = [Some(arguments.listen.unwrap_or(link.listen)), repository.settings.trackers.listen];
    let credentials = Credentials::load(&repository, &data, &Vec::from_iter(addresses.into_iter().flatten()))?;
    let (name, log) = open_log(&repository, &data, arguments.role.name.as_deref())?;
    let (mut shell, mut directory) = life.join(&repository, name, provisions)?;
    archive_log(&life.hold(&repository, &mut shell)?.folder, &log)?;
    if arguments.retire {
        directory.leave();
    }
    let bind = |address| Server::bind(address, &credentials.certificate, credentials.access.clone(), quotas(link));
    let server = match arguments.listen {
        Some(address) => bind(address)?,
        None => bind_first_free(link.listen, bind)?,
    };
    let (mut address, fingerprint) =
        (server.local_addr(), credentials.certificate.identity().fingerprint().to_string());
    let advertised = advertised(link, address)?;
    info!(%address, %fingerprint, "listening");
    if address.ip().is_unspecified() {
        address.set_ip(interface(&repository)?.into());
    }
    let trackers = listen_for_trackers(&repository, &credentials, &server, &advertised)?;
    let state = GatewayState {
        address: address.to_string(),
        fingerprint,
        advertised,
        trackers: trackers.as_ref().map(|(_, url)| url.clone()).unwrap_or_default(),
        region: link.region.clone().unwrap_or_default(),
        needs_tokens: credentials.needs_tokens,
        ..Default::default()
    };
    let gateway = core(&repository, directory, state, link.lateness, &log)?;
    let (trouble, Credentials { access, certificate, .. }) = (credentials.keep_up(shell.archive.clone()), credentials);
    let (bridge, bridging) = bridge::start(&repository, &gateway.directory.me().name, server.intake())?;
    let mut front = Front { server, access, certificate, trouble, move_rate: link.move_rate, bridge };
    let outcome = life.live(throng_gateway::serve(gateway, &mut shell, &mut front, log)).await;
    drop(trackers);
    tokio::join!(bridge::stop(front.bridge, bridging), front.server.close());
    life.end(&shell, outcome)
}

/// `state` need not tell of the log.
pub fn core<D>(
    repository: &Repository,
    directory: Directory,
    state: GatewayState,
    lateness: i64,
    log: &Log,
) -> Result<Gateway<D, Reader>> {
    let (max_ahead, storage) = (repository.settings.link.max_ahead, &repository.settings.storage);
    let limits = Limits { lateness, max_ahead, max_backlog: storage.max_backlog, max_log: storage.max_log };
    let kept = log
        .kept()?
        .into_iter()
        .filter_map(|file| file.inspect_err(|error| warn!("a table's version is lost: {error}")).ok());
    let opened = Opened { journal: log.reader(), end: log.end(), reached: log.reached(), kept: kept.collect() };
    Ok(Gateway::new(directory, GatewayState { log: log.id, log_bytes: log.bytes(), ..state }, limits, opened)?)
}

pub fn provisions(Edition { repository, tables, offered, moving, .. }: Edition) -> Provisions<crate::tables::Source> {
    let Moving { max_radius, max_history, renew_after, max_queries, max_graphs, .. } = repository.settings.moving;
    let outputs =
        |Network { plan, outputs }| outputs.iter().map(|&stream| plan.program.name(stream).to_owned()).collect();
    let networks = moving.into_iter().map(|(name, network)| (name, outputs(network))).collect();
    let (max_queries, max_graphs) = (max_queries as usize, max_graphs as usize);
    let moving = Offer { networks, max_radius, max_history, renew_after, max_queries, max_graphs };
    Provisions { tables, offered: offered.into_iter().map(|(stream, _)| stream).collect(), moving }
}

fn quotas(link: &Link) -> Quotas {
    Quotas {
        connections: link.max_connections as usize,
        events: link.max_rate,
        connections_per_host: link.max_connections_per_host.map(|most| most as usize),
        handshakes_per_host: link.max_handshakes_per_host,
    }
}

/// One that listens on all addresses may be behind a NAT, and so has none unless it is told.
fn advertised(link: &Link, bound: SocketAddr) -> Result<String> {
    let Some(given) = &link.advertise else {
        return Ok(if bound.ip().is_unspecified() { String::new() } else { bound.to_string() });
    };
    match [given.clone(), format!("{given}:{}", bound.port())].into_iter().find(|text| split_address(text).is_some()) {
        Some(address) => Ok(address),
        None => bail!("`link.advertise` is {given:?}, but must be HOST or HOST:PORT, with an IPv6 address in brackets"),
    }
}

/// Gives the URL too.
fn listen_for_trackers(
    repository: &Repository,
    credentials: &Credentials,
    server: &Server,
    advertised: &str,
) -> Result<Option<(Listener, String)>> {
    let Some(first) = repository.settings.trackers.listen else { return Ok(None) };
    let has_tls = repository.settings.trackers.tls.unwrap_or(!first.ip().is_loopback());
    let mut quotas = quotas(&repository.settings.link);
    quotas.connections = quotas.connections.min(spare_descriptors()?);
    for address in ports_from(first) {
        let certificate = has_tls.then_some(&credentials.certificate);
        let listener = match Listener::bind(address, certificate, credentials.access.clone(), server.intake(), quotas) {
            Err(error) if error.kind() == ErrorKind::AddrInUse => continue,
            bound => bound.with_context(|| format!("cannot listen for trackers on TCP address {address}"))?,
        };
        let mut address = listener.local_addr();
        if address.ip().is_unspecified() {
            address.set_ip(interface(repository)?.into());
        }
        // A certificate bears the name by which the outside knows the host.
        let is_named = repository.settings.link.advertise.is_some() && !first.ip().is_loopback();
        let authority = match advertised.rsplit_once(':').filter(|_| is_named) {
            Some((host, _)) => format!("{host}:{}", address.port()),
            None => address.to_string(),
        };
        let url = format!("{}://{authority}", if has_tls { "https" } else { "http" });
        info!(%url, "takes trackers");
        if credentials.needs_tokens && !has_tls && !first.ip().is_loopback() {
            warn!("`trackers.tls` is off, so tokens cross the network in the clear");
        }
        return Ok(Some((listener, url)));
    }
    bail!("{first} and the ports after it are all in use; choose another with `trackers.listen` in throng.toml")
}

/// Each TCP connection takes a descriptor, and the log must never lack one.
fn spare_descriptors() -> Result<usize> {
    let (soft, hard) = getrlimit(Resource::RLIMIT_NOFILE).context("cannot read the limit on open files")?;
    let limit = if setrlimit(Resource::RLIMIT_NOFILE, hard, hard).is_ok() { hard } else { soft };
    let limit = usize::try_from(limit).unwrap_or(usize::MAX);
    Ok(limit - OWN_DESCRIPTORS.min(limit / 2))
}

/// A gateway is known by its log, so one with no name takes the first log that is free, and finds it again next time.
pub fn open_log(repository: &Repository, data: &Path, name: Option<&str>) -> Result<(String, Log)> {
    // It is trimmed short of `max_log`, so that only a log that is all needed reaches that.
    let storage = &repository.settings.storage;
    // What is older than any warm-up is read from history.
    let retention = Retention {
        age: storage.retention.min(repository.settings.balancer.warm_up.max(SHORTEST_LOG)),
        bytes: storage.max_log - storage.max_log / 8,
    };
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

fn bind_first_free(first: SocketAddr, bind: impl Fn(SocketAddr) -> Result<Server, BindError>) -> Result<Server> {
    for address in ports_from(first) {
        match bind(address) {
            Err(BindError::AddressInUse(_)) => {}
            bound => return Ok(bound?),
        }
    }
    bail!(
        "{first} and the ports after it are all in use; choose another with --listen, or with `listen` in throng.toml"
    )
}

/// In milliseconds. A gateway that restarts looks this far back, to know the events that clients repeat.
const SHORTEST_LOG: i64 = 600_000;

/// For the log, the bus, the store and tables, which together hold some dozens.
const OWN_DESCRIPTORS: usize = 512;
