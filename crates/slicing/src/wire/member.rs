use serde::{Deserialize, Serialize};
use throng_model::Time;

use super::{Assignment, BridgeState, Digest, GraphCounts, MemberId, QueryCounts, SliceId, VERSION};

/// What each process keeps announcing.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Member {
    /// [`VERSION`].
    pub version: u32,
    pub name: String,
    pub pid: u32,
    pub started: Time,
    /// Of the assignment that it follows, or 0.
    pub serial: u64,
    pub epoch: u64,
    /// The latest version of the rules in that assignment, once it has opened them.
    pub rules: Digest,
    /// Whether it failed to open rules that the assignment needs.
    pub unfit: bool,
    /// What keeps it from its work, or empty.
    pub fault: String,
    /// Those with a part in this epoch whom it has lost touch with. It sends them no more.
    pub lost: Vec<MemberId>,
    /// Whether it wants to hand its work over and stop.
    pub leaving: bool,
    /// By source: the highest frontier that it has taken from it in this epoch.
    pub seen: Vec<Time>,
    /// The URL under which it tells of its health and its metrics, or empty.
    pub monitor: String,
    pub holdings: Holdings,
    pub role: Role,
}

/// The stored events that a member answers calls about.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Holdings {
    /// Names a data folder, or is 0 for none.
    pub folder: u64,
    /// The gateways' logs that were in it when the member started.
    pub logs: Vec<u64>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[allow(clippy::large_enum_variant, reason = "a deployment has some dozens of members")]
