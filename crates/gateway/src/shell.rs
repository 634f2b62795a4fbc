use std::sync::Arc;

use throng_link::{Access, Arrival, Certificate, Delivery, Server};
use throng_member::Shell;
use throng_model::time::now;
use throng_slicing::Directory;
use throng_slicing::wire::{BridgeState, MemberId, Note};
use throng_store::log::{Log, Reader};
use tokio::sync::watch;

use crate::edge::Edge;
use crate::queries::Scene;
use crate::routine::{Due, Routine};
use crate::{Gateway, Offer, Source, submission};

#[derive(Debug, thiserror::Error)]
pub enum Failure {
    #[error(transparent)]
    Bus(#[from] throng_bus::Error),
    #[error("the socket for mobile nodes has failed")]
    Socket,
}

/// What faces the clients.
pub struct Front {
    pub server: Server,
    pub access: Arc<Access>,
    pub certificate: Certificate,
    /// Why tokens or the certificate cannot be kept up to date.
    pub trouble: watch::Receiver<Option<String>>,
    /// How many clients it may ask to move in a second.
    pub move_rate: u32,
    pub bridge: Option<Tender>,
}

/// Tends the bridge for DDS programs before each announcement, and says how that does.
pub type Tender = Box<dyn FnMut(&Directory) -> BridgeState + Send>;

/// What a gateway needs of one version of the rules.
pub struct Provisions<S> {
    pub tables: Vec<S>,
    /// The streams that clients may subscribe to.
    pub offered: Vec<String>,
    pub moving: Offer,
}

/// Who waits for a commit.
pub enum Owed {
    Client(Delivery),
    Notices,
    /// A member, with the run of what it submitted.
    Member(MemberId, u64),
}

/// Runs until it has been taken out of the assignment at its own wish, or fails.
pub async fn serve<S: Source>(
    mut gateway: Gateway<Owed, Reader>,
    shell: &mut Shell<Provisions<S>>,
    front: &mut Front,
    log: Log,
) -> Result<(), Failure> {
    let mut routine = Routine::new(log);
    let (mut edge, server) = (Edge::new(front.access.clone(), front.move_rate), &mut front.server);
    loop {
        let is_open = gateway.is_open();
        tokio::select! {
            due = routine.next() => {
                match due {
                    Due::Tick if edge.tend(&mut gateway, now()) => server.refuse_newcomers(),
                    Due::Written((Err(_), _)) => edge.roll.written(false),
                    _ => {}
                }
                for (owed, verdicts) in routine.take(due, &mut gateway) {
                    match owed {
                        Owed::Client(delivery) => delivery.acknowledge(verdicts),
                        Owed::Notices => edge.roll.written(true),
                        Owed::Member(member, run) => submission::answer(shell, member, run, verdicts)?,
                    }
                }
            }
            () = shell.next(&mut gateway.directory) => {
                for (from, mut notes) in shell.notes.drain(..) {
                    let is_submission = |note: &mut Note| matches!(note, Note::Submit { .. });
                    let submissions = notes.iter_mut().flat_map(|notes| notes.extract_if(.., is_submission));
                    submissions.for_each(|note| submission::take(&mut gateway, from, note, now()));
                    edge.take_notes(&mut gateway, from, notes, now());
                }
                edge.relay.align(&gateway.directory, &edge.roll);
            }
            arrival = server.next(is_open) => {
                take(arrival.ok_or(Failure::Socket)?, &mut gateway, &mut edge);
                routine.commit(&mut gateway);
                if edge.queries.is_due() {
                    steer(&mut edge, &gateway.directory, shell)?;
                }
                continue;
            }
        }
        let rules = gateway.directory.assignment().and_then(|plan| shell.editions.get(&plan.latest_era().rules));
        if rules.is_some_and(|rules| edge.publish(&mut gateway, &rules.offered, now())) {
            gateway.await_commit(Owed::Notices);
        }
        if let Some(courier) = edge.relay.courier {
            shell.tell(courier, || edge.relay.next_notes())?;
        }
        steer(&mut edge, &gateway.directory, shell)?;
        routine.work(&mut gateway, shell)?;
        if shell.is_due(&mut gateway.directory) {
            let (state, counters) = (&mut gateway.state, server.counters());
            (state.connections, state.unpublished) = (server.connections() as u64, edge.roll.unpublished);
            (state.refused_connections, state.malformed_frames) =
                (counters.refused_connections, counters.malformed_frames);
            state.unauthorized = counters.unauthorized + edge.unauthorized;
            state.queries = edge.queries.counts();
            state.fingerprint = front.certificate.identity().fingerprint().to_string();
            state.bridge = front.bridge.as_mut().map(|tend| tend(&gateway.directory));
            let trouble = front.trouble.borrow().clone();
            if routine.announce(&mut gateway, shell, trouble) {
                return Ok(());
            }
        }
    }
}

/// Does what is due for moving queries. They wait while the latest rules are being opened.
fn steer<S: Source>(edge: &mut Edge, directory: &Directory, shell: &Shell<Provisions<S>>) -> Result<(), Failure> {
    if let Some(rules) = directory.assignment().map(|assignment| assignment.latest_era().rules)
        && let Some(provisions) = shell.editions.get(&rules)
    {
        edge.queries.work(&edge.roll, &Scene { directory, rules, offer: &provisions.moving, now: now() });
    }
    Ok(shell.tell_each(edge.queries.notes())?)
}

fn take(arrival: Arrival, gateway: &mut Gateway<Owed, Reader>, edge: &mut Edge) {
    match arrival {
        Arrival::Connected(peer) => edge.connect(peer),
        Arrival::Events(mut delivery) => {
            edge.locate(&delivery);
            let (caller, events) = (delivery.caller.clone(), std::mem::take(&mut delivery.events));
            gateway.accept(&caller, delivery.first_sequence, events, Owed::Client(delivery), now());
        }
        Arrival::Interests { connection, interests } => edge.listen(connection, interests),
        Arrival::Receipts { connection, receipts } => edge.take_receipts(connection, &receipts),
        Arrival::Request { connection, number, request } => {
            edge.queries.request((connection, number), request, &edge.roll)
        }
        Arrival::Disconnected { connection, ending } => edge.disconnect(connection, ending),
    }
}
