use std::collections::BTreeSet;
use std::ops::Range;

use serde::{Deserialize, Serialize};
use throng_model::Time;

use super::{Cuts, Digest, MemberId, Origin, RECEIPT_LANE, SliceId, Target, WATCH_LANE};

/// Who runs what, on which input, from which state. A balancer stores each before it announces it.
///
/// Within an epoch, slices stay where they are. A new epoch starts from a checkpoint, and the gateways send again what
/// came after it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Assignment {
    /// Grows with every change.
    pub serial: u64,
    /// The serial of the first assignment of this epoch.
    pub epoch: u64,
    /// When the deployment's input begins.
    pub origin: Time,
    /// Oldest first, from that of the oldest checkpoint on. Never empty.
    pub eras: Vec<Era>,
    /// What was deployed and not rolled back, newest last.
    pub versions: Vec<Digest>,
    pub folders: Vec<Folder>,
    /// The latest operators whose requests have been met.
    pub answered: Vec<MemberId>,
    /// Oldest first. Never empty.
    pub checkpoints: Vec<Checkpoint>,
    /// The one that this epoch starts from.
    pub resume: Checkpoint,
    /// Results before this may have been published in an earlier epoch, so a new subscriber does not get them.
    pub warm: Time,
    /// Where slices are to save their state.
    pub cut: Option<Time>,
    /// Gateways send nothing meanwhile, so that a time can be named which no slice has passed.
    pub halted: bool,
    /// Counts the rotations of hot spots.
    pub turn: u32,
    pub sources: Vec<Source>,
    /// The log of the gateway that reads the reference tables.
    pub reader: u64,
    /// Those that the slices were shared among, by name. With none, nothing runs.
    pub nodes: Vec<MemberId>,
    pub stages: Vec<Placement>,
    /// Those who get results from the epoch's first one.
    pub subscribers: Vec<Subscriber>,
    /// Sinks have stored all before this.
    pub stored: Option<Time>,
    /// The courier has stored its mail as of this frontier.
    pub mailed: Option<Time>,
    /// The latest breaches of the promise.
    pub flaws: Vec<Flaw>,
}

/// The event time during which one version of the rules runs. It ends where the next begins.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Era {
    pub from: Time,
    pub rules: Digest,
    /// Agents that inherit no state read the input from here, in silence.
    pub warm_up_from: Time,
    /// The log that gave it the tables in force at its start, or 0 until it has begun.
    pub opener: u64,
}

/// What a balancer last found in its repository's folder.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Folder {
    /// A hash of the host and the path.
    pub place: u64,
    pub rules: Digest,
}

/// The state of all slices at one frontier.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Checkpoint {
    pub at: Time,
    /// In which it was saved, or 0 for one that holds no state.
    pub epoch: u64,
    pub rules: Digest,
    /// By stage.
    pub cuts: Vec<Cuts>,
}

