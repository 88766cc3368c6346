//! Parses types and column lists as HiveQL and the metastore spell them.

use std::{collections::HashSet, str::FromStr};

use super::{Field, HiveType, MAX_NESTING, Schema};
use crate::{Error, Result, did_you_mean};

const KINDS: [&str; 19] = [
    "void",
    "boolean",
    "tinyint",
    "smallint",
    "int",
    "bigint",
    "float",
    "double",
    "decimal",
    "string",
    "varchar",
    "char",
    "binary",
    "date",
    "timestamp",
    "array",
    "map",
    "struct",
    "uniontype",
];

/// SQL text without the spaces and comments at its start.
pub fn after_blanks(mut text: &str) -> &str {
    loop {
        text = text.trim_start();
        text = if let Some(comment) = text.strip_prefix("--") {
            comment.split_once('\n').map_or("", |(_, rest)| rest)
        } else if let Some((_, rest)) = text.strip_prefix("/*").and_then(|comment| comment.split_once("*/")) {
            rest
        } else {
            return text;
        };
    }
}

struct Parser<'a> {
    rest: &'a str,
}

impl<'a> Parser<'a> {
    fn skip_blank(&mut self) {
        self.rest = after_blanks(self.rest);
    }

    fn expected(&self, what: &str) -> Error {
        let found = match self.rest.lines().next().unwrap_or("").chars().take(24).collect::<String>() {
            found if found.is_empty() => "the end".to_owned(),
            found => format!("`{found}`"),
        };
        Error::schema(format!("expected {what}, found {found}"), "write columns like `id INT, tags ARRAY<STRING>`")
    }

    fn take(&mut self, mark: char) -> bool {
        self.skip_blank();
        self.rest.strip_prefix(mark).map(|rest| self.rest = rest).is_some()
    }

    fn require(&mut self, mark: char) -> Result<()> {
        if self.take(mark) { Ok(()) } else { Err(self.expected(&format!("`{mark}`"))) }
    }

    fn word_of(&mut self, is_part: impl Fn(char) -> bool) -> &'a str {
        self.skip_blank();
        let (word, rest) = self.rest.split_at(self.rest.find(|c| !is_part(c)).unwrap_or(self.rest.len()));
        self.rest = rest;
        word
    }

    fn word(&mut self) -> &'a str {
        self.word_of(|c| c.is_alphanumeric() || c == '_')
    }

    fn keywords(&mut self, words: &[&str]) -> bool {
        let before = self.rest;
        let found = words.iter().all(|word| self.word().eq_ignore_ascii_case(word));
        if !found {
            self.rest = before;
        }
        found
    }

    fn number(&mut self) -> Result<u32> {
        self.word_of(|c| c.is_ascii_digit()).parse().map_err(|_| self.expected("a number"))
    }

    fn name(&mut self) -> Result<String> {
        if !self.take('`') {
            let name = self.word_of(|c| !c.is_whitespace() && !":,<>()`'\"".contains(c));
            return if name.is_empty() { Err(self.expected("a name")) } else { Ok(name.to_owned()) };
        }
        let (name, rest) = super::unquote_name(self.rest).ok_or_else(|| self.expected("a closing backtick"))?;
        self.rest = rest;
        Ok(name)
    }

    fn skip_comment_clause(&mut self) -> Result<()> {
        if !self.keywords(&["comment"]) {
            return Ok(());
        }
        let quote = ['\'', '"'].into_iter().find(|&quote| self.take(quote)).ok_or_else(|| self.expected("a quote"))?;
        let mut characters = self.rest.chars();
        while let Some(character) = characters.next() {
            if character == quote {
                self.rest = characters.as_str();
                return Ok(());
            } else if character == '\\' {
                characters.next();
            }
        }
        Err(self.expected("a closing quote"))
    }

    fn fields(&mut self, depth: usize) -> Result<Vec<Field>> {
        let (mut fields, mut seen) = (Vec::new(), HashSet::new());
        loop {
            let name = self.name()?;
            if !seen.insert(name.clone()) {
                return Err(Error::schema(format!("the name `{name}` is used twice"), "rename one of them"));
            }
            self.take(':');
            let ty = self.hive_type(depth).map_err(|error| error.in_column(&name))?;
            self.skip_comment_clause()?;
            fields.push(Field { name, ty });
            if !self.take(',') {
                return Ok(fields);
            }
        }
    }

    fn length(&mut self, kind: &str, most: u32) -> Result<u32> {
        self.require('(')
            .map_err(|error| error.with_remedy(format!("give a length, as in {kind}(20), or use string")))?;
        let length = self.number()?;
        self.require(')')?;
        if !(1..=most).contains(&length) {
            return Err(Error::schema(format!("there is no {kind}({length})"), format!("use 1 to {most}, or string")));
        }
        Ok(length)
    }

    fn decimal(&mut self) -> Result<HiveType> {
        let (mut precision, mut scale) = (10, 0);
        if self.take('(') {
            precision = self.number()?;
            if self.take(',') {
                scale = self.number()?;
            }
            self.require(')')?;
        }
        HiveType::decimal(precision.into(), scale.into())
    }

    fn nested(&mut self, kind: &str, depth: usize) -> Result<HiveType> {
        if depth > MAX_NESTING {
            return Err(Error::limit("the nesting of types", depth, MAX_NESTING));
        }
        self.require('<')?;
        let ty = match kind {
            "array" => HiveType::Array(self.hive_type(depth)?.into()),
            "map" => {
                let key = self.hive_type(depth)?;
                self.require(',')?;
                HiveType::Map(key.into(), self.hive_type(depth)?.into())
            }
            "struct" if self.rest.trim_start().starts_with('>') => HiveType::Struct(Vec::new()),
            "struct" => HiveType::Struct(self.fields(depth)?),
            _ => {
                let mut branches = vec![self.hive_type(depth)?];
                while self.take(',') {
                    branches.push(self.hive_type(depth)?);
                }
                HiveType::Union(branches)
            }
        };
        self.require('>')?;
        Ok(ty)
    }

    fn hive_type(&mut self, depth: usize) -> Result<HiveType> {
        let word = self.word();
        Ok(match word.to_ascii_lowercase().as_str() {
            "void" => HiveType::Void,
            "boolean" => HiveType::Boolean,
            "tinyint" => HiveType::TinyInt,
            "smallint" => HiveType::SmallInt,
            "int" | "integer" => HiveType::Int,
            "bigint" => HiveType::BigInt,
            "float" | "real" => HiveType::Float,
            "double" => {
                self.keywords(&["precision"]);
                HiveType::Double
            }
            "decimal" | "numeric" | "dec" => self.decimal()?,
            "string" => HiveType::String,
            "varchar" => HiveType::Varchar(self.length("varchar", 65535)?),
            "char" => HiveType::Char(self.length("char", 255)?),
            "binary" => HiveType::Binary,
            "date" => HiveType::Date,
            "timestamp" if !self.keywords(&["with", "local", "time", "zone"]) => HiveType::Timestamp(None),
            "timestamp" | "timestamplocaltz" => HiveType::TimestampLocalTz(None),
            kind @ ("array" | "map" | "struct" | "uniontype") => self.nested(kind, depth + 1)?,
            "" => return Err(self.expected("a type")),
            _ => return Err(Error::schema(format!("unknown type `{word}`"), did_you_mean(word, KINDS))),
        })
    }

    fn end(&mut self) -> Result<()> {
        self.skip_blank();
        if self.rest.is_empty() { Ok(()) } else { Err(self.expected("a comma or the end")) }
    }
}

