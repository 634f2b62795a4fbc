//! One query: its pilot, the graphs that this holds, and its client's stream.

use std::collections::BTreeMap;
use std::sync::Arc;

use throng_link::{self as link, Caller, Mark};
use throng_model::Time;
use throng_moving::{Circle, Command, Cost, Fix, Need, Pilot, Place, Ready, Route, Scope, Switch, Ticket};
use throng_slicing::wire::{Demand, Digest, GraphNeed, QueryCounts, Reply};

use super::fleet::Fleet;
use super::stream::Stream;
use super::survey::Survey;
use super::{Key, Scene, terms};

pub struct Query {
    pub stream: Stream,
    key: Key,
    caller: Arc<Caller>,
    network: String,
    route: Option<Route>,
    pilot: Pilot,
    /// Those that the pilot's graphs run, once it has been admitted.
    rules: Option<Digest>,
    /// Where the client left off, until then.
    bookmark: Option<(Digest, Scope, Mark)>,
    latest: Option<Fix>,
    /// When the pilot last took a fix, and whether there is a newer one.
    steered: Time,
    has_fix: bool,
    /// The stream names them by these numbers.
    graphs: BTreeMap<u64, Graph>,
    last_graph: u64,
    survey: Survey,
    /// Of the graphs so far: what an event costs, and how many there are in a second.
    cost: Cost,
    rate: f64,
}

struct Graph {
    /// None once the pilot has let go, while the client still reads.
    ticket: Option<Ticket>,
    rules: Digest,
    need: Need,
    urgent: bool,
    /// None while it has no node.
    hold: Option<u64>,
    /// Whether it has read its history at that node.
    is_ready: bool,
    next_try: Time,
    /// It is known to have come this far.
    until: Time,
    stopped: Option<Time>,
    warning: String,
    /// What it was asked to survey.
    surveys: Option<Circle>,
}

impl Query {
    pub fn new(key: Key, caller: Arc<Caller>, asked: link::Query) -> Result<Self, String> {
        let bookmark = (!asked.bookmark.is_empty()).then(|| postcard::from_bytes(&asked.bookmark)).transpose();
        let bookmark = bookmark.map_err(|_| "the bookmark is not one that a gateway gave")?;
        Ok(Query {
            stream: Stream::default(),
            key,
            caller,
            network: asked.network,
            route: terms::route(&asked.route)?,
            pilot: Pilot::new(terms::terms(&asked.terms)?).map_err(|error| error.to_string())?,
            rules: None,
            bookmark: bookmark.map(|(rules, scope)| (rules, scope, asked.mark)),
            latest: None,
            steered: 0,
            has_fix: false,
            graphs: BTreeMap::new(),
            last_graph: 0,
            survey: Survey::default(),
            cost: Cost::default(),
            rate: 0.0,
        })
    }

    pub fn locate(&mut self, fix: Fix) {
        (self.latest, self.has_fix) = (Some(fix), true);
    }

    pub fn reroute(&mut self, points: &[[f64; 2]]) -> Result<(), String> {
        self.route = terms::route(points)?;
        self.pilot.follow(self.route.clone());
        Ok(())
    }

    pub fn take(&mut self, hold: u64, reply: Reply, fleet: &mut Fleet, scene: &Scene) -> Result<(), String> {
        let Some((&number, graph)) = self.graphs.iter_mut().find(|(_, graph)| graph.hold == Some(hold)) else {
            return Ok(());
        };
        match reply {
            Reply::Ready { from, until, events, took } => {
                (graph.need, graph.until) = (Need::exactly(Scope { from, ..graph.need.scope() }), until);
                graph.is_ready = true;
                self.cost.measure(events, took as f64 / 1e3);
                self.rate = events as f64 * 1e3 / (until - from).max(1) as f64;
                if let Some(ticket) = graph.ticket {
                    let commands = self.pilot.ready(scene.now, ticket, Ready { from, took, events }, &self.survey);
                    self.obey(commands, fleet, scene);
                }
            }
            Reply::Results { after, events, until } => self.stream.take(number, after, &events, until),
            Reply::Surveyed { events, places } => {
                let places = places.into_iter().map(|[lat, lon]| Place { lat, lon }).collect();
                self.survey = Survey { area: graph.surveys, events, places };
            }
            Reply::Warning(text) => graph.warning = text,
            Reply::Spent(at) => graph.stopped = Some(at),
            Reply::Lapsed => {
                fleet.lapse(hold);
                (graph.hold, graph.is_ready) = (None, false);
                self.stream.reread(number);
                // It says why a user waits, and will not be true of the next run.
                let warning = std::mem::take(&mut graph.warning);
                if graph.urgent {
                    self.stream.warn(&warning);
                }
            }
            // Run again, it has all its life for a history, which may be too much. A fresh graph will tell.
            Reply::Failed(why) if !graph.is_ready && self.stream.needs(number) => {
                if self.stream.graph() == Some(number) {
                    self.stream.warn(&format!("{CUT_SHORT}: {why}"));
                }
                self.stream.abandon(number);
                graph.ticket.take().into_iter().for_each(|ticket| self.pilot.failed(ticket));
            }
            Reply::Failed(why) if graph.urgent => return Err(why),
            // If the user comes there, a fresh graph will tell.
            Reply::Failed(_) => graph.ticket.take().into_iter().for_each(|ticket| self.pilot.failed(ticket)),
        }
        Ok(())
    }

