//! What `throng status --json` prints.

use serde_json::{Value, json};
use throng_model::Time;
use throng_slicing::wire::{Assignment, GatewayState, Member, MemberId, Role, Source, Standing};
use throng_slicing::{Layout, Stage};

use crate::live::deployment::{Members, assignment};

/// `layout` is that of the running rules. `lateness` is in milliseconds.
pub fn report(members: &Members, layout: Option<&Layout>, lateness: i64) -> Value {
    let plan = assignment(members);
    let mut listed: Vec<_> = members.iter().collect();
    listed.sort_by_key(|(_, member)| (member.name.len(), &member.name));
    // Members' news is up to half a second old, so clocks and lags are told against each other, and roughly.
    let clocks: Vec<Time> = members.values().filter_map(|member| Some(member.gateway()?.clock)).collect();
    let now = throng_model::time::now();
    // To wait for a source's watermark is no lag.
    let of_source = |member: &Member| member.source().and(member.gateway()).map(|state| state.watermark);
    let slowest_source = members.values().filter_map(of_source).min().unwrap_or(Time::MAX);
    let watermark = (clocks.iter().max().map_or(now, |&clock| clock.min(now)) - lateness).min(slowest_source);
    let lag = |state: &GatewayState| {
        (state.delivered > Time::MIN).then(|| (state.watermark.min(slowest_source) - state.delivered).max(0))
    };
    let skew = |state: &GatewayState| Some(state.clock - now).filter(|skew| skew.abs() > SKEW_GRAIN).unwrap_or(0);
    let mut sources = Vec::new();
    let (mut gateways, mut nodes, mut balancers) = (Vec::new(), Vec::new(), Vec::new());
    let (mut tables, mut sinks, mut couriers, mut consoles) = (Vec::new(), Vec::new(), Vec::new(), Vec::new());
    for (id, member @ Member { name, pid, leaving, .. }) in listed {
        let (assigned, fault) = (is_assigned(plan, *id, member), text(&member.fault));
        match &member.role {
            Role::Gateway(state @ GatewayState { source: Some(source), .. }) => sources.push(json!({
                "name": source.name, "member": name, "pid": pid, "assigned": assigned, "leaving": leaving,
                "open": state.open, "from": source.from, "connected": source.connected, "lateness_ms": source.lateness,
                "pause_ms": state.pause(), "messages": source.messages, "on_time": state.on_time, "late": state.late,
                "late_share": late_share(state), "repeats": source.repeats, "refused": state.refused,
                "unreadable": source.unreadable, "missed": source.missed, "unfit": state.unfit,
                "dropped_fields": state.dropped_fields, "complaint": text(&source.complaint),
                "log_bytes": state.log_bytes, "backlog_bytes": state.backlog,
                "lag_ms": lag(state), "skew_ms": skew(state), "fault": fault.or(text(&state.damage)),
            })),
            Role::Gateway(state) => gateways.push(json!({
                "name": name, "pid": pid, "assigned": assigned, "leaving": leaving, "open": state.open,
                "connections": state.connections, "address": state.address, "fingerprint": state.fingerprint,
                "on_time": state.on_time, "late": state.late, "late_share": late_share(state),
                "refused": state.refused, "unfit": state.unfit,
                "dropped_fields": state.dropped_fields, "log_bytes": state.log_bytes, "backlog_bytes": state.backlog,
                "lag_ms": lag(state), "skew_ms": skew(state),
                "refused_connections": state.refused_connections, "malformed_frames": state.malformed_frames,
                "advertised": text(&state.advertised), "trackers": text(&state.trackers),
                "needs_tokens": state.needs_tokens, "unauthorized": state.unauthorized, "moved": state.moved,
                "unpublished": state.unpublished, "queries": state.queries.open, "refused_queries": state.queries.refused,
                "fault": fault.or(text(&state.damage)),
            })),
            Role::Node(state) => nodes.push(json!({
                "name": name, "pid": pid, "assigned": assigned, "leaving": leaving, "slices": state.slices,
                "handled": state.handled, "load": (!state.loads.is_empty()).then(|| (state.load() / 1_000) as f64 / 1e3),
                "lag_ms": state.frontiers.map_or(0, |[slowest, _]| (watermark - slowest).max(0)),
                "graphs": state.graphs.running, "graph_holds": state.graphs.holds,
                "faults": state.faults, "fault": fault,
            })),
            Role::Balancer(state) => balancers.push(json!({
                "name": name, "pid": pid, "epoch": member.epoch, "leads": state.leads, "fault": fault,
                "refused_edit": state.refusals.iter().find(|refusal| refusal.operator == 0).map(|refusal| &refusal.why),
            })),
            Role::Sink { sinks: states, .. } => sinks.extend(states.iter().map(|state| json!({
                "name": state.name, "pid": pid, "stream": state.stream, "stored": state.stored,
                "repeats": state.repeats, "waiting": state.waiting, "refused": state.refused,
                "dropped": state.dropped, "altered": state.altered, "gaps": state.gaps,
                "spool_bytes": state.spool_bytes, "fault": text(&state.fault),
            }))),
            Role::Courier(state) => couriers.push(json!({
                "name": name, "pid": pid, "listeners": state.listeners, "waiting": state.waiting,
                "dropped": state.dropped, "gaps": state.gaps, "fault": fault,
            })),
            Role::Console(state) => consoles.push(json!({
                "name": name, "pid": pid, "url": state.url, "positions": state.positions, "followers": state.followers,
                "dropped": state.dropped, "gaps": state.gaps, "unauthorized": state.unauthorized, "fault": fault,
            })),
            Role::Observer | Role::Watcher(_) | Role::Operator(_) => {}
        }
        tables.extend(member.gateway().iter().flat_map(|state| &state.tables).map(|state| {
            json!({
                "name": state.name, "gateway": name, "versions": state.versions, "rows": state.rows,
                "since": state.since, "forgotten": state.forgotten, "notes": state.notes, "fault": text(&state.fault),
            })
        }));
    }
    let flaws = plan.iter().flat_map(|plan| &plan.flaws).map(|flaw| json!({ "from": flaw.from, "text": flaw.text }));
    json!({
        "gateways": gateways, "nodes": nodes, "balancers": balancers, "tables": tables, "sinks": sinks,
        "couriers": couriers, "consoles": consoles, "monitors": monitors(members), "sources": sources,
        "bridges": bridges(members),
        "pins": layout.map_or(Vec::new(), |layout| pins(layout, members)),
        "rules": plan.map(rules),
        "checkpoint": plan.map(Assignment::newest).filter(|newest| newest.epoch != 0).map(|newest| newest.at),
        "missing_gateways": plan.map_or(Vec::new(), |plan| missing(plan, members)),
        "flaws": flaws.collect::<Vec<_>>(),
    })
}

