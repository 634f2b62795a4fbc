//! What one client has been told: it gets each graph's results up to the switch, as fast as it takes them.

use throng_link::limits::QUERY_WINDOW;
use throng_link::{Answer, EncodedEvent, Mark, Switch};
use throng_model::Time;
use throng_slicing::wire::{Cursor, Demand};

/// The results wait at the graph's node, which is asked for more only while the client has credit.
#[derive(Default)]
pub struct Stream {
    pub answers: Vec<Answer>,
    credit: usize,
    leg: Option<Leg>,
    /// The latest switch that the client has yet to hear of, and its graph.
    next: Option<(u64, Switch)>,
    /// The latest that has not been told, and the last that has.
    warning: Option<String>,
    warned: String,
}

/// The results of one graph.
struct Leg {
    /// None if the rest cannot be had.
    graph: Option<u64>,
    mark: Mark,
    /// The client has all before this.
    given: Time,
    /// Where the user left it, or it stopped.
    end: Time,
    /// The demand that is under way.
    reading: Option<Demand>,
}

impl Stream {
    /// Goes on where another connection left off.
    pub fn resume(&mut self, graph: Option<u64>, mark: Mark) {
        self.leg = Some(Leg { graph, mark, given: mark.time, end: Time::MAX, reading: None });
    }

    pub fn credit(&mut self, answers: u64) {
        self.credit = (self.credit as u64).saturating_add(answers).min(QUERY_WINDOW as u64) as usize;
    }

    pub fn graph(&self) -> Option<u64> {
        self.leg.as_ref()?.graph
    }

    pub fn needs(&self, graph: u64) -> bool {
        self.graph() == Some(graph) || self.next.as_ref().is_some_and(|(next, _)| *next == graph)
    }

    /// A switch that the client has not heard of is overtaken. The end of the graph before stays where it was.
    pub fn switch(&mut self, graph: u64, switch: Switch) {
        self.leg.iter_mut().for_each(|leg| leg.end = leg.end.min(switch.live_from));
        self.next = Some((graph, switch));
    }

    pub fn stop(&mut self, graph: u64, at: Time) {
        self.leg.iter_mut().filter(|leg| leg.graph == Some(graph)).for_each(|leg| leg.end = leg.end.min(at));
    }

    /// The graph's further results cannot be had.
    pub fn abandon(&mut self, graph: u64) {
        self.next.take_if(|(next, _)| *next == graph);
        self.leg.iter_mut().for_each(|leg| _ = leg.graph.take_if(|own| *own == graph));
    }

    /// The graph has a new node, which knows of no demand.
    pub fn reread(&mut self, graph: u64) {
        self.leg.iter_mut().filter(|leg| leg.graph == Some(graph)).for_each(|leg| leg.reading = None);
    }

    pub fn warn(&mut self, text: &str) {
        if !text.is_empty() && text != self.warned {
            self.warning = Some(text.to_owned());
        }
    }

    /// What is not the next, or finds no credit, is asked for again.
    pub fn take(&mut self, graph: u64, after: Cursor, events: &[Vec<u8>], until: Time) {
        let Some(leg) = self.leg.as_mut().filter(|leg| leg.graph == Some(graph) && leg.cursor() == after) else {
            return;
        };
        leg.reading = None;
        let Ok(events) = events.iter().map(|bytes| EncodedEvent::from_bytes(bytes)).collect::<Result<Vec<_>, _>>()
        else {
            return;
        };
        if !events.is_empty() {
            let Some(credit) = self.credit.checked_sub(1) else { return };
            events.iter().for_each(|event| leg.mark.pass(event.time()));
            self.credit = credit;
            self.answers.push(Answer::Results(events));
        }
        leg.given = leg.given.max(until);
    }

    /// Tells what is due, and gives the demand to make for the present graph.
    pub fn advance(&mut self) -> Option<Demand> {
        if let Some(text) = self.warning.take_if(|_| self.credit > 0) {
            (self.credit, self.warned) = (self.credit - 1, text.clone());
            self.answers.push(Answer::Warning(text));
        }
        let is_done = self.leg.as_ref().is_none_or(Leg::is_done);
        if let Some((graph, switch)) = self.next.take_if(|_| is_done && self.credit > 0) {
            let previous_until = self.leg.as_ref().map(|leg| leg.given);
            self.resume(Some(graph), Mark { time: switch.from, count: 0 });
            (self.credit, self.warned) = (self.credit - 1, String::new());
            self.answers.push(Answer::Switch(Switch { previous_until, ..switch }));
        }
        let leg = self.leg.as_mut().filter(|leg| self.credit > 0 && !leg.is_done())?;
        let demand = Demand::Read { after: leg.cursor(), until: leg.end() };
        (leg.reading.replace(demand.clone()).as_ref() != Some(&demand)).then_some(demand)
    }
}

impl Leg {
    fn cursor(&self) -> Cursor {
        Cursor { time: self.mark.time, count: self.mark.count }
    }

    /// An instant that has begun is given whole.
    fn end(&self) -> Time {
        self.end.max(self.mark.time.saturating_add(Time::from(self.mark.count > 0)))
    }

    fn is_done(&self) -> bool {
        self.graph.is_none() || self.given >= self.end()
    }
}

#[cfg(test)]
mod tests {
    use throng_link::Event;

    use super::*;

    fn switch(live_from: Time) -> Switch {
        let (lat, lon, radius, completeness, effectiveness, delay, prepared, bookmark) = Default::default();
        Switch {
            lat,
            lon,
            radius,
            from: 0,
            live_from,
            previous_until: None,
            completeness,
            effectiveness,
            delay,
            prepared,
            bookmark,
        }
    }

    #[test]
    fn a_slow_client_gets_the_rest_of_its_graph_once_and_then_the_latest_switch() {
        let event = |time| EncodedEvent::new(&Event::new("T", time, [])).unwrap();
        let bytes = |time| [event(time).as_bytes().to_vec()];
        let after = |time, count| Cursor { time, count };
        let mut stream = Stream::default();
        stream.switch(1, switch(5));
        assert_eq!((stream.advance(), stream.answers.len()), (None, 0));
        stream.credit(2);
        assert_eq!(stream.advance(), Some(Demand::Read { after: after(0, 0), until: Time::MAX }));
        assert_eq!(stream.advance(), None);

        // The reply to the first demand crosses the second, and begins an instant beyond the switch.
        stream.switch(2, switch(10));
        assert_eq!(stream.advance(), Some(Demand::Read { after: after(0, 0), until: 10 }));
        stream.take(1, after(0, 0), &bytes(12), 12);
        stream.switch(3, switch(20));
        assert!(stream.advance().is_none() && stream.needs(1) && !stream.needs(2));
        stream.credit(u64::MAX);
        stream.take(1, after(0, 0), &[], 10);
        stream.take(1, after(0, 0), &bytes(12), 12);
        assert_eq!(stream.advance(), Some(Demand::Read { after: after(12, 1), until: 13 }));
        stream.take(1, after(12, 1), &bytes(12), 13);
        assert!(stream.advance().is_some() && !stream.needs(1));

        let (results, last) = (Answer::Results(vec![event(12)]), Switch { previous_until: Some(13), ..switch(20) });
        assert_eq!(stream.answers, [Answer::Switch(switch(5)), results.clone(), results, Answer::Switch(last)]);
    }
}
