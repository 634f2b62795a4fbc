use std::collections::VecDeque;
use std::mem;

use rayon::prelude::*;

use crate::batch::{Batch, Builder, Context};
use crate::blocks::{Blocks, count_line_ends, to_text};
use crate::error::Fault;
use crate::table::{self, Format};
use crate::time::{DayOrder, Sightings};
use crate::{Cause, Summary, json};

/// Turns bytes into batches, in the order of the input.
///
/// Blocks are parsed side by side, each on the guess that it starts with a row and needs no date from another. A block
/// for which that proves wrong is parsed again, so the result never depends on where blocks were cut.
pub(crate) struct Decoder {
    blocks: Blocks,
    /// Read while the blocks before them were parsed.
    ahead: Group,
    format: Format,
    /// The start of a row whose quote was still open at the end of a block.
    unfinished: String,
    /// Blocks that wait for a date which tells day from month.
    unsettled: Vec<Unsettled>,
    dates: Sightings,
    /// The order of day and month, where it was found further on or in other files.
    scouted: Option<DayOrder>,
    is_rereadable: bool,
    lines: u64,
    ready: VecDeque<Batch>,
    /// Given once the batches before it are out.
    fault: Option<Fault>,
    ended: bool,
}

/// Looks for the order of day and month beyond what has been read.
pub(crate) type Scout<'a> = &'a mut dyn FnMut() -> Option<DayOrder>;

#[derive(Default)]
struct Group {
    blocks: Vec<Vec<u8>>,
    /// Set if no block follows these.
    end: Option<Result<(), Fault>>,
}

struct Unsettled {
    text: String,
    last: bool,
    lines_before: u64,
}

impl Decoder {
    /// Reads until it is known whether the text is a table, and how that is laid out.
    pub fn of_text(
        mut blocks: Blocks,
        is_rereadable: bool,
        context: &Context,
        summary: &mut Summary,
    ) -> Result<Self, Fault> {
        let mut head = String::new();
        let sniffed = loop {
            let block = blocks.next()?;
            let ended = block.is_none() || head.len() > MAX_HEAD_BYTES;
            let (text, legacy) = to_text(block.unwrap_or_default());
            note_encoding(legacy, summary);
            head.push_str(&text);
            if let Some(sniffed) = table::sniff(&head, ended, context)? {
                break sniffed;
            }
        };
        sniffed.notes.into_iter().for_each(|note| summary.note(note));
        let (skipped_bytes, lines) = sniffed.skip;
        let ahead = Group { blocks: vec![head.split_off(skipped_bytes).into_bytes()], end: None };
        Ok(Decoder { ahead, format: sniffed.format, lines, ..Decoder::of_records(blocks, is_rereadable) })
    }

    /// For the JSON lines that another format's records have become.
    pub fn of_records(blocks: Blocks, is_rereadable: bool) -> Self {
        Decoder {
            blocks,
            ahead: Group::default(),
            format: Format::Json(json::Origin::Records),
            unfinished: String::new(),
            unsettled: Vec::new(),
            dates: Sightings::default(),
            scouted: None,
            is_rereadable,
            lines: 0,
            ready: VecDeque::new(),
            fault: None,
            ended: false,
        }
    }

    /// What the dates that have been read say of the order of day and month.
    pub fn settled_order(&self) -> Option<DayOrder> {
        self.dates.order()
    }

    fn order(&self) -> Option<DayOrder> {
        self.dates.order().or(self.scouted)
    }

    /// The line numbers in the batch count from the start of the input.
    pub fn next(&mut self, context: &Context, scout: Scout) -> Result<Option<Batch>, Fault> {
        while self.ready.is_empty() && !self.ended {
            if let Err(fault) = self.advance(context, scout) {
                (self.fault, self.ended) = (Some(fault), true);
            }
        }
        match self.ready.pop_front() {
            None => self.fault.take().map_or(Ok(None), Err),
            batch => Ok(batch),
        }
    }

    fn advance(&mut self, context: &Context, scout: Scout) -> Result<(), Fault> {
        let Group { blocks, end } = match mem::take(&mut self.ahead) {
            Group { blocks, end: None } if blocks.is_empty() => Group::read(&mut self.blocks, 1),
            group => group,
        };
        let (format, order) = (&self.format, self.order());
        let parse_block = |block| {
            let (text, legacy) = to_text(block);
            (parse(format, &text, false, order, context), text, legacy)
        };
        let parsed: Vec<_> = if context.stream || end.is_some() && blocks.len() < 2 {
            blocks.into_iter().map(parse_block).collect()
        } else {
            let count = if end.is_some() { 0 } else { BLOCKS_PER_THREAD * rayon::current_num_threads() };
            let parse_all = || blocks.into_par_iter().with_max_len(1).map(parse_block).collect();
            let parsed;
            (self.ahead, parsed) = rayon::join(|| Group::read(&mut self.blocks, count), parse_all);
            parsed
        };

        for (mut batch, mut text, legacy) in parsed {
            if !self.unfinished.is_empty() {
                text.insert_str(0, &mem::take(&mut self.unfinished));
                batch = parse(&self.format, &text, false, order, context);
            }
            self.unfinished = text[text.len() - batch.unfinished..].to_owned();
            self.accept(batch, text, false, legacy, context)?;
        }
        let Some(end) = end else { return self.wait_or_scout(context, scout) };
        let next_line = self.lines + count_line_ends(&self.unfinished) as u64 + 1;
        end.map_err(|fault| match fault {
            Fault { line: None, cause: cause @ (Cause::Io(_) | Cause::LongLine(_)) } => cause.at(next_line),
            placed => placed,
        })?;
        self.ended = true;
        let text = mem::take(&mut self.unfinished);
        self.accept(parse(&self.format, &text, true, self.order(), context), text, true, false, context)?;
        self.scout(context, scout)
    }

