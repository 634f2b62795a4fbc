//! The server against real QUIC clients on loopback, some of which break the protocol.

mod recorded;

use quinn::{Connection, ConnectionError, RecvStream, SendStream};
use rustls::HandshakeKind;
use rustls::sign::CertifiedKey;

use super::delivery::MAX_QUEUED_BYTES;
use super::*;
use crate::stream::read_frame;
use crate::wire::Frame;
use crate::*;

/// Only a failing test waits this long.
const PATIENCE: Duration = Duration::from_secs(30);

struct Rig {
    certificate: Certificate,
    server: Server,
    dialer: Dialer,
}

impl Rig {
    fn new() -> Rig {
        Rig::with(Access::open(), Quotas::default())
    }

    fn with(access: Access, quotas: Quotas) -> Rig {
        let certificate = Certificate::new(Identity::generate().unwrap());
        let server = Server::bind(loopback(), &certificate, Arc::new(access), quotas).unwrap();
        Rig { server, certificate, dialer: Dialer::default() }
    }

    async fn dial(&self) -> Result<Session, LinkError> {
        self.dial_as(&greeting()).await
    }

    async fn dial_as(&self, greeting: &Greeting) -> Result<Session, LinkError> {
        let target = Target { address: self.server.local_addr().to_string().into(), trust: self.trust() };
        self.dialer.dial(&target, greeting, Tuning { patience: PATIENCE, keep_alive: PATIENCE }).await
    }

    async fn arrival(&mut self) -> Arrival {
        timeout(PATIENCE, self.server.next(true)).await.unwrap().unwrap()
    }

    async fn next(&mut self) -> Delivery {
        loop {
            if let Arrival::Events(delivery) = self.arrival().await {
                return delivery;
            }
        }
    }

    fn trust(&self) -> Trust {
        Trust::Pinned(self.certificate.identity().fingerprint())
    }

