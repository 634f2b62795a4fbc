//! From events and timers to what enters and leaves a statement's sources.

use throng_epl::Origin;
use throng_model::{Rank, Row, Time};

use crate::Overflow;
use crate::eval::Env;
use crate::operator::feed::{Feed, admitted};
use crate::operator::{Arrival, Entry, Match, arrange};
use crate::output::{Fired, Output};
use crate::plan::Finder;

use super::{Instance, Turn, project};
use crate::operator::Clock;

/// The parts of a tick, in turn.
#[derive(Clone, Copy)]
pub(super) enum Section {
    Windows,
    Keys,
    Matches,
    Release,
}

impl Instance {
    /// An event enters the subqueries, and then all the sources that read its stream at once.
    #[inline]
    pub fn receive(&mut self, turn: &mut Turn, arrival: &Arrival, out: &mut Output) -> Fired {
        let (step, clock) = (turn.step, out.clock());
        if let ([Finder::Fold(plan)], [Feed { folder: Some(folder), .. }]) = (&step.finders[..], &mut self.feeds[..]) {
            let hint = turn.scratch.hints.take();
            let (scene, filter) = (turn.scene(&[], &[], out), &step.statement.sources[0].filter);
            let passes = |(_, row): &(_, &Row)| Env::at(*row, scene.moment()).holds(filter);
            let Some(event) = arrival.event().filter(passes) else { return Ok(false) };
            let mut found = None;
            folder.event(plan, event, hint, scene.moment(), out.limits, &mut found)?;
            return if found.is_none() { Ok(false) } else { self.take_matches(turn, 0, found, clock.seen, out) };
        }
        if let ([Finder::Recognize(plan)], [source], true) =
            (&step.finders[..], &step.statement.sources[..], step.only_recognizes)
        {
            let (scene, mut matches) = (turn.scene(&[], &[], out), Vec::new());
            for (entry, recognizer) in admitted(&scene, source, arrival).zip(&mut self.feeds[0].recognizer) {
                recognizer.update(plan, std::slice::from_ref(entry), &[], scene.moment(), out.limits, &mut matches)?;
            }
            return if matches.is_empty() { Ok(false) } else { self.take_sorted(turn, 0, matches, clock.seen, out) };
        }
        for (number, inner) in self.subqueries.iter_mut().enumerate() {
            inner.receive(&turn.scene(&[], &[], out), number, arrival, turn.area, out)?;
        }
        let (scene, mut found) = (turn.scene(&self.subqueries, &[], out), Vec::new());
        for (number, (source, feed)) in step.statement.sources.iter().zip(&mut self.feeds).enumerate() {
            let changes = &mut turn.scratch.changes[number];
            if let (Finder::Pattern(plan), Some(matcher)) = (&step.finders[number], &mut feed.matcher) {
                let mut matches = Vec::new();
                for entry in arrival.entered() {
                    let owned = turn.area.is_none_or(|area| {
                        !matches!(&source.origin, Origin::Pattern(pattern) if pattern.atoms[0].stream == arrival.stream)
                            || area.owns(step.position(0, &entry.row))
                    });
                    matcher.event(plan, arrival.stream, entry, owned, scene.moment(), out.limits, &mut matches)?;
                }
                found.extend((!matches.is_empty()).then_some((number, matches)));
            }
            if !source.hears(arrival.stream) || scene.leaves_to_past(number, source) {
                continue;
            }
            if arrival.closes() && source.window.is_instant() {
                feed.window.release(&source.window, clock, changes);
            }
            for entry in admitted(&scene, source, arrival) {
                match step.is_in_sight(turn.area, number, &entry.row) {
                    true => feed.insert(source, entry, clock, changes),
                    false => feed.window.displace(&source.window, &entry.row, changes),
                }
                if let (Some(pace), Some(rate), true) = (&mut self.pace, &step.statement.rate, step.lists_filling) {
                    pace.wake(rate, clock.seen);
                }
            }
            arrival.left().iter().for_each(|entry| feed.window.delete(&source.window, entry, changes));
            out.limits.check_window(feed.window.len())?;
        }
        let mut fired = turn.scratch.changes.iter().any(|changes| !changes.is_empty())
            && out.part(|| section(Section::Windows), true, |out| self.update(turn, clock.seen, out))?;
        for (source, matches) in found {
            fired |= self.take_sorted(turn, source, matches, clock.seen, out)?;
        }
        Ok(fired)
    }

