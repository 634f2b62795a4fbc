//! Ctrl-C and SIGTERM.

use std::io::{self, Read};
use std::time::Duration;

use tokio::signal::unix::{Signal, SignalKind, signal};
use tokio::sync::oneshot;

/// Catches the signals from the moment that it is made.
pub struct Interrupts {
    signals: [Signal; 2],
    orphaned: Option<oneshot::Receiver<()>>,
}

impl Interrupts {
    pub fn new() -> io::Result<Self> {
        Ok(Interrupts { signals: [signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?], orphaned: None })
    }

    /// The end of standard input counts as a signal too.
    pub fn with_standard_input(self) -> Self {
        let (closed, orphaned) = oneshot::channel();
        std::thread::spawn(move || {
            while io::stdin().read(&mut [0; 64]).is_ok_and(|read| read > 0) {}
            drop(closed);
        });
        Interrupts { orphaned: Some(orphaned), ..self }
    }

    pub async fn next(&mut self) {
        let [interrupt, terminate] = &mut self.signals;
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
            Some(_) = async { Some(self.orphaned.as_mut()?.await) } => self.orphaned = None,
        }
    }
}

/// For work that may be blocked in a read or deep in a firing: a signal runs `before`, and then ends the process between two
/// writes to standard output, so that no line is left half printed.
pub fn exit_on_signal(before: impl FnOnce() + Send + 'static) -> io::Result<()> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let mut interrupts = runtime.block_on(async { Interrupts::new() })?;
    std::thread::spawn(move || {
        runtime.block_on(interrupts.next());
        before();
        std::thread::spawn(|| {
            let _between_writes = io::stdout().lock();
            std::process::exit(INTERRUPTED);
        });
        // A write to a pipe that nobody reads never ends.
        std::thread::sleep(Duration::from_millis(500));
        std::process::exit(INTERRUPTED);
    });
    Ok(())
}

/// What shells give a command that Ctrl-C ended.
const INTERRUPTED: i32 = 130;
