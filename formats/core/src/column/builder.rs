//! Builds columns a value at a time, for formats that store rows. Decoders match on the builder and push to its parts.

use std::sync::Arc;

use arrow_array::{
    ArrayRef, ArrowPrimitiveType, BinaryArray, BooleanArray, NullArray, PrimitiveArray,
    types::{
        Date32Type, Float32Type, Float64Type, Int8Type, Int16Type, Int32Type, Int64Type, IntervalMonthDayNanoType,
    },
};
use arrow_buffer::{BooleanBuffer, IntervalMonthDayNano, NullBuffer, NullBufferBuilder, OffsetBuffer};

use super::MAX_DECIMAL64_PRECISION;
use crate::{Error, HiveType, Result, serde::Cell};

/// The places of the NULLs, so that pushing a value costs nothing here.
#[derive(Debug, Default)]
struct NullPlaces(Vec<u32>);

impl NullPlaces {
    fn finish(self, len: usize) -> Option<NullBuffer> {
        let mut nulls = NullBufferBuilder::new_with_len(len);
        self.0.into_iter().for_each(|index| nulls.set_bit(index as usize, false));
        nulls.finish()
    }
}

/// Fixed-width values.
#[derive(Debug)]
pub struct Values<T> {
    /// One slot a row. Pushing here adds a value that is not NULL.
    pub values: Vec<T>,
    nulls: NullPlaces,
}

impl<T: Default> Values<T> {
    /// An empty builder with room for `capacity` rows.
    pub fn with_capacity(capacity: usize) -> Self {
        Self { values: Vec::with_capacity(capacity), nulls: NullPlaces::default() }
    }

    /// Adds a value.
    #[inline]
    pub fn push(&mut self, value: T) {
        self.values.push(value);
    }

    /// Adds a NULL.
    #[inline]
    pub fn push_null(&mut self) {
        self.nulls.0.push(self.values.len() as u32);
        self.values.push(T::default());
    }

    /// Adds a value or a NULL.
    #[inline]
    pub fn push_option(&mut self, value: Option<T>) {
        match value {
            Some(value) => self.push(value),
            None => self.push_null(),
        }
    }

    /// The slots, and which are not NULL.
    pub fn into_parts(self) -> (Vec<T>, Option<NullBuffer>) {
        let nulls = self.nulls.finish(self.values.len());
        (self.values, nulls)
    }

    /// The values as an array of the Arrow type `A`.
    pub fn finish<A: ArrowPrimitiveType<Native = T>>(self) -> ArrayRef
    where
        T: arrow_buffer::ArrowNativeType,
    {
        let (values, nulls) = self.into_parts();
        Arc::new(PrimitiveArray::<A>::new(values.into(), nulls))
    }
}

/// Where each variable-length row ends.
#[derive(Debug)]
struct Ends {
    offsets: Vec<i32>,
    nulls: NullPlaces,
}

impl Ends {
    fn with_capacity(capacity: usize) -> Self {
        let mut offsets = Vec::with_capacity(capacity + 1);
        offsets.push(0);
        Self { offsets, nulls: NullPlaces::default() }
    }

    fn len(&self) -> usize {
        self.offsets.len() - 1
    }

    #[inline]
    fn push_null(&mut self) {
        self.nulls.0.push(self.len() as u32);
        self.offsets.push(self.offsets[self.len()]);
    }

    fn finish(self, total: usize) -> Result<(OffsetBuffer<i32>, Option<NullBuffer>)> {
        if i32::try_from(total).is_err() {
            return Err(Error::limit("the size of one column in a batch", total, i32::MAX));
        }
        let nulls = self.nulls.finish(self.offsets.len() - 1);
        // Unlike Arrow's own check, this one never stops early, and so runs in vectors.
        let falls =
            self.offsets.iter().zip(&self.offsets[1..]).fold(false, |falls, (start, end)| falls | (start > end));
        assert!(!falls, "a value ends before it starts");
        // SAFETY: the first offset is 0, and none is less than the one before.
        Ok((unsafe { OffsetBuffer::new_unchecked(self.offsets.into()) }, nulls))
    }
}

