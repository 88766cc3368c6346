//! What a table's properties say about its text.

use hformat_core::{Error, HiveType, Properties, Result, Schema};

use crate::{Charset, Delimited};

pub(crate) const EXTEND_LEVELS: &str = "hive.serialization.extend.nesting.levels";
pub(crate) const EXTEND_MORE_LEVELS: &str = "hive.serialization.extend.additional.nesting.levels";

/// Separators, the escape and the null marker.
#[derive(Clone, Debug)]
pub(crate) struct Syntax {
    /// What separates the fields of a row. Empty for cells, which their container separates.
    pub delimiter: Vec<u8>,
    /// The separator of every level that Hive can have.
    pub separators: Vec<u8>,
    /// How many of them the table's properties let Hive use.
    pub levels: usize,
    pub escape: Option<u8>,
    /// `None` where no text means NULL.
    pub null: Option<Vec<u8>>,
    pub last_takes_rest: bool,
    pub charset: Charset,
    pub serde: Delimited,
}

/// A property that names a byte: by its signed code, or else as its first character.
fn byte_of(value: Option<&str>, default: u8) -> u8 {
    let Some(value) = value else { return default };
    value.parse::<i8>().map(|code| code as u8).unwrap_or(value.encode_utf16().next().map_or(default, |unit| unit as u8))
}

impl Syntax {
    pub(crate) fn new(serde: Delimited, properties: &Properties) -> Result<Self> {
        let field = properties.get("field.delim").or(properties.get("serialization.format"));
        let collection = properties.get("collection.delim").or(properties.get("colelction.delim"));
        let mut separators =
            vec![byte_of(field, 1), byte_of(collection, 2), byte_of(properties.get("mapkey.delim"), 3)];
        separators.extend([4..=8, 11..=11, 14..=26, 28..=31, 128..=255].into_iter().flatten());
        let delimiter = match (serde, properties.get("field.delim")) {
            (Delimited::LazySimple, _) => vec![separators[0]],
            (Delimited::Columnar, _) => Vec::new(),
            (Delimited::MultiDelimit, Some(text)) if !text.is_empty() => text.into(),
            _ => return Err(Error::usage("MultiDelimitSerDe has no default delimiter", "pass --delimiter")),
        };
        let charset = if serde == Delimited::Columnar { Charset::default() } else { Charset::of(properties)? };
        if serde == Delimited::LazySimple && !charset.is_utf8() && !delimiter.is_ascii() {
            let cause = "LazySimpleSerDe cannot find a delimiter that is not ASCII in text that it converts to UTF-8";
            return Err(Error::usage(cause, "use the SerDe multidelimit"));
        }
        let levels = match (properties.flag(EXTEND_MORE_LEVELS), properties.flag(EXTEND_LEVELS)) {
            (true, _) => separators.len(),
            (_, true) => 24,
            _ => 8,
        };
        Ok(Self {
            delimiter,
            separators,
            levels,
            escape: properties.get("escape.delim").map(|value| byte_of(Some(value), b'\\')),
            null: Some(properties.get("serialization.null.format").unwrap_or("\\N").into()),
            last_takes_rest: properties.flag("serialization.last.column.takes.rest"),
            charset,
            serde,
        })
    }

    #[inline(always)]
    pub(crate) fn is_null(&self, text: &[u8]) -> bool {
        // Markers are short, so a loop beats a call to memcmp.
        self.null.as_ref().is_some_and(|null| null.len() == text.len() && null.iter().eq(text))
    }

    /// Whether the text of NULL might also be read as a number or a date.
    pub(crate) fn null_has_digits(&self) -> bool {
        self.null.iter().flatten().any(u8::is_ascii_digit)
    }

    /// How many separators rows of this schema use.
    pub(crate) fn levels_of(&self, schema: &Schema) -> Result<usize> {
        fn depth(ty: &HiveType) -> usize {
            let own = usize::from(ty.is_nested()) + usize::from(matches!(ty, HiveType::Map(..)));
            own + ty.children().iter().map(|(_, child)| depth(child)).max().unwrap_or(0)
        }
        let levels = 1 + schema.iter().map(|field| depth(&field.ty)).max().unwrap_or(0);
        if levels > self.separators.len() {
            let cause = format!("the schema needs {levels} separators, and Hive's text has {}", self.separators.len());
            return Err(Error::schema(cause, "use a binary format"));
        }
        Ok(levels)
    }

    /// Where the first `separator` that is not escaped is.
    #[inline]
    pub(crate) fn find(&self, text: &[u8], separator: u8) -> Option<usize> {
        let Some(escape) = self.escape else { return memchr::memchr(separator, text) };
        let mut from = 0;
        loop {
            let at = from + memchr::memchr2(separator, escape, text.get(from..)?)?;
            if text[at] == separator {
                return Some(at);
            }
            from = at + 2;
        }
    }

    /// Where a row's first field ends, if another follows.
    pub(crate) fn find_delimiter(&self, text: &[u8]) -> Option<usize> {
        match self.delimiter[..] {
            [byte] if self.serde == Delimited::LazySimple => self.find(text, byte),
            _ => {
                memchr::memchr_iter(*self.delimiter.first()?, text).find(|&at| text[at..].starts_with(&self.delimiter))
            }
        }
    }
}