    fn client(&self) -> quinn::ClientConfig {
        transport::client(tls::client(&self.trust()).0, PATIENCE)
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

fn greeting() -> Greeting {
    Greeting { hello: Hello { id: "bus7".into(), run: 42 }, token: None, follows: false, asks: false }
}

fn event(text_bytes: usize) -> Event {
    Event { kind: "Note".into(), time: 5, fields: vec![("text".into(), Value::Text("x".repeat(text_bytes)))] }
}

fn batch(first_sequence: u64, count: usize, text_bytes: usize) -> Batch {
    Batch::new(first_sequence, vec![EncodedEvent::new(&event(text_bytes)).unwrap(); count].iter()).unwrap()
}

async fn ack(session: &mut Session) -> Ack {
    let Ok(Downward::Ack(ack)) = session.reader.next().await else { panic!("no verdicts") };
    ack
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
    session.writer.events(&batch(7, 2, 1)).await.unwrap();
    session.writer.events(&batch(9, 1, 2)).await.unwrap();
    let (mut first, second) = (rig.next().await, rig.next().await);
    assert_eq!((&first.caller.hello, first.first_sequence, second.first_sequence), (&greeting().hello, 7, 9));
    assert_eq!(std::mem::take(&mut first.events), vec![EncodedEvent::new(&event(1)); 2]);

    let (verdicts, refusal) = (vec![Verdict::OnTime, Verdict::Late], vec![Verdict::Refused("no".into())]);
    second.acknowledge(refusal.clone());
    first.acknowledge(verdicts.clone());
    assert_eq!(ack(&mut session).await, Ack { first_sequence: 7, verdicts });
    assert_eq!(ack(&mut session).await, Ack { first_sequence: 9, verdicts: refusal });
    assert_eq!((rig.server.connections(), rig.server.counters()), (1, Counters::default()));

    drop(session);
    eventually(|| rig.server.connections() == 0).await;
}

#[tokio::test]
async fn a_delivery_without_its_verdicts_ends_the_connection() {
    let mut rig = Rig::new();
    for mishandle in [drop, |delivery: Delivery| delivery.acknowledge(vec![Verdict::OnTime])] {
        let mut session = rig.dial().await.unwrap();
        session.writer.events(&batch(0, 2, 1)).await.unwrap();
        mishandle(rig.next().await);
        assert!(matches!(session.reader.next().await, Err(LinkError::Closed(_))));
    }
}

#[tokio::test]
async fn closing_sends_the_verdicts_given_and_frees_the_address() {
    let mut rig = Rig::new();
    let address = rig.server.local_addr();
    assert!(matches!(
        Server::bind(address, &rig.certificate, Arc::new(Access::open()), Quotas::default()),
        Err(BindError::AddressInUse(_))
    ));
    let mut session = rig.dial().await.unwrap();
    session.writer.events(&batch(0, 1, 1)).await.unwrap();
    session.writer.events(&batch(1, 1, 1)).await.unwrap();
    rig.next().await.acknowledge(vec![Verdict::Late]);
    rig.server.close().await;
    Server::bind(address, &rig.certificate, Arc::new(Access::open()), Quotas::default()).unwrap();
    assert_eq!(ack(&mut session).await.verdicts, [Verdict::Late]);
    assert!(matches!(session.reader.next().await, Err(LinkError::Closed(_))));
}

#[tokio::test]
async fn a_malformed_frame_is_counted_and_harms_no_other_client() {
    let mut rig = Rig::new();
    let mut bystander = rig.dial().await.unwrap();
    let hello = Frame::encode_hello(&greeting()).unwrap();
    let cases: [(&[&[u8]], &str); 9] = [
        (&[&batch(0, 1, 1).bytes], "type 3 is out of place"),
        (&[b"\x01\x00\x09\x00runrunru"], "id has 0 bytes"),
        (&[&hello, &hello], "type 1 is out of place"),
        (&[&hello, b"\x09\x00\x03\x01\x07\x01"], "messages and their receipts do not match"),
        (&[&hello, b"\x06\x00\x01\x7f"], "127 entries, above the limit of 50"),
        (&[&hello, b"\x03\x00\x02\x00\x00"], "0 entries"),
        (&[&hello, b"\x03\x00\x03\x00\x01\x7f"], "ends in the middle"),
        (&[&hello, b"\x03\xff\xffshort"], "ends in the middle"),
        (&[&hello, &batch(0, 1, 1).bytes, &batch(2, 1, 1).bytes], "number 2, but 1 is next"),
    ];
    for (frames, reason) in cases {
        let (connection, mut send, _receive) = rig.raw(rig.client(), &frames.concat()).await;
        send.finish().unwrap();
        let ConnectionError::ApplicationClosed(close) = connection.closed().await else { panic!("{reason}") };
        assert_eq!(close.error_code, Close::Malformed.into());
        assert!(close.to_string().contains(reason), "{close}");
    }
    assert_eq!(rig.server.counters(), Counters { refused_connections: 2, malformed_frames: 9, unauthorized: 0 });

    bystander.writer.events(&batch(50, 1, 1)).await.unwrap();
    assert_eq!(rig.next().await.first_sequence, 0);
    rig.next().await.acknowledge(vec![Verdict::OnTime]);
    assert_eq!(ack(&mut bystander).await.first_sequence, 50);
}

#[tokio::test]
async fn a_later_client_may_add_frames_and_extensions_and_finish_early() {
    let mut rig = Rig::new();
    let extended_hello = b"\x01\x00\x0f\x01arunrunru\x09\x03key";
    let bytes = [extended_hello, &b"\x63\x00\x02hi"[..], &batch(0, 1, 1).bytes].concat();
    let (_connection, mut send, mut receive) = rig.raw(rig.client(), &bytes).await;
    send.finish().unwrap();
    let delivery = rig.next().await;
    assert_eq!(delivery.caller.hello.id, "a");
    delivery.acknowledge(vec![Verdict::Late]);
    assert!(receive.read_to_end(100).await.unwrap().ends_with(b"\x04\x00\x03\x00\x01\x01"));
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
                session.writer.events(&batch).await.unwrap();
                written.fetch_add(batch.bytes.len(), Relaxed);
            }
            session
        });
    }
    eventually(|| rig.server.shared.intake.room.available_permits() == 0).await;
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
    let (mut config, mut silent) = (rig.client(), quinn::TransportConfig::default());
    silent.max_idle_timeout(Some(Duration::from_secs(2).try_into().unwrap()));
    config.transport_config(Arc::new(silent));
    let (connection, _send, mut receive) = rig.raw(config, &Frame::encode_hello(&greeting()).unwrap()).await;
    assert!(read_frame(&mut receive, |_| Duration::ZERO).await.is_ok());
    assert_eq!(rig.server.connections(), 1);
    eventually(|| rig.server.connections() == 0).await;
    assert_eq!(connection.closed().await, ConnectionError::TimedOut);
}

