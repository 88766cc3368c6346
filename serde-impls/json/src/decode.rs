//! Parses JSON straight into columns.
//!
//! Of a repeated key the last value counts, as in Hive, but a pushed value cannot be taken back. So the first repeat
//! ends the attempt, and the batch is read again, carefully: each object's keys are listed before its values are read.

use std::hash::{BuildHasher, Hash};

use foldhash::{HashMap, fast::FixedState};
use hformat_core::{
    Error, HiveType, ReadOptions, Result,
    column::{ColumnBuilder as Column, ListBuilder},
    literal::{Rescaled, parse_decimal, parse_integer, quoted},
    time::{NANOS_PER_SECOND, Timestamp},
};
use jiter::{Jiter, JiterError, Peek};

use crate::{
    Dialect,
    plan::Node,
    scalar::{self, BECAME_NULL, Fate},
};

pub const UNKNOWN_KEY: Fate = "were under keys that the schema lacks, and were left out";

pub enum Stop {
    RepeatedKey,
    Syntax(JiterError),
    Failed(Error),
}

impl From<JiterError> for Stop {
    fn from(error: JiterError) -> Self {
        Self::Syntax(error)
    }
}

impl From<Error> for Stop {
    fn from(error: Error) -> Self {
        Self::Failed(error)
    }
}

/// What applies to every value.
pub struct Rules {
    pub dialect: Dialect,
    pub raw_binary: bool,
    pub options: ReadOptions,
}

pub struct Parser<'a> {
    pub rules: &'a Rules,
    pub text: &'a [u8],
    pub json: Jiter<'a>,
    pub careful: bool,
    /// Bad values that were let through. They are counted once the attempt has succeeded.
    pub fates: &'a mut Vec<(String, Fate)>,
}

pub fn jiter(text: &[u8]) -> Jiter<'_> {
    Jiter::new(text).with_allow_inf_nan()
}

pub fn is_valid(text: &[u8]) -> bool {
    let mut json = jiter(text);
    json.next_skip().is_ok() && json.finish().is_ok()
}

pub fn bad_value(options: &ReadOptions, node: &Node, text: &[u8]) -> (String, String) {
    let remedy =
        if options.schema.is_some() { "correct the value or its type in the schema" } else { "correct the value" };
    let hint = match node.ty {
        HiveType::Date | HiveType::Timestamp(_) => {
            " (dates are YYYY-MM-DD, and only a timestamp with local time zone takes an offset)"
        }
        HiveType::Binary => " (binary is base64)",
        _ if text.contains(&b',') && !node.ty.is_nested() => " (numbers have a decimal point and no separators)",
        _ => "",
    };
    (format!("{} does not fit {}{hint}", quoted(text), node.ty), remedy.to_owned())
}

impl<'a> Parser<'a> {
    fn within<'b>(&'b mut self, text: &'b [u8]) -> Parser<'b> {
        Parser { rules: self.rules, text, json: jiter(text), careful: self.careful, fates: self.fates }
    }

    fn admit(&mut self, node: &Node, fate: Fate, problem: impl FnOnce() -> (String, String)) -> Result<()> {
        if self.rules.options.bad_values == hformat_core::BadValues::Stop {
            return self.rules.options.bad_values(&node.path).admit(0, fate, problem);
        }
        self.fates.push((node.path.clone(), fate));
        Ok(())
    }

    fn reject(&mut self, node: &Node, fate: Fate, text: &[u8]) -> Result<()> {
        let options = &self.rules.options;
        self.admit(node, fate, || bad_value(options, node, text))
    }

