use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use throng_client::{Client, LinkState, Receipt, Verdict};
use throng_model::time::now;
use tokio::sync::mpsc::{UnboundedReceiver, unbounded_channel};
use tokio::time::{Instant, sleep};

use crate::tally::Tally;
use crate::tokens::Terms;
use crate::{Event, Recorded, Tokens};

/// A client whose reports and connections are counted.
pub(crate) struct Node {
    pub id: Arc<str>,
    pub client: Client,
    pub tally: Arc<Tally>,
}

struct Awaited {
    receipt: Receipt,
    recorded: Option<Box<Recorded>>,
    /// What it has added to the count of that name.
    under_way: u64,
}

impl Node {
    /// Waits only for room in the outbox. Each verdict is counted when it comes.
    pub async fn report(&self, events: impl IntoIterator<Item = Event>) {
        let (began, run, (awaited, receipts)) = (Instant::now(), self.client.run(), unbounded_channel());
        // It ends with the client at the latest.
        tokio::spawn(count_verdicts(receipts, self.tally.clone(), began));
        for event in events {
            let kept = self.tally.record.then(|| event.clone());
            let receipt = self.client.send(event).await;
            let under_way = u64::from(receipt.is_ok() && self.client.state() != LinkState::Suspended);
            self.tally.send(under_way);
            match receipt {
                Ok(receipt) => {
                    let sequence = receipt.sequence();
                    let recorded =
                        kept.map(|event| Box::new(Recorded { client: self.id.clone(), run, sequence, event }));
                    awaited.send(Awaited { receipt, recorded, under_way }).ok();
                }
                Err(error) => self.tally.settle(|counts| counts.outcome.refuse(error.to_string())),
            }
        }
    }

    /// Waits until it is connected, or in an outage.
    pub async fn settled(&self) {
        let mut states = self.client.states();
        while !matches!(states.next().await, Some(LinkState::Connected(_) | LinkState::Suspended) | None) {}
    }

    /// Counts its first connection, and then each that it loses, regains or moves.
    pub async fn watch_link(self: Arc<Self>) {
        self.client.connected().await;
        let mut states = self.client.states();
        let (mut attached, mut lost) = (self.client.gateway(), None);
        self.tally.progress.connected.fetch_add(1, Relaxed);
        self.tally.update(|counts| counts.outcome.connected += 1);
        while let Some(state) = states.next().await {
            let links = &mut self.tally.counts().outcome.links;
            match (state, attached.take()) {
                (LinkState::Connected(gateway), before) => {
                    if let Some(since) = lost.take() {
                        links.reconnecting.add(Instant::now() - since);
                        links.last_reconnection_at = Some(now());
                    } else if before.is_some_and(|before| before.address() != gateway.address()) {
                        (links.moves, links.last_move_at) = (links.moves + 1, Some(now()));
                    }
                    attached = Some(gateway);
                }
                (LinkState::Offline(_), Some(_)) => {
                    (links.losses, links.last_loss_at, lost) = (links.losses + 1, Some(now()), Some(Instant::now()));
                }
                _ => {}
            }
        }
    }

    /// Keeps a token at hand for the connection after the present one, which ends when its own token expires.
    pub async fn renew_token(self: Arc<Self>, tokens: Tokens, terms: Terms) {
        loop {
            sleep(terms.period).await;
            // The first was made in the same way, so this cannot fail.
            if let Ok(Some(token)) = tokens.of(&self.id, terms) {
                self.client.set_token(token.reveal());
            }
        }
    }
}

/// The client's outbox bounds how many are awaited.
async fn count_verdicts(mut awaited: UnboundedReceiver<Awaited>, tally: Arc<Tally>, began: Instant) {
    while let Some(Awaited { receipt, recorded, under_way }) = awaited.recv().await {
        let Ok(verdict) = receipt.await else { return };
        tally.settle(|counts| {
            counts.under_way -= under_way;
            let outcome = &mut counts.outcome;
            outcome.acknowledging.add(began.elapsed());
            match verdict {
                Verdict::OnTime => {
                    outcome.on_time += 1;
                    outcome.recorded.extend(recorded.map(|recorded| *recorded));
                }
                Verdict::Late => outcome.late += 1,
                Verdict::Refused { reason, .. } => outcome.refuse(reason),
                other => outcome.refuse(format!("{other:?}")),
            }
        });
    }
}
