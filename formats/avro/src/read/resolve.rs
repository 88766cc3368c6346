//! Schema resolution: plans how values of the writer's schema become columns of the reader's.

use std::collections::HashMap;

use hformat_core::{Error, HiveType, Result, plain::Clock, time::Calendar};
use serde_json::Value;

use super::decode::{Member, Step};
use crate::{
    binary::{write_bytes, write_long},
    schema::{Field, Record, Type},
};

pub struct Resolver<'a> {
    pub calendar: Calendar,
    /// The clock of instants that are read as wall clocks.
    pub zoned: &'a dyn Fn() -> Result<Clock>,
}

/// How well a writer's type suits one of the reader's: lower is better.
fn distance(writer: &Type, reader: &Type) -> Option<u8> {
    use Type::*;
    Some(match (writer, reader) {
        (Record(writer), Record(reader)) => {
            u8::from(!writer.names.first().is_some_and(|name| reader.names.contains(name)))
        }
        (Bytes(writer), Bytes(reader)) => u8::from(writer != reader),
        (Enum(writer), Enum(reader)) => u8::from(writer.symbols != reader.symbols),
        _ if writer.kind() == reader.kind() => 0,
        (Int, Date) | (Date, Int) | (Long, Timestamp(..)) | (Timestamp(..), Long) => 1,
        (Bytes(_), Decimal { .. }) | (Decimal { .. }, Bytes(_)) => 1,
        (Int, Long) | (Float, Double) | (Bytes(None) | Enum(_), String(_)) | (String(_), Bytes(None)) => 2,
        (Int | Long, Double) => 3,
        (Int | Long, Float) => 4,
        _ => return None,
    })
}

impl Resolver<'_> {
    /// Plans a record, of whose `reader` fields only those in `wanted` are built, as the columns `hive`.
    pub fn members(
        &self,
        writer: &Record,
        reader: &Record,
        wanted: &[usize],
        hive: &[hformat_core::Field],
        path: &str,
    ) -> Result<Vec<Member>> {
        let places: HashMap<&str, usize> =
            writer.fields.iter().enumerate().map(|(at, field)| (&*field.name, at)).collect();
        let mut members: Vec<Member> = writer.fields.iter().map(|field| Member::Skip(field.ty.clone())).collect();
        for (child, (&index, hive)) in wanted.iter().zip(hive).enumerate() {
            let field = &reader.fields[index];
            let path = if path.is_empty() { field.name.clone() } else { format!("{path}.{}", field.name) };
            let exact =
                [&field.name].into_iter().chain(&field.aliases).find_map(|name| places.get(name.as_str()).copied());
            let place = exact.or_else(|| writer.fields.iter().position(|it| it.name.eq_ignore_ascii_case(&field.name)));
            let planned = match place.filter(|&place| matches!(members[place], Member::Skip(_))) {
                Some(place) => self
                    .plan(&writer.fields[place].ty, &field.ty, &hive.ty, &path)
                    .map(|step| members[place] = Member::Read(child, step)),
                None => self.default(child, field, &hive.ty, &path).map(|member| members.push(member)),
            };
            planned.map_err(|error| error.in_column(&path))?;
        }
        Ok(members)
    }

    fn default(&self, child: usize, field: &Field, hive: &HiveType, path: &str) -> Result<Member> {
        let mut encoded = Vec::new();
        if field.default.as_ref().and_then(|value| encode_default(value, &field.ty, &mut encoded)).is_none() {
            return Err(Error::schema(
                "the file lacks this field, and the table's Avro schema has no valid default for it",
                "give the field a default",
            ));
        }
        let as_written = Resolver { calendar: Calendar::Proleptic, zoned: &|| Ok(Clock::default()) };
        Ok(Member::Default(child, encoded, as_written.plan(&field.ty, &field.ty, hive, path)?))
    }

    fn plan(&self, writer: &Type, reader: &Type, hive: &HiveType, path: &str) -> Result<Step> {
        if let Type::Union(branches) = writer {
            let own = |at: usize| {
                writer.branches().iter().position(|(index, _)| *index == at).filter(|_| std::ptr::eq(writer, reader))
            };
            let steps =
                branches.iter().enumerate().map(|(at, branch)| self.branch(branch, reader, own(at), hive, path));
            return Ok(Step::Branches(steps.collect::<Result<_>>()?));
        }
        match self.branch(writer, reader, None, hive, path)? {
            Step::Mismatch(error) => Err(error),
            step => Ok(step),
        }
    }

    /// Plans a type that is not a union. `own_tag` is its place if the reader's schema is the writer's.
    ///
    /// A branch that the reader lacks is an error only once a value has it.
    fn branch(
        &self,
        writer: &Type,
        reader: &Type,
        own_tag: Option<usize>,
        hive: &HiveType,
        path: &str,
    ) -> Result<Step> {
        if matches!(writer, Type::Null) {
            return Ok(Step::Null);
        }
        let branches = reader.branches();
        let fitting =
            branches.iter().enumerate().filter_map(|(tag, (_, reader))| Some((distance(writer, reader)?, tag)));
        let Some(tag) = own_tag.or(fitting.min().map(|(_, tag)| tag)) else {
            let cause = format!("the file holds {} here, which Avro cannot read as {hive}", writer.kind());
            return Ok(Step::Mismatch(Error::schema(cause, "correct the table's Avro schema").in_column(path)));
        };
        match hive {
            HiveType::Union(types) => {
                Ok(Step::Tagged(tag, self.value(writer, branches[tag].1, &types[tag], path)?.into()))
            }
            _ => self.value(writer, branches[tag].1, hive, path),
        }
    }

    fn value(&self, writer: &Type, reader: &Type, hive: &HiveType, path: &str) -> Result<Step> {
        let size = match *writer {
            Type::Bytes(size) | Type::Decimal { size, .. } => size,
            _ => None,
        };
        Ok(match (writer, reader, hive) {
            (_, Type::Boolean, _) => Step::Boolean,
            (_, Type::Int, _) => Step::Int,
            (_, Type::Long, _) => Step::Long,
            (_, Type::Date, _) => Step::Date(self.calendar),
            (Type::Int | Type::Long, Type::Float | Type::Double, _) => Step::Whole,
            (Type::Float, ..) => Step::Float,
            (Type::Double, ..) => Step::Double,
            (_, &Type::Decimal { precision, scale, .. }, _) => {
                let stored_scale = if let Type::Decimal { scale, .. } = *writer { scale } else { scale };
                Step::Decimal { size, stored_scale, precision, scale, path: path.into() }
            }
            (&Type::Timestamp(unit, kind), Type::Timestamp(..), _) | (_, &Type::Timestamp(unit, kind), _) => {
                let shifted = kind != crate::schema::TimestampKind::Local && matches!(hive, HiveType::Timestamp(_));
                Step::Timestamp(
                    unit,
                    if shifted { (self.zoned)()? } else { Clock::new(self.calendar) }.into(),
                    path.into(),
                )
            }
            (Type::Enum(writer), reader, _) => Step::Enum(
                writer
                    .symbols
                    .iter()
                    .map(|symbol| match reader {
                        Type::Enum(reader) if !reader.symbols.contains(symbol) => {
                            reader.default.clone().ok_or_else(|| {
                                Error::schema(
                                    format!("the table's enum has no symbol {symbol}, and no default"),
                                    "add it to the table's Avro schema",
                                )
                                .in_column(path)
                            })
                        }
                        _ => Ok(symbol.clone()),
                    })
                    .collect(),
            ),
            (Type::Array(writer), Type::Array(reader), HiveType::Array(hive)) => {
                Step::Array(self.plan(writer, reader, hive, &format!("{path}.element"))?.into())
            }
            (Type::Map(writer), Type::Map(reader), HiveType::Map(_, hive)) => {
                Step::Map(self.plan(writer, reader, hive, &format!("{path}.value"))?.into())
            }
            (Type::Record(writer), Type::Record(reader), HiveType::Struct(fields)) => {
                Step::Record(self.members(writer, reader, &Vec::from_iter(0..fields.len()), fields, path)?)
            }
            _ => Step::Bytes(size),
        })
    }
}

