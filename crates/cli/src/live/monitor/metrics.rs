//! A member's announcement as metrics. Their names and labels must stay in every later release.

use throng_bus::Counters;
use throng_member::Pulse;
use throng_model::Time;
use throng_model::time::now;
use throng_slicing::wire::{
    BalancerState, BridgeState, ConsoleState, CourierState, GatewayState, GraphCounts, NodeState, QueryCounts, Role,
    SinkState, SourceState, Standing, TableState,
};

use super::sheet::{Section, Sheet};
use crate::live::health;

pub fn measure(sheet: &mut Sheet, pulse: &Pulse) {
    let Some(member) = &pulse.member else { return };
    let mut all = sheet.section("throng");
    let mut own = all.with("member", &member.name);
    own.gauge("ready", "1 if /readyz would succeed for it.", health::condition(pulse) == health::READY);
    own.gauge("fault", "1 if something keeps it from its work.", !member.fault.is_empty());
    own.gauge("epoch", "That of the assignment which it follows.", member.epoch);
    bus(own.part("bus"), &pulse.bus);
    if let Some(subscription) = member.subscription() {
        own.gauge(
            "subscription_delay_seconds",
            "The age of the event time that it has reached.",
            age(subscription.given),
        );
    }
    match &member.role {
        Role::Gateway(state) => {
            gateway(own.part("gateway"), state);
            queries(own.part("moving"), &state.queries);
            state.tables.iter().for_each(|state| table(own.part("table").with("table", &state.name), state));
            state.source.iter().for_each(|state| source(own.part("source").with("source", &state.name), state));
            state.bridge.iter().for_each(|state| bridge(own.part("dds"), state));
        }
        Role::Node(state) => {
            node(own.part("node"), state);
            graphs(own.part("moving"), &state.graphs);
        }
        Role::Balancer(state) => balancer(own.part("balancer"), state),
        Role::Courier(state) => courier(own.part("courier"), state),
        Role::Console(state) => console(own.part("console"), state),
        Role::Sink { sinks, .. } => {
            sinks.iter().for_each(|state| sink(own.part("sink").with("sink", &state.name), state))
        }
        Role::Observer | Role::Watcher(_) | Role::Operator(_) => {}
    }
}

fn bus(mut own: Section, counters: &Counters) {
    own.counter("sent_samples", "Samples written for peers.", counters.samples_sent);
    own.counter("received_samples", "Samples read from peers.", counters.samples_received);
    own.counter("sent_bytes", "The payload written.", counters.bytes_sent);
    own.counter("received_bytes", "The payload read.", counters.bytes_received);
    own.counter("repaired_samples", "Samples that were sent again.", counters.repaired);
    own.counter("dropped_messages", "Messages for peers that went before they confirmed them.", counters.dropped);
    own.counter("undecodable", "Samples, states and messages that could not be decoded.", counters.undecodable);
    own.counter("wrong_version_samples", "Samples in another version of the bus's format.", counters.wrong_version);
}

fn gateway(mut own: Section, state: &GatewayState) {
    for (verdict, count) in [("on_time", state.on_time), ("late", state.late), ("refused", state.refused)] {
        own.with("verdict", verdict).counter("events", "Events that it has judged.", count);
    }
    own.counter("dropped_fields", "Fields that were unknown or of the wrong type.", state.dropped_fields);
    own.counter("unfit_events", "Logged events that the rules at their time had no type for.", state.unfit);
    own.gauge("connections", "Mobile nodes that are connected.", state.connections);
    own.counter("moved_clients", "Clients that it has asked to move.", state.moved);
    own.counter("refused_connections", "Connections that ended before their welcome.", state.refused_connections);
    own.counter("unpublished_connections", "Connections that it had no room to publish.", state.unpublished);
    own.counter("unauthorized", "Connections and requests that were refused for their token.", state.unauthorized);
    own.counter("malformed_frames", "Frames and requests that broke their protocol.", state.malformed_frames);
    own.gauge("log_bytes", "The size of its log.", state.log_bytes);
    own.counter("written_bytes", "All that was ever written to its log.", state.log_end);
    own.gauge("log_damaged", "1 if a part of its log could not be read.", !state.damage.is_empty());
    own.gauge("backlog_bytes", "What is logged and not yet sent.", state.backlog);
    let lag = (state.delivered > Time::MIN).then(|| seconds(state.watermark.saturating_sub(state.delivered)));
    own.gauge("lag_seconds", "How far what it has sent is behind its watermark.", lag);
}

fn queries(mut own: Section, counts: &QueryCounts) {
    own.gauge("queries", "Moving queries that are open.", counts.open);
    own.counter("refused_queries", "Those that it has refused or ended.", counts.refused);
    for (graph, count) in [("prepared", counts.prepared), ("fresh", counts.fresh)] {
        own.with("graph", graph).counter("switches", "Switches that it has told clients of.", count);
    }
    own.counter("switch_delay_milliseconds", "The sum of their delays.", counts.delay);
    own.counter("results", "Results that it has sent.", counts.results);
    own.counter("shed_graphs", "Graphs that were not prepared for lack of room.", counts.shed);
}

fn graphs(mut own: Section, counts: &GraphCounts) {
    own.gauge("graphs", "The graphs that it runs for moving queries.", counts.running);
    own.gauge("holds", "The queries' holds on them.", counts.holds);
    own.counter("started_graphs", "Graphs that it has started.", counts.started);
    own.gauge("load_ratio", "The share of a core that they take.", counts.load as f64 / 1e6);
    own.gauge("result_bytes", "The size of the results that they keep.", counts.bytes);
    own.counter("dropped_results", "Results that were too large for the link.", counts.dropped);
}

