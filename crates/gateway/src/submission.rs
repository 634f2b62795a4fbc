//! Events that another member hands in, as the console does for its HTTP clients.

use throng_link::{Caller, EncodedEvent, Hello, Verdict};
use throng_member::Shell;
use throng_model::Time;
use throng_slicing::wire::{self, MemberId, Note};

use crate::{Gateway, Journal, Owed};

/// Members trust each other, so it asks for no token.
pub fn take<J: Journal>(gateway: &mut Gateway<Owed, J>, from: MemberId, note: Note, now: Time) {
    let Note::Submit { sender, run, events } = note else { return };
    let caller = Caller { hello: Hello { id: sender, run }, grant: None, connection: 0 };
    let events = events.iter().map(|event| EncodedEvent::from_bytes(event)).collect();
    gateway.accept(&caller, 0, events, Owed::Member(from, run), now);
}

/// A member that gets no answer submits again.
pub fn answer<R: Send + 'static>(
    shell: &Shell<R>,
    member: MemberId,
    run: u64,
    verdicts: Vec<Verdict>,
) -> Result<(), throng_bus::Error> {
    let told = |verdict| match verdict {
        Verdict::OnTime => wire::Verdict::OnTime,
        Verdict::Late => wire::Verdict::Late,
        Verdict::Refused(why) => wire::Verdict::Refused(why),
    };
    let mut notes = vec![Note::Verdicts { run, verdicts: verdicts.into_iter().map(told).collect() }];
    shell.tell(member, || std::mem::take(&mut notes)).map(drop)
}
