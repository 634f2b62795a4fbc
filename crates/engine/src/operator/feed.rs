//! One source of a statement: its filter, its window, and what finds matches in it.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use throng_epl::{Origin, Source};
use throng_model::{Row, Time, Value};

use super::scene::Scene;
use super::{Arrival, Changes, Clock, Entry, Indexes, Window};
use crate::eval::Env;
use crate::pattern::Matcher;
use crate::plan::{Finder, Step};
use crate::recognize::{Folder, Recognizer};
use crate::state::Share;

#[derive(Clone, Serialize, Deserialize)]
pub struct Feed {
    pub window: Window,
    pub matcher: Option<Box<Matcher>>,
    pub recognizer: Option<Box<Recognizer>>,
    pub folder: Option<Box<Folder>>,
    /// The last events, the last first, if `prior` reads them.
    priors: Option<Row>,
    #[serde(skip)]
    pub indexes: Indexes,
}

impl Feed {
    pub fn new(scene: &Scene, number: usize) -> Self {
        let (step, source) = (scene.step, &scene.step.statement.sources[number]);
        let matcher = match &step.finders[number] {
            Finder::Pattern(plan) => Some(Box::new(Matcher::new(plan, scene.moment()))),
            _ => None,
        };
        Feed {
            window: Window::new(&source.window, scene.now),
            matcher,
            recognizer: matches!(step.finders[number], Finder::Recognize(_)).then(Box::default),
            folder: matches!(step.finders[number], Finder::Fold(_)).then(Box::default),
            priors: None,
            indexes: Indexes::new(step.filings(number)),
        }
    }

    /// Takes an event that has passed the filter, or a match of the source's pattern.
    #[inline]
    pub fn insert(&mut self, source: &Source, entry: &Arc<Entry>, clock: Clock, changes: &mut Changes) {
        if source.priors == 0 || source.recognize.is_some() {
            return self.window.insert(&source.window, entry, clock, changes);
        }
        let entry = self.with_priors(source, entry);
        self.window.insert(&source.window, &entry, clock, changes);
    }

    pub fn with_priors(&mut self, source: &Source, entry: &Entry) -> Arc<Entry> {
        let earlier = self.priors.iter().flat_map(|priors| priors.iter().cloned());
        let priors: Vec<_> = [Value::Row(entry.row.clone())].into_iter().chain(earlier).take(source.priors).collect();
        Arc::new(Entry { priors: self.priors.replace(Row::new(priors)), ..entry.clone() })
    }

    #[inline]
    pub fn due(&self, source: &Source) -> Option<Time> {
        let found = match (&self.matcher, &self.recognizer) {
            (Some(matcher), _) => matcher.due(),
            (_, Some(recognizer)) => recognizer.due(),
            _ => None,
        };
        earlier(self.window.due(&source.window), found)
    }

    pub fn is_idle(&self, source: &Source) -> bool {
        self.window.is_idle(&source.window)
            && self.priors.is_none()
            && self.matcher.as_ref().is_none_or(|matcher| matcher.is_idle())
            && self.recognizer.as_ref().is_none_or(|recognizer| recognizer.is_idle())
            && self.folder.as_ref().is_none_or(|folder| folder.is_idle())
    }

    pub fn merge(&mut self, finder: &Finder, other: Feed) {
        self.window.merge(other.window);
        if let (Finder::Pattern(plan), Some(matcher), Some(theirs)) = (finder, &mut self.matcher, other.matcher) {
            matcher.merge(plan, *theirs);
        }
        if let Some((recognizer, theirs)) = self.recognizer.as_mut().zip(other.recognizer) {
            recognizer.merge(*theirs);
        }
        self.folder.iter_mut().zip(other.folder).for_each(|(folder, theirs)| folder.merge(*theirs));
    }

    pub fn retain(&mut self, step: &Step, number: usize, share: Share) {
        let source = &step.statement.sources[number];
        self.window.retain(&source.window, &|row| share.keeps(step, number, row));
        self.indexes = Indexes::over(step.filings(number), &self.window.visible(&source.window));
        if let (Finder::Pattern(plan), Origin::Pattern(pattern), Some(matcher)) =
            (&step.finders[number], &source.origin, &mut self.matcher)
        {
            matcher.retain(plan, &|atom, row| match share.area {
                Some(area) => area.owns(step.position(0, row)),
                None => share.has_event(pattern.atoms[atom].stream, row),
            });
        }
        if let Some(recognizer) = &mut self.recognizer {
            recognizer.retain(&|row| share.keeps(step, number, row));
        }
        self.folder.iter_mut().for_each(|folder| folder.retain(&|row| share.keeps(step, number, row)));
    }
}

/// The events of an arrival that pass a source's filter.
#[inline]
pub fn admitted<'a>(
    scene: &'a Scene,
    source: &'a Source,
    arrival: &'a Arrival,
) -> impl Iterator<Item = &'a Arc<Entry>> {
    let passes = |row: &Row| Env::at(row, scene.moment()).holds(&source.filter);
    // No entry is made of an event that nobody keeps.
    let entered = if arrival.row().is_none_or(passes) { arrival.entered() } else { &[] };
    entered.iter().filter(move |entry| arrival.row().is_some() || passes(&entry.row))
}

#[inline]
pub fn earlier(a: Option<Time>, b: Option<Time>) -> Option<Time> {
    a.zip(b).map(|(a, b)| a.min(b)).or(a).or(b)
}
