//! Text patterns to regular expressions. The checker compiles those that are constants, and the engine the others.

use regex::{Regex, RegexBuilder};

use crate::Pattern;

impl Pattern {
    pub fn like(written: &str, escape: char) -> Result<Self, String> {
        let mut regex = String::from("(?s)");
        let mut chars = written.chars();
        while let Some(c) = chars.next() {
            match c {
                _ if c == escape => regex += &regex::escape(&chars.next().unwrap_or(c).to_string()),
                '%' => regex += ".*",
                '_' => regex += ".",
                _ => regex += &regex::escape(&c.to_string()),
            }
        }
        compile_regex(&format!("^(?:{regex})$")).map(Pattern)
    }

    pub fn regexp(regex: &str) -> Result<Self, String> {
        // Alone first, or a stray bracket could pair with one of the anchoring group.
        compile_regex(regex).and_then(|_| compile_regex(&format!("^(?:{regex})$"))).map(Pattern)
    }
}

/// One that may match anywhere in a text.
pub fn compile_regex(regex: &str) -> Result<Regex, String> {
    RegexBuilder::new(regex).size_limit(MAX_PATTERN_BYTES).build().map_err(|error| {
        format!("bad pattern: {}", error.to_string().lines().last().unwrap_or_default().replace("error: ", ""))
    })
}

/// A part of what `replaceAll` puts in the place of a match.
#[derive(Debug, PartialEq, Eq)]
pub enum Replacement {
    Literal(char),
    Group(usize),
}

impl Replacement {
    /// Java's spelling: `$1` and `${name}` are groups of `regex`, and a backslash makes the next character plain.
    pub fn read(text: &str, regex: &Regex) -> Result<Vec<Self>, String> {
        let mut parts = Vec::new();
        let mut chars = text.chars().peekable();
        while let Some(c) = chars.next() {
            parts.push(match c {
                '\\' => Replacement::Literal(chars.next().ok_or("the replacement ends with a lone backslash")?),
                '$' => {
                    let mut group = None;
                    if chars.next_if_eq(&'{').is_some() {
                        let name: String = chars.by_ref().take_while(|c| *c != '}').collect();
                        group = regex.capture_names().position(|known| known == Some(&name));
                    } else {
                        // Digits belong to the number for as long as there is such a group.
                        while let Some(longer) = (chars.peek().and_then(|c| c.to_digit(10)))
                            .map(|digit| 10 * group.unwrap_or(0) + digit as usize)
                            .filter(|longer| *longer < regex.captures_len())
                        {
                            group = Some(longer);
                            chars.next();
                        }
                    }
                    Replacement::Group(group.ok_or("a `$` here names no group of the pattern; `\\$` is a plain one")?)
                }
                _ => Replacement::Literal(c),
            });
        }
        Ok(parts)
    }
}

/// The size of one compiled pattern.
const MAX_PATTERN_BYTES: usize = 4 << 20;
