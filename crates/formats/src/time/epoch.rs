use throng_model::Time;

use crate::scalar::{self, Decimal};

/// What a time that is a number counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Unit {
    Seconds,
    Millis,
    Micros,
    Nanos,
    /// Days since 1899-12-30.
    Spreadsheet,
}

impl Unit {
    pub fn named(name: &str) -> Option<Self> {
        Some(match name {
            "s" | "%s" | "sec" | "seconds" => Unit::Seconds,
            "ms" | "millis" | "milliseconds" => Unit::Millis,
            "us" | "µs" | "micros" | "microseconds" => Unit::Micros,
            "ns" | "nanos" | "nanoseconds" => Unit::Nanos,
            "spreadsheet" => Unit::Spreadsheet,
            _ => return None,
        })
    }

    /// Right for every time from March 1973 to the year 5138.
    fn by_size(integer: u128) -> Self {
        match integer {
            ..100_000_000_000 => Unit::Seconds,
            100_000_000_000..100_000_000_000_000 => Unit::Millis,
            100_000_000_000_000..100_000_000_000_000_000 => Unit::Micros,
            _ => Unit::Nanos,
        }
    }
}

/// None if the text is not a number. A time too large for its type saturates.
#[inline]
pub(super) fn parse(text: &str, unit: Option<Unit>) -> Option<Time> {
    match integer(text) {
        Some(count) => Some(match unit.unwrap_or_else(|| Unit::by_size(count.unsigned_abs().into())) {
            Unit::Seconds => count.saturating_mul(1_000),
            Unit::Millis => count,
            Unit::Micros => count.div_euclid(1_000),
            Unit::Nanos => count.div_euclid(1_000_000),
            Unit::Spreadsheet => from_days(count as f64),
        }),
        None if text.contains(':') => None,
        None => match text.strip_suffix("ms") {
            Some(count) => count.parse().ok(),
            None => parse_decimal(text, unit),
        },
    }
}

/// Takes the first eight digits at once, as nearly every time has more than that.
#[inline]
fn integer(text: &str) -> Option<i64> {
    const ONES: u64 = u64::from_ne_bytes([1; 8]);
    let Some((head, tail)) = text.as_bytes().split_first_chunk::<8>().filter(|_| text.len() <= 18) else {
        return text.parse().ok();
    };
    let word = u64::from_le_bytes(*head);
    let digits = word.wrapping_sub(ONES * u64::from(b'0'));
    if (digits | word.wrapping_add(ONES * u64::from(0x7f - b'9'))) & (ONES << 7) != 0 {
        return text.parse().ok();
    }
    let pairs = (digits * 10 + (digits >> 8)) & 0x00ff_00ff_00ff_00ff;
    let fours = (pairs * 100 + (pairs >> 16)) & 0x0000_ffff_0000_ffff;
    let eight = (fours & 0xffff) * 10_000 + (fours >> 32);
    tail.iter().try_fold(eight as i64, |sum, digit| digit.is_ascii_digit().then(|| sum * 10 + i64::from(digit - b'0')))
}

/// Works on the digits, since a double would floor 1700000000.001 to the millisecond before.
fn parse_decimal(text: &str, unit: Option<Unit>) -> Option<Time> {
    let approximate = scalar::double(text, Decimal::Either)?;
    let grouped = text.matches(',').count() > 1 || text.matches('.').count() > 1;
    let approximate = if grouped { scalar::double(text, Decimal::Unknown)? } else { approximate };
    let shift = match unit.unwrap_or_else(|| Unit::by_size(approximate.abs() as u128)) {
        Unit::Seconds => 3,
        Unit::Millis => 0,
        Unit::Micros => -3,
        Unit::Nanos => -6,
        Unit::Spreadsheet => return Some(from_days(approximate)),
    };
    let (mantissa, exponent) = text.split_once(['e', 'E']).unwrap_or((text, "0"));
    let digits = || mantissa.bytes().filter(u8::is_ascii_digit).map(|digit| i64::from(digit - b'0'));
    let all_whole = grouped && scalar::double(text, Decimal::Either) != Some(approximate);
    let fraction = mantissa.rfind(['.', ',']).filter(|_| !all_whole).map_or(0, |at| mantissa.len() - at - 1);
    let whole_digits =
        (digits().count() as i64 - fraction as i64 + shift + i64::from(exponent.parse::<i8>().ok()?)).max(0);
    let padded = digits().chain(std::iter::repeat(0)).take(whole_digits as usize);
    let millis = padded.fold(0_i64, |sum, digit| sum.saturating_mul(10).saturating_add(digit));
    let remainder = digits().skip(whole_digits as usize).any(|digit| digit != 0);
    Some(if approximate < 0.0 { -millis - i64::from(remainder) } else { millis })
}

/// Rounds, because a spreadsheet's fraction of a day is only near the time that it shows.
fn from_days(days: f64) -> Time {
    const UNIX_EPOCH_DAY: f64 = 25_569.0;
    ((days - UNIX_EPOCH_DAY) * 86_400_000.0).round() as Time
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn integers_are_read_as_the_standard_library_reads_them(text in "-?[0-9]{0,12}[0-9/:é]?[0-9]{0,9}") {
            prop_assert_eq!(super::integer(&text), text.parse().ok());
        }
    }
}
