//! `serialization.encoding`. Hive converts a whole record to UTF-8 before it looks for delimiters.

use std::borrow::Cow;

use encoding_rs::{Encoding, UTF_8, mem};
use hformat_core::{
    Error, Gate, Properties, ReadOptions, Result,
    literal::quoted,
    serde::{Cells, Records},
};

/// The character set of a table's text.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Charset {
    /// Not converted, and checked only column by column.
    #[default]
    Utf8,
    /// US-ASCII, which encoding_rs takes for windows-1252.
    Ascii,
    /// ISO-8859-1, which encoding_rs takes for windows-1252.
    Latin1,
    /// Any other.
    Other(&'static Encoding),
}

impl Charset {
    /// The one that the properties name.
    pub fn of(properties: &Properties) -> Result<Self> {
        let Some(name) = properties.get("serialization.encoding") else { return Ok(Self::Utf8) };
        let label = name.trim().to_ascii_lowercase().replace('_', "-");
        Ok(match (label.replace('-', "").as_str(), Encoding::for_label(label.as_bytes())) {
            ("usascii" | "ascii", _) => Self::Ascii,
            ("iso88591" | "88591" | "latin1" | "l1", _) => Self::Latin1,
            (_, Some(encoding)) if encoding == UTF_8 => Self::Utf8,
            (_, Some(encoding)) if encoding.is_ascii_compatible() => Self::Other(encoding),
            _ => {
                let cause = format!("Hive's text cannot be in the encoding `{name}`");
                let remedy = "use one such as UTF-8, ISO-8859-1, windows-1252 or GBK; convert UTF-16 with iconv first";
                return Err(Error::usage(cause, remedy));
            }
        })
    }

    /// Whether text needs no converting.
    pub fn is_utf8(self) -> bool {
        self == Self::Utf8
    }

    fn name(self) -> &'static str {
        match self {
            Self::Utf8 => "UTF-8",
            Self::Ascii => "US-ASCII",
            Self::Latin1 => "ISO-8859-1",
            Self::Other(encoding) => encoding.name(),
        }
    }

    /// The text, and whether any of it was not valid.
    fn decode(self, bytes: &[u8]) -> (Cow<'_, str>, bool) {
        match self {
            Self::Utf8 => UTF_8.decode_without_bom_handling(bytes),
            Self::Ascii => {
                (mem::decode_latin1(bytes).replace(|c: char| !c.is_ascii(), "\u{FFFD}").into(), !bytes.is_ascii())
            }
            Self::Latin1 => (mem::decode_latin1(bytes), false),
            Self::Other(encoding) => encoding.decode_without_bom_handling(bytes),
        }
    }

    /// Gives `read` the records in UTF-8. Bytes that are not valid here are bad values.
    pub fn with_utf8<T>(
        self,
        records: Records<'_>,
        options: &ReadOptions,
        read: impl FnOnce(Records<'_>) -> Result<T>,
    ) -> Result<T> {
        if self.is_utf8() || records.iter().all(<[u8]>::is_ascii) {
            return read(records);
        }
        let (mut gate, mut stored) = (options.bad_values(""), records.iter());
        let converted = Cells::build(records.spans.len(), None, |out, row| {
            let record = stored.next().unwrap_or_default();
            let (text, invalid) = self.decode(record);
            if invalid {
                gate.admit(row, "had bytes that are not valid in their encoding, which became U+FFFD", || {
                    (format!("{} is not valid {}", quoted(record), self.name()), "correct --encoding".into())
                })?;
            }
            out.extend_from_slice(text.as_bytes());
            Ok(())
        })?;
        read(Records { data: &converted.data, spans: &converted.cells })
    }

    /// UTF-8 text in this character set, if it reads back the same.
    fn encode(self, text: &str) -> Option<Cow<'_, [u8]>> {
        match self {
            Self::Utf8 => Some(text.as_bytes().into()),
            Self::Ascii => text.is_ascii().then(|| text.as_bytes().into()),
            Self::Latin1 => mem::is_str_latin1(text).then(|| mem::encode_latin1_lossy(text)),
            Self::Other(encoding) => Some(encoding.encode(text).0).filter(|bytes| self.decode(bytes).0 == text),
        }
    }

    /// A value, still in UTF-8, with `?` for each character that this set lacks. Those are losses.
    pub fn restrict<'a>(self, value: &'a [u8], row: usize, gate: &mut Gate<'_>) -> Result<Cow<'a, [u8]>> {
        if self.is_utf8() || value.is_ascii() {
            return Ok(value.into());
        }
        let text = String::from_utf8_lossy(value);
        if self.encode(&text).is_some() {
            return Ok(value.into());
        }
        gate.admit(row, "had characters that their encoding lacks, which became ?", || {
            (format!("{} cannot be written in {}", quoted(value), self.name()), "write UTF-8".into())
        })?;
        Ok(text.replace(|c: char| self.encode(c.encode_utf8(&mut [0; 4])).is_none(), "?").into_bytes().into())
    }

    /// Converts the record that starts at `start` from UTF-8, once [`Self::restrict`] has seen its values.
    #[inline]
    pub fn convert_end(self, out: &mut Vec<u8>, start: usize) -> Result<()> {
        if !self.is_utf8() && !out[start..].is_ascii() {
            let record = out.split_off(start);
            out.extend_from_slice(&str::from_utf8(&record).ok().and_then(|text| self.encode(text)).ok_or_else(
                || Error::usage(format!("the table's separators cannot be written in {}", self.name()), "write UTF-8"),
            )?);
        }
        Ok(())
    }
}
