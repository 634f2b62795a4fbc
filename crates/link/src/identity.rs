use std::fmt;
use std::str::FromStr;
use std::sync::{Arc, PoisonError, RwLock};

use ring::{digest, hkdf};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, PrivatePkcs8KeyDer};
use rustls::server::{ClientHello, ResolvesServerCert};
use rustls::sign::CertifiedKey;

use crate::tls;

/// A gateway's certificate, those that vouch for it, and its private key.
#[derive(Clone)]
pub struct Identity {
    pub(crate) certified: Arc<CertifiedKey>,
    key: Arc<PrivateKeyDer<'static>>,
}

/// The identity that listeners show at present. Clones are the same.
#[derive(Clone, Debug)]
pub struct Certificate(Arc<RwLock<Identity>>);

/// The SHA-256 hash of a gateway's certificate, by which clients know it. As text it is 64 hexadecimal digits.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Fingerprint(pub(crate) [u8; 32]);

#[derive(Debug, thiserror::Error)]
pub enum IdentityError {
    #[error("cannot generate a certificate: {0}")]
    Generate(String),
    #[error("no readable CERTIFICATE section")]
    Certificate,
    #[error("no readable PRIVATE KEY section")]
    Key,
    #[error("the certificate and the private key cannot be used together: {0}")]
    Unusable(String),
}

/// The text is not a fingerprint.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("a fingerprint is 64 hexadecimal digits, the SHA-256 hash of the gateway's certificate")]
#[non_exhaustive]
pub struct FingerprintError;

impl Identity {
    /// A new key with a self-signed certificate.
    pub fn generate() -> Result<Self, IdentityError> {
        let failed = |error: rcgen::Error| IdentityError::Generate(error.to_string());
        // Every TLS library has P-256, and it signs many times as fast as the default, P-384.
        let key = rcgen::KeyPair::generate_for(&rcgen::PKCS_ECDSA_P256_SHA256).map_err(failed)?;
        let parameters = rcgen::CertificateParams::new([tls::SERVER_NAME.to_owned()]).map_err(failed)?;
        let certificate = parameters.self_signed(&key).map_err(failed)?;
        Self::new(vec![certificate.der().clone()], PrivatePkcs8KeyDer::from(key.serialize_der()).into())
    }

    /// Reads the certificates, of which the gateway's own comes first, and the first private key.
    pub fn from_pem(text: &str) -> Result<Self, IdentityError> {
        // The parser's messages may quote the key, so they go no further.
        let chain = CertificateDer::pem_slice_iter(text.as_bytes()).collect::<Result<Vec<_>, _>>();
        let chain = chain.ok().filter(|chain| !chain.is_empty()).ok_or(IdentityError::Certificate)?;
        let key = PrivateKeyDer::from_pem_slice(text.as_bytes()).map_err(|_| IdentityError::Key)?;
        Self::new(chain, key)
    }

    /// The certificate and the private key: a secret.
    pub fn to_pem(&self) -> String {
        let label = match *self.key {
            PrivateKeyDer::Pkcs1(_) => "RSA PRIVATE KEY",
            PrivateKeyDer::Sec1(_) => "EC PRIVATE KEY",
            _ => "PRIVATE KEY",
        };
        let chain = self.certified.cert.iter().map(|certificate| pem::Pem::new("CERTIFICATE", &**certificate));
        let sections = Vec::from_iter(chain.chain([pem::Pem::new(label, self.key.secret_der())]));
        pem::encode_many_config(&sections, pem::EncodeConfig::new().set_line_ending(pem::LineEnding::LF))
    }

    pub fn fingerprint(&self) -> Fingerprint {
        Fingerprint::of(&self.certified.cert[0])
    }

    fn new(chain: Vec<CertificateDer<'static>>, key: PrivateKeyDer<'static>) -> Result<Self, IdentityError> {
        let certified = CertifiedKey::from_der(chain, key.clone_key(), &tls::provider())
            .map_err(|error| IdentityError::Unusable(error.to_string()))?;
        Ok(Identity { certified: Arc::new(certified), key: Arc::new(key) })
    }

