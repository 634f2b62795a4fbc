use std::path::PathBuf;
use std::{fs, io};

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::log::{Error, replace};
use crate::{Flaw, seal};

/// A small file that says how far something has been read. Every call blocks.
#[derive(Clone, Debug)]
pub struct Bookmark(pub PathBuf);

impl Bookmark {
    /// None if it was never written.
    pub fn read<T: DeserializeOwned>(&self) -> Result<Option<T>, Error> {
        let bytes = match fs::read(&self.0) {
            Err(cause) if cause.kind() == io::ErrorKind::NotFound => return Ok(None),
            bytes => bytes.map_err(|cause| Error::Io { path: self.0.clone(), cause })?,
        };
        let place = seal::open(&bytes).and_then(|payload| postcard::from_bytes(payload).map_err(|_| Flaw::Damaged));
        place.map(Some).map_err(|flaw| Error::Unreadable { path: self.0.clone(), offset: 0, flaw })
    }

    /// Returns once it is on disk. A crash leaves the old place or the new.
    pub fn write(&self, place: &impl Serialize) -> Result<(), Error> {
        let unfit = |cause| Error::Io { path: self.0.clone(), cause: io::Error::other(cause) };
        replace(&self.0, &postcard::to_stdvec(place).map_err(unfit)?)
    }
}
