use std::collections::{HashSet, VecDeque};

use throng_engine::{Message, Sink};
use throng_epl::StreamId;
use throng_link::{Event, Hello, Value as Sent, Verdict};
use throng_model::time::format_period;
use throng_model::{Order, Root, Row, Time, Type, Value};
use throng_slicing::wire::{Assignment, GatewayState, Member, MemberId, Origin, Role};
use throng_slicing::{Directory, Outbox};
use tracing::warn;

use crate::intake::{Admitted, LATE_TYPE, Refusal, admit};
use crate::log::Log;
use crate::tables::{Reading, Tables};

/// A gateway with no I/O and no clock: events and the time in, verdicts and mail out.
pub struct Gateway {
    pub directory: Directory,
    pub state: GatewayState,
    timing: Timing,
    retention: i64,
    log: Log,
    /// The latest events that came late, oldest first, so that a retry is not counted and published again.
    late: (VecDeque<Root>, HashSet<Root>),
    /// While it has a part in the assignment.
    outbox: Option<Outbox>,
    /// While it is the first gateway of the assignment, which alone reads them.
    tables: Option<Tables>,
}

/// In milliseconds.
#[derive(Clone, Copy, Debug)]
pub struct Timing {
    pub lateness: i64,
    pub max_ahead: i64,
}

impl Gateway {
    pub fn new(directory: Directory, state: GatewayState, timing: Timing) -> Self {
        let (log, retention) = (Log::new(directory.me().started - timing.lateness), directory.layout.retention());
        Gateway { directory, state, timing, retention, log, late: Default::default(), outbox: None, tables: None }
    }

    pub fn announcement(&self) -> Member {
        let (backlog, tables) = (self.log.backlog() as u64, self.tables.iter().flat_map(Tables::states).collect());
        self.directory.announcement(Role::Gateway(GatewayState { backlog, tables, ..self.state.clone() }))
    }

    /// Says whether this brought a new assignment.
    pub fn observe(&mut self, peer: MemberId, member: Member) -> bool {
        if !self.directory.observe(peer, member) {
            return false;
        }
        self.outbox = self.directory.assignment().and_then(|(assignment, router)| {
            let place = assignment.gateways.iter().position(|&id| id == self.directory.id)?;
            if !self.log.rewind(assignment.start) {
                warn!("the new assignment asks for more events than were kept, so its first results lack some");
            }
            Some(Outbox::new(router.clone(), assignment.epoch, Origin::Gateway(place as u32), assignment.start))
        });
        let is_first = |(assignment, _): &(Assignment, _)| assignment.gateways.first() == Some(&self.directory.id);
        self.tables = self.directory.assignment().is_some_and(is_first).then(|| {
            let mut tables = self.tables.take().unwrap_or_else(|| Tables::new(&self.directory.layout.plan.program));
            tables.opening = true;
            tables
        });
        true
    }

    pub fn reads_tables(&self) -> bool {
        self.tables.is_some()
    }

    /// A new version takes effect for the events stamped from now on.
    pub fn take_table(&mut self, stream: StreamId, reading: Reading, now: Time) {
        if let Some(tables) = &mut self.tables {
            tables.take(stream, reading, now.max(self.log.watermark()));
        }
    }

    pub fn forget(&mut self, peer: MemberId) {
        self.directory.forget(peer);
        self.outbox.iter_mut().for_each(|outbox| outbox.untap(peer));
    }

    /// Whether clients are served. They wait while results could go ahead without this gateway, or while its log is
    /// full.
    pub fn is_open(&self) -> bool {
        self.outbox.is_some() && !self.log.is_full()
    }

    /// When the watermark will next move. It steps on round times, so that it passes an instant as soon as it may.
    pub fn next_tick(&self, now: Time) -> Time {
        now + TICK - (now - self.timing.lateness).rem_euclid(TICK)
    }

    pub fn tick(&mut self, now: Time) {
        self.log.seal(self.next_tick(now) - TICK - self.timing.lateness);
        let expired = self.log.watermark() - self.retention;
        self.log.forget(expired);
        if let Some((tables, outbox)) = self.tables.as_mut().zip(self.outbox.as_ref()) {
            tables.forget(expired.min(outbox.frontier()));
        }
    }