#[tokio::test]
async fn a_client_beyond_the_limit_is_refused_until_another_leaves() {
    for quotas in
        [Quotas { connections: 1, ..Quotas::default() }, Quotas { connections_per_host: Some(1), ..Quotas::default() }]
    {
        let rig = Rig::with(Access::open(), quotas);
        let first = rig.dial().await.unwrap();
        assert!(matches!(rig.dial().await, Err(LinkError::Refused)));
        assert!(rig.server.counters().refused_connections >= 1);
        drop(first);
        eventually(|| rig.server.connections() == 0).await;
        rig.dial().await.unwrap();
    }
}

#[tokio::test]
async fn another_version_is_named() {
    let rig = Rig::new();
    let later = rig.certificate.server_config("throng/2").unwrap();
    rig.server.endpoint.set_server_config(Some(transport::server(later)));
    assert!(matches!(rig.dial().await, Err(LinkError::WrongVersion)));
    eventually(|| rig.server.counters().refused_connections >= 1).await;
}

#[tokio::test]
async fn the_right_certificate_without_its_key_is_not_trusted() {
    let rig = Rig::new();
    let mut copied = Identity::generate().unwrap();
    let chain = rig.certificate.identity().certified.cert.clone();
    copied.certified = Arc::new(CertifiedKey::new(chain, copied.certified.key.clone()));
    rig.certificate.replace(copied);
    let error = rig.dial().await.unwrap_err().to_string();
    assert!(error.contains("BadSignature"), "{error}");
}

