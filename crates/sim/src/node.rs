use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use futures_util::FutureExt;
use throng_client::{Client, LinkState, Receipt, Verdict};
use throng_link::{Brought, EncodedEvent};
use throng_model::time::now;
use tokio::sync::mpsc::{UnboundedReceiver, unbounded_channel};
use tokio::task::unconstrained;
use tokio::time::{Instant, sleep};

use crate::tally::{Counts, Tally};
use crate::tokens::Terms;
use crate::{Recorded, Tokens};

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
    pub async fn report(&self, events: impl IntoIterator<Item = Brought>) {
        let (began, run, (awaited, receipts)) = (Instant::now(), self.client.run(), unbounded_channel());
        // It ends with the client at the latest.
        tokio::spawn(count_verdicts(receipts, self.tally.clone(), began));
        let mut is_suspended = None;
        for event in events {
            let kept = event.as_ref().ok().filter(|_| self.tally.record).map(EncodedEvent::event);
            let receipt = self.client.send_encoded(event).await;
            let is_suspended = *is_suspended.get_or_insert_with(|| self.client.state() == LinkState::Suspended);
            let under_way = u64::from(receipt.is_ok() && !is_suspended);
            self.tally.send(under_way);
            match receipt {
                Ok(receipt) => {
                    let sequence = receipt.sequence();
                    let recorded =
                        kept.map(|event| Box::new(Recorded { client: self.id.clone(), run, sequence, event }));
                    awaited.send(Awaited { receipt, recorded, under_way }).ok();
                }
                Err(error) => self.tally.settle(1, |counts| counts.outcome.refuse(error.to_string())),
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
                        links.reconnecting.add(Instant::now() - since, 1);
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

/// The client's outbox bounds how many are awaited. Verdicts come in batches, and are counted so.
async fn count_verdicts(mut awaited: UnboundedReceiver<Awaited>, tally: Arc<Tally>, began: Instant) {
    let (mut next, mut settled) = (None, Vec::new());
    while let Some(mut first) = if next.is_some() { next.take() } else { awaited.recv().await } {
        let Ok(verdict) = (&mut first.receipt).await else { return };
        settled.push((first, verdict));
        while let Ok(mut later) = awaited.try_recv() {
            match unconstrained(&mut later.receipt).now_or_never() {
                Some(Ok(verdict)) => settled.push((later, verdict)),
                Some(Err(_)) => break,
                None => {
                    next = Some(later);
                    break;
                }
            }
        }
        tally.settle(settled.len() as u64, |Counts { under_way, outcome, .. }| {
            outcome.acknowledging.add(began.elapsed(), settled.len() as u64);
            for (event, verdict) in settled.drain(..) {
                *under_way -= event.under_way;
                match verdict {
                    Verdict::OnTime => {
                        outcome.on_time += 1;
                        outcome.recorded.extend(event.recorded.map(|recorded| *recorded));
                    }
                    Verdict::Late => outcome.late += 1,
                    Verdict::Refused { reason, .. } => outcome.refuse(reason),
                    other => outcome.refuse(format!("{other:?}")),
                }
            }
        });
    }
}
