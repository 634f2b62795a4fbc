//! Where simulated nodes connect, and with which tokens.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use throng_repo::Repository;
use throng_sim::{Gateway, TokenList, Tokens, Trust};
use throng_slicing::wire::{Member, Role};

use super::deployment::{Members, Observer, archive};
use super::token;
use crate::args::Sending;

pub async fn find(repository: &Repository, sending: &Sending) -> Result<(Vec<Gateway>, Tokens)> {
    let listed = sending.tokens.as_deref().map(listed_tokens).transpose()?;
    let signed = sending.authority.as_deref().map(authority).transpose()?;
    if let Some(trust) = signed.or(sending.fingerprint.map(Trust::from)) {
        let gateways = sending.gateways.iter().map(|address| Gateway::at(address, trust.clone()));
        return Ok((gateways.collect::<Result<_, _>>()?, listed.unwrap_or_default()));
    }
    let members = serving_members(repository).await?;
    let tokens = match listed {
        Some(listed) => listed,
        None => made_tokens(repository, &members).await?,
    };
    Ok((gateways(&members), tokens))
}

/// In order of address.
pub fn gateways(members: &Members) -> Vec<Gateway> {
    let gateway = |role: &Role| match role {
        Role::Gateway(state) => Some(Gateway::new(state.address.parse().ok()?, state.fingerprint.parse().ok()?)),
        _ => None,
    };
    let mut gateways: Vec<_> = members.values().filter_map(|member| gateway(&member.role)).collect();
    gateways.sort_by(|a, b| a.address().cmp(b.address()));
    gateways
}

/// The key is not touched unless a gateway asks for tokens.
pub async fn made_tokens(repository: &Repository, members: &Members) -> Result<Tokens> {
    let needed = members.values().filter_map(Member::gateway).any(|gateway| gateway.needs_tokens);
    Ok(if needed { Tokens::Made(token::key(&archive(repository)?).await?) } else { Tokens::None })
}

async fn serving_members(repository: &Repository) -> Result<Members> {
    let members = Observer::roll_call(repository).await?;
    let runs = |has_role: fn(&Member) -> bool| members.values().any(has_role);
    let missing = [
        ("gateway", runs(|member| member.point_of_attachment().is_some())),
        ("processing node", runs(|member| matches!(member.role, Role::Node(_)))),
        ("balancer", runs(|member| member.epoch > 0 || matches!(member.role, Role::Balancer(_)))),
    ];
    match missing.iter().find(|(_, runs)| !runs) {
        Some((role, _)) => bail!("no {role} runs for {}; `throng up` starts all roles", repository.folder()?.display()),
        None => Ok(members),
    }
}

fn listed_tokens(path: &Path) -> Result<Tokens> {
    let text = read(path).with_context(|| format!("--tokens {}", path.display()))?;
    Ok(Tokens::Listed(TokenList::parse(&path.display().to_string(), &text)?))
}

fn authority(path: &Path) -> Result<Trust> {
    let context = || format!("--authority {}", path.display());
    Trust::authority(&read(path).with_context(context)?)
        .ok()
        .context("it has no certificate in PEM")
        .with_context(context)
}

fn read(path: &Path) -> Result<String> {
    let mut bytes = Vec::new();
    File::open(path)?.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes)?;
    ensure!(bytes.len() as u64 <= MAX_FILE_BYTES, "it is larger than the limit of {} MiB", MAX_FILE_BYTES >> 20);
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}

/// Some 600 bytes for each node of the largest crowd, whose plain tokens take 80.
const MAX_FILE_BYTES: u64 = 64 << 20;
