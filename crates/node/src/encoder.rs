//! The thread that encodes the states of slices. It gives way to the slices themselves.

use std::sync::mpsc;

use throng_history::give_way;
use throng_member::encode;
use throng_slicing::Saved;
use tokio::sync::oneshot;

/// It skips the states whose bytes nobody waits for any more, so those of abandoned cuts do not pile up.
pub struct Encoder(mpsc::Sender<Job>);

type Job = (Box<Saved>, oneshot::Sender<Vec<u8>>);

impl Encoder {
    pub fn start() -> Self {
        let (states, taken) = mpsc::channel::<Job>();
        std::thread::spawn(move || {
            give_way();
            for (state, answer) in taken.into_iter().filter(|(_, answer)| !answer.is_closed()) {
                let _ = answer.send(encode(&state));
            }
        });
        Encoder(states)
    }

    pub fn encode(&self, state: Box<Saved>) -> oneshot::Receiver<Vec<u8>> {
        let (answer, bytes) = oneshot::channel();
        let _ = self.0.send((state, answer));
        bytes
    }
}
