use std::collections::{BTreeMap, VecDeque};

use throng_model::{Root, Time};

/// Whether each recent event was on time, so that a retry gets the verdict of its first try.
#[derive(Default)]
pub struct Verdicts {
    /// By the root of the first event.
    runs: BTreeMap<Root, Run>,
    /// The same, oldest first, each with the watermark at which it began.
    by_age: VecDeque<(Time, Root)>,
}

/// Events of one origin that follow each other, and have one verdict.
#[derive(Clone, Copy)]
struct Run {
    count: u64,
    on_time: bool,
}

impl Verdicts {
    pub fn recall(&self, root: Root) -> Option<bool> {
        let (first, run) = self.runs.range(..=root).next_back()?;
        (first.origin == root.origin && root.sequence - first.sequence < run.count).then_some(run.on_time)
    }

    /// `firsts` gathers the runs that may be withdrawn together. Only the last of those grows.
    pub fn add(&mut self, root: Root, on_time: bool, watermark: Time, firsts: &mut Vec<Root>) {
        if let Some(first) = firsts.last().filter(|first| first.origin == root.origin)
            && let Some(run) = self.runs.get_mut(first)
            && run.on_time == on_time
            && first.sequence.checked_add(run.count) == Some(root.sequence)
        {
            return run.count += 1;
        }
        firsts.push(root);
        self.runs.insert(root, Run { count: 1, on_time });
        self.by_age.push_back((watermark, root));
        self.forget_before(Time::MIN);
    }

    pub fn withdraw(&mut self, firsts: impl Iterator<Item = Root>) {
        firsts.for_each(|first| _ = self.runs.remove(&first));
    }

    pub fn forget_before(&mut self, time: Time) {
        while let Some(&(came, first)) = self.by_age.front()
            && (came < time || self.by_age.len() > MAX_RUNS)
        {
            self.runs.remove(&first);
            self.by_age.pop_front();
        }
    }
}

/// A later retry counts as late.
const MAX_RUNS: usize = 1_000_000;

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_event_of_a_run_is_known_until_that_is_withdrawn_or_old() {
        let (mut verdicts, root) = (Verdicts::default(), |origin, sequence| Root { origin, sequence });
        let (mut written, mut failed) = (Vec::new(), Vec::new());
        for (sequence, on_time) in [(1, true), (2, true), (3, false), (5, false), (u64::MAX, true), (0, true)] {
            verdicts.add(root(7, sequence), on_time, 10, &mut written);
        }
        [6, 7].into_iter().for_each(|sequence| verdicts.add(root(7, sequence), false, 20, &mut failed));
        let known = |verdicts: &Verdicts| {
            let letter =
                |sequence| verdicts.recall(root(7, sequence)).map_or('-', |on_time| if on_time { 'o' } else { 'l' });
            String::from_iter((0..9).map(letter))
        };
        assert_eq!((known(&verdicts), written.len()), ("oool-lll-".into(), 5));
        assert_eq!([root(8, 0), root(6, 1)].map(|other| verdicts.recall(other)), [None; 2]);
        verdicts.withdraw(failed.into_iter());
        assert_eq!(known(&verdicts), "oool-l---");
        verdicts.forget_before(11);
        assert_eq!(known(&verdicts), "---------");
    }
}
