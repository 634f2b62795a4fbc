//! What each event means for the mail, and which outcomes are to be published.

use std::collections::BTreeMap;

use throng_link::limits::{MAX_EVENT_BYTES, MAX_NAME_BYTES};
use throng_link::{EncodedEvent, Event, Value as Sent};
use throng_member::sent_fields;
use throng_member::{decode, encode};
use throng_model::report::REPORT_TYPE;
use throng_model::{Time, Value, system};

use crate::audience::{Address, Audience, Connection, Listener};
use crate::mailboxes::{Letter, Mailboxes, Sender, Share};
use crate::routes::Routes;
use crate::{Fields, Id, Poster};

#[derive(Default)]
pub struct Office {
    pub audience: Audience,
    pub mailboxes: Mailboxes,
    pub routes: Routes,
    pub poster: Poster<Key>,
    /// What it had no room for or could not read, where no outcome tells of that.
    pub dropped: u64,
    last_number: u64,
    /// By gateway: the connections from before this time have been given their ends.
    ended: BTreeMap<String, Time>,
    next_sweep: Time,
}

/// `[downlink]` of one version of the rules. Periods are in milliseconds.
#[derive(Clone, Debug, Default)]
pub struct Terms {
    /// Each with whether a node gets only the events with its own id.
    pub streams: Vec<(String, bool)>,
    pub expiry: i64,
    pub event_expiry: i64,
    pub position_age: i64,
    pub forget: i64,
    /// The streams whose results history keeps.
    pub recorded: std::collections::BTreeSet<String>,
}

/// What a post stands for.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Key {
    Addressed(u64),
    Outcome(u64, Id),
    Disconnected(i64),
    /// A message from the desk, by their count.
    Request(u64),
}

impl Office {
    pub fn save(&self) -> Vec<u8> {
        encode(&(&self.audience, &self.mailboxes, self.last_number))
    }

    pub fn restore(bytes: &[u8]) -> Option<Self> {
        let (audience, mailboxes, last_number) = decode(bytes)?;
        let mut office = Office { audience, mailboxes, last_number, ..Office::default() };
        office.audience.reindex();
        office.mailboxes.reindex();
        Vec::from_iter(office.mailboxes.letters.keys().copied()).into_iter().for_each(|number| office.announce(number));
        Some(office)
    }

    pub fn take(&mut self, event: Fields, at: Time, terms: &Terms) {
        self.dropped += u64::from(self.obey(event, at, terms).is_none());
        if let Some((stream, is_own)) = terms.streams.iter().find(|(name, _)| *name == event.0.name) {
            let only = is_own.then(|| event.text("id").unwrap_or_default());
            let mut recipients = self.audience.resolve(Address::Stream(stream, only), terms, at);
            if recipients.is_empty() {
                return;
            }
            let (number, all) = (self.next_number(at), recipients.len());
            recipients.retain(|id| !self.mailboxes.is_full(id, Share::Half));
            let encoded =
                EncodedEvent::new(&Event { kind: stream.clone(), time: at, fields: sent_fields(event.0, event.1) });
            match encoded.map(|event| event.as_bytes().to_vec()) {
                Ok(event)
                    if !recipients.is_empty()
                        && self.mailboxes.has_room(event.len(), recipients.len(), Share::Half) =>
                {
                    self.dropped += (all - recipients.len()) as u64;
                    let recipients = recipients.into_iter().map(|id| (id, false)).collect();
                    self.add(number, Letter { event, expires: at + terms.event_expiry, recipients, sender: None });
                }
                _ => self.dropped += all as u64,
            }
        }
    }

    /// A node has taken a letter.
    pub fn receipt(&mut self, id: &str, number: u64) {
        if self.mailboxes.withdraw(id, number) {
            self.conclude(number, &id.into(), None);
        }
    }

    /// All events before this frontier have been taken.
    pub fn advance(&mut self, frontier: Time, terms: &Terms) {
        while let Some(number) = self.mailboxes.next_expired(frontier.saturating_sub(GRACE)) {
            for id in Vec::from_iter(self.mailboxes.letters[&number].recipients.keys().cloned()) {
                self.mailboxes.withdraw(&id, number);
                self.conclude(number, &id, Some("expired"));
            }
        }
        if frontier >= self.next_sweep {
            self.audience.sweep(terms, frontier);
            self.next_sweep = frontier + SWEEP_EVERY;
        }
    }

