//! Throng's side of `moving.py`: real pilots on recorded traffic.
//!
//! `moving_driver FIXES REPOSITORY TRIAL...` prints a line of JSON for each trial. `FIXES` has lines of `ts,id,lat,lon`,
//! and the repository's history has the same. A trial is `MODE,RADIUS,SENSITIVITY,QUALITY,GRAPHS,EVERY,PROCESSING`, where
//! one vehicle in `EVERY` is a user. `PROCESSING` is a range of milliseconds such as `1000-3000`, or else a network,
//! which is then really run for each graph.

mod network;
mod traffic;
mod trial;

use anyhow::{Result, bail};
use rand::{RngExt, SeedableRng};
use serde_json::Value;
use throng_moving::Terms;

use network::Network;
use traffic::{INTEREST, Traffic};

/// That of `throng` itself.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> Result<()> {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    let [fixes, repository, trials @ ..] = &arguments[..] else { bail!("expected `FIXES REPOSITORY TRIAL...`") };
    let traffic = Traffic::read(&std::fs::read_to_string(fixes)?)?;
    for trial in trials {
        println!("{}", run(&traffic, repository, trial)?);
    }
    Ok(())
}

fn run(traffic: &Traffic, repository: &str, trial: &str) -> Result<Value> {
    let [mode, radius, sensitivity, quality, graphs, every, processing] = trial.split(',').collect::<Vec<_>>()[..]
    else {
        bail!("`{trial}` is no trial")
    };
    let terms = Terms {
        completeness: quality.parse()?,
        effectiveness: quality.parse()?,
        graphs: graphs.parse()?,
        ..Terms::new(radius.parse()?, INTEREST, sensitivity.parse()?)
    };
    if let Some((Ok(least), Ok(most))) = processing.split_once('-').map(|(a, b)| (a.parse::<u64>(), b.parse())) {
        let mut random = rand_chacha::ChaCha8Rng::seed_from_u64(1);
        return trial::run(traffic, mode, terms, every.parse()?, &mut |_, _| {
            Ok(random.random_range(least..=most) * 1_000)
        });
    }
    let mut network = Network::open(repository, processing)?;
    let mut outcome = trial::run(traffic, mode, terms, every.parse()?, &mut |need, now| network.process(need, now))?;
    outcome["events"] = network.events.into();
    Ok(outcome)
}
