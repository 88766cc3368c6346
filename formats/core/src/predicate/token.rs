//! The words of a filter.

use std::ops::Range;

use crate::{Error, Result};

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Token<'a> {
    /// A keyword or a name.
    Word(&'a str),
    /// A name in backticks.
    Name(String),
    Number(&'a str),
    Text(String),
    Symbol(&'static str),
    End,
}

const SYMBOLS: [&str; 15] = ["<=>", "<=", ">=", "<>", "!=", "==", "=", "<", ">", "(", ")", ",", ".", "-", "+"];

/// Adds the filter to an error, with `span` underlined.
pub(super) fn point_at(error: Error, text: &str, span: Range<usize>) -> Error {
    const CONTEXT: usize = 36;
    let visible = |text: &str| text.chars().map(|c| if c.is_control() { ' ' } else { c }).collect::<Vec<char>>();
    let (before, rest) = (visible(&text[..span.start]), visible(&text[span.start..]));
    let before = &before[before.len().saturating_sub(CONTEXT)..];
    let line: String = before.iter().chain(rest.iter().take(CONTEXT)).collect();
    let marks = "^".repeat(text[span].chars().count().clamp(1, CONTEXT));
    let remedy = format!("{}\n  {line}\n  {}{marks}", error.remedy().unwrap_or_default(), " ".repeat(before.len()));
    error.within("in the filter").with_remedy(remedy)
}

/// The contents and length of the quoted text that starts `text`. A doubled quote is one quote.
fn quoted(text: &str, quote: char) -> Option<(String, usize)> {
    let (mut contents, mut chars) = (String::new(), text.char_indices().skip(1).peekable());
    loop {
        match chars.next()? {
            (at, c) if c == quote && chars.next_if(|(_, next)| *next == quote).is_none() => {
                return Some((contents, at + 1));
            }
            (_, '\\') if quote != '`' => match chars.next()?.1 {
                'n' => contents.push('\n'),
                'r' => contents.push('\r'),
                't' => contents.push('\t'),
                '0' => contents.push('\0'),
                // As in Hive, these keep their backslash for LIKE.
                wildcard @ ('%' | '_') => contents.extend(['\\', wildcard]),
                other => contents.push(other),
            },
            (_, c) => contents.push(c),
        }
    }
}

fn is_word(c: char) -> bool {
    c.is_alphanumeric() || c == '_' || c == '$'
}

fn number(text: &str) -> (Token<'_>, usize) {
    let continues =
        |&(at, c): &(usize, char)| is_word(c) || c == '.' || "+-".contains(c) && text[..at].ends_with(['e', 'E']);
    let len = text.char_indices().find(|it| !continues(it)).map_or(text.len(), |(at, _)| at);
    // Hive's type suffixes change nothing here: a literal takes its column's type.
    let suffixes = ["BD", "bd", "L", "l", "S", "s", "Y", "y", "D", "d", "F", "f"];
    let digits = suffixes.iter().find_map(|suffix| text[..len].strip_suffix(suffix)).unwrap_or(&text[..len]);
    (Token::Number(digits), len)
}

/// The tokens of a filter with their places, the last being [`Token::End`].
pub(super) fn tokenize(text: &str) -> Result<Vec<(Token<'_>, Range<usize>)>> {
    let (mut tokens, mut rest) = (Vec::new(), text.trim_start());
    while let Some(first) = rest.chars().next() {
        let start = text.len() - rest.len();
        let fail = |cause: &str, remedy| point_at(Error::usage(cause, remedy), text, start..start + first.len_utf8());
        let (token, len) = if matches!(first, '\'' | '"' | '`') {
            let (contents, len) = quoted(rest, first).ok_or_else(|| fail("this quote is never closed", "close it"))?;
            (if first == '`' { Token::Name(contents) } else { Token::Text(contents) }, len)
        } else if rest.strip_prefix('.').unwrap_or(rest).starts_with(|c: char| c.is_ascii_digit()) {
            number(rest)
        } else if is_word(first) {
            let len = rest.find(|c| !is_word(c)).unwrap_or(rest.len());
            (Token::Word(&rest[..len]), len)
        } else {
            let symbol = SYMBOLS.into_iter().find(|symbol| rest.starts_with(symbol));
            let remedy = "use comparisons, AND, OR, NOT, IN, BETWEEN, IS NULL and LIKE, with plain quotes";
            symbol
                .map(|it| (Token::Symbol(it), it.len()))
                .ok_or_else(|| fail("this sign means nothing here", remedy))?
        };
        tokens.push((token, start..start + len));
        rest = rest[len..].trim_start();
    }
    tokens.push((Token::End, text.len()..text.len()));
    Ok(tokens)
}
