use throng_epl::StreamId;
use throng_link::{Brought, Caller, EncodedEvent, Event, Grant, Hello, Verdict};
use throng_model::time::format_period;
use throng_model::{Root, Text, Time};
use throng_slicing::Directory;
use throng_slicing::wire::{Assignment, Batch, Digest, GatewayState, Member, Origin, Role, Source, Standing};
use throng_store::log::{Error, Position};
use tracing::error;

use crate::admission::{Admission, Refusal, SYSTEM, check_subject};
use crate::block::{Block, Entry};
use crate::ledger::{Ledger, MEMORY};
use crate::sender::Sender;
use crate::tables::{Reading, Tables};
use crate::tail::{Journal, Tail};

/// A gateway with no sockets and no clock: events and the time in, commits, verdicts and mail out.
///
/// `D` is whatever a delivery is acknowledged through.
pub struct Gateway<D, J> {
    pub directory: Directory,
    pub state: GatewayState,
    /// Whether it must go on taking events though it is leaving, as its clients are still moving away.
    pub has_clients: bool,
    /// Events that it had been given before.
    pub repeats: u64,
    limits: Limits,
    ledger: Ledger<D>,
    journal: J,
    /// Of what is on disk.
    end: Position,
    tables: Tables,
    /// With its epoch, while time waits for this gateway.
    sender: Option<(u64, Sender)>,
    /// Why the log cannot be read at present.
    unreadable: Option<String>,
    /// After a failure, when to write again.
    next_try: Time,
    /// When any gateway last had a client or an event, or the epoch changed; and that epoch.
    stirred: (Time, u64),
}

/// Periods are in milliseconds, and sizes in bytes.
#[derive(Clone, Copy, Debug)]
pub struct Limits {
    pub lateness: i64,
    pub max_ahead: i64,
    pub max_backlog: u64,
    pub max_log: u64,
}

/// A log, as it was found at the start.
pub struct Opened<J> {
    pub journal: J,
    pub end: Position,
    /// The latest time of any block.
    pub reached: Time,
    /// The content of its kept files.
    pub kept: Vec<Vec<u8>>,
}

/// To be written in this order.
pub struct Commit {
    /// Files to keep, or with None to remove.
    pub files: Vec<(String, Option<Vec<u8>>)>,
    pub block: Block,
}

impl<D, J: Journal> Gateway<D, J> {
    pub fn new(directory: Directory, state: GatewayState, limits: Limits, log: Opened<J>) -> Result<Self, Error> {
        let Opened { mut journal, end, reached, kept } = log;
        let (mut position, mut failure) = (journal.seek(reached.saturating_sub(MEMORY + limits.max_ahead))?, None);
        let recent = std::iter::from_fn(|| match journal.read(&mut position) {
            Ok(block) => block.map(|bytes| Block::from_bytes(&bytes)),
            Err(error @ Error::Io { .. }) => failure.replace(error).and(None),
            Err(_) => Some(None),
        });
        let ledger = Ledger::new(directory.me().started - limits.lateness, recent.flatten());
        let (state, tables) = (GatewayState { published: ledger.safe, ..state }, Tables::new(&kept));
        let (sender, unreadable, next_try) = (None, None, Time::MIN);
        failure.map_or(
            Ok(Gateway {
                directory,
                state,
                has_clients: false,
                repeats: 0,
                limits,
                ledger,
                journal,
                end,
                tables,
                sender,
                unreadable,
                next_try,
                stirred: (Time::MAX, 0),
            }),
            Err,
        )
    }

    pub fn announcement(&mut self, now: Time) -> Member {
        self.align();
        let state = GatewayState {
            log_end: self.end,
            backlog: self.backlog(),
            open: self.is_open(),
            clock: now,
            watermark: self.ledger.watermark,
            delivered: self.sender.as_ref().map_or(Time::MIN, |(_, sender)| sender.delivered),
            tables: self.tables.states(),
            ..self.state.clone()
        };
        let unwritable =
            self.ledger.fault.as_ref().map(|why| format!("cannot write its log, so it takes no events: {why}"));
        let is_full = self.state.log_bytes > self.limits.max_log;
        let full = is_full
            .then(|| "its log has reached `max_log` with events that are still needed, so it takes no more".into());
        self.directory.announcement(Role::Gateway(state), unwritable.or(self.unreadable.clone()).or(full).as_deref())
    }

