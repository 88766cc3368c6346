//! Prints the values of any column, as plain text or as canonical JSON.

use arrow_array::{
    Array, ArrowPrimitiveType, RecordBatch,
    cast::AsArray,
    types::{
        Date32Type, Decimal64Type, Decimal128Type, Float32Type, Float64Type, Int8Type, Int16Type, Int32Type, Int64Type,
        IntervalMonthDayNanoType,
    },
};
use arrow_buffer::NullBuffer;
use base64::Engine;

use super::{write_date, write_decimal, write_float, write_integer, write_timestamp};
use crate::{
    Field, HiveType, Schema,
    column::{self, BytesColumn},
};

type Write<'a> = Box<dyn Fn(&mut Vec<u8>, usize) + Send + Sync + 'a>;

/// How a value's plain text becomes JSON.
#[derive(Clone, Copy)]
enum Quoting {
    Never,
    /// `NaN` and the infinities are strings.
    UnlessFinite,
    Always,
    Escaped,
}

/// Prints one column's values. Binary is base64, and the plain text of a nested value is its JSON.
pub struct Printer<'a> {
    present: Option<NullBuffer>,
    write: Write<'a>,
    quoting: Quoting,
}

fn each<'a, T: ArrowPrimitiveType>(
    array: &'a dyn Array,
    write: impl Fn(&mut Vec<u8>, T::Native) + Send + Sync + 'a,
) -> Write<'a> {
    let values = &array.as_primitive::<T>().values()[..];
    Box::new(move |out, row| write(out, values[row]))
}

impl<'a> Printer<'a> {
    /// A printer for a column of this type.
    pub fn new(ty: &HiveType, array: &'a dyn Array) -> Self {
        let quoting = match ty {
            HiveType::Float | HiveType::Double => Quoting::UnlessFinite,
            _ if ty.is_text() => Quoting::Escaped,
            _ if ty.is_integer() || ty.is_nested() || *ty == HiveType::Boolean => Quoting::Never,
            _ => Quoting::Always,
        };
        Self { present: column::presence(array), write: writer(ty, array), quoting }
    }

    /// Whether a row is NULL.
    #[inline]
    pub fn is_null(&self, row: usize) -> bool {
        self.present.as_ref().is_some_and(|present| present.is_null(row))
    }

    /// Appends the plain text of a row that is not NULL.
    #[inline]
    pub fn write_text(&self, out: &mut Vec<u8>, row: usize) {
        (self.write)(out, row);
    }

    /// Appends a row as JSON.
    #[inline]
    pub fn write_json(&self, out: &mut Vec<u8>, row: usize) {
        match self.quoting {
            _ if self.is_null(row) => out.extend_from_slice(b"null"),
            Quoting::Never => self.write_text(out, row),
            Quoting::UnlessFinite => {
                let start = out.len();
                self.write_text(out, row);
                if !out[out.len() - 1].is_ascii_digit() {
                    out.insert(start, b'"');
                    out.push(b'"');
                }
            }
            Quoting::Always => {
                out.push(b'"');
                self.write_text(out, row);
                out.push(b'"');
            }
            Quoting::Escaped => quote_json(out, |out| self.write_text(out, row)),
        }
    }

    /// The plain text of a row, or `NULL`, for messages.
    pub fn show(&self, row: usize) -> String {
        if self.is_null(row) {
            return "NULL".to_owned();
        }
        let mut text = Vec::new();
        self.write_text(&mut text, row);
        String::from_utf8_lossy(&text).into_owned()
    }
}

