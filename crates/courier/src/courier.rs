use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use throng_bus::Permit;
use throng_engine::Message;
use throng_history::Recorder;
use throng_model::report::REPORT_TYPE;
use throng_model::{Order, Time, system};
use throng_slicing::wire::{CourierState, Digest, Member, MemberId, Note, Role};
use throng_slicing::{Directory, Layout, Seen, Watch};
use tracing::warn;

use crate::desk::Outcome;
use crate::office::{Key, Office};
use crate::poster::WINDOW;
use crate::{Fields, Poster, Request, Terms};

/// A courier with no I/O of its own and no clock: batches and notes in, notes and outcomes out.
pub struct Courier {
    pub watch: Watch<Permit>,
    pub office: Office,
    /// Its mail as of this frontier is in the store.
    pub stored: Option<Time>,
    /// Whether it knows where to begin.
    is_placed: bool,
    /// Of the events that come now.
    rules: Option<(Arc<Layout>, Terms)>,
    /// What a predecessor posted will have been seen by this frontier.
    quiet_until: Option<Time>,
    /// Until then it may not have come to their letters yet.
    early_receipts: BTreeSet<(u64, String)>,
    requests: u64,
    gaps: u64,
}

/// The courier must begin afresh from the store.
#[derive(Debug, thiserror::Error)]
pub enum Setback {
    #[error(
        "events came faster than the courier took them; offer fewer streams in [downlink], or keep fewer in [history]"
    )]
    CutOff,
    #[error("another courier has gone on meanwhile")]
    Overtaken,
}

impl Courier {
    /// `stored` is the frontier as of which the office was saved.
    pub fn new(directory: Directory, office: Office, stored: Option<Time>) -> Self {
        let reports = (office.audience.listeners() > 0).then_some(REPORT_TYPE);
        let names =
            system::ALL.into_iter().filter(|&name| name != system::LATE).chain(reports).map(String::from).collect();
        let watch = Watch::new(directory, names, stored);
        Courier {
            watch,
            office,
            stored,
            is_placed: false,
            rules: None,
            quiet_until: None,
            early_receipts: BTreeSet::new(),
            requests: 0,
            gaps: 0,
        }
    }

    pub fn announcement(&self, fault: Option<&str>, lost_elsewhere: u64) -> Member {
        let (listeners, waiting) = (self.office.audience.listeners() as u64, self.office.mailboxes.waiting as u64);
        let (stored, dropped, gaps) = (self.stored, self.office.dropped + lost_elsewhere, self.gaps);
        let role =
            |subscription| Role::Courier(CourierState { subscription, stored, listeners, waiting, dropped, gaps });
        let member = self.watch.announcement(role);
        Member { fault: fault.map_or(member.fault.clone(), str::to_owned), ..member }
    }

    /// None says that the member has gone.
    pub fn take_notes(&mut self, from: MemberId, notes: Option<Vec<Note>>) {
        let Some(notes) = notes else { return self.office.routes.lose(from) };
        for note in notes {
            match note {
                Note::Attach { connection, id } => self.office.routes.attach((from, connection), &id),
                Note::Detach { connection } => self.office.routes.detach((from, connection)),
                Note::Receipt { id, number } if self.caught_up().is_none() => {
                    let has_room = self.early_receipts.len() < MAX_EARLY_RECEIPTS;
                    self.early_receipts.extend(has_room.then_some((number, id)));
                    self.office.dropped += u64::from(!has_room);
                }
                Note::Receipt { id, number } => self.office.receipt(&id, number),
                _ => {}
            }
        }
    }

    pub fn take_request(&mut self, request: &Request) -> Result<(), String> {
        if self.office.poster.bytes >= MAX_UNPUBLISHED_BYTES {
            return Err("too many messages wait to be logged".into());
        }
        self.office.poster.post(Key::Request(self.requests), request.event()?);
        self.requests += 1;
        Ok(())
    }

