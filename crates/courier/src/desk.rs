//! Messages from outside the rules, and their outcomes. `idl/downlink.idl` describes the same types: change both together.

use serde::{Deserialize, Serialize};
use throng_bus::Topic;
use throng_link::limits::MAX_NAME_BYTES;
use throng_link::{EncodedEvent, Event, Value as Sent};
use throng_model::{Geometry, Surface, Time, system};

use crate::Fields;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Request {
    pub name: String,
    pub audience: Audience,
    /// An id, a group's name, or a shape in WKT or GeoJSON.
    pub to: String,
    pub body: String,
    /// In milliseconds, or 0 for the default.
    pub expires_in: i64,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub enum Audience {
    Node,
    Group,
    Area,
    All,
}

#[derive(Debug, Serialize)]
pub struct Outcome {
    name: String,
    number: i64,
    at: Time,
    fate: Fate,
    node: String,
    recipients: i64,
    reason: String,
}

#[derive(Debug, Serialize)]
enum Fate {
    Addressed,
    Refused,
    Delivered,
    Expired,
}

pub const REQUESTS: Topic<&str> = Topic { name: "messages", type_name: "throng::downlink::Message" };
pub const OUTCOMES: Topic<&str> = Topic { name: "outcomes", type_name: "throng::downlink::Outcome" };

impl Request {
    /// Its `MNMessage`, or why there can be none.
    pub fn event(&self) -> Result<EncodedEvent, String> {
        let (text, to) = (|text: &str| Sent::Text(text.into()), &self.to);
        if self.name.len() > MAX_NAME_BYTES {
            return Err(format!("its name has more than {MAX_NAME_BYTES} bytes"));
        }
        let address = match self.audience {
            Audience::Node => ("to_node", text(to)),
            Audience::Group => ("to_group", text(to)),
            Audience::Area => match Geometry::parse(to, Surface::Globe) {
                Ok(_) => ("to_area", text(to)),
                Err(error) => return Err(format!("its area cannot be read: {error}")),
            },
            Audience::All => ("to_all", Sent::Bool(true)),
        };
        let expiry = (self.expires_in != 0).then_some(("expires_in", Sent::Int(self.expires_in)));
        let fields = [("name", text(&self.name)), address, ("body", text(&self.body))].into_iter().chain(expiry);
        // The longest time, so that it fits with any.
        EncodedEvent::new(&Event::new(system::MESSAGE, Time::MAX, fields)).map_err(|error| error.to_string())
    }

    pub(crate) fn refusal(self, reason: String, at: Time) -> Outcome {
        Outcome { name: self.name, number: 0, at, fate: Fate::Refused, node: String::new(), recipients: 0, reason }
    }
}

impl Outcome {
    /// None for an event of another type.
    pub fn of(event: Fields, at: Time) -> Option<Outcome> {
        let fate = match event.0.name.as_str() {
            system::ADDRESSED if event.get("refusal").is_some() => Fate::Refused,
            system::ADDRESSED => Fate::Addressed,
            system::DELIVERED => Fate::Delivered,
            system::EXPIRED => Fate::Expired,
            _ => return None,
        };
        let (text, int) = (|name| event.text(name).unwrap_or_default().to_owned(), |name| event.int(name).unwrap_or(0));
        let (number, recipients, reason) = (int("number"), int("recipients"), text("refusal") + &text("reason"));
        Some(Outcome { name: text("name"), number, at, fate, node: text("id"), recipients, reason })
    }
}
