//! Lets more than 13 participants find each other on loopback.
//!
//! There, rustdds announces a participant only to the ids 0 to 11, which answer. Two participants with higher ids would
//! never meet. So each of those sends a minimal announcement (SPDP, in RTPS 2.5 section 8.5.3) to the other high ids;
//! whoever gets it answers, and ordinary discovery takes over.

use std::io;
use std::net::{Ipv4Addr, UdpSocket};

/// Announces a participant to the ids that rustdds leaves out.
pub(super) struct Introduction {
    socket: UdpSocket,
    datagram: Vec<u8>,
    ports: Vec<u16>,
}

impl Introduction {
    /// `None` if the participant has a low id, where everybody finds it anyway.
    pub fn new(domain: u16, id: u16, guid: [u8; 16]) -> io::Result<Option<Self>> {
        if id < PROBED_IDS {
            return Ok(None);
        }
        Ok(Some(Self {
            socket: UdpSocket::bind((Ipv4Addr::LOCALHOST, 0))?,
            datagram: announcement(guid, discovery_port(domain, id)),
            ports: (PROBED_IDS..IDS).filter(|&other| other != id).map(|other| discovery_port(domain, other)).collect(),
        }))
    }

    pub fn send(&self) {
        for &port in &self.ports {
            if let Err(error) = self.socket.send_to(&self.datagram, (Ipv4Addr::LOCALHOST, port)) {
                tracing::debug!("cannot announce this participant to port {port}: {error}");
            }
        }
    }
}

/// RTPS 2.5 section 9.6.2.3.
fn discovery_port(domain: u16, id: u16) -> u16 {
    7400 + 250 * domain + 10 + 2 * id
}

fn announcement(guid: [u8; 16], port: u16) -> Vec<u8> {
    let locator = [&UDP_V4.to_le_bytes()[..], &u32::from(port).to_le_bytes(), &[0; 12], &Ipv4Addr::LOCALHOST.octets()];
    let parameters: [(u16, &[u8]); 6] = [
        (PID_PROTOCOL_VERSION, &[2, 4, 0, 0]),
        (PID_VENDOR_ID, &[0; 4]),
        (PID_PARTICIPANT_GUID, &guid),
        (PID_METATRAFFIC_UNICAST_LOCATOR, &locator.concat()),
        (PID_BUILTIN_ENDPOINT_SET, &PARTICIPANT_ANNOUNCER_AND_DETECTOR.to_le_bytes()),
        (PID_SENTINEL, &[]),
    ];
    let mut data = DATA_HEADER.concat();
    for (id, value) in parameters {
        data.extend([&id.to_le_bytes(), &(value.len() as u16).to_le_bytes(), value].concat());
    }
    let (version_and_vendor, prefix) = ([2, 4, 0, 0], &guid[..12]);
    [b"RTPS", &version_and_vendor, prefix, &DATA_LITTLE_ENDIAN, &(data.len() as u16).to_le_bytes(), &data].concat()
}

/// rustdds announces participants to the ids below this.
const PROBED_IDS: u16 = 12;

/// RTPS has ports for this many participants per host and domain.
const IDS: u16 = 120;

const DATA_LITTLE_ENDIAN: [u8; 2] = [0x15, 0x05];
const DATA_HEADER: [[u8; 4]; 6] = [
    [0, 0, 16, 0],   // no extra flags; the offset of the payload
    [0, 1, 0, 0xc7], // the SPDP reader
    [0, 1, 0, 0xc2], // the SPDP writer
    // A sequence number that the participant's real announcements never reach, or one would be taken for a repeat.
    [1, 0, 0, 0],
    [1, 0, 0, 0],
    [0, 3, 0, 0], // a little-endian parameter list follows
];
const UDP_V4: u32 = 1;
const PARTICIPANT_ANNOUNCER_AND_DETECTOR: u32 = 0b11;
const PID_SENTINEL: u16 = 0x01;
const PID_PROTOCOL_VERSION: u16 = 0x15;
const PID_VENDOR_ID: u16 = 0x16;
const PID_METATRAFFIC_UNICAST_LOCATOR: u16 = 0x32;
const PID_PARTICIPANT_GUID: u16 = 0x50;
const PID_BUILTIN_ENDPOINT_SET: u16 = 0x58;
