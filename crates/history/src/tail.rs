use std::path::Path;

use throng_store::history::{Event, Index, Shapes};
use throng_store::log::{Error, Position, Reader};

use crate::Codec;

/// The events of a log that are not on its shelf yet.
#[derive(Default)]
pub struct Tail {
    /// Of the shelf's index, which says where they begin.
    serial: Option<u64>,
    pub position: Position,
    pub events: Vec<Event>,
    /// What could not be read.
    pub damage: Vec<String>,
    weight: usize,
    shapes: Shapes,
}

impl Tail {
    /// Reads to the end of the log.
    pub fn catch_up(&mut self, log: &Path, index: &Index, codec: Codec) -> Result<(), Error> {
        if !self.read(Reader::new(log), index, codec, Position::MAX)? {
            let text = format!("the end of {} is not indexed yet; its gateway does that while it runs", log.display());
            self.damage.extend((!self.damage.contains(&text)).then_some(text));
        }
        Ok(())
    }

    /// Says whether it had room for all up to `end`.
    pub fn read(&mut self, mut reader: Reader, index: &Index, codec: Codec, end: Position) -> Result<bool, Error> {
        if self.serial != Some(index.serial) {
            let position = if index.position == 0 { reader.start()? } else { index.position };
            *self = Tail { serial: Some(index.serial), position, ..Tail::default() };
        }
        while self.position < end {
            if self.weight > MAX_WEIGHT {
                return Ok(false);
            }
            match reader.read(&mut self.position).map(|block| block.map(|it| (codec.events)(&it, &mut self.shapes))) {
                Ok(Some(Some(events))) => {
                    self.weight += events.iter().map(Event::weight).sum::<usize>();
                    self.events.extend(events);
                }
                Ok(Some(None)) => {
                    self.damage.push(format!("the block that ends at byte {} cannot be decoded", self.position))
                }
                Ok(None) => break,
                Err(error @ Error::Io { .. }) => return Err(error),
                Err(error) => self.damage.push(error.to_string()),
            }
        }
        Ok(true)
    }
}

/// Over a million reports, of which a gateway leaves a few seconds' worth there.
const MAX_WEIGHT: usize = 256 << 20;
