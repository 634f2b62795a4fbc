use throng_model::nearest_name;

use crate::ColumnMap;
use crate::batch::Target;
use crate::error::quoted;
use crate::time::Unit;

/// Which column gives the time, and which fills each field.
#[derive(Clone, Debug)]
pub(crate) struct Binding {
    pub time: usize,
    /// The column of dates, where `--columns` gives the time as `DATE+TIME`.
    pub date: Option<usize>,
    /// The unit that the time column's name ends in, as in `timestamp_ms`.
    pub unit: Option<Unit>,
    /// Pairs of field and column. The field `ts` is not among them.
    pub fields: Vec<(usize, usize)>,
    pub notes: Vec<String>,
}

/// Each text says what is wrong, and how to mend it.
#[derive(Clone, Debug)]
pub(crate) enum Unbound {
    /// These columns lack something, which another line of the input may have.
    Missing(String),
    Refused(String),
}

/// What needs a column: the time, or a field.
struct Slot<'a> {
    name: &'a str,
    field: Option<usize>,
    required: bool,
    column: Option<usize>,
    /// Whether `--columns` names it.
    given: bool,
}

/// `sparse` is for JSON objects, which may leave out an optional key. A table with no header has empty names.
pub(crate) fn bind(names: &[&str], target: &Target, map: &ColumnMap, sparse: bool) -> Result<Binding, Unbound> {
    let slot = |name, field, required| Slot { name, field, required, column: None, given: false };
    let fields = target.schema.field_names().enumerate().filter(|&(field, _)| Some(field) != target.ts);
    let mut slots = vec![slot("ts", None, true)];
    slots.extend(fields.map(|(field, name)| slot(name, Some(field), target.requires(field))));
    let (mut notes, mut date) = (Vec::new(), None);

    for (field, wanted) in &map.0 {
        let exact = slots.iter().position(|slot| slot.name == field);
        let Some(place) = exact.or_else(|| slots.iter().position(|slot| slot.name.eq_ignore_ascii_case(field))) else {
            let known: Vec<_> = slots.iter().map(|slot| slot.name).collect();
            let (field, hint, ty) = (quoted(field), hint(field, &known), &target.schema.name);
            let known = known.join(", ");
            return Err(Unbound::Refused(format!(
                "--columns: {ty} has no field {field}{hint}; its fields are {known}"
            )));
        };
        let slot = &mut slots[place];
        slot.given = true;
        let mut find = |wanted: &str| match wanted.trim().parse::<usize>() {
            Ok(number) if (1..=names.len()).contains(&number) => Ok(Some(number - 1)),
            _ => choose(slot.name, names, |column| likeness(wanted, names[column]), &mut notes),
        };
        slot.column = match wanted.split_once('+').filter(|_| slot.field.is_none() && !names.contains(&&**wanted)) {
            Some((day, clock)) => {
                date = find(day)?;
                date.and(find(clock)?)
            }
            None => find(wanted)?,
        };
        if slot.column.is_none() && (slot.required || !sparse) {
            let (column, hint, found) = (quoted(wanted), hint(wanted, names), list(names));
            return Err(Unbound::Missing(format!("--columns: there is no column {column}{hint}; found {found}")));
        } else if slot.column.is_none() {
            notes.push(format!("{} is null where a line has no {}", slot.name, quoted(wanted)));
        }
    }

    // A column that has a field's own name is not free to be another field under a usual name.
    let words: Vec<_> = names.iter().map(|name| words(name)).collect();
    let mut guessed = Vec::new();
    for by_own_name in [true, false] {
        for place in 0..slots.len() {
            let Slot { name, column: None, given: false, .. } = slots[place] else { continue };
            let own = |column: usize| likeness(name, names[column]).filter(|_| !names[column].starts_with(OUTER));
            if by_own_name && !(0..names.len()).any(|column| own(column).is_some()) {
                continue;
            }
            let free = |column| slots.iter().all(|slot| slot.column != Some(column));
            let lat = slots.iter().find(|slot| slot.name == "lat").and_then(|slot| slot.column);
            let position = lat.and_then(|lat| names[lat].rfind('.').map(|dot| &names[lat][..=dot]));
            let usual = |column: usize| match names[column].starts_with(OUTER) {
                true => remoteness(name, names[column]),
                false => usualness(name, &words[column]).or_else(|| nearness(name, names[column], position?)),
            };
            let rank = |column| own(column).or_else(|| usual(column).filter(|_| free(column)));
            let column = choose(name, names, rank, &mut notes)?;
            slots[place].column = column;
            let renamed = column.filter(|&column| !names[column].eq_ignore_ascii_case(name));
            guessed.extend(renamed.map(|column| format!("{name} from {}", quoted(names[column]))));
        }
    }
    if !guessed.is_empty() {
        notes.insert(0, format!("reading {}", guessed.join(", ")));
    }

    let missing: Vec<_> = slots.iter().filter(|slot| slot.required && slot.column.is_none()).collect();
    let (Some(time), []) = (slots[0].column, &missing[..]) else {
        return Err(Unbound::Missing(describe_missing(&missing, &slots, names)));
    };
    let unit = words_with_unit(names[time]).last().and_then(|word| Unit::named(word));
    let fields = slots.iter().filter_map(|slot| slot.field.zip(slot.column)).collect();
    Ok(Binding { time, date, unit, fields, notes })
}

