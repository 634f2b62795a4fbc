use serde_json::{Value, json};

use crate::plays::PLAYS;
use crate::stage::Stage;

/// The input for one network of the library, with the episodes that were planted in it.
#[derive(Default)]
pub struct Scenario {
    /// What happens, in a sentence.
    pub story: &'static str,
    /// In order of time.
    pub events: Vec<Event>,
    /// No result is due after this.
    pub end: i64,
    /// With `throng.toml`, the files of a repository that runs the network, each by its path there.
    pub repository: Vec<(String, String)>,
    /// Each episode has the `type` of its result, which is due `from` one time `to` another.
    pub truth: Vec<Value>,
}

pub struct Event {
    pub kind: &'static str,
    pub time: i64,
    /// An object, without `ts`.
    pub fields: Value,
}

#[derive(Clone, Copy, Debug)]
pub struct Terms {
    pub seed: u64,
    /// In epoch milliseconds.
    pub start: i64,
    /// The radius, in metres, that holds 68 % of satellite fixes.
    pub noise: f64,
    /// The share of reports that are lost.
    pub loss: f64,
}

/// The networks that have a scenario.
pub fn names() -> impl Iterator<Item = &'static str> {
    PLAYS.iter().map(|(name, _)| *name)
}

impl Scenario {
    pub fn new(network: &str, terms: Terms) -> Option<Scenario> {
        let (_, play) = PLAYS.iter().find(|(name, _)| *name == network)?;
        let mut stage = Stage::new(network, terms);
        play(&mut stage);
        Some(stage.finish())
    }

    /// The repository, with `input.jsonl` for `run`, and `truth.jsonl`.
    pub fn files(&self) -> Vec<(String, String)> {
        let line = |event: &Event| {
            let mut line = event.fields.clone();
            (line["type"], line["ts"]) = (event.kind.into(), event.time.into());
            format!("{line}\n")
        };
        let input = self.events.iter().map(line).chain([format!("{}\n", json!({"ts": self.end}))]).collect();
        let truth = self.truth.iter().map(|episode| format!("{episode}\n")).collect();
        self.repository.iter().cloned().chain([("input.jsonl".into(), input), ("truth.jsonl".into(), truth)]).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_follows_from_its_seed_and_plants_episodes_before_its_end() {
        for name in names() {
            let made = |seed| Scenario::new(name, Terms { seed, start: 1_700_000_000_000, noise: 5.0, loss: 0.05 });
            let [first, again, other] = [1, 1, 2].map(|seed| made(seed).unwrap());
            assert!(first.files() == again.files() && first.files() != other.files(), "{name}");
            assert!(first.events.is_sorted_by_key(|event| event.time) && !first.story.is_empty(), "{name}");
            assert!(!first.truth.is_empty(), "{name}");
            assert!(first.truth.iter().all(|episode| episode["to"].as_i64().unwrap() <= first.end), "{name}");
        }
    }
}
