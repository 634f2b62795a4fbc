//! What ends a command from outside: Ctrl-C, SIGTERM and closed pipes.

use std::io::{self, Read};
use std::os::fd::AsFd;
use std::time::Duration;

use nix::errno::Errno;
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use tokio::signal::unix::{Signal, SignalKind, signal};
use tokio::sync::oneshot;

/// Catches the signals from the moment that it is made.
pub struct Interrupts {
    signals: [Signal; 2],
    orphaned: Option<oneshot::Receiver<()>>,
}

#[derive(PartialEq)]
pub enum Interrupt {
    Stop,
    /// SIGTERM, which leaves time to hand work over.
    Terminate,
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

    pub async fn next(&mut self) -> Interrupt {
        let [interrupt, terminate] = &mut self.signals;
        tokio::select! {
            _ = interrupt.recv() => Interrupt::Stop,
            _ = terminate.recv() => Interrupt::Terminate,
            Some(_) = async { Some(self.orphaned.as_mut()?.await) } => {
                self.orphaned = None;
                Interrupt::Stop
            }
        }
    }
}

/// For a command that prints from the task that should notice a signal: if a full pipe keeps it from doing so, this
/// ends it.
pub fn exit_if_stuck(grace: Duration) -> io::Result<()> {
    let mut interrupts = Interrupts::new()?;
    tokio::spawn(async move {
        interrupts.next().await;
        tokio::time::sleep(grace).await;
        std::process::exit(0);
    });
    Ok(())
}

/// Ends when standard output is a pipe or a terminal whose other end has closed, though nothing is being written.
pub async fn output_closed() {
    let (closed, close) = oneshot::channel();
    std::thread::spawn(move || {
        // Errors and hang-ups are reported without being asked for.
        while poll(&mut [PollFd::new(io::stdout().as_fd(), PollFlags::empty())], PollTimeout::NONE) == Err(Errno::EINTR)
        {
        }
        drop(closed);
    });
    let _: Result<(), _> = close.await;
}

/// For work that may be blocked in a read or deep in a firing: a signal runs `before`, and then ends the process
/// between two writes to standard output, so that no line is left half printed.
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
