//! HiveQL's words, names and strings.

use std::fmt::Write;

use hformat_core::{Error, HiveType, Result, after_blanks};

/// Resolves the escapes of a HiveQL string, given without its quotes: `\t`, `\001`, `\u0001` and the like.
///
/// An unknown escape gives the character itself, except that `\%` and `\_` keep their backslash.
pub fn unescape(text: &str) -> String {
    // `\u` escapes are UTF-16 units, and two of them may make one character.
    let mut units: Vec<u16> = Vec::with_capacity(text.len());
    let mut rest = text;
    while let Some((before, after)) = rest.split_once('\\') {
        units.extend(before.encode_utf16());
        let number = |digits: Option<&str>, radix| {
            digits.filter(|it| !it.starts_with('+')).and_then(|it| u16::from_str_radix(it, radix).ok())
        };
        let (unit, length) = if let Some(unit) = number(after.strip_prefix('u').and_then(|it| it.get(..4)), 16) {
            (unit, 5)
        } else if let Some(unit @ ..128) = number(after.get(..3), 8) {
            (unit, 3)
        } else {
            match after.bytes().next() {
                Some(b'0') => (0, 1),
                Some(b'b') => (8, 1),
                Some(b't') => (9, 1),
                Some(b'n') => (10, 1),
                Some(b'r') => (13, 1),
                Some(b'Z') => (26, 1),
                Some(b'%' | b'_') | None => (b'\\'.into(), 0),
                Some(byte @ ..128) => (byte.into(), 1),
                Some(_) => {
                    rest = after;
                    continue;
                }
            }
        };
        units.push(unit);
        rest = &after[length..];
    }
    units.extend(rest.encode_utf16());
    String::from_utf16_lossy(&units)
}

/// A HiveQL string that reads back as `text`, whatever it holds.
pub fn quote_string(text: &str) -> String {
    let mut quoted = String::from("'");
    let mut previous = '\0';
    for character in text.chars() {
        match character {
            '\'' | '\\' => quoted.extend(['\\', character]),
            '\t' => quoted.push_str("\\t"),
            '\n' => quoted.push_str("\\n"),
            '\r' => quoted.push_str("\\r"),
            // Hive's shells end a statement at any semicolon, and put variables in place of `${name}`.
            ';' => quoted.push_str("\\073"),
            '{' if previous == '$' => quoted.push_str("\\173"),
            _ if character.is_ascii_control() => _ = write!(quoted, "\\{:03o}", character as u32),
            _ if character.is_control() => _ = write!(quoted, "\\u{:04x}", character as u32),
            _ => quoted.push(character),
        }
        previous = character;
    }
    quoted + "'"
}

/// A place in a statement.
#[derive(Clone, Copy)]
pub struct Scanner<'a> {
    text: &'a str,
    rest: &'a str,
}

impl<'a> Scanner<'a> {
    /// The start of a text.
    pub fn new(text: &'a str) -> Self {
        Self { text, rest: text }
    }