    /// Takes the events that have come, shows them to the recorder, and gives the outcomes among them. `editions` are the
    /// rules that are open.
    pub fn work(
        &mut self,
        editions: &BTreeMap<Digest, Terms>,
        recorder: &mut Recorder,
    ) -> Result<Vec<Outcome>, Setback> {
        let (subscription, mut outcomes) = (&mut self.watch.subscription, Vec::new());
        for stream in
            editions.values().flat_map(|terms| terms.streams.iter().map(|(name, _)| name).chain(&terms.recorded))
        {
            subscription.names.extend((!subscription.names.contains(stream)).then(|| stream.clone()));
        }
        let Some(plan) = self.watch.directory.assignment().filter(|plan| !plan.sources.is_empty()) else {
            return Ok(outcomes);
        };
        if self.is_placed && subscription.given < plan.mailed {
            return Err(Setback::Overtaken);
        }
        self.is_placed |= subscription.given >= plan.mailed;
        if subscription.given.is_none() && plan.mailed.is_some() {
            warn!("the stored mail is lost, with the messages that waited; nodes listen again as they reconnect");
            self.gaps += 1;
        }
        subscription.given.get_or_insert(plan.checkpoints[0].at);
        for seen in self.watch.poll() {
            match seen {
                Seen::Rules(rules, layout) => self.rules = editions.get(&rules).map(|terms| (layout, terms.clone())),
                Seen::Events(events) => self.take(&events, &mut outcomes, recorder),
                Seen::Gap(from, to) => {
                    warn!(
                        from,
                        to,
                        "the courier has missed any messages that were sent, and results that were made, between these times"
                    );
                    self.gaps += 1;
                }
                Seen::CutOff => return Err(Setback::CutOff),
                Seen::Begun | Seen::Flaw(_) => {}
            }
        }
        self.advance();
        Ok(outcomes)
    }

    /// The frontier as of which its mail should be stored now.
    pub fn due(&self) -> Option<Time> {
        let (plan, given) = (self.watch.directory.assignment()?, self.watch.subscription.given?);
        let cut = plan.cut.into_iter().chain([plan.newest().at]).find(|&cut| cut <= given)?;
        (self.stored < Some(cut)).then_some(given)
    }

    /// The gateway to post through, the deadline there, and the frontier.
    pub fn posting(&self) -> Option<(MemberId, Time, Time)> {
        let given = self.caught_up()?;
        Poster::<Key>::gateway(&self.watch.directory).map(|(gateway, deadline)| (gateway, deadline, given))
    }

    /// Its frontier, once it has seen all that a predecessor did.
    fn caught_up(&self) -> Option<Time> {
        self.watch.subscription.given.filter(|&given| self.quiet_until.is_some_and(|until| given >= until))
    }

    fn take(&mut self, events: &[Message], outcomes: &mut Vec<Outcome>, recorder: &mut Recorder) {
        let Some((layout, terms)) = &self.rules else { return };
        let has_reports = self.watch.subscription.names.iter().any(|name| name == REPORT_TYPE);
        let mut first_listener = None;
        for Message { stream, order, row } in events {
            let is_due = first_listener.is_none_or(|at| *order < Order::frontier(at + 1));
            let Some(row) = row.as_ref().filter(|_| is_due) else { continue };
            let event = Fields(&layout.plan.program.streams[*stream].schema, row);
            self.office.poster.seen(order.root);
            self.office.take(event, order.at, terms);
            outcomes.extend(Outcome::of(event, order.at));
            first_listener =
                first_listener.or((!has_reports && self.office.audience.listeners() > 0).then_some(order.at));
        }
        let due = events.partition_point(|event| first_listener.is_none_or(|at| event.order < Order::frontier(at + 1)));
        recorder.take(&layout.plan.program, &terms.recorded, &events[..due]);
        // A deployment whose nodes never listen does not pay for sending every report here.
        if let Some(at) = first_listener {
            self.watch.widen(REPORT_TYPE, at + 1);
        }
    }

    fn advance(&mut self) {
        let directory = &self.watch.directory;
        let (Some(plan), Some(given), Some((_, terms))) =
            (directory.assignment(), self.watch.subscription.given, &self.rules)
        else {
            return;
        };
        let gateways = || directory.peers.values().filter_map(|member| Some((member, member.gateway()?)));
        self.quiet_until = self.quiet_until.or(gateways().map(|(_, state)| state.clock + WINDOW).max());
        if self.caught_up().is_some() {
            std::mem::take(&mut self.early_receipts).iter().for_each(|(number, id)| self.office.receipt(id, *number));
            self.office.advance(given, terms);
        }
        let restarts = gateways().map(|(member, _)| (&member.name, member.started));
        let breaks = plan
            .sources
            .iter()
            .filter_map(|source| Some((&source.name, source.spans.iter().rfind(|span| span.until <= given)?.until)));
        for (gateway, before) in restarts.chain(breaks).filter(|(_, before)| *before <= given) {
            self.office.end_connections(gateway, before);
        }
    }
}

/// Past it, the desk refuses messages. It has room for the outcomes of a message to a million nodes.
const MAX_UNPUBLISHED_BYTES: usize = 256 << 20;

/// As many as letters can wait.
const MAX_EARLY_RECEIPTS: usize = 4_000_000;
