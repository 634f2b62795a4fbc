//! Shares one ordered stream of frames between a state and any number of lanes, each with its own credit.

use std::collections::{BTreeMap, VecDeque};
use std::mem;

use bytes::Bytes;

use crate::wire::{FRAME_OVERHEAD, Frame, Piece};
use crate::{CREDIT_WINDOW, HIGH_MARK, Lane, MAX_BACKLOG, MAX_MESSAGE, MAX_STATE};

/// Both directions of all lanes between this process and one peer.
#[derive(Default)]
pub(super) struct Lanes {
    /// The rest of the state that is being sent, and the one that will follow it.
    state: Option<Bytes>,
    next_state: Option<Bytes>,
    /// Only lanes with a backlog.
    outgoing: BTreeMap<Lane, Outgoing>,
    /// Exactly the lanes that can send, in the order of their turns.
    turns: VecDeque<Lane>,
    /// Credit that the application has released, and the peer has not been sent.
    owed: BTreeMap<Lane, usize>,
    partial_state: Vec<u8>,
    partial_messages: BTreeMap<Lane, Vec<u8>>,
}

/// What a frame brought about.
pub(super) enum Outcome {
    Nothing,
    State(Bytes),
    Message(Lane, Bytes),
    Drained,
}

/// The peer sent more than the limits allow, or credit for what it never had.
#[derive(Debug)]
pub(super) struct Violation;

#[derive(Default)]
struct Outgoing {
    queue: VecDeque<Bytes>,
    /// The first message is partly sent and already charged. It goes on whatever the credit, so any size gets through.
    started: bool,
    backlog: usize,
    uncredited: usize,
}

impl Lanes {
    pub fn announce(&mut self, state: Bytes) {
        self.next_state = Some(state);
    }

    /// Queues a message, unless the lane is full.
    #[must_use]
    pub fn push(&mut self, lane: Lane, message: Bytes) -> bool {
        let outgoing = self.outgoing.entry(lane).or_default();
        if outgoing.backlog + cost(&message) > MAX_BACKLOG {
            return false;
        }
        let could_send = outgoing.can_send();
        outgoing.backlog += cost(&message);
        outgoing.queue.push_back(message);
        if !could_send && outgoing.can_send() {
            self.turns.push_back(lane);
        }
        true
    }

    /// Notes credit to return, and says whether it is too much to keep waiting.
    pub fn release(&mut self, lane: Lane, cost: usize) -> bool {
        let owed = self.owed.entry(lane).or_default();
        *owed += cost;
        *owed >= CREDIT_BATCH
    }

    /// Takes up to `room` bytes of frames. Small credits only come along with other frames, unless they are `overdue`.
    pub fn fill(&mut self, mut room: usize, overdue: bool) -> Vec<Frame> {
        let mut frames = Vec::new();
        if !(overdue || self.can_send() || self.owed.values().any(|&owed| owed >= CREDIT_BATCH)) {
            return frames;
        }
        while room > FRAME_OVERHEAD
            && let Some(frame) = self.next_frame(room - FRAME_OVERHEAD)
        {
            room -= frame.size();
            frames.push(frame);
        }
        frames
    }

    pub fn accept(&mut self, frame: Frame) -> Result<Outcome, Violation> {
        match frame {
            Frame::State(piece) => {
                Ok(assemble(&mut self.partial_state, piece, MAX_STATE)?.map_or(Outcome::Nothing, Outcome::State))
            }
            Frame::Message { lane, piece } => {
                let mut partial = self.partial_messages.remove(&lane).unwrap_or_default();
                let Some(message) = assemble(&mut partial, piece, MAX_MESSAGE)? else {
                    self.partial_messages.insert(lane, partial);
                    return Ok(Outcome::Nothing);
                };
                Ok(Outcome::Message(lane, message))
            }
            Frame::Credit { lane, bytes } => self.credit(lane, bytes.try_into().map_err(|_| Violation)?),
        }
    }

    pub fn backlog(&self, lane: Lane) -> usize {
        self.outgoing.get(&lane).map_or(0, |outgoing| outgoing.backlog)
    }

    pub fn any_backlog(&self) -> bool {
        !self.outgoing.is_empty()
    }

    pub fn any_congested(&self) -> bool {
        self.outgoing.values().any(|outgoing| outgoing.backlog > HIGH_MARK)
    }

    pub fn queued_messages(&self) -> usize {
        self.outgoing.values().map(|outgoing| outgoing.queue.len()).sum()
    }

    pub fn owes_credit(&self) -> bool {
        !self.owed.is_empty()
    }

    fn can_send(&self) -> bool {
        self.state.is_some() || self.next_state.is_some() || !self.turns.is_empty()
    }

