//! The common Writables as columns.

use arrow_array::ArrayRef;
use hformat_core::{
    Error, HiveType, Result,
    column::{ColumnBuilder, Values},
    serde::cell_bytes,
};
use hformat_hadoop::vint;

use crate::frame::Writables;

pub(crate) const TEXT: &str = "org.apache.hadoop.io.Text";
pub(crate) const BYTES: &str = "org.apache.hadoop.io.BytesWritable";

/// A Writable class.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Writable {
    /// UTF-8 after its vint length.
    Text,
    /// Bytes after their `i32` length.
    Bytes,
    /// A big-endian value, or nothing for void.
    Fixed(HiveType),
    Vint(HiveType),
    /// Any other class, whose bytes are given as they are.
    Unknown,
}

impl Writable {
    pub(crate) fn of(class: &str) -> Self {
        let packages = ["io.", "hive.serde2.io.", "hive.ql.io.", "hbase.io."];
        let name = packages.iter().find_map(|package| class.strip_prefix("org.apache.hadoop.")?.strip_prefix(package));
        match name.unwrap_or_default() {
            "Text" => Self::Text,
            "BytesWritable" | "HiveKey" | "ImmutableBytesWritable" => Self::Bytes,
            "NullWritable" => Self::Fixed(HiveType::Void),
            "BooleanWritable" => Self::Fixed(HiveType::Boolean),
            "ByteWritable" => Self::Fixed(HiveType::TinyInt),
            "ShortWritable" => Self::Fixed(HiveType::SmallInt),
            "IntWritable" => Self::Fixed(HiveType::Int),
            "LongWritable" => Self::Fixed(HiveType::BigInt),
            "FloatWritable" => Self::Fixed(HiveType::Float),
            "DoubleWritable" => Self::Fixed(HiveType::Double),
            "VIntWritable" => Self::Vint(HiveType::Int),
            "VLongWritable" => Self::Vint(HiveType::BigInt),
            _ => Self::Unknown,
        }
    }

    pub(crate) fn hive_type(&self) -> HiveType {
        match self {
            Self::Text => HiveType::String,
            Self::Bytes | Self::Unknown => HiveType::Binary,
            Self::Fixed(ty) | Self::Vint(ty) => ty.clone(),
        }
    }

    /// Narrows each span to what follows its length.
    pub(crate) fn strip_lengths(&self, writables: &mut Writables) -> Result<()> {
        for (row, span) in writables.spans.iter_mut().enumerate() {
            let bytes = cell_bytes(&writables.data, span).unwrap_or_default();
            let prefix = match self {
                Self::Text => vint::read(bytes),
                Self::Bytes => bytes.first_chunk().map(|length| (i32::from_be_bytes(*length).into(), 4)),
                _ => return Ok(()),
            };
            let (_, size) =
                prefix.filter(|&(length, size)| length == (bytes.len() - size) as i64).ok_or_else(|| misfit(row))?;
            span.start += size as u32;
        }
        Ok(())
    }

    pub(crate) fn column(&self, mut writables: Writables) -> Result<ArrayRef> {
        fn fill<T: Default>(out: &mut Values<T>, all: &Writables, decode: impl Fn(&[u8]) -> Option<T>) -> Result<()> {
            all.records()
                .iter()
                .enumerate()
                .try_for_each(|(row, it)| decode(it).map(|it| out.push(it)).ok_or_else(|| misfit(row)))
        }
        fn fixed<const N: usize, T>(convert: fn([u8; N]) -> T) -> impl Fn(&[u8]) -> Option<T> {
            move |bytes| bytes.try_into().ok().map(convert)
        }
        let whole_vint = |bytes: &[u8]| vint::read(bytes).filter(|&(_, size)| size == bytes.len()).map(|it| it.0);
        self.strip_lengths(&mut writables)?;
        let (ty, all, is_vint) = (self.hive_type(), &writables, matches!(self, Self::Vint(_)));
        let mut builder = ColumnBuilder::new(&ty, all.spans.len());
        match &mut builder {
            ColumnBuilder::Int(out) if is_vint => fill(out, all, |bytes| whole_vint(bytes)?.try_into().ok())?,
            ColumnBuilder::BigInt(out) if is_vint => fill(out, all, whole_vint)?,
            ColumnBuilder::Boolean(out) => fill(out, all, fixed(|[byte]| byte != 0))?,
            ColumnBuilder::TinyInt(out) => fill(out, all, fixed(i8::from_be_bytes))?,
            ColumnBuilder::SmallInt(out) => fill(out, all, fixed(i16::from_be_bytes))?,
            ColumnBuilder::Int(out) => fill(out, all, fixed(i32::from_be_bytes))?,
            ColumnBuilder::BigInt(out) => fill(out, all, fixed(i64::from_be_bytes))?,
            ColumnBuilder::Float(out) => fill(out, all, fixed(f32::from_be_bytes))?,
            ColumnBuilder::Double(out) => fill(out, all, fixed(f64::from_be_bytes))?,
            ColumnBuilder::Bytes(out) => all.records().iter().for_each(|bytes| out.push(bytes)),
            void => all.spans.iter().for_each(|_| void.push_null()),
        }
        builder.finish(&ty)
    }
}

fn misfit(row: usize) -> Error {
    Error::corrupt("a key or value does not have the size that its class gives it").at_row(row)
}
