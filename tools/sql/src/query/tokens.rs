//! A query's text as sqlparser's tokens, read with the same strings, names and comments as Hive's DDL.

use datafusion::sql::sqlparser::{
    keywords::Keyword,
    parser::{Parser, ParserError},
    tokenizer::{Location, Span, Token, TokenWithSpan},
};
use hformat::{Error, Result};
use hformat_table::Scanner;

use super::{Query, dialect::HiveQl};

/// Parentheses and subqueries, one inside another.
const MOST_NESTING: usize = 500;

const MARKS: [(&str, Token); 26] = [
    ("<=>", Token::Spaceship),
    ("<=", Token::LtEq),
    (">=", Token::GtEq),
    ("<>", Token::Neq),
    ("!=", Token::Neq),
    ("==", Token::Eq),
    ("||", Token::StringConcat),
    ("=", Token::Eq),
    ("<", Token::Lt),
    (">", Token::Gt),
    ("+", Token::Plus),
    ("-", Token::Minus),
    ("*", Token::Mul),
    ("/", Token::Div),
    ("%", Token::Mod),
    ("&", Token::Ampersand),
    ("|", Token::Pipe),
    ("^", Token::Caret),
    ("~", Token::Tilde),
    ("!", Token::ExclamationMark),
    ("(", Token::LParen),
    (")", Token::RParen),
    ("[", Token::LBracket),
    ("]", Token::RBracket),
    (",", Token::Comma),
    (".", Token::Period),
];

/// Words that start what Hive has and hformat lacks, and that sqlparser would not name or would misread.
const REFUSED: [&str; 6] = [
    "LATERAL VIEW",
    "SELECT TRANSFORM",
    "UNIQUEJOIN",
    "GROUPING__ID",
    "INPUT__FILE__NAME",
    "BLOCK__OFFSET__INSIDE__FILE",
];

#[derive(Clone)]
pub(crate) struct Tokens(Vec<TokenWithSpan>);

/// The length of the number that a text starts with, with its suffix. It is 0 for a name that starts with digits.
fn number_length(text: &str) -> usize {
    let digits = |from: usize| from + text.bytes().skip(from).take_while(u8::is_ascii_digit).count();
    let mut end = digits(0);
    if text[end..].starts_with('.') {
        end = digits(end + 1);
    }
    if !text[..end].bytes().any(|byte| byte.is_ascii_digit()) {
        return 0;
    } else if text[end..].starts_with(['e', 'E']) {
        let start = end + 1 + usize::from(text[end + 1..].starts_with(['+', '-']));
        end = if digits(start) > start { digits(start) } else { end };
    }
    let suffix = text[end..].split(|c: char| !c.is_alphanumeric() && c != '_').next().unwrap_or_default();
    if ["", "y", "s", "l", "d", "bd"].iter().any(|it| suffix.eq_ignore_ascii_case(it)) { end + suffix.len() } else { 0 }
}

fn token(scanner: &mut Scanner<'_>, previous: Option<&Token>) -> Result<Token> {
    let rest = scanner.rest();
    if let Some(words) = REFUSED.iter().find(|words| { *scanner }.keywords(words)) {
        return Err(crate::statement::unsupported(words));
    } else if scanner.at_string() {
        return scanner.string().map(Token::SingleQuotedString);
    } else if rest.starts_with('`') {
        return Ok(Token::make_word(&scanner.name()?.to_lowercase(), Some('`')));
    }
    let is_name = |token: &Token| matches!(token, Token::Word(word) if word.keyword == Keyword::NoKeyword);
    let is_field = rest.starts_with('.')
        && previous.is_some_and(|it| is_name(it) || [Token::RParen, Token::RBracket].contains(it));
    let (length, token) = match (number_length(rest), MARKS.iter().find(|(mark, _)| rest.starts_with(mark))) {
        (length @ 1.., _) if !is_field => (length, Token::Number(rest[..length].to_lowercase(), false)),
        (_, Some((mark, token))) => (mark.len(), token.clone()),
        _ => match { *scanner }.word() {
            "" => return Err(scanner.expected("a name, a value or an operator")),
            word => (word.len(), Token::make_word(&word.to_lowercase(), None)),
        },
    };
    scanner.advance(length);
    Ok(token)
}

impl Tokens {
    /// Reads up to the end of `text`, which the scanner is in, or up to an `INSERT`.
    pub(crate) fn read(scanner: &mut Scanner<'_>, text: &str) -> Result<Self> {
        let (mut tokens, mut place, mut counted) = (Vec::<TokenWithSpan>::new(), Location::new(1, 1), 0);
        while scanner.peek().is_some() && !{ *scanner }.keywords("INSERT") {
            let start = text.len() - scanner.rest().len();
            for passed in text[std::mem::replace(&mut counted, start)..start].chars() {
                place = if passed == '\n' {
                    Location::new(place.line + 1, 1)
                } else {
                    Location::new(place.line, place.column + 1)
                };
            }
            let token = token(scanner, tokens.last().map(|it| &it.token))?;
            tokens.push(TokenWithSpan::new(token, Span::new(place, place)));
        }
        Ok(Self(tokens))
    }

    pub(crate) fn then(mut self, more: Self) -> Self {
        self.0.extend(more.0);
        self
    }

    pub(crate) fn parse(self) -> Result<Query> {
        let mut parser = Parser::new(&HiveQl).with_recursion_limit(MOST_NESTING).with_tokens_with_locations(self.0);
        let query = parser.parse_query().and_then(|query| match parser.peek_token() {
            next if next.token == Token::EOF => Ok(*query),
            next => parser.expected("the end of the query", next),
        });
        query.map_err(|error| match error {
            ParserError::RecursionLimitExceeded => {
                Error::limit("the query's nesting", "deeper", MOST_NESTING).with_remedy("write it as several queries")
            }
            ParserError::ParserError(text) | ParserError::TokenizerError(text) => {
                let (cause, place) = text.rsplit_once(" at Line: ").unwrap_or((&text, ""));
                let error = Error::usage(
                    cause
                        .replace("Expected:", "expected")
                        .replace("found: EOF", "found the end")
                        .replace("found:", "found"),
                    "correct the query",
                );
                if place.is_empty() {
                    error
                } else {
                    error.within(format!("line {}", place.replace("Column:", "column")))
                }
            }
        })
    }
}
