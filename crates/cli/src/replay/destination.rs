use std::fs::{self, File, Permissions};
use std::io::{self, IsTerminal, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use flate2::Compression;
use flate2::write::GzEncoder;
use indicatif::ProgressBar;
use tempfile::TempPath;

/// Where results go. A file is written under a hidden name beside its own, which it takes only once it is whole.
pub struct Destination {
    out: Out,
    /// The hidden file, which goes when this is dropped, and its name to be.
    draft: Option<(TempPath, PathBuf)>,
}

enum Out {
    /// With a bar on the same screen, which must make way.
    Standard(Option<ProgressBar>),
    File(File),
    Packed(GzEncoder<File>),
}

impl Destination {
    pub fn standard_output(bar: ProgressBar) -> Self {
        Destination { out: Out::Standard(Some(bar).filter(|_| io::stdout().is_terminal())), draft: None }
    }

    /// A device or a named pipe is written as it is. A link stays one.
    pub fn file(path: &Path, is_packed: bool) -> io::Result<Self> {
        let (file, draft) = match path.metadata() {
            Ok(old) if !old.is_file() => (File::options().write(true).open(path)?, None),
            old => {
                let path = path.canonicalize().or_else(|_| std::path::absolute(path))?;
                if old.is_ok() {
                    // To rename over it would take no notice that it is read-only.
                    File::options().append(true).open(&path)?;
                }
                let folder = path.parent().unwrap_or(&path);
                fs::metadata(folder)?;
                let mut hidden = tempfile::Builder::new();
                hidden.prefix(".throng-").permissions(Permissions::from_mode(USUAL_MODE));
                let (file, draft) = hidden.tempfile_in(folder)?.into_parts();
                old.map_or(Ok(()), |old| file.set_permissions(old.permissions()))?;
                (file, Some((draft, path)))
            }
        };
        let out = if is_packed { Out::Packed(GzEncoder::new(file, Compression::fast())) } else { Out::File(file) };
        Ok(Destination { out, draft })
    }

    /// For whoever ends the process without dropping this.
    pub fn draft(&self) -> Option<PathBuf> {
        self.draft.as_ref().map(|(draft, _)| draft.to_path_buf())
    }

    pub fn commit(self) -> io::Result<()> {
        let file = match self.out {
            Out::Standard(_) => return Ok(()),
            Out::File(file) => file,
            Out::Packed(packer) => packer.finish()?,
        };
        let Some((draft, path)) = self.draft else { return Ok(()) };
        file.sync_all()?;
        Ok(draft.persist(path)?)
    }
}

impl Write for Destination {
    /// Standard output takes all at once, so that Ctrl-C leaves no line half printed.
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let print = || {
            let mut stdout = io::stdout().lock();
            stdout.write_all(bytes).and_then(|()| stdout.flush()).map(|()| bytes.len())
        };
        match &mut self.out {
            Out::Standard(Some(bar)) if !bar.message().is_empty() => bar.suspend(print),
            Out::Standard(_) => print(),
            Out::File(file) => file.write(bytes),
            Out::Packed(packer) => packer.write(bytes),
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Before the umask, as for any new file.
const USUAL_MODE: u32 = 0o666;
