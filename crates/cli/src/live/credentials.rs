//! A gateway's certificate, and its view of the tokens. Both are kept up to date while it runs.

use std::fs;
use std::io::{ErrorKind, Write};
use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, bail};
use throng_link::{Access, Certificate, Identity};
use throng_member::{Archive, RENEW_TOKENS_EVERY};
use throng_model::time::until_beat;
use throng_repo::{Auth, Repository};
use tokio::sync::watch;
use tokio::time::sleep;
use tracing::info;

use super::token;
use crate::terminal::described;

pub struct Credentials {
    pub access: Arc<Access>,
    pub certificate: Certificate,
    pub needs_tokens: bool,
    /// The certificate and its key, which may be one file.
    files: Vec<PathBuf>,
}

impl Credentials {
    /// `addresses` are all that the gateway listens on.
    pub fn load(host: &Repository, data: &Path, addresses: &[SocketAddr]) -> Result<Self> {
        let link = &host.settings.link;
        if let Some(open) = addresses.iter().find(|address| link.auth.is_none() && !address.ip().is_loopback()) {
            bail!(
                "{open} can be reached from other hosts, so say who may connect: `auth = \"tokens\"` under [link] in \
                 throng.toml admits the holders of `throng token issue`, and `auth = \"none\"` admits anybody"
            );
        }
        let files = match (&link.certificate, &link.key) {
            (None, Some(_)) => bail!("`link.key` needs a `link.certificate`"),
            (None, None) => vec![own_identity(data).with_context(|| data.join(OWN).display().to_string())?],
            (Some(certificate), key) => [certificate].into_iter().chain(key).map(|file| host.path(file)).collect(),
        };
        let needs_tokens = link.auth == Some(Auth::Tokens);
        let access = Arc::new(if needs_tokens { Access::closed() } else { Access::open() });
        Ok(Credentials { access, certificate: Certificate::new(read(&files)?), needs_tokens, files })
    }

    /// Gives why that fails at present. What was read last then stays in force.
    pub fn keep_up(&self, archive: Archive) -> watch::Receiver<Option<String>> {
        let (trouble, told) = watch::channel(None);
        let (access, certificate, files) = (self.access.clone(), self.certificate.clone(), self.files.clone());
        let needs_tokens = self.needs_tokens;
        tokio::spawn(async move {
            loop {
                let tokens = if needs_tokens { renew_tokens(&archive, &access).await } else { Ok(()) };
                let renewed = renew_certificate(&files, &certificate).context("keeps its last certificate");
                trouble.send_replace(tokens.and(renewed).err().map(|error| described(&error)));
                sleep(until_beat(RENEW_TOKENS_EVERY)).await;
            }
        });
        told
    }
}

async fn renew_tokens(archive: &Archive, access: &Access) -> Result<()> {
    let key = token::key(archive).await?;
    access.require(key, archive.revoked_tokens().await.context("cannot learn which tokens are revoked")?);
    Ok(())
}

fn renew_certificate(files: &[PathBuf], certificate: &Certificate) -> Result<()> {
    let identity = read(files)?;
    if identity.to_pem() != certificate.identity().to_pem() {
        info!(fingerprint = %identity.fingerprint(), "has a new certificate");
        certificate.replace(identity);
    }
    Ok(())
}

fn read(files: &[PathBuf]) -> Result<Identity> {
    let text = |file: &PathBuf| {
        let bytes = fs::read(file).with_context(|| file.display().to_string())?;
        anyhow::Ok(String::from_utf8_lossy(&bytes).trim_start_matches('\u{feff}').to_owned() + "\n")
    };
    let names = || Vec::from_iter(files.iter().map(|file| file.display().to_string())).join(" and ");
    Identity::from_pem(&files.iter().map(text).collect::<Result<String>>()?).with_context(names)
}

/// The gateways of one data folder share a certificate, so that a client pins one fingerprint for all. The first to
/// start writes it, readable by its owner alone.
fn own_identity(data: &Path) -> Result<PathBuf> {
    let path = data.join(OWN);
    if !path.exists() {
        let mut file = tempfile::NamedTempFile::new_in(data)?;
        file.write_all(Identity::generate()?.to_pem().as_bytes())?;
        file.as_file().sync_all()?;
        match file.persist_noclobber(&path) {
            Err(lost) if lost.error.kind() != ErrorKind::AlreadyExists => return Err(lost.error.into()),
            _ => {}
        }
    }
    Ok(path)
}

/// Within the data folder.
const OWN: &str = "gateway.pem";
