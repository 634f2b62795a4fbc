//! The rules in the console's folder: reading, checking, trying and deploying them.

pub mod findings;

use std::collections::BTreeMap;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use axum::extract::State;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use axum::{Extension, Json};
use serde::{Deserialize, Serialize};
use throng_model::{StableHasher, Time};
use throng_repo::{Choice, Editable, Repository, Rules};
use throng_slicing::wire::Digest;
use utoipa::ToSchema;

use super::guard::audited;
use super::{Body, Problem, Shared, blocking, hex};
use crate::follower::Streams;
use crate::gate::Caller;
use crate::planned::Planned;
use crate::recent::Tick;
use crate::trial::{self, Results};
use crate::{Deployed, Refusal, Station};
use findings::{Findings, Rejection};

#[derive(Serialize, ToSchema)]
pub struct Folder {
    /// Stands for all of this, for `deploy`.
    base: String,
    /// The version that runs.
    running: Option<String>,
    /// Whether that is these files. After a rollback it is not.
    is_deployed: bool,
    /// Those that `throng.toml` runs.
    networks: Vec<String>,
    available: Vec<String>,
    files: Vec<File>,
}

#[derive(Serialize, ToSchema)]
struct File {
    path: String,
    text: String,
    /// Whether the folder lacks it, and takes the library's.
    in_library: bool,
}

/// Changes to the folder.
#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[schema(examples(json!({"files": {"networks/clusters/Fast.epl": "insert into Fast select id from MNLocationReport(speed > 30);"}})))]
pub struct Draft {
    /// By path: the new text, or null to remove the file. A path is `types/NAME.epl`, `networks/NAME/NAME.epl` or
    /// `networks/NAME/network.toml`.
    #[serde(default)]
    files: BTreeMap<String, Option<String>>,
    /// Those that are to run.
    networks: Option<Vec<String>>,
    /// For a trial: globs of the streams to list. By default, the outputs, and what the edited files make and no rule reads.
    emit: Option<Vec<String>>,
    /// To deploy only if the folder is still as it was read.
    base: Option<String>,
}

#[derive(Serialize, ToSchema)]
pub struct Trial {
    #[serde(flatten)]
    findings: Findings,
    #[serde(flatten)]
    results: Results,
}

#[derive(Serialize, ToSchema)]
pub struct Version {
    version: String,
    /// The event time from which it runs, or null while it waits for gateways or nodes.
    since: Option<Time>,
}

/// Get the rules
#[utoipa::path(get, path = "/api/v1/rules", operation_id = "get_rules", tag = "rules",
    responses((status = OK, description = "The files in the console's repository", body = Folder)))]
pub async fn list(State(station): Shared) -> Result<Json<Folder>, Problem> {
    work(station, |station, repository| {
        let (files, networks) = (repository.editable().map_err(Problem::internal)?, repository.running_networks());
        let running = station.scene().assignment.as_ref().map(|plan| plan.latest_era().rules);
        let names =
            files.iter().filter_map(|file| Some(file.path.strip_prefix("networks/")?.split_once('/')?.0.to_owned()));
        let mut available: Vec<_> = names.collect();
        available.dedup();
        Ok(Json(Folder {
            base: base(&files, &networks),
            is_deployed: running.is_some() && version(station, &repository).ok() == running,
            running: running.map(hex),
            networks,
            available,
            files: files
                .into_iter()
                .map(|Editable { path, text, in_library }| File { path, text, in_library })
                .collect(),
        }))
    })
    .await
}

/// Check a draft
///
/// A network that it edits is checked also if it is not to run.
#[utoipa::path(post, path = "/api/v1/rules/check", operation_id = "check_rules", tag = "rules", request_body = Draft,
    responses((status = OK, description = "Its errors and warnings", body = Findings)))]
pub async fn check(State(station): Shared, Body(draft): Body<Draft>) -> Result<Json<Findings>, Problem> {
    work(station, move |station, repository| Ok(Json(examine(station, &repository, &draft.edits()).0))).await
}

/// Try a draft on recent input
///
/// It runs from no state on up to five minutes of input, as far as `console.max_recent` holds it. Nothing is published.
#[utoipa::path(post, path = "/api/v1/rules/trial", operation_id = "try_rules", tag = "rules", request_body = Draft,
    responses((status = OK, description = "Its results, unless it has errors", body = Trial)))]
