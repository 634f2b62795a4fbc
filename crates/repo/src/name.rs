//! Which names are allowed.

/// The name of a gateway, a processing node or a balancer.
pub fn member_name(text: &str) -> Result<String, String> {
    let plain = !text.starts_with('.') && text.chars().all(|c| c.is_alphanumeric() || "-_.".contains(c));
    match plain && (1..=MAX_NAME_BYTES).contains(&text.len()) {
        true => Ok(text.to_owned()),
        false => Err(format!(
            "a name has 1 to {MAX_NAME_BYTES} letters, digits, dots, hyphens and underscores, and no dot first"
        )),
    }
}

/// Whether a rule can spell it as it is.
pub fn is_identifier(text: &str) -> bool {
    text.starts_with(|c: char| c.is_alphabetic() || c == '_') && text.chars().all(|c| c.is_alphanumeric() || c == '_')
}

/// As long as a host's name may be.
const MAX_NAME_BYTES: usize = 253;