    pub fn accept(&mut self, client: &Hello, sequence: u64, event: &Event, now: Time) -> Verdict {
        let root = Root::of_client(&client.id, client.run, sequence);
        let order = Order::input(event.time, root);
        // A retry gets the verdict that its first try had.
        if self.log.contains(&order) {
            return Verdict::OnTime;
        }
        match self
            .check_time(event.time, now)
            .and_then(|()| admit(&self.directory.layout.plan.program, &client.id, event))
        {
            Err(refusal) => {
                self.state.refused += 1;
                Verdict::Refused(refusal.to_string())
            }
            Ok(_) if event.time < self.log.watermark() => {
                if self.is_first_time_late(root) {
                    self.state.late += 1;
                    self.publish_late(client, event, Order::input(now.max(self.log.watermark()), root));
                }
                Verdict::Late
            }
            Ok(Admitted { stream, row, dropped_fields }) => {
                self.state.on_time += 1;
                self.state.dropped_fields += dropped_fields;
                self.log.add(Message { stream, order, row: Some(row) });
                Verdict::OnTime
            }
        }
    }

    fn check_time(&self, time: Time, now: Time) -> Result<(), Refusal> {
        let rolled_over = (1..=2).any(|times| time.abs_diff(now - times * GPS_EPOCH) < ROLLOVER_TOLERANCE);
        match time > now + self.timing.max_ahead {
            true => Err(Refusal::Ahead(format_period(self.timing.max_ahead))),
            false if rolled_over => Err(Refusal::WeekRollover),
            false => Ok(()),
        }
    }

    fn is_first_time_late(&mut self, root: Root) -> bool {
        let (by_age, known) = &mut self.late;
        let first = known.insert(root);
        by_age.extend(first.then_some(root));
        if by_age.len() > REMEMBERED_LATE {
            by_age.pop_front().map(|oldest| known.remove(&oldest));
        }
        first
    }

    fn publish_late(&mut self, client: &Hello, late: &Event, order: Order) {
        let program = &self.directory.layout.plan.program;
        let Some(stream) = program.stream_named(LATE_TYPE).filter(|_| !self.log.contains(&order)) else { return };
        let subject = late.fields.iter().find_map(|(name, value)| match value {
            Sent::Text(id) if name == "id" => Some(id),
            _ => None,
        });
        let fields = program.streams[stream].schema.fields.iter().map(|field| match (field.name.as_str(), &field.ty) {
            ("id", Type::String) => subject.unwrap_or(&client.id).as_str().into(),
            ("type", Type::String) => late.kind.as_str().into(),
            ("ts", Type::Long) => Value::Int(order.at),
            ("stamped", Type::Long) => Value::Int(late.time),
            _ => Value::Null,
        });
        let row = Some(Row::new(fields));
        self.log.add(Message { stream, order, row });
    }

    /// Routes the next events below the watermark, if its receivers keep up. Says whether there were any, or time to
    /// announce.
    pub fn work(&mut self) -> bool {
        let Some(outbox) = self.outbox.as_mut().filter(|_| self.directory.assignment().is_some()) else { return false };
        let span = outbox.frontier()..self.log.watermark();
        if span.is_empty() || self.directory.is_blocked(outbox) || !self.tables.iter().all(Tables::are_ready) {
            return false;
        }
        self.directory.tap(outbox);
        let versions = self.tables.as_mut().map_or(Vec::new(), |tables| tables.during(span));
        let mut versions = versions.iter().peekable();
        let frontier = self.log.read(|message| {
            while let Some(version) = versions.next_if(|version| version.order < message.order) {
                outbox.emit(version);
            }
            outbox.emit(message);
        });
        versions.take_while(|version| version.order.at < frontier).for_each(|version| outbox.emit(version));
        let mut batches = Vec::new();
        outbox.flush(frontier, &mut batches);
        self.directory.post(batches);
        true
    }
}

/// Milliseconds between watermarks. Each costs a message to every slice downstream.
const TICK: i64 = 50;

/// A retry comes within seconds of its first try.
const REMEMBERED_LATE: usize = 200_000;

/// GPS counts weeks in ten bits.
const GPS_EPOCH: i64 = 1_024 * 7 * 86_400_000;
const ROLLOVER_TOLERANCE: u64 = 7 * 86_400_000;