/// Strings or binaries, not checked.
#[derive(Debug)]
pub struct BytesBuilder {
    /// The values' bytes. Append a value here in pieces, then call [`Self::end_value`].
    pub data: Vec<u8>,
    ends: Ends,
}

impl BytesBuilder {
    /// An empty builder with room for `capacity` rows.
    pub fn with_capacity(capacity: usize) -> Self {
        Self { data: Vec::new(), ends: Ends::with_capacity(capacity) }
    }

    /// Adds a value.
    #[inline]
    pub fn push(&mut self, value: &[u8]) {
        self.data.extend_from_slice(value);
        self.end_value();
    }

    /// Adds cells, each of its own buffer. One that starts after its end is NULL.
    #[inline(always)]
    pub fn extend<'a>(&mut self, cells: impl Iterator<Item = (&'a [u8], Cell)>) {
        /// A copy of a fixed size needs no call and no branch on the length.
        const BLOCK: usize = 48;
        let (first, data, nulls) = (self.ends.len(), &mut self.data, &mut self.ends.nulls.0);
        let (mut base, mut len, mut capacity) = (data.as_mut_ptr(), data.len(), data.capacity());
        self.ends.offsets.extend(cells.enumerate().map(
            #[inline(always)]
            |(row, (from, cell))| {
                let (start, end) = (cell.start as usize, cell.end as usize);
                if start > end {
                    nulls.push((first + row) as u32);
                    return len as i32;
                }
                // SAFETY: `base` and `capacity` are those of `data`, whose first `len` bytes are written. Each copy is
                // from a checked slice, and into room that was just seen or made.
                unsafe {
                    match from.get(start..start + BLOCK) {
                        Some(block) if end - start <= BLOCK && len + BLOCK <= capacity => {
                            base.add(len).copy_from_nonoverlapping(block.as_ptr(), BLOCK);
                        }
                        _ => {
                            data.set_len(len);
                            data.extend_from_slice(&from[start..end]);
                            (base, capacity) = (data.as_mut_ptr(), data.capacity());
                        }
                    }
                }
                len += end - start;
                len as i32
            },
        ));
        // SAFETY: as above.
        unsafe { data.set_len(len) };
    }

    /// Makes a value of what was appended to `data` since the last one.
    #[inline]
    pub fn end_value(&mut self) {
        self.ends.offsets.push(self.data.len() as i32);
    }

    /// Adds a NULL.
    #[inline]
    pub fn push_null(&mut self) {
        self.ends.push_null();
    }

    /// The values as a Binary array.
    pub fn finish(self) -> Result<ArrayRef> {
        let (offsets, nulls) = self.ends.finish(self.data.len())?;
        Ok(Arc::new(BinaryArray::try_new(offsets, self.data.into(), nulls)?))
    }
}

/// Arrays or maps.
#[derive(Debug)]
pub struct ListBuilder {
    /// The elements; or the keys, which must not be NULL, and the values.
    pub children: Vec<ColumnBuilder>,
    ends: Ends,
}

impl ListBuilder {
    /// Makes a value of what was pushed to the children since the last one.
    #[inline]
    pub fn end_value(&mut self) {
        self.ends.offsets.push(self.children[0].rows() as i32);
    }
}

/// Structs.
#[derive(Debug)]
pub struct StructBuilder {
    /// One builder a field.
    pub children: Vec<ColumnBuilder>,
    rows: Values<()>,
}

impl StructBuilder {
    /// Makes a value of the one just pushed to each child.
    #[inline]
    pub fn end_value(&mut self) {
        self.rows.push(());
    }
}

/// Unions.
#[derive(Debug)]
pub struct UnionBuilder {
    branches: Vec<ColumnBuilder>,
    tags: Vec<i8>,
}

impl UnionBuilder {
    /// Starts a value with this tag, and gives the branch to push it to. A tag with no branch adds a NULL.
    pub fn select(&mut self, tag: usize) -> Option<&mut ColumnBuilder> {
        self.tags.push(tag.min(self.branches.len()) as i8);
        let others = self.branches.iter_mut().enumerate().filter(|(other, _)| *other != tag);
        others.for_each(|(_, branch)| branch.push_null());
        self.branches.get_mut(tag)
    }
}

