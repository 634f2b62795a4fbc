use std::time::Duration;

use throng_scenario::Noise;

use crate::Error;
use crate::error::{require, require_span};

/// What the world does to the nodes of any simulation. By default, nothing.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Conditions {
    pub seed: u64,
    /// The radius in metres that holds 68 % of the errors of position.
    pub noise: Option<f64>,
    pub outages: Option<Outages>,
    /// The mean time for which a node keeps its address.
    pub address_change_every: Option<Duration>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Outages {
    /// The mean time from the end of one of a node's outages to the start of its next.
    pub every: Duration,
    pub length: Duration,
}

impl Conditions {
    /// Names the first field that is out of range. Each simulation does this too.
    pub fn validate(&self) -> Result<(), Error> {
        if let Some(noise) = self.noise {
            require(noise > 0.0 && noise <= MAX_NOISE, "noise", noise, format!("above 0 and at most {MAX_NOISE} m"))?;
        }
        if let Some(Outages { every, length }) = self.outages {
            require_span("outage-every", every)?;
            require_span("outage-length", length)?;
        }
        self.address_change_every.map_or(Ok(()), |every| require_span("address-change-every", every))
    }

    pub(crate) fn noise(&self) -> Option<Noise> {
        self.noise.map(|radius| Noise { seed: self.seed, radius })
    }
}

/// Worse than a fix from one cell tower.
const MAX_NOISE: f64 = 100_000.0;