pub enum Role {
    /// Takes no part.
    Observer,
    Gateway(GatewayState),
    Node(NodeState),
    Balancer(BalancerState),
    Watcher(Subscription),
    /// A watcher that stores what it sees, and has stored all before `stored`.
    Sink {
        subscription: Subscription,
        stored: Option<Time>,
        sinks: Vec<SinkState>,
    },
    Operator(Request),
    /// Keeps the messages to mobile nodes. It runs beside the leading balancer.
    Courier(CourierState),
    Console(ConsoleState),
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ConsoleState {
    pub subscription: Subscription,
    pub url: String,
    /// The mobile nodes on its map, and the HTTP clients that follow streams.
    pub positions: u64,
    pub followers: u64,
    /// Reports and notices of nodes that it had no room for.
    pub dropped: u64,
    pub gaps: u64,
    /// Requests that were refused for their token, or for the site that they came from.
    pub unauthorized: u64,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct CourierState {
    pub subscription: Subscription,
    /// Its mail as of this frontier is in the checkpoint store.
    pub stored: Option<Time>,
    /// The nodes that it knows to listen, and the letters that wait, once for each recipient.
    pub listeners: u64,
    pub waiting: u64,
    /// What it had no room for or could not read, where no outcome tells of that.
    pub dropped: u64,
    pub gaps: u64,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct BalancerState {
    pub assignment: Option<Box<Assignment>>,
    /// Otherwise it stands by.
    pub leads: bool,
    pub refusals: Vec<Refusal>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Refusal {
    /// 0 for an edit in the repository's folder.
    pub operator: MemberId,
    pub why: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Request {
    /// The rules are in the checkpoint store already.
    Deploy(Digest),
    Rollback,
    Drain(MemberId),
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Subscription {
    /// Names of streams, or globs.
    pub names: Vec<String>,
    /// It has all their events before this frontier.
    pub given: Option<Time>,
    /// Whether only a new epoch can give it the events that come next.
    pub behind: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct GatewayState {
    /// Where mobile nodes connect, and the SHA-256 of the certificate that they will see.
    pub address: String,
    pub fingerprint: String,
    /// The address that other gateways may give their clients, its region, and the URL for trackers. Each may be empty.
    pub advertised: String,
    pub region: String,
    pub trackers: String,
    pub needs_tokens: bool,
    /// None if it is not to serve DDS programs.
    pub bridge: Option<BridgeState>,
    pub connections: u64,
    /// Clients that it has asked to move.
    pub moved: u64,
    /// Connections and requests that were refused for their token.
    pub unauthorized: u64,
    /// Connections that it had no room to publish.
    pub unpublished: u64,
    pub on_time: u64,
    pub late: u64,
    pub refused: u64,
    /// Fields that were unknown or of the wrong type, in events that were otherwise good.
    pub dropped_fields: u64,
    /// Logged events that the rules in force at their time had no type for.
    pub unfit: u64,
    /// Connections that ended before their welcome, and frames that broke the link protocol.
    pub refused_connections: u64,
    pub malformed_frames: u64,
    /// The id of its log, and the log's size.
    pub log: u64,
    pub log_bytes: u64,
    /// All the bytes ever written to it. It writes nothing until an assignment names this process.
    pub log_end: u64,
    /// Bytes that are logged and not yet sent.
    pub backlog: u64,
    /// Whether clients are served.
    pub open: bool,
    pub clock: Time,
    /// Events before this are late.
    pub watermark: Time,
    /// No frontier beyond this has ever left this log.
    pub published: Time,
    /// The frontier that it has sent in this epoch.
    pub delivered: Time,
    /// It has logged nothing from this time on, and will not: it is leaving.
    pub drained: Option<Time>,
    /// What it could not read of its log, or empty.
    pub damage: String,
    /// Empty but in the gateway that reads them.
    pub tables: Vec<TableState>,
    /// Only in a gateway that takes its events from another system. It has no address, and no clients.
    pub source: Option<SourceState>,
    pub queries: QueryCounts,
}

/// Of a section `[sources.NAME]`. `docs/connectors.md` tells what the counts mean.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct SourceState {
    pub name: String,
    /// The scheme, host and port of what it reads.
    pub from: String,
    /// In milliseconds.
    pub lateness: i64,
    pub connected: bool,
    pub messages: u64,
    pub repeats: u64,
    pub unreadable: u64,
    pub missed: u64,
    /// Why the last message was unreadable or its event refused, or empty.
    pub complaint: String,
}

/// Of a reference table.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct TableState {
    pub name: String,
    /// How many this gateway has logged.
    pub versions: u64,
    /// Those that were forgotten for lack of room, while a new assignment could still have wanted them.
    pub forgotten: u64,
    /// Of the last version: its size, when it was logged, and what was skipped or mended in it.
    pub rows: u64,
    pub since: Time,
    pub notes: Vec<String>,
    /// Why the last reading failed, or empty.
    pub fault: String,
}

/// `docs/tables.md` tells what the counts mean.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct SinkState {
    pub name: String,
    pub stream: String,
    pub stored: u64,
    pub repeats: u64,
    pub waiting: u64,
    pub refused: u64,
    pub dropped: u64,
    pub altered: u64,
    pub gaps: u64,
    pub spool_bytes: u64,
    /// Why nothing can be stored at present, or empty.
    pub fault: String,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct NodeState {
    pub slices: u64,
    /// Messages that its slices have handled.
    pub handled: u64,
    /// Of its slowest slice and of its fastest, once they run.
    pub frontiers: Option<[Time; 2]>,
    /// Empty until it has measured for some seconds in this epoch.
    pub loads: Vec<SliceLoad>,
    /// The last cut whose states it has stored, and how many milliseconds its slices stood still for that.
    pub saved: Option<Time>,
    pub save_millis: u32,
    /// The present cut, if it heard of it too late or failed to store it.
    pub missed: Option<Time>,
    /// Why the checkpoint that this epoch starts from is lost for good, or empty.
    pub unusable: String,
    /// The rules that were stopped here, and why.
    pub faults: Vec<String>,
    /// By stream: how many events its slices have made in this epoch.
    pub made: Vec<u64>,
    /// By stage: the frontier of its slowest slice here, or `Time::MAX` if it has none.
    pub reached: Vec<Time>,
    pub graphs: GraphCounts,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SliceLoad {
    pub slice: SliceId,
    /// Microseconds of processor time per second.
    pub load: u32,
    /// Sorted codes of its recent events, each standing for an equal share. They come only with a cut.
    pub codes: Vec<u64>,
}

impl Member {
    pub fn new(name: String, pid: u32, started: Time) -> Self {
        Member {
            version: VERSION,
            name,
            pid,
            started,
            serial: 0,
            epoch: 0,
            rules: 0,
            unfit: false,
            fault: String::new(),
            lost: Vec::new(),
            leaving: false,
            seen: Vec::new(),
            monitor: String::new(),
            holdings: Holdings::default(),
            role: Role::Observer,
        }
    }

    pub fn gateway(&self) -> Option<&GatewayState> {
        if let Role::Gateway(state) = &self.role { Some(state) } else { None }
    }

    pub fn source(&self) -> Option<&SourceState> {
        self.gateway()?.source.as_ref()
    }

    /// A gateway that is no source, and so takes clients and posts.
    pub fn point_of_attachment(&self) -> Option<&GatewayState> {
        self.gateway().filter(|state| state.source.is_none())
    }

    pub fn node(&self) -> Option<&NodeState> {
        if let Role::Node(state) = &self.role { Some(state) } else { None }
    }

    pub fn balancer(&self) -> Option<&BalancerState> {
        if let Role::Balancer(state) = &self.role { Some(state) } else { None }
    }

    pub fn courier(&self) -> Option<&CourierState> {
        if let Role::Courier(state) = &self.role { Some(state) } else { None }
    }

    pub fn console(&self) -> Option<&ConsoleState> {
        if let Role::Console(state) = &self.role { Some(state) } else { None }
    }

    pub fn subscription(&self) -> Option<&Subscription> {
        match &self.role {
            Role::Watcher(subscription) | Role::Sink { subscription, .. } => Some(subscription),
            Role::Courier(state) => Some(&state.subscription),
            Role::Console(state) => Some(&state.subscription),
            _ => None,
        }
    }
}

impl GatewayState {
    /// For how many more milliseconds a source's watermark stands still, and all results with it. One that joins a
    /// running deployment begins where time stands, until it is its lateness behind.
    pub fn pause(&self) -> i64 {
        let due = |source: &SourceState| self.clock.saturating_sub(source.lateness);
        self.source
            .as_ref()
            .filter(|_| self.drained.is_none())
            .map_or(0, |source| self.watermark.saturating_sub(due(source)).max(0))
    }
}

impl NodeState {
    /// In microseconds of processor time per second.
    pub fn load(&self) -> u64 {
        self.loads.iter().map(|slice| u64::from(slice.load)).sum()
    }
}