    /// Whether clients are served. They wait while results could go ahead without this gateway, and while it cannot
    /// keep up.
    pub fn is_open(&self) -> bool {
        let Some(assignment) = self.directory.assignment() else { return false };
        let is_heard = self.directory.peers.values().any(|peer| peer.balancer().is_some() || peer.node().is_some());
        self.is_sending()
            && is_heard
            && self.directory.layout(assignment.latest_era().rules).is_some()
            && (!self.directory.me().leaving || self.has_clients && self.state.drained.is_none())
            && !self.ledger.is_full()
            && self.backlog() < self.limits.max_backlog
            && self.state.log_bytes <= self.limits.max_log
    }

    /// The log must keep what is due from this time on.
    pub fn needed(&self) -> Time {
        let Some(assignment) = self.directory.assignment() else { return Time::MIN };
        assignment.source(self.state.log).map_or(Time::MAX, |source| source.read_from(assignment.needed()))
    }

    /// While it should read the reference tables: of which rules, and since when. It starts afresh when this changes.
    pub fn reads_tables(&self) -> Option<(Digest, Time)> {
        let (assignment, source) = self.own().filter(|(assignment, _)| assignment.reader == self.state.log)?;
        let is_running = self.directory.running().is_some() && source.standing != Standing::Out;
        source.spans.last().filter(|_| is_running).map(|span| (assignment.era().rules, span.from))
    }

    /// A new version takes effect for the events stamped from now on.
    pub fn take_table(&mut self, stream: StreamId, reading: Reading, now: Time) {
        self.align();
        if let Some(at) = self.tables.take(stream, reading, now.max(self.ledger.watermark)) {
            self.ledger.hold(at);
        }
    }

    /// When the watermark will next move. It steps on round times, so that it passes an instant as soon as it may.
    pub fn next_tick(&self, now: Time) -> Time {
        now + self.pace(now) - (now - self.limits.lateness).rem_euclid(self.pace(now))
    }

    pub fn tick(&mut self, now: Time) {
        // A source that is drained takes nothing more, and time need not wait minutes for that.
        let lateness =
            if self.state.source.is_some() && self.state.drained.is_some() { 0 } else { self.limits.lateness };
        self.ledger.advance(now - (now - self.limits.lateness).rem_euclid(TICK) - lateness);
        let (me, others) = (self.directory.me(), self.directory.peers.values().filter_map(Member::gateway));
        let is_busy = |state: &GatewayState| state.connections > 0 || state.backlog > 0;
        let has_work = self.ledger.horizon > self.ledger.watermark || me.leaving || me.epoch != self.stirred.1;
        if has_work || others.chain([&self.state]).any(is_busy) {
            self.stirred = (now, me.epoch);
        }
    }

    /// The milliseconds between watermarks.
    fn pace(&self, now: Time) -> i64 {
        if now.saturating_sub(self.stirred.0) > REST_AFTER { TICK_AT_REST } else { TICK }
    }

    /// Judges a client's events. `committed` gives the verdicts back, once they may be told. If it is not open, the
    /// delivery is dropped, and the client tries again.
    pub fn accept(&mut self, caller: &Caller, first_sequence: u64, events: Vec<Brought>, delivery: D, now: Time) {
        let Hello { id, run } = &caller.hello;
        let first = Root::of_client(id, *run, first_sequence);
        let roots = (0..).map(|place| Root { sequence: first_sequence.wrapping_add(place), ..first });
        self.accept_from(id, caller.grant.as_ref(), events.into_iter().zip(roots), delivery, now);
    }

