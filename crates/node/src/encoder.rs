//! The thread that encodes the states of slices. It gives way to the slices themselves.

use std::sync::mpsc;

use throng_history::give_way;
use throng_member::encode;
use throng_slicing::Saved;
use tokio::sync::oneshot;

/// At most one state of each slice waits for it, as no cut is named before the last has ended.
pub struct Encoder(mpsc::Sender<(Box<Saved>, oneshot::Sender<Vec<u8>>)>);

impl Encoder {
    pub fn start() -> Self {
        let (states, taken) = mpsc::channel();
        let encoder = Encoder(states);
        std::thread::spawn(move || {
            give_way();
            for (state, answer) in taken {
                let _ = answer.send(encode(&state));
            }
        });
        encoder
    }

    pub fn encode(&self, state: Box<Saved>) -> oneshot::Receiver<Vec<u8>> {
        let (answer, bytes) = oneshot::channel();
        let _ = self.0.send((state, answer));
        bytes
    }
}
