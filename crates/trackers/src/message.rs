//! Tells the apps' forms apart by their content, so that all share one URL and no `Content-Type` need be right.

use axum::http::HeaderMap;
use serde_json::Value as Json;
use throng_link::Grant;

use crate::answer::Rejection;
use crate::fix::{Fix, Unusable};
use crate::limits::MAX_FIXES;
use crate::parameters::Parameters;
use crate::{osmand, owntracks};

#[derive(Debug, PartialEq)]
pub struct Message {
    pub app: App,
    /// At least one.
    pub fixes: Vec<Result<Fix, Unusable>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum App {
    OsmAnd,
    OwnTracks,
}

/// What is known of a request apart from its body.
pub struct Envelope<'a> {
    pub headers: &'a HeaderMap,
    pub query: Parameters,
    pub grant: Option<&'a Grant>,
    pub now: i64,
}

impl Message {
    pub fn read(envelope: Envelope, body: &[u8]) -> Result<Message, Rejection> {
        let body = body.strip_prefix("\u{feff}".as_bytes()).unwrap_or(body).trim_ascii();
        let (app, mut fixes) = if let Some(b'{' | b'[') = body.first() {
            let json: Json =
                serde_json::from_slice(body).map_err(|error| Rejection::BadJson(error.line(), error.column()))?;
            let entries = batch(&json)?;
            if entries.iter().any(|entry| entry.get("_type").is_some()) {
                let fixes = entries.iter().map(|entry| owntracks::read(&envelope, entry));
                (App::OwnTracks, fixes.collect::<Result<_, _>>()?)
            } else {
                (App::OsmAnd, osmand::read_json(&envelope, &json)?)
            }
        } else if body.is_empty() && owntracks::is_sender(&envelope) {
            (App::OwnTracks, Vec::new())
        } else {
            let query = envelope.query.followed_by(Parameters::parse(body));
            (App::OsmAnd, vec![osmand::read_query(&Envelope { query, ..envelope })?])
        };
        if fixes.is_empty() {
            fixes.push(Err(Unusable::OtherMessage));
        }
        Ok(Message { app, fixes })
    }
}

impl Envelope<'_> {
    /// The id in the URL, or else the one that the app gives, or else the token's.
    pub fn device(&self, given: Option<String>) -> Result<String, Rejection> {
        let id = self.query.get(osmand::ID).map(str::to_owned).or(given);
        id.or_else(|| self.grant.map(|grant| grant.holder.clone())).ok_or(Rejection::NoDevice)
    }
}

/// The members of a list, or else the value itself.
pub fn batch(json: &Json) -> Result<&[Json], Rejection> {
    let entries = json.as_array().map_or(std::slice::from_ref(json), Vec::as_slice);
    if entries.len() > MAX_FIXES { Err(Rejection::LargeBody) } else { Ok(entries) }
}

#[cfg(test)]
mod tests;
