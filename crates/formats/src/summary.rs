use std::fmt;

/// What became of an input's rows. `Display` gives whole lines for standard error, or nothing if there is nothing to
/// say.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Summary {
    /// The rows that became events.
    pub used: u64,
    /// One for each cause, in order of first line.
    pub findings: Vec<Finding>,
    /// The choices made for the user, such as which column fills which field.
    pub notes: Vec<String>,
    /// What the findings count their places in, if not in lines.
    pub place: Option<&'static str>,
}

/// The rows that share one oddity.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Finding {
    pub effect: Effect,
    pub cause: &'static str,
    /// The field concerned, or empty.
    pub field: String,
    pub count: u64,
    pub first_line: u64,
    /// Among several files: the one with that line, and what its places are.
    pub file: Option<(String, &'static str)>,
    /// From the first such row; short and escaped.
    pub example: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effect {
    /// The row is left out.
    Skipped,
    /// The row stays, with a null for the field.
    Nulled,
    /// The row stays, read in a way that the user should know of.
    Noted,
}

impl Summary {
    /// Whether no row was skipped and no field nulled. There may still be notes.
    pub fn is_clean(&self) -> bool {
        self.first_fault().is_none()
    }

    pub fn skipped(&self) -> u64 {
        self.findings.iter().filter(|finding| finding.effect == Effect::Skipped).map(|finding| finding.count).sum()
    }

    pub(crate) fn first_fault(&self) -> Option<&Finding> {
        self.findings.iter().find(|finding| finding.effect != Effect::Noted)
    }

    /// Causes are constants and fields come from schemas, so the input cannot make the list grow without bound.
    pub(crate) fn count(
        &mut self,
        effect: Effect,
        field: &str,
        cause: &'static str,
        line: u64,
        example: impl FnOnce() -> String,
    ) {
        match self.find(effect, field, cause) {
            Some(finding) => finding.count += 1,
            None => {
                let field = field.to_owned();
                self.insert(Finding {
                    effect,
                    cause,
                    field,
                    count: 1,
                    first_line: line,
                    file: None,
                    example: example(),
                });
            }
        }
    }

    pub(crate) fn note(&mut self, note: String) {
        if self.notes.len() < MAX_NOTES && !self.notes.contains(&note) {
            self.notes.push(note);
        }
    }

    /// Adds the summary of a later block.
    pub(crate) fn append(&mut self, later: Summary) {
        self.used += later.used;
        later.notes.into_iter().for_each(|note| self.note(note));
        for finding in later.findings {
            match self.find(finding.effect, &finding.field, finding.cause) {
                Some(known) => known.count += finding.count,
                None => self.insert(finding),
            }
        }
    }

    /// Adds the summary of a later file.
    pub(crate) fn append_file(&mut self, later: Summary, name: &str) {
        self.used += later.used;
        later.notes.into_iter().for_each(|note| self.note(note));
        for finding in later.findings {
            match self.find(finding.effect, &finding.field, finding.cause) {
                Some(known) => known.count += finding.count,
                None => {
                    let file = Some((name.to_owned(), later.place.unwrap_or("line")));
                    self.findings.push(Finding { file, ..finding });
                }
            }
        }
    }

    fn find(&mut self, effect: Effect, field: &str, cause: &str) -> Option<&mut Finding> {
        self.findings.iter_mut().find(|known| known.effect == effect && known.cause == cause && known.field == field)
    }

    fn insert(&mut self, finding: Finding) {
        let place = self.findings.partition_point(|known| known.first_line <= finding.first_line);
        self.findings.insert(place, finding);
    }
}

impl Finding {
    /// The cause and the example, without the count and the line.
    pub(crate) fn describe(&self) -> String {
        format!("{}: {}", self.subject(), self.example)
    }

    fn subject(&self) -> String {
        if self.field.is_empty() { self.cause.to_owned() } else { format!("{} {}", self.field, self.cause) }
    }

    /// `place` is what `first_line` counts.
    pub(crate) fn tell(&self, place: &str) -> String {
        let Finding { count, first_line, example, .. } = self;
        let (rows, first) = if *count == 1 { ("row", "") } else { ("rows", "first on ") };
        let effect = match self.effect {
            Effect::Skipped => format!("skipped {count} {rows}"),
            Effect::Nulled => format!("kept {count} {rows} with a null"),
            Effect::Noted => format!("note: in {count} {rows}"),
        };
        let place = match &self.file {
            Some((file, place)) => format!("{place} {first_line} of {file}"),
            None => format!("{place} {first_line}"),
        };
        format!("{effect}: {} ({first}{place}: {example})", self.subject())
    }
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.tell("line"))
    }
}

impl fmt::Display for Summary {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.notes.iter().try_for_each(|note| writeln!(f, "note: {note}"))?;
        self.findings.iter().try_for_each(|finding| writeln!(f, "{}", finding.tell(self.place.unwrap_or("line"))))?;
        match self.skipped() {
            0 => Ok(()),
            skipped => writeln!(f, "used {} of {} rows", self.used, self.used + skipped),
        }
    }
}

/// A table gives a handful. JSON lines can give more for each new set of keys, and nobody reads past a screenful.
const MAX_NOTES: usize = 24;
