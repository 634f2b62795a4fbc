//! Lets aggregates over a `#time` window keep only their inputs, and not whole events.

use throng_epl::{AggregateKind, Keep, Statement};

use super::sweep::is_plain;

/// The length of its window, if it can run so.
pub fn length(statement: &Statement) -> Option<i64> {
    let [source] = &statement.sources[..] else { return None };
    let [Keep::Time(length)] = source.window.parts[..] else { return None };
    let reads_values_only = |kind: &AggregateKind| {
        use AggregateKind::{Avedev, Avg, Count, Max, Median, Min, Stddev, Sum};
        matches!(kind, Count | Sum | Avg | Min | Max | Stddev | Median | Avedev)
    };
    let suits = is_plain(statement)
        && statement.rate.is_none()
        && statement.is_row_per_group()
        && statement.aggregates.iter().all(|aggregate| reads_values_only(&aggregate.kind));
    suits.then_some(length)
}
