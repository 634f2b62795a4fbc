//! The examples under each `--help`, `throng completions` and `throng manual`.

use std::io::{self, Write};
use std::path::Path;

use anyhow::Context;
use clap::{Command, CommandFactory, FromArgMatches};
use clap_complete::Shell;

use super::Arguments;

impl Arguments {
    /// Exits if they are wrong, or ask for help.
    pub fn read() -> Self {
        let mut command = with_examples(Arguments::command(), "");
        Arguments::from_arg_matches(&command.get_matches_mut())
            .unwrap_or_else(|error| error.format(&mut command).exit())
    }
}

pub fn completions(shell: Shell) -> io::Result<()> {
    // The generator panics if it cannot write.
    let (mut command, mut script) = (Arguments::command(), Vec::new());
    let name = command.get_name().to_owned();
    clap_complete::generate(shell, &mut command, name, &mut script);
    io::stdout().write_all(&script)
}

pub fn manual(folder: &Path) -> anyhow::Result<()> {
    let written = std::fs::create_dir_all(folder)
        .and_then(|()| clap_mangen::generate_to(with_examples(Arguments::command(), ""), folder));
    written.with_context(|| format!("cannot write manual pages to {}", folder.display()))
}

fn with_examples(command: Command, parent: &str) -> Command {
    let path = format!("{parent}{}", command.get_name());
    let (style, lines) = (*command.get_styles().get_header(), examples(&path).map(|line| format!("\n  {line}")));
    let text = format!("{style}Examples:{style:#}{}", String::from_iter(lines));
    command.after_help(text).mut_subcommands(|inner| with_examples(inner, &format!("{path} ")))
}

fn examples(path: &str) -> impl Iterator<Item = &'static str> + use<> {
    let heading = format!("[{path}]");
    EXAMPLES.lines().skip_while(move |line| *line != heading).skip(1).take_while(|line| !line.is_empty())
}

/// A paragraph for each command, under its whole name in brackets.
const EXAMPLES: &str = include_str!("examples.txt");

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use clap::Parser;

    use super::*;

    fn paths(command: &Command, parent: &str) -> Vec<String> {
        let path = format!("{parent}{}", command.get_name());
        command.get_subcommands().flat_map(|inner| paths(inner, &format!("{path} "))).chain([path.clone()]).collect()
    }

    /// The words of each `throng` in a line for the shell.
    fn invocations(line: &str) -> Vec<Vec<String>> {
        let words = shlex::split(&line.replace("<(", "| ").replace(')', "")).expect(line);
        let commands = words.split(|word| ["|", ">", "&&", "&"].contains(&word.as_str()));
        commands.filter(|words| words.first().is_some_and(|first| first == "throng")).map(<[_]>::to_vec).collect()
    }

    #[test]
    fn every_command_has_an_example_and_each_example_parses() {
        let paths = BTreeSet::from_iter(paths(&Arguments::command(), ""));
        let headings = EXAMPLES.lines().filter_map(|line| line.strip_prefix('[')?.strip_suffix(']'));
        assert_eq!(paths, headings.map(str::to_owned).collect(), "the commands differ from those in examples.txt");
        for path in paths {
            let all: Vec<_> = examples(&path).flat_map(invocations).collect();
            assert!(all.iter().any(|words| words.join(" ").starts_with(&path)), "no example shows `{path}`");
            for words in all {
                Arguments::try_parse_from(&words).unwrap_or_else(|error| panic!("{}: {error}", words.join(" ")));
            }
        }
    }

    /// Clap would break a longer one where a shell cannot.
    #[test]
    fn no_example_is_wider_than_the_help() {
        assert_eq!(EXAMPLES.lines().find(|line| line.len() > 96), None);
    }
}