pub async fn trial(State(station): Shared, Body(draft): Body<Draft>) -> Result<Json<Trial>, Problem> {
    let emit =
        draft.emit.clone().filter(|globs| !globs.is_empty()).map(Streams::new).transpose().map_err(Problem::bad)?;
    work(station, move |station, repository| {
        let edits = draft.edits();
        let (findings, checked) = examine(station, &repository, &edits);
        let Some((drafted, rules)) = checked else { return Ok(Json(Trial { findings, results: Results::default() })) };
        let (program, read) = (&rules.program, rules.program.streams_read());
        let is_edited = |file: usize| edits.files.keys().any(|path| rules.files[file].path.ends_with(path));
        let ends = program.statements.iter().filter(|own| is_edited(own.span.file)).flat_map(|own| own.targets());
        let usual: Vec<_> = ends.filter(|end| !read.contains(end)).chain(rules.outputs.iter().copied()).collect();
        let is_emitted = |&(id, name): &(usize, &str)| emit.as_ref().map_or(usual.contains(&id), |emit| emit.has(name));
        let emitted = program.printable().filter(is_emitted).map(|(id, _)| id).collect();
        let planned = match Planned::new(&*station.host, &drafted, &rules, emitted) {
            Ok(planned) => planned,
            Err(refusal) => return Ok(Json(Trial { findings: Findings::of(refusal), results: Results::default() })),
        };
        let (mut input, until) = {
            let (recent, wanted) =
                (station.feed.recent.borrow(), |name: &str| program.input_schemas().any(|own| own.name == name));
            let until = recent.span.as_ref().map_or(0, |span| span.end.at());
            let from = recent.whole_from(wanted).unwrap_or(Tick::MIN).max(Tick::frontier(until - TRIAL_SPAN));
            (recent.last(wanted, from, usize::MAX), until)
        };
        input.retain(|item| item.is_input && !item.is_erased());
        Ok(Json(Trial { findings, results: trial::run(&planned, &input, until) }))
    })
    .await
}

/// Save a draft in the folder, and deploy the rules
///
/// The answer comes when they run. With an empty draft, it deploys the folder as it is.
#[utoipa::path(post, path = "/api/v1/rules/deploy", operation_id = "deploy_rules", tag = "rules", request_body = Draft,
    responses((status = OK, description = "They run", body = Version),
        (status = CONFLICT, description = "The folder has changed since `base`, or the balancer refused", body = Problem),
        (status = UNPROCESSABLE_ENTITY, description = "They have errors, and nothing was saved", body = Rejection)))]
pub async fn deploy(
    State(station): Shared,
    Extension(caller): Extension<Caller>,
    Body(draft): Body<Draft>,
) -> Result<Response, Problem> {
    let (alone, edits) = (turn(&station)?, draft.edits());
    let mut detail = Vec::from_iter(
        edits.files.iter().map(|(path, text)| format!("{}{path}", if text.is_some() { "" } else { "without " })),
    );
    detail.extend(edits.networks.iter().map(|networks| format!("networks = {networks:?}")));
    let checked = work(station.clone(), move |station, repository| {
        let files = repository.editable().map_err(Problem::internal)?;
        if draft.base.as_ref().is_some_and(|read| *read != base(&files, &repository.running_networks())) {
            return Err(Problem::new(
                StatusCode::CONFLICT,
                "the rules in the folder have changed since they were read",
            ));
        }
        let version =
            repository.with_draft(&draft.edits()).map_err(Refusal::from).and_then(|own| version(station, &own));
        Ok(version.map(|version| (version, repository)).map_err(Findings::of))
    });
    let (version, repository) = match checked.await? {
        Ok(checked) => checked,
        Err(findings) => return Ok(findings.reject("the rules have errors, so nothing was saved")),
    };
    let own = station.clone();
    let deploying = async move {
        let _alone = alone;
        blocking(move || repository.save(&edits).map_err(Problem::internal)).await?;
        answer(own.host.deploy().await.map_err(|why| format!("the files are saved, but: {why}")))
    };
    detail.insert(0, format!("version {}", hex(version)));
    Ok(audited(&station, &caller, "rules.deploy", detail.join(", "), deploying).await?.into_response())
}

