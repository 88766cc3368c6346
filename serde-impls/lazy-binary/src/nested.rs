//! Cuts rows, arrays, maps, structs and unions into the cells of their children.

use arrow_array::ArrayRef;
use arrow_buffer::{BooleanBuffer, NullBuffer, OffsetBuffer};
use hformat_core::{
    Field, HiveType, Result, column,
    serde::{Cell, NULL_CELL, cell_bytes},
};
use hformat_hadoop::vint;

use crate::{
    Extent,
    read::{Reader, malformed},
    timestamp,
};

/// What is left of a value, and where that value ends.
struct Rest<'a> {
    bytes: &'a [u8],
    end: u32,
}

impl<'a> Rest<'a> {
    fn of(data: &'a [u8], cell: &Cell) -> Option<Self> {
        Some(Self { bytes: cell_bytes(data, cell)?, end: cell.end })
    }

    /// The cell of the next value, without its size. `None` if it is cut off.
    #[inline(always)]
    fn take(&mut self, extent: Extent) -> Option<Cell> {
        let size = match extent {
            Extent::Fixed(size) => size,
            Extent::Vint => vint::size(*self.bytes.first()?),
            Extent::Timestamp => timestamp::parts(self.bytes)?.2,
            Extent::Decimal => {
                let scale = vint::size(*self.bytes.first()?);
                let (digits, size) = vint::read(self.bytes.get(scale..)?)?;
                usize::try_from(digits).ok()? + scale + size
            }
            Extent::AfterVint => vint::take(&mut self.bytes)?.try_into().ok()?,
            Extent::AfterInt => u32::from_be_bytes(self.bytes.split_off(..4)?.try_into().ok()?) as usize,
        };
        let start = self.end - self.bytes.len() as u32;
        self.bytes.split_off(..size).map(|_| start..start + size as u32)
    }

    /// Adds an array's elements, or a map's keys and values, to `children`.
    fn items(mut self, extents: &[Extent], children: &mut [Vec<Cell>]) -> Option<()> {
        let values = usize::try_from(vint::take(&mut self.bytes)?).ok()?.checked_mul(extents.len())?;
        let bits = self.bytes.split_off(..values.div_ceil(8))?;
        for (index, child) in (0..values).zip((0..extents.len()).cycle()) {
            let present = bits[index / 8] >> (index % 8) & 1 == 1;
            children[child].push(if present { self.take(extents[child])? } else { NULL_CELL });
        }
        self.bytes.is_empty().then_some(())
    }
}

fn child_path(path: &str, name: &str) -> String {
    if path.is_empty() { name.to_owned() } else { format!("{path}.{name}") }
}

impl Reader {
    pub(crate) fn nested(&self, ty: &HiveType, path: &str, data: &[u8], cells: &[Cell]) -> Result<ArrayRef> {
        let present = BooleanBuffer::collect_bool(cells.len(), |row| cells[row].start <= cells[row].end);
        let nulls = Some(NullBuffer::new(present)).filter(|nulls| nulls.null_count() > 0);
        let children = ty.children();
        let extents: Vec<Extent> = children.iter().map(|(_, ty)| Extent::of(ty)).collect();
        let wrong = |row: usize| malformed(cell_bytes(data, &cells[row]).unwrap_or_default(), ty, row);
        let decode = |parts: &[Vec<Cell>]| -> Result<Vec<ArrayRef>> {
            let all = children.iter().zip(parts);
            all.map(|((name, ty), cells)| self.column(ty, &child_path(path, name), data, cells)).collect()
        };
        match ty {
            HiveType::Struct(fields) => {
                let all: Vec<usize> = (0..fields.len()).collect();
                column::structure(fields, self.fields(fields, &all, path, data, cells)?, nulls, cells.len())
            }
            HiveType::Union(branches) => {
                let mut parts = vec![vec![NULL_CELL; cells.len()]; branches.len()];
                let mut tags = vec![branches.len() as i8; cells.len()];
                for (row, mut rest) in cells.iter().enumerate().filter_map(|(row, it)| Some((row, Rest::of(data, it)?)))
                {
                    let tag = rest.bytes.split_off_first().map(|&tag| usize::from(tag));
                    let tag = tag.filter(|&tag| tag < branches.len()).ok_or_else(|| wrong(row))?;
                    tags[row] = tag as i8;
                    if !rest.bytes.is_empty() {
                        parts[tag][row] =
                            rest.take(extents[tag]).filter(|_| rest.bytes.is_empty()).ok_or_else(|| wrong(row))?;
                    }
                }
                column::union(tags.into(), decode(&parts)?)
            }
            _ => {
                let (mut parts, mut offsets) = (vec![Vec::new(); extents.len()], vec![0]);
                for (row, cell) in cells.iter().enumerate() {
                    Rest::of(data, cell)
                        .map_or(Some(()), |it| it.items(&extents, &mut parts))
                        .ok_or_else(|| wrong(row))?;
                    offsets.push(i32::try_from(parts[0].len()).map_err(|_| wrong(row))?);
                }
                let arrays = decode(&parts).map_err(|error| error.in_list(&offsets))?;
                let (offsets, first) = (OffsetBuffer::new(offsets.into()), arrays[0].clone());
                let Some(values) = arrays.get(1).cloned() else { return column::list(offsets, first, nulls) };
                column::map_dropping_null_keys(offsets, first, values, nulls, &mut self.options.bad_values(path))
            }
        }
    }

    /// The `wanted` fields of structs or rows. Those that an older table did not have are NULL.
    pub(crate) fn fields(
        &self,
        fields: &[Field],
        wanted: &[usize],
        path: &str,
        data: &[u8],
        cells: &[Cell],
    ) -> Result<Vec<ArrayRef>> {
        let mut parts: Vec<_> = fields.iter().map(|field| (Extent::of(&field.ty), Vec::new())).collect();
        wanted.iter().for_each(|&index| parts[index].1 = vec![NULL_CELL; cells.len()]);
        let mut gate = self.options.bad_values(path);
        for (row, mut rest) in cells.iter().enumerate().filter_map(|(row, it)| Some((row, Rest::of(data, it)?))) {
            let (whole, mut bits) = (rest.bytes, 0);
            for (index, (extent, part)) in parts.iter_mut().enumerate() {
                if index % 8 == 0 {
                    bits = rest.bytes.split_off_first().copied().unwrap_or(0);
                }
                if bits >> (index % 8) & 1 == 1 {
                    let wrong = || {
                        malformed(whole, "the declared fields", row).in_column(child_path(path, &fields[index].name))
                    };
                    let cell = rest.take(*extent).ok_or_else(wrong)?;
                    part.get_mut(row).into_iter().for_each(|slot| *slot = cell.clone());
                }
            }
            if !rest.bytes.is_empty() {
                gate.admit(row, "had extra fields, which were dropped", || {
                    let cause = format!("{} bytes follow the last of {} fields", rest.bytes.len(), fields.len());
                    (cause, "check the schema and the SerDe".into())
                })?;
            }
        }
        let decode = |&index: &usize| {
            self.column(&fields[index].ty, &child_path(path, &fields[index].name), data, &parts[index].1)
        };
        wanted.iter().map(decode).collect()
    }
}
