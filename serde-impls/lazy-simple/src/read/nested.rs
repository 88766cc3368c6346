//! Reads arrays, maps, structs and unions: their cells are cut into those of their children, a level at a time.

use arrow_array::{Array, ArrayRef, BooleanArray, cast::AsArray};
use arrow_buffer::{BooleanBuffer, NullBuffer, OffsetBuffer};
use foldhash::HashSet;
use hformat_core::{
    Field, HiveType, Result,
    column::{self, BytesColumn, ColumnBuilder},
    literal::{parse_integer, quoted},
    serde::{Cell, NULL_CELL, cell_bytes},
};

use super::{ColumnReader, MISSING};

/// The cells of one nested column.
struct Level<'a> {
    reader: &'a ColumnReader,
    path: &'a str,
    level: usize,
    data: &'a [u8],
    cells: &'a [Cell],
    present: NullBuffer,
}

impl ColumnReader {
    /// A column whose own separator, if it is nested, is that of `level`.
    pub(super) fn read_level(
        &self,
        ty: &HiveType,
        path: &str,
        level: usize,
        data: &[u8],
        cells: &[Cell],
    ) -> Result<ArrayRef> {
        let nested = || {
            let has_value = |row: usize| cell_bytes(data, &cells[row]).is_some_and(|text| !self.syntax.is_null(text));
            let present = BooleanBuffer::collect_bool(cells.len(), has_value).into();
            Level { reader: self, path, level, data, cells, present }
        };
        match ty {
            HiveType::Array(element) => nested().array(element),
            HiveType::Map(key, value) => nested().map(key, value),
            HiveType::Struct(fields) => nested().structure(fields),
            HiveType::Union(branches) => nested().union(branches),
            _ => {
                let mut out = ColumnBuilder::new(ty, cells.len());
                self.append(&mut out, ty, path, data, cells.iter().cloned(), cells.len())?;
                out.finish(ty)
            }
        }
    }
}

