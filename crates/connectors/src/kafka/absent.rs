//! Stands for Kafka in a build without that feature.

use std::convert::Infallible;
use std::sync::Arc;

use throng_repo::{Endpoint, Template};
use throng_store::sink::Destination;

use crate::Error;
use crate::source::{Intake, Place};

pub fn check() -> Result<(), Error> {
    Err(Error::NoKafka)
}

pub async fn consume(_: &Endpoint, _: &[String], _: bool, _: &mut Intake, _: &Place) -> Result<Infallible, Error> {
    Err(Error::NoKafka)
}

pub fn destination(_: Endpoint, _: String, _: Template) -> Result<Arc<dyn Destination>, Error> {
    Err(Error::NoKafka)
}
