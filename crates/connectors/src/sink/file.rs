use std::collections::HashSet;
use std::fmt;
use std::fs::{self, File, OpenOptions};
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use throng_model::Schema;
use throng_store::sink::{Destination, Event, Failure, Writer, Written};

use super::{ID_PREFIX, away, json};

/// A file of JSON lines.
pub struct Lines(pub PathBuf);

struct Appender {
    path: PathBuf,
    schema: Arc<Schema>,
    /// The ids at the end of the file. After a kill or a failure, the last write comes again.
    present: HashSet<Vec<u8>>,
}

impl Destination for Lines {
    fn open(&self, schema: &Arc<Schema>) -> Result<Box<dyn Writer>, String> {
        let present = open(&self.0).and_then(mend).map_err(|error| error.to_string())?;
        Ok(Box::new(Appender { path: self.0.clone(), schema: schema.clone(), present }))
    }
}

impl fmt::Display for Lines {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.display().fmt(f)
    }
}

impl Writer for Appender {
    fn write(&mut self, events: &[Event]) -> Result<Written, Failure> {
        let (repeats, new): (Vec<_>, Vec<_>) =
            events.iter().partition(|event| self.present.contains(event.id.as_bytes()));
        let lines = Vec::from_iter(new.iter().flat_map(|event| json(&self.schema, event).into_iter().chain(*b"\n")));
        // Opened each time, so that the file may be rotated by renaming it.
        let append = |mut file: File| file.write_all(&lines).and_then(|()| file.sync_data());
        open(&self.path).and_then(append).map_err(|error| away(error.into()))?;
        Ok(Written { repeats: repeats.len() as u64, altered: 0 })
    }
}

/// It is locked, so that another sink's write is not taken for a torn one.
fn open(path: &Path) -> io::Result<File> {
    let (folder, is_new) =
        (path.parent().filter(|folder| *folder != Path::new("")).unwrap_or(".".as_ref()), !path.exists());
    fs::create_dir_all(folder)?;
    let file = OpenOptions::new().create(true).read(true).append(true).open(path)?;
    if is_new {
        File::open(folder)?.sync_all()?;
    }
    file.lock().map(|()| file)
}

/// Makes it end with a whole line, and gives the ids near its end.
fn mend(mut file: File) -> io::Result<HashSet<Vec<u8>>> {
    let (start, mut tail) = (file.metadata()?.len().saturating_sub(TAIL_BYTES), Vec::new());
    file.seek(SeekFrom::Start(start))?;
    (&file).take(TAIL_BYTES).read_to_end(&mut tail)?;
    let (whole, rest) = tail.split_at(tail.iter().rposition(|&byte| byte == b'\n').map_or(0, |end| end + 1));
    match rest.starts_with(ID_PREFIX) || ID_PREFIX.starts_with(rest) {
        true if serde_json::from_slice::<serde::de::IgnoredAny>(rest).is_err() => {
            file.set_len(start + whole.len() as u64)?
        }
        // It is whole, or somebody else's.
        _ => return file.write_all(b"\n").map(|()| ids(&tail)),
    }
    Ok(ids(whole))
}

fn ids(lines: &[u8]) -> HashSet<Vec<u8>> {
    let id = |line: &[u8]| Some(line.strip_prefix(ID_PREFIX)?.split(|&byte| byte == b'"').next()?.to_vec());
    lines.split(|&byte| byte == b'\n').filter_map(id).collect()
}

/// Several times the JSON of one write.
const TAIL_BYTES: u64 = 16 << 20;

#[cfg(test)]
mod tests {
    use throng_model::{Row, Type};

    use super::*;

    #[test]
    fn a_write_that_was_cut_anywhere_comes_again_without_a_repeat() {
        let (folder, schema) = (tempfile::tempdir().unwrap(), Arc::new(Schema::new("A", [("text", Type::String)])));
        let event = |at| Event { id: format!("{at}-a-0"), at, row: Row::new(["x\ny".into()]) };
        let (lines, events) = (Lines(folder.path().join("new/a.jsonl")), [event(1), event(2)]);
        lines.open(&schema).unwrap().write(&events).unwrap();
        let whole = fs::read_to_string(&lines.0).unwrap();
        assert_eq!(whole.lines().next(), Some(r#"{"id":"1-a-0","type":"A","at":1,"event":{"text":"x\ny"}}"#));
        for length in 0..=whole.len() {
            fs::write(&lines.0, &whole[..length]).unwrap();
            lines.open(&schema).unwrap().write(&events).unwrap();
            assert_eq!(fs::read_to_string(&lines.0).unwrap(), whole);
        }
        fs::write(&lines.0, "a note").unwrap();
        lines.open(&schema).unwrap().write(&events).unwrap();
        assert_eq!(fs::read_to_string(&lines.0).unwrap(), format!("a note\n{whole}"));
    }
}