impl Level<'_> {
    fn nulls(&self) -> Option<NullBuffer> {
        Some(self.present.clone()).filter(|present| present.null_count() > 0)
    }

    fn text(&self, cell: &Cell) -> &[u8] {
        cell_bytes(self.data, cell).unwrap_or_default()
    }

    fn child(&self, ty: &HiveType, name: &str, levels: usize, cells: &[Cell]) -> Result<ArrayRef> {
        self.reader.read_level(ty, &format!("{}.{name}", self.path), self.level + levels, self.data, cells)
    }

    /// A cell up to the first separator of `level`, and what follows that, if there is one.
    #[inline]
    fn split(&self, cell: Cell, level: usize) -> (Cell, Option<Cell>) {
        let syntax = &self.reader.syntax;
        match syntax.find(self.text(&cell), syntax.separators[level]).map(|at| cell.start + at as u32) {
            Some(at) => (cell.start..at, Some(at + 1..cell.end)),
            None => (cell, None),
        }
    }

    /// The items of every array or map. An empty cell has none.
    fn items(&self) -> (OffsetBuffer<i32>, Vec<Cell>) {
        let (mut offsets, mut items) = (Vec::with_capacity(self.cells.len() + 1), Vec::new());
        offsets.push(0);
        for (cell, present) in self.cells.iter().zip(&self.present) {
            let mut rest = (present && !cell.is_empty()).then(|| cell.clone());
            while let Some(cell) = rest {
                let item;
                (item, rest) = self.split(cell, self.level);
                items.push(item);
            }
            offsets.push(items.len() as i32);
        }
        (OffsetBuffer::new(offsets.into()), items)
    }

    fn array(&self, element: &HiveType) -> Result<ArrayRef> {
        let (offsets, items) = self.items();
        let elements = self.child(element, "element", 1, &items).map_err(|error| error.in_list(&offsets))?;
        column::list(offsets, elements, self.nulls())
    }

    fn map(&self, key: &HiveType, value: &HiveType) -> Result<ArrayRef> {
        let (mut offsets, items) = self.items();
        let split = items.into_iter().map(|item| self.split(item, self.level + 1));
        let (key_cells, mut values): (Vec<_>, Vec<_>) =
            split.map(|(key, rest)| (key, rest.unwrap_or(NULL_CELL))).unzip();
        let mut keys = self.child(key, "key", 2, &key_cells).map_err(|error| error.in_list(&offsets))?;
        let keep = self.first_of_each_key(&keys, &key_cells, &offsets)?;
        if keep.contains(&false) {
            let kept = |range: &[i32]| keep[range[0] as usize..range[1] as usize].iter().filter(|&&it| it).count();
            offsets = OffsetBuffer::from_lengths(offsets.windows(2).map(kept));
            values = values.into_iter().zip(&keep).filter_map(|(value, &keep)| keep.then_some(value)).collect();
            keys = arrow_select::filter::filter(&keys, &BooleanArray::from(keep))?;
        }
        let values = self.child(value, "value", 2, &values).map_err(|error| error.in_list(&offsets))?;
        column::map(offsets, keys, values, self.nulls())
    }

    /// Which entries Hive keeps: those whose key is not NULL, and has not come before in its map.
    fn first_of_each_key(&self, keys: &dyn Array, cells: &[Cell], offsets: &[i32]) -> Result<Vec<bool>> {
        const FEW: usize = 12;
        let (parsed, present) = (keys.to_data(), column::presence(keys));
        let strings = keys.as_binary_opt::<i32>().map(|_| BytesColumn::of(keys));
        let identity = |index: usize| match (strings, keys.data_type().primitive_width(), keys.as_boolean_opt()) {
            (Some(strings), ..) => strings.entry(index),
            (_, Some(width), _) => &parsed.buffers()[0][index * width..][..width],
            (.., Some(flags)) => &b"\x01"[..flags.value(index).into()],
            _ => self.text(&cells[index]),
        };
        let (mut keep, mut gate) = (vec![true; cells.len()], self.reader.options.bad_values(self.path));
        for (row, range) in offsets.windows(2).enumerate() {
            let (start, end, mut seen) = (range[0] as usize, range[1] as usize, HashSet::default());
            for index in start..end {
                let mut is_repeated = || match end - start {
                    ..=FEW => (start..index).any(|other| keep[other] && identity(other) == identity(index)),
                    _ => !seen.insert(identity(index)),
                };
                if present.as_ref().is_some_and(|present| present.is_null(index)) || is_repeated() {
                    keep[index] = false;
                    gate.admit(row, "were NULL or repeated map keys, whose entries were dropped", || {
                        let cause = format!("the map key {} is NULL or repeated", quoted(self.text(&cells[index])));
                        (cause, "check the collection and map key delimiters".into())
                    })?;
                }
            }
        }
        Ok(keep)
    }

    fn structure(&self, fields: &[Field]) -> Result<ArrayRef> {
        let options = &self.reader.options;
        let rows = self.cells.iter().zip(&self.present);
        let mut rests: Vec<Option<Cell>> = rows.map(|(cell, present)| present.then(|| cell.clone())).collect();
        let mut children = Vec::with_capacity(fields.len());
        for field in fields {
            let takes_rest = self.reader.syntax.last_takes_rest && children.len() + 1 == fields.len();
            let missing = rests.iter().filter(|rest| rest.is_none()).count() - self.present.null_count();
            options.report.count(&format!("{}.{}", self.path, field.name), MISSING, missing as u64);
            let take_first = |rest: &mut Option<Cell>| {
                let Some(cell) = rest.take() else { return NULL_CELL };
                let first;
                (first, *rest) = if takes_rest { (cell, None) } else { self.split(cell, self.level) };
                first
            };
            let cells: Vec<Cell> = rests.iter_mut().map(take_first).collect();
            children.push(self.child(&field.ty, &field.name, 1, &cells)?);
        }
        let mut gate = options.bad_values(self.path);
        for row in (0..rests.len()).filter(|&row| rests[row].is_some() && !self.cells[row].is_empty()) {
            gate.admit(row, "had extra fields, which were dropped", || {
                let text = quoted(self.text(&self.cells[row]));
                (format!("{text} has more fields than the struct's {}", fields.len()), "check its type".into())
            })?;
        }
        column::structure(fields, children, self.nulls(), self.cells.len())
    }

    fn union(&self, branches: &[HiveType]) -> Result<ArrayRef> {
        let mut gate = self.reader.options.bad_values(self.path);
        let mut tagged = vec![(branches.len(), NULL_CELL); self.cells.len()];
        for row in self.present.valid_indices().filter(|&row| !self.cells[row].is_empty()) {
            let (tag, value) = self.split(self.cells[row].clone(), self.level);
            match parse_integer(self.text(&tag)).filter(|&tag| (tag as usize) < branches.len()).zip(value) {
                Some((tag, value)) => tagged[row] = (tag as usize, value),
                None => gate.admit(row, "had no valid union tag and became NULL", || {
                    let text = quoted(self.text(&self.cells[row]));
                    (format!("{text} does not start with a tag of the union"), "check its type".into())
                })?,
            }
        }
        let branch = |(own, ty): (usize, &HiveType)| {
            let cells = tagged.iter().map(|(tag, cell)| if *tag == own { cell.clone() } else { NULL_CELL });
            self.child(ty, &own.to_string(), 1, &cells.collect::<Vec<_>>())
        };
        let children = branches.iter().enumerate().map(branch).collect::<Result<_>>()?;
        column::union(tagged.iter().map(|(tag, _)| *tag as i8).collect(), children)
    }
}
