//! Questions from any thread of one member to another member, and their answers. The shell carries both.

use std::collections::HashMap;
use std::sync::mpsc::{Receiver, SyncSender, sync_channel};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use throng_bus::Address;
use throng_slicing::Directory;
use throng_slicing::wire::{Assignment, CALL_LANE, Holdings, MemberId, Parcel};
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};

use crate::Bus;

pub struct Switchboard {
    pub line: Line,
    /// Each thread that calls or answers has at most one in it.
    outgoing: UnboundedReceiver<Outgoing>,
    waiting: HashMap<u64, (MemberId, SyncSender<Vec<u8>>)>,
    numbered: u64,
    served: Option<(Holdings, SyncSender<Call>)>,
}

/// A thread's way to the other members.
#[derive(Clone)]
pub struct Line {
    outgoing: UnboundedSender<Outgoing>,
    outlook: Arc<Mutex<Outlook>>,
}

/// What the member knew of the others when it last heard from any.
#[derive(Clone, Default)]
pub struct Outlook {
    pub assignment: Option<Arc<Assignment>>,
    /// Those who answer calls, with their names.
    pub holders: Vec<(MemberId, String, Holdings)>,
}

/// A question that has come.
pub struct Call {
    pub body: Vec<u8>,
    from: MemberId,
    number: u64,
    outgoing: UnboundedSender<Outgoing>,
}

pub enum Outgoing {
    Call { to: MemberId, body: Vec<u8>, reply: SyncSender<Vec<u8>> },
    Answer { to: MemberId, number: u64, body: Vec<u8> },
}

impl Default for Switchboard {
    fn default() -> Self {
        let (sender, outgoing) = unbounded_channel();
        let line = Line { outgoing: sender, outlook: Arc::default() };
        Switchboard { line, outgoing, waiting: HashMap::new(), numbered: 0, served: None }
    }
}

impl Switchboard {
    /// From its next announcement on, the member is called about these.
    pub fn serve(&mut self, holdings: Holdings) -> Receiver<Call> {
        let (sender, calls) = sync_channel(MAX_WAITING_CALLS);
        self.served = Some((holdings, sender));
        calls
    }

    pub(crate) fn holdings(&self) -> Holdings {
        self.served.as_ref().map(|(holdings, _)| holdings.clone()).unwrap_or_default()
    }

    pub(crate) async fn next(&mut self) -> Outgoing {
        self.outgoing.recv().await.expect("it holds a sender itself")
    }

    /// What cannot be sent is not answered, which its caller is prepared for.
    pub(crate) fn send(&mut self, bus: &Bus, outgoing: Outgoing) {
        match outgoing {
            Outgoing::Call { to, body, reply } => {
                self.numbered += 1;
                let is_known = self.line.outlook().holders.iter().any(|(holder, ..)| *holder == to);
                if is_known && bus.send(Address(to), CALL_LANE, &Parcel::Call { number: self.numbered, body }).is_ok() {
                    self.waiting.insert(self.numbered, (to, reply));
                }
            }
            Outgoing::Answer { to, number, body } => {
                _ = bus.send(Address(to), CALL_LANE, &Parcel::Answer { number, body })
            }
        }
    }

    /// A call that it has no room for gets an empty answer.
    pub(crate) fn take(&self, from: MemberId, number: u64, body: Vec<u8>) {
        let call = Call { body, from, number, outgoing: self.line.outgoing.clone() };
        if self.served.as_ref().is_none_or(|(_, calls)| calls.try_send(call).is_err()) {
            let _ = self.line.outgoing.send(Outgoing::Answer { to: from, number, body: Vec::new() });
        }
    }

    pub(crate) fn answered(&mut self, number: u64, body: Vec<u8>) {
        let _ = self.waiting.remove(&number).map(|(_, reply)| reply.try_send(body));
    }

    pub(crate) fn lose(&mut self, member: MemberId) {
        self.waiting.retain(|_, (to, _)| *to != member);
    }

    pub(crate) fn look(&self, directory: &Directory) {
        let holders = directory.peers.iter().filter(|(_, member)| member.holdings.folder != 0);
        let holders = holders.map(|(&id, member)| (id, member.name.clone(), member.holdings.clone())).collect();
        let outlook = Outlook { assignment: directory.assignment().cloned(), holders };
        *self.line.outlook.lock().unwrap_or_else(PoisonError::into_inner) = outlook;
    }
}

impl Line {
    pub fn outlook(&self) -> Outlook {
        self.outlook.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }

    /// Blocks. None if the member has gone, is too busy, or takes longer than that.
    pub fn call(&self, to: MemberId, body: Vec<u8>, patience: Duration) -> Option<Vec<u8>> {
        let (reply, answer) = sync_channel(1);
        self.outgoing.send(Outgoing::Call { to, body, reply }).ok()?;
        answer.recv_timeout(patience).ok().filter(|body| !body.is_empty())
    }
}

impl Call {
    pub fn answer(self, body: Vec<u8>) {
        let _ = self.outgoing.send(Outgoing::Answer { to: self.from, number: self.number, body });
    }
}

/// Each query has one call under way to each data folder.
const MAX_WAITING_CALLS: usize = 256;
