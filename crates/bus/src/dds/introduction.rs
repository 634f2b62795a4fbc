//! Lets participants find each other by unicast.
//!
//! rustdds announces a participant only by multicast, and to the ids 0 to 11 of its own host. So the bus sends a
//! minimal announcement (SPDP, in RTPS 2.5 section 8.5.3) to any others; whoever gets it answers, and ordinary
//! discovery takes over.
//!
//! Under DDS Security it answers nobody before the handshake, which needs the answer, and reports nothing of a caller
//! but its GUID. So there a second announcement goes along as a calling card: that of a participant which does not
//! exist, and whose GUID holds the caller's address.

use std::io;
use std::net::{Ipv4Addr, SocketAddrV4, UdpSocket};
use std::ops::Range;

use crate::wire::Inbox;

/// Announces one participant.
pub(super) struct Introduction {
    domain: u16,
    inbox: Inbox,
    guid: [u8; 16],
    secure: bool,
    /// rustdds ignores a number that it has seen, even from a participant that it has since given up on.
    number: u32,
}

impl Introduction {
    pub fn new(domain: u16, inbox: Inbox, guid: [u8; 16], secure: bool) -> Self {
        Self { domain, inbox, guid, secure, number: 0 }
    }

    pub fn send(&mut self, host: Ipv4Addr, ids: Range<u16>) -> io::Result<()> {
        self.number = self.number.wrapping_add(1);
        let card = self.secure.then(|| self.announcement(self.card()));
        let datagrams: Vec<_> = [self.announcement(self.guid)].into_iter().chain(card).collect();
        // Datagrams for a dead host fill their socket's buffer while they wait for ARP, so no other host shares it.
        let socket = UdpSocket::bind((Ipv4Addr::from(self.inbox.host), 0))?;
        socket.set_nonblocking(true)?;
        for participant in ids.filter(|&participant| self.inbox != Inbox { host: host.octets(), participant }) {
            for datagram in &datagrams {
                socket.send_to(datagram, (host, discovery_port(self.domain, participant)))?;
            }
        }
        Ok(())
    }

    /// The rest of the GUID stays, so that each new participant has a new card.
    fn card(&self) -> [u8; 16] {
        let ([a, b, c, d], mut guid) = (self.inbox.host, self.guid);
        guid[..6].copy_from_slice(&[CARD, self.inbox.participant as u8, a, b, c, d]);
        guid
    }

    fn announcement(&self, guid: [u8; 16]) -> Vec<u8> {
        let port = discovery_port(self.domain, self.inbox.participant);
        let locator = [&UDP_V4.to_le_bytes()[..], &u32::from(port).to_le_bytes(), &[0; 12], &self.inbox.host];
        let name =
            string(&format!("{NAME_PREFIX}{}", SocketAddrV4::new(self.inbox.host.into(), self.inbox.participant)));
        let endpoints = if self.secure { BUILTIN_ENDPOINTS | SECURE_ENDPOINTS } else { BUILTIN_ENDPOINTS };
        // A secure participant never again listens to one that it has once seen without these. They prove nothing:
        // the handshake that follows does.
        let security: [(u16, &[u8]); 3] = [
            (PID_IDENTITY_TOKEN, &token("DDS:Auth:PKI-DH:1.0")),
            (PID_PERMISSIONS_TOKEN, &token("DDS:Access:Permissions:1.0")),
            (PID_PARTICIPANT_SECURITY_INFO, &FULL_PROTECTION.map(u32::to_le_bytes).concat()),
        ];
        let parameters: [(u16, &[u8]); 6] = [
            (PID_PROTOCOL_VERSION, &[2, 4, 0, 0]),
            (PID_VENDOR_ID, &[0; 4]),
            (PID_PARTICIPANT_GUID, &guid),
            (PID_METATRAFFIC_UNICAST_LOCATOR, &locator.concat()),
            (PID_BUILTIN_ENDPOINT_SET, &endpoints.to_le_bytes()),
            (PID_ENTITY_NAME, &name),
        ];
        let security = security.into_iter().filter(|_| self.secure);
        let mut data = [&DATA_HEADER.concat()[..], &self.number.to_le_bytes(), &PARAMETERS_LITTLE_ENDIAN].concat();
        for (id, value) in parameters.into_iter().chain(security).chain([(PID_SENTINEL, &[][..])]) {
            data.extend([&id.to_le_bytes(), &(value.len() as u16).to_le_bytes(), value].concat());
        }
        let (version_and_vendor, prefix) = ([2, 4, 0, 0], &guid[..12]);
        [b"RTPS", &version_and_vendor, prefix, &DATA_LITTLE_ENDIAN, &(data.len() as u16).to_le_bytes(), &data].concat()
    }
}

