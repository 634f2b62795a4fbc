use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use rumqttc::{AsyncClient, Packet, PubAckReason, PublishNoticeError, PublishOptions, PublishProperties};
use throng_model::Schema;
use throng_repo::{Endpoint, Template};
use throng_store::sink::{Destination, Event, Failure, Writer, Written};
use tokio::runtime::Runtime;
use tokio::task::JoinHandle;
use tokio::time::timeout;

use super::{away, field_text, json, runtime};
use crate::{Error, access, mqtt};

#[derive(Clone)]
pub struct Topic {
    pub endpoint: Endpoint,
    pub topic: Template,
    pub retain: bool,
}

struct Publisher {
    client: AsyncClient,
    /// It ends with the connection.
    polling: JoinHandle<Error>,
    runtime: Runtime,
    to: Topic,
    schema: Arc<Schema>,
    max_packet_bytes: usize,
}

impl Destination for Topic {
    fn open(&self, schema: &Arc<Schema>) -> Result<Box<dyn Writer>, String> {
        let runtime = runtime()?;
        let connect = async {
            let options = mqtt::options(&self.endpoint, format!("throng{:016x}", rand::random::<u64>()))?;
            let (client, mut events) = AsyncClient::builder(options).capacity(WINDOW).try_build().map_err(Error::of)?;
            let limit = loop {
                if let rumqttc::Event::Incoming(Packet::ConnAck(answer)) = events.poll().await.map_err(mqtt::failure)? {
                    break answer.properties.and_then(|properties| properties.max_packet_size);
                }
            };
            let polling = tokio::spawn(async move {
                loop {
                    if let Err(error) = events.poll().await {
                        return mqtt::failure(error);
                    }
                }
            });
            Ok((client, polling, limit.map_or(MAX_PACKET_BYTES, |limit| limit as usize)))
        };
        let (client, polling, max_packet_bytes) =
            runtime.block_on(connect).map_err(|error: Error| error.to_string())?;
        Ok(Box::new(Publisher { client, polling, runtime, to: self.clone(), schema: schema.clone(), max_packet_bytes }))
    }

    fn most(&self) -> usize {
        WINDOW
    }
}

impl fmt::Display for Topic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&access::describe("mqtt", &self.endpoint))
    }
}

impl Writer for Publisher {
    fn write(&mut self, events: &[Event]) -> Result<Written, Failure> {
        // All are checked first, as a broker ends the connection at a bad one.
        let messages = events.iter().map(|event| self.message(event)).collect::<Result<Vec<_>, _>>()?;
        let publish = async {
            let mut notices = Vec::new();
            for (topic, payload, options) in messages {
                let notice = self.client.publish_tracked(topic, payload, options).await;
                notices.push(notice.map_err(|_| PublishNoticeError::Recv)?);
            }
            for notice in notices {
                notice.wait_completion_async().await?;
            }
            Ok(())
        };
        self.runtime.block_on(async {
            match timeout(LONGEST_WRITE, publish).await.map_err(|_| away(Error::Timeout(LONGEST_WRITE)))? {
                Ok(()) => Ok(Written::default()),
                Err(PublishNoticeError::V5PubAck(
                    why @ (PubAckReason::TopicNameInvalid | PubAckReason::PayloadFormatInvalid),
                )) => Err(Failure::Refused(format!("the broker answered {why:?}"))),
                Err(PublishNoticeError::V5PubAck(why)) => Err(Failure::Away(format!("the broker answered {why:?}"))),
                Err(error) => {
                    let cause = timeout(LAST_WORD, &mut self.polling).await.ok().and_then(Result::ok);
                    Err(away(cause.unwrap_or(Error::of(error))))
                }
            }
        })
    }
}

impl Publisher {
    fn message(&self, event: &Event) -> Result<(String, Vec<u8>, PublishOptions), Failure> {
        let topic = self.to.topic.fill(|field| level(&field_text(&self.schema, event, field)));
        let payload = json(&self.schema, event);
        if !(1..=usize::from(u16::MAX)).contains(&topic.len()) {
            return Err(Failure::Refused("its topic is empty, or has more than 65,535 bytes".into()));
        } else if topic.len() + payload.len() + OVERHEAD_BYTES > self.max_packet_bytes {
            return Err(Failure::Refused(format!(
                "it is larger than the broker's limit of {} bytes",
                self.max_packet_bytes
            )));
        }
        let properties = PublishProperties {
            content_type: Some("application/json".into()),
            user_properties: vec![("id".into(), event.id.clone())],
            ..PublishProperties::default()
        };
        Ok((topic, payload, PublishOptions::at_least_once().retain(self.to.retain).properties(properties)))
    }
}

/// Escapes as in a URL what would be more than text in a topic, and what brokers refuse there.
fn level(text: &str) -> String {
    let is_special = |c: char| {
        "/+#$%".contains(c) || c.is_control() || matches!(c, '\u{fdd0}'..='\u{fdef}') || u32::from(c) & 0xfffe == 0xfffe
    };
    let escape = |c: char| match is_special(c) {
        true => c.to_string().bytes().map(|byte| format!("%{byte:02X}")).collect(),
        false => c.to_string(),
    };
    text.chars().map(escape).collect()
}

/// Messages in one write. After a failure that many may be repeated, but with fewer, a broker that delays its last
/// acknowledgement by 40 ms would set the pace.
const WINDOW: usize = 1_024;

const LONGEST_WRITE: Duration = Duration::from_secs(30);

/// For the reason why a connection has ended.
const LAST_WORD: Duration = Duration::from_secs(1);

/// The protocol's own limit.
const MAX_PACKET_BYTES: usize = (1 << 28) - 1;

/// The header and the properties.
const OVERHEAD_BYTES: usize = 128;

#[cfg(test)]
mod tests {
    #[test]
    fn a_value_stays_within_its_level() {
        assert_eq!(super::level("$SYS/a+b#%\0é\u{ffff}"), "%24SYS%2Fa%2Bb%23%25%00é%EF%BF%BF");
    }
}