    fn wait_or_scout(&mut self, context: &Context, scout: Scout) -> Result<(), Fault> {
        let waited = self.lines - self.dates.ambiguous.as_ref().map_or(0, |(line, _)| *line);
        let held: usize = self.unsettled.iter().map(|block| block.text.len()).sum();
        let is_too_much = held > context.limits.unsettled_bytes;
        match self.dates.doubt() {
            _ if self.is_rereadable && is_too_much => self.scout(context, scout),
            Some(doubt) if held > MAX_PIPED_BYTES => Err(doubt),
            Some(doubt) if context.stream && (is_too_much || waited >= MAX_UNSETTLED_LINES) => Err(doubt),
            _ => Ok(()),
        }
    }

    fn scout(&mut self, context: &Context, scout: Scout) -> Result<(), Fault> {
        let Some(doubt) = self.dates.doubt().filter(|_| self.scouted.is_none()) else { return Ok(()) };
        self.scouted = Some(scout().ok_or(doubt)?);
        self.settle(context)
    }

    fn accept(&mut self, batch: Batch, text: String, last: bool, legacy: bool, context: &Context) -> Result<(), Fault> {
        let lines_before = self.lines;
        self.lines += batch.lines;
        self.dates.append(&batch.dates, lines_before)?;
        if legacy {
            let mut notice = Batch::default();
            note_encoding(legacy, &mut notice.summary);
            self.ready.push_back(notice);
        }
        if batch.dates.ambiguous.is_none() && self.unsettled.is_empty() {
            return self.hand_on(batch, lines_before);
        }
        self.unsettled.push(Unsettled { text, last, lines_before });
        match self.order() {
            Some(_) => self.settle(context),
            None => batch.fault.map_or(Ok(()), |fault| Err(shifted(fault, lines_before))),
        }
    }

    fn settle(&mut self, context: &Context) -> Result<(), Fault> {
        for Unsettled { text, last, lines_before } in mem::take(&mut self.unsettled) {
            self.hand_on(parse(&self.format, &text, last, self.order(), context), lines_before)?;
        }
        Ok(())
    }

    fn hand_on(&mut self, mut batch: Batch, lines_before: u64) -> Result<(), Fault> {
        batch.event_lines.iter_mut().for_each(|line| *line += lines_before);
        batch.summary.findings.iter_mut().for_each(|finding| finding.first_line += lines_before);
        let fault = batch.fault.take();
        self.ready.push_back(batch);
        fault.map_or(Ok(()), |fault| Err(shifted(fault, lines_before)))
    }
}

impl Group {
    fn read(blocks: &mut Blocks, count: usize) -> Self {
        let mut group = Group::default();
        while group.blocks.len() < count && group.end.is_none() {
            match blocks.next() {
                Ok(Some(block)) => group.blocks.push(block),
                end => group.end = Some(end.map(drop)),
            }
        }
        group
    }
}

fn parse(format: &Format, text: &str, last: bool, order: Option<DayOrder>, context: &Context) -> Batch {
    let mut builder = Builder::new(context, order);
    match format {
        Format::Table(layout) => layout.parse(text, last, &mut builder),
        Format::Json(origin) => json::parse(text, *origin, &mut builder),
    }
    builder.finish()
}

fn shifted(fault: Fault, lines_before: u64) -> Fault {
    Fault { line: fault.line.map(|line| line + lines_before), ..fault }
}

pub(crate) fn note_encoding(legacy: bool, summary: &mut Summary) {
    if legacy {
        summary.note("lines that are not UTF-8 are read as Windows-1252".to_owned());
    }
}

/// The most text that is held while the format is unknown.
const MAX_HEAD_BYTES: usize = 16 << 20;

/// The most text of a named pipe, which cannot be read twice, that waits for a date to tell day from month.
const MAX_PIPED_BYTES: usize = 256 << 20;

/// How long a stream may go on with dates that could be read both ways. A live one could stay so for twelve days.
const MAX_UNSETTLED_LINES: u64 = 10_000;

/// Enough that threads seldom wait for each other at the end of a group.
const BLOCKS_PER_THREAD: usize = 4;