    /// Passes over a value, and gives its text.
    fn raw(&mut self, peek: Peek) -> Result<&'a [u8], Stop> {
        let start = self.json.current_index();
        self.json.known_skip(peek)?;
        Ok(self.json.slice_to_current(start))
    }

    fn value(&mut self, peek: Peek, node: &Node, column: &mut Column) -> Result<(), Stop> {
        let openx = self.rules.dialect == Dialect::OpenX;
        match (peek, column) {
            (Peek::Null, column) => self.json.known_null().map(|()| column.push_null())?,
            (Peek::Object | Peek::Array, Column::Struct(out)) if peek == Peek::Object || openx => {
                let rows = out.children.first().map_or(0, Column::rows);
                self.members(peek, node, None, &mut out.children, rows)?;
                out.end_value();
            }
            (Peek::Object, Column::Map(out)) => self.entries(node, out)?,
            (Peek::Array, Column::Array(out)) => {
                let mut next = self.json.known_array()?;
                while let Some(peek) = next {
                    self.value(peek, &node.children[0], &mut out.children[0])?;
                    next = self.json.array_step()?;
                }
                out.end_value();
            }
            (_, column @ Column::Union(_)) => self.raw(peek).and_then(|raw| self.union(peek, raw, node, column))?,
            // OpenX takes an empty string for a missing collection, and a lone value for an array of one.
            (Peek::String, column)
                if openx && node.ty.is_nested() && self.text[self.json.current_index()..].starts_with(b"\"\"") =>
            {
                self.raw(peek).map(|_| column.push_null())?;
            }
            (_, Column::Array(out)) if openx => {
                self.value(peek, &node.children[0], &mut out.children[0]).map(|()| out.end_value())?
            }
            (Peek::String, Column::Bytes(out)) if self.rules.raw_binary => out.push(self.json.known_str()?.as_bytes()),
            (Peek::String, column) => {
                // Text with no escapes is taken as it is, and its UTF-8 is checked with the rest of the column.
                let raw = self.raw(peek)?;
                let mut json = jiter(raw);
                let text = if raw.contains(&b'\\') { json.known_str()?.as_bytes() } else { &raw[1..raw.len() - 1] };
                scalar::push(column, &node.ty, text).or_else(|fate| self.reject(node, fate, text))?;
            }
            (_, column) => {
                let raw = self.raw(peek)?;
                match (epoch_timestamp(raw, openx && matches!(column, Column::Timestamp(_))), column) {
                    (Some(timestamp), Column::Timestamp(out)) => out.push(timestamp.into()),
                    (_, column) => scalar::push(column, &node.ty, raw).or_else(|fate| self.reject(node, fate, raw))?,
                }
            }
        }
        Ok(())
    }

    /// For each key of the object that starts here, whether a later one has the same `identity`.
    fn superseded<K: Hash + Eq>(
        &mut self,
        node: &Node,
        identity: impl Fn(&[u8]) -> Option<K>,
    ) -> Result<Vec<bool>, Stop> {
        let (mut superseded, mut last) = (Vec::new(), HashMap::default());
        if !self.careful {
            return Ok(superseded);
        }
        let mut json = jiter(&self.text[self.json.current_index()..]);
        while let Some(key) = if superseded.is_empty() {
            json.next_object()?.map(str::as_bytes)
        } else {
            json.next_key()?.map(str::as_bytes)
        } {
            if let Some(earlier) = identity(key).and_then(|it| last.insert(it, superseded.len())) {
                superseded[earlier] = true;
                let problem = || (format!("the key {} is repeated", quoted(key)), "correct the data".to_owned());
                self.admit(node, "were under a repeated key and gave way to the last", problem)?;
            }
            superseded.push(false);
            json.next_skip()?;
        }
        Ok(superseded)
    }

    /// Reads an object, or for OpenX an array, as a struct's fields. Each of `columns` has `rows` values so far.
    /// `places` gives each field's column, if only some have one.
    pub fn members(
        &mut self,
        peek: Peek,
        node: &Node,
        places: Option<&[Option<usize>]>,
        columns: &mut [Column],
        rows: usize,
    ) -> Result<(), Stop> {
        let superseded =
            if peek == Peek::Object { self.superseded(node, |key| node.keys.find(key, 0))? } else { Vec::new() };
        let (mut likely, mut filled) = (0, 0);
        for position in 0.. {
            let field = match (peek, position) {
                (Peek::Object, 0) => self.json.next_object()?.map(str::as_bytes).map(|key| node.keys.find(key, likely)),
                (Peek::Object, _) => self.json.next_key()?.map(str::as_bytes).map(|key| node.keys.find(key, likely)),
                (_, 0) => self.json.known_array()?.map(|_| Some(0)),
                _ => self.json.array_step()?.map(|_| Some(position)),
            };
            let Some(field) = field else { break };
            let Some(field) = field.filter(|&field| field < node.children.len()) else {
                self.fates.push((node.path.clone(), UNKNOWN_KEY));
                self.json.next_skip()?;
                continue;
            };
            likely = field + 1;
            match places.map_or(Some(field), |places| places[field]).filter(|_| superseded.get(position) != Some(&true))
            {
                Some(place) if columns[place].rows() > rows => return Err(Stop::RepeatedKey),
                Some(place) => {
                    let peek = self.json.peek()?;
                    self.value(peek, &node.children[field], &mut columns[place])?;
                    filled += 1;
                }
                None => self.json.next_skip()?,
            }
        }
        if filled < columns.len() {
            columns.iter_mut().filter(|column| column.rows() == rows).for_each(Column::push_null);
        }
        Ok(())
    }

    fn entries(&mut self, node: &Node, out: &mut ListBuilder) -> Result<(), Stop> {
        let (superseded, key_node) = (self.superseded(node, |key| Some(key.to_vec()))?, &node.children[0]);
        let (mut hashes, mut text) = (Vec::new(), Vec::new());
        while let Some(key) = if hashes.is_empty() {
            self.json.next_object()?.map(str::as_bytes)
        } else {
            self.json.next_key()?.map(str::as_bytes)
        } {
            key.clone_into(&mut text);
            hashes.push(FixedState::default().hash_one(key));
            // A key may not be NULL, so one that is not text is tried out first.
            let fits = key_node.ty.is_text() || self.try_out(key_node, &text);
            if !fits {
                self.reject(key_node, "were map keys that did not fit their type, whose entries were dropped", &text)?;
            }
            if !fits || superseded.get(hashes.len() - 1) == Some(&true) {
                self.json.next_skip()?;
                continue;
            }
            self.cell(key_node, &text, &mut out.children[0])?;
            let peek = self.json.peek()?;
            self.value(peek, &node.children[1], &mut out.children[1])?;
        }
        hashes.sort_unstable();
        if !self.careful && hashes.windows(2).any(|pair| pair[0] == pair[1]) {
            return Err(Stop::RepeatedKey);
        }
        out.end_value();
        Ok(())
    }

    /// Reads a value's plain text, which for a nested type is JSON.
    pub fn cell(&mut self, node: &Node, text: &[u8], column: &mut Column) -> Result<(), Stop> {
        if !node.ty.is_nested() {
            return Ok(scalar::push(column, &node.ty, text).or_else(|fate| self.reject(node, fate, text))?);
        }
        if !is_valid(text) {
            column.push_null();
            return Ok(self.reject(node, BECAME_NULL, text)?);
        }
        self.within(text).whole(node, column)
    }

    fn whole(&mut self, node: &Node, column: &mut Column) -> Result<(), Stop> {
        let peek = self.json.peek()?;
        self.value(peek, node, column)
    }

    /// Whether plain text is a value of a node's type.
    fn try_out(&self, node: &Node, text: &[u8]) -> bool {
        let mut fates = Vec::new();
        let mut parser = Parser { rules: self.rules, text, json: jiter(text), careful: true, fates: &mut fates };
        let read = parser.cell(node, text, &mut Column::new(&node.ty, 0));
        read.is_ok() && fates.is_empty() && !(node.ty.is_nested() && text.trim_ascii() == b"null")
    }

    /// `{"tag":1,"value":V}` as hformat prints it, `{"1":V}` as Hive does, or for OpenX the first branch that fits.
    fn union(&mut self, peek: Peek, raw: &'a [u8], node: &Node, column: &mut Column) -> Result<(), Stop> {
        let chosen = if self.rules.dialect == Dialect::OpenX {
            let mut json = jiter(raw);
            let text = if peek == Peek::String { json.next_str()?.as_bytes() } else { raw };
            let fits = |branch: &Node| match (peek, &branch.ty) {
                (Peek::Array, ty) => matches!(ty, HiveType::Array(_)),
                (Peek::Object, ty) => matches!(ty, HiveType::Map(..) | HiveType::Struct(_)),
                (_, ty) => !ty.is_nested() && self.try_out(branch, text),
            };
            node.children.iter().position(fits).map(|tag| (tag, raw))
        } else {
            tagged(raw).filter(|(tag, _)| *tag < node.children.len())
        };
        let branch =
            if let Column::Union(out) = column { out.select(chosen.map_or(usize::MAX, |(tag, _)| tag)) } else { None };
        match chosen.zip(branch) {
            Some(((tag, value), branch)) => self.within(value).whole(&node.children[tag], branch),
            None => Ok(self.reject(node, BECAME_NULL, raw)?),
        }
    }
}

