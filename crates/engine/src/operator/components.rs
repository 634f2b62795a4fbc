//! The aggregate `components`.

use std::cmp::Reverse;
use std::iter::repeat_n;

use foldhash::HashMap;
use indexmap::IndexMap;
use petgraph::unionfind::UnionFind;
use throng_model::{Row, Value, geo, near};

use super::accumulator::Multiset;

/// The largest come first. Rows are held in order of their values, so nothing depends on the order of arrival.
pub fn components(held: &Multiset, within: Option<f64>) -> Value {
    let rows =
        held.iter().filter_map(|(row, &times)| if let Value::Row(row) = row { Some((row, times)) } else { None });
    let mut rows: Vec<&Row> = rows.flat_map(|(row, times)| repeat_n(row, times as usize)).collect();
    let labels = match within {
        Some(metres) => {
            let position = |row: &Row| [&row[1], &row[2]].map(|degrees| degrees.as_f64().unwrap_or(f64::NAN));
            rows.retain(|row| matches!(position(row), [lat, lon] if geo::on_globe(lat, lon)));
            near::chains(&Vec::from_iter(rows.iter().map(|row| position(row))), metres)
        }
        None => by_links(&rows),
    };
    let mut sets = IndexMap::<usize, Vec<Value>, foldhash::fast::RandomState>::default();
    labels.into_iter().zip(rows).for_each(|(label, row)| sets.entry(label).or_default().push(row[0].clone()));
    let mut sets: Vec<_> = sets.into_values().collect();
    sets.sort_by_key(|set| Reverse(set.len()));
    Value::Row(Row::new(sets.into_iter().map(|set| Value::Row(Row::new(set)))))
}

/// A label for each row. A null links nothing.
fn by_links(rows: &[&Row]) -> Vec<usize> {
    let (mut sets, mut first_with) = (UnionFind::new(rows.len()), HashMap::default());
    for (number, row) in rows.iter().enumerate() {
        let Value::Row(links) = &row[1] else { continue };
        for link in links.iter().filter(|link| !link.is_null()) {
            sets.union(number, *first_with.entry(link).or_insert(number));
        }
    }
    sets.into_labeling()
}
