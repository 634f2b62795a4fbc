//! Secrets and certificates. They are read for each connection, so that files may be renewed.

use std::fs::File;
use std::io::Read;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::{ClientConfig, RootCertStore};
use throng_repo::{Endpoint, Secret, Tls};

use crate::{Error, http};

pub fn reveal(secret: &Secret) -> Result<String, Error> {
    let text = match secret {
        Secret::Plain(text) => return Ok(text.clone()),
        Secret::Variable(key, name) => std::env::var(name).map_err(|_| Error::Unset(key))?,
        Secret::File(path) => String::from_utf8(read(path)?).map_err(|_| blame(path, "it is not UTF-8"))?,
    };
    // Editors and `echo` add these.
    Ok(text.trim_start_matches('\u{feff}').trim_end_matches(['\r', '\n']).to_owned())
}

/// The user's name and the password, which may be empty.
pub fn login(endpoint: &Endpoint) -> Result<Option<(String, String)>, Error> {
    let password = endpoint.password.as_ref().map(reveal).transpose()?;
    Ok(endpoint.username.clone().map(|name| (name, password.unwrap_or_default())))
}

pub fn tls(Tls { authority, identity }: &Tls) -> Result<ClientConfig, Error> {
    let mut roots = RootCertStore::empty();
    match authority {
        Some(path) if roots.add_parsable_certificates(certificates(path)?).0 > 0 => {}
        Some(path) => return Err(blame(path, "it has no certificate that can be used")),
        None => drop(roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs)),
    }
    #[expect(
        deprecated,
        reason = "ring has no post-quantum key exchange, but it is the one provider that the binary has"
    )]
    let builder = ClientConfig::builder_with_provider(Arc::new(rustls::crypto::ring::default_provider()));
    let builder = builder.with_safe_default_protocol_versions().map_err(Error::of)?.with_root_certificates(roots);
    let Some((chain, key)) = identity else { return Ok(builder.with_no_client_auth()) };
    let private = PrivateKeyDer::from_pem_slice(&read(key)?).map_err(|_| blame(key, "it has no private key in PEM"))?;
    builder.with_client_auth_cert(certificates(chain)?, private).map_err(|error| blame(key, error))
}

/// Reads all that a connection would.
pub fn verify(endpoint: &Endpoint) -> Result<(), Error> {
    match endpoint.url {
        Some(_) => http::Client::new(endpoint, false).map(drop),
        None => login(endpoint).and(endpoint.tls.as_ref().map(tls).transpose()).map(drop),
    }
}

/// Just the scheme, the host and the port, as the rest of a URL is often a secret.
pub fn describe(scheme: &str, endpoint: &Endpoint) -> String {
    match &endpoint.url {
        Some(url) => http::url(url).map_or("its URL".to_owned(), |url| url.origin().ascii_serialization()),
        None => {
            let hosts = Vec::from_iter(endpoint.hosts.iter().map(ToString::to_string));
            format!("{scheme}{}://{}", if endpoint.tls.is_some() { "s" } else { "" }, hosts.join(","))
        }
    }
}

fn certificates(path: &Path) -> Result<Vec<CertificateDer<'static>>, Error> {
    let all = CertificateDer::pem_slice_iter(&read(path)?).collect::<Result<Vec<_>, _>>().ok();
    all.filter(|all| !all.is_empty()).ok_or_else(|| blame(path, "it has no certificate in PEM"))
}

fn read(path: &Path) -> Result<Vec<u8>, Error> {
    let mut bytes = Vec::new();
    match File::open(path).and_then(|file| file.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes)) {
        Ok(length) if length as u64 > MAX_FILE_BYTES => Err(blame(path, "it is larger than the limit of 4 MiB")),
        Ok(_) => Ok(bytes),
        Err(cause) => Err(blame(path, cause)),
    }
}

fn blame(path: &Path, cause: impl ToString) -> Error {
    Error::File { path: path.to_owned(), cause: cause.to_string() }
}

/// With TLS and a login, across the world.
pub const LONGEST_CONNECT: Duration = Duration::from_secs(15);

/// Many times all public authorities together.
const MAX_FILE_BYTES: u64 = 4 << 20;
