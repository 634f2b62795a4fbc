//! `[moving]`: the queries that move with a mobile node.

use serde::de::Error as _;
use serde::{Deserialize, Deserializer};
use throng_epl::Program;
use throng_model::geo::parse_distance;
use toml::Spanned;

use super::edge::count;
use super::values::{self, DAY, SECOND};
use crate::files::fault;
use crate::parameter::spell;
use crate::{Choice, Error, Infer, Repository, Rules};

/// Periods are in milliseconds.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Moving {
    pub(crate) networks: Vec<Spanned<String>>,
    /// In metres.
    #[serde(deserialize_with = "radius")]
    pub max_radius: f64,
    #[serde(deserialize_with = "values::period::<_, 0, DAY>")]
    pub max_history: i64,
    /// How long a graph may run live. Whoever takes it over reads all that again.
    #[serde(deserialize_with = "values::period::<_, SECOND, DAY>")]
    pub renew_after: i64,
    /// At each gateway.
    #[serde(deserialize_with = "count")]
    pub max_queries: u32,
    /// At each processing node.
    #[serde(deserialize_with = "count")]
    pub max_graphs: u32,
}

impl Repository {
    /// The networks that mobile nodes may ask for, each by itself.
    pub fn moving_networks(&self, running: &Program, infer: Infer) -> Result<Vec<(String, Rules)>, Error> {
        let load = |name: &Spanned<String>| {
            let (network, file) = (name.get_ref().clone(), &self.settings_file);
            self.home_of(&network).map_err(|error| error.at(file, name.span()))?;
            let rules =
                self.rules_inferring(&Choice { networks: vec![network.clone()], ..Choice::default() }, infer)?;
            match unfitness(&rules, running) {
                Some(why) => Err(fault(file, name.span(), format!("a moving query cannot run it, as {why}"), None)),
                None => Ok((network, rules)),
            }
        };
        self.settings.moving.networks.iter().map(load).collect()
    }
}

impl Default for Moving {
    fn default() -> Self {
        Moving {
            networks: Vec::new(),
            max_radius: 5_000.0,
            max_history: 900 * SECOND,
            renew_after: 600 * SECOND,
            max_queries: 10_000,
            max_graphs: 2_000,
        }
    }
}

/// A graph must give the same results wherever and whenever it runs, and so reads only the stored input of its region.
fn unfitness(Rules { program, outputs, tables, .. }: &Rules, running: &Program) -> Option<String> {
    let is_made =
        |program: &Program, name| program.stream_named(name).is_some_and(|own| program.writers(own).next().is_some());
    let read = program.streams_read().into_iter().map(|stream| program.name(stream));
    if let Some((_, table)) = tables.first() {
        Some(format!("it reads the table `{}`", table.name))
    } else if let Some(name) = read.filter(|name| !is_made(program, name) && is_made(running, name)).min() {
        Some(format!("it reads `{name}`, which the running rules make; let it use their network"))
    } else if program.statements.iter().flat_map(|statement| statement.all_sources()).any(|source| source.is_history) {
        Some("it reads `#history`".into())
    } else {
        outputs.is_empty().then(|| "it has no outputs".into())
    }
}

fn radius<'de, D: Deserializer<'de>>(from: D) -> Result<f64, D::Error> {
    parse_distance(&spell(&toml::Value::deserialize(from)?)).map_err(D::Error::custom)
}
