//! `throng token`.

use anyhow::{Context, Result, bail};
use serde_json::json;
use throng_link::{Grant, TokenKey};
use throng_member::{Archive, Issued};
use throng_model::time::now;
use throng_repo::Repository;

use super::deployment::archive;
use super::running::make_data_folder;
use crate::args::{Issue, Token};
use crate::terminal::{counted, note, say};

pub async fn token(host: Repository, command: Token) -> Result<()> {
    if host.settings.storage.checkpoints.is_none() {
        // It keeps the key out of version control.
        make_data_folder(&host)?;
    }
    let archive = archive(&host)?;
    match command {
        Token::Issue(issue) => self::issue(&archive, issue).await,
        Token::List => list(&archive).await,
        Token::Revoke { tokens, holders } => revoke(&archive, &tokens, &holders).await,
    }
}

pub async fn key(archive: &Archive) -> Result<TokenKey> {
    archive.token_key(TokenKey::generate().0).await.map(TokenKey).context("cannot read the key that signs tokens")
}

async fn issue(archive: &Archive, Issue { holders, covers, groups, streams, expires_in }: Issue) -> Result<()> {
    let (key, at) = (key(archive).await?, now());
    let expires = expires_in.map(|millis| at.saturating_add(millis));
    let (mut tokens, mut records) = (Vec::new(), Vec::new());
    for holder in holders {
        let (covers, groups, streams) = (covers.clone(), groups.clone(), streams.clone());
        let grant = Grant { id: rand::random(), holder, covers, groups, streams, expires, ..Grant::default() };
        tokens.push(key.issue(&grant).context("cannot issue the token")?);
        let Grant { id, holder, covers, groups, streams, expires, .. } = grant;
        records.push(Issued { id, holder, covers, groups, streams, at, expires });
    }
    // One that is not on record could not be found to be revoked.
    archive.record_tokens(&records).await.context("cannot record the tokens")?;
    tokens.iter().try_for_each(|token| Ok(say!("{}", token.reveal())?))
}

async fn list(archive: &Archive) -> Result<()> {
    let revoked = archive.revoked_tokens().await?;
    for Issued { id, holder, covers, groups, streams, at, expires } in archive.issued_tokens().await? {
        let line = json!({
            "token": number(id), "holder": holder, "covers": covers, "groups": groups, "streams": streams,
            "issued": at, "expires": expires, "revoked": revoked.contains(&id),
        });
        say!("{line}")?;
    }
    Ok(())
}

async fn revoke(archive: &Archive, tokens: &[String], holders: &[String]) -> Result<()> {
    let issued = archive.issued_tokens().await?;
    // A token that has leaked may be all that the operator has.
    let named = |text: &String| throng_link::Token::new(text).claims().map_or(text.clone(), |grant| number(grant.id));
    let tokens = Vec::from_iter(tokens.iter().map(named));
    if let Some(place) = tokens.iter().position(|wanted| !issued.iter().any(|token| number(token.id) == *wanted)) {
        bail!(
            "argument {} names no token of this deployment, so none was revoked; `throng token list` shows them",
            place + 1
        );
    }
    if let Some(place) = holders.iter().position(|wanted| !issued.iter().any(|token| token.holder == *wanted)) {
        bail!("no token has been issued for --holder number {}, so none was revoked", place + 1);
    }
    let chosen = issued.iter().filter(|token| tokens.contains(&number(token.id)) || holders.contains(&token.holder));
    for token in chosen.clone() {
        archive.revoke_token(token.id).await?;
    }
    note!("revoked {}", counted(chosen.count(), "token"));
    Ok(())
}

fn number(id: u64) -> String {
    format!("{id:016x}")
}
