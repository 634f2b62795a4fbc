//! Reads cases from `.case` files and from pages of the manual.

use std::ops::Range;

pub struct Case {
    pub rules: String,
    pub input: String,
    pub expected: Expected,
    /// Where an example starts in its page. A `.case` file has none.
    pub line: Option<usize>,
}

pub enum Expected {
    /// `place` is where the lines stand in their file.
    Output { lines: String, ordered: bool, place: Range<usize> },
    /// Parts of the message.
    Error(Vec<String>),
    /// The rules are only checked.
    Valid,
}

/// The text from one marker line up to the next.
struct Section<'a> {
    label: &'a str,
    line: usize,
    body: Range<usize>,
}

impl Case {
    pub fn parse(text: &str) -> Result<Case, &'static str> {
        let sections = sections(text, "--- ");
        let body = |section: &Section| text[section.body.clone()].to_owned();
        let (rules, input, answer) = match &sections[..] {
            [rules, input, answer] if input.label == "input" => (body(rules), body(input), answer),
            [rules, answer] if answer.label == "error" => (body(rules), "{\"ts\":0}\n".to_owned(), answer),
            _ => return Err(FORMAT),
        };
        let lines = body(answer);
        let expected = match answer.label {
            "output" | "ordered output" => {
                Expected::Output { lines, ordered: answer.label != "output", place: answer.body.clone() }
            }
            "error" if !lines.trim().is_empty() => {
                Expected::Error(lines.trim().lines().map(|part| part.trim().to_owned()).collect())
            }
            _ => return Err(FORMAT),
        };
        Ok(Case { rules, input, expected, line: None })
    }

    /// Each `sql` block of a page. If the next two blocks are `json`, they are its input and output.
    pub fn in_page(text: &str) -> Vec<Case> {
        // Every other section is the prose after a closing fence.
        let blocks: Vec<_> = sections(text, "```").into_iter().skip(1).step_by(2).collect();
        let body = |section: &Section| text[section.body.clone()].to_owned();
        let example = |(index, rules): (usize, &Section)| {
            let (input, expected) = match &blocks[index + 1..] {
                [input, output, ..] if input.label == "json" && output.label == "json" => {
                    (body(input), Expected::Output { lines: body(output), ordered: false, place: output.body.clone() })
                }
                _ => (String::new(), Expected::Valid),
            };
            Case { rules: body(rules), input, expected, line: Some(rules.line) }
        };
        blocks.iter().enumerate().filter(|(_, block)| block.label == "sql").map(example).collect()
    }
}

/// Cuts the text at the lines that start with the marker. The first section is what comes before them.
fn sections<'a>(text: &'a str, marker: &str) -> Vec<Section<'a>> {
    let mut sections = vec![Section { label: "", line: 0, body: 0..0 }];
    let mut end = 0;
    for (index, line) in text.split_inclusive('\n').enumerate() {
        end += line.len();
        match line.trim_start().strip_prefix(marker) {
            Some(label) => sections.push(Section { label: label.trim(), line: index + 1, body: end..end }),
            None => sections.last_mut().unwrap().body.end = end,
        }
    }
    sections
}

const FORMAT: &str =
    "a case is rules, `--- input`, then `--- output`, `--- ordered output`, or `--- error` and a message";
