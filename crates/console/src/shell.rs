//! The console's place on the bus: it keeps the station up to date.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use throng_courier::Fields;
use throng_engine::Message;
use throng_member::Shell;
use throng_model::time::now;
use throng_model::{Time, Value};
use throng_slicing::wire::{ConsoleState, Member, Role};
use throng_slicing::{Directory, Layout, Watch};

use crate::feed::{CutOff, Pump};
use crate::network::Meter;
use crate::positions::reports;
use crate::station::{MAX_FOLLOWERS, Picture, Scene};
use crate::{Edition, Station, floor};

#[derive(Debug, thiserror::Error)]
pub enum Failure {
    #[error(transparent)]
    Bus(#[from] throng_bus::Error),
    #[error("{0}")]
    CutOff(CutOff),
}

struct Keeper<'a> {
    station: &'a Station,
    url: &'a str,
    pump: Pump,
    meter: Meter,
    /// Whether it knows which streams to ask for. To ask for more later would cost all members a new epoch.
    is_subscribed: bool,
    /// The event time at which it last forgot silent nodes.
    swept: Time,
}

/// Runs until it is asked to leave, or fails.
pub async fn serve(
    station: &Station,
    shell: &mut Shell<Arc<Edition>>,
    directory: Directory,
    url: &str,
) -> Result<(), Failure> {
    let mut pump = Pump::new(Watch::new(directory, Vec::new(), None));
    pump.broadcast = Some(station.broadcast.clone());
    let mut keeper = Keeper { station, url, pump, meter: Meter::default(), is_subscribed: false, swept: 0 };
    let archive = shell.archive.clone();
    let keeping = async {
        while !keeper.pump.watch.directory.me().leaving {
            tokio::select! {
                () = shell.next(&mut keeper.pump.watch.directory) => {}
                () = station.submissions.news.notified() => {}
            }
            station.submissions.carry(shell)?;
            keeper.turn(shell).map_err(Failure::CutOff)?;
        }
        Ok(())
    };
    tokio::select! {
        outcome = keeping => outcome,
        never = station.gate.keep_up(&archive) => match never {},
    }
}

impl Keeper<'_> {
    fn turn(&mut self, shell: &mut Shell<Arc<Edition>>) -> Result<(), CutOff> {
        let is_due = shell.is_due(&mut self.pump.watch.directory);
        if is_due {
            self.subscribe(shell);
        }
        if self.is_subscribed {
            self.pump.turn(shell, &self.station.feed, |layout, events| look(self.station, layout, events))?;
        }
        if is_due | std::mem::take(&mut self.pump.watch.directory.news) {
            self.sweep();
            let me = self.announcement();
            shell.announce(&me);
            self.show(shell, me);
        }
        Ok(())
    }

    /// Asks for the streams of every version of the rules that may run.
    fn subscribe(&mut self, shell: &Shell<Arc<Edition>>) {
        let Watch { subscription, directory, .. } = &mut self.pump.watch;
        for Edition { layout, outputs, .. } in shell.editions.values().map(|edition| &**edition) {
            let program = &layout.plan.program;
            for (stream, name) in program.printable() {
                let is_wanted = program.streams[stream].declared || outputs.contains(&stream);
                if is_wanted && !subscription.names.iter().any(|known| known == name) {
                    subscription.names.push(name.to_owned());
                }
            }
        }
        let is_open = |rules| directory.layout(rules).is_some();
        self.is_subscribed |= directory.assignment().is_some_and(|plan| plan.editions().all(is_open));
    }

    fn sweep(&mut self) {
        let Some(given) = self.pump.watch.subscription.given.filter(|&given| given >= self.swept + SWEEP_EVERY) else {
            return;
        };
        let Picture { positions, things, notices } = &mut *self.station.picture();
        positions.forget_before(given - self.station.settings().position_age);
        things.forget_before(given - self.station.settings().position_age);
        notices.retain(|id| positions.get(id).is_some());
        self.swept = given;
    }

    fn announcement(&self) -> Member {
        let (station, watch, picture) = (self.station, &self.pump.watch, self.station.picture());
        let state = |subscription| ConsoleState {
            subscription,
            url: self.url.to_owned(),
            positions: picture.positions.all.len() as u64,
            followers: (MAX_FOLLOWERS - station.followers.available_permits()) as u64,
            dropped: picture.positions.dropped + picture.things.dropped + picture.notices.dropped,
            gaps: self.pump.gaps,
            unauthorized: station.gate.unauthorized.load(Relaxed),
        };
        let member = match self.is_subscribed {
            true => watch.announcement(|subscription| Role::Console(state(subscription))),
            false => watch.directory.announcement(Role::Observer, None),
        };
        Member { fault: station.gate.trouble().unwrap_or(member.fault), ..member }
    }

    fn show(&mut self, shell: &Shell<Arc<Edition>>, me: Member) {
        let directory = &self.pump.watch.directory;
        let (mut members, assignment) = (directory.peers.clone(), directory.assignment().cloned());
        members.insert(directory.id, me);
        let edition = assignment.as_ref().and_then(|plan| shell.editions.get(&plan.era().rules)).cloned();
        let latest = assignment.as_ref().and_then(|plan| shell.editions.get(&plan.latest_era().rules)).cloned();
        let rates = edition.as_ref().map_or(Vec::new(), |edition| {
            self.meter.rates(directory.me().epoch, &edition.layout, &members, &self.station.feed.recent.borrow(), now())
        });
        self.station.scene.send_replace(Arc::new(Scene { members, assignment, edition, latest, rates }));
    }
}

fn look(station: &Station, layout: &Layout, events: &[Message]) {
    let (program, Picture { positions, things, notices }) = (&layout.plan.program, &mut *station.picture());
    let (reports, on_floor) = (reports(program), station.floor_streams(program));
    for (place, Message { stream, order, row }) in events.iter().enumerate() {
        if let Some((reports, [id, ..])) = reports.filter(|_| place.is_multiple_of(FORESEEN)) {
            let next = events[place..].iter().take(FORESEEN).filter(|event| event.stream == reports);
            let ids = next.filter_map(|event| event.row.as_ref().map(|row| &row[id]));
            positions.foresee(ids.filter_map(|id| if let Value::Text(id) = id { Some(id) } else { None }));
        }
        let Some(row) = row else { continue };
        let schema = &program.streams[*stream].schema;
        if on_floor.contains(stream) {
            floor::take(things, schema, order.at, row);
        }
        match reports.filter(|(reports, _)| reports == stream) {
            Some((_, fields)) => positions.take(schema, fields, order.at, row),
            None => notices.take(Fields(schema, row)),
        }
    }
}

const FORESEEN: usize = 32;

/// In milliseconds.
const SWEEP_EVERY: i64 = 2_000;