    /// The state goes before all messages, so that none overtakes it.
    fn next_frame(&mut self, room: usize) -> Option<Frame> {
        if let Some((lane, bytes)) = self.owed.pop_first() {
            return Some(Frame::Credit { lane, bytes: bytes as u64 });
        }
        if let Some(mut state) = self.state.take().or_else(|| self.next_state.take()) {
            let piece = cut(&mut state, room);
            self.state = (!piece.last).then_some(state);
            return Some(Frame::State(piece));
        }
        let lane = self.turns.pop_front()?;
        let outgoing = self.outgoing.get_mut(&lane)?;
        let piece = outgoing.next_piece(room)?;
        if outgoing.can_send() {
            self.turns.push_back(lane);
        }
        Some(Frame::Message { lane, piece })
    }

    fn credit(&mut self, lane: Lane, bytes: usize) -> Result<Outcome, Violation> {
        let outgoing = self.outgoing.get_mut(&lane).filter(|outgoing| outgoing.uncredited >= bytes).ok_or(Violation)?;
        let (could_send, was_congested) = (outgoing.can_send(), outgoing.backlog > HIGH_MARK);
        outgoing.uncredited -= bytes;
        outgoing.backlog -= bytes;
        if !could_send && outgoing.can_send() {
            self.turns.push_back(lane);
        }
        let drained = was_congested && outgoing.backlog <= HIGH_MARK;
        if outgoing.backlog == 0 && outgoing.queue.is_empty() {
            self.outgoing.remove(&lane);
        }
        Ok(if drained { Outcome::Drained } else { Outcome::Nothing })
    }
}

impl Outgoing {
    fn can_send(&self) -> bool {
        self.started || (!self.queue.is_empty() && self.uncredited < CREDIT_WINDOW)
    }

    fn next_piece(&mut self, room: usize) -> Option<Piece> {
        let message = self.queue.front_mut()?;
        if !self.started {
            self.uncredited += cost(message);
        }
        let piece = cut(message, room);
        self.started = !piece.last;
        if piece.last {
            self.queue.pop_front();
        }
        Some(piece)
    }
}

/// The credit that a message takes.
pub(super) fn cost(message: &Bytes) -> usize {
    message.len() + MESSAGE_OVERHEAD
}

fn cut(rest: &mut Bytes, room: usize) -> Piece {
    if rest.len() <= room {
        Piece { last: true, bytes: mem::take(rest) }
    } else {
        Piece { last: false, bytes: rest.split_to(room) }
    }
}

fn assemble(partial: &mut Vec<u8>, piece: Piece, limit: usize) -> Result<Option<Bytes>, Violation> {
    if partial.len() + piece.bytes.len() > limit {
        return Err(Violation);
    }
    if piece.last && partial.is_empty() {
        return Ok(Some(piece.bytes));
    }
    partial.extend_from_slice(&piece.bytes);
    Ok(piece.last.then(|| mem::take(partial).into()))
}

/// About what a waiting message takes in memory besides its bytes, so that credit bounds empty messages too.
const MESSAGE_OVERHEAD: usize = 64;

/// This much credit is returned at once: well before the sender's lane is congested.
const CREDIT_BATCH: usize = HIGH_MARK / 8;

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_small_message_does_not_wait_behind_a_large_one() {
        let mut lanes = Lanes::default();
        assert!(lanes.push(1, vec![0; 1 << 20].into()) && lanes.push(2, vec![0; 10].into()));
        let frames = [lanes.fill(1000, false), lanes.fill(1000, false)].concat();
        assert!(frames.iter().any(|frame| matches!(frame, Frame::Message { lane: 2, piece } if piece.last)));
    }

    #[test]
    fn a_full_lane_refuses_and_others_do_not() {
        let mut lanes = Lanes::default();
        let message = Bytes::from(vec![0; 1 << 20]);
        let accepted = (0..1000).take_while(|_| lanes.push(1, message.clone())).count();
        assert_eq!(accepted, MAX_BACKLOG / cost(&message));
        assert!(lanes.push(2, message));
    }

    #[test]
    fn unearned_credit_and_an_endless_state_are_violations() {
        let mut lanes = Lanes::default();
        assert!(lanes.push(1, Bytes::new()));
        assert!(lanes.accept(Frame::Credit { lane: 1, bytes: 1 }).is_err());
        assert!(lanes.accept(Frame::Credit { lane: 2, bytes: 1 }).is_err());
        let piece = Frame::State(Piece { last: false, bytes: vec![0; MAX_STATE].into() });
        assert!(lanes.accept(piece.clone()).is_ok());
        assert!(lanes.accept(piece).is_err());
    }
}
