use std::io;
use std::time::Instant;

use throng_engine::{Message, Sink};
use throng_epl::StreamId;
use throng_model::Time;

use super::printer::Printer;
use super::report::ReportFile;
use super::saver::Saver;
use crate::sinks::Sinks;

/// Where the results of a replay go. It waits for the sinks, and wants no more once one has stopped taking events.
pub struct Output<'a> {
    pub printer: Printer<'a>,
    pub saver: Option<Saver>,
    pub sinks: Sinks,
    pub page: Option<ReportFile<'a>>,
    pub is_stalled: bool,
    pub bounds: Bounds,
}

/// Where a replay stops before its input ends.
#[derive(Clone, Copy)]
pub struct Bounds {
    /// How many more it gives.
    pub results: u64,
    /// To pass it is a failure.
    pub deadline: Option<Instant>,
}

impl Default for Bounds {
    fn default() -> Self {
        Bounds { results: u64::MAX, deadline: None }
    }
}

impl Bounds {
    fn is_overdue(&self) -> bool {
        self.deadline.is_some_and(|deadline| Instant::now() > deadline)
    }
}

impl<'a> Output<'a> {
    pub fn new(printer: Printer<'a>, sinks: Sinks) -> Self {
        Output { printer, saver: None, sinks, page: None, is_stalled: false, bounds: Bounds::default() }
    }

    pub fn streams(&self) -> Vec<StreamId> {
        let mut streams: Vec<_> = self.printer.streams().chain(self.sinks.streams()).collect();
        streams.extend(self.saver.iter().flat_map(Saver::streams));
        streams.sort_unstable();
        streams.dedup();
        streams
    }

    pub fn flush(&mut self) -> io::Result<()> {
        self.printer.flush()?;
        self.saver.iter_mut().try_for_each(Saver::flush)?;
        if self.bounds.is_overdue() {
            return Err(io::Error::other("the query has reached its --timeout"));
        }
        if self.is_stalled { Err(io::Error::other("a sink has stopped taking events")) } else { Ok(()) }
    }

    fn is_result(&self, stream: StreamId) -> bool {
        self.printer.wants(stream) || self.saver.as_ref().is_some_and(|saver| saver.wants(stream))
    }
}

impl Sink for Output<'_> {
    fn wants(&self, stream: StreamId) -> bool {
        !self.is_stalled && self.bounds.results > 0 && (self.is_result(stream) || self.sinks.wants(stream))
    }

    fn emit(&mut self, message: &Message) {
        let is_result = self.is_result(message.stream);
        let Some(left) = self.bounds.results.checked_sub((is_result && message.row.is_some()).into()) else { return };
        self.bounds.results = left;
        self.page.iter_mut().filter(|_| is_result).for_each(|page| page.report.add_result(message));
        if self.printer.wants(message.stream) {
            self.printer.emit(message);
        }
        if let Some(saver) = self.saver.as_mut().filter(|saver| saver.wants(message.stream)) {
            saver.emit(message);
        }
        if !self.is_stalled && self.sinks.wants(message.stream) {
            self.sinks.offer(message);
            self.is_stalled = !self.sinks.make_room();
        }
    }

    fn proceeds_to(&mut self, time: Time) -> bool {
        !self.is_stalled
            && self.bounds.results > 0
            && !self.bounds.is_overdue()
            && self.printer.proceeds_to(time)
            && self.saver.as_mut().is_none_or(|saver| saver.proceeds_to(time))
    }
}