fn writer<'a>(ty: &HiveType, array: &'a dyn Array) -> Write<'a> {
    match ty {
        HiveType::Void => Box::new(|_, _| ()),
        HiveType::Boolean => {
            let values = array.as_boolean();
            Box::new(move |out, row| out.extend_from_slice(if values.value(row) { b"true" } else { b"false" }))
        }
        HiveType::TinyInt => each::<Int8Type>(array, write_integer),
        HiveType::SmallInt => each::<Int16Type>(array, write_integer),
        HiveType::Int => each::<Int32Type>(array, write_integer),
        HiveType::BigInt => each::<Int64Type>(array, write_integer),
        HiveType::Float => each::<Float32Type>(array, write_float),
        HiveType::Double => each::<Float64Type>(array, write_float),
        &HiveType::Decimal { precision: ..=column::MAX_DECIMAL64_PRECISION, scale } => {
            each::<Decimal64Type>(array, move |out, value| write_decimal(out, value, scale))
        }
        &HiveType::Decimal { scale, .. } => {
            each::<Decimal128Type>(array, move |out, value| write_decimal(out, value, scale))
        }
        HiveType::String | HiveType::Varchar(_) | HiveType::Char(_) => {
            let values = BytesColumn::of(array);
            Box::new(move |out, row| out.extend_from_slice(values.value(row)))
        }
        HiveType::Binary => {
            let values = BytesColumn::of(array);
            Box::new(move |out, row| {
                out.extend(base64::prelude::BASE64_STANDARD.encode(values.value(row)).into_bytes())
            })
        }
        HiveType::Date => each::<Date32Type>(array, write_date),
        HiveType::Timestamp(_) | HiveType::TimestampLocalTz(_) => {
            each::<IntervalMonthDayNanoType>(array, |out, value| write_timestamp(out, value.into()))
        }
        HiveType::Array(element) => {
            let list = array.as_list::<i32>();
            let elements = Printer::new(element, list.values());
            sequence(list.value_offsets(), *b"[]", move |out, index| elements.write_json(out, index))
        }
        HiveType::Map(key, value) => {
            let map = array.as_map();
            let (keys, values) = (Printer::new(key, map.keys()), Printer::new(value, map.values()));
            sequence(map.value_offsets(), *b"{}", move |out, index| {
                quote_json(out, |out| keys.write_text(out, index));
                out.push(b':');
                values.write_json(out, index);
            })
        }
        HiveType::Struct(fields) => object(fields, array.as_struct().columns()),
        HiveType::Union(branches) => {
            let union = array.as_union();
            let branches: Vec<_> = (0..).zip(branches).map(|(tag, ty)| Printer::new(ty, union.child(tag))).collect();
            Box::new(move |out, row| {
                out.extend_from_slice(b"{\"tag\":");
                write_integer(out, union.type_id(row));
                out.extend_from_slice(b",\"value\":");
                branches[union.type_id(row) as usize].write_json(out, row);
                out.push(b'}');
            })
        }
    }
}

fn sequence<'a>(
    offsets: &'a [i32],
    brackets: [u8; 2],
    item: impl Fn(&mut Vec<u8>, usize) + Send + Sync + 'a,
) -> Write<'a> {
    Box::new(move |out, row| {
        out.push(brackets[0]);
        for index in offsets[row]..offsets[row + 1] {
            if index > offsets[row] {
                out.push(b',');
            }
            item(out, index as usize);
        }
        out.push(brackets[1]);
    })
}

fn object<'a>(fields: &[Field], columns: &'a [arrow_array::ArrayRef]) -> Write<'a> {
    let member = |(index, (field, column)): (usize, (&Field, &'a arrow_array::ArrayRef))| {
        let mut label = if index == 0 { Vec::new() } else { vec![b','] };
        write_json_string(&mut label, field.name.as_bytes());
        label.push(b':');
        (label, Printer::new(&field.ty, column))
    };
    let members: Vec<_> = fields.iter().zip(columns).enumerate().map(member).collect();
    Box::new(move |out, row| {
        out.push(b'{');
        for (label, printer) in &members {
            out.extend_from_slice(label);
            printer.write_json(out, row);
        }
        out.push(b'}');
    })
}

/// Appends a batch as canonical JSON Lines: one object a row.
pub fn json_lines(out: &mut Vec<u8>, schema: &Schema, batch: &RecordBatch) {
    let write = object(schema, batch.columns());
    for row in 0..batch.num_rows() {
        write(out, row);
        out.push(b'\n');
    }
}

/// Appends UTF-8 text as a JSON string.
pub fn write_json_string(out: &mut Vec<u8>, text: &[u8]) {
    quote_json(out, |out| out.extend_from_slice(text));
}

/// Makes a JSON string of what `write` appends. Most text needs no escapes, and then is not copied again.
#[inline]
fn quote_json(out: &mut Vec<u8>, write: impl FnOnce(&mut Vec<u8>)) {
    out.push(b'"');
    let start = out.len();
    write(out);
    if out[start..].iter().fold(false, |found, &byte| found | (byte < b' ') | (byte == b'"') | (byte == b'\\')) {
        for byte in out.split_off(start) {
            match byte {
                b'"' | b'\\' => out.extend_from_slice(&[b'\\', byte]),
                b'\n' => out.extend_from_slice(b"\\n"),
                b'\r' => out.extend_from_slice(b"\\r"),
                b'\t' => out.extend_from_slice(b"\\t"),
                ..b' ' => out.extend_from_slice(format!("\\u{byte:04x}").as_bytes()),
                _ => out.push(byte),
            }
        }
    }
    out.push(b'"');
}