    /// Like `accept`, for a sender that gives each event its root.
    pub fn accept_from(
        &mut self,
        sender: &str,
        grant: Option<&Grant>,
        events: impl Iterator<Item = (Brought, Root)>,
        delivery: D,
        now: Time,
    ) {
        self.align();
        if self.pace(now) != TICK {
            self.tick(now);
        }
        let rules =
            self.directory.assignment().filter(|_| self.is_open()).map(|assignment| assignment.latest_era().rules);
        let Some(layout) = rules.and_then(|rules| self.directory.layout(rules)).cloned() else { return };
        let (mut admission, client) = (Admission::new(&layout.plan.program), Text::from(sender));
        let mut judge = |event: Brought, root| {
            if let Some(on_time) = self.ledger.recall(root) {
                self.repeats += 1;
                return Ok(on_time);
            }
            let mut admit = |event: &EncodedEvent| {
                check_time(event.time(), now, self.limits.max_ahead)?;
                grant.iter().try_for_each(|grant| check_subject(grant, event))?;
                admission.admit(sender, event).map(|admitted| admitted.dropped_fields)
            };
            let judged = (event.map_err(|error| error.to_string()))
                .and_then(|event| Ok((admit(&event).map_err(|refusal| refusal.to_string())?, event)));
            let (dropped_fields, event) = judged.inspect_err(|_| self.state.refused += 1)?;
            let late_at = (event.time() < self.ledger.watermark).then(|| now.max(self.ledger.watermark));
            *(if late_at.is_some() { &mut self.state.late } else { &mut self.state.on_time }) += 1;
            self.state.dropped_fields += dropped_fields;
            self.ledger.add(Entry::new(client.clone(), root, event, late_at));
            Ok(late_at.is_none())
        };
        let verdicts = events.map(|(event, root)| match judge(event, root) {
            Ok(true) => Verdict::OnTime,
            Ok(false) => Verdict::Late,
            Err(why) => Verdict::Refused(why),
        });
        let verdicts = verdicts.collect();
        self.ledger.await_commit(delivery, verdicts);
    }

    /// Logs events of Throng's own with the present time, unless it is closed or that is not before the deadline.
    pub fn publish(&mut self, events: impl IntoIterator<Item = (Root, Event)>, deadline: Time, now: Time) {
        self.align();
        let time = now.max(self.ledger.watermark);
        if self.is_open() && time < deadline {
            let entry = |(root, event)| {
                EncodedEvent::new(&Event { time, ..event }).map(|it| Entry::new(SYSTEM.into(), root, it, None))
            };
            events.into_iter().flat_map(entry).for_each(|entry| self.ledger.add(entry));
        }
    }

    /// `committed` gives it back once all that has been published is on disk.
    pub fn await_commit(&mut self, delivery: D) {
        self.ledger.await_commit(delivery, Vec::new());
    }

    /// Whether time waits for it, and it can log.
    pub fn is_sending(&self) -> bool {
        let counts = |(_, source): (_, &Source)| source.is_open() && source.standing == Standing::Sending;
        self.own().is_some_and(counts) && self.ledger.fault.is_none()
    }

    /// Since when its events have counted without a break.
    pub fn counts_since(&self) -> Option<Time> {
        Some(self.own()?.1.spans.last()?.from)
    }

    /// What to write next, if anything. It gives no more until `committed` is called.
    pub fn commit(&mut self, now: Time) -> Option<Commit> {
        // The balancer first looks at the log as it was found.
        if now < self.next_try || self.own().is_none() {
            return None;
        }
        if self.tables.postpone(self.ledger.watermark) {
            self.ledger.hold(self.ledger.watermark);
        }
        let block = self.ledger.commit(self.tables.have_news(), self.pace(now) + TICK)?;
        Some(Commit { files: self.tables.commit(self.needed()), block })
    }

    /// Takes the log's new end, or why the commit failed. Returns the deliveries to acknowledge.
    pub fn committed(&mut self, outcome: Result<Position, String>, now: Time) -> Vec<(D, Vec<Verdict>)> {
        match &outcome {
            Ok(end) => self.end = *end,
            Err(_) => self.next_try = now + RETRY,
        }
        self.directory.news |= outcome.is_ok() != self.ledger.fault.is_none();
        self.tables.committed(outcome.is_ok());
        self.ledger.committed(outcome.map(drop))
    }

    pub fn receive(&mut self, receipt: &Batch) {
        if let (Some((epoch, sender)), Origin::Slice(from)) = (&mut self.sender, receipt.from)
            && *epoch == receipt.epoch
        {
            sender.take_receipt(from);
        }
    }

