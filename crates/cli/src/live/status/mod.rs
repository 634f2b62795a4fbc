//! `throng status`.

mod report;

use std::time::Duration;

use anyhow::{Result, bail};
use serde_json::{Value, json};
use throng_repo::Repository;
use throng_slicing::Layout;
use tokio::time::timeout;

use super::deployment::{Members, Observer, archive, assignment};
use super::edition::Edition;
use crate::terminal::{clock, harmless, say};

pub async fn status(repository: Repository, as_json: bool) -> Result<()> {
    let members = Observer::roll_call(&repository).await?;
    let edition = timeout(LONGEST_READ, running_rules(&repository, &members)).await.ok().flatten();
    let all = of(&repository, &members, edition.as_ref().map(|edition| &*edition.layout))?;
    if as_json {
        return Ok(say!("{all}")?);
    }
    if members.is_empty() {
        bail!("nothing runs for {}; `throng up` starts it", repository.folder()?.display());
    }
    let columns = ["pid", "address", "connections", "on_time", "late", "refused", "lag_ms", "log_bytes"];
    table("gateway", list(&all["gateways"]), &columns)?;
    if !list(&all["sources"]).is_empty() {
        let columns =
            ["pid", "from", "lateness_ms", "on_time", "late", "late_share", "repeats", "refused", "unreadable"];
        table("source", &Vec::from_iter(list(&all["sources"]).iter().map(with_percentage)), &columns)?;
    }
    table("node", list(&all["nodes"]), &["pid", "slices", "handled", "load", "lag_ms"])?;
    table("balancer", list(&all["balancers"]), &["pid", "leads"])?;
    table("courier", list(&all["couriers"]), &["pid", "listeners", "waiting", "dropped", "gaps"])?;
    if !list(&all["consoles"]).is_empty() {
        table("console", list(&all["consoles"]), &["pid", "url", "positions", "followers"])?;
    }
    let is_used =
        |bridge: &&Value| bridge["received"] != 0 || bridge["published"] != 0 || !bridge["complaint"].is_null();
    let bridges: Vec<_> = list(&all["bridges"]).iter().filter(is_used).cloned().collect();
    if !bridges.is_empty() {
        table("dds", &bridges, &["serves", "received", "undecodable", "lost", "published", "dropped", "gaps"])?;
    }
    if !list(&all["tables"]).is_empty() {
        table("table", list(&all["tables"]), &["gateway", "versions", "rows"])?;
    }
    if edition.map_or(repository, |edition| edition.repository).has_sinks() {
        table("sink", list(&all["sinks"]), &["pid", "stream", "stored", "waiting", "refused", "dropped", "gaps"])?;
    }
    facts(&all).into_iter().chain(troubles(&all)).try_for_each(|line| Ok(say!("{line}")?))
}

fn with_percentage(source: &Value) -> Value {
    let mut source = source.clone();
    source["late_share"] = format!("{:.1}%", source["late_share"].as_f64().unwrap_or(0.0) * 100.0).into();
    source
}

/// What `--json` prints. `layout` is that of the running rules.
pub fn of(host: &Repository, members: &Members, layout: Option<&Layout>) -> Result<Value> {
    let mut all = report::report(members, layout, host.settings.link.lateness);
    let (domain, deployment) = host.domain_and_deployment()?;
    all["bus"] = json!({ "domain": domain, "deployment": deployment, "topics": throng_bus::topic_prefix(&deployment) });
    Ok(all)
}

/// A host that cannot reach the checkpoint store can still see the members.
async fn running_rules(host: &Repository, members: &Members) -> Option<Edition> {
    let rules = assignment(members)?.era().rules;
    Edition::open(host, &archive(host).ok()?.rules(rules).await.ok()?).ok()
}

