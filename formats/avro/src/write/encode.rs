//! Binds columns to an Avro schema, and writes their rows.

use arrow_array::{Array, ArrayRef, ArrowPrimitiveType, cast::AsArray, types::*};
use arrow_buffer::{BooleanBuffer, NullBuffer, OffsetBuffer, ScalarBuffer};
use hformat_core::{
    Error, ErrorKind, Field, HiveType, Result, WriteOptions,
    column::{self, BytesBuilder, BytesColumn},
    literal::{Printer, quoted},
    plain::{Clock, decimal_bytes},
};

use crate::{
    binary::{write_bytes, write_long},
    schema::{Record, TimestampKind, Type},
};

/// A column, ready to be written a row at a time.
pub struct Bound {
    present: Option<NullBuffer>,
    /// The indexes, as they are stored, of the union's branches for NULL and for a value.
    null_index: Option<u8>,
    value_index: Option<u8>,
    values: Values,
}

#[repr(u8)]
enum Values {
    Null,
    Boolean(BooleanBuffer),
    Int(ScalarBuffer<i32>),
    Long(ScalarBuffer<i64>),
    Float(ScalarBuffer<f32>),
    Double(ScalarBuffer<f64>),
    /// With the size of a fixed.
    Decimal(ScalarBuffer<i128>, Option<usize>),
    Bytes {
        offsets: OffsetBuffer<i32>,
        data: ScalarBuffer<u8>,
        keys: Option<ScalarBuffer<i32>>,
        fixed: bool,
    },
    /// An array's items, or a map's keys and values.
    Items(OffsetBuffer<i32>, Vec<Bound>),
    Record(Vec<Bound>),
    /// The tags, and each tag's index in the Avro union and values.
    Union(ScalarBuffer<i8>, Vec<(i64, Values)>),
}

pub struct Binder<'a> {
    pub options: &'a WriteOptions,
    pub plain: &'a Clock,
    /// For wall clocks that are stored as instants.
    pub zoned: &'a Clock,
}

fn widened<A: ArrowPrimitiveType<Native: Into<i32>>>(array: &dyn Array) -> Values {
    Values::Int(array.as_primitive::<A>().values().iter().map(|&value| value.into()).collect())
}

fn unfit(cause: impl std::fmt::Display, row: usize) -> Error {
    Error::new(ErrorKind::Loss, cause).with_remedy("correct the data or the table's Avro schema").at_row(row)
}

fn mismatch(ty: &HiveType, avro: &str) -> Error {
    Error::schema(format!("the table's Avro schema has {avro} where the rows have {ty}"), "make the two agree")
}

fn bytes(array: &ArrayRef, fixed: bool) -> Values {
    let dictionary = array.as_dictionary_opt::<Int32Type>();
    let entries = dictionary.map_or(array, |dictionary| dictionary.values());
    let (offsets, data) = match entries.as_string_opt::<i32>() {
        Some(text) => (text.offsets(), text.values()),
        None => (entries.as_binary::<i32>().offsets(), entries.as_binary::<i32>().values()),
    };
    Values::Bytes {
        offsets: offsets.clone(),
        data: data.clone().into(),
        keys: dictionary.map(|it| it.keys().values().clone()),
        fixed,
    }
}

