//! The command line. Its names and meanings must keep working in every later release.

mod help;
mod history;
mod sim;

use std::net::SocketAddr;
use std::path::PathBuf;
use std::time::Duration;

use clap::builder::{PossibleValuesParser, RangedU64ValueParser, TypedValueParser};
use clap::{ArgGroup, Args, Parser, Subcommand};
use throng_formats::ColumnMap;
use throng_member::Right;
use throng_model::geo::{on_globe, parse_distance};
use throng_model::time::{PeriodError, parse_period};
use throng_model::{Geometry, Surface};
use throng_repo::member_name;
use throng_slicing::{MAX_SLICES, MAX_THREADS};

use crate::logs;

pub use help::{completions, manual};
pub use history::{Export, Import, Query};
pub use sim::{Attractor, Play, Sending, Sim, Waypoint};

/// Finds patterns in the movement of many things while they move.
#[derive(Parser)]
#[command(version, arg_required_else_help = true)]
pub struct Arguments {
    /// The configuration repository [default: the working folder if it is one, else the built-in library]
    #[arg(long, global = true, value_name = "DIR", env = "THRONG_REPO", help_heading = COMMON)]
    pub repo: Option<PathBuf>,
    /// How to write logs and messages on standard error
    #[arg(long, global = true, value_name = "FORMAT", default_value = "text", env = logs::FORMAT_VARIABLE)]
    #[arg(help_heading = COMMON)]
    pub log_format: logs::Format,
    #[command(subcommand)]
    pub command: Command,
}

#[derive(Subcommand)]
pub enum Command {
    /// Start everything with a simulated crowd and show the clusters, or with a network's scenario and show its results
    Demo(Demo),
    /// List the networks of the repository and the library, with their parameters
    Library(Library),
    /// Write a repository that runs `clusters` as it is
    Init {
        /// Where to write it [default: --repo, else the working folder]
        dir: Option<PathBuf>,
    },
    /// Replay files in one process, and print or save the results
    Run(Run),
    /// Validate rules
    Check(Choice),
    /// Print the stages, slicing and rewrites of rules
    Explain(Planning),
    /// Run the networks' test cases, whole and sliced, and show how the results differ from the expected ones
    Test(Test),
    /// Print the IDL with which DDS programs publish and read events
    Idl(Idl),
    /// Run all roles as child processes, and restart any that dies
    Up(Up),
    /// Run a gateway, to which mobile nodes connect
    Gateway(Gateway),
    /// Run a processing node
    Node(Role),
    /// Run the balancer, which assigns slices to processing nodes
    Balancer(Role),
    /// Run a source of throng.toml, which takes events from MQTT, Kafka, a polled feed or a TCP server
    Source(Source),
    /// Run the sinks of throng.toml, which give live streams to databases, files, webhooks, MQTT and Kafka
    Sink(Role),
    /// Serve the monitoring station and the HTTP API
    Console(Console),
    /// Send reports to a live deployment through real clients
    #[command(subcommand)]
    Sim(Sim),
    /// Print live events as JSON lines, each once
    Watch {
        /// The names of event types or streams; `*` matches anything
        #[arg(required = true, value_name = "TYPE")]
        types: Vec<String>,
    },
    /// Send a message to mobile nodes, and print what becomes of it as JSON lines
    Send(Send),
    /// Issue, list and revoke the tokens that gateways and the console ask for
    #[command(subcommand)]
    Token(Token),
    /// List the live members of the deployment
    Status {
        /// Print one JSON object
        #[arg(long)]
        json: bool,
    },
    /// Run rules over stored events, and perhaps go on live
    Query(Query),
    /// Print stored events as JSON lines, each once, late ones too
    Export(Export),
    /// Store the events of files as history
    Import(Import),
    /// List what is stored, by type
    History {
        /// Print JSON lines
        #[arg(long)]
        json: bool,
    },
    /// Erase the stored events about one mobile node, on all hosts
    Forget {
        /// Its id
        #[arg(value_parser = clap::builder::NonEmptyStringValueParser::new())]
        id: String,
    },
    /// Make the repository's rules those of the live deployment, with no restart
    Deploy,
    /// Return the live deployment to its previous version of the rules
    Rollback,
    /// Make a member hand its work over, and stop
    Drain {
        /// Its name in `status`
        #[arg(value_parser = member_name)]
        name: String,
    },
    /// Succeed if the role that writes a health file serves, as a container's health check asks
    Health {
        /// What the role was given as --health
        #[arg(env = "THRONG_HEALTH")]
        file: PathBuf,
        /// Succeed if it is alive at all
        #[arg(long)]
        alive: bool,
    },
    /// Print a script with which a shell completes commands and options
    Completions { shell: clap_complete::Shell },
    /// Write a manual page for each command to a folder
    Manual { dir: PathBuf },
}