/// One gateway's log.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Source {
    pub log: u64,
    pub name: String,
    /// The process that last held it.
    pub member: MemberId,
    pub standing: Standing,
    /// When its events count as on time, oldest first. Never empty.
    pub spans: Vec<Span>,
    /// Where the log ended at the last checkpoint. One that is shorter has lost events.
    pub end: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Standing {
    Sending,
    /// Receivers take no more from it, and tell how far it had come.
    Fenced,
    /// Time moves on without it. What it sent beyond its last span is void.
    Out,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Span {
    pub from: Time,
    /// `Time::MAX` while it is open.
    pub until: Time,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Placement {
    pub cuts: Cuts,
    /// By slice.
    pub owners: Vec<MemberId>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Subscriber {
    pub member: MemberId,
    pub names: Vec<String>,
    pub since: Time,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Flaw {
    /// Of the assignment that first told of it.
    pub serial: u64,
    /// Results from this event time on may differ from a replay's.
    pub from: Time,
    pub text: String,
}

impl Assignment {
    pub fn owner(&self, slice: SliceId) -> MemberId {
        self.stages[slice.stage as usize].owners[slice.slice as usize]
    }

    /// Its processing nodes, and the gateways that time waits for.
    pub fn members(&self) -> impl Iterator<Item = MemberId> {
        self.senders().map(|source| source.member).chain(self.nodes.iter().copied())
    }

    pub fn senders(&self) -> impl Iterator<Item = &Source> {
        self.sources.iter().filter(|source| source.standing != Standing::Out)
    }

    pub fn source(&self, log: u64) -> Option<&Source> {
        self.sources.iter().find(|source| source.log == log)
    }

    /// The member that a batch goes to, and the lane.
    ///
    /// A slice leaves the batches of a sender that is far ahead on their lane. So no two senders may share one, or the
    /// one that is behind could not get through. A node has at most one slice of a stage.
    pub fn address(&self, from: Origin, to: Target) -> (MemberId, u32) {
        let sender = if let Origin::Slice(slice) = from { slice.stage + 1 } else { 0 };
        match to {
            Target::Slice(slice) => (self.owner(slice), sender << 16 | slice.stage),
            Target::Watcher { watcher, .. } | Target::CutOff { watcher } => (watcher, WATCH_LANE),
            Target::Gateway(place) => (self.sources[place as usize].member, RECEIPT_LANE),
        }
    }

    /// The one that this epoch runs.
    pub fn era(&self) -> Era {
        self.era_at(self.resume.at)
    }

    pub fn era_at(&self, time: Time) -> Era {
        self.eras[self.eras.partition_point(|era| era.from <= time).saturating_sub(1)]
    }

    pub fn latest_era(&self) -> Era {
        self.era_at(Time::MAX)
    }

    pub fn newest(&self) -> &Checkpoint {
        self.checkpoints.last().unwrap_or(&self.resume)
    }

    /// Whether this epoch begins an era, and so starts with no state and inherits the checkpoint's on the way.
    pub fn opens_era(&self) -> bool {
        self.era().from == self.resume.at
    }

    /// The frontier at which this epoch's slices begin.
    pub fn start(&self) -> Time {
        if self.opens_era() { self.era().warm_up_from } else { self.resume.at }
    }

    /// Where the running era gives way to the next.
    pub fn era_end(&self) -> Option<Time> {
        self.eras.iter().map(|era| era.from).find(|&from| from > self.resume.at)
    }

    /// No slice passes this in this epoch: the rules change there, or no source goes on.
    pub fn end(&self) -> Time {
        let input_end = self.sources.iter().map(Source::until).fold(self.resume.at, Time::max);
        self.era_end().map_or(input_end, |end| end.min(input_end))
    }

    /// Gateways must keep the input from this time on.
    pub fn needed(&self) -> Time {
        self.needed_by(self.checkpoints.first().unwrap_or(&self.resume))
    }

    /// From when the input is needed to go on from a checkpoint, the warm-ups of later eras included.
    pub fn needed_by(&self, checkpoint: &Checkpoint) -> Time {
        let later = self.eras.iter().filter(|era| era.from >= checkpoint.at);
        later.map(|era| era.warm_up_from).fold(checkpoint.at, Time::min)
    }

    /// Whether the states that an epoch saved at a time are a checkpoint, or may yet become one.
    pub fn keeps(&self, epoch: u64, at: Time) -> bool {
        let is_listed = self.checkpoints.iter().any(|checkpoint| (checkpoint.epoch, checkpoint.at) == (epoch, at));
        is_listed || (epoch, at) > (self.epoch, self.newest().at)
    }

    /// The versions of the rules that this epoch or the next may run, or inherit from.
    pub fn editions(&self) -> impl Iterator<Item = Digest> {
        let saved = self.checkpoints.iter().chain([&self.resume]).filter(|checkpoint| checkpoint.epoch != 0);
        self.eras.iter().map(|era| era.rules).chain(saved.map(|checkpoint| checkpoint.rules))
    }

    /// Whether it holds what its readers take for granted.
    pub fn is_sound(&self) -> bool {
        !self.eras.is_empty()
            && !self.checkpoints.is_empty()
            && self.sources.iter().all(|source| !source.spans.is_empty())
            && self.stages.iter().all(|Placement { cuts, owners }| {
                [owners.len(), BTreeSet::from_iter(owners).len()] == [cuts.slices() as usize; 2]
            })
    }
}

impl Source {
    pub fn until(&self) -> Time {
        self.spans.last().map_or(Time::MIN, |span| span.until)
    }

    pub fn is_open(&self) -> bool {
        self.until() == Time::MAX
    }

    pub fn covers(&self, time: Time) -> bool {
        self.spans.iter().any(|span| (span.from..span.until).contains(&time))
    }

    /// The stretch between two spans, or after the last, that holds this time. What the gateway logged as on time there
    /// came too late after all.
    pub fn gap_at(&self, time: Time) -> Option<Range<Time>> {
        let later = self.spans.partition_point(|span| span.from <= time);
        let gap = self.spans[..later].last()?.until..self.spans.get(later).map_or(Time::MAX, |span| span.from);
        gap.contains(&time).then_some(gap)
    }

    /// All that [`gap_at`](Self::gap_at) can give.
    pub fn gaps(&self) -> impl Iterator<Item = Range<Time>> {
        self.spans.iter().filter_map(|span| self.gap_at(span.until))
    }

    /// From when its log must be read to send all from `start` on. The events of a gap go out where the gap ends.
    pub fn read_from(&self, start: Time) -> Time {
        self.gap_at(start.saturating_sub(1)).map_or(start, |gap| gap.start)
    }
}