impl Binder<'_> {
    /// `used` has the rows that will be written, if not all: those outside NULL structs and other branches.
    pub fn members(
        &self,
        record: &Record,
        fields: &[Field],
        arrays: &[ArrayRef],
        used: Option<&NullBuffer>,
        path: &str,
    ) -> Result<Vec<Bound>> {
        if record.fields.len() != fields.len() {
            return Err(mismatch(&HiveType::Struct(fields.to_vec()), &format!("{} fields", record.fields.len())));
        }
        let member = |((avro, field), array): ((&crate::schema::Field, &Field), _)| {
            let path = if path.is_empty() { field.name.clone() } else { format!("{path}.{}", field.name) };
            if !avro.name.eq_ignore_ascii_case(&field.name)
                && let Some(other) = fields.iter().find(|it| it.name == avro.name)
            {
                return Err(mismatch(&field.ty, &format!("`{}`", other.name)).in_column(&path));
            }
            self.bind(&avro.ty, &field.ty, array, used, &path).map_err(|error| error.in_column(&path))
        };
        record.fields.iter().zip(fields).zip(arrays).map(member).collect()
    }

    fn bind(
        &self,
        avro: &Type,
        ty: &HiveType,
        array: &ArrayRef,
        used: Option<&NullBuffer>,
        path: &str,
    ) -> Result<Bound> {
        let (branches, mut present) = (avro.branches(), column::presence(array));
        let all = if let Type::Union(all) = avro { &all[..] } else { &[] };
        let stored = |index: usize| {
            u8::try_from(2 * index)
                .ok()
                .filter(|byte| *byte < 0x80)
                .ok_or_else(|| mismatch(ty, "a null after 64 branches"))
        };
        let null_index = all.iter().position(|branch| matches!(branch, Type::Null)).map(stored).transpose()?;
        let (value_index, values) = match (ty, &branches[..]) {
            (HiveType::Void, _) => (None, Values::Null),
            (HiveType::Union(types), _) if types.len() == branches.len() => {
                (None, self.union(&branches, types, array, &mut present, path)?)
            }
            (_, [(index, only)]) => {
                ((!all.is_empty()).then(|| stored(*index)).transpose()?, self.values(only, ty, array, path)?)
            }
            _ => return Err(mismatch(ty, avro.kind())),
        };
        if let Some(present) = present.as_ref().filter(|_| null_index.is_none() && !matches!(avro, Type::Null))
            && let Some(row) = (!present.inner()).set_indices().find(|&row| used.is_none_or(|used| used.is_valid(row)))
        {
            return Err(unfit("the value is NULL, which the table's Avro schema does not allow", row));
        }
        Ok(Bound { present, null_index, value_index, values })
    }

    /// Avro has no tagged NULL, so those leave `present`.
    fn union(
        &self,
        branches: &[(usize, &Type)],
        types: &[HiveType],
        array: &ArrayRef,
        present: &mut Option<NullBuffer>,
        path: &str,
    ) -> Result<Values> {
        let (union, mut gate) = (array.as_union(), self.options.losses(path));
        let has_value = |row: usize| {
            union.child(union.type_id(row)).is_valid(row)
                && usize::try_from(union.type_id(row)).is_ok_and(|tag| tag < types.len())
        };
        let valued = NullBuffer::new(BooleanBuffer::collect_bool(union.len(), has_value));
        for row in
            (!valued.inner()).set_indices().filter(|&row| present.as_ref().is_none_or(|present| present.is_valid(row)))
        {
            let problem =
                || ("Avro cannot hold a union that has a tag and a NULL value".to_owned(), "write ORC".to_owned());
            gate.admit(row, "were tagged NULLs and lost their tags", problem)?;
        }
        *present = Some(valued);
        let branch = |(tag, ((index, avro), ty)): (i8, (&(usize, &Type), _))| {
            Ok((*index as i64, self.values(avro, ty, union.child(tag), path)?))
        };
        Ok(Values::Union(
            union.type_ids().clone(),
            (0..).zip(branches.iter().zip(types)).map(branch).collect::<Result<_>>()?,
        ))
    }

    fn values(&self, avro: &Type, ty: &HiveType, array: &ArrayRef, path: &str) -> Result<Values> {
        let gate = &mut self.options.losses(path);
        Ok(match (avro, ty) {
            (Type::Boolean, HiveType::Boolean) => Values::Boolean(array.as_boolean().values().clone()),
            (Type::Int | Type::Long, HiveType::TinyInt) => widened::<Int8Type>(array),
            (Type::Int | Type::Long, HiveType::SmallInt) => widened::<Int16Type>(array),
            (Type::Int | Type::Long, HiveType::Int) => Values::Int(array.as_primitive::<Int32Type>().values().clone()),
            (Type::Long, HiveType::BigInt) => Values::Long(array.as_primitive::<Int64Type>().values().clone()),
            (Type::Float, HiveType::Float) => Values::Float(array.as_primitive::<Float32Type>().values().clone()),
            (Type::Double, HiveType::Double) => Values::Double(array.as_primitive::<Float64Type>().values().clone()),
            (Type::Date, HiveType::Date) => Values::Int(self.plain.store_dates(array, gate)?.into()),
            (&Type::Timestamp(unit, kind), HiveType::Timestamp(_) | HiveType::TimestampLocalTz(_)) => {
                let shifted = kind != TimestampKind::Local && matches!(ty, HiveType::Timestamp(_));
                Values::Long(if shifted { self.zoned } else { self.plain }.store_counts(array, unit, gate)?.into())
            }
            (&Type::Decimal { precision, scale, size }, &HiveType::Decimal { precision: digits, scale: decimals })
                if digits <= precision
                    && decimals == scale
                    && size.is_none_or(|size| (decimal_bytes(10_i128.pow(digits.into()) - 1)..=64).contains(&size)) =>
            {
                Values::Decimal(column::unscaled(array), size)
            }
            (Type::String(_), _) if ty.is_text() => bytes(array, false),
            (Type::Bytes(size), HiveType::Binary) => {
                let column = BytesColumn::of(array);
                let is_wrong = |size: usize, row: usize| column.get(row).is_some_and(|value| value.len() != size);
                match size.and_then(|size| (0..array.len()).find(|&row| is_wrong(size, row))) {
                    Some(row) => return Err(unfit("the value does not have the size of its fixed type", row)),
                    None => bytes(array, size.is_some()),
                }
            }
            (Type::Enum(known), _) if ty.is_text() => {
                let column = BytesColumn::of(array);
                let index = |row: usize| {
                    let Some(value) = column.get(row) else { return Ok(0) };
                    let index = known.symbols.iter().position(|symbol| symbol.as_bytes() == value);
                    index
                        .map(|index| index as i32)
                        .ok_or_else(|| unfit(format!("{} is not a symbol of its enum", quoted(value)), row))
                };
                Values::Int((0..array.len()).map(index).collect::<Result<_>>()?)
            }
            (Type::Array(avro), HiveType::Array(item)) | (Type::Map(avro), HiveType::Map(_, item)) => {
                let (offsets, children) = column::entries(array);
                let item = self
                    .bind(avro, item, &children[children.len() - 1], None, path)
                    .map_err(|error| error.in_list(&offsets))?;
                let keys = if let HiveType::Map(key, _) = ty { Some(map_keys(key, &children[0])?) } else { None };
                Values::Items(offsets, keys.into_iter().chain([item]).collect())
            }
            (Type::Record(record), HiveType::Struct(fields)) => {
                Values::Record(self.members(record, fields, array.as_struct().columns(), array.nulls(), path)?)
            }
            _ => return Err(mismatch(ty, avro.kind())),
        })
    }
}

