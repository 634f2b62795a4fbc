use throng_store::history::{Event, Key, decode_page, sort};

use crate::Error;
use crate::keeper::{Answer, Question};
use crate::local::{Cursor, Request};
use crate::remote::Remote;

/// Gives the events of all data folders in the one order, each once, some at a time. A batch may be empty, so that its
/// reader is never kept from noticing that it should stop.
pub struct Scan {
    /// Why events may be missing: parts that are unreachable or damaged. It grows as the scan goes on.
    pub missing: Vec<String>,
    parts: Vec<Part>,
}

struct Part {
    /// None at its end.
    source: Option<Source>,
    events: Vec<Event>,
}

enum Source {
    Here(Box<Cursor>),
    There(Remote, Box<Question>),
}

impl Scan {
    pub(crate) fn new(here: Cursor, remotes: Vec<Remote>, request: &Request, missing: Vec<String>) -> Self {
        let first = || Box::new(Question::Read { scan: rand::random(), request: request.clone(), after: None });
        let sources =
            remotes.into_iter().map(|remote| Source::There(remote, first())).chain([Source::Here(here.into())]);
        Scan { missing, parts: sources.map(|source| Part { source: Some(source), events: Vec::new() }).collect() }
    }

    /// The hosts work at the same time.
    fn refill(&mut self) -> Result<(), Error> {
        let mut empty = self.parts.iter_mut().filter(|part| part.events.is_empty() && part.source.is_some());
        let last = empty.next_back();
        let complaints = std::thread::scope(|scope| {
            let others: Vec<_> = empty.map(|part| scope.spawn(|| part.refill())).collect();
            let own = last.map(Part::refill);
            let others =
                others.into_iter().map(|other| other.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
            others.chain(own).collect::<Result<Vec<_>, _>>()
        })?;
        for complaint in complaints.into_iter().flatten() {
            self.missing.extend((!self.missing.contains(&complaint)).then_some(complaint));
        }
        Ok(())
    }
}

impl Iterator for Scan {
    type Item = Result<Vec<Event>, Error>;

    fn next(&mut self) -> Option<Self::Item> {
        self.parts.retain(|part| part.source.is_some() || !part.events.is_empty());
        self.parts.first()?;
        if let Err(error) = self.refill() {
            self.parts.clear();
            return Some(Err(error));
        }
        let unfinished = self.parts.iter().filter(|part| part.source.is_some());
        let bound: Option<Option<Key>> = unfinished.map(|part| part.events.last().map(Event::key)).min();
        let (mut events, mut givers) = (Vec::new(), 0);
        for part in &mut self.parts {
            let later = part
                .events
                .split_off(part.events.partition_point(|it| bound.is_none_or(|bound| Some(it.key()) <= bound)));
            let mut given = std::mem::replace(&mut part.events, later);
            givers += usize::from(!given.is_empty());
            if events.is_empty() { events = given } else { events.append(&mut given) }
        }
        if givers > 1 {
            sort(&mut events);
        }
        Some(Ok(events))
    }
}

impl Part {
    /// Gives its complaints. Another host's failure only ends its part.
    fn refill(&mut self) -> Result<Vec<String>, Error> {
        let (events, is_last, complaints) = match &mut self.source {
            None => return Ok(Vec::new()),
            Some(Source::Here(cursor)) => (cursor.read()?.unwrap_or_default(), cursor.is_done(), cursor.damage.clone()),
            Some(Source::There(remote, question)) => match remote.ask(question) {
                Ok(Answer::Events { page, is_last, damage }) if let Some(mut events) = decode_page(&page) => {
                    sort(&mut events);
                    if let Question::Read { after, .. } = &mut **question {
                        *after = events.last().map(Event::key).or(*after);
                    }
                    (events, is_last, damage.iter().map(|damage| remote.blame(damage)).collect())
                }
                Ok(_) => (Vec::new(), true, vec![format!("{} gave an unreadable answer", remote.name.escape_debug())]),
                Err(complaint) => (Vec::new(), true, vec![complaint]),
            },
        };
        self.events = events;
        self.source.take_if(|_| is_last);
        Ok(complaints)
    }
}