/// The column whose name says that it has the dates for a column of times of day: `gps_date` for `gps_time`, or `date`.
pub(crate) fn date_beside(names: &[&str], time: usize) -> Option<usize> {
    let twin = words(names.get(time)?).concat().replace("time", "date");
    let named =
        |wanted: &str| (0..names.len()).find(|&column| column != time && words(names[column]).concat() == wanted);
    named(&twin).or_else(|| named("date"))
}

/// The column of the best rank. Two of one rank are a toss-up.
fn choose(
    field: &str,
    names: &[&str],
    rank: impl Fn(usize) -> Option<usize>,
    notes: &mut Vec<String>,
) -> Result<Option<usize>, Unbound> {
    let mut ranked: Vec<_> = (0..names.len()).filter_map(|column| Some((rank(column)?, column))).collect();
    ranked.sort_unstable();
    if let [(best, first), (next, second), ..] = ranked[..] {
        let (a, b) = (quoted(names[first]), quoted(names[second]));
        if best == next {
            let (first, second) = (first + 1, second + 1);
            return Err(Unbound::Refused(format!(
                "{field} could be {a} (column {first}) or {b} (column {second}); \
                 choose with --columns {field}={first} or --columns {field}={second}"
            )));
        }
        if !names[second].starts_with(OUTER) {
            notes.push(format!("{field} is read from {a}, not {b}; to change that, pass --columns {field}=COLUMN"));
        }
    }
    Ok(ranked.first().map(|&(_, column)| column))
}

fn likeness(wanted: &str, name: &str) -> Option<usize> {
    let lower = |text| str::chars(text).flat_map(char::to_lowercase);
    if name == wanted {
        Some(0)
    } else if lower(name).eq(lower(wanted)) {
        Some(1)
    } else {
        let name = words(name).concat();
        (!name.is_empty() && name == words(wanted).concat()).then_some(2)
    }
}

/// Ranks below every likeness: first the usual names, then names that only end or start in a telling word.
fn usualness(field: &str, words: &[String]) -> Option<usize> {
    let (_, tiers, telling) = USUAL_NAMES.iter().find(|(name, ..)| *name == field)?;
    let words = match words {
        [name @ .., unit] if !name.is_empty() && (Unit::named(unit).is_some() || UNITS.contains(&&**unit)) => name,
        _ => words,
    };
    let joined = words.concat();
    let tier = tiers.split(" > ").position(|tier| tier.split(' ').any(|usual| usual == joined));
    let tells = |word: Option<&String>| word.is_some_and(|word| telling.contains(&&**word));
    let last_resort = usize::from(field == "ts" && joined == "date") * 100;
    tier.or(tells(words.last()).then_some(50)).map(|tier| 3 + tier + last_resort)
}

/// Ranks what lies beside the latitude in a nested object, such as `position.speed`, below a record's own keys.
fn nearness(field: &str, name: &str, position: &str) -> Option<usize> {
    let name = name.strip_prefix(position)?;
    likeness(field, name).or_else(|| usualness(field, &words(name))).map(|rank| rank + RANKS)
}

/// Ranks what a record inherits below all else, and the further out the lower.
fn remoteness(field: &str, name: &str) -> Option<usize> {
    let inner = name.trim_start_matches(OUTER);
    let steps = (name.len() - inner.len()) / OUTER.len();
    likeness(field, inner).or_else(|| usualness(field, &words(inner))).map(|rank| rank + (1 + steps) * RANKS)
}

/// Whether a column of this name could give the latitude.
pub(crate) fn is_latitude(name: &str, map: &ColumnMap) -> bool {
    match map.column("lat") {
        Some(chosen) => chosen.rsplit('.').next().is_some_and(|chosen| chosen.eq_ignore_ascii_case(name)),
        // Nearly every name fails this first test, which costs little.
        None => {
            name.as_bytes().windows(3).any(|letters| letters.eq_ignore_ascii_case(b"lat"))
                && usualness("lat", &words(name)).is_some()
        }
    }
}

