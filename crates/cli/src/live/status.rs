//! `throng status`.

use anyhow::{Result, bail};
use serde_json::{Value, json};
use throng_repo::Repository;
use throng_slicing::Stage;
use throng_slicing::wire::{Member, Role};

use super::deployment::{Deployment, Members, Observer, assigned};
use crate::terminal::{harmless, say};

pub async fn status(repository: Repository, as_json: bool) -> Result<()> {
    let members = Observer::roll_call(&repository).await?;
    let working: Vec<_> = assigned(&members).into_iter().flatten().collect();
    let mut listed: Vec<_> = members.iter().collect();
    listed.sort_by_key(|(_, member)| (member.name.len(), &member.name));
    let (mut gateways, mut nodes, mut balancers) = (Vec::new(), Vec::new(), Vec::new());
    let (mut tables, mut sinks) = (Vec::new(), Vec::new());
    for (id, Member { name, pid, role, epoch, broken, .. }) in listed {
        // With no balancer to ask, a member goes on with the last assignment.
        let assigned = working.contains(id) || working.is_empty() && *epoch > 0 && !broken;
        match role {
            Role::Gateway(state) => gateways.push(json!({
                "name": name, "pid": pid, "assigned": assigned, "connections": state.connections,
                "address": state.address, "fingerprint": state.fingerprint,
                "on_time": state.on_time, "late": state.late, "refused": state.refused,
                "dropped_fields": state.dropped_fields, "backlog": state.backlog,
                "refused_connections": state.refused_connections, "malformed_frames": state.malformed_frames,
            })),
            Role::Node(state) => nodes.push(json!({
                "name": name, "pid": pid, "assigned": assigned, "slices": state.slices, "handled": state.handled,
                "lag_ms": state.lag, "faults": state.faults,
            })),
            Role::Balancer(_) => balancers.push(json!({ "name": name, "pid": pid, "epoch": epoch })),
            Role::Sink(states) => sinks.extend(states.iter().map(|state| json!({
                "name": state.name, "pid": pid, "stream": state.stream, "stored": state.stored,
                "repeats": state.repeats, "waiting": state.waiting, "refused": state.refused,
                "dropped": state.dropped, "altered": state.altered, "gaps": state.gaps, "fault": fault(&state.fault),
            }))),
            Role::Observer | Role::Watcher(_) => {}
        }
        if let Role::Gateway(state) = role {
            tables.extend(state.tables.iter().map(|state| json!({
                "name": state.name, "gateway": name, "versions": state.versions, "rows": state.rows,
                "since": state.since, "forgotten": state.forgotten, "notes": state.notes, "fault": fault(&state.fault),
            })));
        }
    }
    let pins = pins(&repository, &members);
    if as_json {
        let all = json!({
            "gateways": gateways, "nodes": nodes, "balancers": balancers, "pins": pins, "tables": tables, "sinks": sinks,
        });
        return Ok(say!("{all}")?);
    }
    if gateways.is_empty() && nodes.is_empty() && balancers.is_empty() && sinks.is_empty() {
        bail!("nothing runs for {}; `throng up` starts it", repository.folder()?.display());
    }
    table("gateway", &gateways, &["pid", "address", "connections", "on_time", "late", "refused", "backlog"])?;
    table("node", &nodes, &["pid", "slices", "handled", "lag_ms"])?;
    table("balancer", &balancers, &["pid"])?;
    if !tables.is_empty() {
        table("table", &tables, &["gateway", "versions", "rows"])?;
    }
    if repository.has_sinks() {
        table("sink", &sinks, &["pid", "stream", "stored", "waiting", "refused", "dropped", "gaps"])?;
    }
    for (kind, list) in [("table", &tables), ("sink", &sinks)] {
        for state in list {
            let name = cell(&state["name"]);
            state["notes"].as_array().into_iter().flatten().try_for_each(|note| say!("{name}: {}", cell(note)))?;
            if !state["fault"].is_null() {
                say!("error: the {kind} {name}: {}", cell(&state["fault"]))?;
            }
        }
    }
    let mut fingerprints: Vec<_> = gateways.iter().map(|gateway| cell(&gateway["fingerprint"])).collect();
    fingerprints.dedup();
    fingerprints.iter().try_for_each(|fingerprint| say!("gateway fingerprint: {fingerprint}"))?;
    let list = |names: &Value, joint| names.as_array().into_iter().flatten().map(cell).collect::<Vec<_>>().join(joint);
    for pin in &pins {
        let (streams, nodes) = (list(&pin["streams"], ", "), list(&pin["nodes"], " or "));
        match list(&pin["alive"], ", ").as_str() {
            "" => say!("error: all rules wait for a node named {nodes}, to which the agent of {streams} is pinned"),
            alive => say!("pinned: {streams} on {alive}"),
        }?;
    }
    for member in gateways.iter().chain(&nodes) {
        let name = cell(&member["name"]);
        if member["assigned"] == false && !working.is_empty() {
            say!(
                "warning: {name} has no work: it has just started, a younger one has its name, its rules are not the balancer's, or each stage is global or pinned elsewhere"
            )?;
        }
        member["faults"]
            .as_array()
            .into_iter()
            .flatten()
            .try_for_each(|fault| say!("error: on {name}, {}", cell(fault)))?;
    }
    Ok(())
}

fn fault(text: &str) -> Option<&str> {
    (!text.is_empty()).then_some(text)
}

/// The pinned stages, with those of their nodes that are alive. There are none to tell of if no balancer runs the rules
/// that the repository holds now.
fn pins(repository: &Repository, members: &Members) -> Vec<Value> {
    let Ok(Deployment { layout, fingerprint, .. }) = Deployment::load(repository.clone()) else { return Vec::new() };
    let agreeing = || members.values().filter(|member| member.rules == fingerprint);
    let is_alive = |name: &&String| agreeing().any(|node| matches!(node.role, Role::Node(_)) && node.name == **name);
    let (program, runs) = (&layout.plan.program, agreeing().any(|member| matches!(member.role, Role::Balancer(_))));
    let pinned = layout.stages.iter().filter(|stage| runs && !stage.nodes.is_empty() && !stage.statements.is_empty());
    let describe = |stage: &Stage| {
        let streams: Vec<_> = stage.statements.iter().map(|&n| program.name(program.statements[n].target)).collect();
        let alive: Vec<_> = stage.nodes.iter().filter(is_alive).collect();
        json!({ "streams": streams, "nodes": stage.nodes, "alive": alive })
    };
    pinned.map(describe).collect()
}

fn table(role: &str, members: &[Value], columns: &[&str]) -> Result<()> {
    if members.is_empty() {
        return Ok(say!("no {role} runs\n")?);
    }
    let heading = [role].iter().chain(columns).map(|name| name.to_uppercase()).collect();
    let row = |member: &Value| ["name"].iter().chain(columns).map(|column| cell(&member[column])).collect();
    let rows: Vec<Vec<String>> = [heading].into_iter().chain(members.iter().map(row)).collect();
    let width = |column: usize| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0);
    for row in &rows {
        let cells: Vec<_> = row.iter().enumerate().map(|(column, cell)| format!("{cell:0$}", width(column))).collect();
        say!("{}", cells.join("  ").trim_end())?;
    }
    Ok(say!()?)
}

fn cell(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), harmless)
}
