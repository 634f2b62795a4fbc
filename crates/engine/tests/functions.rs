//! What the built-in functions refuse, and that no argument upsets them. `tests/language` has their values.

use rand::SeedableRng;
use rand::seq::IndexedRandom;
use rand_chacha::ChaCha8Rng;
use throng_engine::eval::fold;
use throng_epl::{Module, SourceFile, check};

/// The first diagnostic, as the text that it marks and its message.
fn complaint(expr: &str) -> Option<(String, String)> {
    let text = format!("create schema T(ts long, s string, a int[]); insert into Out select {expr} as x from T");
    let files = [SourceFile { path: "test.epl".into(), text }];
    let first =
        check(&files, &[Module { files: vec![0], ..Module::default() }], fold).diagnostics.into_iter().next()?;
    let message = format!("{}; {}", first.message, first.help.unwrap_or_default());
    Some((files[0].text[first.span.start..first.span.end].to_owned(), message))
}

#[test]
fn mistakes_are_marked_and_named() {
    for (expr, marked, message) in [
        ("a.groupBy(v => v)", "groupBy", "`groupBy` is not supported"),
        ("a.toMap(v => v, v => v)", "toMap", "`toMap` is not supported"),
        ("a.sumOff()", "sumOff", "did you mean `sumOf`"),
        ("a.where(true)", "true", "expected a lambda"),
        ("a.where(v => v)", "v => v", "type boolean, found int"),
        ("a.where((v, i, n, m) => true)", "(v, i, n, m) => true", "1 to 3 parameters"),
        ("a.aggregate(0, (r, v) => r + v / 2)", "(r, v) => r + v / 2", "start from 0.0"),
        ("a.selectFrom(v => sum(v))", "v => sum(v)", "an aggregate cannot read"),
        ("a.sumOf(v => s)", "v => s", "needs numbers, found string"),
        ("a.union({'x'})", "{'x'}", "found string[]"),
        ("s.lenght()", "lenght", "did you mean `length`"),
        ("s.substring()", "s.substring()", "1 to 2 arguments, not 0"),
        ("s.split('(')", "'('", "bad pattern"),
        ("s.replaceAll('a', '$1')", "'$1'", "names no group"),
        ("regexp_extract(s, 'a', 1)", "1", "no group 1"),
        ("String.format('%q', 1)", "'%q'", "`%q` is not supported"),
        ("String.format('%d %d', 1)", "String.format('%d %d', 1)", "3 arguments, not 2"),
        ("ts.getYear('Paris')", "'Paris'", "unknown time zone"),
        ("ts.plus(1 day, 'Paris')", "'Paris'", "unknown time zone"),
        ("ts.get(s)", "s", "one of the constants"),
        ("ts.format('yyyy-MM-ddTHH')", "'yyyy-MM-ddTHH'", "`T` is none of the letters"),
        ("ts.overlaps(ts)", "overlaps", "`overlaps` is not supported"),
        ("ts + 2 months", "2", "months or years"),
        ("Math.random()", "Math.random", "the same answer"),
    ] {
        let (found_at, found) = complaint(expr).unwrap_or_else(|| panic!("{expr} was accepted"));
        assert!(found_at == marked && found.contains(message), "{expr}: `{found_at}`: {found}");
    }
}

/// Calls on constants are worked out by the checker. `#` is a whole number, `~` a double, `$` a text, `@` a zone and
/// `^` a field.
#[test]
fn extreme_arguments_never_panic() {
    let calls = "$.charAt(#); $.substring(#, #); $.indexOf($, #); $.lastIndexOf($); $.repeat(#); $.replace($, $); \
        $.replaceAll($, $); $.split($, #); $.compareTo($); $.equalsIgnoreCase($); $ like $; substr($, #, #); \
        lpad($, #, $); split_part($, $, #); regexp_extract($, $, #); String.format($, ~); round(~, #); \
        String.format('%,+030.20f %x %,d', ~, #, #); floorDiv(#, #); floorMod(#, #); {1, 2}.take(#); {1}.takeLast(~); \
        #.plus(#); #.minus(~, @); #.set(^, #, @); #.withTime(#, #, #, #, @); #.withDate(#, #, #, @); #.withMax(^, @); \
        #.roundCeiling(^, @); #.roundHalf(^, @); #.get(^, @); #.format($, @); #.format('GyYMMMwWDFEuakKhzZX', @); \
        #.format('iso', @); #.after(#, #, ~); #.coincides(#, #); parse_time($, $, @); parse_time($, 'iso', @)";
    let wholes = "0 1 2 (-1) 1000 9999 253402207200000 (-377705023201000) Long.MAX_VALUE Long.MIN_VALUE";
    let doubles = "0.0 (-0.5) 9.995 1e308 Double.MIN_VALUE Double.NaN Double.NEGATIVE_INFINITY";
    let texts = "'' 'é' 'aß😀' '(a)|' '$1' '${' '%' '%.3f' '%é' 'yy' 'MMMZ' \
        'Maé' 'May+99' 'hhmm' '99' '9999-12-31T23:59'";
    let (zones, fields) = ("'UTC' 'Pacific/Apia' 'America/Havana'", "'year' 'week' 'month' 'day' 'hour' 'msec'");
    let mut random = ChaCha8Rng::seed_from_u64(1);
    for call in calls.split("; ") {
        let mut fill = |c| {
            let pools = [('#', wholes), ('~', doubles), ('$', texts), ('@', zones), ('^', fields)];
            let Some((_, pool)) = pools.iter().find(|(mark, _)| *mark == c) else { return c.to_string() };
            format!("({})", pool.split(' ').collect::<Vec<_>>().choose(&mut random).unwrap())
        };
        let tries = (0..100).map(|_| call.chars().map(&mut fill).collect::<String>());
        assert!(tries.filter(|expr| complaint(expr).is_none()).count() > 0, "{call} was never worked out");
    }
}