/// Appends a field's default in the binary encoding, so that it is read like any other value.
fn encode_default(value: &Value, ty: &Type, out: &mut Vec<u8>) -> Option<()> {
    match ty {
        Type::Null => value.as_null()?,
        Type::Boolean => out.push(value.as_bool()?.into()),
        Type::Int | Type::Date => write_long(out, i32::try_from(value.as_i64()?).ok()?.into()),
        Type::Long | Type::Timestamp(..) => write_long(out, value.as_i64()?),
        Type::Float | Type::Double => {
            let number = value.as_f64().or_else(|| value.as_str()?.parse().ok())?;
            if matches!(ty, Type::Float) {
                out.extend((number as f32).to_le_bytes())
            } else {
                out.extend(number.to_le_bytes())
            }
        }
        Type::String(_) => write_bytes(out, value.as_str()?.as_bytes()),
        Type::Bytes(size) | Type::Decimal { size, .. } => {
            let bytes: Vec<u8> = value.as_str()?.chars().map(|it| it.try_into().ok()).collect::<Option<_>>()?;
            match size {
                Some(size) => out.extend((*size == bytes.len()).then_some(bytes)?),
                None => write_bytes(out, &bytes),
            }
        }
        Type::Enum(it) => write_long(out, it.symbols.iter().position(|symbol| value == symbol)? as i64),
        Type::Array(item) => {
            for value in value.as_array()? {
                write_long(out, 1);
                encode_default(value, item, out)?;
            }
            out.push(0);
        }
        Type::Map(item) => {
            for (key, value) in value.as_object()? {
                write_long(out, 1);
                write_bytes(out, key.as_bytes());
                encode_default(value, item, out)?;
            }
            out.push(0);
        }
        Type::Record(record) => {
            let object = value.as_object()?;
            record.fields.iter().try_for_each(|field| {
                encode_default(object.get(&field.name).or(field.default.as_ref())?, &field.ty, out)
            })?;
        }
        Type::Union(branches) => {
            let start = out.len();
            (0..).zip(branches.iter()).find_map(|(index, branch)| {
                out.truncate(start);
                write_long(out, index);
                encode_default(value, branch, out)
            })?;
        }
    }
    Some(())
}