#[derive(Args)]
#[command(group = ArgGroup::new("to").required(true))]
pub struct Send {
    /// The text
    pub body: String,
    /// To one node
    #[arg(long, group = "to", value_name = "ID")]
    pub node: Option<String>,
    /// To those who have joined a group, or whom rules have put there
    #[arg(long, group = "to", value_name = "NAME")]
    pub group: Option<String>,
    /// To those whose last report lies in a shape, in WKT or GeoJSON
    #[arg(long, group = "to", value_name = "SHAPE")]
    pub area: Option<String>,
    /// Likewise for a circle, as in -22.97,-43.18,500m
    #[arg(long, group = "to", value_name = "LAT,LON,RADIUS", allow_hyphen_values = true, value_parser = circle)]
    pub near: Option<String>,
    /// To all that listen
    #[arg(long, group = "to")]
    pub all: bool,
    /// A name for it, which its outcomes repeat [default: one at random]
    #[arg(long)]
    pub name: Option<String>,
    /// How long it waits for a node that is away [default: `downlink.expiry`]
    #[arg(long, value_name = "TIME", value_parser = positive_period)]
    pub expires_in: Option<i64>,
    /// How long to wait for outcomes once it is stored and has its recipients
    #[arg(long, default_value = "10s", value_name = "TIME", value_parser = duration)]
    pub wait: Duration,
}

#[derive(Subcommand)]
pub enum Token {
    /// Print a new token for each id, one to a line. They cannot be shown again
    Issue(Issue),
    /// Print what each token grants as JSON lines, without the secrets
    List,
    /// Revoke tokens. Gateways end their connections within seconds
    #[command(group = ArgGroup::new("which").required(true).multiple(true))]
    Revoke {
        /// As `list` shows it under `token`
        #[arg(group = "which", value_name = "NUMBER")]
        tokens: Vec<String>,
        /// All that have been issued for this id
        #[arg(long = "holder", group = "which", value_name = "ID")]
        holders: Vec<String>,
    },
}

#[derive(Args)]
pub struct Issue {
    /// The id with which a client connects, or with --api the name that changes are logged under
    #[arg(required = true, value_name = "ID")]
    pub holders: Vec<String>,
    /// Another id that it may report on; a `*` at the end stands for anything, as in the next two
    #[arg(long, value_name = "ID")]
    pub covers: Vec<String>,
    /// A group that it may join
    #[arg(long = "group", value_name = "NAME")]
    pub groups: Vec<String>,
    /// A stream that it may subscribe to, of those that [downlink] offers
    #[arg(long = "stream", value_name = "NAME")]
    pub streams: Vec<String>,
    /// How long it holds [default: until it is revoked]
    #[arg(long, value_name = "TIME", value_parser = positive_period)]
    pub expires_in: Option<i64>,
    /// Make it for the console and the HTTP API instead, with the right to read, or also to change
    #[arg(long, value_name = "RIGHT", value_parser = right(), conflicts_with_all = ["covers", "groups", "streams"])]
    pub api: Option<Right>,
}

#[derive(Args)]
pub struct Choice {
    /// Take this network, from the repository or the library [default: those that the repository runs]
    #[arg(long = "use", value_name = "NETWORK")]
    pub networks: Vec<String>,
    /// Take the rules in this file
    #[arg(long = "rules", value_name = "FILE")]
    pub files: Vec<PathBuf>,
    /// Set a parameter, as in D=100 or EVERY=5s
    #[arg(long, value_name = "NAME=VALUE", value_parser = assignment)]
    pub set: Vec<(String, String)>,
    /// Read a reference table from this file: CSV, GeoJSON, GTFS or SQLite
    #[arg(long = "table", value_name = "NAME=FILE", value_parser = assignment)]
    pub tables: Vec<(String, String)>,
}

#[derive(Args)]
pub struct Idl {
    /// The names of event types or streams; `*` matches anything [default: all]
    #[arg(value_name = "TYPE")]
    pub types: Vec<String>,
    #[command(flatten)]
    pub choice: Choice,
}

