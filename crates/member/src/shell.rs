use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use throng_bus::{Address, Error, Event, Permit};
use throng_model::time::until_beat;
use throng_slicing::wire::{Batch, Digest, Member, MemberId, NOTE_LANE, Note, Parcel, STATUS_PERIOD};
use throng_slicing::{Directory, Layout};
use throng_store::vault::Cause;
use tokio::sync::{Notify, watch};
use tokio::task::{JoinSet, spawn_blocking};
use tokio::time::{Instant, sleep_until};
use tracing::{error, info};

use crate::calls::Switchboard;
use crate::{Archive, Pulse};

pub type Bus = throng_bus::Bus<Member, Parcel>;

/// Plans the rules in a bundle. `R` is what else a role needs of them. It may block.
pub type Opener<R> = Arc<dyn Fn(&[u8]) -> Opened<R> + Send + Sync>;

type Opened<R> = Result<(Arc<Layout>, R), String>;

/// Keeps a member's directory up to date, and carries its mail.
pub struct Shell<R> {
    pub bus: Bus,
    pub archive: Archive,
    pub editions: BTreeMap<Digest, R>,
    pub arrivals: VecDeque<(Batch, Permit)>,
    /// What the last `next` brought. None says that the member has gone, with all that was under way.
    pub notes: Vec<(MemberId, Option<Vec<Note>>)>,
    /// Notify it, and the member hands its work over.
    pub farewell: Arc<Notify>,
    /// Beats with each announcement, and each status period.
    pub pulse: watch::Sender<Pulse>,
    /// The URL of the process's health and metrics, which goes into each announcement.
    pub monitor: String,
    pub calls: Switchboard,
    opener: Opener<R>,
    opening: JoinSet<(Digest, Opened<R>)>,
    /// The rules that are being opened, and those that failed, with the time to try again.
    tried: BTreeMap<Digest, Option<Instant>>,
    next_status: Instant,
}

