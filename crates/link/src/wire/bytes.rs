use super::WireError;
use crate::limits::MAX_NAME_BYTES;

/// Takes the protocol's primitives off the front of a slice.
pub(super) struct Reader<'a>(pub &'a [u8]);

/// Appends the protocol's primitives.
pub(super) struct Writer(pub Vec<u8>);

impl<'a> Reader<'a> {
    #[inline]
    pub fn fixed<const N: usize>(&mut self) -> Result<[u8; N], WireError> {
        let (bytes, rest) = self.0.split_first_chunk().ok_or(WireError::Truncated)?;
        self.0 = rest;
        Ok(*bytes)
    }

    #[inline]
    pub fn byte(&mut self) -> Result<u8, WireError> {
        self.fixed().map(|[byte]| byte)
    }

    #[inline(always)]
    pub fn uint(&mut self) -> Result<u64, WireError> {
        if let [small @ ..0x80, rest @ ..] = self.0 {
            self.0 = rest;
            return Ok((*small).into());
        }
        let mut number = 0;
        for shift in (0..64).step_by(7) {
            let byte = self.byte()?;
            if shift == 63 && byte > 1 {
                break;
            }
            number |= u64::from(byte & 0x7f) << shift;
            if byte < 0x80 {
                return Ok(number);
            }
        }
        Err(WireError::Overflow)
    }

    #[inline]
    pub fn int(&mut self) -> Result<i64, WireError> {
        self.uint().map(|zigzag| (zigzag >> 1) as i64 ^ -((zigzag & 1) as i64))
    }

    #[inline]
    pub fn float(&mut self) -> Result<f64, WireError> {
        self.fixed().map(f64::from_be_bytes)
    }

    #[inline]
    pub fn bytes(&mut self) -> Result<&'a [u8], WireError> {
        let len = usize::try_from(self.uint()?).map_err(|_| WireError::Truncated)?;
        self.0.split_off(..len).ok_or(WireError::Truncated)
    }

    #[inline]
    pub fn text(&mut self) -> Result<&'a str, WireError> {
        str::from_utf8(self.bytes()?).map_err(|_| WireError::NotUtf8)
    }

    pub fn name(&mut self, what: &'static str) -> Result<String, WireError> {
        check_name(self.text()?, what).map(str::to_owned)
    }

    /// Like `name`, with no copy.
    #[inline]
    pub fn name_bytes(&mut self, what: &'static str) -> Result<&'a [u8], WireError> {
        match self.bytes()? {
            name if name.is_ascii() && (1..=MAX_NAME_BYTES).contains(&name.len()) => Ok(name),
            name => check_name(str::from_utf8(name).map_err(|_| WireError::NotUtf8)?, what).map(str::as_bytes),
        }
    }

    /// Reads `count` items. The count is the peer's claim, so memory grows only with what is really there.
    pub fn repeat<T>(
        &mut self,
        count: u64,
        mut item: impl FnMut(&mut Self) -> Result<T, WireError>,
    ) -> Result<Vec<T>, WireError> {
        let mut items = Vec::with_capacity(count.min(TRUSTED_COUNT) as usize);
        for _ in 0..count {
            items.push(item(self)?);
        }
        Ok(items)
    }

    /// Reads a count of at most `limit`, and that many items.
    pub fn list<T>(
        &mut self,
        limit: usize,
        item: impl FnMut(&mut Self) -> Result<T, WireError>,
    ) -> Result<Vec<T>, WireError> {
        match self.uint()? {
            found if found > limit as u64 => Err(WireError::LongList { found, limit }),
            count => self.repeat(count, item),
        }
    }

    /// The tag and the content of the next of the extensions that end a frame or an event.
    pub fn extension(&mut self) -> Result<Option<(u64, &'a [u8])>, WireError> {
        if self.0.is_empty() { Ok(None) } else { Ok(Some((self.uint()?, self.bytes()?))) }
    }

    pub fn skip_extensions(mut self) -> Result<(), WireError> {
        while self.extension()?.is_some() {}
        Ok(())
    }
}

impl Writer {
    #[inline]
    pub fn uint(&mut self, mut number: u64) {
        while number >= 0x80 {
            self.0.push(number as u8 | 0x80);
            number >>= 7;
        }
        self.0.push(number as u8);
    }

    pub fn int(&mut self, number: i64) {
        self.uint((number << 1 ^ number >> 63) as u64);
    }

    #[inline]
    pub fn float(&mut self, number: f64) {
        self.0.extend(number.to_be_bytes());
    }

    #[inline]
    pub fn bytes(&mut self, bytes: &[u8]) {
        self.uint(bytes.len() as u64);
        self.0.extend_from_slice(bytes);
    }

    pub fn names(&mut self, names: &[String], limit: usize, what: &'static str) -> Result<(), WireError> {
        if names.len() > limit {
            return Err(WireError::LongList { found: names.len() as u64, limit });
        }
        self.uint(names.len() as u64);
        names.iter().try_for_each(|name| self.name(name, what))
    }

    pub fn name(&mut self, name: &str, what: &'static str) -> Result<(), WireError> {
        check_name(name, what).map(|name| self.bytes(name.as_bytes()))
    }
}

pub(super) fn check_name<'a>(name: &'a str, what: &'static str) -> Result<&'a str, WireError> {
    match name.len() {
        1..=MAX_NAME_BYTES => Ok(name),
        bytes => Err(WireError::NameLength { what, bytes }),
    }
}

/// Enough to read the fields of a usual event with one allocation.
const TRUSTED_COUNT: u64 = 16;

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_hold_to_their_ends_and_no_further() {
        for number in [0, -1, 63, 64, -65, i64::MIN, i64::MAX] {
            let mut writer = Writer(Vec::new());
            writer.int(number);
            assert_eq!(Reader(&writer.0).int(), Ok(number));
        }
        assert_eq!(Reader(&[0xac, 0x02]).uint(), Ok(300));
        assert_eq!(Reader(&[0x80]).uint(), Err(WireError::Truncated));
        assert_eq!(Reader(&[&[0xff; 9][..], &[2]].concat()).uint(), Err(WireError::Overflow));
    }
}
