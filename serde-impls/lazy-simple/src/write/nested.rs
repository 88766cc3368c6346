//! Joins the cells of children into those of arrays, maps, structs and unions.

use arrow_array::{Array, cast::AsArray};
use hformat_core::{
    HiveType, Result, column,
    literal::{Printer, quoted, write_integer},
    serde::Cells,
};

use super::{Place, RowWriter};

impl Place {
    /// The place of a child that lies `levels` deeper and is ended by `enders` too.
    fn child(&self, name: &str, levels: usize, enders: &[u8]) -> Self {
        let enders = [&self.enders, enders].concat();
        Self { path: format!("{}.{name}", self.path), level: self.level + levels, enders }
    }
}

impl RowWriter {
    /// The text of each value.
    pub(super) fn encode<'a>(&self, ty: &HiveType, array: &'a dyn Array, place: &Place) -> Result<Cells<'a>> {
        let cells = match ty {
            HiveType::Array(_) | HiveType::Map(..) => self.collections(ty, array, place)?,
            HiveType::Struct(_) => self.structs(ty, array, place)?,
            HiveType::Union(branches) => self.unions(branches, array, place)?,
            _ => self.primitives(ty, array, place)?,
        };
        // No number or date has a backslash, so most columns need no look.
        if ty.is_nested() || ty.is_text() || !self.syntax.null.iter().flatten().any(|&byte| byte == b'\\') {
            let mut gate = self.options.losses(&place.path);
            for row in (0..array.len()).filter(|&row| cells.get(row).is_some_and(|text| self.syntax.is_null(text))) {
                gate.admit(row, "were spelt like the null marker and will read as NULL", || {
                    let (value, null) = (Printer::new(ty, array).show(row), quoted(cells.get(row).unwrap_or_default()));
                    let remedy = match ty.is_nested() {
                        true => "write a binary format",
                        false => "choose another with --out-property serialization.null.format=TEXT",
                    };
                    (
                        format!("the value {} would be written as the null marker {null}", quoted(value.as_bytes())),
                        remedy.into(),
                    )
                })?;
            }
        }
        Ok(cells)
    }

    fn collections(&self, ty: &HiveType, array: &dyn Array, place: &Place) -> Result<Cells<'static>> {
        let (offsets, arrays) = column::entries(array);
        let separators = &self.syntax.separators[place.level..][..arrays.len()];
        let mut parts = Vec::new();
        for ((name, ty), array) in ty.children().into_iter().zip(&arrays) {
            // Only the first key separator of an entry counts, so its value may hold more.
            let place = place.child(&name, separators.len(), &separators[..separators.len() - parts.len()]);
            parts.push(self.encode(ty, array, &place).map_err(|error| error.in_list(&offsets))?);
        }
        let mut gate = self.options.losses(&place.path);
        Cells::build(array.len(), array.nulls(), |out, row| {
            let (items, start) = (offsets[row] as usize..offsets[row + 1] as usize, out.len());
            for index in items.clone() {
                if index > items.start {
                    out.push(separators[0]);
                }
                self.put(out, &parts[0], index);
                if let [_, values] = &parts[..] {
                    out.push(separators[1]);
                    self.put(out, values, index);
                }
            }
            if out.len() > start || items.is_empty() {
                return Ok(());
            }
            gate.admit(row, "held one empty element and will read as empty", || {
                let value = Printer::new(ty, array).show(row);
                (format!("in text, {value} is the same as an empty array"), "write a binary format".into())
            })
        })
    }

    fn structs(&self, ty: &HiveType, array: &dyn Array, place: &Place) -> Result<Cells<'static>> {
        let separator = self.syntax.separators[place.level];
        let children = ty.children().into_iter().zip(array.as_struct().columns());
        let fields = children.map(|((name, ty), array)| self.encode(ty, array, &place.child(&name, 1, &[separator])));
        let fields = fields.collect::<Result<Vec<_>>>()?;
        Cells::build(array.len(), array.nulls(), |out, row| {
            for (index, field) in fields.iter().enumerate() {
                if index > 0 {
                    out.push(separator);
                }
                self.put(out, field, row);
            }
            Ok(())
        })
    }

    fn unions(&self, branches: &[HiveType], array: &dyn Array, place: &Place) -> Result<Cells<'static>> {
        let (union, separator) = (array.as_union(), self.syntax.separators[place.level]);
        let branch = |(tag, ty): (i8, _)| self.encode(ty, union.child(tag), &place.child(&tag.to_string(), 1, &[]));
        let branches = (0..).zip(branches).map(branch).collect::<Result<Vec<_>>>()?;
        Cells::build(array.len(), column::presence(array).as_ref(), |out, row| {
            write_integer(out, union.type_id(row));
            out.push(separator);
            self.put(out, &branches[union.type_id(row) as usize], row);
            Ok(())
        })
    }
}
