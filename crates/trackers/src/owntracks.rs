//! OwnTracks in its HTTP mode, and the messages of its MQTT mode.

use serde_json::Value as Json;
use throng_link::{Event, Value};

use crate::answer::Rejection;
use crate::credentials;
use crate::fix::{Fix, Unusable, json_number, json_text};
use crate::message::Envelope;

pub fn read(envelope: &Envelope, message: &Json) -> Result<Result<Fix, Unusable>, Rejection> {
    match message["_type"].as_str() {
        Some("location") => Ok(location(&envelope.device(device(envelope, message))?, message, envelope.now)),
        Some("encrypted") => Err(Rejection::Encrypted),
        _ => Ok(Err(Unusable::OtherMessage)),
    }
}

/// From a message on the topic `owntracks/USER/DEVICE`, or one that names its topic. None if it is no location.
pub fn report(topic: &str, message: &Json, now: i64) -> Result<Option<Event>, Unusable> {
    match message["_type"].as_str() {
        Some("location") => {
            let id = message["topic"].as_str().filter(|_| !topic.contains('/')).unwrap_or(topic).split_once('/');
            let (_, id) = id.filter(|(_, id)| !id.is_empty()).ok_or(Unusable::NoDevice)?;
            Ok(Some(location(id, message, now)?.into_event()))
        }
        Some("encrypted") => Err(Unusable::Encrypted),
        Some(_) => Ok(None),
        None => Err(Unusable::OtherMessage),
    }
}

/// For the empty message with which the app deletes a friend.
pub fn is_sender(envelope: &Envelope) -> bool {
    envelope.headers.contains_key(USER) && envelope.query.get(&["lat", "location"]).is_none()
}

fn location(id: &str, message: &Json, now: i64) -> Result<Fix, Unusable> {
    let numeric = |name: &str| json_number(&message[name]);
    let mut fix = Fix::new(id, json_text(&message["tst"]).as_deref(), now, ["lat", "lon"].map(numeric))?;
    fix.measure("speed", numeric("vel").map(|speed| speed * KILOMETRE_PER_HOUR));
    fix.measure("heading", numeric("cog"));
    fix.measure("accuracy", numeric("acc"));
    fix.measure("battery", numeric("batt"));
    fix.set("altitude", numeric("alt").map(Value::Float));
    // 0 is unknown, 1 unplugged, 2 charging and 3 full.
    fix.set("charging", numeric("bs").filter(|&status| status > 0.0).map(|status| Value::Bool(status > 1.0)));
    Ok(fix)
}

/// `USER/DEVICE`, or one of the two where the token is for that alone.
fn device(Envelope { headers, query, grant, .. }: &Envelope, message: &Json) -> Option<String> {
    let part = |parameter, header, place| {
        let header = || Some(std::str::from_utf8(headers.get(header)?.as_bytes()).ok()?.trim());
        let topic = || message["topic"].as_str()?.split('/').nth(place);
        let is_given = |text: &&str| !text.is_empty();
        query.get(&[parameter]).or_else(header).filter(is_given).or_else(topic).filter(is_given).map(str::to_owned)
    };
    let login = || credentials::basic(headers).map(|(user, _)| user).filter(|user| !user.is_empty());
    let (user, device) = (part("u", USER, 1).or_else(login), part("d", DEVICE, 2));
    let both = user.as_ref().zip(device.as_ref()).map(|(user, device)| format!("{user}/{device}"));
    [both, user, device].into_iter().flatten().min_by_key(|id| grant.is_some_and(|grant| !grant.speaks_for(id)))
}

const USER: &str = "x-limit-u";
const DEVICE: &str = "x-limit-d";

/// In metres a second.
pub const KILOMETRE_PER_HOUR: f64 = 1.0 / 3.6;