fn source(mut own: Section, state: &SourceState) {
    own.gauge("connected", "1 if it reaches what it reads.", state.connected);
    own.gauge("lateness_seconds", "How long its events may take.", seconds(state.lateness));
    own.counter("messages", "Messages, lines or polls that it has read.", state.messages);
    own.counter("repeats", "Events that it had before.", state.repeats);
    own.counter("unreadable", "What it could not decode.", state.unreadable);
    own.counter("missed", "Records that were deleted before it read them.", state.missed);
}

fn table(mut own: Section, state: &TableState) {
    own.counter("versions", "Versions that this gateway has logged.", state.versions);
    own.counter("forgotten_versions", "Versions that it had no room to keep.", state.forgotten);
    own.gauge("rows", "The rows of the last version.", state.rows);
    own.gauge("fault", "1 if the last reading failed.", !state.fault.is_empty());
}

fn bridge(mut own: Section, state: &BridgeState) {
    own.gauge("serving", "1 if this gateway serves DDS programs.", state.serves);
    own.gauge("writers", "The programs' writers that it reads.", state.writers);
    own.gauge("streams", "The streams that it publishes.", state.streams.len());
    own.gauge("mismatched", "The programs' readers and writers that it cannot serve.", state.mismatched);
    own.counter("received_samples", "Samples that the gateway has judged.", state.received);
    own.counter("undecodable_samples", "Samples that could not be decoded.", state.undecodable);
    own.counter("lost_samples", "Samples that never came, or found no room.", state.lost);
    own.counter("published_events", "Events that it has written to their topics.", state.published);
    own.counter("dropped_events", "Events that were too large, or found no room.", state.dropped);
    own.counter("altered_values", "Values that IDL cannot hold as they are.", state.altered);
    own.counter("gaps", "Times that samples or events may have been lost uncounted.", state.gaps);
}

fn node(mut own: Section, state: &NodeState) {
    own.gauge("slices", "The slices that it runs.", state.slices);
    own.counter("handled_messages", "Messages that its slices have handled.", state.handled);
    let load = (!state.loads.is_empty()).then(|| state.load() as f64 / 1e6);
    own.gauge("load_ratio", "The share of a core that its slices take.", load);
    let slowest = state.frontiers.map(|[slowest, _]| slowest);
    own.gauge("delay_seconds", "The age of the event time that its slowest slice has reached.", age(slowest));
    own.gauge(
        "save_seconds",
        "How long its slices stood still for the last checkpoint.",
        seconds(state.save_millis.into()),
    );
    own.gauge("stopped_rules", "Rules that were stopped here.", state.faults.len());
}

fn balancer(mut own: Section, state: &BalancerState) {
    own.gauge("leads", "1 if it decides, and 0 if it stands by.", state.leads);
    let refused = state.refusals.iter().any(|refusal| refusal.operator == 0);
    own.gauge("edit_refused", "1 if it has refused the rules in its folder.", refused);
    let Some(plan) = state.assignment.as_deref().filter(|_| state.leads) else { return };
    let sending = plan.sources.iter().filter(|source| source.standing == Standing::Sending).count();
    own.gauge("gateways", "The gateways whose events count.", sending);
    own.gauge("nodes", "The processing nodes that have slices.", plan.nodes.len());
    let saved = Some(plan.newest()).filter(|newest| newest.epoch != 0).map(|newest| newest.at);
    own.gauge("checkpoint_age_seconds", "The age of the last checkpoint's event time.", age(saved));
    let flawed = plan.flaws.iter().map(|flaw| flaw.from).max().map_or(0.0, seconds);
    own.gauge("last_flaw_timestamp_seconds", "The event time of the latest flaw, since 1970, or 0.", flawed);
    own.with("version", &format!("{:016x}", plan.era().rules)).gauge("rules_info", "The rules that run.", true);
}

fn courier(mut own: Section, state: &CourierState) {
    own.gauge("listeners", "Mobile nodes that listen.", state.listeners);
    own.gauge("waiting_messages", "Messages that wait, once for each recipient.", state.waiting);
    own.counter("dropped", "What it had no room for or could not read.", state.dropped);
    own.counter("gaps", "Spans of time whose messages it missed.", state.gaps);
}

fn console(mut own: Section, state: &ConsoleState) {
    own.gauge("positions", "Mobile nodes on its map.", state.positions);
    own.gauge("followers", "HTTP clients that follow streams.", state.followers);
    own.counter("dropped", "Reports and notices of nodes that it had no room for.", state.dropped);
    own.counter("gaps", "Spans of time whose events it missed.", state.gaps);
    own.counter("unauthorized", "Requests that were refused for their token or their site.", state.unauthorized);
}

fn sink(mut own: Section, state: &SinkState) {
    let SinkState { stored, repeats, refused, dropped, .. } = *state;
    for (outcome, count) in [("stored", stored), ("repeat", repeats), ("refused", refused), ("dropped", dropped)] {
        own.with("outcome", outcome).counter("events", "Events that it has dealt with.", count);
    }
    own.gauge("waiting_events", "Events that wait to be stored.", state.waiting);
    own.gauge("spool_bytes", "The size of what waits on its disk.", state.spool_bytes);
    own.counter("altered", "What it could not store as it was.", state.altered);
    own.counter("gaps", "Spans of time whose events it missed.", state.gaps);
    own.gauge("fault", "1 if it cannot store at present.", !state.fault.is_empty());
}

/// "Always" and "never" have none.
fn age(time: Option<Time>) -> Option<f64> {
    time.filter(|time| (1..Time::MAX).contains(time)).map(|time| seconds(now().saturating_sub(time)))
}

fn seconds(millis: i64) -> f64 {
    millis as f64 / 1e3
}
