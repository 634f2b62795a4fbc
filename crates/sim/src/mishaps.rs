//! Outages and changes of address.

use std::sync::Arc;
use std::time::Duration;

use throng_client::Socket;
use throng_scenario::chance::{generator_for, wait};
use tokio::time::sleep;

use crate::Outages;
use crate::node::Node;
use crate::tally::Tally;

/// Never returns. The node goes on reporting into its outbox meanwhile.
pub(crate) async fn suffer_outages(node: Arc<Node>, Outages { every, length }: Outages, seed: u64) {
    let mut random = generator_for(seed, ("outages", node.client.id()));
    node.tally.begun().await;
    node.client.connected().await;
    loop {
        sleep(wait(every, &mut random)).await;
        node.tally.counts().outcome.outages += 1;
        tokio::join!(node.client.suspend(), sleep(length));
        node.client.resume();
    }
}

/// Never returns. `number` is the socket's place in the pool.
pub(crate) async fn change_address(socket: Socket, number: usize, every: Duration, seed: u64, tally: Arc<Tally>) {
    let mut random = generator_for(seed, ("addresses", number as u64));
    tally.begun().await;
    loop {
        sleep(wait(every, &mut random)).await;
        match socket.rebind() {
            Ok(()) => tally.counts().outcome.address_changes += 1,
            Err(_) => tally.counts().outcome.failed_address_changes += 1,
        }
    }
}
