use std::collections::{BTreeMap, VecDeque};

use throng_model::{Root, Time};

/// Whether each recent event was on time, so that a retry gets the verdict of its first try.
#[derive(Default)]
pub struct Verdicts {
    /// By the root of the first event.
    runs: BTreeMap<Root, Run>,
    /// The same, oldest first, each with the watermark at which it began.
    by_age: VecDeque<(Time, Root)>,
    /// The run that was last added to. Its count in `runs` is out of date.
    growing: Option<Growing>,
}

/// Events of one origin that follow each other, and have one verdict.
#[derive(Clone, Copy)]
struct Run {
    count: u64,
    on_time: bool,
}

struct Growing {
    first: Root,
    run: Run,
    /// Where the next run begins.
    next: Option<Root>,
}

impl Verdicts {
    pub fn recall(&self, root: Root) -> Option<bool> {
        let (first, run) = match &self.growing {
            Some(growing) if growing.may_hold(root) => (&growing.first, &growing.run),
            _ => self.runs.range(..=root).next_back()?,
        };
        (first.origin == root.origin && root.sequence - first.sequence < run.count).then_some(run.on_time)
    }

    /// `firsts` gathers the runs that may be withdrawn together. Only the last of those grows.
    pub fn add(&mut self, root: Root, on_time: bool, watermark: Time, firsts: &mut Vec<Root>) {
        if let Some(Growing { first, run, .. }) = self.growing.as_mut().filter(|growing| growing.may_hold(root))
            && firsts.last() == Some(first)
            && (first.origin, run.on_time) == (root.origin, on_time)
            && root.sequence - first.sequence == run.count
        {
            return run.count += 1;
        }
        self.by_age.push_back((watermark, root));
        self.forget_before(Time::MIN);
        let run = Run { count: 1, on_time };
        firsts.push(root);
        self.runs.insert(root, run);
        self.growing = Some(Growing { first: root, run, next: self.runs.range(root..).nth(1).map(|(next, _)| *next) });
    }

    pub fn withdraw(&mut self, firsts: impl Iterator<Item = Root>) {
        self.settle();
        firsts.for_each(|first| _ = self.runs.remove(&first));
    }

    pub fn forget_before(&mut self, time: Time) {
        self.settle();
        while let Some(&(came, first)) = self.by_age.front()
            && (came < time || self.by_age.len() > MAX_RUNS)
        {
            self.runs.remove(&first);
            self.by_age.pop_front();
        }
    }

    fn settle(&mut self) {
        self.runs.extend(self.growing.take().map(|growing| (growing.first, growing.run)));
    }
}

impl Growing {
    fn may_hold(&self, root: Root) -> bool {
        self.first <= root && self.next.is_none_or(|next| root < next)
    }
}

/// A later retry counts as late.
const MAX_RUNS: usize = 1_000_000;

#[cfg(test)]
mod tests {
    use rand::{RngExt, SeedableRng};
    use rand_chacha::ChaCha8Rng;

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

    #[test]
    fn it_recalls_what_a_plain_map_does() {
        let mut rng = ChaCha8Rng::seed_from_u64(1);
        let (mut verdicts, mut firsts, mut plain) = (Verdicts::default(), Vec::new(), BTreeMap::new());
        for _ in 0..2_000 {
            let (origin, first, on_time) = (rng.random_range(0..4), rng.random_range(0..3_000), rng.random());
            for root in (first..first + rng.random_range(1..12)).map(|sequence| Root { origin, sequence }) {
                assert_eq!(verdicts.recall(root), plain.get(&root).copied());
                plain.entry(root).or_insert_with(|| {
                    verdicts.add(root, on_time, 0, &mut firsts);
                    on_time
                });
            }
        }
    }
}