    /// Does all that is due. An error ends the query.
    pub fn settle(&mut self, fleet: &mut Fleet, counts: &mut QueryCounts, scene: &Scene) -> Result<(), String> {
        if self.rules != Some(scene.rules) {
            self.begin(fleet, scene)?;
        }
        // A shared graph may have twice the history.
        let oldest = scene.now - 2 * self.pilot.terms().interest - scene.offer.renew_after;
        for graph in self.graphs.values_mut().filter(|graph| graph.stopped.is_some() || graph.need.from < oldest) {
            graph.ticket.take().into_iter().for_each(|ticket| self.pilot.failed(ticket));
        }
        if let Some(fix) = self.latest.filter(|_| scene.now.abs_diff(self.steered) >= BETWEEN_FIXES) {
            let mut commands = Vec::new();
            if std::mem::take(&mut self.has_fix) {
                // One that is out of order tells nothing new.
                (commands, self.steered) =
                    (self.pilot.fix(scene.now, fix, &self.survey).unwrap_or_default(), scene.now);
            }
            commands.extend(self.pilot.mend(scene.now, &self.survey));
            self.obey(commands, fleet, scene);
        }
        self.place(oldest - GRACE, fleet, counts, scene);
        // A switch changes the graph, so it looks twice.
        for _ in 0..2 {
            if let Some((number, graph)) = self.stream.graph().and_then(|number| self.graphs.get_key_value(&number)) {
                self.stream.warn(&graph.warning);
                graph.stopped.into_iter().for_each(|at| self.stream.stop(*number, at));
            }
            let demand = self.stream.advance();
            let hold = self.stream.graph().and_then(|number| self.graphs.get(&number)?.hold);
            hold.zip(demand).into_iter().for_each(|(hold, demand)| fleet.demand(hold, demand));
        }
        let unused = self.graphs.extract_if(.., |&number, graph| graph.ticket.is_none() && !self.stream.needs(number));
        unused.filter_map(|(_, graph)| graph.hold).for_each(|hold| fleet.release(hold));
        Ok(())
    }

    pub fn close(self, fleet: &mut Fleet) {
        self.graphs.into_values().filter_map(|graph| graph.hold).for_each(|hold| fleet.release(hold));
    }

    /// Starts a pilot for the rules in force.
    fn begin(&mut self, fleet: &mut Fleet, scene: &Scene) -> Result<(), String> {
        let terms = *self.pilot.terms();
        scene.offer.admit(&self.network, &terms, self.caller.grant.as_ref())?;
        self.pilot = Pilot::new(terms).map_err(|error| error.to_string())?;
        self.pilot.follow(self.route.clone());
        self.graphs.values_mut().for_each(|graph| graph.ticket = None);
        (self.rules, self.has_fix) = (Some(scene.rules), true);
        if let Some((rules, scope, mark)) = self.bookmark.take() {
            let commands = if rules == scene.rules { self.pilot.resume(scene.now, scope) } else { Vec::new() };
            self.obey(commands, fleet, scene);
            self.stream.resume(self.graphs.keys().next().copied(), mark);
            if self.graphs.is_empty() {
                self.stream.warn(&format!("{CUT_SHORT}: {OUTDATED}"));
            }
            // Until it reports again, the user is taken to be where it was.
            self.latest.get_or_insert(Fix { at: 0, place: scope.circle.centre });
        }
        Ok(())
    }

