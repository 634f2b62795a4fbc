use std::collections::VecDeque;

use throng_engine::Message;
use throng_model::Time;

use crate::Slice;
use crate::wire::SliceLoad;

/// Measures what one slice has lately cost, and where among its codes the cost lay.
pub struct Meter {
    /// Oldest first. The last is being filled.
    periods: VecDeque<Period>,
    /// For choosing samples.
    dice: u64,
}

struct Period {
    began: Time,
    micros: u64,
    messages: u64,
    /// Codes, each with the number of messages that it stands for.
    samples: Vec<(u64, f32)>,
}

impl Meter {
    pub fn new(now: Time) -> Self {
        Meter { periods: [Period::new(now)].into(), dice: 0 }
    }

    /// Of the period that is being filled.
    pub fn messages(&self) -> u64 {
        self.periods.back().map_or(0, |period| period.messages)
    }

    /// Counts one step of the slice.
    pub fn add(&mut self, slice: &Slice, messages: &[Message], micros: u64) {
        let Some(period) = self.periods.back_mut() else { return };
        period.micros += micros;
        period.messages += messages.len() as u64;
        let count = messages.len().min(if period.samples.len() < MAX_SAMPLES { SAMPLES_PER_STEP } else { 1 });
        for stretch in
            (0..count).map(|part| &messages[part * messages.len() / count..(part + 1) * messages.len() / count])
        {
            self.dice = self.dice.wrapping_add(0x9E37_79B9_7F4A_7C15);
            let chosen = &stretch[((u128::from(self.dice) * stretch.len() as u128) >> 64) as usize];
            period.samples.extend(slice.router.code(slice.id, chosen).map(|code| (code, stretch.len() as f32)));
        }
    }

    /// Ends a period, with its share of the time that went to carrying messages.
    pub fn turn(&mut self, now: Time, overhead: u64) {
        self.periods.back_mut().into_iter().for_each(|period| period.micros += overhead);
        self.periods.push_back(Period::new(now));
        if self.periods.len() > PERIODS + 1 {
            self.periods.pop_front();
        }
    }

    /// None until it has measured for long enough.
    pub fn reading(&self, slice: &Slice, with_codes: bool) -> Option<SliceLoad> {
        let whole = self.periods.range(..self.periods.len() - 1);
        let millis = (self.periods.back()?.began - self.periods.front()?.began).max(1) as u64;
        let load = (whole.clone().map(|period| period.micros).sum::<u64>() * 1_000 / millis).try_into().ok()?;
        let codes = if with_codes { self.codes() } else { Vec::new() };
        (whole.len() >= PERIODS).then_some(SliceLoad { slice: slice.id, load, codes })
    }

    fn codes(&self) -> Vec<u64> {
        let mut samples: Vec<_> = self.periods.iter().flat_map(|period| &period.samples).collect();
        samples.sort_unstable_by_key(|(code, _)| *code);
        let share = samples.iter().map(|(_, weight)| f64::from(*weight)).sum::<f64>() / CODES as f64;
        let (mut codes, mut below) = (Vec::new(), 0.0);
        for &(code, weight) in samples {
            below += f64::from(weight);
            codes.resize(((below / share).round() as usize).max(codes.len()), code);
        }
        codes
    }
}

impl Period {
    fn new(began: Time) -> Self {
        Period { began, micros: 0, messages: 0, samples: Vec::new() }
    }
}

/// Of half a second each. They cover several firings of a rule that reports each second.
const PERIODS: usize = 6;

const SAMPLES_PER_STEP: usize = 32;

/// In one period, past which a step gives only one.
const MAX_SAMPLES: usize = 1_024;

/// A cut can be placed to within a hundredth of a slice's load.
const CODES: usize = 128;
