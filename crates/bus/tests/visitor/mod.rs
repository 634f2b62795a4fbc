//! A DDS program that knows nothing of the bus, and uses a desk.

use std::net::Ipv4Addr;
use std::time::{Duration, Instant};

use rustdds::no_key::{DataWriter, SimpleDataReader};
use rustdds::policy::{Durability, History, Reliability, ResourceLimits};
use rustdds::{
    DomainParticipant, DomainParticipantBuilder, DomainParticipantStatusEvent, QosPolicyBuilder, RTPSEntity,
    StatusEvented, TopicKind,
};
use throng_bus::{Options, Topic};

pub struct Visitor {
    writer: DataWriter<Note>,
    reader: SimpleDataReader<Note>,
    dds: DomainParticipant,
}

pub type Note = (u64, String);

impl Visitor {
    pub fn new(options: &Options, builder: DomainParticipantBuilder) -> Self {
        let dds = builder.with_only_networks([Ipv4Addr::LOCALHOST]).build().unwrap();
        let qos = QosPolicyBuilder::new()
            .reliability(Reliability::Reliable { max_blocking_time: PATIENCE.into() })
            .durability(Durability::Volatile)
            .history(History::KeepAll)
            .resource_limits(ResourceLimits { max_samples: 20_000, max_instances: 1, max_samples_per_instance: 20_000 })
            .build();
        let [requests, answers] = [REQUESTS, ANSWERS].map(|topic| {
            let name = format!("throng/{}/{}", options.deployment, topic.name);
            dds.create_topic(name, topic.type_name.into(), &qos, TopicKind::NoKey).unwrap()
        });
        let reader = dds.create_subscriber(&qos).unwrap().create_simple_datareader_no_key(&answers, None).unwrap();
        let writer = dds.create_publisher(&qos).unwrap().create_datawriter_no_key(&requests, None).unwrap();
        Self { writer, reader, dds }
    }

    /// Waits for a desk that it has not met yet.
    pub async fn meet(&self) {
        let listener = self.dds.status_listener();
        until(|| {
            std::iter::from_fn(|| listener.try_recv_status()).any(|event| {
                matches!(event, DomainParticipantStatusEvent::RemoteReaderMatched { local_writer, .. }
                    if local_writer == self.writer.guid())
            })
        })
        .await;
    }

    pub fn ask(&self, request: Note) {
        self.writer.write(request, None).unwrap();
    }

    pub fn flush(&self) {
        assert!(self.writer.wait_for_acknowledgments(PATIENCE).unwrap());
    }

    pub async fn answer(&self) -> Note {
        let mut answer = None;
        until(|| {
            answer = self.reader.try_take_one().unwrap();
            answer.is_some()
        })
        .await;
        answer.unwrap().sample
    }
}

pub async fn until(mut condition: impl FnMut() -> bool) {
    let start = Instant::now();
    while !condition() {
        assert!(start.elapsed() < PATIENCE, "the condition never held");
        tokio::time::sleep(Duration::from_millis(10)).await;
    }
}

pub const REQUESTS: Topic<&str> = Topic { name: "requests", type_name: "test::Note" };
pub const ANSWERS: Topic<&str> = Topic { name: "answers", type_name: "test::Note" };
pub const PATIENCE: Duration = Duration::from_secs(30);