    fn obey(&mut self, commands: Vec<Command>, fleet: &mut Fleet, scene: &Scene) {
        for command in commands {
            match command {
                Command::Hold { ticket, need, urgent } => {
                    let graph = Graph {
                        ticket: Some(ticket),
                        rules: scene.rules,
                        need,
                        urgent,
                        hold: None,
                        is_ready: false,
                        next_try: Time::MIN,
                        until: need.from,
                        stopped: None,
                        warning: String::new(),
                        surveys: None,
                    };
                    self.last_graph += 1;
                    self.graphs.insert(self.last_graph, graph);
                }
                Command::Release(ticket) => {
                    self.graphs.values_mut().for_each(|graph| _ = graph.ticket.take_if(|own| *own == ticket));
                }
                Command::Switch(switch) => self.switch(switch, fleet, scene),
            }
        }
    }

    fn switch(
        &mut self,
        Switch { ticket, scope, quality, delay, fresh, .. }: Switch,
        fleet: &mut Fleet,
        scene: &Scene,
    ) {
        let Some((&number, graph)) = self.graphs.iter_mut().find(|(_, graph)| graph.ticket == Some(ticket)) else {
            return;
        };
        let (Circle { centre, radius }, terms) = (scope.circle, self.pilot.terms());
        // It takes in the user's circle at the next switch, and the graphs for that.
        let wider = radius + (2.0 * terms.sensitivity).min(radius);
        (graph.urgent, graph.surveys) = (true, Some(Circle { centre, radius: wider }));
        graph
            .hold
            .into_iter()
            .for_each(|hold| fleet.demand(hold, Demand::Survey { radius: wider, from: scene.now - terms.interest }));
        let told = link::Switch {
            lat: centre.lat,
            lon: centre.lon,
            radius,
            from: scope.from,
            live_from: scene.directory.frontier().max(graph.until),
            previous_until: None,
            completeness: quality.completeness,
            effectiveness: quality.effectiveness,
            delay: delay as u64,
            prepared: !fresh,
            bookmark: postcard::to_stdvec(&(graph.rules, scope)).expect("it is plain data"),
        };
        self.stream.switch(number, told);
    }

    /// Finds nodes for the graphs that have none. One that began before `oldest` is not run again.
    fn place(&mut self, oldest: Time, fleet: &mut Fleet, counts: &mut QueryCounts, scene: &Scene) {
        let homeless = self.graphs.iter_mut().filter(|(_, graph)| graph.hold.is_none() && graph.next_try <= scene.now);
        for (&number, graph) in homeless {
            let Graph { rules, need: Need { circle: Circle { centre, radius }, earliest, from }, urgent, .. } = *graph;
            if graph.ticket.is_none() && (rules != scene.rules || from < oldest || !self.stream.needs(number)) {
                if self.stream.graph() == Some(number) {
                    self.stream.warn(&format!("{CUT_SHORT}: {OUTDATED}"));
                }
                self.stream.abandon(number);
                continue;
            }
            let (network, Place { lat, lon }) = (self.network.clone(), centre);
            let need = GraphNeed { rules, network, lat, lon, radius, earliest, from, urgent };
            let is_retry = std::mem::replace(&mut graph.next_try, scene.now + RETRY) != Time::MIN;
            graph.hold = fleet.hold(self.key, need, self.cost.load(self.rate), &self.survey, scene);
            match graph.hold {
                Some(_) => self.stream.reread(number),
                None if urgent && is_retry => {
                    self.stream.warn("results wait for a processing node that has room, and the latest rules")
                }
                None if urgent => {}
                None => {
                    counts.shed += 1;
                    graph.ticket.take().into_iter().for_each(|ticket| self.pilot.failed(ticket));
                }
            }
        }
    }
}

const CUT_SHORT: &str = "the rest of this area's results cannot be had";
const OUTDATED: &str = "its graph is too old, or the rules have changed";

/// All in milliseconds. Each fix costs a prediction, and no receiver has more to say.
const BETWEEN_FIXES: u64 = 100;

/// Between tries to place one graph. Nodes announce their room as often.
const RETRY: i64 = 500;

/// For how long after it was due for renewal a graph can still be taken over, by a client that was away or is slow.
const GRACE: i64 = 300_000;
