use std::time::Duration;

use throng_bus::{Address, Bus, Error, Event};
use throng_link::Server;
use throng_model::time::now;
use throng_slicing::wire::{Batch, Member, STATUS_PERIOD};
use tokio::time::{Instant, MissedTickBehavior, interval, sleep};
use tracing::info;

use crate::refresh::Refresh;
use crate::{Gateway, Source};

#[derive(Debug, thiserror::Error)]
pub enum Failure {
    #[error(transparent)]
    Bus(Error),
    #[error("the socket for mobile nodes has failed")]
    Socket,
}

/// Runs until it is dropped, or fails.
pub async fn serve(
    mut gateway: Gateway,
    bus: &mut Bus<Member, Batch>,
    server: &mut Server,
    tables: &[impl Source],
) -> Failure {
    let mut refresh: Option<Refresh> = None;
    let mut status = interval(STATUS_PERIOD);
    status.set_missed_tick_behavior(MissedTickBehavior::Delay);
    let mut tick = std::pin::pin!(sleep(Duration::ZERO));
    loop {
        tokio::select! {
            biased;
            () = &mut tick => {
                let now = now();
                gateway.tick(now);
                tick.as_mut().reset(Instant::now() + Duration::from_millis((gateway.next_tick(now) - now) as u64));
            }
            _ = status.tick() => {
                gateway.state.connections = server.connections() as u64;
                gateway.state.refused_connections = server.counters().refused_connections;
                gateway.state.malformed_frames = server.counters().malformed_frames;
                bus.announce(&gateway.announcement());
            }
            event = bus.next() => match event {
                Event::State { from, state } => {
                    if gateway.observe(from.0, state) {
                        info!(epoch = gateway.directory.me().epoch, "took a new assignment");
                        refresh = gateway.reads_tables().then(|| refresh.unwrap_or_else(|| Refresh::start(tables)));
                        status.reset_immediately();
                    }
                }
                Event::Gone { from } => {
                    gateway.forget(from.0);
                    status.reset_immediately();
                }
                Event::Message { .. } | Event::Drained => {}
            },
            Some((stream, reading)) = async { refresh.as_mut()?.next().await } => {
                gateway.take_table(stream, reading, now());
            }
            delivery = server.next(), if gateway.is_open() => {
                let Some(delivery) = delivery else { return Failure::Socket };
                let (client, now) = (&delivery.client, now());
                let events = delivery.events.iter().zip(0..).map(|(event, place)| (event, delivery.first_sequence.wrapping_add(place)));
                let verdicts = events.map(|(event, sequence)| gateway.accept(client, sequence, event, now)).collect();
                delivery.acknowledge(verdicts);
                continue;
            }
        }
        loop {
            while let Some(((to, lane), batch)) =
                gateway.directory.mail.next(|(to, lane)| bus.congested(Address(to), lane))
            {
                if let Err(error) = bus.send(Address(to), lane, &batch) {
                    return Failure::Bus(error);
                }
            }
            if !gateway.work() {
                break;
            }
        }
    }
}
