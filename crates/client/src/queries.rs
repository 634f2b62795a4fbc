//! The moving queries, and what each has received, from one connection to the next.

use std::collections::{BTreeMap, VecDeque};

use throng_link::limits::{MAX_QUERIES, QUERY_WINDOW};
use throng_link::{self as link, Mark, Query, Request, Route, WireError};

use crate::{Answer, Finding, Switch};

#[derive(Default)]
pub(crate) struct Queries {
    open: BTreeMap<u64, Open>,
    /// Those that this connection was told of, and that have been dropped since.
    cancelled: Vec<u64>,
    last_number: u64,
}

#[derive(Default)]
struct Open {
    /// With the bookmark and the mark of the last answer that has arrived.
    query: Query,
    switch: Option<Switch>,
    /// By frame, and none is empty.
    waiting: VecDeque<VecDeque<Answer>>,
    end: Option<String>,
    /// What this connection knows.
    is_told: bool,
    is_rerouted: bool,
    credit: usize,
}

impl Queries {
    pub fn add(&mut self, query: Query) -> Result<u64, String> {
        if self.open.len() >= MAX_QUERIES {
            return Err(format!("a client may have {MAX_QUERIES} at once"));
        }
        self.last_number += 1;
        self.open.insert(self.last_number, Open { query, ..Open::default() });
        Ok(self.last_number)
    }

    pub fn reroute(&mut self, number: u64, route: Route) {
        if let Some(open) = self.open.get_mut(&number) {
            (open.query.route, open.is_rerouted) = (route, open.is_told);
        }
    }

    pub fn cancel(&mut self, number: u64) {
        self.cancelled.extend(self.open.remove(&number).filter(|open| open.is_told).map(|_| number));
    }

    /// Each still gives what it has.
    pub fn end(&mut self, why: &str) {
        self.open.values_mut().for_each(|open| _ = open.end.get_or_insert_with(|| why.to_owned()));
    }

    /// The connection has ended.
    pub fn rewind(&mut self) {
        self.cancelled.clear();
        self.open.values_mut().for_each(|open| (open.is_told, open.is_rerouted, open.credit) = (false, false, 0));
    }

    pub fn due_requests(&mut self) -> Vec<(u64, Request)> {
        let mut due = Vec::from_iter(self.cancelled.drain(..).map(|number| (number, Request::Cancel)));
        for (&number, open) in self.open.iter_mut().filter(|(_, open)| open.end.is_none()) {
            if !std::mem::replace(&mut open.is_told, true) {
                due.push((number, Request::Query(open.query.clone().into())));
            }
            if std::mem::take(&mut open.is_rerouted) {
                due.push((number, Request::Route(open.query.route.clone())));
            }
            let room = QUERY_WINDOW - open.waiting.len() - open.credit;
            if room >= QUERY_WINDOW / 2 {
                open.credit += room;
                due.push((number, Request::Credit(room as u64)));
            }
        }
        due
    }

    pub fn arrive(&mut self, number: u64, answer: link::Answer) -> Result<(), WireError> {
        let Some(open) = self.open.get_mut(&number).filter(|open| open.end.is_none()) else { return Ok(()) };
        if !matches!(answer, link::Answer::End(_)) {
            open.credit = open.credit.checked_sub(1).ok_or(WireError::Unasked)?;
        }
        let answers = match answer {
            link::Answer::Switch(switch) => {
                let told = open.switch.insert(Switch::of(&switch)).clone();
                (open.query.mark, open.query.bookmark) = (Mark { time: switch.from, count: 0 }, switch.bookmark);
                VecDeque::from([Answer::Switch(told)])
            }
            link::Answer::Results(events) => {
                let Switch { region, history, .. } = open.switch.as_ref().ok_or(WireError::Unasked)?;
                let events = events.iter().map(|event| event.event()).inspect(|event| open.query.mark.pass(event.time));
                events
                    .map(|event| Answer::Result(Finding { event, region: *region, history: history.clone() }))
                    .collect()
            }
            link::Answer::Warning(text) => VecDeque::from([Answer::Warning(text)]),
            link::Answer::End(why) => {
                open.end = Some(why);
                VecDeque::new()
            }
        };
        open.waiting.extend(Some(answers).filter(|answers| !answers.is_empty()));
        Ok(())
    }

    pub fn take(&mut self, number: u64) -> Option<Result<Answer, String>> {
        let open = self.open.get_mut(&number)?;
        let answer = open.waiting.front_mut().and_then(VecDeque::pop_front);
        open.waiting.pop_front_if(|frame| frame.is_empty());
        answer.map(Ok).or_else(|| open.end.clone().map(Err))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn credit_follows_what_the_application_takes_across_connections() {
        let mut queries = Queries::default();
        let number = queries.add(Query::default()).unwrap();
        let (query, warning) = (Request::Query(Box::default()), || link::Answer::Warning("w".into()));
        assert_eq!(queries.due_requests(), [(number, query.clone()), (number, Request::Credit(8))]);
        (0..QUERY_WINDOW).for_each(|_| queries.arrive(number, warning()).unwrap());
        assert_eq!(queries.arrive(number, warning()), Err(WireError::Unasked));
        queries.rewind();
        assert_eq!(queries.due_requests(), [(number, query)]);
        (0..5).for_each(|_| assert_eq!(queries.take(number), Some(Ok(Answer::Warning("w".into())))));
        assert_eq!(queries.due_requests(), [(number, Request::Credit(5))]);
        queries.arrive(number, link::Answer::End("no".into())).unwrap();
        assert_eq!([0; 4].map(|_| queries.take(number).unwrap().is_ok()), [true, true, true, false]);
        queries.cancel(number);
        assert_eq!(queries.due_requests(), [(number, Request::Cancel)]);
    }
}