#[test]
fn a_second_handshake_resumes_the_first() {
    let identity = Identity::generate().unwrap();
    let client = Arc::new(tls::client(&Trust::Pinned(identity.fingerprint())).0);
    let server = Arc::new(Certificate::new(identity).server_config(tls::ALPN).unwrap());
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

#[tokio::test]
async fn only_a_good_token_of_the_same_id_is_let_in_and_only_while_it_holds() {
    let (rig, key) = (Rig::with(Access::closed(), Quotas::default()), TokenKey::generate());
    let with = |key: &TokenKey, id, holder: &str| Greeting {
        token: key.issue(&Grant { id, holder: holder.into(), covers: vec!["*".into()], ..Grant::default() }).ok(),
        ..greeting()
    };
    assert!(matches!(rig.dial_as(&with(&key, 1, "bus7")).await, Err(LinkError::Closed(_))));
    rig.server.shared.access.require(key.clone(), [2].into());
    for (greeting, denial) in [
        (greeting(), Denial::Missing),
        (with(&TokenKey::generate(), 1, "bus7"), Denial::Invalid),
        (with(&key, 2, "bus7"), Denial::Revoked),
        (with(&key, 1, "bus8"), Denial::OtherHolder),
    ] {
        let refusal = rig.dial_as(&greeting).await;
        assert!(matches!(&refusal, Err(LinkError::Unauthorized(why)) if *why == denial.to_string()), "{refusal:?}");
    }
    let mut session = rig.dial_as(&with(&key, 1, "bus7")).await.unwrap();
    rig.server.shared.access.require(key, [1].into());
    session.writer.events(&batch(0, 1, 1)).await.unwrap();
    assert!(matches!(session.reader.next().await, Err(LinkError::Unauthorized(_))));
    assert_eq!(rig.server.counters().unauthorized, 5);
}

#[tokio::test]
async fn a_client_past_its_rate_is_not_read_while_others_are() {
    let mut rig = Rig::with(Access::open(), Quotas { events: 1, ..Quotas::default() });
    let other = Greeting { hello: Hello { id: "tram".into(), run: 1 }, ..greeting() };
    let (mut greedy, mut modest) = (rig.dial().await.unwrap(), rig.dial_as(&other).await.unwrap());
    greedy.writer.events(&batch(0, 1_000, 1)).await.unwrap();
    greedy.writer.events(&batch(1_000, 1, 1)).await.unwrap();
    let first = rig.next().await;
    let mut again = rig.dial().await.unwrap();
    again.writer.events(&batch(1_000, 1, 1)).await.unwrap();
    for sequence in [7, 8, 9] {
        modest.writer.events(&batch(sequence, 1, 1)).await.unwrap();
        let delivery = rig.next().await;
        assert_eq!(delivery.first_sequence, sequence);
        delivery.acknowledge(vec![Verdict::OnTime]);
    }
    assert_eq!(first.events.len(), 1_000);
}

#[tokio::test]
async fn letters_wait_for_receipts_and_those_that_expire_meanwhile_stay_behind() {
    let mut rig = Rig::new();
    let mut session = rig.dial().await.unwrap();
    let Arrival::Connected(peer) = rig.arrival().await else { panic!() };
    let (window, event) = (limits::MESSAGE_WINDOW as u64, EncodedEvent::new(&event(1)).unwrap());
    let expiry = |number| if number == window { now() + 200 } else { i64::MAX };
    (0..window + 2).for_each(|number| peer.deliver(Letter { number, expires: expiry(number), event: event.clone() }));
    for number in 0..window {
        assert!(matches!(session.reader.next().await, Ok(Downward::Message(letter)) if letter.number == number));
    }
    sleep(Duration::from_millis(250)).await;
    let sent = vec![Receipt { number: 0, taken: true }];
    session.writer.receipts(&sent).await.unwrap();
    assert!(matches!(session.reader.next().await, Ok(Downward::Message(letter)) if letter.number == window + 1));
    assert!(matches!(rig.arrival().await, Arrival::Receipts { receipts, .. } if receipts == sent));
    drop(session);
    assert!(matches!(rig.arrival().await, Arrival::Disconnected { ending: Ending::Closed, .. }));
}

#[tokio::test]
async fn an_authority_vouches_for_one_name_through_a_chain_that_can_be_replaced() {
    let authority = |name: &str| {
        let mut parameters = rcgen::CertificateParams::new([]).unwrap();
        parameters.is_ca = rcgen::IsCa::Ca(rcgen::BasicConstraints::Unconstrained);
        parameters.distinguished_name.push(rcgen::DnType::CommonName, name);
        (parameters, rcgen::KeyPair::generate().unwrap())
    };
    let pem = |label: &str, bytes: &[u8]| pem::encode(&pem::Pem::new(label, bytes));
    let [(root, root_key), (middle, middle_key)] = ["root", "middle"].map(authority);
    let trust = Authority::from_pem(&pem("CERTIFICATE", root.self_signed(&root_key).unwrap().der())).unwrap();
    let link = middle.signed_by(&middle_key, &rcgen::Issuer::new(root, root_key)).unwrap();
    let issuer = rcgen::Issuer::new(middle, middle_key);
    let signed = |name: &str| {
        let key = rcgen::KeyPair::generate().unwrap();
        let own = rcgen::CertificateParams::new([name.into()]).unwrap().signed_by(&key, &issuer).unwrap();
        let parts = [("CERTIFICATE", &**own.der()), ("CERTIFICATE", link.der()), ("PRIVATE KEY", key.serialized_der())];
        Identity::from_pem(&parts.map(|(label, bytes)| pem(label, bytes)).concat()).unwrap()
    };
    let rig = Rig::new();
    let target = Target { address: rig.server.local_addr().to_string().into(), trust: Trust::Signed(trust) };
    let dial =
        async || rig.dialer.dial(&target, &greeting(), Tuning { patience: PATIENCE, keep_alive: PATIENCE }).await;
    assert!(matches!(dial().await, Err(LinkError::Untrusted(why)) if why.contains("UnknownIssuer")));
    rig.certificate.replace(signed("elsewhere.example"));
    assert!(matches!(dial().await, Err(LinkError::Untrusted(why)) if why.contains("not valid for name")));
    rig.certificate.replace(signed("127.0.0.1"));
    dial().await.unwrap();
}