fn facts(all: &Value) -> Vec<String> {
    let mut lines = Vec::new();
    if let Some(version) = all["rules"]["version"].as_str() {
        let next = all["rules"]["next"].as_str().map_or(String::new(), |next| format!(", changing to {next}"));
        lines.push(format!("rules: version {version}{next}"));
    }
    lines.extend(all["checkpoint"].as_i64().map(|at| format!("last checkpoint: {} UTC", clock(at))));
    lines.extend(
        list(&all["gateways"]).iter().map(|gateway| format!("gateway fingerprint: {}", cell(&gateway["fingerprint"]))),
    );
    lines.dedup();
    for table in list(&all["tables"]) {
        lines.extend(list(&table["notes"]).iter().map(|note| format!("{}: {}", cell(&table["name"]), cell(note))));
    }
    let joined = |names: &Value, joint| list(names).iter().map(cell).collect::<Vec<_>>().join(joint);
    lines.extend(list(&all["pins"]).iter().map(|pin| {
        let (streams, nodes) = (joined(&pin["streams"], ", "), joined(&pin["nodes"], " or "));
        match joined(&pin["alive"], ", ").as_str() {
            "" => format!("error: all rules wait for a node named {nodes}, to which the agent of {streams} is pinned"),
            alive => format!("pinned: {streams} on {alive}"),
        }
    }));
    lines
}

fn troubles(all: &Value) -> Vec<String> {
    let mut lines = Vec::new();
    for kind in ["gateway", "source", "node", "balancer", "courier", "console", "table", "sink"] {
        for member in list(&all[format!("{kind}s")]) {
            let name = cell(&member["name"]);
            lines
                .extend(member["fault"].as_str().map(|fault| format!("error: the {kind} {name}: {}", harmless(fault))));
            lines.extend(list(&member["faults"]).iter().map(|fault| format!("error: on {name}, {}", cell(fault))));
            let complaint = member["complaint"].as_str().map(harmless);
            lines.extend(complaint.map(|why| format!("note: the last that the source {name} left out: {why}")));
            if let Some(seconds) = member["pause_ms"].as_i64().map(|pause| pause / 1_000).filter(|&seconds| seconds > 0)
            {
                lines.push(format!("note: results pause for {seconds} s more, as the source {name} has just joined"));
            }
            if let Some(missed) = member["missed"].as_u64().filter(|&missed| missed > 0) {
                lines.push(format!("warning: the broker deleted {missed} records before the source {name} read them"));
            }
            if let Some(why) = member["refused_edit"].as_str() {
                lines.push(format!("error: {name} refused the edit in its folder, and the old rules run on:"));
                lines.extend(why.lines().map(harmless));
            }
            if member["assigned"] == false && member["leaving"] == false && all["checkpoint"].is_i64() {
                lines.push(format!("warning: {name} has no work: it has just started, or a younger one has its name"));
            }
            if let Some(skew) = member["skew_ms"].as_i64().filter(|&skew| skew != 0) {
                let way = if skew > 0 { "ahead of" } else { "behind" };
                lines.push(format!(
                    "warning: the clock of {name} is {} s {way} this host's",
                    (skew.abs() + 500) / 1_000
                ));
            }
            if kind == "gateway" && member["open"] == false && member["assigned"] == true && member["leaving"] == false
            {
                lines.push(match &member["backlog_bytes"] {
                    none if none == 0 => format!("warning: {name} makes its clients wait, as it is not ready"),
                    bytes => format!("warning: {name} makes its clients wait, with {bytes} bytes unsent"),
                });
            }
        }
    }
    lines.extend(list(&all["missing_gateways"]).iter().map(|missing| match missing["sealed_at"].as_i64() {
        Some(at) => format!("note: the gateway {} has been out since {} UTC", cell(&missing["name"]), clock(at)),
        None => format!("warning: results wait for the gateway {}", cell(&missing["name"])),
    }));
    lines.extend(list(&all["bridges"]).iter().filter_map(|bridge| {
        Some(format!("note: the last trouble of DDS programs: {}", harmless(bridge["complaint"].as_str()?)))
    }));
    let from = |flaw: &Value| clock(flaw["from"].as_i64().unwrap_or(0));
    lines.extend(list(&all["flaws"]).iter().map(|flaw| format!("flaw at {} UTC: {}", from(flaw), cell(&flaw["text"]))));
    lines
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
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
    match value {
        Value::Null => "-".into(),
        Value::String(text) => harmless(text),
        other => other.to_string(),
    }
}

const LONGEST_READ: Duration = Duration::from_secs(2);
