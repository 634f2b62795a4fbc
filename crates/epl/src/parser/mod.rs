//! Recursive descent. After an error it resumes at the next statement, so one run reports each broken statement.

mod context;
mod create;
mod declaration;
mod expr;
mod on;
mod output;
mod pattern;
mod primary;
mod recognize;
mod select;
mod source;
mod statement;

use throng_model::nearest_name;

use crate::ast::{Item, Name};
use crate::lexer::{Kind, Token, tokenize};
use crate::{Diagnostic, FileId, Span};

pub fn parse(file: FileId, text: &str, diagnostics: &mut Vec<Diagnostic>) -> Vec<Item> {
    let mut parser = Parser {
        text,
        tokens: tokenize(file, text),
        next: 0,
        depth: 0,
        tried: Vec::new(),
        reads: Vec::new(),
        declaring: false,
    };
    let mut items = Vec::new();
    while parser.peek().kind != Kind::End {
        if parser.eat(";") {
            continue;
        }
        let start = parser.next;
        match parser.item() {
            Ok(item) => items.extend(item),
            Err(diagnostic) => {
                diagnostics.push(diagnostic);
                parser.depth = 0;
                while parser.peek().kind != Kind::End && (parser.next == start || !parser.at_boundary()) {
                    parser.bump();
                }
            }
        }
        parser.reads.clear();
        parser.declaring = false;
    }
    items
}

type Parsed<T> = Result<T, Diagnostic>;

struct Parser<'a> {
    text: &'a str,
    tokens: Vec<Token>,
    next: usize,
    depth: usize,
    /// The keywords that would have fitted the next token, from which a misspelt one is suggested.
    tried: Vec<&'static str>,
    /// The streams that the statement at hand reads.
    reads: Vec<Name>,
    /// Whether that is a `sensor`, a `primitive` or a `complex`.
    declaring: bool,
}

impl<'a> Parser<'a> {
    /// Where to resume after an error. In a declaration, a `;` is more likely an operator's than the end.
    fn at_boundary(&self) -> bool {
        self.at_declaration() || if self.declaring { self.at("insert") || self.at("create") } else { self.at(";") }
    }

    fn peek(&self) -> Token {
        self.ahead(0)
    }

    fn ahead(&self, skip: usize) -> Token {
        self.tokens[(self.next + skip).min(self.tokens.len() - 1)]
    }