/// A builder for any Hive type, by physical form.
#[derive(Debug)]
#[allow(missing_docs)]
pub enum ColumnBuilder {
    Void(usize),
    Boolean(Values<bool>),
    TinyInt(Values<i8>),
    SmallInt(Values<i16>),
    Int(Values<i32>),
    BigInt(Values<i64>),
    Float(Values<f32>),
    Double(Values<f64>),
    Decimal64(Values<i64>),
    Decimal128(Values<i128>),
    Bytes(BytesBuilder),
    Date(Values<i32>),
    Timestamp(Values<IntervalMonthDayNano>),
    Array(ListBuilder),
    Map(ListBuilder),
    Struct(StructBuilder),
    Union(UnionBuilder),
}

/// Runs `$fixed` on the [`Values`] of any fixed-width builder, and the other arms as they are.
macro_rules! match_values {
    ($builder:expr, $values:ident => $fixed:expr, $($pattern:pat => $arm:expr),+ $(,)?) => {
        match $builder {
            ColumnBuilder::Boolean($values) => $fixed,
            ColumnBuilder::TinyInt($values) => $fixed,
            ColumnBuilder::SmallInt($values) => $fixed,
            ColumnBuilder::Int($values) | ColumnBuilder::Date($values) => $fixed,
            ColumnBuilder::BigInt($values) | ColumnBuilder::Decimal64($values) => $fixed,
            ColumnBuilder::Float($values) => $fixed,
            ColumnBuilder::Double($values) => $fixed,
            ColumnBuilder::Decimal128($values) => $fixed,
            ColumnBuilder::Timestamp($values) => $fixed,
            $($pattern => $arm),+
        }
    };
}

impl ColumnBuilder {
    /// An empty builder with room for `capacity` rows.
    pub fn new(ty: &HiveType, capacity: usize) -> Self {
        let children = |capacity| ty.children().iter().map(|(_, child)| Self::new(child, capacity)).collect();
        let list = || ListBuilder { children: children(0), ends: Ends::with_capacity(capacity) };
        match ty {
            HiveType::Void => Self::Void(0),
            HiveType::Boolean => Self::Boolean(Values::with_capacity(capacity)),
            HiveType::TinyInt => Self::TinyInt(Values::with_capacity(capacity)),
            HiveType::SmallInt => Self::SmallInt(Values::with_capacity(capacity)),
            HiveType::Int => Self::Int(Values::with_capacity(capacity)),
            HiveType::BigInt => Self::BigInt(Values::with_capacity(capacity)),
            HiveType::Float => Self::Float(Values::with_capacity(capacity)),
            HiveType::Double => Self::Double(Values::with_capacity(capacity)),
            HiveType::Decimal { precision: ..=MAX_DECIMAL64_PRECISION, .. } => {
                Self::Decimal64(Values::with_capacity(capacity))
            }
            HiveType::Decimal { .. } => Self::Decimal128(Values::with_capacity(capacity)),
            HiveType::String | HiveType::Varchar(_) | HiveType::Char(_) | HiveType::Binary => {
                Self::Bytes(BytesBuilder::with_capacity(capacity))
            }
            HiveType::Date => Self::Date(Values::with_capacity(capacity)),
            HiveType::Timestamp(_) | HiveType::TimestampLocalTz(_) => Self::Timestamp(Values::with_capacity(capacity)),
            HiveType::Array(_) => Self::Array(list()),
            HiveType::Map(..) => Self::Map(list()),
            HiveType::Struct(_) => {
                Self::Struct(StructBuilder { children: children(capacity), rows: Values::with_capacity(0) })
            }
            HiveType::Union(_) => {
                Self::Union(UnionBuilder { branches: children(capacity), tags: Vec::with_capacity(capacity) })
            }
        }
    }