impl HiveType {
    /// Parses the type at the start of `text` and moves `text` past it, or to the place of the error.
    pub fn parse_prefix(text: &mut &str) -> Result<Self> {
        let mut parser = Parser { rest: text };
        let parsed = parser.hive_type(0);
        *text = parser.rest;
        parsed
    }
}

impl FromStr for HiveType {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let mut parser = Parser { rest: text };
        let ty = parser.hive_type(0)?;
        parser.end().map(|()| ty)
    }
}

impl FromStr for Schema {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let mut parser = Parser { rest: text };
        let closing = if parser.keywords(&["struct"]) && parser.take('<') {
            Some('>')
        } else {
            parser.rest = text;
            parser.take('(').then_some(')')
        };
        let fields = parser.fields(0)?;
        closing.map_or(Ok(()), |mark| parser.require(mark))?;
        parser.end().map(|()| fields.into())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn typed_spellings_print_as_hive_prints_them() {
        let cases = [
            ("id INTEGER, Tags Array < STRING >", "struct<id:int,Tags:array<string>>"),
            ("(a DOUBLE PRECISION COMMENT 'it\\'s, ok', -- why\n b numeric)", "struct<a:double,b:decimal(10,0)>"),
            (
                "struct<`a``b c`:map<int,uniontype<date,struct<>>>>",
                "struct<`a``b c`:map<int,uniontype<date,struct<>>>>",
            ),
            (
                "t TIMESTAMP WITH LOCAL TIME ZONE, struct char(2)",
                "struct<t:timestamp with local time zone,struct:char(2)>",
            ),
        ];
        for (typed, printed) in cases {
            assert_eq!(typed.parse::<Schema>().unwrap().to_string(), printed);
        }
    }

    #[test]
    fn mistakes_are_named() {
        let deep = format!("a {}int", "array<".repeat(100_000));
        let cases = [
            ("a strng", "column `a`: unknown type `strng`; did you mean `string`?"),
            ("a decimal(39,2)", "no decimal(39,2)"),
            ("a varchar", "varchar(20)"),
            ("a int b int", "expected a comma or the end, found `b int`"),
            ("a int, a int", "used twice"),
            (&deep, "past the limit of 256"),
        ];
        for (text, message) in cases {
            let error = text.parse::<Schema>().unwrap_err().to_string();
            assert!(error.contains(message), "{error}");
        }
    }
}