    /// Sends the next events below the watermark, if its receivers keep up. Says whether it got any further.
    pub fn work(&mut self) -> bool {
        self.align();
        let Some(assignment) = self.directory.assignment().cloned() else { return false };
        let (Some((_, sender)), Some(source)) = (&mut self.sender, assignment.source(self.state.log)) else {
            return false;
        };
        let (before, backlog) = ([sender.through(), sender.delivered], sender.tail.backlog(self.end));
        let stop = self.state.drained.filter(|_| source.is_open()).unwrap_or(Time::MAX).min(assignment.end());
        if !assignment.halted && sender.may_step(&self.directory) && self.tables.are_ready() {
            let damaged = |damage| {
                error!("events are missing from the log, and so from the results: {damage}");
                (self.state.damage, self.directory.news) = (damage, true);
            };
            let read = sender.tail.read(&mut self.journal, source, (self.end, self.ledger.safe), damaged);
            self.unreadable = read.as_ref().err().map(|error| format!("cannot read its log: {error}"));
            let until = sender.tail.step_end(read.unwrap_or(Time::MIN).min(stop));
            if until > sender.through() {
                let versions = self.tables.during(sender.through()..until, source);
                self.state.unfit += sender.step(&mut self.directory, until, versions);
                self.state.published = self.state.published.max(until);
            }
        }
        sender.confirm(&mut self.directory);
        self.directory.news |= assignment.cut.is_some_and(|cut| before[1] < cut && cut <= sender.delivered);
        before != [sender.through(), sender.delivered] || backlog != sender.tail.backlog(self.end)
    }

    /// Catches up with the directory.
    fn align(&mut self) {
        if let Some(span) = self.own().and_then(|(_, source)| source.spans.last().copied()) {
            self.ledger.advance(span.from);
        }
        if self.directory.me().leaving && !self.has_clients && self.state.drained.is_none() {
            self.state.drained = Some(self.ledger.horizon.max(self.ledger.watermark).max(self.state.published));
        }
        let has_part = self.own().is_some_and(|(_, source)| source.standing != Standing::Out);
        self.sender.take_if(|(epoch, _)| !has_part || *epoch != self.directory.me().epoch);
        let Some((assignment, router)) = self.directory.running().filter(|_| has_part) else { return };
        let Some(place) = assignment.sources.iter().position(|source| source.log == self.state.log) else { return };
        let is_reader = assignment.reader == self.state.log;
        if self.sender.is_none() {
            match Tail::new(&mut self.journal, &assignment.sources[place], assignment.start()) {
                Ok(tail) => {
                    self.sender = Some((assignment.epoch, Sender::new(&assignment, router.clone(), place, tail)))
                }
                Err(error) => self.unreadable = Some(format!("cannot read its log: {error}")),
            }
            self.tables.begin(&router.layout.plan.program, is_reader && assignment.opens_era());
        }
        self.tables.is_reader = is_reader;
    }

    /// Its entry in the assignment, if that knows this process.
    fn own(&self) -> Option<(&Assignment, &Source)> {
        let assignment = self.directory.assignment()?;
        Some((assignment, assignment.source(self.state.log).filter(|source| source.member == self.directory.id)?))
    }

    fn backlog(&self) -> u64 {
        self.sender.as_ref().map_or(0, |(_, sender)| sender.tail.backlog(self.end))
    }
}

fn check_time(time: Time, now: Time, max_ahead: i64) -> Result<(), Refusal> {
    let rolled_over = (1..=2).any(|times| time.abs_diff(now - times * GPS_EPOCH) < ROLLOVER_TOLERANCE);
    match time > now + max_ahead {
        true => Err(Refusal::Ahead(format_period(max_ahead))),
        false if rolled_over => Err(Refusal::WeekRollover),
        false => Ok(()),
    }
}

/// Milliseconds between watermarks. Each costs a message to every slice downstream.
const TICK: i64 = 50;

/// In their place, once no gateway has had anything to do for some time.
const TICK_AT_REST: i64 = 500;
const REST_AFTER: i64 = 5_000;

/// Milliseconds between tries of a disk that failed.
const RETRY: i64 = 500;

/// GPS counts weeks in ten bits.
const GPS_EPOCH: i64 = 1_024 * 7 * 86_400_000;
const ROLLOVER_TOLERANCE: u64 = 7 * 86_400_000;
