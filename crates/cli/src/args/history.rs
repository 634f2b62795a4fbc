//! The arguments of the commands that read and write stored events.

use std::time::Duration;

use anyhow::{Result, bail};
use clap::Args;
use throng_formats::TimeReader;
use throng_history::Selection;
use throng_model::time::{now, parse_period};
use throng_model::{Area, Region, Time};

use super::{Choice, Input, Planning, Results, centre_and_radius, duration};

#[derive(Args)]
pub struct Query {
    #[command(flatten)]
    pub range: Range,
    /// Go on live once it has caught up
    #[arg(long)]
    pub follow: bool,
    /// Stop after this many results
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(1..))]
    pub limit: Option<u64>,
    /// Fail after this long
    #[arg(long, value_name = "TIME", value_parser = duration)]
    pub timeout: Option<Duration>,
    #[command(flatten)]
    pub planning: Planning,
    #[command(flatten)]
    pub results: Results,
}

#[derive(Args)]
pub struct Export {
    /// The names of event types or streams; `*` matches anything
    #[arg(required = true, value_name = "TYPE")]
    pub types: Vec<String>,
    #[command(flatten)]
    pub range: Range,
    /// Add to each line the `sender`: the client whose connection or token brought the event
    #[arg(long)]
    pub senders: bool,
}

#[derive(Args)]
pub struct Import {
    #[command(flatten)]
    pub input: Input,
    #[command(flatten)]
    pub choice: Choice,
}

#[derive(Args)]
pub struct Range {
    /// Take the events from this time on: a date as in files, `now`, or one like -10min [default: the first]
    #[arg(long, value_name = "TIME", allow_hyphen_values = true, value_parser = time)]
    pub from: Option<Time>,
    /// Take the events before this time [default: all that are stored]
    #[arg(long, value_name = "TIME", allow_hyphen_values = true, value_parser = time)]
    pub to: Option<Time>,
    /// Take the events in this circle, as in -22.97,-43.18,500m; with several areas, those in any
    #[arg(long, value_name = "LAT,LON,RADIUS", allow_hyphen_values = true, value_parser = circle)]
    pub near: Vec<Region>,
    /// Take the events in this box, which may cross the antimeridian
    #[arg(long = "box", value_name = "WEST,SOUTH,EAST,NORTH", allow_hyphen_values = true)]
    pub boxes: Vec<Area>,
    /// Take the events about this mobile node
    #[arg(long)]
    pub id: Option<String>,
    /// Leave out the events that came late, which the live rules did not see
    #[arg(long)]
    pub on_time: bool,
    /// Succeed even if some stored events are unreachable or damaged
    #[arg(long)]
    pub partial: bool,
}

impl Range {
    /// Narrows a selection of types.
    pub fn of(&self, types: Selection) -> Result<Selection> {
        let times = self.from.unwrap_or(Time::MIN)..self.to.unwrap_or(Time::MAX);
        if times.start > times.end {
            bail!("--from is later than --to");
        }
        let regions = self.near.iter().copied().chain(self.boxes.iter().copied().map(Region::Box)).collect();
        Ok(Selection { times, regions, id: self.id.clone(), on_time: self.on_time, ..types })
    }
}

pub fn time(text: &str) -> Result<Time, String> {
    let text = text.trim();
    let has_unit = |period: &&str| period.trim_end().ends_with(char::is_alphabetic);
    match text.strip_prefix('-').or(text.strip_suffix("ago")).filter(has_unit) {
        Some(period) => parse_period(period).map(|period| now() - period).map_err(|error| error.to_string()),
        None if text.eq_ignore_ascii_case("now") => Ok(now()),
        None => {
            // The reader's own advice is for files.
            let cause = |why: &'static str| why.split_once(';').map_or(why, |(cause, _)| cause);
            let advise = |why| format!("{}; write it like 2024-05-01T06:00, or -10min", cause(why));
            TimeReader::default().read(text).map_err(advise)
        }
    }
}

fn circle(text: &str) -> Result<Region, String> {
    centre_and_radius(text).map(|(lat, lon, radius)| Region::Circle { lat, lon, radius })
}
