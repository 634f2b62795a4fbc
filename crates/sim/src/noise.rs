//! Puts the error of a satellite fix into reports.

use throng_model::geo::on_globe;
use throng_model::report::REPORT_TYPE;
use throng_scenario::Noise;
use throng_scenario::plane::{displace, round};

use crate::{Event, Value};

/// Moves a position report, and leaves all else as it is. `time` is the one of the model or the file, since the
/// wall clock would make each run differ.
pub(crate) fn blur(noise: Noise, event: &mut Event, id: &str, time: i64) {
    let number = |wanted: &str| {
        event.fields.iter().enumerate().find_map(|(place, (name, value))| match value {
            Value::Float(number) if name == wanted => Some((place, *number)),
            _ => None,
        })
    };
    let (Some((lat_place, lat)), Some((lon_place, lon))) = (number("lat"), number("lon")) else { return };
    // Moving a fix that rules skip would make it count.
    if event.kind != REPORT_TYPE || !on_globe(lat, lon) || (lat, lon) == (0.0, 0.0) {
        return;
    }
    let (lat, lon) = displace((lat, lon), noise.error(id, time));
    (event.fields[lat_place].1, event.fields[lon_place].1) = (Value::Float(round(lat)), Value::Float(round(lon)));
    event.fields.retain(|(name, value)| name != "accuracy" || *value != Value::Null);
    if event.fields.iter().all(|(name, _)| name != "accuracy") {
        event.fields.push(("accuracy".to_owned(), Value::Float(noise.radius)));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_true_fixes_move_and_an_accuracy_stays() {
        let blurred = |kind: &str, fields: &[(&str, f64)]| {
            let fields = fields.iter().map(|&(name, number)| (name.to_owned(), Value::Float(number))).collect();
            let before = Event { kind: kind.into(), time: 0, fields };
            let mut after = before.clone();
            blur(Noise { seed: 1, radius: 10.0 }, &mut after, "a", 0);
            (after.fields[..2] != before.fields[..2], after.fields.last().unwrap().1.clone())
        };
        assert_eq!(blurred(REPORT_TYPE, &[("lat", 1.0), ("lon", 2.0)]), (true, Value::Float(10.0)));
        assert_eq!(blurred(REPORT_TYPE, &[("lat", 1.0), ("lon", 2.0), ("accuracy", 3.0)]), (true, Value::Float(3.0)));
        assert_eq!(blurred(REPORT_TYPE, &[("lat", 0.0), ("lon", 0.0)]), (false, Value::Float(0.0)));
        assert_eq!(blurred(REPORT_TYPE, &[("lat", 91.0), ("lon", 2.0)]), (false, Value::Float(2.0)));
        assert_eq!(blurred("Stop", &[("lat", 1.0), ("lon", 2.0)]), (false, Value::Float(2.0)));
    }
}
