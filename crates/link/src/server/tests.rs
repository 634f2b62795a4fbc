//! The server against real QUIC clients on loopback, some of which break the protocol.

use quinn::{Connection, ConnectionError, RecvStream, SendStream};
use rustls::HandshakeKind;
use rustls::sign::CertifiedKey;

use super::*;
use crate::stream::read_frame;
use crate::wire::Frame;
use crate::{Ack, Batch, Dialer, EncodedEvent, Event, Hello, LinkError, Session, Value, Verdict};

/// Only a failing test waits this long.
const PATIENCE: Duration = Duration::from_secs(30);

struct Rig {
    identity: Identity,
    server: Server,
    dialer: Dialer,
}

impl Rig {
    fn new() -> Rig {
        let identity = Identity::generate().unwrap();
        Rig { server: Server::bind(loopback(), &identity).unwrap(), identity, dialer: Dialer::default() }
    }

    async fn dial(&self) -> Result<Session, LinkError> {
        self.dialer.dial(self.server.local_addr(), self.identity.fingerprint(), &hello(), PATIENCE).await
    }

    async fn next(&mut self) -> Delivery {
        timeout(PATIENCE, self.server.next()).await.unwrap().unwrap()
    }

    fn tls(&self) -> rustls::ClientConfig {
        tls::client(Arc::new(tls::Pin::new(self.identity.fingerprint())))
    }

    /// Writes these bytes in place of a client's frames.
    async fn raw(&self, config: quinn::ClientConfig, bytes: &[u8]) -> (Connection, SendStream, RecvStream) {
        let endpoint = Endpoint::client(loopback()).unwrap();
        let connection = endpoint.connect_with(config, self.server.local_addr(), "gateway").unwrap().await.unwrap();
        let (mut send, receive) = connection.open_bi().await.unwrap();
        send.write_all(bytes).await.unwrap();
        (connection, send, receive)
    }
}

fn loopback() -> SocketAddr {
    ([127, 0, 0, 1], 0).into()
}

fn hello() -> Hello {
    Hello { id: "bus7".into(), run: 42 }
}

fn event(text_bytes: usize) -> Event {
    Event { kind: "Note".into(), time: 5, fields: vec![("text".into(), Value::Text("x".repeat(text_bytes)))] }
}

fn batch(first_sequence: u64, count: usize, text_bytes: usize) -> Batch {
    Batch::new(first_sequence, vec![EncodedEvent::new(&event(text_bytes)).unwrap(); count].iter()).unwrap()
}

async fn eventually(holds: impl Fn() -> bool) {
    let poll = async {
        while !holds() {
            sleep(Duration::from_millis(5)).await;
        }
    };
    timeout(PATIENCE, poll).await.expect("it never came about");
}

#[tokio::test]
async fn verdicts_return_in_the_clients_order() {
    let mut rig = Rig::new();
    let mut session = rig.dial().await.unwrap();
    session.events.send(&batch(7, 2, 1)).await.unwrap();
    session.events.send(&batch(9, 1, 2)).await.unwrap();
    let (mut first, second) = (rig.next().await, rig.next().await);
    assert_eq!((&*first.client, first.first_sequence, second.first_sequence), (&hello(), 7, 9));
    assert_eq!(std::mem::take(&mut first.events), [event(1), event(1)]);

    let (verdicts, refusal) = (vec![Verdict::OnTime, Verdict::Late], vec![Verdict::Refused("no".into())]);
    second.acknowledge(refusal.clone());
    first.acknowledge(verdicts.clone());
    assert_eq!(session.acks.next().await.unwrap(), Ack { first_sequence: 7, verdicts });
    assert_eq!(session.acks.next().await.unwrap(), Ack { first_sequence: 9, verdicts: refusal });
    assert_eq!((rig.server.connections(), rig.server.counters()), (1, Counters::default()));

    drop(session);
    eventually(|| rig.server.connections() == 0).await;
}

