//! What a rustdds participant needs done from time to time.
//!
//! It matches its own discovery readers, but on loopback it finds no route to them. They never confirm anything, so its
//! discovery writers would ask every other participant ten times a second, for ever. That is nine tenths of an idle
//! deployment's datagrams. So the bus confirms in their name.

use std::io;
use std::net::{Ipv4Addr, UdpSocket};
use std::pin::pin;
use std::task::{Context, Poll, Waker};

use futures_core::Stream;
use rustdds::{DomainParticipant, RTPSEntity};

use super::introduction::discovery_port;
use crate::Options;

pub(super) struct Upkeep {
    /// Under DDS Security nobody else can speak for a reader.
    confirms: bool,
    checks: u32,
    /// No fewer than the samples that each writer about topics, readers and writers has written.
    changes: u32,
    /// The check at which to confirm.
    due: Option<u32>,
    /// rustdds takes a confirmation with the number of the one before for a repeat.
    confirmations: u32,
}

impl Upkeep {
    pub fn new(options: &Options) -> Self {
        let confirms = options.interface.is_loopback() && options.security.is_none();
        Upkeep { confirms, checks: 0, changes: FIRST_CHANGES, due: Some(CHECKS_TO_WRITE), confirmations: 0 }
    }

    /// So many readers and writers have been made or closed.
    pub fn changed(&mut self, endpoints: usize) {
        self.changes = self.changes.saturating_add(endpoints as u32);
        self.due = Some(self.checks + CHECKS_TO_WRITE);
    }

    /// To be called with each heartbeat. Says whether both of rustdds's threads still run. Each ends for good when a
    /// signal interrupts its wait, as stopping and continuing the process does, and shows it only by dropping its end
    /// of a channel, such as a writer's `statuses`.
    pub fn check(&mut self, dds: &DomainParticipant, statuses: impl Stream) -> bool {
        let mut statuses = pin!(statuses);
        loop {
            match statuses.as_mut().poll_next(&mut Context::from_waker(Waker::noop())) {
                Poll::Ready(Some(_)) => {}
                Poll::Ready(None) => return false,
                Poll::Pending => break,
            }
        }
        self.checks += 1;
        if self.due.take_if(|due| self.confirms && *due <= self.checks).is_some()
            && let Err(error) = self.confirm(dds)
        {
            tracing::debug!("cannot confirm this participant's discovery to itself: {error}");
        }
        if !self.checks.is_multiple_of(CHECKS_PER_ASSERTION) {
            return true;
        }
        self.changed(0);
        dds.assert_liveliness().is_ok()
    }

    /// rustdds does not tell how much a writer has written. It ignores a confirmation of more, and then those of less.
    fn confirm(&mut self, dds: &DomainParticipant) -> io::Result<()> {
        let socket = UdpSocket::bind((Ipv4Addr::LOCALHOST, 0))?;
        let own = (Ipv4Addr::LOCALHOST, discovery_port(dds.domain_id(), dds.participant_id()));
        let assertions = self.checks / CHECKS_PER_ASSERTION;
        let written = ENDPOINT_WRITERS.map(|writer| (writer, self.changes));
        for (writer, most) in written.into_iter().chain([(LIVELINESS_WRITER, assertions)]) {
            let mut datagram = [b"RTPS", &[2, 4, 0, 0], &dds.guid().to_bytes()[..12]].concat();
            for written in (1..=most).rev().take(MAX_GUESSES) {
                self.confirmations += 1;
                datagram.extend([ACKNACK_HEADER, [writer[0], writer[1], writer[2], READER], writer].concat());
                datagram.extend([0, written + 1, 0, self.confirmations].into_iter().flat_map(u32::to_le_bytes));
            }
            socket.send_to(&datagram, own)?;
        }
        Ok(())
    }
}

/// The discovery thread shows that it runs only by taking an assertion, which it then tells all participants of. This
/// is well within their lease.
const CHECKS_PER_ASSERTION: u32 = 40;

/// It writes an assertion within a second.
const CHECKS_TO_WRITE: u32 = 3;

/// The topics of discovery itself, and a participant's first readers and writers.
const FIRST_CHANGES: u32 = 16;

/// They fill most of a datagram.
const MAX_GUESSES: usize = 2_000;

/// RTPS 2.5 section 9.4.5.3: little-endian and final, with a body of 24 bytes.
const ACKNACK_HEADER: [u8; 4] = [0x06, 0x03, 24, 0];
const ENDPOINT_WRITERS: [[u8; 4]; 3] = [[0, 0, 2, 0xc2], [0, 0, 3, 0xc2], [0, 0, 4, 0xc2]];
const LIVELINESS_WRITER: [u8; 4] = [0, 2, 0, 0xc2];
const READER: u8 = 0xc7;