/// In CDR, padded for what follows.
fn string(text: &str) -> Vec<u8> {
    let mut bytes = [&(text.len() as u32 + 1).to_le_bytes(), text.as_bytes(), &[0]].concat();
    bytes.resize(bytes.len().next_multiple_of(4), 0);
    bytes
}

/// A token of DDS Security, with its two lists of properties empty.
fn token(class: &str) -> Vec<u8> {
    [string(class), vec![0; 8]].concat()
}

/// Who introduced itself under this name. rustdds answers only once, which may be lost, and reports no locators.
pub(super) fn caller(name: &str) -> Option<Inbox> {
    let host_and_id: SocketAddrV4 = name.strip_prefix(NAME_PREFIX)?.parse().ok()?;
    Some(Inbox { host: host_and_id.ip().octets(), participant: host_and_id.port() })
}

/// Who left this card, if a secure participant's GUID is one.
pub(super) fn card_owner([mark, id, a, b, c, d, ..]: [u8; 12]) -> Option<Inbox> {
    (mark == CARD).then_some(Inbox { host: [a, b, c, d], participant: id.into() })
}

/// While these sockets are open, a participant that starts on this host cannot bind the domain's multicast ports, and
/// so does without them. rustdds has no setting for that, and it sends beacons and discovery only by multicast to a
/// participant that offers it, whether or not the network carries it.
pub(super) fn occupy_multicast_ports(domain: u16) -> io::Result<[UdpSocket; 2]> {
    // On Linux any address clashes with rustdds's wildcard. A random one does not clash with other processes that do
    // the same, and a group needs no interface. It is never joined or sent to.
    let group = Ipv4Addr::new(239, rand::random(), rand::random(), rand::random());
    Ok([UdpSocket::bind((group, first_port(domain)))?, UdpSocket::bind((group, first_port(domain) + 1))?])
}

/// RTPS 2.5 section 9.6.2.3.
fn first_port(domain: u16) -> u16 {
    7400 + 250 * domain
}

pub(super) fn discovery_port(domain: u16, id: u16) -> u16 {
    first_port(domain) + 10 + 2 * id
}

/// rustdds announces participants to the ids below this on their own host.
pub(super) const PROBED_IDS: u16 = 12;

/// RTPS has ports for this many participants per host and domain.
pub(super) const IDS: u16 = 120;

const NAME_PREFIX: &str = "throng ";

/// A real secure GUID starts with a set bit. The lower of two starts their handshake, so nobody starts one with a card.
const CARD: u8 = 0;

const DATA_LITTLE_ENDIAN: [u8; 2] = [0x15, 0x05];
const DATA_HEADER: [[u8; 4]; 4] = [
    [0, 0, 16, 0],   // no extra flags; the offset of the payload
    [0, 1, 0, 0xc7], // the SPDP reader
    [0, 1, 0, 0xc2], // the SPDP writer
    // The high half of a sequence number that real announcements never reach, or one would be taken for a repeat.
    [1, 0, 0, 0],
];
const PARAMETERS_LITTLE_ENDIAN: [u8; 4] = [0, 3, 0, 0];
const UDP_V4: u32 = 1;
/// All that rustdds has, as an introduction may take the place of a real announcement before that has had its effect.
const BUILTIN_ENDPOINTS: u32 = 0x3000_0c3f;
const SECURE_ENDPOINTS: u32 = 0x0fff_0000;
/// Messages, discovery and liveliness are protected; each is encrypted, and its origin authenticated.
const FULL_PROTECTION: [u32; 2] = [0x8000_0007, 0x8000_003f];
const PID_SENTINEL: u16 = 0x01;
const PID_PROTOCOL_VERSION: u16 = 0x15;
const PID_VENDOR_ID: u16 = 0x16;
const PID_METATRAFFIC_UNICAST_LOCATOR: u16 = 0x32;
const PID_PARTICIPANT_GUID: u16 = 0x50;
const PID_BUILTIN_ENDPOINT_SET: u16 = 0x58;
const PID_ENTITY_NAME: u16 = 0x62;
const PID_IDENTITY_TOKEN: u16 = 0x1001;
const PID_PERMISSIONS_TOKEN: u16 = 0x1002;
const PID_PARTICIPANT_SECURITY_INFO: u16 = 0x1005;
