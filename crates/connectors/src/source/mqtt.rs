//! A lasting session at an MQTT broker.

use std::convert::Infallible;
use std::pin::Pin;

use rumqttc::{
    AckMode, AsyncClient, Event, EventLoop, Packet, PersistedAckMode, PersistedSession, Publish, QoS,
    RetainForwardRule, SessionStore, SessionStoreError, SessionStoreKey, SubscribeFilterInput, SubscribeReasonCode,
};
use throng_model::Time;
use throng_model::time::now;
use throng_repo::Endpoint;
use tokio::sync::{mpsc, watch};

use super::{Health, Intake, Message, Place};
use crate::{Error, mqtt};

pub async fn subscribe(
    endpoint: &Endpoint,
    topics: &[String],
    client_id: &str,
    intake: &mut Intake,
    place: &Place,
) -> Result<Infallible, Error> {
    let mut options = mqtt::options(endpoint, client_id.to_owned())?;
    options.set_clean_start(false).set_session_expiry_interval(Some(SESSION_SECONDS)).set_session_store(Stateless);
    options
        .set_ack_mode(AckMode::Manual)
        .set_receive_maximum(Some(WINDOW))
        .set_max_packet_size(Some(MAX_MESSAGE_BYTES));
    // With room for all acknowledgements, the two halves below never wait for each other in a circle.
    let (client, events) =
        AsyncClient::builder(options).capacity(2 * usize::from(WINDOW)).try_build().map_err(Error::of)?;
    let ((arrivals, mut arrived), health) = (mpsc::channel(WINDOW.into()), intake.health.clone());
    let logging = async {
        let mut batch: Vec<(Publish, Time)> = Vec::new();
        while arrived.recv_many(&mut batch, WINDOW.into()).await > 0 {
            for (Publish { topic, payload, .. }, time) in &batch {
                intake.take(&Message { payload, topic: &String::from_utf8_lossy(topic), key: &[], time: *time });
            }
            intake.commit().await;
            for (publish, _) in batch.drain(..) {
                // If the connection has gone, the broker sends it again.
                let _ = client.ack(&publish).await;
            }
        }
    };
    // What has arrived is logged even after a failure, as a broker does not repeat what has QoS 0.
    tokio::join!(receive(events, &client, topics, arrivals, health, place), logging).0
}

async fn receive(
    mut events: EventLoop,
    client: &AsyncClient,
    topics: &[String],
    arrivals: mpsc::Sender<(Publish, Time)>,
    health: watch::Sender<Health>,
    place: &Place,
) -> Result<Infallible, Error> {
    let subscribed: Vec<String> = place.read()?.unwrap_or_default();
    let dropped = Vec::from_iter(subscribed.iter().filter(|topic| !topics.contains(topic)).cloned());
    loop {
        let Event::Incoming(packet) = events.poll().await.map_err(mqtt::failure)? else { continue };
        match packet {
            Packet::ConnAck(_) => {
                if !dropped.is_empty() {
                    client.try_unsubscribe_many(dropped.clone()).map_err(Error::of)?;
                }
                // Retained messages are old news to a session that had the topic before.
                let filter = |topic| {
                    SubscribeFilterInput::new(topic, QoS::AtLeastOnce)
                        .retain_forward_rule(RetainForwardRule::OnNewSubscribe)
                };
                client.try_subscribe_many(topics.iter().map(filter)).map_err(Error::of)?;
            }
            Packet::SubAck(answer) => {
                if subscribed != topics {
                    place.write(topics.to_vec()).await?;
                }
                let mut answers = topics.iter().zip(answer.return_codes);
                if let Some((topic, why)) = answers.find(|(_, code)| !matches!(code, SubscribeReasonCode::Success(_))) {
                    return Err(Error::Protocol(format!("the broker refused the subscription to {topic}: {why:?}")));
                }
                health.send_modify(Health::connect);
            }
            Packet::Publish(publish) => drop(arrivals.send((publish, now())).await),
            _ => {}
        }
    }
}

/// The library resumes a session only if it has its own part of that. Ours is always empty: a source publishes nothing,
/// and takes nothing with QoS 2.
#[derive(Debug)]
struct Stateless;

type Stored<'a, T> = Pin<Box<dyn Future<Output = Result<T, SessionStoreError>> + Send + 'a>>;

impl SessionStore for Stateless {
    fn load<'a>(&'a self, key: &'a SessionStoreKey) -> Stored<'a, Option<PersistedSession>> {
        Box::pin(std::future::ready(Ok(Some(PersistedSession {
            format_version: 1,
            client_id: key.client_id().to_owned(),
            clean_start: false,
            session_expiry_interval: Some(SESSION_SECONDS),
            outgoing_inflight_upper_limit: None,
            ack_mode: PersistedAckMode::Manual,
            last_pkid: 0,
            last_puback: 0,
            replay: Vec::new(),
            incoming_qos2: Vec::new(),
        }))))
    }

    fn save<'a>(&'a self, _: &'a SessionStoreKey, _: &'a PersistedSession) -> Stored<'a, ()> {
        Box::pin(std::future::ready(Ok(())))
    }

    fn clear<'a>(&'a self, _: &'a SessionStoreKey) -> Stored<'a, ()> {
        Box::pin(std::future::ready(Ok(())))
    }
}

/// Messages that wait for the disk: enough for tens of thousands a second.
const WINDOW: u16 = 256;

/// Thirty times the largest event. With the window, it bounds the memory. The broker keeps larger ones to itself.
const MAX_MESSAGE_BYTES: u32 = 1 << 20;

/// For how long the broker keeps messages for a source that is away: a week, as long as a log does by default.
const SESSION_SECONDS: u32 = 7 * 86_400;
