//! The thread that encodes the states of slices. It gives way to the slices themselves.

use std::sync::mpsc;

use throng_history::give_way;
use throng_member::encode;
use throng_slicing::Saved;
use tokio::sync::oneshot;

pub struct Encoder(mpsc::Sender<Job<Box<Saved>>>);

type Job<S> = (S, oneshot::Sender<Vec<u8>>);

impl Encoder {
    pub fn start() -> Self {
        let (states, taken) = mpsc::channel();
        std::thread::spawn(move || {
            give_way();
            work_off(taken, |state: Box<Saved>| encode(&state));
        });
        Encoder(states)
    }

    pub fn encode(&self, state: Box<Saved>) -> oneshot::Receiver<Vec<u8>> {
        let (answer, bytes) = oneshot::channel();
        let _ = self.0.send((state, answer));
        bytes
    }
}

/// It skips the states whose bytes nobody waits for any more, so those of abandoned cuts do not pile up.
fn work_off<S>(jobs: impl IntoIterator<Item = Job<S>>, mut encode: impl FnMut(S) -> Vec<u8>) {
    for (state, answer) in jobs.into_iter().filter(|(_, answer)| !answer.is_closed()) {
        let _ = answer.send(encode(state));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_state_that_is_given_up_while_it_waits_is_not_encoded() {
        let [(first, mut wanted), (second, abandoned), (third, mut later)] = [(); 3].map(|()| oneshot::channel());
        let (mut abandoned, mut encoded) = (Some(abandoned), Vec::new());
        work_off([(1, first), (2, second), (3, third)], |state: u8| {
            drop(abandoned.take());
            encoded.push(state);
            vec![state]
        });
        assert_eq!(encoded, [1, 3]);
        assert_eq!([wanted.try_recv(), later.try_recv()], [Ok(vec![1]), Ok(vec![3])]);
    }
}
