//! How times and numbers are to be spelt, in Java's two notations.

/// A pattern of `SimpleDateFormat`, such as `yyyy-MM-dd HH:mm`.
#[derive(Debug, PartialEq, Eq)]
pub enum TimeLayout {
    /// The pattern `iso`.
    Iso,
    Parts(Vec<TimePart>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TimePart {
    Literal(char),
    /// A letter, and how many times it stands.
    Field(char, usize),
}

/// One `%…` of `String.format`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Conversion {
    pub letter: char,
    pub left: bool,
    pub zeros: bool,
    pub plus: bool,
    pub commas: bool,
    pub width: usize,
    pub precision: Option<usize>,
}

impl TimeLayout {
    pub fn for_writing(pattern: &str) -> Result<Self, String> {
        Self::new(pattern, "GyYMLwWDdFEuaHkKhmsSzZX")
    }

    pub fn for_reading(pattern: &str) -> Result<Self, String> {
        Self::new(pattern, "yMLDdEaHkKhmsSzZX")
    }

    fn new(pattern: &str, letters: &str) -> Result<Self, String> {
        if pattern.eq_ignore_ascii_case("iso") {
            return Ok(TimeLayout::Iso);
        }
        if pattern.len() > MAX_WIDTH {
            return Err(format!("the pattern passes the limit of {MAX_WIDTH} bytes"));
        }
        let (mut parts, mut quoted) = (Vec::new(), false);
        let mut chars = pattern.chars().peekable();
        while let Some(c) = chars.next() {
            if c == '\'' && chars.next_if_eq(&c).is_none() {
                quoted = !quoted;
            } else if quoted || !c.is_ascii_alphabetic() {
                parts.push(TimePart::Literal(c));
            } else if letters.contains(c) {
                parts.push(TimePart::Field(c, 1 + std::iter::from_fn(|| chars.next_if_eq(&c)).count()));
            } else {
                return Err(format!("`{c}` is none of the letters {letters}; put plain text in single quotes"));
            }
        }
        if quoted { Err("a quote in the pattern is not closed".into()) } else { Ok(TimeLayout::Parts(parts)) }
    }
}

impl Conversion {
    /// From after the `%`. Also gives the text that follows.
    pub(crate) fn read(text: &str) -> Result<(Self, &str), String> {
        let (shape, rest) = text.split_at(text.find(|c| !"-+,.0123456789".contains(c)).unwrap_or(text.len()));
        let mut rest = rest.chars();
        let letter = rest.next().unwrap_or(' ');
        let bad = || format!("`%{shape}{letter}` is not supported; there are %s, %d, %x, %f, %b, %n and %%");
        let (flags, sizes) = shape.split_at(shape.find(|c| !"-+,0".contains(c)).unwrap_or(shape.len()));
        let size = |digits: &str| match digits.parse() {
            Ok(size @ ..=MAX_WIDTH) => Ok(size),
            Ok(_) => Err(format!("`%{shape}{letter}` passes the limit of {MAX_WIDTH} characters")),
            Err(_) => Err(bad()),
        };
        let (width, precision) = sizes.split_once('.').map_or((sizes, None), |(width, rest)| (width, Some(rest)));
        let [left, zeros, plus, commas] = ['-', '0', '+', ','].map(|flag| flags.contains(flag));
        let width = if width.is_empty() { 0 } else { size(width)? };
        let precision = precision.map(size).transpose()?;
        let fits = match letter {
            's' | 'b' => !(zeros || plus || commas),
            'd' => precision.is_none(),
            'x' | 'X' => precision.is_none() && !(plus || commas),
            'f' => true,
            'n' | '%' => shape.is_empty(),
            _ => false,
        };
        let conversion = Conversion { letter, left, zeros, plus, commas, width, precision };
        if fits && !(left && zeros) { Ok((conversion, rest.as_str())) } else { Err(bad()) }
    }
}

/// Of a time's pattern and of a formatted value: many lines of text, yet cheap for every event.
const MAX_WIDTH: usize = 1_000;