impl<R: Send + 'static> Shell<R> {
    pub fn new(bus: Bus, archive: Archive, opener: Opener<R>) -> Self {
        Shell {
            bus,
            archive,
            editions: BTreeMap::new(),
            arrivals: VecDeque::new(),
            notes: Vec::new(),
            farewell: Arc::default(),
            pulse: watch::Sender::default(),
            monitor: String::new(),
            calls: Switchboard::default(),
            opener,
            opening: JoinSet::new(),
            tried: BTreeMap::new(),
            next_status: Instant::now(),
        }
    }

    /// Waits until something has happened, or an announcement is due. If it is cancelled, nothing is lost.
    pub async fn next(&mut self, directory: &mut Directory) {
        self.notes.clear();
        self.open_wanted(directory);
        tokio::select! {
            biased;
            () = self.farewell.notified() => directory.hurry(),
            Some(Ok((rules, opened))) = self.opening.join_next() => self.opened(directory, rules, opened),
            outgoing = self.calls.next() => self.calls.send(&self.bus, outgoing),
            event = self.bus.next() => self.take(directory, event),
            () = sleep_until(self.next_status) => {}
        }
        for _ in 0..EVENTS_PER_TURN {
            let Some(event) = self.bus.try_next() else { break };
            self.take(directory, event);
        }
    }

    pub fn announce(&self, member: &Member) {
        let member = Member { monitor: self.monitor.clone(), holdings: self.calls.holdings(), ..member.clone() };
        self.bus.announce(&member);
        self.pulse.send_replace(Pulse { member: Some(Arc::new(member)), bus: self.bus.counters(), ..Pulse::default() });
    }

    /// Whether a status period has passed since it last said so.
    pub fn period_passed(&mut self) -> bool {
        let passed = Instant::now() >= self.next_status;
        if passed {
            self.next_status = Instant::now() + until_beat(STATUS_PERIOD);
            self.pulse.send_modify(|pulse| pulse.beat = Instant::now().into_std());
        }
        passed
    }

    /// Whether the member should announce itself now.
    pub fn is_due(&mut self, directory: &mut Directory) -> bool {
        self.period_passed() | std::mem::take(&mut directory.news)
    }

    /// Says whether anything went out. Only an event of many megabytes is refused: `lost` hears of its batch, and time
    /// moves on.
    pub fn send(&self, directory: &mut Directory, mut lost: impl FnMut(String)) -> Result<bool, Error> {
        let mut sent = false;
        while let Some(((to, lane), batch)) = directory.mail.next(|(to, lane)| self.bus.congested(Address(to), lane)) {
            let parcel = Parcel::Batch(batch);
            if let (Err(cause), Parcel::Batch(batch)) = (self.bus.send(Address(to), lane, &parcel), parcel) {
                lost(format!("{} events were lost: {cause}", batch.messages.len()));
                self.bus.send(Address(to), lane, &Parcel::Batch(Batch { messages: Vec::new(), ..batch }))?;
            }
            sent = true;
        }
        Ok(sent)
    }

    /// Sends what `notes` gives, until that is nothing or the member has enough. Says whether anything went out.
    pub fn tell(&self, to: MemberId, mut notes: impl FnMut() -> Vec<Note>) -> Result<bool, Error> {
        let mut sent = false;
        while !self.bus.congested(Address(to), NOTE_LANE)
            && let Some(notes) = Some(notes()).filter(|notes| !notes.is_empty())
        {
            self.bus.send(Address(to), NOTE_LANE, &Parcel::Notes(notes))?;
            sent = true;
        }
        Ok(sent)
    }

    /// Likewise for several members. What finds no room stays.
    pub fn tell_each(&self, waiting: &mut BTreeMap<MemberId, VecDeque<Note>>) -> Result<(), Error> {
        for (&to, notes) in waiting.iter_mut() {
            self.tell(to, || notes.drain(..notes.len().min(NOTES_PER_PARCEL)).collect())?;
        }
        waiting.retain(|_, notes| !notes.is_empty());
        Ok(())
    }

    fn take(&mut self, directory: &mut Directory, event: Event<Member, Parcel>) {
        let epoch = directory.me().epoch;
        match event {
            Event::State { from, state } => {
                directory.observe(from.0, state);
                self.calls.look(directory);
            }
            Event::Gone { from } => {
                directory.forget(from.0);
                self.calls.lose(from.0);
                self.calls.look(directory);
                self.notes.push((from.0, None));
            }
            Event::Message { message: Parcel::Batch(batch), permit, .. } => self.arrivals.push_back((batch, permit)),
            Event::Message { message: Parcel::Notes(notes), from, .. } => self.notes.push((from.0, Some(notes))),
            Event::Message { message: Parcel::Call { number, body }, from, .. } => {
                self.calls.take(from.0, number, body)
            }
            Event::Message { message: Parcel::Answer { number, body }, .. } => self.calls.answered(number, body),
            Event::Drained => {}
        }
        if directory.me().epoch != epoch {
            info!(epoch = directory.me().epoch, "took a new assignment");
        }
    }

    fn open_wanted(&mut self, directory: &Directory) {
        let (wanted, now) = (directory.wanted(), Instant::now());
        self.editions.retain(|&rules, _| directory.layout(rules).is_some());
        self.tried.retain(|rules, retry| retry.is_none_or(|retry| retry > now && wanted.contains(rules)));
        for rules in wanted.into_iter().filter(|&rules| directory.layout(rules).is_none()) {
            if self.tried.contains_key(&rules) {
                continue;
            }
            self.tried.insert(rules, None);
            let (archive, opener) = (self.archive.clone(), self.opener.clone());
            let open = async move {
                let bundle = archive.rules(rules).await.map_err(|error| match error.cause {
                    Cause::Missing => format!("{error}; `storage.checkpoints` must name one store on all hosts"),
                    _ if error.is_loss() => format!("{error}; `throng deploy` of those same rules writes it again"),
                    _ => error.to_string(),
                })?;
                spawn_blocking(move || opener(&bundle)).await.map_err(|panic| panic.to_string())?
            };
            self.opening.spawn(async move { (rules, open.await) });
        }
    }

    fn opened(&mut self, directory: &mut Directory, rules: Digest, opened: Opened<R>) {
        match opened {
            Ok((layout, edition)) => {
                self.tried.remove(&rules);
                self.editions.insert(rules, edition);
                directory.learn(rules, Ok(layout));
            }
            Err(why) => {
                let fault = format!("cannot open the rules {rules:016x}: {why}");
                if directory.failure(rules) != Some(&fault) {
                    error!("{fault}");
                }
                self.tried.insert(rules, Some(Instant::now() + RETRY));
                directory.learn(rules, Err(fault));
            }
        }
    }
}

/// A flood must not keep a member from its work.
const EVENTS_PER_TURN: usize = 256;

/// Of the largest, they make a parcel of three megabytes.
const NOTES_PER_PARCEL: usize = 64;

const RETRY: Duration = Duration::from_secs(2);
