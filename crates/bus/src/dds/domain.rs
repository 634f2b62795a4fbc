//! How any of a deployment's participants joins its DDS domain.

use std::fmt::Write;
use std::net::{Ipv4Addr, UdpSocket};
use std::time::Duration;

use rustdds::dds::CreateResult;
use rustdds::{DomainParticipant, DomainParticipantBuilder};

#[cfg(feature = "dds-security")]
use super::security;
use super::{introduction, watchdog};
use crate::peers::{self, is_unicast};
use crate::{Error, MAX_DEPLOYMENT_NAME, MAX_DOMAIN, Options};

/// Starts a participant, and has `equip` make its readers and writers.
pub(super) fn join<T: Send + 'static>(
    options: &Options,
    equip: impl FnOnce(DomainParticipant, &Options) -> CreateResult<T> + Send + 'static,
) -> Result<T, Error> {
    check(options)?;
    let own = options.clone();
    watchdog::within(OPEN_PATIENCE, move || equip(start(&own)?, &own)).map_err(|error| {
        match (error, &options.security) {
            #[cfg(feature = "dds-security")]
            (rustdds::dds::CreateError::NotAllowedBySecurity { reason }, Some(folder)) => {
                security::refusal(folder, &reason)
            }
            (error, _) => Error::Dds { domain: options.domain, cause: error.to_string() },
        }
    })
}

/// rustdds would overflow on a high domain, and stay silently invisible on an interface that does not exist.
fn check(options: &Options) -> Result<(), Error> {
    if options.domain > MAX_DOMAIN {
        return Err(Error::Domain(options.domain));
    }
    if !(1..=MAX_DEPLOYMENT_NAME).contains(&options.deployment.len()) {
        return Err(Error::Deployment(options.deployment.clone()));
    }
    let address = options.interface;
    let special = address.is_loopback() || !is_unicast(address);
    if address != Ipv4Addr::LOCALHOST && (special || UdpSocket::bind((address, 0)).is_err()) {
        return Err(Error::Interface(address));
    }
    peers::check_reach(options)?;
    match &options.security {
        None => Ok(()),
        #[cfg(feature = "dds-security")]
        Some(folder) => security::check(folder),
        #[cfg(not(feature = "dds-security"))]
        Some(_) => Err(Error::SecurityNotBuilt),
    }
}

/// Topic names may hold only letters, digits, `_` and `/`. Escaping keeps different deployments' names different.
pub fn topic_prefix(deployment: &str) -> String {
    deployment.bytes().fold(String::from("throng/"), |mut name, byte| {
        if byte.is_ascii_alphanumeric() {
            name.push(byte.into());
        } else {
            let _infallible = write!(name, "_{byte:02x}");
        }
        name
    })
}

/// A list of peers takes the place of multicast.
fn start(options: &Options) -> CreateResult<DomainParticipant> {
    let domain = options.domain;
    let listed = !options.peers.is_empty() && !options.interface.is_loopback();
    let occupied = listed.then(|| introduction::occupy_multicast_ports(domain));
    if let Some(Err(error)) = &occupied {
        tracing::warn!(
            "this process needs multicast in spite of its list of peers, because another program on this host holds \
             the multicast ports of DDS domain {domain} ({error}): choose another domain"
        );
    }
    let builder = DomainParticipantBuilder::new(domain).with_only_networks([options.interface]);
    #[cfg(feature = "dds-security")]
    if let Some(folder) = &options.security {
        return builder.builtin_security(security::files(folder)).build();
    }
    builder.build()
}

/// Opening takes some 20 ms. This leaves room for a host that is swamped.
const OPEN_PATIENCE: Duration = Duration::from_secs(10);

/// Short enough that the participant is replaced before its peers give up on it.
pub(super) const CONNECT_PATIENCE: Duration = Duration::from_millis(1500);

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn deployment_names_are_escaped_without_collisions() {
        assert_eq!(topic_prefix("rio2"), "throng/rio2");
        assert_eq!(topic_prefix("a-b/é"), "throng/a_2db_2f_c3_a9");
        assert_ne!(topic_prefix("a-b"), topic_prefix("a_2db"));
    }
}
