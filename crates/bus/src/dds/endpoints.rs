//! The readers and writers of a participant for other programs.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::sync::Arc;

use bytes::Bytes;
use rustdds::dds::CreateResult;
use rustdds::no_key::{DataWriter, SimpleDataReader};
use rustdds::policy::{
    DataRepresentation, Durability, History, Reliability, ResourceLimits, XCDR2_DATA_REPRESENTATION,
};
use rustdds::{DomainParticipant, QosPolicies, QosPolicyBuilder, TopicKind};

use super::raw::{Body, Verbatim};
use crate::{Topic, Visitor};

/// By the last part of their topics' names.
pub(super) struct Endpoints<const MUTABLE: bool> {
    pub readers: BTreeMap<Arc<str>, SimpleDataReader<Option<Body>, Verbatim<MUTABLE>>>,
    pub writers: BTreeMap<String, DataWriter<Bytes, Verbatim<MUTABLE>>>,
    /// The rest of those names.
    prefix: String,
}

impl<const MUTABLE: bool> Endpoints<MUTABLE> {
    pub fn new(prefix: String) -> Self {
        Endpoints { readers: BTreeMap::new(), writers: BTreeMap::new(), prefix }
    }

    /// Makes those that it lacks, and closes all other writers. Says how many changed. It may deadlock.
    pub fn align(&mut self, dds: &DomainParticipant, written: Vec<Topic>, read: Vec<Topic>) -> CreateResult<usize> {
        let create = |Topic { name, type_name }: &Topic, qos: &QosPolicies| {
            dds.create_topic(format!("{}{name}", self.prefix), type_name.clone(), qos, TopicKind::NoKey)
        };
        let closed = self.writers.extract_if(.., |name, _| !written.iter().any(|topic| topic.name == *name)).count();
        let kept = self.writers.len() + self.readers.len();
        // Writers come first, so that the one for answers is known by the time that a request can be sent.
        for topic in written {
            if let Entry::Vacant(place) = self.writers.entry(topic.name.clone()) {
                let (publisher, qos) = (dds.create_publisher(&QosPolicies::qos_none())?, Self::writer_qos());
                place.insert(publisher.create_datawriter_no_key(&create(&topic, &qos)?, Some(qos))?);
            }
        }
        for topic in read {
            if !self.readers.contains_key(topic.name.as_str()) {
                let (subscriber, qos) = (dds.create_subscriber(&QosPolicies::qos_none())?, Self::reader_qos());
                let reader = subscriber.create_simple_datareader_no_key(&create(&topic, &qos)?, Some(qos))?;
                self.readers.insert(topic.name.into(), reader);
            }
        }
        Ok(closed + self.writers.len() + self.readers.len() - kept)
    }

    pub fn visitors(&self, dds: &DomainParticipant) -> Vec<Visitor> {
        let visitor = |name: &str, type_name: &str, writes, offered: QosPolicies, requested| {
            let topic = Topic { name: name.strip_prefix(&self.prefix)?, type_name }.into();
            Some(Visitor { topic, writes, is_compatible: offered.compliance_failure_wrt(&requested).is_none() })
        };
        let readers = dds.discovered_readers().into_iter().map(|found| found.subscription_topic_data);
        let writers = dds.discovered_writers().into_iter().map(|found| found.publication_topic_data);
        readers
            .filter_map(|it| visitor(it.topic_name(), it.type_name(), false, Self::writer_qos(), it.qos()))
            .chain(writers.filter_map(|it| visitor(&it.topic_name, &it.type_name, true, it.qos(), Self::reader_qos())))
            .collect()
    }

    fn reader_qos() -> QosPolicies {
        Self::qos(Durability::Volatile, History::KeepAll, READER_SAMPLES)
    }

    /// A volatile rustdds writer would list, for each new reader, the number of every sample that it has ever written.
    /// And a request can arrive before its sender's reader is known.
    fn writer_qos() -> QosPolicies {
        let depth = if MUTABLE { EVENT_SAMPLES } else { ANSWER_SAMPLES };
        Self::qos(Durability::TransientLocal, History::KeepLast { depth }, depth)
    }

    fn qos(durability: Durability, history: History, max_samples: i32) -> QosPolicies {
        let qos = QosPolicyBuilder::new()
            .reliability(Reliability::Reliable { max_blocking_time: rustdds::Duration::ZERO })
            .durability(durability)
            .history(history)
            .resource_limits(ResourceLimits { max_samples, max_instances: 1, max_samples_per_instance: max_samples })
            .build();
        match MUTABLE {
            true => qos.with_data_representation(DataRepresentation { value: vec![XCDR2_DATA_REPRESENTATION] }),
            false => qos,
        }
    }
}

/// rustdds drops the oldest samples past this, read or not, and keeps this many even when they are read. It covers a
/// few tenths of a second of a flood, for which the topics' thread may be kept waiting.
const READER_SAMPLES: i32 = 8192;

/// What is kept for late readers, and the most that one reader can leave unconfirmed. Events may be larger than answers.
const ANSWER_SAMPLES: i32 = 8192;
const EVENT_SAMPLES: i32 = 1024;
