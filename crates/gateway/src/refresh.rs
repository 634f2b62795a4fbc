use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use throng_epl::StreamId;
use throng_model::Row;
use tokio::sync::mpsc::{Receiver, Sender, channel};

use crate::{Reading, Version};

/// Where the rows of a reference table come from.
pub trait Source: Clone + Send + 'static {
    fn stream(&self) -> StreamId;

    /// None if it is read only once.
    fn period(&self) -> Option<Duration>;

    /// The rows, and notes on them. None if it can tell that they are as it last gave them. It may block.
    fn read(&mut self) -> Result<Option<(Row, Vec<String>)>, String>;
}

/// Reads each table on a thread of its own, so that a slow source holds up nothing else, until it is dropped.
pub struct Refresh {
    readings: Receiver<(StreamId, Reading)>,
    _lifelines: Vec<mpsc::Sender<()>>,
}

impl Refresh {
    pub fn start(sources: &[impl Source]) -> Self {
        let (sender, readings) = channel(1);
        let spawn = |source| {
            let ((lifeline, dropped), sender) = (mpsc::channel(), sender.clone());
            std::thread::spawn(move || follow(source, &sender, &dropped));
            lifeline
        };
        Refresh { readings, _lifelines: sources.iter().cloned().map(spawn).collect() }
    }

    /// None once no table will be read again.
    pub async fn next(&mut self) -> Option<(StreamId, Reading)> {
        self.readings.recv().await
    }
}

fn follow(mut source: impl Source, readings: &Sender<(StreamId, Reading)>, dropped: &mpsc::Receiver<()>) {
    let (mut last, mut too_large) = (None, None);
    loop {
        let reading = match source.read() {
            Ok(Some((rows, notes))) if last.as_ref() != Some(&rows) => match Version::new(rows.clone()) {
                Ok(version) => {
                    (last, too_large) = (Some(rows), None);
                    Reading::Changed(version, notes)
                }
                Err(refusal) => Reading::Failed(too_large.insert(refusal.to_string()).clone()),
            },
            Ok(Some(_)) => {
                too_large = None;
                Reading::Unchanged
            }
            Ok(None) => too_large.clone().map_or(Reading::Unchanged, Reading::Failed),
            Err(fault) => Reading::Failed(fault),
        };
        let pause = match reading {
            Reading::Failed(_) => Some(source.period().map_or(RETRY, |period| period.min(RETRY))),
            _ => source.period(),
        };
        let is_wanted = readings.blocking_send((source.stream(), reading)).is_ok();
        if !is_wanted || pause.is_none_or(|pause| dropped.recv_timeout(pause) != Err(RecvTimeoutError::Timeout)) {
            return;
        }
    }
}

/// After a failure, however long the table's period.
const RETRY: Duration = Duration::from_secs(5);