#[tokio::test]
async fn a_delivery_without_its_verdicts_ends_the_connection() {
    let mut rig = Rig::new();
    for mishandle in [drop, |delivery: Delivery| delivery.acknowledge(vec![Verdict::OnTime])] {
        let mut session = rig.dial().await.unwrap();
        session.events.send(&batch(0, 2, 1)).await.unwrap();
        mishandle(rig.next().await);
        assert!(matches!(session.acks.next().await, Err(LinkError::Closed(_))));
    }
}

#[tokio::test]
async fn closing_sends_the_verdicts_given_and_frees_the_address() {
    let mut rig = Rig::new();
    let address = rig.server.local_addr();
    assert!(matches!(Server::bind(address, &rig.identity), Err(BindError::AddressInUse(_))));
    let mut session = rig.dial().await.unwrap();
    session.events.send(&batch(0, 1, 1)).await.unwrap();
    session.events.send(&batch(1, 1, 1)).await.unwrap();
    rig.next().await.acknowledge(vec![Verdict::Late]);
    rig.server.close().await;
    Server::bind(address, &rig.identity).unwrap();
    assert_eq!(session.acks.next().await.unwrap().verdicts, [Verdict::Late]);
    assert!(matches!(session.acks.next().await, Err(LinkError::Closed(_))));
}

#[tokio::test]
async fn a_malformed_frame_is_counted_and_harms_no_other_client() {
    let mut rig = Rig::new();
    let mut bystander = rig.dial().await.unwrap();
    let hello = Frame::encode_hello(&hello()).unwrap();
    let cases: [(&[&[u8]], &str); 7] = [
        (&[&batch(0, 1, 1).bytes], "type 3 is out of place"),
        (&[b"\x01\x00\x09\x00runrunru"], "id has 0 bytes"),
        (&[&hello, &hello], "type 1 is out of place"),
        (&[&hello, b"\x03\x00\x02\x00\x00"], "0 entries"),
        (&[&hello, b"\x03\x00\x03\x00\x01\x7f"], "ends in the middle"),
        (&[&hello, b"\x03\xff\xffshort"], "ends in the middle"),
        (&[&hello, &batch(0, 1, 1).bytes, &batch(2, 1, 1).bytes], "number 2, but 1 is next"),
    ];
    for (frames, reason) in cases {
        let (connection, mut send, _receive) = rig.raw(transport::client(rig.tls()), &frames.concat()).await;
        send.finish().unwrap();
        let ConnectionError::ApplicationClosed(close) = connection.closed().await else { panic!("{reason}") };
        assert_eq!(close.error_code, Close::Malformed.into());
        assert!(close.to_string().contains(reason), "{close}");
    }
    assert_eq!(rig.server.counters(), Counters { refused_connections: 2, malformed_frames: 7 });

    bystander.events.send(&batch(50, 1, 1)).await.unwrap();
    assert_eq!(rig.next().await.first_sequence, 0);
    rig.next().await.acknowledge(vec![Verdict::OnTime]);
    assert_eq!(bystander.acks.next().await.unwrap().first_sequence, 50);
}

#[tokio::test]
async fn a_later_client_may_add_frames_and_extensions_and_finish_early() {
    let mut rig = Rig::new();
    let extended_hello = b"\x01\x00\x0f\x01arunrunru\x09\x03key";
    let bytes = [extended_hello, &b"\x63\x00\x02hi"[..], &batch(0, 1, 1).bytes].concat();
    let (_connection, mut send, mut receive) = rig.raw(transport::client(rig.tls()), &bytes).await;
    send.finish().unwrap();
    let delivery = rig.next().await;
    assert_eq!(delivery.client.id, "a");
    delivery.acknowledge(vec![Verdict::Late]);
    assert_eq!(receive.read_to_end(100).await.unwrap(), b"\x02\x00\x00\x04\x00\x03\x00\x01\x01");
}

