//! `throng idl`.

use anyhow::Result;
use throng_repo::Repository;

use crate::args::Idl;
use crate::rules::{load, streams_matching};
use crate::tables::Tables;
use crate::terminal::say;

pub fn idl(repository: &Repository, Idl { types, choice }: &Idl) -> Result<()> {
    let program = load(&mut Tables::new(repository), choice)?.program;
    let streams = match &types[..] {
        [] => program.printable().map(|(stream, _)| stream).collect(),
        globs => streams_matching(&program, globs)?,
    };
    Ok(say!("{}", throng_bridge::idl(&program, &streams)?)?)
}
