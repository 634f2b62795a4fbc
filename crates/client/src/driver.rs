//! The task behind a client: it connects, and starts over when the connection fails.

use std::sync::Arc;
use std::time::Duration;

use throng_link::{LinkError, Session};
use tokio::time::{Instant, sleep};

use crate::backoff::Backoff;
use crate::exchange::{End, exchange};
use crate::shared::Shared;
use crate::{Cause, Gateway};

/// Where the next round of attempts begins.
enum Start {
    Top,
    At(Gateway),
    After(Gateway),
}

pub(crate) async fn run(shared: Arc<Shared>) {
    let (mut backoff, mut doublings, mut start) = (Backoff::default(), 0, Start::Top);
    // Boxed, so that the task does not keep a handshake's memory for the life of the client.
    let mut next: Option<Box<(Gateway, Session)>> = None;
    loop {
        while shared.is_suspended() {
            shared.woken.notified().await;
            backoff = Backoff::default();
        }
        if next.is_none() {
            next = tokio::select! {
                opened = Box::pin(connect(&shared, &start)) => opened.map(Box::new),
                () = shared.woken.notified() => continue,
            };
        }
        if let Some((gateway, session)) = next.take().map(|opened| *opened) {
            shared.status.send_modify(|status| {
                (status.gateway, status.first_round, status.failures) = (Some(gateway.clone()), Some(true), Vec::new());
            });
            let (began, first) = (Instant::now(), shared.books().outbox.first_unacknowledged());
            let end = exchange(&shared, &gateway, session, shared.tuning.patience * (1 << doublings)).await;
            let (progressed, is_idle) = {
                let outbox = &shared.books().outbox;
                (outbox.first_unacknowledged() > first, outbox.len() == 0)
            };
            if progressed || is_idle && began.elapsed() > STEADY {
                (backoff, doublings) = (Backoff::default(), 0);
            }
            start = match end {
                End::Moved(opened) => {
                    next = Some(opened);
                    continue;
                }
                End::Suspended => {
                    shared.status.send_modify(|status| status.gateway = None);
                    start = Start::At(gateway);
                    continue;
                }
                // Only a running gateway sends a reset, and going back to it keeps the gateways' loads as they were.
                End::Link(LinkError::Reset) => {
                    shared.fail(&gateway, Cause::of(LinkError::Reset));
                    Start::At(gateway)
                }
                End::Link(error) => {
                    shared.fail(&gateway, Cause::of(error));
                    Start::After(gateway)
                }
                End::Stalled => {
                    doublings = (doublings + u32::from(!progressed)).min(MAX_DOUBLINGS);
                    shared.fail(&gateway, Cause::Stalled);
                    Start::After(gateway)
                }
            };
        }
        tokio::select! {
            () = sleep(backoff.next(Instant::now(), rand::random())) => {}
            () = shared.woken.notified() => backoff = Backoff::default(),
        }
    }
}

pub(crate) async fn dial(shared: &Shared, gateway: &Gateway) -> Result<Session, LinkError> {
    let greeting = shared.books().greeting.clone();
    shared.socket.0.dial(&gateway.0, &greeting, shared.tuning).await
}

/// Tries each gateway once, round the list.
async fn connect(shared: &Shared, start: &Start) -> Option<(Gateway, Session)> {
    let mut candidates = shared.candidates();
    let place = |gateway| candidates.iter().position(|other| other == gateway);
    let skipped = match start {
        Start::Top => None,
        Start::At(gateway) => place(gateway),
        Start::After(gateway) => place(gateway).map(|place| place + 1),
    };
    candidates.rotate_left(skipped.unwrap_or(0));
    for gateway in candidates {
        match dial(shared, &gateway).await {
            Ok(session) => return Some((gateway, session)),
            Err(error) => shared.fail(&gateway, Cause::of(error)),
        }
    }
    shared.status.send_modify(|status| _ = status.first_round.get_or_insert(false));
    None
}

/// A connection that had nothing to carry counts as a success once it has lasted this long.
const STEADY: Duration = Duration::from_secs(10);

/// Eight times the default patience lets the largest frame cross a link of 20 kbit/s.
const MAX_DOUBLINGS: u32 = 3;
