/// The known name that `wanted` is most likely a slip for, if any is near enough.
pub fn nearest_name<'a>(wanted: &str, known: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let wanted: String = wanted.chars().take(MAX_COMPARED_CHARS).flat_map(char::to_lowercase).collect();
    let allowed = wanted.chars().count().div_ceil(3).min(4);
    known
        .into_iter()
        .filter_map(|name| {
            let lower: String = name.chars().take(MAX_COMPARED_CHARS).flat_map(char::to_lowercase).collect();
            let edits = strsim::osa_distance(&wanted, &lower);
            let shorter = wanted.len().min(lower.len());
            let abbreviated = shorter >= 3 && (lower.starts_with(&wanted) || wanted.starts_with(&lower));
            (edits <= allowed && edits < shorter.max(1) || abbreviated).then_some((edits, name))
        })
        .min()
        .map(|(_, name)| name)
}

/// Edit distance is quadratic, and no real name is longer.
const MAX_COMPARED_CHARS: usize = 64;

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn suggests_slips_and_abbreviations_but_not_strangers() {
        let known = ["id", "lat", "lon", "accuracy"];
        assert_eq!(nearest_name("acuracy", known), Some("accuracy"));
        assert_eq!(nearest_name("LAT", known), Some("lat"));
        assert_eq!(nearest_name("latitude", known), Some("lat"));
        assert_eq!(nearest_name("colour", known), None);
    }
}