    /// How many values have been added.
    #[inline]
    pub fn rows(&self) -> usize {
        match_values!(self, fixed => fixed.values.len(),
            Self::Void(rows) => *rows,
            Self::Bytes(bytes) => bytes.ends.len(),
            Self::Array(list) | Self::Map(list) => list.ends.len(),
            Self::Struct(structure) => structure.rows.values.len(),
            Self::Union(union) => union.tags.len(),
        )
    }

    /// Adds a NULL.
    pub fn push_null(&mut self) {
        match_values!(self, fixed => fixed.push_null(),
            Self::Void(rows) => *rows += 1,
            Self::Bytes(bytes) => bytes.push_null(),
            Self::Array(list) | Self::Map(list) => list.ends.push_null(),
            Self::Struct(structure) => {
                structure.rows.push_null();
                structure.children.iter_mut().for_each(Self::push_null);
            },
            Self::Union(union) => _ = union.select(usize::MAX),
        )
    }

    /// The finished column. `ty` is the type that the builder was made for.
    pub fn finish(self, ty: &HiveType) -> Result<ArrayRef> {
        let finish_all = |children: Vec<Self>| -> Result<Vec<ArrayRef>> {
            children.into_iter().zip(ty.children()).map(|(child, (_, ty))| child.finish(ty)).collect()
        };
        let (precision, scale) =
            if let &HiveType::Decimal { precision, scale } = ty { (precision, scale) } else { (0, 0) };
        Ok(match self {
            Self::Void(rows) => Arc::new(NullArray::new(rows)),
            Self::Boolean(values) => {
                let (values, nulls) = values.into_parts();
                Arc::new(BooleanArray::new(BooleanBuffer::collect_bool(values.len(), |row| values[row]), nulls))
            }
            Self::TinyInt(values) => values.finish::<Int8Type>(),
            Self::SmallInt(values) => values.finish::<Int16Type>(),
            Self::Int(values) => values.finish::<Int32Type>(),
            Self::BigInt(values) => values.finish::<Int64Type>(),
            Self::Float(values) => values.finish::<Float32Type>(),
            Self::Double(values) => values.finish::<Float64Type>(),
            Self::Date(values) => values.finish::<Date32Type>(),
            Self::Timestamp(values) => values.finish::<IntervalMonthDayNanoType>(),
            Self::Decimal64(values) => {
                let (values, nulls) = values.into_parts();
                super::decimal64(values.into(), nulls, precision, scale)
            }
            Self::Decimal128(values) => {
                let (values, nulls) = values.into_parts();
                super::decimal(values.into(), nulls, precision, scale)
            }
            Self::Bytes(bytes) => bytes.finish()?,
            Self::Array(list) | Self::Map(list) => {
                let (offsets, nulls) = list.ends.finish(list.children[0].rows())?;
                let mut children = finish_all(list.children)?;
                let last = children.remove(children.len() - 1);
                match children.pop() {
                    Some(keys) => super::map(offsets, keys, last, nulls)?,
                    None => super::list(offsets, last, nulls)?,
                }
            }
            Self::Struct(structure) => {
                let (rows, nulls) = structure.rows.into_parts();
                let fields = if let HiveType::Struct(fields) = ty { &fields[..] } else { &[] };
                super::structure(fields, finish_all(structure.children)?, nulls, rows.len())?
            }
            Self::Union(union) => super::union(union.tags.into(), finish_all(union.branches)?)?,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::serde::NULL_CELL;

    #[test]
    fn many_cells_at_once_are_added_as_each_alone_is() {
        let data = Vec::from_iter(0..=255);
        let cells = (0..2000).map(|n| if n % 7 == 3 { NULL_CELL } else { n % 256..(n % 256 + n % 61).min(256) });
        let [mut together, mut alone] = [(); 2].map(|()| BytesBuilder::with_capacity(0));
        for _ in 0..2 {
            together.extend(cells.clone().map(|cell| (&data[..], cell)));
            for cell in cells.clone() {
                match crate::serde::cell_bytes(&data, &cell) {
                    Some(value) => alone.push(value),
                    None => alone.push_null(),
                }
            }
        }
        assert!(together.finish().unwrap() == alone.finish().unwrap());
    }
}
