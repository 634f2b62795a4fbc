use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::batch::Context;
use crate::error::{Fault, escaped};
use crate::input::Input;
use crate::sort::{Sorted, Sorter};
use crate::source::Opened;
use crate::tally::Tally;
use crate::time::DayOrder;
use crate::{Cause, Error, Progress};

/// Files that are replayed as one. Each has its own format and columns.
pub(crate) struct Files<'a> {
    paths: &'a [PathBuf],
    context: &'a Context,
    /// What the files that settle the order of day and month agree on, once some file has needed to know.
    day_order: Option<Option<DayOrder>>,
}

impl<'a> Files<'a> {
    pub fn new(paths: &'a [PathBuf], context: &'a Context) -> Self {
        Files { paths, context, day_order: None }
    }

    /// Among several files, one that is empty or has no usable row is only told of.
    pub fn read(mut self, progress: &Arc<Progress>) -> Result<(Sorted, Tally), Error> {
        let size = |path: &PathBuf| path.metadata().ok().filter(|file| file.is_file()).map(|file| file.len());
        progress.expect(self.paths.iter().map(size).sum::<Option<u64>>().unwrap_or(0));
        let mut sorter = Sorter::new(self.context);
        let (mut all, mut empty) = (Tally::default(), Vec::new());
        for path in self.paths {
            let (name, mut tally) = (escaped(&path.to_string_lossy()), Tally::default());
            let read = self.read_one(path, progress, &mut sorter, &mut tally);
            let place = tally.summary.place;
            if self.paths.len() == 1 {
                read.and_then(|()| tally.check_usable()).map_err(|fault| fault.of(&name, place))?;
                return Ok((sorter.finish().map_err(|cause| Fault::from(cause).of(&name, None))?, tally));
            }
            match read.and_then(|()| tally.check_usable()) {
                Ok(()) => {}
                Err(Fault { cause: Cause::Empty | Cause::NoUsableRow(_), .. }) if tally.is_bound() => {
                    empty.push(name.clone())
                }
                Err(fault) => return Err(fault.of(&name, place)),
            }
            all.add_file(tally, &name);
        }
        if let Some(first) = empty.first() {
            all.summary.notes.insert(0, format!("{} file(s) have no usable row, the first being {first}", empty.len()));
        }
        let sorted = all.check_usable().and_then(|()| Ok(sorter.finish()?));
        Ok((sorted.map_err(|fault| fault.of(&Files::name(self.paths), None))?, all))
    }

    pub fn name(paths: &[PathBuf]) -> String {
        match paths {
            [path] => escaped(&path.to_string_lossy()),
            paths => format!("the input of {} files", paths.len()),
        }
    }

    fn read_one(
        &mut self,
        path: &Path,
        progress: &Arc<Progress>,
        sorter: &mut Sorter,
        tally: &mut Tally,
    ) -> Result<(), Fault> {
        let context = self.context;
        let mut input = Input::open(Opened::file(path, progress.clone())?, context, &mut tally.summary)?;
        while let Some(mut batch) = input.next(context, &mut || self.scout(path))? {
            tally.add(&mut batch);
            sorter.push(batch.events)?;
        }
        Ok(())
    }

    /// A file's own later dates settle it, or else those of the other files. A file for each day has none before the 13th.
    fn scout(&mut self, path: &Path) -> Option<DayOrder> {
        let (paths, context) = (self.paths, self.context);
        day_order(path, context).or_else(|| {
            *self.day_order.get_or_insert_with(|| {
                let mut orders =
                    paths.iter().filter(|other| *other != path).filter_map(|other| day_order(other, context));
                orders.next().filter(|&first| orders.all(|order| order == first))
            })
        })
    }
}

/// Reads up to the first date that settles it. Errors are told when the file has its turn.
fn day_order(path: &Path, context: &Context) -> Option<DayOrder> {
    let opened = Opened::file(Some(path).filter(|path| path.is_file())?, Arc::default()).ok()?;
    let Input::Lines(mut decoder) = Input::open(opened, context, &mut Default::default()).ok()? else { return None };
    let guess = &mut || Some(DayOrder::DayFirst);
    while decoder.settled_order().is_none() && decoder.next(context, guess).is_ok_and(|batch| batch.is_some()) {}
    decoder.settled_order()
}
