//! Partition values, and the `key=value` folders that hold them.

use std::{fmt::Write, sync::Arc};

use arrow_array::{ArrayRef, StringArray};
use hformat_core::{
    Error, Field, Gate, HiveType, Result,
    adapt::cast,
    literal::{Printer, parse_date, quoted, write_date},
};

/// The value that stands for NULL in a folder's name.
pub const NULL_VALUE: &str = "__HIVE_DEFAULT_PARTITION__";
const LONGEST_NAME: usize = 255;

/// A key or value as a folder's name holds it.
pub fn escape(text: &str) -> String {
    let mut escaped = String::with_capacity(text.len());
    for c in text.chars() {
        if c.is_ascii_control() || "\"#%'*/:=?\\{[]^".contains(c) {
            _ = write!(escaped, "%{:02X}", c as u32);
        } else {
            escaped.push(c);
        }
    }
    escaped
}

/// Undoes [`escape`]. A `%` without two hexadecimal digits stays as it is.
///
/// Hive escapes only ASCII, but pyarrow and DuckDB also escape the bytes of UTF-8. Other bytes are Latin-1, as in Hive.
pub fn unescape(text: &str) -> String {
    let (mut bytes, mut rest) = (Vec::with_capacity(text.len()), text.as_bytes());
    while let [first, after @ ..] = rest {
        let digit = |at: usize| char::from(*after.get(at)?).to_digit(16);
        let code = digit(0).zip(digit(1)).filter(|_| *first == b'%');
        bytes.push(code.map_or(*first, |(high, low)| (high * 16 + low) as u8));
        rest = &after[if code.is_some() { 2 } else { 0 }..];
    }
    bytes.utf8_chunks().flat_map(|it| it.valid().chars().chain(it.invalid().iter().map(|&it| it.into()))).collect()
}

/// The key and value in a folder's name, if it is a partition's. The value `None` is NULL.
pub fn parse_folder(name: &str) -> Option<(String, Option<String>)> {
    let (key, value) = name.split_once('=').filter(|(key, _)| !key.is_empty())?;
    Some((unescape(key), parse_value(&unescape(value)).map(str::to_owned)))
}

/// An unescaped value, or `None` if it stands for NULL.
pub fn parse_value(text: &str) -> Option<&str> {
    Some(text).filter(|text| !text.is_empty() && *text != NULL_VALUE)
}

/// The name of a partition's folder. It is always one component of a path, and never `.` or `..`.
pub fn folder_name(key: &str, value: Option<&str>) -> Result<String> {
    let value = value.filter(|value| !value.is_empty()).unwrap_or(NULL_VALUE);
    let name = format!("{}={}", escape(key), escape(value));
    if name.len() > LONGEST_NAME {
        let error = Error::limit(
            format!("the length of the folder name for {}", quoted(value.as_bytes())),
            name.len(),
            LONGEST_NAME,
        );
        return Err(error.with_remedy("partition by a column of shorter values").in_column(key));
    }
    Ok(name)
}

/// Refuses a column that cannot name folders.
pub fn check_column(field: &Field) -> Result<()> {
    let cause = if field.ty.is_nested() || matches!(field.ty, HiveType::Binary | HiveType::Void) {
        format!("{} cannot be a partition's value", field.ty)
    } else if field.name.is_empty() || crate::names::is_hidden(&field.name) {
        "readers would take a folder that starts with this name for a hidden one".to_owned()
    } else {
        return Ok(());
    };
    Err(Error::usage(cause, "partition by another column").in_column(&field.name))
}

/// The type of a column with no declared one: bigint or date if every value prints back identically, else string.
pub fn infer_type<'a>(values: impl Iterator<Item = &'a str> + Clone) -> HiveType {
    let is_integer = |text: &str| text.parse::<i64>().is_ok_and(|number| number.to_string() == text);
    let is_date = |text: &str| {
        let mut printed = Vec::new();
        parse_date(text.as_bytes()).into_iter().for_each(|day| write_date(&mut printed, day));
        printed == text.as_bytes()
    };
    match values.clone().next() {
        Some(_) if values.clone().all(is_integer) => HiveType::BigInt,
        Some(_) if values.clone().all(is_date) => HiveType::Date,
        _ => HiveType::String,
    }
}

/// A folder's value as a column of one row. One that does not fit the type goes through the gate.
pub fn typed(value: Option<&str>, ty: &HiveType, gate: &mut Gate<'_>) -> Result<ArrayRef> {
    let text: ArrayRef = Arc::new(StringArray::from(vec![value]));
    cast(&text, &HiveType::String, ty, gate).map_err(Error::without_row)
}

/// The one spelling of a value that has several, such as the integer `01`.
pub fn canonical(value: Option<&str>, ty: &HiveType, gate: &mut Gate<'_>) -> Result<Option<String>> {
    let array = typed(value, ty, gate)?;
    Ok(text_of(&Printer::new(ty, &array), ty, 0))
}

/// A row's value as Hive spells it in a folder's name, before escaping.
pub fn text_of(printer: &Printer<'_>, ty: &HiveType, row: usize) -> Option<String> {
    let mut text = Vec::new();
    (!printer.is_null(row)).then(|| printer.write_text(&mut text, row))?;
    let text = String::from_utf8_lossy(&text);
    let has_padding = matches!(ty, HiveType::Decimal { scale: 1.., .. });
    Some(if has_padding { text.trim_end_matches('0').trim_end_matches('.') } else { &text }.to_owned())
}
