//! `throng import`.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use anyhow::{Context, Result, bail};
use bytesize::ByteSize;
use throng_history::{Import, Imported};
use throng_repo::Repository;

use super::access::Access;
use crate::args;
use crate::live::deployment::host_name;
use crate::live::running::make_data_folder;
use crate::replay::{Counts, input};
use crate::rules::load;
use crate::tables::Tables;
use crate::terminal::{counted, date, note, say};

pub fn import(host: &Repository, args::Import { input, choice }: &args::Import) -> Result<()> {
    let program = load(&mut Tables::new(host), choice)?.program;
    let (counts, read) = (Arc::new(Counts::default()), Vec::from_iter(program.streams_read()));
    let progress = counts.show();
    let mut reader = input::open(host, &program, &read, input, counts.bytes.clone())?;
    counts.total.store(reader.events().unwrap_or(0), Relaxed);
    let access = make_data_folder(host).and_then(|_| Access::open(host))?;
    let mut import = Import::begin(&access.history, program.input_schemas().cloned().collect())?;
    for chunk in &mut reader {
        let chunk = chunk.context("nothing was stored")?;
        import.add(&chunk).context("nothing was stored")?;
        counts.replayed.fetch_add(chunk.times.len() as u64, Relaxed);
    }
    let Imported { events, bytes, unkept, span, expires, is_repeat } = import.commit(&host_name())?;
    drop(progress);
    input::report(reader.summary());
    if unkept > 0 {
        note!("note: left out {} of types that [history.keep] does not keep", counted(unkept as usize, "event"));
    }
    let Some((first, last)) = span else { bail!("the input has no event to store") };
    let what = format!("{} from {} to {}", counted(events as usize, "event"), date(first), date(last));
    if is_repeat {
        return Ok(say!("These {what} are stored already.")?);
    }
    say!("Stored {what}, in {}.", ByteSize(bytes).display().si())?;
    expires.iter().for_each(|&at| note!("note: they are kept until {}; [history.keep] sets that", date(at)));
    Ok(())
}
