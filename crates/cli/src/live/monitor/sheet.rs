//! The readings of one scrape.

use std::collections::BTreeMap;
use std::fmt;

use prometheus_client::collector::Collector;
use prometheus_client::encoding::{DescriptorEncoder, text};
use prometheus_client::metrics::MetricType;
use prometheus_client::registry::Registry;

/// They are taken in any order, and written by family.
#[derive(Debug, Default)]
pub struct Sheet {
    families: BTreeMap<String, Family>,
}

/// Takes the readings whose names start alike, and that have the same labels.
pub struct Section<'a> {
    sheet: &'a mut Sheet,
    prefix: String,
    labels: Labels,
}

#[derive(Debug)]
struct Family {
    help: &'static str,
    kind: MetricType,
    readings: BTreeMap<Labels, f64>,
}

type Labels = Vec<(&'static str, String)>;

impl Sheet {
    pub fn section(&mut self, prefix: &str) -> Section<'_> {
        Section { sheet: self, prefix: prefix.into(), labels: Vec::new() }
    }

    pub fn encode(self) -> Result<String, fmt::Error> {
        let (mut registry, mut encoded) = (Registry::default(), String::new());
        registry.register_collector(Box::new(self));
        text::encode(&mut encoded, &registry).map(|()| encoded)
    }
}

impl Section<'_> {
    pub fn part(&mut self, name: &str) -> Section<'_> {
        Section { sheet: self.sheet, prefix: format!("{}_{name}", self.prefix), labels: self.labels.clone() }
    }

    pub fn with(&mut self, label: &'static str, value: &str) -> Section<'_> {
        let labels = self.labels.iter().cloned().chain([(label, value.to_owned())]).collect();
        Section { sheet: self.sheet, prefix: self.prefix.clone(), labels }
    }

    /// Its name gets the ending `_total`.
    pub fn counter(&mut self, name: &str, help: &'static str, value: impl Reading) {
        self.add(&format!("{name}_total"), help, MetricType::Counter, value.number());
    }

    pub fn gauge(&mut self, name: &str, help: &'static str, value: impl Reading) {
        self.add(name, help, MetricType::Gauge, value.number());
    }

    /// Two of one name and labels add up, as Prometheus would refuse the second.
    fn add(&mut self, name: &str, help: &'static str, kind: MetricType, value: Option<f64>) {
        let Some(value) = value else { return };
        let family = self.sheet.families.entry(format!("{}_{name}", self.prefix));
        let readings = &mut family.or_insert(Family { help, kind, readings: BTreeMap::new() }).readings;
        *readings.entry(self.labels.clone()).or_default() += value;
    }
}

impl Collector for Sheet {
    fn encode(&self, mut encoder: DescriptorEncoder) -> fmt::Result {
        for (name, Family { help, kind, readings }) in &self.families {
            let mut family = encoder.encode_descriptor(name, help, None, *kind)?;
            for (labels, value) in readings {
                // A counter's name is whole already. That makes it Prometheus's own format, which more tools read than
                // OpenMetrics.
                family.encode_family(labels)?.encode_gauge(value)?;
            }
        }
        Ok(())
    }
}

pub trait Reading {
    /// None if it is not known, and so is left out.
    fn number(self) -> Option<f64>;
}

impl Reading for f64 {
    fn number(self) -> Option<f64> {
        Some(self)
    }
}

impl Reading for u64 {
    fn number(self) -> Option<f64> {
        Some(self as f64)
    }
}

impl Reading for usize {
    fn number(self) -> Option<f64> {
        Some(self as f64)
    }
}

impl Reading for bool {
    fn number(self) -> Option<f64> {
        Some(u8::from(self).into())
    }
}

impl<T: Reading> Reading for Option<T> {
    fn number(self) -> Option<f64> {
        self?.number()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_family_is_written_whole_and_a_label_stays_text() {
        let mut sheet = Sheet::default();
        for name in ["b", "a\"} 1\n", "b"] {
            sheet.section("throng").with("sink", name).counter("stored", "Stored.", 2_u64);
            sheet.section("throng").gauge("unknown", "Unknown.", None::<u64>);
        }
        let expected = "# HELP throng_stored_total Stored.\n# TYPE throng_stored_total counter\n\
            throng_stored_total{sink=\"a\\\"} 1\\n\"} 2.0\nthrong_stored_total{sink=\"b\"} 4.0\n# EOF\n";
        assert_eq!(sheet.encode().unwrap(), expected);
    }
}