fn map_keys(ty: &HiveType, keys: &ArrayRef) -> Result<Bound> {
    let mut text = keys.clone();
    if !ty.is_text() {
        let (printer, mut builder) = (Printer::new(ty, keys), BytesBuilder::with_capacity(keys.len()));
        for row in 0..keys.len() {
            printer.write_text(&mut builder.data, row);
            builder.end_value();
        }
        text = builder.finish()?;
    }
    Ok(Bound { present: None, null_index: None, value_index: None, values: bytes(&text, false) })
}

/// Appends one row of each column.
pub fn write_record(members: &[Bound], row: usize, out: &mut Vec<u8>) {
    for member in members {
        let is_null = member.present.as_ref().is_some_and(|present| present.is_null(row));
        if let Some(index) = if is_null { member.null_index } else { member.value_index } {
            out.push(index);
        }
        if !is_null {
            member.values.write(row, out);
        }
    }
}

impl Values {
    #[inline(always)]
    fn write(&self, row: usize, out: &mut Vec<u8>) {
        match self {
            Self::Null => (),
            Self::Boolean(values) => out.push(values.value(row).into()),
            Self::Int(values) => write_long(out, values[row].into()),
            Self::Long(values) => write_long(out, values[row]),
            Self::Float(values) => out.extend_from_slice(&values[row].to_le_bytes()),
            Self::Double(values) => out.extend_from_slice(&values[row].to_le_bytes()),
            Self::Decimal(values, size) => {
                let (value, len) = (values[row], decimal_bytes(values[row]));
                match size {
                    Some(size) => out.resize(out.len() + size - len, (value >> 127) as u8),
                    None => out.push(2 * len as u8),
                }
                let end = out.len() + len;
                out.extend_from_slice(&(value << (128 - 8 * len)).to_be_bytes());
                out.truncate(end);
            }
            Self::Bytes { offsets, data, keys, fixed } => {
                let entry = keys.as_ref().map_or(row, |keys| keys[row] as usize);
                let value = &data[offsets[entry] as usize..offsets[entry + 1] as usize];
                if *fixed { out.extend_from_slice(value) } else { write_bytes(out, value) }
            }
            Self::Items(offsets, parts) => {
                let items = offsets[row] as usize..offsets[row + 1] as usize;
                if !items.is_empty() {
                    write_long(out, items.len() as i64);
                }
                items.for_each(|item| write_record(parts, item, out));
                out.push(0);
            }
            Self::Record(members) => write_record(members, row, out),
            Self::Union(tags, branches) => write_branch(&branches[tags[row] as usize], row, out),
        }
    }
}

fn write_branch((index, values): &(i64, Values), row: usize, out: &mut Vec<u8>) {
    write_long(out, *index);
    values.write(row, out);
}
