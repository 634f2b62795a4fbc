use std::sync::Arc;
use std::time::Duration;

use throng_client::{Builder, Client, Socket};
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};

use crate::asking::count_answers;
use crate::mishaps::{change_address, suffer_outages};
use crate::node::Node;
use crate::tally::{Counts, Tally};
use crate::tokens::Terms;
use crate::{Asking, Conditions, Control, Error, Gateway, Outcome, Tokens};

/// The nodes of one simulation, from the first look at the gateways to the outcome.
pub(crate) struct Fleet {
    gateways: Vec<Gateway>,
    tokens: Tokens,
    terms: Terms,
    conditions: Conditions,
    asking: Option<Asking>,
    sockets: Vec<Socket>,
    nodes: Vec<Arc<Node>>,
    /// The simulation's own. These three sets are all that holds a node, other than `nodes`.
    tasks: JoinSet<()>,
    mishaps: JoinSet<()>,
    upkeep: JoinSet<()>,
    pub tally: Arc<Tally>,
}

impl Fleet {
    /// Runs `simulation` until it ends, is stopped, or loses its gateways. Then disconnects all nodes.
    pub async fn run(
        gateways: &[Gateway],
        control: Control,
        terms: Terms,
        simulation: impl AsyncFnOnce(&mut Fleet) -> Result<(), Error>,
    ) -> Result<Outcome, Error> {
        let Control { stop, progress, record, tokens, conditions, asking } = control;
        conditions.validate()?;
        let tally = Arc::new(Tally::new(progress, record));
        let (gateways, sockets, nodes) = (gateways.to_vec(), Vec::new(), Vec::new());
        let [tasks, mishaps, upkeep] = [(); 3].map(|()| JoinSet::new());
        let mut fleet = Fleet {
            gateways,
            tokens,
            terms,
            conditions,
            asking,
            sockets,
            nodes,
            tasks,
            mishaps,
            upkeep,
            tally: tally.clone(),
        };
        // Gateways owe nothing to a node in an outage.
        let patience = PATIENCE + conditions.outages.map_or(Duration::ZERO, |outages| outages.length);
        let work = async {
            fleet.probe().await?;
            simulation(&mut fleet).await?;
            fleet.end_mishaps().await;
            tokio::select! {
                () = tally.until(Counts::all_acknowledged) => {}
                () = tally.silence(FINAL_PATIENCE) => {}
            }
            Ok(())
        };
        let (mut lost, mut stopped) = (false, false);
        let mut result = Ok(());
        tokio::select! {
            biased;
            () = stop.stopped() => stopped = true,
            ended = work => result = ended,
            () = tally.silence(patience) => lost = true,
        }
        fleet.tasks.shutdown().await;
        fleet.end_mishaps().await;
        if stopped {
            timeout(STOP_PATIENCE, tally.until(Counts::all_acknowledged)).await.ok();
        }
        let failures = fleet.nodes.iter().map(|node| node.client.failures()).max_by_key(Vec::len).unwrap_or_default();
        let outcome = fleet.disband().await;
        if lost { Err(Error::GatewaysLost { failures, outcome: Box::new(outcome) }) } else { result.map(|()| outcome) }
    }

    /// Starts a node, which connects in the background. Nodes take turns in which gateway they prefer.
    pub fn add(&mut self, id: &str) -> Result<Arc<Node>, Error> {
        let socket = self.socket(self.nodes.len());
        let (before, from) = self.gateways.split_at(self.nodes.len() % self.gateways.len());
        let client = self.builder(id)?.gateways(from.iter().chain(before).cloned()).socket(&socket).start()?;
        if let Some(asking) = self.asking.as_ref().filter(|asking| self.nodes.len() < asking.nodes) {
            self.upkeep.spawn(count_answers(client.query(asking.query.clone())?, self.tally.clone()));
        }
        let node = Arc::new(Node { id: id.into(), client, tally: self.tally.clone() });
        self.nodes.push(node.clone());
        self.tally.update(|counts| counts.nodes += 1);
        self.upkeep.spawn(node.clone().watch_link());
        if matches!(self.tokens, Tokens::Made(_)) {
            self.upkeep.spawn(node.clone().renew_token(self.tokens.clone(), self.terms));
        }
        if let Some(outages) = self.conditions.outages {
            self.mishaps.spawn(suffer_outages(node.clone(), outages, self.conditions.seed));
        }
        Ok(node)
    }

