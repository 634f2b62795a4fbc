//! TLS 1.3 for both ends.

use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::{Arc, Mutex, PoisonError};

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::crypto::ring::{cipher_suite, kx_group};
use rustls::crypto::{CryptoProvider, WebPkiSupportedAlgorithms};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::{CertificateError, DigitallySignedStruct, Error, RootCertStore, SignatureScheme};

use crate::{Certificate, Fingerprint};

/// How a client knows that a gateway is the real one.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Trust {
    Pinned(Fingerprint),
    Signed(Authority),
}

/// The roots that may vouch for a gateway's name.
#[derive(Clone)]
pub struct Authority {
    roots: Arc<RootCertStore>,
    /// Of all of them, to tell one set from another.
    hash: Fingerprint,
}

impl Authority {
    /// None if the text has no usable certificate.
    pub fn from_pem(text: &str) -> Option<Self> {
        Authority::new(CertificateDer::pem_slice_iter(text.as_bytes()).flatten().collect())
    }

    /// None if this system trusts nobody.
    pub fn of_system() -> Option<Self> {
        Authority::new(rustls_native_certs::load_native_certs().certs)
    }

    fn new(certificates: Vec<CertificateDer<'static>>) -> Option<Self> {
        let all: Vec<u8> = certificates.iter().flat_map(|certificate| certificate.iter().copied()).collect();
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(certificates);
        (!roots.is_empty()).then(|| Authority { roots: Arc::new(roots), hash: Fingerprint::of(&all) })
    }
}

impl PartialEq for Authority {
    fn eq(&self, other: &Self) -> bool {
        self.hash == other.hash
    }
}

impl Eq for Authority {}

impl Hash for Authority {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.hash.hash(state);
    }
}

impl fmt::Debug for Authority {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Authority({} roots)", self.roots.len())
    }
}

/// Accepts one certificate, from a peer that proves to hold its key. Names and dates play no part.
#[derive(Debug)]
pub(crate) struct Pin {
    pub expected: Fingerprint,
    /// QUIC passes only text on from a failed handshake, so the last wrong certificate is kept here for the error.
    mismatch: Mutex<Option<Fingerprint>>,
    algorithms: WebPkiSupportedAlgorithms,
}

impl Pin {
    fn new(expected: Fingerprint) -> Self {
        Pin { expected, mismatch: Mutex::default(), algorithms: provider().signature_verification_algorithms }
    }

    pub fn mismatch(&self) -> Option<Fingerprint> {
        *self.mismatch.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl ServerCertVerifier for Pin {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer<'_>,
        _intermediates: &[CertificateDer<'_>],
        _name: &ServerName<'_>,
        _ocsp: &[u8],
        _now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        let mismatch = Some(Fingerprint::of(certificate)).filter(|found| *found != self.expected);
        *self.mismatch.lock().unwrap_or_else(PoisonError::into_inner) = mismatch;
        match mismatch {
            None => Ok(ServerCertVerified::assertion()),
            Some(_) => Err(CertificateError::ApplicationVerificationFailure.into()),
        }
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        rustls::crypto::verify_tls12_signature(message, certificate, signature, &self.algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        rustls::crypto::verify_tls13_signature(message, certificate, signature, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}

/// Connections made with one configuration share its session tickets. It comes with its pin, if it has one.
pub(crate) fn client(trust: &Trust) -> (rustls::ClientConfig, Option<Arc<Pin>>) {
    let builder = rustls::ClientConfig::builder_with_provider(provider())
        .with_protocol_versions(&[&rustls::version::TLS13])
        .expect("ring supports TLS 1.3");
    let (builder, pin) = match trust {
        Trust::Signed(authority) => (builder.with_root_certificates(authority.roots.clone()), None),
        Trust::Pinned(fingerprint) => {
            let pin = Arc::new(Pin::new(*fingerprint));
            (builder.dangerous().with_custom_certificate_verifier(pin.clone()), Some(pin))
        }
    };
    let mut config = builder.with_no_client_auth();
    (config.alpn_protocols, config.enable_sni) = (vec![ALPN.into()], pin.is_none());
    (config, pin)
}

impl Certificate {
    /// For a listener that speaks this protocol. Sessions resume from tickets, which cost the gateway no memory.
    pub fn server_config(&self, alpn: &str) -> Result<rustls::ServerConfig, Error> {
        let mut config = rustls::ServerConfig::builder_with_provider(provider())
            .with_protocol_versions(&[&rustls::version::TLS13])?
            .with_no_client_auth()
            .with_cert_resolver(Arc::new(self.clone()));
        config.alpn_protocols = vec![alpn.into()];
        config.ticketer = rustls::crypto::ring::Ticketer::new()?;
        Ok(config)
    }
}

#[expect(
    deprecated,
    reason = "ring has no post-quantum key exchange, whose keys would double the handshake on the air"
)]
pub(crate) fn provider() -> Arc<CryptoProvider> {
    Arc::new(CryptoProvider {
        // The defaults lead to P-384 and SHA-384, which cost a gateway several times the CPU for each handshake.
        kx_groups: vec![kx_group::X25519, kx_group::SECP256R1],
        cipher_suites: vec![
            cipher_suite::TLS13_AES_128_GCM_SHA256,
            cipher_suite::TLS13_CHACHA20_POLY1305_SHA256,
            cipher_suite::TLS13_AES_256_GCM_SHA384,
        ],
        ..rustls::crypto::ring::default_provider()
    })
}

/// The protocol's name and version.
pub(crate) const ALPN: &str = "throng/1";

/// TLS wants a name, though a pinned certificate makes no use of it.
pub(crate) const SERVER_NAME: &str = "throng-gateway";
