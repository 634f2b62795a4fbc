use logos::{FilterResult, Lexer, Logos};

use crate::{FileId, Span};

#[derive(Clone, Copy, Debug)]
pub struct Token {
    pub kind: Kind,
    pub span: Span,
}

/// Keywords are `Word`s: EPL ignores their case, and lets most of them name a field.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Logos)]
#[logos(skip r"[ \t\r\n\f\u{a0}\u{feff}]+")]
#[logos(skip(r"//[^\r\n]*", allow_greedy = true))]
pub enum Kind {
    #[regex(r"[\p{L}_][\p{L}\p{N}_$]*")]
    Word,
    #[regex(r"`[^`\r\n]+`")]
    QuotedName,
    #[regex(r"([0-9]+(\.[0-9]+)?|\.[0-9]+)([eE][+-]?[0-9]+)?")]
    #[regex(r"0[xX][0-9a-fA-F]+")]
    Number,
    #[regex(r#"'([^'\\\r\n]|\\.)*'|"([^"\\\r\n]|\\.)*""#)]
    String,
    #[regex(r"[-+*/%(),;:.#=<>\[\]{}@?&|^]|<=|>=|<>|!=|\|\||=>|->")]
    Symbol,
    #[token("/*", skip_comment)]
    OpenComment,
    /// A character that starts no token, or a string with no end.
    Invalid,
    End,
}

/// Always ends with `Kind::End`.
pub fn tokenize(file: FileId, text: &str) -> Vec<Token> {
    let mut tokens: Vec<_> = Kind::lexer(text)
        .spanned()
        .map(|(kind, range)| Token {
            kind: kind.unwrap_or(Kind::Invalid),
            span: Span { file, start: text.floor_char_boundary(range.start), end: text.ceil_char_boundary(range.end) },
        })
        .collect();
    let end = tokens.last().map_or(0, |token| token.span.end);
    tokens.push(Token { kind: Kind::End, span: Span { file, start: end, end } });
    tokens
}

fn skip_comment(lexer: &mut Lexer<'_, Kind>) -> FilterResult<(), ()> {
    let end = lexer.remainder().find("*/");
    lexer.bump(end.map_or(lexer.remainder().len(), |end| end + 2));
    if end.is_some() { FilterResult::Skip } else { FilterResult::Emit(()) }
}
