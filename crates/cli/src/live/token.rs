//! `throng token`.

use anyhow::{Context, Result, bail};
use throng_link::TokenKey;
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
        Token::List => archive.token_list().await?.iter().try_for_each(|line| Ok(say!("{line}")?)),
        Token::Revoke { tokens, holders } => revoke(&archive, &tokens, &holders).await,
    }
}

pub async fn key(archive: &Archive) -> Result<TokenKey> {
    archive.token_key().await.context("cannot read the key that signs tokens")
}

async fn issue(archive: &Archive, Issue { holders, covers, groups, streams, expires_in, api }: Issue) -> Result<()> {
    let at = now();
    let expires = expires_in.map(|millis| at.saturating_add(millis));
    let model = Issued { covers, groups, streams, at, expires, api, ..Issued::default() };
    let issued = archive.issue_tokens(holders, &model).await?;
    issued.iter().try_for_each(|(_, token)| Ok(say!("{}", token.reveal())?))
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
