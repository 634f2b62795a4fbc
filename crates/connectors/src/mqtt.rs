//! What sources and sinks share of MQTT 5.

use std::sync::Arc;

use rumqttc::{Broker, ConnectReturnCode, ConnectionError, MqttOptions, StateError, TlsConfiguration, Transport};
use throng_repo::Endpoint;

use crate::Error;
use crate::access::{self, LONGEST_CONNECT};

/// `usual_id` is the client's, unless the settings name one.
pub fn options(endpoint: &Endpoint, usual_id: String) -> Result<MqttOptions, Error> {
    let host = endpoint.hosts.first().ok_or_else(|| Error::Url("it has no host".into()))?;
    let id = endpoint.client_id.clone().unwrap_or(usual_id);
    let mut options = MqttOptions::new(id, Broker::tcp(&host.name, host.port));
    options.set_keep_alive(KEEP_ALIVE_SECONDS).set_connect_timeout(LONGEST_CONNECT);
    let mut network = options.network_options();
    network.set_tcp_nodelay(true);
    options.set_network_options(network);
    if let Some((name, password)) = access::login(endpoint)? {
        match endpoint.password {
            Some(_) => options.set_credentials(name, password),
            None => options.set_username(name),
        };
    }
    if let Some(tls) = &endpoint.tls {
        options.set_transport(Transport::tls_with_config(TlsConfiguration::Rustls(Arc::new(access::tls(tls)?))));
    }
    Ok(options)
}

pub fn failure(error: ConnectionError) -> Error {
    use ConnectReturnCode::{BadUserNamePassword, NotAuthorized};
    match error {
        ConnectionError::Io(cause) | ConnectionError::MqttState(StateError::Io(cause)) => cause.into(),
        ConnectionError::ConnectionRefused(BadUserNamePassword | NotAuthorized) => {
            Error::Protocol("the broker refused the login".into())
        }
        ConnectionError::MqttState(cause) => Error::of(cause),
        other => Error::of(other),
    }
}

/// A dead connection is noticed within twice this.
const KEEP_ALIVE_SECONDS: u16 = 10;