/// The words of a name in lower case, without a unit in brackets.
fn words(name: &str) -> Vec<String> {
    words_with_unit(name.split(['(', '[', '（']).find(|part| !part.is_empty()).unwrap_or_default())
}

fn words_with_unit(name: &str) -> Vec<String> {
    let mut words: Vec<String> = Vec::new();
    let mut previous = ' ';
    for c in name.chars().take(MAX_NAME_CHARS) {
        match words.last_mut() {
            _ if !c.is_alphanumeric() => {}
            Some(word) if previous.is_alphanumeric() && !(previous.is_lowercase() && c.is_uppercase()) => {
                word.extend(c.to_lowercase());
            }
            _ => words.push(c.to_lowercase().collect()),
        }
        previous = c;
    }
    words
}

fn describe_missing(missing: &[&Slot], slots: &[Slot], names: &[&str]) -> String {
    let free = |column: &usize| slots.iter().all(|slot| slot.column != Some(*column));
    let free: Vec<_> = (0..names.len()).filter(free).map(|column| names[column]).collect();
    let mend = |slot: &&Slot| {
        let usual = USUAL_NAMES.iter().filter(|(name, ..)| *name == slot.name).flat_map(|(_, all, _)| all.split(' '));
        // Short names are near too many others.
        let near = usual.filter(|usual| usual.len() > 4).find_map(|usual| nearest_name(usual, free.iter().copied()));
        let plain = |name: &&str| name.len() <= MAX_NAME_CHARS && name.chars().all(|c| c.is_alphanumeric() || c == '_');
        format!("{}={}", slot.name, near.filter(plain).unwrap_or("COLUMN"))
    };
    let fields = missing.iter().map(|slot| slot.name).collect::<Vec<_>>().join(", ");
    let (found, mends) = (list(names), missing.iter().map(mend).collect::<Vec<_>>().join(","));
    format!("no column for {fields}; found {found}; say which, by name or by number from 1, with --columns {mends}")
}

fn hint(wanted: &str, known: &[&str]) -> String {
    nearest_name(wanted, known.iter().copied())
        .map_or(String::new(), |near| format!(" (did you mean {}?)", quoted(near)))
}

pub(crate) fn list(names: &[&str]) -> String {
    let mut shown: Vec<_> = names.iter().take(MAX_LISTED).map(|name| quoted(name)).collect();
    if names.len() > MAX_LISTED {
        shown.push(format!("and {} more", names.len() - MAX_LISTED));
    }
    shown.join(", ")
}

/// Stands before the key of a member of the object around a record.
pub(crate) const OUTER: &str = "../";

/// More than any rank of likeness or usualness.
const RANKS: usize = 1_000;

/// For each field: its names without separators, the more usual before ` > `; and the words that tell at a name's end.
const USUAL_NAMES: [(&str, &str, &[&str]); 10] = [
    (
        "id",
        "vehicleid mmsi deviceid nodeid icao24 individuallocalidentifier > vehicle vehicleref vehiclenumber device \
         busid taxiid carid truckid vesselid shipid unitid assetid trackerid imei > userid trackid trajectoryid",
        &[],
    ),
    (
        "ts",
        "ts > timestamp basedatetime > datetime time fixtime gpstime recordedat recordedattime eventtime > epoch \
         unixtime utc datahora t date",
        &["timestamp", "datetime", "ts", "time"],
    ),
    ("lat", "lat latitude", &["lat", "latitude"]),
    ("lon", "lon lng longitude > long", &["lon", "lng", "long", "longitude"]),
    ("accuracy", "accuracy > horizontalaccuracy > gpsaccuracy > locationaccuracy > hacc > acc", &[]),
    ("speed", "speed > sog > speedoverground > groundspeed > velocity", &[]),
    ("heading", "heading > trueheading > bearing > course > cog > courseoverground", &[]),
    ("route", "routeid > routeshortname > line > lineid", &[]),
    ("trip", "tripid", &[]),
    ("direction", "directionid", &[]),
];

/// Words at the end of a name that only restate the field's unit.
const UNITS: [&str; 7] = ["utc", "deg", "degrees", "dd", "m", "meters", "metres"];

/// No name that we could know is longer.
const MAX_NAME_CHARS: usize = 200;

/// A few lines of a message.
const MAX_LISTED: usize = 40;