#[derive(Args)]
pub struct Planning {
    #[command(flatten)]
    pub choice: Choice,
    /// The streams to print; statements that feed none of them do not run [default: the networks' outputs]
    #[arg(long, value_name = "GLOB")]
    pub emit: Vec<String>,
    /// Run the plan as written: no index, no fusion
    #[arg(long)]
    pub no_optimize: bool,
}

#[derive(Args)]
pub struct Input {
    /// Files or folders of CSV, JSON, GeoJSON, GPX, Parquet, GTFS Realtime, NMEA or SUMO's data, gzipped or not; `-` is standard input
    #[arg(long, value_name = "FILE", required = true, num_args = 1..)]
    pub input: Vec<PathBuf>,
    /// Which column holds which field, by name or by number from 1, as in id=codigo,ts=2
    #[arg(long, value_name = "FIELD=COLUMN,...")]
    pub columns: Option<ColumnMap>,
    /// A strftime layout, where dates are ambiguous, as in '%d/%m/%Y %H:%M'
    #[arg(long, value_name = "FORMAT")]
    pub time_format: Option<String>,
    /// Stop at the first bad row instead of skipping and counting it
    #[arg(long)]
    pub strict: bool,
    /// How far standard input may be out of order [default: the repository's lateness]
    #[arg(long, value_name = "TIME", value_parser = parse_period)]
    pub lateness: Option<i64>,
    /// Sort files in this much memory, and beyond it through files in TMPDIR [default: 4GiB, or a quarter of all memory if less]
    #[arg(long, value_name = "SIZE", value_parser = size)]
    pub sort_memory: Option<usize>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Format {
    Jsonl,
    Csv,
    Geojson,
    Parquet,
}

#[derive(Args)]
pub struct Run {
    #[command(flatten)]
    pub input: Input,
    #[command(flatten)]
    pub planning: Planning,
    #[command(flatten)]
    pub results: Results,
    /// Also store streams as the sinks of throng.toml say
    #[arg(long)]
    pub sinks: bool,
}

#[derive(Args)]
pub struct Results {
    /// Write the results to this file, which appears only once it is whole; a name that ends in .gz is gzipped
    #[arg(long, value_name = "FILE")]
    pub output: Option<PathBuf>,
    /// The format of the results [default: as the name of --output ends, else jsonl]
    #[arg(long, ignore_case = true)]
    pub format: Option<Format>,
    /// Run through the real routing and stages, each cut into N slices that divide this input
    #[arg(long, value_name = "N", value_parser = up_to(MAX_SLICES))]
    pub slices: Option<usize>,
    /// Share the keys among N threads, if one key divides all the rules
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = up_to(MAX_THREADS), conflicts_with = "slices")]
    pub threads: usize,
    /// Also write a web page with a map of the replay and a time slider
    #[arg(long, value_name = "FILE.html")]
    pub report: Option<PathBuf>,
}

#[derive(Args)]
pub struct Test {
    /// Run only these: a case, a network, or NETWORK/CASE
    #[arg(value_name = "NAME")]
    pub names: Vec<String>,
    /// Test this network, from the repository or the library [default: all that the repository holds]
    #[arg(long = "use", value_name = "NETWORK")]
    pub networks: Vec<String>,
    /// Write the results to expected.jsonl where they differ from it
    #[arg(long)]
    pub update: bool,
}

#[derive(Args)]
pub struct Library {
    /// Describe this one in full
    pub network: Option<String>,
    /// Print one JSON object
    #[arg(long)]
    pub json: bool,
    /// Print its files
    #[arg(long, requires = "network", conflicts_with = "json")]
    pub rules: bool,
    /// Copy it from the library into the repository, to be adapted there
    #[arg(long, requires = "network", conflicts_with_all = ["json", "rules"])]
    pub copy: bool,
}

#[derive(Args)]
pub struct Demo {
    /// Play the scenario of this network; with --repo, on that repository's rules
    #[arg(value_parser = scenario_name())]
    pub network: Option<String>,
    /// How many mobile nodes the crowd has
    #[arg(conflicts_with = "network")]
    #[arg(long, default_value_t = 300, value_name = "N", value_parser = up_to(throng_sim::MAX_NODES))]
    pub nodes: usize,
    /// How long it runs [default: 60s for the crowd, and a scenario until it is interrupted]
    #[arg(long, value_name = "TIME", value_parser = duration)]
    pub duration: Option<Duration>,
}

