use throng_bus::{Address, Bus, Error, Event, Permit};
use throng_model::time::now;
use throng_slicing::wire::{Batch, Member, STATUS_PERIOD};
use tokio::time::{MissedTickBehavior, interval};
use tracing::{error, info};

use crate::Node;

/// Runs until it is dropped, or the bus fails.
pub async fn serve(mut node: Node<Permit>, bus: &mut Bus<Member, Batch>) -> Error {
    let mut status = interval(STATUS_PERIOD);
    status.set_missed_tick_behavior(MissedTickBehavior::Delay);
    let mut logged = 0;
    loop {
        tokio::select! {
            _ = status.tick() => bus.announce(&node.announcement(now())),
            event = bus.next() => handle(&mut node, bus, event),
        }
        while let Some(event) = bus.try_next() {
            handle(&mut node, bus, event);
        }
        let mut busy = true;
        while busy {
            busy = node.work();
            match send(&mut node, bus) {
                Ok(sent) => busy |= sent,
                Err(error) => return error,
            }
        }
        if std::mem::replace(&mut logged, node.faults.len()) < node.faults.len() {
            node.faults.iter().for_each(|fault| error!("{fault}"));
        }
        // A node that is never idle must still notice that it should stop.
        tokio::task::yield_now().await;
    }
}

fn handle(node: &mut Node<Permit>, bus: &Bus<Member, Batch>, event: Event<Member, Batch>) {
    match event {
        Event::State { from, state } => {
            if node.observe(from.0, state) {
                info!(epoch = node.directory.me().epoch, "took a new assignment");
                bus.announce(&node.announcement(now()));
            }
        }
        Event::Gone { from } => {
            node.forget(from.0);
            bus.announce(&node.announcement(now()));
        }
        Event::Message { message, permit, .. } => node.receive(message, permit),
        Event::Drained => {}
    }
}

/// Says whether anything went out.
fn send(node: &mut Node<Permit>, bus: &Bus<Member, Batch>) -> Result<bool, Error> {
    let mut sent = false;
    while let Some(((to, lane), batch)) = node.directory.mail.next(|(to, lane)| bus.congested(Address(to), lane)) {
        // Only an event of many megabytes is refused. Its batch is reported lost, and time moves on.
        if let Err(cause) = bus.send(Address(to), lane, &batch) {
            node.faults.insert(format!("{} events were lost: {cause}", batch.messages.len()));
            bus.send(Address(to), lane, &Batch { messages: Vec::new(), ..batch })?;
        }
        sent = true;
    }
    Ok(sent)
}
