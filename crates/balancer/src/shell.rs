use std::future::pending;
use std::time::Duration;

use throng_bus::{Bus, Event};
use throng_model::time::now;
use throng_slicing::wire::{Batch, Member};
use tracing::{info, warn};

use crate::Balancer;

/// Runs until it is dropped.
pub async fn serve(mut balancer: Balancer, bus: &mut Bus<Member, Batch>) {
    loop {
        if balancer.decide(now()) {
            log_assignment(&balancer);
        }
        bus.announce(&balancer.announcement());
        let wait = balancer.due().map(|due| Duration::from_millis((due - now()).max(0) as u64));
        let due = async {
            match wait {
                Some(wait) => tokio::time::sleep(wait).await,
                None => pending().await,
            }
        };
        tokio::select! {
            () = due => {}
            event = bus.next() => match event {
                Event::State { from, state } => {
                    if state.has_work() && !balancer.directory.agrees_with(&state) && !balancer.directory.peers.contains_key(&from.0) {
                        warn!("{} gets no work: its rules or settings differ from the balancer's", state.name.escape_debug());
                    }
                    balancer.directory.observe(from.0, state);
                }
                Event::Gone { from } => balancer.directory.forget(from.0),
                Event::Message { .. } | Event::Drained => {}
            }
        }
    }
}

fn log_assignment(balancer: &Balancer) {
    let Some((assignment, router)) = balancer.directory.assignment() else { return };
    info!(
        epoch = assignment.epoch,
        gateways = assignment.gateways.len(),
        slices = router.all_slices().count(),
        "assigned slices"
    );
    if assignment.start < assignment.warm && router.layout.horizon().is_none() {
        warn!("some rules keep state for ever, and regain only that of the last minutes");
    }
}
