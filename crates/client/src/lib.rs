//! The library with which a mobile node reports to Throng, and hears from it.
//!
//! A [`Client`] keeps one connection to one of its gateways. It numbers the events that you send, keeps each in a
//! bounded outbox until a gateway gives its [`Verdict`], and repeats what is left there, in order, whenever it has had
//! to reconnect. Throng knows a repeat by its number. All of this runs in the background, on tokio.
//!
//! ```no_run
//! use std::time::SystemTime;
//! use throng_client::{Client, Gateway, LocationReport, Verdict};
//!
//! # async fn report(fingerprint: &str) -> Result<(), Box<dyn std::error::Error>> {
//! let gateway = Gateway::new("127.0.0.1:4850".parse()?, fingerprint.parse()?);
//! let client = Client::builder("bus-7").gateway(gateway).connect().await?;
//!
//! let report = LocationReport::new("bus-7", SystemTime::now(), -22.9711, -43.1822).accuracy(8.0);
//! let receipt = client.send(report).await?;
//! assert_eq!(receipt.await?, Verdict::OnTime);
//!
//! client.close().await;
//! # Ok(())
//! # }
//! ```

#![warn(missing_docs)]

mod answer;
mod backoff;
mod builder;
mod client;
mod driver;
mod error;
mod event;
mod exchange;
mod gateway;
mod inbox;
mod journal;
mod message;
mod outbox;
mod queries;
mod query;
mod receipt;
mod report;
mod shared;
mod state;

pub use answer::{Answer, Finding, Region, Switch};
pub use builder::{Builder, MAX_GATEWAYS, MAX_OUTBOX};
pub use client::Client;
pub use error::{Cause, Error, Failure};
pub use event::{Event, Timestamp, Value};
pub use gateway::{Gateway, Socket, Trust};
pub use message::{Interests, Message};
pub use query::{Answers, MovingQuery, PrepareBy, SwitchBy};
pub use receipt::{Receipt, Verdict};
pub use report::LocationReport;
pub use state::{LinkState, LinkStates};
pub use throng_link::{Fingerprint, FingerprintError};
