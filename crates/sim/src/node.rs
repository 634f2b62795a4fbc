use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use throng_client::{Client, LinkState, Verdict};
use throng_model::time::now;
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

impl Node {
    /// Waits only for room in the outbox. The verdict is counted when it comes.
    pub async fn report(&self, event: Event) {
        let (kept, began) = (self.tally.record.then(|| event.clone()), Instant::now());
        let receipt = self.client.send(event).await;
        self.tally.progress.sent.fetch_add(1, Relaxed);
        self.tally.counts().outcome.sent += 1;
        let receipt = match receipt {
            Ok(receipt) => receipt,
            Err(error) => return self.tally.settle(|counts| counts.outcome.refuse(error.to_string())),
        };
        let under_way = u64::from(self.client.state() != LinkState::Suspended);
        self.tally.counts().under_way += under_way;
        let (run, sequence) = (self.client.run(), receipt.sequence());
        let recorded = kept.map(|event| Recorded { client: self.id.clone(), run, sequence, event });
        let tally = self.tally.clone();
        // It ends with the client at the latest.
        tokio::spawn(async move {
            let Ok(verdict) = receipt.await else { return };
            tally.settle(|counts| {
                counts.under_way -= under_way;
                let outcome = &mut counts.outcome;
                outcome.acknowledging.add(began.elapsed());
                match verdict {
                    Verdict::OnTime => {
                        outcome.on_time += 1;
                        outcome.recorded.extend(recorded);
                    }
                    Verdict::Late => outcome.late += 1,
                    Verdict::Refused { reason, .. } => outcome.refuse(reason),
                    other => outcome.refuse(format!("{other:?}")),
                }
            });
        });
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
