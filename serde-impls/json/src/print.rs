//! Prints rows as canonical JSON, a column at a time. Rare types and values are left to core's printer.

use arrow_array::{
    Array, ArrayRef, RecordBatch,
    cast::AsArray,
    types::{Float32Type, Float64Type},
};
use hformat_core::{
    Error, Field, HiveType, Result, Schema, column,
    literal::{Printer, write_json_string},
    serde::{Cell, Cells},
};
use hformat_fast_text::{
    join::{Part, join, rewrite, rows_at_once},
    print::cells,
    scan::{Marks, marked_cells},
};

const NULL: &[u8] = b"null";

/// Appends one object for each row, and `ending` after it. Appends where in `out` each ends to `ends`.
pub fn print_rows(
    schema: &Schema,
    batch: &RecordBatch,
    ending: &[u8],
    out: &mut Vec<u8>,
    ends: &mut Vec<usize>,
) -> Result<()> {
    let (labels, step) = (labels(schema), rows_at_once(schema.len()));
    let ending = [if schema.is_empty() { &b"{}"[..] } else { b"}" }, ending].concat();
    for start in (0..batch.num_rows()).step_by(step) {
        let rows = batch.slice(start, step.min(batch.num_rows() - start));
        join(&members(schema, &labels, rows.columns())?, rows.num_rows(), NULL, &ending, out, ends);
    }
    Ok(())
}

/// What comes before each value of an object.
fn labels(fields: &[Field]) -> Vec<Vec<u8>> {
    let label = |(index, field): (usize, &Field)| {
        let mut label = vec![if index == 0 { b'{' } else { b',' }];
        write_json_string(&mut label, field.name.as_bytes());
        label.push(b':');
        label
    };
    fields.iter().enumerate().map(label).collect()
}

fn members<'a>(fields: &[Field], labels: &'a [Vec<u8>], columns: &'a [ArrayRef]) -> Result<Vec<Part<'a>>> {
    let members = fields.iter().zip(labels).zip(columns);
    members.map(|((field, label), array)| Ok(Part { label, ..part(&field.ty, array)? })).collect()
}

/// The text of `rows` rows of parts, each with its `ending`, and where each starts and the last ends.
fn joined(parts: &[Part<'_>], rows: usize, ending: &[u8]) -> Result<(Vec<u8>, Vec<u32>)> {
    let (mut data, mut starts) = (Vec::new(), Vec::with_capacity(rows + 1));
    starts.push(0);
    join(parts, rows, NULL, ending, &mut data, &mut starts);
    if data.len() > i32::MAX as usize {
        return Err(Error::limit("the size of one column's JSON in a batch", data.len(), i32::MAX));
    }
    Ok((data, starts.into_iter().map(|start| start as u32).collect()))
}

fn part<'a>(ty: &HiveType, array: &'a dyn Array) -> Result<Part<'a>> {
    let whole = |data: Vec<u8>, cells: Vec<Cell>| Cells { data: data.into(), cells }.with_nulls(array.nulls());
    let is_finite = || match ty {
        HiveType::Float => array.as_primitive::<Float32Type>().values().iter().all(|it| it.is_finite()),
        _ => array.as_primitive::<Float64Type>().values().iter().all(|it| it.is_finite()),
    };
    let (cells, wrapping) = match ty {
        _ if ty.is_integer() || *ty == HiveType::Boolean => (cells(ty, array)?, None),
        HiveType::Float | HiveType::Double if is_finite() => (cells(ty, array)?, None),
        HiveType::Float | HiveType::Double | HiveType::Union(_) => (one_by_one(ty, array)?, None),
        HiveType::Struct(fields) if fields.is_empty() => (one_by_one(ty, array)?, None),
        HiveType::Struct(fields) => {
            let labels = labels(fields);
            let (data, starts) = joined(&members(fields, &labels, array.as_struct().columns())?, array.len(), b"}")?;
            (whole(data, starts.windows(2).map(|pair| pair[0]..pair[1]).collect()), None)
        }
        HiveType::Array(item) | HiveType::Map(_, item) => {
            let (offsets, children) = column::entries(array);
            let items = part(item, &children[children.len() - 1])?;
            let (parts, brackets) = match ty {
                HiveType::Map(key, _) => (vec![string(key, &children[0])?, Part { label: b":", ..items }], *b"{}"),
                _ => (vec![items], *b"[]"),
            };
            // A row is a run of items, without the comma after the last.
            let (data, starts) = joined(&parts, children[0].len(), b",")?;
            let row = |pair: &[i32]| starts[pair[0] as usize]..starts[pair[1] as usize] - u32::from(pair[1] > pair[0]);
            (whole(data, offsets.windows(2).map(row).collect()), Some(brackets))
        }
        _ if ty.is_text() => return string(ty, array),
        _ => (cells(ty, array)?, Some(*b"\"\"")),
    };
    Ok(Part { label: b"", cells, wrapping })
}

/// Each value's plain text as a JSON string.
fn string<'a>(ty: &HiveType, array: &'a dyn Array) -> Result<Part<'a>> {
    let (mut cells, mut quoted) = (cells(ty, array)?, Vec::new());
    let rows = marked_cells(&cells.data, &cells.cells, Marks::<2, true>(*b"\"\\"));
    rewrite(&mut cells, &rows, |out, text| {
        quoted.clear();
        write_json_string(&mut quoted, text);
        out.extend_from_slice(&quoted[1..quoted.len() - 1]);
    });
    Ok(Part { label: b"", cells, wrapping: Some(*b"\"\"") })
}

fn one_by_one(ty: &HiveType, array: &dyn Array) -> Result<Cells<'static>> {
    let printer = Printer::new(ty, array);
    Cells::build(array.len(), None, |out, row| {
        printer.write_json(out, row);
        Ok(())
    })
}
