//! The processing nodes, as a gateway's queries see them: where each graph runs, and what waits to be said.

use std::collections::{BTreeMap, HashMap, VecDeque};
use std::hash::{Hash, Hasher};

use throng_model::geo::METRES_PER_DEGREE;
use throng_model::{StableHasher, Time};
use throng_moving::{Candidate, Circle, Place, place};
use throng_slicing::wire::{Demand, GraphNeed, MemberId, Note};
use throng_slicing::{Directory, Kind};

use super::survey::Survey;
use super::{Key, Scene};

#[derive(Default)]
pub struct Fleet {
    pub notes: BTreeMap<MemberId, VecDeque<Note>>,
    placed: HashMap<u64, Placed>,
    /// The node and the start of each hold that may be shared, by site and then by hold.
    sites: BTreeMap<(u64, u64), (MemberId, Time)>,
    last_hold: u64,
}

struct Placed {
    query: Key,
    node: MemberId,
    /// A hash of the network and the circle.
    site: u64,
}

impl Fleet {
    /// Asks the best node for a graph, and gives the hold's number. `added` is the share of a core that it will take.
    pub fn hold(&mut self, query: Key, need: GraphNeed, added: f64, survey: &Survey, scene: &Scene) -> Option<u64> {
        let site = hash((&need.network, [need.lat, need.lon, need.radius].map(f64::to_bits)));
        let mut here = self.sites.range((site, 0)..=(site, u64::MAX)).map(|(_, held)| held);
        let sharing = here.find(|(_, from)| (need.earliest..=need.from).contains(from)).map(|(node, _)| *node);
        let owners = owners(
            Circle { centre: Place { lat: need.lat, lon: need.lon }, radius: need.radius },
            survey,
            scene.directory,
        );
        let room = GraphNeed::room(need.urgent, scene.offer.max_graphs) as u64;
        let fit = scene.directory.peers.iter().filter(|(_, peer)| !peer.leaving && peer.rules == need.rules);
        let candidates = fit.filter_map(|(&id, peer)| {
            let (state, shares) = (peer.node()?, sharing == Some(id));
            // The fraction settles ties alike at all gateways, so that their users share graphs too.
            let events =
                owners.iter().filter(|&&owner| owner == id).count() as f64 + hash((site, id)) as f64 / u64::MAX as f64;
            let load = (state.load() + state.graphs.load) as f64 / 1e6;
            (shares || state.graphs.running < room).then_some((id, Candidate { events, load, added, shares }))
        });
        let (nodes, candidates): (Vec<_>, Vec<_>) = candidates.unzip();
        let node = nodes[place(&candidates).filter(|placed| placed.fits || need.urgent)?.node];
        self.last_hold += 1;
        self.placed.insert(self.last_hold, Placed { query, node, site });
        self.sites.insert((site, self.last_hold), (node, need.from));
        self.demand(self.last_hold, Demand::Hold(need));
        Some(self.last_hold)
    }

    pub fn demand(&mut self, hold: u64, demand: Demand) {
        if let Some(placed) = self.placed.get(&hold) {
            self.notes.entry(placed.node).or_default().push_back(Note::Demand { hold, demand });
        }
    }

    pub fn release(&mut self, hold: u64) {
        self.demand(hold, Demand::Release);
        if let Some(placed) = self.placed.remove(&hold) {
            self.sites.remove(&(placed.site, hold));
        }
    }

    /// The node had no room for it, or has gone: no graph at its site is worth asking for there.
    pub fn lapse(&mut self, hold: u64) {
        if let Some(&Placed { node, site, .. }) = self.placed.get(&hold) {
            self.sites.extract_if((site, 0)..=(site, u64::MAX), |_, (at, _)| *at == node).for_each(drop);
        }
        self.release(hold);
    }

    pub fn renew(&mut self) {
        Vec::from_iter(self.placed.keys().copied()).into_iter().for_each(|hold| self.demand(hold, Demand::Renew));
    }

    pub fn query_of(&self, hold: u64) -> Option<Key> {
        self.placed.get(&hold).map(|placed| placed.query)
    }

    pub fn holds_at(&self, node: MemberId) -> Vec<u64> {
        self.placed.iter().filter(|(_, placed)| placed.node == node).map(|(&hold, _)| hold).collect()
    }
}

/// The node that each of a sample of the circle's events goes to, in the first spatial stage of the rules that run.
fn owners(circle: Circle, survey: &Survey, directory: &Directory) -> Vec<MemberId> {
    let Some((assignment, router)) = directory.running() else { return Vec::new() };
    let mut stages = router.layout.stages.iter().zip(&assignment.stages);
    let Some((cells, placement)) = stages.find_map(|(stage, placement)| match &stage.kind {
        Kind::Spatial(cells) => Some((cells, placement)),
        _ => None,
    }) else {
        return Vec::new();
    };
    let surveyed = survey.places.iter().copied().filter(|place| circle.holds(*place));
    let mut places = if survey.covers(&circle) { Vec::from_iter(surveyed) } else { Vec::new() };
    if places.is_empty() {
        places.extend((0..EVEN_SAMPLE).map(|index| spiral(circle, index)));
    }
    let codes = places.iter().filter_map(|place| cells.code([place.lat, place.lon]));
    codes.map(|code| placement.owners[placement.cuts.slice_of(code) as usize]).collect()
}

/// Spreads places evenly over a circle, as a sunflower does its seeds.
fn spiral(Circle { centre, radius }: Circle, index: u32) -> Place {
    let degrees = radius * (f64::from(index) / f64::from(EVEN_SAMPLE)).sqrt() / METRES_PER_DEGREE;
    let (north, east) = (f64::from(index) * GOLDEN_ANGLE).sin_cos();
    Place { lat: centre.lat + north * degrees, lon: centre.lon + east * degrees / centre.lat.to_radians().cos() }
}

fn hash(value: impl Hash) -> u64 {
    let mut hasher = StableHasher::default();
    value.hash(&mut hasher);
    hasher.finish()
}

/// Tells each node's share of a circle to about a tenth.
const EVEN_SAMPLE: u32 = 32;

const GOLDEN_ANGLE: f64 = 2.399_963;