    pub fn nodes(&self) -> &[Arc<Node>] {
        &self.nodes
    }

    pub fn spawn(&mut self, task: impl Future<Output = ()> + Send + 'static) {
        self.tasks.spawn(task);
    }

    pub async fn join(&mut self) {
        while self.tasks.join_next().await.is_some() {}
    }

    /// Waits until all nodes have connected, and notes that reporting begins.
    pub async fn begin(&self) {
        self.tally.until(|counts| counts.outcome.connected == counts.nodes).await;
        self.tally.begin();
    }

    fn builder(&self, id: &str) -> Result<Builder, Error> {
        let token = self.tokens.of(id, self.terms)?;
        Ok(token.iter().fold(Client::builder(id), |builder, token| builder.token(token.reveal())))
    }

    /// The socket of the node with this number. Nodes ask in order.
    fn socket(&mut self, node: usize) -> Socket {
        let Conditions { seed, address_change_every, .. } = self.conditions;
        let number = address_change_every.map_or(0, |_| node % MAX_SOCKETS);
        if number == self.sockets.len() {
            let socket = Socket::new();
            if let Some(every) = address_change_every {
                self.mishaps.spawn(change_address(socket.clone(), number, every, seed, self.tally.clone()));
            }
            self.sockets.push(socket);
        }
        self.sockets[number].clone()
    }

    /// So that what waits in outboxes can still be acknowledged.
    async fn end_mishaps(&mut self) {
        self.mishaps.shutdown().await;
        self.nodes.iter().for_each(|node| node.client.resume());
    }

    /// Tries all gateways at once, so that it takes one timeout to learn that none answers.
    async fn probe(&mut self) -> Result<(), Error> {
        let builder = self.builder(self.tokens.probe_id())?.socket(&self.socket(0));
        if self.gateways.is_empty() {
            return builder.start().map(drop).map_err(Error::from);
        }
        let mut attempts: JoinSet<_> =
            self.gateways.iter().map(|gateway| builder.clone().gateway(gateway.clone()).connect()).collect();
        let mut failures = Vec::new();
        while let Some(Ok(attempt)) = attempts.join_next().await {
            match attempt {
                Ok(_) => {
                    // A handshake that is broken off would count as a refused connection at its gateway.
                    timeout(PROBE_GRACE, attempts.join_all()).await.ok();
                    return Ok(());
                }
                Err(throng_client::Error::Unreachable(failure)) => failures.extend(failure),
                Err(error) => return Err(error.into()),
            }
        }
        failures.sort_by(|a, b| a.address.cmp(&b.address));
        Err(throng_client::Error::Unreachable(failures).into())
    }

    async fn disband(mut self) -> Outcome {
        self.upkeep.shutdown().await;
        while !self.nodes.is_empty() {
            self.nodes.truncate(self.nodes.len().saturating_sub(GOODBYES_AT_ONCE));
            sleep(Duration::from_millis(1)).await;
        }
        JoinSet::from_iter(self.sockets.into_iter().map(|socket| async move { socket.drain().await })).join_all().await;
        let mut outcome = std::mem::take(&mut self.tally.counts().outcome);
        outcome
            .recorded
            .sort_unstable_by(|a, b| (a.event.time, &a.client, a.sequence).cmp(&(b.event.time, &b.client, b.sequence)));
        outcome
    }
}

/// Where addresses change. The nodes of a socket change together, and each socket has handshakes of its own under way:
/// 16 sockets' worth still fit in a gateway's queue.
const MAX_SOCKETS: usize = 16;

/// How long the other gateways get to answer after the first.
const PROBE_GRACE: Duration = Duration::from_millis(200);

/// Before a simulation gives its gateways up: far longer than a restart or a fail-over.
const PATIENCE: Duration = Duration::from_secs(30);

/// For the last verdicts: time to notice a dead gateway and to fail over past another.
const FINAL_PATIENCE: Duration = Duration::from_secs(10);

/// For the last verdicts, when someone is waiting at the keyboard.
const STOP_PATIENCE: Duration = Duration::from_secs(2);

/// A goodbye is not repeated, so they must not overflow a gateway's socket buffer.
const GOODBYES_AT_ONCE: usize = 32;
