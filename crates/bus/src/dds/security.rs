//! Checks a folder of DDS Security files. rustdds seldom says which one is wrong, and takes some that leave a process
//! unheard or unprotected.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use openssl::asn1::Asn1Time;
use openssl::nid::Nid;
use openssl::pkcs7::{Pkcs7, Pkcs7Flags};
use openssl::pkey::{PKey, Public};
use openssl::stack::Stack;
use openssl::x509::X509;
use openssl::x509::store::X509StoreBuilder;
use rustdds::DomainParticipantSecurityConfigFiles as Files;

use crate::Error;

pub(super) fn files(folder: &Path) -> Files {
    Files::with_ros_default_names(folder, String::new())
}

pub(super) fn check(folder: &Path) -> Result<(), Error> {
    let files = files(folder);
    let (_, identity_ca) = load(&files.identity_ca_certificate, certificate)?;
    let (permissions_ca, _) = load(&files.permissions_ca_certificate, certificate)?;
    let public_key = load(&files.participant_identity_certificate, |pem| {
        let (certificate, key) = certificate(pem)?;
        certificate.verify(&identity_ca).unwrap_or(false).then_some(key).ok_or("identity_ca.cert.pem did not sign it")
    })?;
    load(&folder.join("key.pem"), |pem| {
        // With no passphrase given, OpenSSL would ask the terminal for one.
        let key = PKey::private_key_from_pem_passphrase(pem, b"").ok().filter(|_| pem.starts_with(PKCS8));
        let key = key.ok_or("it is not an unencrypted PKCS #8 key in PEM")?;
        key.public_eq(&public_key).then_some(()).ok_or("it is not the key of cert.pem")
    })?;
    load(&files.participant_permissions_document, |smime| signed(smime, &permissions_ca))?;
    let governance = load(&files.domain_governance_document, |smime| signed(smime, &permissions_ca))?;
    match GOVERNANCE.iter().find(|(element, value)| !always_says(&governance, element, value)) {
        Some((element, value)) => Err(wrong(&files.domain_governance_document, format!("{element} must be {value}"))),
        None => Ok(()),
    }
}

/// What is left to go wrong after [`check`] is in what the two documents say.
pub(super) fn refusal(folder: &Path, reason: &str) -> Error {
    let cause = format!("it, or governance.p7s beside it, does not admit this process ({reason})");
    wrong(&files(folder).participant_permissions_document, cause)
}

fn load<T>(path: &Path, parse: impl FnOnce(&[u8]) -> Result<T, &'static str>) -> Result<T, Error> {
    let mut bytes = Vec::new();
    File::open(path)
        .and_then(|file| file.take(MAX_FILE as u64 + 1).read_to_end(&mut bytes))
        .map_err(|error| wrong(path, error.to_string()))?;
    if bytes.len() > MAX_FILE {
        return Err(wrong(path, format!("it is over the limit of {MAX_FILE} bytes")));
    }
    parse(&bytes).map_err(|cause| wrong(path, cause.into()))
}

fn wrong(file: &Path, cause: String) -> Error {
    Error::SecurityFile { file: file.into(), cause }
}

fn certificate(pem: &[u8]) -> Result<(X509, PKey<Public>), &'static str> {
    let certificate = X509::from_pem(pem).map_err(|_| "it is not a certificate in PEM")?;
    if Asn1Time::days_from_now(0).is_ok_and(|now| certificate.not_after() < now) {
        return Err("it has expired");
    }
    let is_p256 = |key: &PKey<_>| key.ec_key().is_ok_and(|key| key.group().curve_name() == Some(Nid::X9_62_PRIME256V1));
    let key = certificate.public_key().ok().filter(is_p256).ok_or("its key must be on the curve P-256")?;
    Ok((certificate, key))
}

/// The text of a document, if this authority signed it.
fn signed(smime: &[u8], authority: &X509) -> Result<String, &'static str> {
    let (signature, content) = Pkcs7::from_smime(smime).map_err(|_| "it is not a signed document in S/MIME")?;
    let mut text = Vec::new();
    let verified = Stack::new().and_then(|mut signers| {
        signers.push(authority.clone())?;
        // The signer must be the authority itself, so there is no chain to follow.
        let flags = Pkcs7Flags::NOINTERN | Pkcs7Flags::NOVERIFY;
        signature.verify(&signers, &X509StoreBuilder::new()?.build(), content.as_deref(), Some(&mut text), flags)
    });
    verified.map_err(|_| "permissions_ca.cert.pem did not sign it, or it was changed since")?;
    Ok(String::from_utf8_lossy(&text).into())
}

fn always_says(xml: &str, element: &str, value: &str) -> bool {
    let (start, whole) = (format!("<{element}"), format!("<{element}>{value}</{element}>"));
    xml.contains(&whole) && xml.matches(&start).count() == xml.matches(&whole).count()
}

const PKCS8: &[u8] = b"-----BEGIN PRIVATE KEY-----";

/// A certificate and the permissions go together in one sample of the handshake, which should fit a datagram.
const MAX_FILE: usize = 16 << 10;

const STRONGEST: &str = "ENCRYPT_WITH_ORIGIN_AUTHENTICATION";

/// Anything less would only seem secure. The bus's introductions also announce these.
const GOVERNANCE: [(&str, &str); 9] = [
    ("allow_unauthenticated_participants", "false"),
    ("enable_join_access_control", "true"),
    ("discovery_protection_kind", STRONGEST),
    ("liveliness_protection_kind", STRONGEST),
    ("rtps_protection_kind", STRONGEST),
    ("enable_discovery_protection", "true"),
    ("enable_read_access_control", "true"),
    ("enable_write_access_control", "true"),
    ("metadata_protection_kind", STRONGEST),
];
