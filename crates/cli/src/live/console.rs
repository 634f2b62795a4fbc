//! `throng console`.

use std::net::SocketAddr;
use std::sync::Arc;

use anyhow::{Context, Result, bail};
use axum::Router;
use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use serde_json::Value;
use throng_console::{Deployed, Host, Refusal, Station, Versions};
use throng_engine::Plan;
use throng_gateway::Source as _;
use throng_http::{Server, first_free};
use throng_member::Shell;
use throng_repo::{Auth, Choice, Repository, Rules};
use throng_slicing::wire::{Digest, Request};
use throng_slicing::{Directory, Layout};
use tracing::{info, warn};

use super::credentials::Credentials;
use super::deployment::{Members, default_name, interface, join};
use super::edition::{Edition, explain};
use super::operate::{self, Changed};
use super::roles::Life;
use super::running::make_data_folder;
use super::status;
use crate::args;
use crate::tables::{Source, Tables};
use crate::terminal::described;

/// The deployment, as the console's host sees it.
struct Local(Repository);

pub async fn console(repository: Repository, arguments: &args::Console) -> Result<()> {
    let mut life = Life::begin(&arguments.role)?;
    let (settings, data) = (&repository.settings.console, make_data_folder(&repository)?);
    let first = arguments.listen.unwrap_or(settings.listen);
    let is_local = first.ip().is_loopback();
    if !is_local && settings.auth == Some(Auth::None) {
        bail!("{first} can be reached from other hosts, so the console needs tokens there; remove `console.auth`");
    }
    let credentials =
        settings.tls.unwrap_or(!is_local).then(|| Credentials::load(&repository, &data, &[])).transpose()?;
    let name = arguments.role.name.clone().unwrap_or_else(|| default_name(&repository, "console"));
    let (mut shell, directory) = life.join(&repository, name, shown)?;
    let history = life.hold(&repository, &mut shell)?;
    let needs_tokens = !is_local || settings.auth == Some(Auth::Tokens);
    let host = Box::new(Local(repository.clone()));
    let station = Station::new(host, repository.clone(), shell.archive.clone(), history, needs_tokens)?;
    let tls = credentials.as_ref().map(|own| own.certificate.server_config("http/1.1").map(Arc::new)).transpose()?;
    let _renewals = credentials.map(|credentials| credentials.keep_up(shell.archive.clone()));
    // Like a role's own, they ask for no token.
    let monitor = if needs_tokens { Router::new() } else { life.monitor.routes() };
    let routes = throng_console::routes(station.clone()).merge(monitor);
    let bind = |address| Server::bind(address, tls.clone(), routes.clone(), MAX_CONNECTIONS);
    let server = if arguments.listen.is_some() { bind(first) } else { first_free(first, bind) };
    let server = server.with_context(|| format!("the console cannot listen on TCP address {first}"))?;
    let url = url(&repository, server.local_addr(), tls.is_some())?;
    info!(%url, "listening");
    if !is_local && tls.is_none() {
        warn!("`console.tls` is off, so tokens cross the network in the clear");
    }
    let outcome = life.live(throng_console::serve(&station, &mut shell, directory, &url)).await;
    life.end(&shell, outcome)
}

fn url(host: &Repository, mut address: SocketAddr, has_tls: bool) -> Result<String> {
    if address.ip().is_unspecified() {
        address.set_ip(interface(host)?.into());
    }
    Ok(format!("{}://{address}", if has_tls { "https" } else { "http" }))
}

fn shown(Edition { layout, outputs, paths, .. }: Edition) -> Arc<throng_console::Edition> {
    Arc::new(throng_console::Edition { layout, outputs, paths })
}

impl Host for Local {
    fn memory(&self) -> Option<(u64, u64)> {
        Some((crate::memory::resident()? as u64, crate::memory::total()? as u64))
    }

    fn join(&self) -> Result<(Shell<Arc<throng_console::Edition>>, Directory), String> {
        join(&self.0, default_name(&self.0, "watch"), shown).map_err(|error| explain(&error))
    }

    fn status(&self, members: &Members, layout: Option<&Layout>) -> Result<Value, String> {
        status::of(&self.0, members, layout).map_err(|error| explain(&error))
    }

    fn rules(&self, repository: &Repository, choice: &Choice) -> Result<Rules, Refusal> {
        Tables::new(repository).rules(choice).map_err(refusal)
    }

    fn tables(&self, repository: &Repository, rules: &Rules, plan: &Plan) -> Result<Versions, Refusal> {
        let mut sources = Source::all(repository, rules);
        sources.retain(|own| plan.running().flat_map(|(_, step)| step.statement.reads()).any(|id| id == own.stream()));
        let read = |source: &mut Source| match source.read() {
            Ok(version) => Ok((source.stream(), version.expect("it has not been read before").0)),
            Err(cause) => Err(Refusal::Other(format!("the table `{}`: {cause}", source.name()))),
        };
        // A database cannot be read on a thread of tokio's.
        let all =
            std::thread::scope(|scope| scope.spawn(|| sources.iter_mut().map(read).collect::<Result<_, _>>()).join());
        let rows = all.unwrap_or_else(|panic| std::panic::resume_unwind(panic))?;
        Ok(Versions { rows, are_current: Box::new(move || sources.iter().all(Source::is_current)) })
    }

    fn version(&self, repository: &Repository, rules: &Rules) -> Result<Digest, Refusal> {
        Ok(Edition::of(repository.clone(), rules).and_then(|edition| edition.bundle()).map_err(refusal)?.digest())
    }

    fn deploy(&self) -> BoxFuture<'_, Result<Deployed, String>> {
        async { self.change(operate::offer(&self.0, self.0.folder()?).await?).await }.map(told).boxed()
    }

    fn rollback(&self) -> BoxFuture<'_, Result<Deployed, String>> {
        self.change(Request::Rollback).map(told).boxed()
    }
}

impl Local {
    async fn change(&self, request: Request) -> Result<Deployed> {
        Ok(match operate::change(&self.0, request).await? {
            Changed::Runs(era) => Deployed { version: era.rules, since: Some(era.from) },
            Changed::Idle(version) | Changed::Accepted(version) => Deployed { version, since: None },
        })
    }
}

fn told(outcome: Result<Deployed>) -> Result<Deployed, String> {
    outcome.map_err(|error| explain(&error))
}

fn refusal(error: anyhow::Error) -> Refusal {
    error.downcast().map_or_else(|error| Refusal::Other(described(&error)), Refusal::Repository)
}

/// Room for all who may follow streams, and for the rest, within the usual limit of 1,024 open files.
const MAX_CONNECTIONS: usize = 768;
