//! Runs a plan over a block's bytes, pushing each value to its column.

use hformat_core::{
    Error, ReadOptions, Result, TimeUnit,
    column::{BytesBuilder, ColumnBuilder as Column},
    literal::{Rescaled, power_of_ten, rescale},
    plain::{Clock, big_endian_decimal},
    time::{Calendar, Timestamp},
};

use crate::{
    binary::{read_array, read_bytes, read_int, read_item_count, read_long, read_size},
    schema::Type,
};

/// How to read one value. Where there is a `size`, it is that of a fixed.
#[repr(u8)]
pub enum Step {
    Null,
    Boolean,
    Int,
    Long,
    /// An int or a long, promoted to float or double.
    Whole,
    Float,
    Double,
    Bytes(Option<usize>),
    Date(Calendar),
    Decimal {
        size: Option<usize>,
        stored_scale: u8,
        precision: u8,
        scale: u8,
        path: Box<str>,
    },
    Timestamp(TimeUnit, Box<Clock>, Box<str>),
    Enum(Vec<Result<String>>),
    Array(Box<Step>),
    Map(Box<Step>),
    Record(Vec<Member>),
    /// The writer's union.
    Branches(Vec<Step>),
    /// A value of the reader's union.
    Tagged(usize, Box<Step>),
    Mismatch(Error),
}

/// A record's fields in the writer's order, then those that it lacks. The index is that of the column to push to.
#[repr(u8)]
pub enum Member {
    Read(usize, Step),
    Skip(Type),
    Default(usize, Vec<u8>, Step),
}

pub struct Decoder<'a> {
    pub options: &'a ReadOptions,
    /// How many more items of arrays and maps there may be. Items such as nulls take no bytes, so the data's end
    /// alone would not stop a false count.
    pub items_left: u64,
}

fn no_such(what: &str) -> Error {
    Error::corrupt(format!("a value names {what} that the schema does not have"))
}

#[inline(always)]
fn push_bytes(data: &mut &[u8], size: Option<usize>, out: &mut BytesBuilder) -> Result<()> {
    const BLOCK: usize = 48;
    let size = size.map_or_else(|| read_size(data), Ok)?;
    // A short value is copied as one block, and the excess is overwritten by the next.
    match data.first_chunk::<BLOCK>() {
        Some(block) if size <= BLOCK => {
            let end = out.data.len() + size;
            out.data.extend_from_slice(block);
            out.data.truncate(end);
            *data = &data[size..];
        }
        _ => out.data.extend_from_slice(read_bytes(data, Some(size))?),
    }
    out.end_value();
    Ok(())
}

