//! The arguments of `throng sim`.

use std::fmt::Display;
use std::ops::RangeInclusive;
use std::path::PathBuf;
use std::time::Duration;

use clap::{ArgGroup, Args, Subcommand};
use throng_link::{Fingerprint, split_address};
use throng_model::Time;
use throng_model::geo::parse_distance;

use super::history::time;
use super::{Input, duration, position, scenario_name};

#[derive(Subcommand)]
pub enum Sim {
    /// Connect mobile nodes that gather in small squares and leave again
    Attractor(Attractor),
    /// Connect mobile nodes that each travel from one random place to the next
    Waypoint(Waypoint),
    /// Send a network's scenario, in which its results are planted, or write it to a folder
    Scenario(Play),
    /// Send a file's reports, with their times moved to the present
    Replay {
        #[command(flatten)]
        input: Input,
        /// Send this many times as fast as the file's times say
        #[arg(long, default_value_t = 1.0, value_name = "FACTOR")]
        speed: f64,
        #[command(flatten)]
        sending: Sending,
    },
}

#[derive(Args, Clone, Copy)]
pub struct Crowd {
    /// How many mobile nodes
    #[arg(long, default_value_t = 500, value_name = "N")]
    pub nodes: usize,
    /// Let them share this many connections, each of which sends its nodes' reports together [default: one each]
    #[arg(long, value_name = "N")]
    pub connections: Option<usize>,
    /// The time between two reports of one node
    #[arg(long, default_value = "15s", value_name = "TIME", value_parser = duration)]
    pub period: Duration,
    /// How long they report, once all are connected
    #[arg(long, default_value = "60s", value_name = "TIME", value_parser = duration)]
    pub duration: Duration,
    /// The middle of the region
    #[arg(long, default_value = "-22.9711,-43.1822", value_name = "LAT,LON", allow_hyphen_values = true, value_parser = position)]
    pub centre: (f64, f64),
    /// The side of the region
    #[arg(long, default_value = "10km", value_name = "DISTANCE", value_parser = parse_distance)]
    pub region: f64,
    /// The accuracy that each report gives [default: --noise, else none]
    #[arg(long, value_name = "DISTANCE", value_parser = parse_distance)]
    pub accuracy: Option<f64>,
}

impl Crowd {
    pub fn seeded(self, seed: u64) -> throng_sim::Crowd {
        let Crowd { nodes, connections, period, duration, centre, region, accuracy } = self;
        throng_sim::Crowd { nodes, connections, period, duration, seed, centre, region, accuracy }
    }
}

#[derive(Args)]
pub struct Attractor {
    #[command(flatten)]
    pub crowd: Crowd,
    /// How many squares, the first at the centre; the nodes are dealt evenly among them
    #[arg(long, default_value_t = 1, value_name = "N")]
    pub attractors: usize,
    /// The side of each square
    #[arg(long, default_value = "20m", value_name = "DISTANCE", value_parser = parse_distance)]
    pub square: f64,
    /// How far the squares move east each second
    #[arg(long, default_value = "0m", value_name = "DISTANCE", value_parser = parse_distance)]
    pub drift: f64,
    /// For how many periods a node stays in its square, and then away from it
    #[arg(long, default_value = "1..10", value_name = "MIN..MAX", value_parser = periods)]
    pub stay: RangeInclusive<u32>,
    /// How many periods pass before a node is first drawn in
    #[arg(long, default_value = "0", value_name = "MIN..MAX", value_parser = periods)]
    pub arrive: RangeInclusive<u32>,
    #[command(flatten)]
    pub sending: Sending,
}

#[derive(Args)]
pub struct Waypoint {
    #[command(flatten)]
    pub crowd: Crowd,
    /// How far a node travels each second, drawn for each leg
    #[arg(long, default_value = "0.5m..2m", value_name = "MIN..MAX", value_parser = speeds)]
    pub speed: RangeInclusive<f64>,
    /// How long a node rests at each place
    #[arg(long, default_value = "0s..60s", value_name = "MIN..MAX", value_parser = times)]
    pub pause: RangeInclusive<Duration>,
    #[command(flatten)]
    pub sending: Sending,
}

