//! QUIC's settings, chosen for very many connections that each say little.

use std::io;
use std::net::{SocketAddr, UdpSocket};
use std::sync::Arc;
use std::time::Duration;

use quinn::crypto::rustls::{QuicClientConfig, QuicServerConfig};
use quinn::{ClientConfig, EndpointConfig, ServerConfig, TransportConfig, VarInt};
use quinn_proto::HashedConnectionIdGenerator;
use ring::hmac;

use crate::Identity;

/// Why a connection was closed, as QUIC's application error code.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Close {
    Done = 0,
    Malformed = 1,
    ShuttingDown = 2,
    Unacknowledged = 3,
    NoHello = 4,
    Unauthorized = 5,
}

impl From<Close> for VarInt {
    fn from(close: Close) -> Self {
        VarInt::from_u32(close as u32)
    }
}

pub(crate) fn socket(address: SocketAddr) -> io::Result<UdpSocket> {
    let socket = UdpSocket::bind(address)?;
    let options = socket2::SockRef::from(&socket);
    // Linux caps the sizes silently and other systems refuse them. Small buffers only cost retransmissions.
    let enlarged = options.set_recv_buffer_size(SOCKET_BUFFER_BYTES);
    if let Err(error) = enlarged.and(options.set_send_buffer_size(SOCKET_BUFFER_BYTES)) {
        tracing::debug!(%error, "the socket keeps its default buffers");
    }
    Ok(socket)
}

/// A restarted gateway must both recognize its old connection ids and know their reset tokens. Then it answers a
/// client's next packet with a stateless reset, and the client need not wait for a timeout.
pub(crate) fn server_endpoint(identity: &Identity) -> EndpointConfig {
    let reset_key = hmac::Key::new(hmac::HMAC_SHA256, &identity.derive("stateless reset"));
    let id_key = identity.derive("connection ids")[..8].iter().fold(0, |key, &byte| key << 8 | u64::from(byte));
    let mut config = EndpointConfig::new(Arc::new(reset_key));
    config.cid_generator(move || Box::new(HashedConnectionIdGenerator::from_key(id_key)));
    // All clients need their reset at once. It is smaller than the packet that it answers, so it amplifies nothing.
    config.min_reset_interval(Duration::ZERO);
    config
}

pub(crate) fn server(tls: rustls::ServerConfig) -> ServerConfig {
    let mut transport = common(MAX_IDLE_TIMEOUT);
    transport.max_concurrent_bidi_streams(1u32.into());
    let mut config = ServerConfig::with_crypto(Arc::new(QuicServerConfig::try_from(tls).expect(HAS_INITIAL_SUITE)));
    config.transport_config(Arc::new(transport));
    config.max_incoming(MAX_INCOMING).incoming_buffer_size(INCOMING_BUFFER_BYTES);
    config
}

pub(crate) fn client(tls: rustls::ClientConfig, keep_alive: Duration) -> ClientConfig {
    let mut transport = common(2 * keep_alive + TIME_TO_REPEAT);
    transport.keep_alive_interval(Some(keep_alive));
    let mut config = ClientConfig::new(Arc::new(QuicClientConfig::try_from(tls).expect(HAS_INITIAL_SUITE)));
    config.transport_config(Arc::new(transport));
    config
}

fn common(idle_timeout: Duration) -> TransportConfig {
    let mut transport = TransportConfig::default();
    transport
        .max_idle_timeout(Some(VarInt::from_u32(idle_timeout.as_millis() as u32).into()))
        .max_concurrent_bidi_streams(0u32.into())
        .max_concurrent_uni_streams(0u32.into())
        .datagram_receive_buffer_size(None)
        .stream_receive_window(WINDOW_BYTES.into())
        .receive_window(WINDOW_BYTES.into())
        .send_window(WINDOW_BYTES.into())
        .initial_rtt(INITIAL_RTT)
        // Reports are far smaller than any path's MTU, so probing it would only cost air time.
        .mtu_discovery_config(None);
    transport
}

/// A connection ends after two keep-alives, and this time to repeat the second.
const TIME_TO_REPEAT: Duration = Duration::from_secs(5);

/// QUIC takes the lesser of both ends' timeouts, so a client that must spare its battery may ask for up to this.
const MAX_IDLE_TIMEOUT: Duration = Duration::from_secs(3_600);

/// A cellular round trip. A lost first packet is repeated after three of them.
const INITIAL_RTT: Duration = Duration::from_millis(150);

/// What each end buffers for one connection in each direction: a thousand reports per round trip.
const WINDOW_BYTES: u32 = 64 * 1024;

/// Holds a packet from each of several thousand nodes while the process is off the CPU.
const SOCKET_BUFFER_BYTES: usize = 8 * 1024 * 1024;

/// First packets that wait to be accepted: some seconds of handshakes. A client repeats one that found no room.
const MAX_INCOMING: usize = 4096;

/// Per waiting handshake: a large ClientHello and its repeats.
const INCOMING_BUFFER_BYTES: u64 = 8 * 1024;

const HAS_INITIAL_SUITE: &str = "ring has AES-128-GCM, which QUIC starts with";
