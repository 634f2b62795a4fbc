use throng_model::Time;

use super::{MISSING, Stamp, TimeFormat};
use crate::Cause;

/// Reads single times, in any spelling that a file may use. Its errors are causes, fit to be counted.
#[derive(Clone, Debug)]
pub struct TimeReader(pub(crate) TimeFormat);

impl TimeReader {
    /// `format` is as for `--time-format`: a strftime layout, or the unit of numbers.
    pub fn new(format: Option<&str>) -> Result<Self, Cause> {
        TimeFormat::new(format).map(TimeReader)
    }

    /// With no other date to settle it, one such as `03/04/2021` is an error.
    pub fn read(&self, text: &str) -> Result<Time, &'static str> {
        match self.0.parse(text.trim())? {
            Stamp::At(time) => Ok(time),
            Stamp::Numeric { day_first: Some(a), month_first: Some(b), .. } if a != b => {
                Err("time could have its day or its month first; give its layout")
            }
            Stamp::Numeric { day_first, month_first, .. } => day_first.or(month_first).ok_or(MISSING),
        }
    }

    /// Reads a string or a number.
    pub fn read_json(&self, json: &serde_json::Value) -> Result<Time, &'static str> {
        match json {
            serde_json::Value::String(text) => self.read(text),
            serde_json::Value::Number(number) => self.read(&number.to_string()),
            serde_json::Value::Null => Err(MISSING),
            _ => Err("time is neither text nor a number"),
        }
    }
}

impl Default for TimeReader {
    fn default() -> Self {
        TimeReader(TimeFormat::Usual(None))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_lone_time_is_read_unless_it_needs_a_guess() {
        let read = |json| TimeReader::default().read_json(&json).ok();
        for json in [json!(1706706309.5), json!(1706706309500_i64), json!(" 31/01/2024 13:05:09.5 ")] {
            assert_eq!(read(json), Some(1_706_706_309_500));
        }
        assert_eq!([json!("01/02/2024"), json!(null), json!([1])].map(read), [None; 3]);
        assert_eq!(TimeReader::new(Some("%d/%m/%Y")).unwrap().read("01/02/2024"), Ok(1_706_745_600_000));
    }
}