    fn spelling(&self, token: Token) -> &'a str {
        &self.text[token.span.start..token.span.end]
    }

    fn bump(&mut self) -> Token {
        let token = self.peek();
        self.next = (self.next + 1).min(self.tokens.len() - 1);
        self.tried.clear();
        token
    }

    /// From `start` to the last token taken.
    fn since(&self, start: Span) -> Span {
        start.to(self.tokens[self.next.saturating_sub(1)].span)
    }

    fn is(&self, skip: usize, word: &str) -> bool {
        self.spelling(self.ahead(skip)).eq_ignore_ascii_case(word)
    }

    fn at(&self, word: &str) -> bool {
        self.is(0, word)
    }

    fn eat(&mut self, word: &'static str) -> bool {
        let found = self.at(word);
        if found {
            self.bump();
        } else if word.starts_with(char::is_alphabetic) {
            self.tried.push(word);
        }
        found
    }

    fn expect(&mut self, word: &'static str) -> Parsed<()> {
        if self.eat(word) { Ok(()) } else { Err(self.expected(&format!("`{word}`"))) }
    }

    fn expected(&self, what: &str) -> Diagnostic {
        let token = self.peek();
        let spelling = self.spelling(token);
        let error = |message: String| Diagnostic::error(token.span, message);
        match token.kind {
            Kind::End => error(format!("expected {what}, but the file ends")),
            Kind::OpenComment => {
                Diagnostic::error(Span { end: token.span.start + 2, ..token.span }, "this comment has no closing `*/`")
            }
            Kind::Invalid if spelling.starts_with(['\'', '"', '`']) => error("this quote is not closed".into()),
            Kind::Invalid if spelling.starts_with(['‘', '’', '“', '”']) => {
                error(format!("unexpected character `{spelling}`")).with_help("use a straight quote: '")
            }
            Kind::Invalid => error(format!("unexpected character `{}`", spelling.escape_debug())),
            _ if self.at("-") && self.is(1, "-") => {
                error("unexpected `--`".into()).with_help("a comment starts with `//`")
            }
            _ => {
                let error = error(format!("expected {what}, found `{spelling}`"));
                match nearest_name(spelling, self.tried.iter().copied()) {
                    Some(keyword) => error.with_help(format!("did you mean `{keyword}`?")),
                    None => error,
                }
            }
        }
    }

    /// Takes these words if they all come next.
    fn eat_all(&mut self, words: &[&'static str]) -> bool {
        words.iter().enumerate().all(|(skip, word)| self.is(skip, word)) && words.iter().all(|word| self.eat(word))
    }

    /// What follows the word, if that comes next.
    fn after<T>(&mut self, word: &'static str, parse: impl FnOnce(&mut Self) -> Parsed<T>) -> Parsed<Option<T>> {
        self.eat(word).then(|| parse(self)).transpose()
    }

    /// Refuses the next token by name if it starts one of these parts of EPL.
    fn refuse(&self, constructs: &[(&str, &str)]) -> Parsed<()> {
        match constructs.iter().find(|(word, _)| self.at(word)) {
            Some((_, what)) => Err(Diagnostic::unsupported(self.peek().span, what)),
            None => Ok(()),
        }
    }

    fn at_name(&self) -> bool {
        match self.peek().kind {
            Kind::Word => !RESERVED.iter().any(|word| self.at(word)),
            kind => kind == Kind::QuotedName,
        }
    }

    fn name(&mut self, what: &str) -> Parsed<Name> {
        if self.peek().kind == Kind::Word && !self.at_name() {
            let word = self.spelling(self.peek());
            return Err(self
                .expected(what)
                .with_help(format!("`{word}` is a keyword; as a name, write it in backticks")));
        }
        self.word(what)
    }

    /// The name of a stream that the statement reads.
    fn stream_name(&mut self) -> Parsed<Name> {
        let name = self.name("a stream's name")?;
        self.reads.push(name.clone());
        Ok(name)
    }

    /// A name in a place where no keyword can stand.
    fn word(&mut self, what: &str) -> Parsed<Name> {
        if !matches!(self.peek().kind, Kind::Word | Kind::QuotedName) {
            return Err(self.expected(what));
        }
        let token = self.bump();
        Ok(Name { text: self.spelling(token).trim_matches('`').to_owned(), span: token.span })
    }

    /// One or more, with commas between.
    fn list<T>(&mut self, mut one: impl FnMut(&mut Self) -> Parsed<T>) -> Parsed<Vec<T>> {
        let mut list = vec![one(self)?];
        while self.eat(",") {
            if list.len() == MAX_LIST {
                return Err(Diagnostic::error(self.peek().span, format!("a list may have at most {MAX_LIST} members")));
            }
            list.push(one(self)?);
        }
        Ok(list)
    }

    /// None or more, up to and with the closing bracket.
    fn list_until<T>(&mut self, close: &'static str, one: impl FnMut(&mut Self) -> Parsed<T>) -> Parsed<Vec<T>> {
        let list = if self.at(close) { Vec::new() } else { self.list(one)? };
        if self.eat(close) { Ok(list) } else { Err(self.expected(&format!("`,` or `{close}`"))) }
    }
}

/// Room for a pasted list of a fleet's ids.
const MAX_LIST: usize = 10_000;

/// Words that cannot be names, because they may follow an expression or a source.
const RESERVED: &[&str] = &[
    "and",
    "as",
    "between",
    "case",
    "create",
    "else",
    "end",
    "escape",
    "false",
    "from",
    "full",
    "group",
    "having",
    "in",
    "inner",
    "insert",
    "into",
    "is",
    "join",
    "left",
    "like",
    "limit",
    "match_recognize",
    "new",
    "not",
    "null",
    "on",
    "or",
    "order",
    "outer",
    "output",
    "regexp",
    "right",
    "select",
    "then",
    "true",
    "unidirectional",
    "when",
    "where",
];