    /// A gateway will not publish the end of the connections that it had before this time, which the frontier has passed.
    pub fn end_connections(&mut self, gateway: &str, before: Time) {
        if self.ended.get(gateway) >= Some(&before) {
            return;
        }
        self.ended.insert(gateway.to_owned(), before);
        let lost = self.audience.connections.iter().filter(|(_, open)| open.gateway == gateway && open.since < before);
        for (&connection, Connection { id, .. }) in lost {
            let fields = [
                ("id", text(id)),
                ("gateway", text(gateway)),
                ("connection", Sent::Int(connection)),
                ("reason", text("gateway_lost")),
            ];
            post(&mut self.poster, Key::Disconnected(connection), Event::new(system::DISCONNECTED, 0, fields));
        }
    }

    /// None if the event lacks a field, or there is no room for it.
    fn obey(&mut self, event: Fields, at: Time, terms: &Terms) -> Option<()> {
        let (id, number) = (event.text("id"), || event.int("number").map(|number| number as u64));
        match event.0.name.as_str() {
            REPORT_TYPE => {
                let position = [event.get("lon")?.as_f64()?, event.get("lat")?.as_f64()?];
                self.audience.locate(id?, at, position).then_some(())?;
            }
            system::CONNECTED => {
                let connection = Connection { id: id?.into(), gateway: event.text("gateway")?.into(), since: at };
                self.audience.connections.insert(event.int("connection")?, connection);
            }
            system::DISCONNECTED => {
                self.audience.disconnect(event.int("connection")?, at);
                self.poster.cancel(&Key::Disconnected(event.int("connection")?));
            }
            system::LISTENING => {
                let (connection, groups, streams) =
                    (event.int("connection")?, event.texts("groups"), event.texts("streams"));
                self.audience.listen(id?, Listener { connection, seen: at, groups, streams }).then_some(())?;
            }
            system::JOINED => {
                let [group, id] = [event.text("group_name")?, id?];
                (group.len().max(id.len()) <= MAX_NAME_BYTES && self.audience.enrol(group, id)).then_some(())?;
            }
            system::LEFT => self.audience.expel(event.text("group_name")?, id?),
            system::MESSAGE => self.accept(event, at, terms)?,
            system::ADDRESSED => {
                self.mailboxes.settle(number()?, None);
                self.poster.cancel(&Key::Addressed(number()?));
            }
            system::DELIVERED | system::EXPIRED => {
                self.mailboxes.settle(number()?, Some(id?));
                self.poster.cancel(&Key::Outcome(number()?, id?.into()));
            }
            _ => {}
        }
        Some(())
    }

    fn accept(&mut self, message: Fields, at: Time, terms: &Terms) -> Option<()> {
        let number = self.next_number(at);
        let name = message.text("name").map(|name| name[..name.floor_char_boundary(MAX_NAME_BYTES)].to_owned());
        let letter = self.address(message, at, terms);
        let addressed = Some(letter.as_ref().map(|letter| letter.recipients.len() as u64).map_err(String::clone));
        (!self.mailboxes.is_overrun()).then(|| {
            self.add(number, Letter { sender: Some(Sender { name, addressed }), ..letter.unwrap_or_default() });
            self.announce(number);
        })
    }

