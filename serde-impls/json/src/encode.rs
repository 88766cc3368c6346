//! Writes rows as JSON objects, in core's canonical form but for what each SerDe would read otherwise.

use arrow_array::RecordBatch;
use hformat_core::{
    Error, ErrorKind, Field, HiveType, Result, Schema, WriteOptions,
    column::{self, BytesColumn},
    serde::Serializer,
};

use crate::{Dialect, print_rows};

pub struct JsonWriter {
    /// With keys for names, and strings for raw binaries.
    printed: Schema,
    /// The columns that have raw binaries in them.
    raw: Vec<usize>,
    schema: Schema,
}

fn printed_fields(fields: &[Field], dialect: Dialect, raw_binary: bool, options: &WriteOptions) -> Result<Vec<Field>> {
    let field = |field: &Field| {
        let ty = printed_type(&field.ty, dialect, raw_binary, options).map_err(|error| error.in_column(&field.name))?;
        Ok(Field::new(dialect.mapped_key(&field.name, &options.properties).unwrap_or(&field.name), ty))
    };
    fields.iter().map(field).collect()
}

fn printed_type(ty: &HiveType, dialect: Dialect, raw_binary: bool, options: &WriteOptions) -> Result<HiveType> {
    let inner = |ty| printed_type(ty, dialect, raw_binary, options).map(Box::new);
    Ok(match ty {
        HiveType::Binary if raw_binary => HiveType::String,
        HiveType::Array(element) => HiveType::Array(inner(element)?),
        HiveType::Map(key, value) if !key.is_nested() => HiveType::Map(key.clone(), inner(value)?),
        HiveType::Struct(fields) => HiveType::Struct(printed_fields(fields, dialect, raw_binary, options)?),
        HiveType::Map(..) | HiveType::Union(_) => {
            let cause = format!("the JSON SerDes cannot read back {ty}");
            return Err(Error::new(ErrorKind::Loss, cause).with_remedy("write ORC, or JSON Lines with --to jsonl"));
        }
        other => other.clone(),
    })
}

/// Checks that the binaries in a column, other than map keys, can stand in JSON strings.
fn check_raw(ty: &HiveType, array: &arrow_array::ArrayRef) -> Result<()> {
    match ty {
        HiveType::Binary => {
            let column = BytesColumn::of(array);
            let bad = (0..column.rows()).find(|&row| column.get(row).is_some_and(|it| str::from_utf8(it).is_err()));
            let error =
                || Error::new(ErrorKind::Loss, "the binary value is not UTF-8, so it cannot be a raw JSON string");
            bad.map_or(Ok(()), |row| Err(error().with_remedy("set json.binary.format=base64").at_row(row)))
        }
        HiveType::Array(item) | HiveType::Map(_, item) => {
            let (offsets, children) = column::entries(array);
            check_raw(item, &children[children.len() - 1]).map_err(|error| error.in_list(&offsets))
        }
        HiveType::Struct(fields) => {
            let children = arrow_array::cast::AsArray::as_struct(array).columns();
            fields.iter().zip(children).try_for_each(|(field, child)| check_raw(&field.ty, child))
        }
        _ => Ok(()),
    }
}

impl JsonWriter {
    pub fn new(dialect: Dialect, schema: &Schema, options: &WriteOptions) -> Result<Self> {
        let raw_binary = dialect.has_raw_binary(&options.properties)?;
        let raw =
            (0..schema.len()).filter(|&at| raw_binary && schema[at].ty.any(&|ty| *ty == HiveType::Binary)).collect();
        Ok(Self { printed: printed_fields(schema, dialect, raw_binary, options)?.into(), raw, schema: schema.clone() })
    }
}

impl Serializer for JsonWriter {
    fn serialize(&self, batch: &RecordBatch, data: &mut Vec<u8>, ends: &mut Vec<usize>) -> Result<()> {
        for &at in &self.raw {
            check_raw(&self.schema[at].ty, batch.column(at)).map_err(|error| error.in_column(&self.schema[at].name))?;
        }
        print_rows(&self.printed, batch, b"", data, ends)
    }
}
