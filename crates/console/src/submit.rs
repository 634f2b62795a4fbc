//! Hands events to a gateway over the bus, and waits for its verdicts.

use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use throng_link::EncodedEvent;
use throng_member::Shell;
use throng_slicing::wire::{MemberId, Note, Verdict};
use tokio::sync::{Notify, Semaphore, oneshot};
use tokio::time::{Instant, sleep, timeout};

use crate::Station;

pub struct Submissions {
    tries: Mutex<Vec<Try>>,
    /// Tells the shell that there is more to send.
    pub news: Notify,
    /// One for each request whose events are in memory.
    pub room: Semaphore,
}

struct Try {
    gateway: MemberId,
    run: u64,
    /// Until it has been sent.
    notes: Vec<Note>,
    reply: oneshot::Sender<Vec<Verdict>>,
}

impl Station {
    /// The same sender and run are the same events to every gateway. So a try can be made again, and a client's own retry
    /// goes to the gateway that remembers the first.
    pub(crate) async fn submit(
        &self,
        sender: &str,
        run: u64,
        events: &[EncodedEvent],
    ) -> Result<Vec<Verdict>, &'static str> {
        let (deadline, mut tries) = (Instant::now() + PATIENCE, 0);
        while Instant::now() < deadline {
            let scene = self.scene();
            let open = scene
                .members
                .iter()
                .filter(|(_, member)| !member.leaving && member.point_of_attachment().is_some_and(|state| state.open));
            let open: Vec<_> = open.map(|(&id, _)| id).collect();
            let Some(turn) = run.wrapping_add(tries).checked_rem(open.len() as u64) else {
                sleep(LOOK_AGAIN).await;
                continue;
            };
            let events = events.iter().map(|event| event.as_bytes().to_vec()).collect();
            let (notes, (reply, verdicts)) =
                (vec![Note::Submit { sender: sender.into(), run, events }], oneshot::channel());
            self.submissions.tries().push(Try { gateway: open[turn as usize], run, notes, reply });
            self.submissions.news.notify_one();
            if let Ok(Ok(verdicts)) = timeout(ONE_TRY, verdicts).await {
                return Ok(verdicts);
            }
            tries += 1;
        }
        Err(match tries {
            0 => "nothing was stored, as no gateway is open; `throng status` shows what runs",
            _ => "no gateway has confirmed it, so it may or may not be stored",
        })
    }
}

impl Submissions {
    /// Sends what the gateways have room for, and passes on the verdicts that have come.
    pub fn carry<R: Send + 'static>(&self, shell: &mut Shell<R>) -> Result<(), throng_bus::Error> {
        let mut tries = self.tries();
        for note in shell.notes.drain(..).filter_map(|(_, notes)| notes).flatten() {
            let Note::Verdicts { run, verdicts } = note else { continue };
            tries.extract_if(.., |one| one.run == run).for_each(|one| _ = one.reply.send(verdicts.clone()));
        }
        tries.retain(|one| !one.reply.is_closed());
        tries.iter_mut().try_for_each(|one| shell.tell(one.gateway, || std::mem::take(&mut one.notes)).map(drop))
    }

    fn tries(&self) -> MutexGuard<'_, Vec<Try>> {
        self.tries.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Default for Submissions {
    fn default() -> Self {
        Submissions { tries: Mutex::default(), news: Notify::new(), room: Semaphore::new(MAX_REQUESTS) }
    }
}

/// That wait for a gateway at one time. A commit takes milliseconds, so these carry many thousands a second.
pub const MAX_REQUESTS: usize = 128;

/// A gateway that has died is missed after this long.
const ONE_TRY: Duration = throng_bus::PEER_TIMEOUT;
const PATIENCE: Duration = Duration::from_secs(10);
const LOOK_AGAIN: Duration = Duration::from_millis(100);