fn tagged(raw: &[u8]) -> Option<(usize, &[u8])> {
    let (mut json, mut members) = (jiter(raw), Vec::new());
    while let Some(key) = if members.is_empty() {
        json.next_object().map(|key| key.map(str::as_bytes))
    } else {
        json.next_key().map(|key| key.map(str::as_bytes))
    }
    .ok()?
    {
        let (key, start) = (key.to_vec(), json.current_index());
        json.next_skip().ok()?;
        members.push((key, json.slice_to_current(start).trim_ascii()));
    }
    members.sort_unstable();
    let (tag, value) = match &members[..] {
        [(tag, value)] => (&tag[..], *value),
        [(first, tag), (second, value)] if first == b"tag" && second == b"value" => (*tag, *value),
        _ => return None,
    };
    Some((parse_integer(tag)?.try_into().ok()?, value))
}

/// OpenX reads a number as seconds since 1970, or as milliseconds if it is an integer of 13 digits or more.
fn epoch_timestamp(number: &[u8], wanted: bool) -> Option<Timestamp> {
    let scale = if number.len() >= 13 && !number.contains(&b'.') { 6 } else { 9 };
    let Rescaled::Exact(nanos) = wanted.then(|| parse_decimal(number, 27, scale))?? else { return None };
    let second = i128::from(NANOS_PER_SECOND);
    Timestamp::from_seconds(nanos.div_euclid(second).try_into().ok()?, nanos.rem_euclid(second) as i64)
}
