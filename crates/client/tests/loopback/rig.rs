//! A gateway that can be killed, and a relay that loses packets.

use std::net::SocketAddr;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, mpsc as blocking};
use std::thread::JoinHandle;
use std::time::Duration;

use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use throng_client::{Event, Gateway, Timestamp};
use throng_link::{Access, Arrival, Certificate, Delivery, Identity, Quotas, Server};
use tokio::net::UdpSocket;
use tokio::sync::{mpsc, oneshot};
use tokio::time::timeout;

/// A server on a runtime of its own, so that it can vanish without a word, as a killed process does.
pub struct Station {
    pub gateway: Gateway,
    pub identity: Identity,
    arrivals: mpsc::UnboundedReceiver<Arrival>,
    running: Option<(oneshot::Sender<()>, JoinHandle<()>)>,
}

impl Station {
    pub fn new() -> Station {
        Station::at(loopback(), Identity::generate().unwrap())
    }

    fn at(address: SocketAddr, identity: Identity) -> Station {
        let (deliver, arrivals) = mpsc::unbounded_channel();
        let (kill, killed) = oneshot::channel();
        let (tell, bound) = blocking::channel();
        let its_identity = identity.clone();
        let thread = std::thread::spawn(move || {
            let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
            runtime.spawn(async move {
                let mut server = bind(address, &its_identity);
                tell.send(server.local_addr()).unwrap();
                while deliver.send(server.next(true).await.unwrap()).is_ok() {}
            });
            runtime.block_on(killed).ok();
        });
        let gateway = Gateway::new(bound.recv().unwrap(), identity.fingerprint());
        Station { gateway, identity, arrivals, running: Some((kill, thread)) }
    }

    pub fn kill(&mut self) {
        if let Some((kill, thread)) = self.running.take() {
            drop(kill);
            thread.join().unwrap();
            // A peer keeps the socket open.
            while self.arrivals.try_recv().is_ok() {}
        }
    }

    pub fn restart(&mut self) {
        self.kill();
        *self = Station::at(self.gateway.address().parse().unwrap(), self.identity.clone());
    }

    pub async fn next(&mut self) -> Delivery {
        self.until(|arrival| if let Arrival::Events(delivery) = arrival { Some(delivery) } else { None }).await
    }

    /// Skips all that comes before. Skipped events get no verdict, which ends their connection.
    pub async fn until<T>(&mut self, pick: impl Fn(Arrival) -> Option<T>) -> T {
        soon(async {
            loop {
                if let Some(picked) = pick(self.arrivals.recv().await.unwrap()) {
                    return picked;
                }
            }
        })
        .await
    }

    /// The way to this station through a relay for one client, and the count of the packets that it has lost.
    pub async fn behind_relay(&self, loss: f64) -> (Gateway, Arc<AtomicUsize>) {
        let (socket, station) = (UdpSocket::bind(loopback()).await.unwrap(), self.gateway.address().parse().unwrap());
        let gateway = Gateway::new(socket.local_addr().unwrap(), self.identity.fingerprint());
        let lost = Arc::new(AtomicUsize::new(0));
        let count = lost.clone();
        tokio::spawn(async move {
            let (mut random, mut packet, mut client) = (StdRng::seed_from_u64(1), [0; 2048], station);
            while let Ok((len, from)) = socket.recv_from(&mut packet).await {
                let to = if from == station { client } else { station };
                client = if from == station { client } else { from };
                if random.random_bool(loss) {
                    count.fetch_add(1, Relaxed);
                } else {
                    socket.send_to(&packet[..len], to).await.unwrap();
                }
            }
        });
        (gateway, lost)
    }
}

pub fn bind(address: SocketAddr, identity: &Identity) -> Server {
    Server::bind(address, &Certificate::new(identity.clone()), Arc::new(Access::open()), Quotas::default()).unwrap()
}

/// A gateway that never answers, for as long as the socket is kept.
pub fn silent() -> (Gateway, std::net::UdpSocket) {
    let socket = std::net::UdpSocket::bind(loopback()).unwrap();
    (Gateway::new(socket.local_addr().unwrap(), Identity::generate().unwrap().fingerprint()), socket)
}

/// An event that carries its number as its time.
pub fn numbered(number: u64) -> Event {
    Event::new("Tick", Timestamp::from_millis(number as i64))
}

/// Checks that each event came under its own number, and returns those numbers.
pub fn numbers(delivery: &Delivery) -> Vec<u64> {
    let numbers: Vec<u64> = (delivery.first_sequence..).take(delivery.events.len()).collect();
    assert!(delivery.events.iter().map(|event| event.as_ref().unwrap().time() as u64).eq(numbers.iter().copied()));
    numbers
}

/// Only a failing test waits this long.
pub async fn soon<T>(future: impl Future<Output = T>) -> T {
    timeout(Duration::from_secs(60), future).await.expect("it never came about")
}

fn loopback() -> SocketAddr {
    ([127, 0, 0, 1], 0).into()
}
