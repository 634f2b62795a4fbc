//! Carries samples on DDS, with no promise that they arrive. This is the only user of rustdds.

mod contacts;
mod introduction;
mod participant;
mod transport;
mod watchdog;

pub(crate) use transport::{Input, Transport};