    /// Windows expire first, then patterns hear their timers, and last comes the `output` clause.
    pub fn tick(&mut self, turn: &mut Turn, out: &mut Output) -> Fired {
        let (step, now, sources) = (turn.step, out.now, &turn.step.statement.sources);
        for (number, inner) in self.subqueries.iter_mut().enumerate() {
            inner.tick(&turn.scene(&[], &[], out), number);
        }
        for ((source, feed), changes) in sources.iter().zip(&mut self.feeds).zip(&mut turn.scratch.changes) {
            if source.window.group_by.is_empty() {
                feed.window.tick(&source.window, now, changes);
            }
        }
        let mut fired = out.part(|| section(Section::Windows), true, |out| self.update(turn, now - 1, out))?;
        for (number, source) in sources.iter().enumerate().filter(|(_, source)| !source.window.group_by.is_empty()) {
            while let Some(first) =
                self.feeds[number].window.tick(&source.window, now, &mut turn.scratch.changes[number])
            {
                let told = || Rank::new(&[Section::Keys as u8, number as u8], [&first.order]);
                fired |= out.part(told, false, |out| self.update(turn, now - 1, out))?;
            }
        }
        for (number, finder) in step.finders.iter().enumerate() {
            let (scene, feed, mut matches) =
                (turn.scene(&self.subqueries, &[], out), &mut self.feeds[number], Vec::new());
            match (finder, &mut feed.matcher, &mut feed.recognizer) {
                (Finder::Pattern(plan), Some(matcher), _) => {
                    matcher.tick(plan, scene.moment(), out.limits, &mut matches)?
                }
                (Finder::Recognize(plan), _, Some(recognizer)) => recognizer.tick(plan, scene.moment(), &mut matches),
                _ => continue,
            }
            fired |= self.take_matches(turn, number, matches, now - 1, out)?;
        }
        if self.pace.as_mut().is_some_and(|pace| pace.due.take_if(|due| *due <= now).is_some()) {
            fired |= out.part(|| section(Section::Release), true, |out| self.release(turn, out))?;
        }
        Ok(fired)
    }

    /// Each match is a step of its own, but they are arranged together.
    fn take_matches(
        &mut self,
        turn: &mut Turn,
        number: usize,
        matches: impl IntoIterator<Item = Match>,
        seen: Time,
        out: &mut Output,
    ) -> Fired {
        let (source, mut fired, mut matches) =
            (&turn.step.statement.sources[number], false, matches.into_iter().peekable());
        turn.scratch.gathered = (self.pace.is_none() && turn.step.statement.is_arranged()).then(Vec::new);
        while let Some(witness) = matches.peek().map(|next| next.witness.clone()) {
            let told = || Rank::new(&[Section::Matches as u8, number as u8], &witness);
            out.part(told, false, |out| {
                while let Some(Match { row, .. }) = matches.next_if(|next| next.witness == witness) {
                    if turn.step.projects_matches {
                        fired |= project(&turn.scene(&self.subqueries, &[], out), &row, out)?;
                        continue;
                    }
                    let (entry, feed) = (Entry::new(out.stamp(Rank::default), row), &mut self.feeds[number]);
                    let changes = &mut turn.scratch.changes[number];
                    match source.recognize {
                        Some(_) if source.priors > 0 => changes.entered.push(feed.with_priors(source, &entry)),
                        Some(_) => changes.entered.push(entry),
                        None => feed.insert(source, &entry, Clock { now: out.now, seen }, changes),
                    }
                    out.limits.check_window(feed.window.len())?;
                    fired |= self.step(turn, seen, out)?;
                }
                Ok::<_, Overflow>(())
            })?;
        }
        let Some(gathered) = turn.scratch.gathered.take() else { return Ok(fired) };
        Ok(arrange::release(&turn.scene(&self.subqueries, &self.feeds, out), &gathered, out)? || fired)
    }

    /// Acts on what has entered and left the windows.
    #[inline]
    fn update(&mut self, turn: &mut Turn, seen: Time, out: &mut Output) -> Fired {
        let Some(number) = turn.step.recognizing else { return self.step(turn, seen, out) };
        let (scene, changes, mut matches) =
            (turn.scene(&self.subqueries, &[], out), &mut turn.scratch.changes[number], Vec::new());
        if let (Finder::Recognize(plan), Some(recognizer)) =
            (&turn.step.finders[number], &mut self.feeds[number].recognizer)
        {
            changes.sort();
            recognizer.update(plan, &changes.entered, &changes.left, scene.moment(), out.limits, &mut matches)?;
            changes.clear();
        }
        let fired = turn.scratch.changes.len() > 1 && self.step(turn, seen, out)?;
        if matches.is_empty() {
            return Ok(fired);
        }
        Ok(self.take_sorted(turn, number, matches, seen, out)? || fired)
    }

    /// For matches that several events may have ended.
    fn take_sorted(
        &mut self,
        turn: &mut Turn,
        number: usize,
        mut matches: Vec<Match>,
        seen: Time,
        out: &mut Output,
    ) -> Fired {
        matches.sort_by(|a, b| a.witness.cmp(&b.witness));
        self.take_matches(turn, number, matches, seen, out)
    }
}

pub(super) fn section(section: Section) -> Rank {
    Rank::new(&[section as u8], [])
}
