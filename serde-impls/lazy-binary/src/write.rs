//! Encodes columns as cells, and joins those into nested values and rows.

use arrow_array::{
    Array, ArrayRef, ArrowPrimitiveType, RecordBatch,
    cast::AsArray,
    types::{Float32Type, Float64Type, Int8Type, Int16Type, Int32Type, Int64Type},
};
use hformat_core::{
    HiveType, Profile, Properties, Result, Schema, WriteOptions,
    column::{self, BytesColumn},
    plain::{Clock, decimal_bytes},
    serde::{Cells, Serializer},
    time::{Calendar, Zone, ZoneRules},
};
use hformat_hadoop::vint;

use crate::{EMPTY_STRING, Extent, LazyBinary, PROLEPTIC_KEY, ZONE_KEY, timestamp};

pub(crate) struct Writer {
    serde: LazyBinary,
    schema: Schema,
    zone: Zone,
    calendar: Calendar,
    options: WriteOptions,
}

/// A child's values, without their sizes.
struct Part<'a> {
    cells: Cells<'a>,
    extent: Extent,
}

impl Part<'_> {
    /// Appends a value after its size, and says whether there is one.
    #[inline]
    fn put(&self, out: &mut Vec<u8>, row: usize) -> bool {
        match (self.extent, self.cells.get(row)) {
            (Extent::AfterVint, Some(value)) => vint::write(out, value.len() as i64),
            (Extent::AfterInt, Some(value)) => out.extend((value.len() as u32).to_be_bytes()),
            _ => (),
        }
        self.cells.append_to(out, row)
    }
}

fn put_fields(out: &mut Vec<u8>, fields: &[Part<'_>], row: usize) {
    for eight in fields.chunks(8) {
        let bits = out.len();
        out.push(0);
        for (index, field) in eight.iter().enumerate() {
            let present = field.put(out, row);
            out[bits] |= u8::from(present) << index;
        }
    }
}

fn each(array: &dyn Array, write: impl Fn(&mut Vec<u8>, usize)) -> Result<Cells<'static>> {
    Cells::build(array.len(), column::presence(array).as_ref(), |out, row| {
        write(out, row);
        Ok(())
    })
}

fn each_value<T: ArrowPrimitiveType>(
    array: &dyn Array,
    write: impl Fn(&mut Vec<u8>, T::Native),
) -> Result<Cells<'static>> {
    let values = array.as_primitive::<T>().values();
    each(array, |out, row| write(out, values[row]))
}

/// Hive stores no zeros at the end of a fraction.
fn put_decimal(out: &mut Vec<u8>, mut unscaled: i128, mut scale: u8) {
    while let Some(narrow) = i64::try_from(unscaled).ok().filter(|narrow| scale > 0 && narrow % 10 == 0) {
        (unscaled, scale) = ((narrow / 10).into(), scale - 1);
    }
    let size = decimal_bytes(unscaled);
    out.extend([scale, size as u8]);
    out.extend((unscaled << (8 * (16 - size))).to_be_bytes());
    out.truncate(out.len() - (16 - size));
}

impl Writer {
    pub(crate) fn new(serde: LazyBinary, schema: &Schema, options: &WriteOptions) -> Self {
        // From Hive 3.1 on, the wall clock is stored as if it were in UTC.
        let zone = options.timezone.clone().filter(|_| options.profile != Profile::Hive3).unwrap_or_else(Zone::utc);
        let calendar = if options.profile == Profile::Hive2 { Calendar::Hybrid } else { Calendar::Proleptic };
        Self { serde, schema: schema.clone(), zone, calendar, options: options.clone() }
    }

