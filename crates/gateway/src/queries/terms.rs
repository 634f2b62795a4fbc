//! What a client may ask of a moving query, and what the rules in force offer.

use std::collections::BTreeMap;

use throng_link::{Grant, Value};
use throng_model::nearest_name;
use throng_model::time::format_period;
use throng_moving::{CoverPolicy, Eagerness, Place, Route, SwitchPolicy, Terms};

/// Periods are in milliseconds.
#[derive(Clone, Debug)]
pub struct Offer {
    /// With the names of their outputs.
    pub networks: BTreeMap<String, Vec<String>>,
    pub max_radius: f64,
    pub max_history: i64,
    pub renew_after: i64,
    pub max_queries: usize,
    pub max_graphs: usize,
}

impl Offer {
    pub(super) fn admit(&self, network: &str, terms: &Terms, grant: Option<&Grant>) -> Result<(), String> {
        let Some(outputs) = self.networks.get(network) else {
            let mut hint = hint(network, self.networks.keys().map(String::as_str));
            if hint.is_empty() {
                hint = format!("; to offer it, add \"{network}\" to `networks` under `[moving]` in throng.toml");
            }
            return Err(format!("`moving.networks` does not offer the network `{network}`{hint}"));
        };
        match outputs.iter().find(|stream| grant.is_some_and(|grant| !grant.may_subscribe(stream))) {
            Some(stream) => Err(format!("the token does not allow the stream `{stream}`, which `{network}` puts out")),
            None if terms.radius > self.max_radius => {
                Err(format!("the radius is {} m, above `moving.max_radius`, {} m", terms.radius, self.max_radius))
            }
            None if terms.interest > self.max_history => {
                let [asked, most] = [terms.interest, self.max_history].map(format_period);
                Err(format!("the history is {asked}, above `moving.max_history`, {most}"))
            }
            None => Ok(()),
        }
    }
}

pub(super) fn terms(sent: &[(String, Value)]) -> Result<Terms, String> {
    let given = |wanted: &str| sent.iter().find(|(name, value)| name == wanted && *value != Value::Null);
    let needed = |name| given(name).ok_or_else(|| format!("the term `{name}` is missing"));
    let mut terms = Terms::new(number(needed("radius")?)?, whole(needed("history")?)?, number(needed("sensitivity")?)?);
    for term in sent.iter().filter(|(_, value)| *value != Value::Null) {
        match term.0.as_str() {
            "radius" | "history" | "sensitivity" => {}
            "completeness" => terms.completeness = number(term)?,
            "effectiveness" => terms.effectiveness = number(term)?,
            "eagerness" => terms.eagerness = Eagerness::Fixed(whole(term)?),
            "graphs" => terms.graphs = whole(term)?,
            "cap" => terms.cap = Some(whole(term)?),
            "drift" => terms.drift = number(term)?,
            "prepare_by" => terms.cover = choice(term, COVER_POLICIES)?,
            "switch_by" => terms.switch = choice(term, SWITCH_POLICIES)?,
            name => return Err(format!("there is no term `{name}`{}", hint(name, NAMES.split(' ')))),
        }
    }
    terms.validate().map(|()| terms).map_err(|error| error.to_string())
}

pub(super) fn route(points: &[[f64; 2]]) -> Result<Option<Route>, String> {
    let places = Vec::from_iter(points.iter().map(|&[lat, lon]| Place { lat, lon }));
    (!places.is_empty()).then(|| Route::new(places)).transpose().map_err(|error| error.to_string())
}

fn number((name, value): &(String, Value)) -> Result<f64, String> {
    value.as_f64().ok_or_else(|| format!("the term `{name}` must be a number"))
}

fn whole<T: TryFrom<i64>>((name, value): &(String, Value)) -> Result<T, String> {
    match value {
        Value::Int(number) => T::try_from(*number).map_err(|_| format!("the term `{name}` cannot be {number}")),
        _ => Err(format!("the term `{name}` must be an integer")),
    }
}

fn choice<T>((name, value): &(String, Value), choices: [(&str, T); 3]) -> Result<T, String> {
    let [a, b, c] = choices.each_ref().map(|(word, _)| *word);
    let chosen = choices.into_iter().find(|(word, _)| matches!(value, Value::Text(text) if text == word));
    chosen.map(|(_, choice)| choice).ok_or_else(|| format!("the term `{name}` must be `{a}`, `{b}` or `{c}`"))
}

fn hint<'a>(name: &str, known: impl Iterator<Item = &'a str>) -> String {
    nearest_name(name, known).map_or(String::new(), |near| format!("; did you mean `{near}`?"))
}

const NAMES: &str =
    "radius history sensitivity completeness effectiveness eagerness graphs cap drift prepare_by switch_by";

const COVER_POLICIES: [(&str, CoverPolicy); 3] =
    [("probability", CoverPolicy::Probability), ("cost", CoverPolicy::Cost), ("both", CoverPolicy::Both)];

const SWITCH_POLICIES: [(&str, SwitchPolicy); 3] = [
    ("overlap", SwitchPolicy::Overlap),
    ("completeness", SwitchPolicy::Completeness),
    ("effectiveness", SwitchPolicy::Effectiveness),
];
