use std::sync::Arc;

use throng_bus::Options;
use throng_link::Intake;
use throng_model::Time;
use throng_slicing::Directory;
use throng_slicing::wire::{BridgeState, Mark, Member, MemberId};
use tokio::sync::watch;
use tokio::task::JoinHandle;

use crate::catalog::Catalog;
use crate::feed::Joiner;
use crate::marks;
use crate::service::Service;
use crate::tally::Tally;

/// A gateway's part in serving DDS programs. All gateways choose the same one of them, from what they announce.
pub struct Bridge {
    orders: watch::Sender<Option<Orders>>,
    tally: Arc<Tally>,
    /// As last seen, the gateway that had readers before this one.
    predecessor: Option<BridgeState>,
    /// Those of the other gateways, also of one that has gone.
    marks: Vec<Mark>,
}

#[derive(Clone)]
pub(crate) struct Orders {
    /// Of the latest rules, by which the gateway judges.
    pub catalog: Arc<Catalog>,
    pub serves: bool,
    /// None while another gateway still publishes.
    pub legacy: Option<Legacy>,
    pub marks: Vec<Mark>,
}

/// The streams that another gateway has published up to a frontier.
#[derive(Clone, Default)]
pub(crate) struct Legacy {
    pub streams: Vec<String>,
    pub from: Option<Time>,
}

impl Bridge {
    /// After the bridge is dropped, its task says goodbye to the programs and ends.
    pub fn start(bus: Options, intake: Intake, joiner: Joiner) -> (Self, JoinHandle<()>) {
        let ((orders, receiver), tally) = (watch::channel(None), Arc::<Tally>::default());
        let service = Service { bus, intake, joiner, tally: tally.clone(), orders: receiver };
        (Bridge { orders, tally, predecessor: None, marks: Vec::new() }, tokio::spawn(service.run()))
    }

    /// For each of the gateway's announcements, which carries the result.
    pub fn tend(&mut self, directory: &Directory) -> BridgeState {
        let last = self.orders.borrow().clone();
        let served = last.as_ref().is_some_and(|last| last.serves);
        let layout = directory.assignment().and_then(|plan| directory.layout(plan.latest_era().rules));
        let serves = chosen(directory, served) == Some(directory.id) && (served || layout.is_some());
        let legacy = last.as_ref().filter(|_| served && serves).and_then(|last| last.legacy.clone());
        let legacy = legacy.or_else(|| self.inherit(directory, serves));
        let catalog = match (last.map(|last| last.catalog), layout.filter(|_| serves)) {
            (Some(catalog), Some(layout)) if Arc::ptr_eq(&catalog.layout, layout) => Some(catalog),
            (_, Some(layout)) => Some(Arc::new(Catalog::new(layout.clone()))),
            (catalog, None) => catalog,
        };
        for &mark in directory.peers.values().filter_map(bridge).flat_map(|other| &other.marks) {
            marks::raise(&mut self.marks, mark);
        }
        self.orders.send_replace(catalog.map(|catalog| Orders { catalog, serves, legacy, marks: self.marks.clone() }));
        BridgeState { serves, ..self.tally.lock().clone() }
    }

    /// Keeps an eye on the gateway that publishes, and says what it has left once this one can take that up.
    fn inherit(&mut self, directory: &Directory, serves: bool) -> Option<Legacy> {
        let others = || directory.peers.values().filter_map(bridge);
        let publisher = others().filter(|other| !other.streams.is_empty()).min_by_key(|other| !other.serves);
        if publisher.is_some() || others().any(|other| other.serves) {
            self.predecessor = publisher.cloned();
        }
        if !serves || publisher.is_some_and(|publisher| publisher.handed_over.is_none()) {
            return None;
        }
        let Some(BridgeState { streams, handed_over, .. }) = self.predecessor.take() else {
            return Some(Legacy::default());
        };
        if handed_over.is_none() {
            self.tally.lock().gaps += 1;
            self.tally.complain("the gateway that served them has gone, and readers may have missed events".into());
        }
        Some(Legacy { streams, from: handed_over })
    }
}

/// One that serves goes on doing so, as each change is a risk to the programs. Otherwise it is the oldest.
fn chosen(directory: &Directory, serves: bool) -> Option<MemberId> {
    let plan = directory.assignment()?;
    let peers = directory.peers.iter().filter_map(|(&id, member)| Some((id, member, bridge(member)?.serves)));
    let all = peers.chain([(directory.id, directory.me(), serves)]);
    let able = all.filter(|(id, member, _)| !member.leaving && plan.senders().any(|source| source.member == *id));
    able.min_by_key(|&(id, member, serves)| (!serves, member.started, id)).map(|(id, ..)| id)
}

fn bridge(member: &Member) -> Option<&BridgeState> {
    member.gateway()?.bridge.as_ref()
}