    fn part<'a>(&self, ty: &HiveType, path: &str, array: &'a dyn Array) -> Result<Part<'a>> {
        Ok(Part { cells: self.encode(ty, path, array)?, extent: Extent::of(ty) })
    }

    fn children<'a>(&self, ty: &HiveType, path: &str, arrays: &'a [ArrayRef]) -> Result<Vec<Part<'a>>> {
        let children = ty.children().into_iter().zip(arrays);
        children.map(|((name, ty), array)| self.part(ty, &format!("{path}.{name}"), array)).collect()
    }

    fn encode<'a>(&self, ty: &HiveType, path: &str, array: &'a dyn Array) -> Result<Cells<'a>> {
        let (clock, mut gate) = (Clock::new(self.calendar), self.options.losses(path));
        match ty {
            HiveType::Void => each(array, |_, _| ()),
            HiveType::Boolean => {
                let values = array.as_boolean();
                each(array, |out, row| out.push(values.value(row).into()))
            }
            HiveType::TinyInt => each_value::<Int8Type>(array, |out, it| out.push(it as u8)),
            HiveType::SmallInt => each_value::<Int16Type>(array, |out, it| out.extend(it.to_be_bytes())),
            HiveType::Int => each_value::<Int32Type>(array, |out, it| vint::write(out, it.into())),
            HiveType::BigInt => each_value::<Int64Type>(array, vint::write),
            HiveType::Float => each_value::<Float32Type>(array, |out, it| out.extend(it.to_be_bytes())),
            HiveType::Double => each_value::<Float64Type>(array, |out, it| out.extend(it.to_be_bytes())),
            &HiveType::Decimal { scale, .. } => {
                let values = column::unscaled(array);
                each(array, |out, row| put_decimal(out, values[row], scale))
            }
            HiveType::String | HiveType::Varchar(_) | HiveType::Char(_) | HiveType::Binary => {
                Ok(Cells::borrowed(&BytesColumn::of(array)))
            }
            HiveType::Date => {
                let days = clock.store_dates(array, &mut gate)?;
                each(array, |out, row| vint::write(out, days[row].into()))
            }
            HiveType::Timestamp(_) | HiveType::TimestampLocalTz(_) => {
                let clock = match ty {
                    HiveType::Timestamp(_) => clock.in_zone(self.zone.clone(), ZoneRules::JavaLegacy),
                    _ => Clock::default(),
                };
                let values = clock.store_timestamps(array, &mut gate, |value, _, _| Ok(value))?;
                each(array, |out, row| timestamp::write(out, values[row]))
            }
            HiveType::Array(_) | HiveType::Map(..) => self.collections(ty, path, array),
            HiveType::Struct(_) => {
                let fields = self.children(ty, path, array.as_struct().columns())?;
                each(array, |out, row| put_fields(out, &fields, row))
            }
            HiveType::Union(branches) => {
                let union = array.as_union();
                let arrays: Vec<ArrayRef> = (0..branches.len()).map(|tag| union.child(tag as i8).clone()).collect();
                let branches = self.children(ty, path, &arrays)?;
                each(array, |out, row| {
                    out.push(union.type_id(row) as u8);
                    branches[union.type_id(row) as usize].put(out, row);
                })
            }
        }
    }

    fn collections(&self, ty: &HiveType, path: &str, array: &dyn Array) -> Result<Cells<'static>> {
        let (offsets, arrays) = column::entries(array);
        let parts = self.children(ty, path, &arrays).map_err(|error| error.in_list(&offsets))?;
        each(array, |out, row| {
            let items = offsets[row] as usize..offsets[row + 1] as usize;
            vint::write(out, items.len() as i64);
            let bits = out.len();
            out.resize(bits + (items.len() * parts.len()).div_ceil(8), 0);
            for (index, (item, part)) in items.flat_map(|item| parts.iter().map(move |part| (item, part))).enumerate() {
                let present = part.put(out, item);
                out[bits + index / 8] |= u8::from(present) << (index % 8);
            }
        })
    }

    /// What stands for an empty value in a cell, where nothing would mean NULL.
    #[cold]
    fn empty_cell(&self, row: usize) -> Result<&'static [u8]> {
        let field = &self.schema[0];
        match field.ty {
            HiveType::Char(_) => return Ok(b" "),
            HiveType::String => return Ok(EMPTY_STRING),
            // Trino gives an empty varchar that cell too, but Hive and Spark read it as a character.
            _ => (),
        }
        self.options.losses(&field.name).admit(row, "were empty and became NULL", || {
            (format!("a binary RCFile has no way to store an empty {}", field.ty), "use --out-serde columnar".into())
        })?;
        Ok(b"")
    }
}

impl Serializer for Writer {
    fn serialize(&self, batch: &RecordBatch, data: &mut Vec<u8>, ends: &mut Vec<usize>) -> Result<()> {
        let parts = self.schema.iter().zip(batch.columns()).map(|(it, array)| self.part(&it.ty, &it.name, array));
        let parts = parts.collect::<Result<Vec<_>>>()?;
        for row in 0..batch.num_rows() {
            let start = data.len();
            if self.serde == LazyBinary::Rows {
                put_fields(data, &parts, row);
            } else if parts[0].cells.append_to(data, row) && data.len() == start {
                data.extend_from_slice(self.empty_cell(row)?);
            }
            ends.push(data.len());
        }
        Ok(())
    }

    fn metadata(&self) -> Properties {
        let proleptic = (self.calendar == Calendar::Proleptic).to_string();
        [(ZONE_KEY, self.zone.name()), (PROLEPTIC_KEY, &proleptic)].into_iter().collect()
    }
}