/// The URL of each process's health and metrics, by its member's name.
fn monitors(members: &Members) -> Value {
    members.values().filter_map(|member| Some((&member.name, text(&member.monitor)?))).collect()
}

/// What each gateway does for DDS programs.
fn bridges(members: &Members) -> Value {
    let describe = |member: &Member| {
        let state = member.gateway()?.bridge.as_ref()?;
        Some(json!({
            "name": member.name, "serves": state.serves, "writers": state.writers, "streams": state.streams,
            "mismatched": state.mismatched, "received": state.received, "undecodable": state.undecodable,
            "lost": state.lost, "published": state.published, "dropped": state.dropped, "altered": state.altered,
            "gaps": state.gaps, "complaint": text(&state.complaint),
        }))
    };
    members.values().filter_map(describe).collect()
}

/// With no balancer to ask, a member goes on with the last assignment.
fn is_assigned(plan: Option<&Assignment>, id: MemberId, member: &Member) -> bool {
    let works = member.gateway().is_some_and(|state| state.open) || member.node().is_some_and(|state| state.slices > 0);
    plan.map_or(works, |plan| plan.members().any(|other| other == id))
}

/// From 0 to 1, of the events that it has logged.
fn late_share(state: &GatewayState) -> f64 {
    state.late as f64 / (state.on_time + state.late).max(1) as f64
}

fn text(text: &str) -> Option<&str> {
    (!text.is_empty()).then_some(text)
}

fn rules(plan: &Assignment) -> Value {
    let version = |rules| format!("{rules:016x}");
    let (era, next) = (plan.era(), plan.era_end().map(|_| version(plan.latest_era().rules)));
    let earlier = plan.versions.iter().rev().nth(1).map(|&rules| version(rules));
    json!({ "version": version(era.rules), "since": era.from, "next": next, "previous": earlier })
}

/// The gateways that time waits for, or that it has moved on without and whose name nobody has taken over.
fn missing(plan: &Assignment, members: &Members) -> Vec<Value> {
    let gateways = || members.values().filter_map(|member| Some((&member.name, member.gateway()?.log)));
    let absent =
        plan.sources.iter().filter(|source| gateways().all(|(name, log)| log != source.log && *name != source.name));
    let sealed = |source: &Source| (source.standing == Standing::Out).then(|| source.until());
    absent.map(|source| json!({ "name": source.name, "sealed_at": sealed(source) })).collect()
}

/// The pinned stages, with those of their nodes that are alive.
fn pins(layout: &Layout, members: &Members) -> Vec<Value> {
    let is_alive = |name: &&String| members.values().any(|member| member.node().is_some() && member.name == **name);
    let program = &layout.plan.program;
    let describe = |stage: &Stage| {
        let streams: Vec<_> = stage.statements.iter().map(|&n| program.name(program.statements[n].target)).collect();
        let alive: Vec<_> = stage.nodes.iter().filter(is_alive).collect();
        json!({ "streams": streams, "nodes": stage.nodes, "alive": alive })
    };
    layout.stages.iter().filter(|stage| !stage.nodes.is_empty() && !stage.statements.is_empty()).map(describe).collect()
}

/// In milliseconds. Less cannot be told from the age of the news.
const SKEW_GRAIN: i64 = 1_500;