    /// The text from here on.
    pub fn rest(&self) -> &'a str {
        self.rest
    }

    /// Moves past so many bytes of the [`Self::rest`].
    pub fn advance(&mut self, bytes: usize) {
        self.rest = &self.rest[bytes..];
    }

    /// Puts this place in front of an error's cause.
    pub fn locate(&self, error: Error) -> Error {
        let before = &self.text[..self.text.len() - self.rest.len()];
        let column = before.rsplit('\n').next().unwrap_or_default().chars().count() + 1;
        error.within(format!("line {}, column {column}", before.matches('\n').count() + 1))
    }

    /// An error that says what comes next instead of `what`.
    pub fn expected(&mut self, what: &str) -> Error {
        self.skip_blank();
        let found = match self.rest.lines().next().unwrap_or("").chars().take(24).collect::<String>() {
            found if found.is_empty() => "the end".to_owned(),
            found => format!("`{}`", found.replace(char::is_control, " ")),
        };
        let remedy = match self.rest.starts_with(['‘', '’', '“', '”']) {
            true => "replace the curly quotes with plain ones",
            false => "correct the statement, or use what SHOW CREATE TABLE prints",
        };
        Error::schema(format!("expected {what}, found {found}"), remedy)
    }

    fn skip_blank(&mut self) {
        self.rest = after_blanks(self.rest);
    }

    /// The next character that is not blank or in a comment.
    pub fn peek(&mut self) -> Option<char> {
        self.skip_blank();
        self.rest.chars().next()
    }

    /// Moves past this mark, if it is next.
    pub fn take(&mut self, mark: char) -> bool {
        self.skip_blank();
        self.rest.strip_prefix(mark).map(|rest| self.rest = rest).is_some()
    }

    /// The same, or an error.
    pub fn require(&mut self, mark: char) -> Result<()> {
        if self.take(mark) { Ok(()) } else { Err(self.expected(&format!("`{mark}`"))) }
    }

    /// A run of letters, digits and underscores, which may be empty.
    pub fn word(&mut self) -> &'a str {
        self.skip_blank();
        let end = self.rest.find(|c: char| !c.is_alphanumeric() && c != '_').unwrap_or(self.rest.len());
        let (word, rest) = self.rest.split_at(end);
        self.rest = rest;
        word
    }

    /// Moves past these words, given with spaces between them, if all are next.
    pub fn keywords(&mut self, words: &str) -> bool {
        self.skip_blank();
        let mut ahead = *self;
        let found = words.split(' ').all(|word| ahead.word().eq_ignore_ascii_case(word));
        if found {
            *self = ahead;
        }
        found
    }

    /// The same, or an error.
    pub fn require_keywords(&mut self, words: &str) -> Result<()> {
        if self.keywords(words) { Ok(()) } else { Err(self.expected(words)) }
    }

    /// A name, bare or in backticks.
    pub fn name(&mut self) -> Result<String> {
        if !self.take('`') {
            let word = self.word();
            return if word.is_empty() { Err(self.expected("a name")) } else { Ok(word.to_owned()) };
        }
        let (name, rest) = hformat_core::unquote_name(self.rest).ok_or_else(|| self.expected("a closing backtick"))?;
        self.rest = rest;
        Ok(name)
    }

    /// A table's database, if it is named, and its own name.
    pub fn table_name(&mut self) -> Result<(Option<String>, String)> {
        let (mut database, mut name) = (None, self.name()?);
        while self.take('.') {
            database = Some(std::mem::replace(&mut name, self.name()?));
        }
        // Hive 2 prints both inside one pair of backticks.
        Ok(match name.split_once('.') {
            Some((first, last)) if database.is_none() => (Some(first.to_owned()), last.to_owned()),
            _ => (database, name),
        })
    }

    /// A string or a name.
    pub fn text(&mut self) -> Result<String> {
        if self.at_string() { self.string() } else { self.name() }
    }

    /// Keys and their values, in parentheses.
    pub fn properties(&mut self) -> Result<Vec<(String, String)>> {
        self.list(|scanner| {
            let key = scanner.text()?;
            if !scanner.at_string() {
                scanner.require('=')?;
            }
            Ok((key, scanner.text()?))
        })
    }

    /// Whether a string is next.
    pub fn at_string(&mut self) -> bool {
        matches!(self.peek(), Some('\'' | '"'))
    }

    /// A string. Several in a row make one.
    pub fn string(&mut self) -> Result<String> {
        if !self.at_string() {
            return Err(self.expected("a quoted string"));
        }
        let mut string = String::new();
        while self.at_string() {
            let (bytes, mut end) = (self.rest.as_bytes(), 1);
            while end < bytes.len() && bytes[end] != bytes[0] {
                end += 1 + usize::from(bytes[end] == b'\\');
            }
            if end >= bytes.len() {
                return Err(Error::schema("this string never ends", "close it, and write a backslash in it as `\\\\`"));
            }
            string += &unescape(&self.rest[1..end]);
            self.rest = &self.rest[end + 1..];
        }
        Ok(string)
    }

    /// A type.
    pub fn hive_type(&mut self) -> Result<HiveType> {
        HiveType::parse_prefix(&mut self.rest)
    }

    /// Items with commas between them, in parentheses.
    pub fn list<T>(&mut self, mut item: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        self.require('(')?;
        let mut items = Vec::new();
        while !self.take(')') {
            if !items.is_empty() && !self.take(',') {
                return Err(self.expected("`,` or `)`"));
            }
            items.push(item(self)?);
        }
        Ok(items)
    }

    /// Moves past one word, name, string or mark, or past all that a pair of parentheses holds.
    pub fn skip_item(&mut self) -> Result<()> {
        let mut depth = 0_usize;
        loop {
            match self.peek() {
                None => return Err(self.expected("`)`")),
                Some('\'' | '"') => _ = self.string()?,
                Some('`') => _ = self.name()?,
                Some(mark) if self.word().is_empty() => {
                    depth = (depth + usize::from(mark == '(')).saturating_sub((mark == ')').into());
                    self.take(mark);
                }
                Some(_) => (),
            }
            if depth == 0 {
                return Ok(());
            }
        }
    }
}