    /// Fails with what the sender is told.
    fn address(&self, message: Fields, at: Time, terms: &Terms) -> Result<Letter, String> {
        let area =
            message.get("to_area").and_then(|area| if let Value::Geometry(area) = area { Some(area) } else { None });
        let all = matches!(message.get("to_all"), Some(Value::Bool(true))).then_some(Address::All);
        let addresses = [
            message.text("to_node").map(Address::Node),
            message.text("to_group").map(Address::Group),
            area.map(Address::Area),
            all,
        ];
        let Ok([address]) = <[_; 1]>::try_from(Vec::from_iter(addresses.into_iter().flatten())) else {
            return Err("it must have just one of to_node, to_group, to_area and to_all".into());
        };
        if matches!(address, Address::Node(id) if !(1..=MAX_NAME_BYTES).contains(&id.len())) {
            return Err(format!("to_node must have 1 to {MAX_NAME_BYTES} bytes"));
        }
        let expires_in = Some(message.int("expires_in").unwrap_or(terms.expiry)).filter(|&millis| millis > 0);
        let expires = at.saturating_add(expires_in.ok_or("expires_in must be above 0")?);
        let mut fields = sent_fields(message.0, message.1);
        fields.retain(|(name, _)| !["ts", "to_node", "to_area", "to_all", "expires_in"].contains(&name.as_str()));
        let event = EncodedEvent::new(&Event { kind: system::MESSAGE.into(), time: at, fields });
        let event = event.map_err(|_| format!("it takes more than {MAX_EVENT_BYTES} bytes"))?.as_bytes().to_vec();
        let recipients = self.audience.resolve(address, terms, at);
        if !self.mailboxes.has_room(event.len(), recipients.len(), Share::Whole) {
            return Err("too many messages wait".into());
        }
        let recipients =
            recipients.into_iter().map(|id| (id.clone(), self.mailboxes.is_full(&id, Share::Whole))).collect();
        Ok(Letter { event, expires, recipients, sender: None })
    }

    fn add(&mut self, number: u64, letter: Letter) {
        letter.recipients.keys().for_each(|id| self.routes.wake(id));
        self.mailboxes.add(number, letter);
    }

    /// Posts what is known of a message as soon as it has its recipients.
    fn announce(&mut self, number: u64) {
        let Letter { sender: Some(Sender { name, addressed }), recipients, .. } = &self.mailboxes.letters[&number]
        else {
            return;
        };
        if let Some(addressed) = addressed {
            let (count, refusal) = (*addressed.as_ref().unwrap_or(&0), addressed.as_ref().err());
            let own =
                [("recipients", Sent::Int(count as i64)), ("refusal", refusal.map_or(Sent::Null, |why| text(why)))];
            post(&mut self.poster, Key::Addressed(number), outcome(system::ADDRESSED, name, number, own));
        }
        for id in Vec::from_iter(recipients.iter().filter(|(_, was_full)| **was_full).map(|(id, _)| id.clone())) {
            self.conclude(number, &id, Some("mailbox_full"));
        }
    }

    /// `failure` is why the node did not get it.
    fn conclude(&mut self, number: u64, id: &Id, failure: Option<&str>) {
        let Some(Sender { name, .. }) = self.mailboxes.letters.get(&number).and_then(|letter| letter.sender.as_ref())
        else {
            self.dropped += u64::from(failure.is_some());
            return self.mailboxes.settle(number, Some(id));
        };
        let own = [("id", text(id))].into_iter().chain(failure.map(|reason| ("reason", text(reason))));
        let event = outcome(if failure.is_some() { system::EXPIRED } else { system::DELIVERED }, name, number, own);
        post(&mut self.poster, Key::Outcome(number, id.clone()), event);
    }

    /// It goes by the time, so that a courier which has lost its mail still gives numbers that clients have not seen.
    fn next_number(&mut self, at: Time) -> u64 {
        self.last_number = (self.last_number + 1).max(first_number(at));
        self.last_number
    }
}

/// No message from before this time has so high a number, unless thousands came in one millisecond.
pub fn first_number(at: Time) -> u64 {
    at.max(0) as u64 * NUMBERS_PER_MILLISECOND
}

fn outcome<'a>(
    kind: &str,
    name: &Option<String>,
    number: u64,
    own: impl IntoIterator<Item = (&'a str, Sent)>,
) -> Event {
    let common = [("name", name.as_deref().map_or(Sent::Null, text)), ("number", Sent::Int(number as i64))];
    Event::new(kind, 0, common.into_iter().chain(own))
}

fn post(poster: &mut Poster<Key>, key: Key, event: Event) {
    // Only a rule that forges connections could pass the size of an event.
    EncodedEvent::new(&event).into_iter().for_each(|event| poster.post(key.clone(), event));
}

fn text(text: &str) -> Sent {
    Sent::Text(text.to_owned())
}

/// Numbers stay below 2^53, which JSON keeps exact, until the year 2255.
const NUMBERS_PER_MILLISECOND: u64 = 1_000;

/// In milliseconds, beyond the lateness. A receipt that was sent just in time must arrive before the expiry is told.
const GRACE: i64 = 2_000;

const SWEEP_EVERY: i64 = 60_000;

#[cfg(test)]
mod tests;