    /// A secret that is the same after a restart, and differs for each purpose.
    pub(crate) fn derive(&self, purpose: &str) -> [u8; 32] {
        let mut secret = [0; 32];
        hkdf::Salt::new(hkdf::HKDF_SHA256, b"throng link")
            .extract(self.key.secret_der())
            .expand(&[purpose.as_bytes()], hkdf::HKDF_SHA256)
            .and_then(|output| output.fill(&mut secret))
            .expect("SHA-256 gives 32 bytes");
        secret
    }
}

impl Certificate {
    pub fn new(identity: Identity) -> Self {
        Certificate(Arc::new(RwLock::new(identity)))
    }

    pub fn identity(&self) -> Identity {
        self.0.read().unwrap_or_else(PoisonError::into_inner).clone()
    }

    /// For new connections. Those that are open stay so.
    pub fn replace(&self, identity: Identity) {
        *self.0.write().unwrap_or_else(PoisonError::into_inner) = identity;
    }
}

impl ResolvesServerCert for Certificate {
    fn resolve(&self, _: ClientHello<'_>) -> Option<Arc<CertifiedKey>> {
        Some(self.identity().certified)
    }
}

impl fmt::Debug for Identity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Identity").field("fingerprint", &self.fingerprint()).finish_non_exhaustive()
    }
}

impl Fingerprint {
    pub(crate) fn of(certificate: &[u8]) -> Self {
        let mut hash = [0; 32];
        hash.copy_from_slice(digest::digest(&digest::SHA256, certificate).as_ref());
        Fingerprint(hash)
    }
}

impl fmt::Display for Fingerprint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.iter().try_for_each(|byte| write!(f, "{byte:02x}"))
    }
}

impl fmt::Debug for Fingerprint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// Takes either letter case, and the colons that OpenSSL prints.
impl FromStr for Fingerprint {
    type Err = FingerprintError;

    fn from_str(text: &str) -> Result<Self, FingerprintError> {
        let mut digits = text.trim().chars().filter(|&c| c != ':').map(|c| c.to_digit(16));
        let mut hash = [0; 32];
        for byte in &mut hash {
            let (high, low) = digits.next().flatten().zip(digits.next().flatten()).ok_or(FingerprintError)?;
            *byte = (high << 4 | low) as u8;
        }
        digits.next().map_or(Ok(Fingerprint(hash)), |_| Err(FingerprintError))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_identity_survives_pem_with_its_secrets() {
        let identity = Identity::generate().unwrap();
        let read = Identity::from_pem(&identity.to_pem()).unwrap();
        assert_eq!(read.fingerprint(), identity.fingerprint());
        assert_eq!(read.derive("a"), identity.derive("a"));
        assert_ne!(read.derive("a"), read.derive("b"));
        assert_ne!(read.derive("a"), Identity::generate().unwrap().derive("a"));
    }

    #[test]
    fn a_missing_or_foreign_half_is_named() {
        let [ours, theirs] = [(); 2].map(|()| Identity::generate().unwrap().to_pem());
        let key_start = |pem: &str| pem.find("-----BEGIN PRIVATE").unwrap();
        let (certificate, key) = (&ours[..key_start(&ours)], &theirs[key_start(&theirs)..]);
        assert!(matches!(Identity::from_pem(key), Err(IdentityError::Certificate)));
        assert!(matches!(Identity::from_pem(certificate), Err(IdentityError::Key)));
        assert!(matches!(Identity::from_pem(&[certificate, key].concat()), Err(IdentityError::Unusable(_))));
    }

    #[test]
    fn a_fingerprint_is_sha_256_in_hexadecimal() {
        let text = "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad";
        assert_eq!(Fingerprint::of(b"abc").to_string(), text);
        assert_eq!(format!("BA:78:{}\n", &text[4..]).parse(), Ok(Fingerprint::of(b"abc")));
        for bad in ["", &text[1..], &format!("{text}0"), &text.replace('b', "é")] {
            assert_eq!(bad.parse::<Fingerprint>(), Err(FingerprintError));
        }
    }
}
