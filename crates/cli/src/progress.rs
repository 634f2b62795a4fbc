use std::io::{self, IsTerminal};
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::thread::JoinHandle;
use std::time::Duration;

use indicatif::{ProgressBar, ProgressStyle};

use crate::terminal::note;

/// Shows long work on standard error until it is dropped: a bar on a terminal, and a line now and then in a log. Short
/// work shows nothing.
pub struct Progress {
    stop: Option<Sender<()>>,
    thread: Option<JoinHandle<()>>,
    bar: ProgressBar,
}

/// What is being done, and how far it is if that is known.
pub type Reading = (String, Option<f64>);

impl Progress {
    pub fn start(read: impl Fn() -> Reading + Send + 'static) -> Self {
        let terminal = io::stderr().is_terminal();
        let style = |template| ProgressStyle::with_template(template).unwrap_or(ProgressStyle::default_bar());
        let bar = ProgressBar::new(STEPS);
        let (stop, stopped) = mpsc::channel();
        let shown = bar.clone();
        let thread = std::thread::spawn(move || {
            let mut wait = QUIET_START;
            while stopped.recv_timeout(wait) == Err(RecvTimeoutError::Timeout) {
                let (text, share) = read();
                wait = if terminal { REDRAW } else { LOG_PERIOD };
                if terminal {
                    shown.set_style(style(if share.is_some() {
                        "{bar:24} {percent:>3}% {wide_msg}"
                    } else {
                        "{spinner} {wide_msg}"
                    }));
                    shown.set_position((share.unwrap_or(0.0) * STEPS as f64) as u64);
                    shown.set_message(text);
                    shown.tick();
                } else {
                    note!("{text}{}", share.map_or(String::new(), |share| format!(" ({:.0}%)", 100.0 * share)));
                }
            }
        });
        Progress { stop: Some(stop), thread: Some(thread), bar }
    }

    pub fn hidden() -> Self {
        Progress { stop: None, thread: None, bar: ProgressBar::hidden() }
    }

    /// For whoever must hide it a moment, or clear it on the way out.
    pub fn bar(&self) -> ProgressBar {
        self.bar.clone()
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        drop(self.stop.take());
        self.thread.take().map(JoinHandle::join);
        self.bar.finish_and_clear();
    }
}

const STEPS: u64 = 1_000;
const QUIET_START: Duration = Duration::from_secs(1);
const REDRAW: Duration = Duration::from_millis(100);
const LOG_PERIOD: Duration = Duration::from_secs(5);