#[derive(Args)]
#[command(mut_arg("noise", |noise| noise.default_value("5m").help("The distance that holds 68 % of the errors of satellite fixes")))]
pub struct Play {
    #[arg(value_parser = scenario_name())]
    pub network: String,
    /// Send nothing, but write a repository that runs the network, with input.jsonl and truth.jsonl
    #[arg(long, value_name = "DIR")]
    #[arg(conflicts_with_all = ["record", "gateways", "tokens", "outage_every", "address_change_every", "query"])]
    pub write: Option<PathBuf>,
    /// The share of reports that are lost
    #[arg(long, default_value_t = 0.05, value_name = "SHARE", value_parser = share)]
    pub loss: f64,
    /// When it begins [default: in a few seconds; with --write, 2023-11-14T22:14Z]
    #[arg(long, value_name = "TIME", allow_hyphen_values = true, value_parser = time)]
    pub start: Option<Time>,
    #[command(flatten)]
    pub sending: Sending,
}

#[derive(Args)]
#[command(group = ArgGroup::new("trust").requires("gateways"))]
pub struct Sending {
    /// The same seed gives the same movements, noise, outages and changes of address
    #[arg(long, default_value_t = 1)]
    pub seed: u64,
    /// Add a wandering error to positions, within this distance for 68 % of them; it is the accuracy of reports that have none
    #[arg(long, value_name = "DISTANCE", value_parser = parse_distance)]
    pub noise: Option<f64>,
    /// The mean time between a node's outages, in which its reports wait in its outbox
    #[arg(long, value_name = "TIME", value_parser = duration)]
    pub outage_every: Option<Duration>,
    /// How long each outage lasts
    #[arg(long, default_value = "10s", value_name = "TIME", value_parser = duration, requires = "outage_every")]
    pub outage_length: Duration,
    /// The mean time after which a node carries on from another UDP port
    #[arg(long, value_name = "TIME", value_parser = duration)]
    pub address_change_every: Option<Duration>,
    /// Write each report that was acknowledged as on time, as CSV that `run` reads
    #[arg(long, value_name = "FILE")]
    pub record: Option<PathBuf>,
    /// Connect here, to a deployment that the repository does not reach
    #[arg(long = "gateway", value_name = "HOST:PORT", value_parser = address, requires = "trust")]
    pub gateways: Vec<String>,
    /// The fingerprint of those gateways' certificate, as `status` shows it
    #[arg(long, value_name = "HEX", group = "trust")]
    pub fingerprint: Option<Fingerprint>,
    /// Or the certificate, in PEM, of an authority that has signed theirs
    #[arg(long, value_name = "FILE", group = "trust")]
    pub authority: Option<PathBuf>,
    /// A file with a token for each node, as `token issue` prints them [default: made as needed, for the repository's own gateways]
    #[arg(long, value_name = "FILE")]
    pub tokens: Option<PathBuf>,
    /// Let nodes run this network, which `moving.networks` must offer, as a query that moves with them
    #[arg(long, value_name = "NETWORK")]
    pub query: Option<String>,
    /// How many nodes do
    #[arg(long, default_value_t = 10, value_name = "N", requires = "query")]
    pub query_nodes: usize,
    /// It reads the events this near to its node
    #[arg(long, default_value = "500m", value_name = "DISTANCE", value_parser = parse_distance, requires = "query")]
    pub query_radius: f64,
    /// And from this long ago on
    #[arg(long, default_value = "60s", value_name = "TIME", value_parser = duration, requires = "query")]
    pub query_history: Duration,
    /// It switches each time that its node has gone this far
    #[arg(long, default_value = "100m", value_name = "DISTANCE", value_parser = parse_distance, requires = "query")]
    pub query_sensitivity: f64,
    /// For how many switches ahead graphs are prepared, and with 0 for none [default: it adapts]
    #[arg(long, value_name = "N", requires = "query")]
    pub query_eagerness: Option<u32>,
}

fn address(text: &str) -> Result<String, &'static str> {
    split_address(text).map(|_| text.to_owned()).ok_or("write it as HOST:PORT, with an IPv6 address in brackets")
}

fn share(text: &str) -> Result<f64, &'static str> {
    text.parse().ok().filter(|share| (0.0..=1.0).contains(share)).ok_or("write a number from 0 to 1")
}

fn periods(text: &str) -> Result<RangeInclusive<u32>, String> {
    range(text, str::parse)
}

fn speeds(text: &str) -> Result<RangeInclusive<f64>, String> {
    range(text, parse_distance)
}

fn times(text: &str) -> Result<RangeInclusive<Duration>, String> {
    range(text, duration)
}

fn range<T, E: Display>(text: &str, end: impl Fn(&str) -> Result<T, E>) -> Result<RangeInclusive<T>, String> {
    let (least, most) = text.split_once("..").unwrap_or((text, text));
    end(least).and_then(|least| Ok(least..=end(most)?)).map_err(|why| format!("{why}; write one value, or MIN..MAX"))
}