#[derive(Args)]
pub struct Up {
    /// How many gateways
    #[arg(long, default_value_t = 1, value_name = "N", value_parser = up_to(MAX_CHILDREN_PER_ROLE))]
    pub gateways: usize,
    /// How many processing nodes
    #[arg(long, default_value_t = 1, value_name = "N", value_parser = up_to(MAX_CHILDREN_PER_ROLE))]
    pub nodes: usize,
    /// Start no console, which is sent every report
    #[arg(long)]
    pub no_console: bool,
}

#[derive(Args)]
pub struct Role {
    /// Its name in `status` and in pins; a process replaces an older one of its name [default: its role or host, and a number]
    #[arg(long, value_parser = member_name, env = "THRONG_NAME")]
    pub name: Option<String>,
    /// Keep writing its state to this file, for `throng health`
    #[arg(long, value_name = "FILE", env = "THRONG_HEALTH")]
    pub health: Option<PathBuf>,
    /// Serve /healthz, /readyz and /metrics on just this TCP address [default: the first free port from `monitoring.listen` on]
    #[arg(long, value_name = "ADDRESS")]
    pub monitor: Option<SocketAddr>,
    /// Stop when standard input closes, as it does when `up` ends in any way
    #[arg(long, hide = true)]
    pub supervised: bool,
}

#[derive(Args)]
pub struct Gateway {
    #[command(flatten)]
    pub role: Role,
    /// Listen on just this UDP address [default: the first free port from the repository's `listen` on]
    #[arg(long, value_name = "ADDRESS")]
    pub listen: Option<SocketAddr>,
    /// Take no clients, and stop once the log has been handed over
    #[arg(long, hide = true)]
    pub retire: bool,
}

#[derive(Args)]
pub struct Console {
    #[command(flatten)]
    pub role: Role,
    /// Listen on just this TCP address [default: the first free port from `console.listen` on]
    #[arg(long, value_name = "ADDRESS")]
    pub listen: Option<SocketAddr>,
}

#[derive(Args)]
pub struct Source {
    /// The NAME of its section [sources.NAME]
    pub source: String,
    #[command(flatten)]
    pub role: Role,
}

fn up_to(most: usize) -> RangedU64ValueParser<usize> {
    RangedU64ValueParser::new().range(1..=most as u64)
}

fn scenario_name() -> PossibleValuesParser {
    PossibleValuesParser::new(throng_scenario::names())
}

fn right() -> impl TypedValueParser<Value = Right> {
    PossibleValuesParser::new(["read", "change"]).map(|word| if word == "read" { Right::Read } else { Right::Change })
}

fn duration(text: &str) -> Result<Duration, PeriodError> {
    parse_period(text).map(|millis| Duration::from_millis(millis as u64))
}

fn size(text: &str) -> Result<usize, &'static str> {
    let size = text.parse::<bytesize::ByteSize>().ok().filter(|_| text.ends_with(char::is_alphabetic));
    size.and_then(|size| size.0.try_into().ok()).ok_or("write it with a unit, as in 500MB or 2GiB")
}

fn assignment(text: &str) -> Result<(String, String), &'static str> {
    let (name, value) = text.split_once('=').ok_or("write it as NAME=VALUE")?;
    Ok((name.trim().to_owned(), value.to_owned()))
}

fn position(text: &str) -> Result<(f64, f64), &'static str> {
    let read = |(lat, lon): (&str, &str)| lat.trim().parse().ok().zip(lon.trim().parse().ok());
    text.split_once(',').and_then(read).ok_or("write it as LAT,LON in degrees")
}

fn positive_period(text: &str) -> Result<i64, String> {
    let millis = parse_period(text).map_err(|error| error.to_string())?;
    if millis > 0 { Ok(millis) } else { Err("it must be above 0".into()) }
}

fn centre_and_radius(text: &str) -> Result<(f64, f64, f64), String> {
    let (centre, radius) = text.rsplit_once(',').ok_or("write it as LAT,LON,RADIUS")?;
    let ((lat, lon), radius) = (position(centre)?, parse_distance(radius).map_err(|error| error.to_string())?);
    if on_globe(lat, lon) { Ok((lat, lon, radius)) } else { Err("that is no circle on the globe".into()) }
}

/// As text.
fn circle(text: &str) -> Result<String, String> {
    let (lat, lon, radius) = centre_and_radius(text)?;
    Ok(Geometry::circle(Surface::Globe, [lon, lat], radius).ok_or("that is no circle on the globe")?.to_string())
}

const COMMON: &str = "Options of all commands";

/// More would not fit among the ports that DDS has for one host.
const MAX_CHILDREN_PER_ROLE: usize = 32;
