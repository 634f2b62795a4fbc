use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use throng_epl::Program;
use throng_formats::{ReportWriter, write_event};
use throng_gateway::Admission;
use throng_link::EncodedEvent;
use throng_model::report::REPORT_TYPE;
use throng_model::{Order, Root};
use throng_sim::Recorded;

/// The file of `sim --record`. It is opened before the run, so that a bad path wastes no time, but emptied only after
/// it.
pub struct Record {
    path: PathBuf,
    file: BufWriter<File>,
}

impl Record {
    pub fn create(path: &Path) -> Result<Self> {
        let file = File::options()
            .create(true)
            .append(true)
            .open(path)
            .with_context(|| format!("--record {}", path.display()))?;
        Ok(Record { path: path.to_owned(), file: BufWriter::new(file) })
    }

    /// Writes the events as gateways took them, in the deployment's order, which a replay keeps among equal times.
    /// Reports alone make a table. With other types among them it takes JSON lines.
    pub fn write(self, program: &Program, recorded: &[Recorded]) -> Result<()> {
        let mut admission = Admission::new(program);
        let taken = |sent: &Recorded| {
            let order = Order::input(sent.event.time, Root::of_client(&sent.client, sent.run, sent.sequence));
            let admitted = admission.admit(&sent.client, &EncodedEvent::new(&sent.event)?)?;
            anyhow::Ok((order, admitted.stream, admitted.row()))
        };
        let events = recorded.iter().map(taken).collect::<Result<Vec<_>, _>>();
        let mut events = events.context("the deployment took an event that this repository's types do not allow")?;
        events.sort_by(|(a, ..), (b, ..)| a.cmp(b));
        let Record { path, mut file } = self;
        let context = || format!("--record {}", path.display());
        if path.is_file() {
            file.get_ref().set_len(0).with_context(context)?;
        }
        let reports =
            program.stream_named(REPORT_TYPE).filter(|&report| events.iter().all(|(_, stream, _)| *stream == report));
        let written = if let Some(report) = reports {
            let mut table = ReportWriter::new(&mut file, &program.streams[report].schema);
            events.iter().try_for_each(|(.., row)| table.write(row)).and_then(|()| table.finish().map(drop))
        } else {
            events.iter().try_for_each(|(order, stream, row)| {
                let mut line = Vec::new();
                write_event(&mut line, &program.streams[*stream].schema, order.at, row);
                file.write_all(&line)
            })
        };
        written.and_then(|()| file.flush()).with_context(context)
    }
}