#[tokio::test]
async fn a_gateway_that_stops_reading_holds_a_bounded_amount_and_loses_nothing() {
    const CLIENTS: usize = 12;
    const BATCHES: u64 = 20;
    let mut rig = Rig::new();
    let (written, mut clients) = (Arc::new(AtomicUsize::new(0)), tokio::task::JoinSet::new());
    for _ in 0..CLIENTS {
        let (mut session, written) = (rig.dial().await.unwrap(), written.clone());
        clients.spawn(async move {
            for sequence in 0..BATCHES {
                let batch = batch(2 * sequence, 2, 30_000);
                session.events.send(&batch).await.unwrap();
                written.fetch_add(batch.bytes.len(), Relaxed);
            }
            session
        });
    }
    eventually(|| rig.server.shared.room.available_permits() == 0).await;
    sleep(Duration::from_millis(300)).await;
    // Besides the queue: a frame that waits for room, and QUIC's window at each end.
    assert!(written.load(Relaxed) <= MAX_QUEUED_BYTES + CLIENTS * 3 * 65_536);

    for _ in 0..CLIENTS as u64 * BATCHES {
        rig.next().await.acknowledge(vec![Verdict::OnTime; 2]);
    }
    assert_eq!(clients.join_all().await.len(), CLIENTS);
}

#[tokio::test]
async fn a_silent_client_is_dropped_after_the_idle_timeout() {
    let rig = Rig::new();
    let (mut config, mut silent) = (transport::client(rig.tls()), quinn::TransportConfig::default());
    silent.max_idle_timeout(Some(Duration::from_secs(2).try_into().unwrap()));
    config.transport_config(Arc::new(silent));
    let (connection, _send, mut receive) = rig.raw(config, &Frame::encode_hello(&hello()).unwrap()).await;
    assert!(read_frame(&mut receive).await.is_ok());
    assert_eq!(rig.server.connections(), 1);
    eventually(|| rig.server.connections() == 0).await;
    assert_eq!(connection.closed().await, ConnectionError::TimedOut);
}

#[tokio::test]
async fn a_client_beyond_the_limit_is_refused_until_another_leaves() {
    let mut rig = Rig::new();
    rig.server = Server::start(loopback(), &rig.identity, 1).unwrap();
    let first = rig.dial().await.unwrap();
    assert!(matches!(rig.dial().await, Err(LinkError::Refused)));
    assert!(rig.server.counters().refused_connections >= 1);
    drop(first);
    eventually(|| rig.server.connections() == 0).await;
    rig.dial().await.unwrap();
}

#[tokio::test]
async fn another_version_is_named() {
    let rig = Rig::new();
    let mut later = tls::server(rig.identity.certified_key()).unwrap();
    later.alpn_protocols = vec![b"throng/2".into()];
    rig.server.endpoint.set_server_config(Some(transport::server(later)));
    assert!(matches!(rig.dial().await, Err(LinkError::WrongVersion)));
    eventually(|| rig.server.counters().refused_connections >= 1).await;
}

#[tokio::test]
async fn the_right_certificate_without_its_key_is_not_trusted() {
    let rig = Rig::new();
    let other_key = Identity::generate().unwrap().certified_key().key.clone();
    let copied = CertifiedKey::new(rig.identity.certified_key().cert.clone(), other_key);
    rig.server.endpoint.set_server_config(Some(transport::server(tls::server(Arc::new(copied)).unwrap())));
    let error = rig.dial().await.unwrap_err().to_string();
    assert!(error.contains("BadSignature"), "{error}");
}

#[test]
fn a_second_handshake_resumes_the_first() {
    let identity = Identity::generate().unwrap();
    let server = Arc::new(tls::server(identity.certified_key()).unwrap());
    let client = Arc::new(tls::client(Arc::new(tls::Pin::new(identity.fingerprint()))));
    let kinds = [(); 2].map(|()| {
        let mut client = rustls::ClientConnection::new(client.clone(), tls::SERVER_NAME.try_into().unwrap()).unwrap();
        let mut server = rustls::ServerConnection::new(server.clone()).unwrap();
        for _ in 0..2 {
            let (mut up, mut down) = (Vec::new(), Vec::new());
            client.write_tls(&mut up).unwrap();
            server.read_tls(&mut &up[..]).unwrap();
            server.process_new_packets().unwrap();
            server.write_tls(&mut down).unwrap();
            client.read_tls(&mut &down[..]).unwrap();
            client.process_new_packets().unwrap();
        }
        client.handshake_kind().unwrap()
    });
    assert_eq!(kinds, [HandshakeKind::Full, HandshakeKind::Resumed]);
}