/// Return to the previous version of the rules
///
/// The folder stays as it is.
#[utoipa::path(post, path = "/api/v1/rules/rollback", operation_id = "roll_back_rules", tag = "rules",
    responses((status = OK, description = "It runs", body = Version),
        (status = CONFLICT, description = "The balancer refused", body = Problem)))]
pub async fn rollback(State(station): Shared, Extension(caller): Extension<Caller>) -> Result<Json<Version>, Problem> {
    let (alone, own) = (turn(&station)?, station.clone());
    let running =
        station.scene().assignment.as_ref().map(|plan| format!("from version {}", hex(plan.latest_era().rules)));
    let rolling_back = async move {
        let _alone = alone;
        answer(own.host.rollback().await)
    };
    audited(&station, &caller, "rules.rollback", running.unwrap_or_default(), rolling_back).await
}

impl Draft {
    fn edits(&self) -> throng_repo::Draft {
        throng_repo::Draft { files: self.files.clone(), networks: self.networks.clone() }
    }
}

/// Works on the folder as it is now.
async fn work<T: Send + 'static>(
    station: Arc<Station>,
    work: impl FnOnce(&Station, Repository) -> Result<T, Problem> + Send + 'static,
) -> Result<T, Problem> {
    let worker = tokio::time::timeout(LONGEST_QUEUE, station.workers.clone().acquire_owned()).await;
    let worker = worker.map_err(|_| Problem::unavailable("the console is busy with other checks and trials"))?;
    blocking(move || {
        let _worker = worker;
        work(&station, Repository::open(&station.folder).map_err(Problem::internal)?)
    })
    .await
}

fn turn(station: &Station) -> Result<tokio::sync::OwnedMutexGuard<()>, Problem> {
    station
        .deploying
        .clone()
        .try_lock_owned()
        .map_err(|_| Problem::unavailable("another change of the rules is under way"))
}

fn examine(
    station: &Station,
    repository: &Repository,
    draft: &throng_repo::Draft,
) -> (Findings, Option<(Repository, Rules)>) {
    let examine = || {
        let drafted = repository.with_draft(draft)?;
        let mut networks = drafted.running_networks();
        let idle =
            Vec::from_iter(draft.edited_networks().into_iter().filter(|&name| !networks.iter().any(|own| own == name)));
        networks.extend(idle.iter().map(|&name| name.to_owned()));
        // One that runs as a part of another would clash with itself.
        let rules = match station.host.rules(&drafted, &Choice::default()) {
            Ok(rules)
                if idle
                    .iter()
                    .all(|name| rules.files.iter().any(|file| file.path.contains(&format!("networks/{name}/")))) =>
            {
                station.host.version(&drafted, &rules)?;
                return Ok((Findings::of_rules(&rules, &[]), Some((drafted, rules))));
            }
            Err(refusal) if idle.is_empty() => return Err(refusal),
            _ => station.host.rules(&drafted, &Choice { networks, ..Choice::default() })?,
        };
        Ok((Findings::of_rules(&rules, &idle), Some((drafted, rules))))
    };
    examine().unwrap_or_else(|refusal| (Findings::of(refusal), None))
}

fn version(station: &Station, repository: &Repository) -> Result<Digest, Refusal> {
    station.host.version(repository, &station.host.rules(repository, &Choice::default())?)
}

fn answer(outcome: Result<Deployed, String>) -> Result<Json<Version>, Problem> {
    let Deployed { version, since } = outcome.map_err(|why| Problem::new(StatusCode::CONFLICT, why))?;
    Ok(Json(Version { version: hex(version), since }))
}

fn base(files: &[Editable], networks: &[String]) -> String {
    let mut hasher = StableHasher::default();
    (files, networks).hash(&mut hasher);
    hex(hasher.finish())
}

/// In milliseconds.
const TRIAL_SPAN: i64 = 300_000;

/// Checks take milliseconds, so only trials make a queue.
const LONGEST_QUEUE: std::time::Duration = std::time::Duration::from_secs(2);