impl Decoder<'_> {
    /// Reads a record's fields from the front of `data`, and gives what follows.
    pub fn record<'d>(&mut self, members: &[Member], mut data: &'d [u8], columns: &mut [Column]) -> Result<&'d [u8]> {
        for member in members {
            data = match member {
                Member::Read(column, step) => self.value(step, data, &mut columns[*column])?,
                Member::Skip(ty) => self.skip(ty, data)?,
                Member::Default(column, encoded, step) => {
                    self.rare(step, encoded, &mut columns[*column]).map(|_| data)?
                }
            };
        }
        Ok(data)
    }

    /// The common values, which are inlined into the loops over fields and items.
    #[inline(always)]
    fn value<'d>(&mut self, mut step: &Step, mut data: &'d [u8], column: &mut Column) -> Result<&'d [u8]> {
        if let Step::Branches(branches) = step {
            step = branches.get(read_size(&mut data)?).ok_or_else(|| no_such("a branch"))?;
        }
        match (step, column) {
            (Step::Int, Column::Int(out)) => out.push(read_int(&mut data)?),
            (Step::Long, Column::BigInt(out)) => out.push(read_long(&mut data)?),
            (Step::Double, Column::Double(out)) => out.push(f64::from_le_bytes(read_array(&mut data)?)),
            (Step::Date(calendar), Column::Date(out)) => out.push(calendar.to_proleptic(read_int(&mut data)?)),
            (Step::Bytes(size), Column::Bytes(out)) => push_bytes(&mut data, *size, out)?,
            (&Step::Decimal { size, stored_scale, precision, scale, .. }, column @ Column::Decimal64(_)) => {
                let mut rest = data;
                let size = size.map_or_else(|| read_size(&mut rest), Ok)?;
                let word = rest.first_chunk().filter(|_| (1..=8).contains(&size) && stored_scale == scale);
                let value = word.map(|word| i64::from_be_bytes(*word) >> (64 - 8 * size));
                match (value.filter(|value| value.unsigned_abs() < power_of_ten(precision) as u64), column) {
                    (Some(value), Column::Decimal64(out)) => out.push(value),
                    (_, column) => return self.rare(step, data, column),
                }
                data = &rest[size..];
            }
            (step, column) => return self.rare(step, data, column),
        }
        Ok(data)
    }

    fn rare<'d>(&mut self, step: &Step, mut data: &'d [u8], column: &mut Column) -> Result<&'d [u8]> {
        match (step, column) {
            (Step::Null, column) => column.push_null(),
            (Step::Boolean, Column::Boolean(out)) => match read_array(&mut data)? {
                [byte @ (0 | 1)] => out.push(byte == 1),
                _ => return Err(Error::corrupt("a boolean is neither 0 nor 1")),
            },
            (Step::Whole, Column::Float(out)) => out.push(read_long(&mut data)? as f32),
            (Step::Whole, Column::Double(out)) => out.push(read_long(&mut data)? as f64),
            (Step::Float, Column::Float(out)) => out.push(f32::from_le_bytes(read_array(&mut data)?)),
            (Step::Float, Column::Double(out)) => out.push(f32::from_le_bytes(read_array(&mut data)?).into()),
            (Step::Decimal { size, stored_scale, precision, scale, path }, column) => {
                let stored = big_endian_decimal(read_bytes(&mut data, *size)?);
                let value = match rescale(stored, (*stored_scale).into(), *precision, *scale) {
                    Rescaled::Exact(value) => Some(value),
                    Rescaled::Rounded(value) => {
                        self.admit(path, "had too many decimals and were rounded").map(|()| Some(value))?
                    }
                    Rescaled::Overflow => self.admit(path, "did not fit their type and became NULL").map(|()| None)?,
                };
                match column {
                    Column::Decimal128(out) => out.push_option(value),
                    Column::Decimal64(out) => out.push_option(value.map(|value| value as i64)),
                    _ => unreachable!("the plan and the columns have one type"),
                }
            }
            (Step::Timestamp(unit, clock, path), Column::Timestamp(out)) => {
                let count = read_long(&mut data)?;
                // Naming each unit turns the divisions into multiplications.
                let stored = match unit {
                    TimeUnit::Millisecond => Timestamp::from_unit(count, TimeUnit::Millisecond),
                    TimeUnit::Microsecond => Timestamp::from_unit(count, TimeUnit::Microsecond),
                    _ => Timestamp::from_unit(count, TimeUnit::Nanosecond),
                };
                if stored.is_none() {
                    self.admit(path, "did not fit their type and became NULL")?;
                }
                out.push_option(stored.map(|stored| clock.read(stored).into()));
            }
            (Step::Enum(symbols), Column::Bytes(out)) => {
                let symbol = symbols.get(read_size(&mut data)?).ok_or_else(|| no_such("a symbol"))?;
                out.push(symbol.as_ref().map_err(Error::clone)?.as_bytes());
            }
            (Step::Array(item) | Step::Map(item), Column::Array(list) | Column::Map(list)) => {
                while let count @ 1.. = self.item_count(&mut data)? {
                    for _ in 0..count {
                        data = match &mut list.children[..] {
                            [Column::Bytes(keys), values] => {
                                push_bytes(&mut data, None, keys).and_then(|()| self.value(item, data, values))?
                            }
                            elements => self.value(item, data, &mut elements[0])?,
                        };
                    }
                }
                list.end_value();
            }
            (Step::Record(members), Column::Struct(out)) => {
                data = self.record(members, data, &mut out.children)?;
                out.end_value();
            }
            (Step::Tagged(tag, step), Column::Union(out)) => {
                data = out.select(*tag).map_or(Ok(data), |branch| self.rare(step, data, branch))?;
            }
            (Step::Mismatch(error), _) => return Err(error.clone()),
            (Step::Int | Step::Long | Step::Double | Step::Date(_) | Step::Bytes(_) | Step::Branches(_), column) => {
                return self.value(step, data, column);
            }
            _ => unreachable!("the plan and the columns have one type"),
        }
        Ok(data)
    }

    fn admit(&self, path: &str, fate: &'static str) -> Result<()> {
        let problem = || {
            ("a stored value does not fit its type".to_owned(), "widen the type in the table's Avro schema".to_owned())
        };
        self.options.bad_values(path).admit(0, fate, problem)
    }

    fn item_count(&mut self, data: &mut &[u8]) -> Result<u64> {
        let count = read_item_count(data)?;
        let left = self.items_left.checked_sub(count);
        self.items_left =
            left.ok_or_else(|| Error::corrupt(format!("a block is too small for the {count} items that it claims")))?;
        Ok(count)
    }

    fn skip<'d>(&mut self, mut ty: &Type, mut data: &'d [u8]) -> Result<&'d [u8]> {
        if let Type::Union(branches) = ty {
            ty = branches.get(read_size(&mut data)?).ok_or_else(|| no_such("a branch"))?;
        }
        match ty {
            Type::Null | Type::Union(_) => (),
            Type::Boolean => _ = read_array::<1>(&mut data)?,
            Type::Float => _ = read_array::<4>(&mut data)?,
            Type::Double => _ = read_array::<8>(&mut data)?,
            Type::Int | Type::Long | Type::Date | Type::Timestamp(..) | Type::Enum(_) => _ = read_long(&mut data)?,
            Type::String(_) => _ = read_bytes(&mut data, None)?,
            Type::Bytes(size) | Type::Decimal { size, .. } => _ = read_bytes(&mut data, *size)?,
            Type::Array(item) | Type::Map(item) => {
                while let count @ 1.. = self.item_count(&mut data)? {
                    for _ in 0..count {
                        read_bytes(&mut data, matches!(ty, Type::Array(_)).then_some(0))?;
                        data = self.skip(item, data)?;
                    }
                }
            }
            Type::Record(record) => {
                data = record.fields.iter().try_fold(data, |data, field| self.skip(&field.ty, data))?
            }
        }
        Ok(data)
    }
}
