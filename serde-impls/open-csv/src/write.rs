//! Writes every value in quotes, as Hive does. Unlike Hive, it also escapes the escape, so that it reads back.

use arrow_array::RecordBatch;
use hformat_core::{
    HiveType, Result, Schema, WriteOptions,
    literal::{Printer, quoted},
    serde::Serializer,
};

use crate::Dialect;

pub(crate) struct Writer {
    pub dialect: Dialect,
    pub schema: Schema,
    pub options: WriteOptions,
}

impl Writer {
    /// `line_breaks` are those that a record cannot hold.
    fn write(
        &self,
        batch: &RecordBatch,
        line_breaks: &[u8],
        out: &mut Vec<u8>,
        mut end_row: impl FnMut(&mut Vec<u8>),
    ) -> Result<()> {
        let Dialect { separator, quote, escape, charset } = self.dialect;
        let fields = self.schema.iter().zip(batch.columns());
        let mut columns: Vec<_> =
            fields.map(|(it, array)| (Printer::new(&it.ty, array), &it.ty, self.options.losses(&it.name))).collect();
        let mut text = Vec::new();
        for row in 0..batch.num_rows() {
            // A NULL string can be written only by leaving out its field and all after it.
            let count = columns.iter().rposition(|(printer, ..)| !printer.is_null(row)).map_or(0, |last| last + 1);
            let start = out.len();
            for (index, (printer, ty, gate)) in columns[..count].iter_mut().enumerate() {
                out.extend((index > 0).then_some(separator));
                if printer.is_null(row) {
                    if ty.is_text() || **ty == HiveType::Binary {
                        gate.admit(row, "were NULL and became empty", || {
                            (
                                "OpenCSVSerde reads NULL back as an empty string".into(),
                                "use the SerDe lazysimple".into(),
                            )
                        })?;
                    }
                    continue;
                }
                text.clear();
                printer.write_text(&mut text, row);
                text.extend_from_slice(if matches!(ty, HiveType::TimestampLocalTz(_)) { b" UTC" } else { b"" });
                if text.iter().any(|byte| line_breaks.contains(byte)) {
                    gate.admit(row, "held line breaks, which became spaces", || {
                        (
                            format!("{} holds a line break, which OpenCSVSerde cannot read", quoted(&text)),
                            "use --to csv".into(),
                        )
                    })?;
                }
                out.push(quote);
                for &byte in charset.restrict(&text, row, gate)?.iter() {
                    out.extend((byte == quote || byte == escape).then_some(byte));
                    out.push(if line_breaks.contains(&byte) { b' ' } else { byte });
                }
                out.push(quote);
            }
            charset.convert_end(out, start)?;
            end_row(out);
        }
        Ok(())
    }
}

impl Serializer for Writer {
    fn serialize(&self, batch: &RecordBatch, data: &mut Vec<u8>, ends: &mut Vec<usize>) -> Result<()> {
        // Inside quotes, Hive reads every line break as LF.
        self.write(batch, b"\r", data, |data| ends.push(data.len()))
    }

    fn serialize_lines(&self, batch: &RecordBatch, out: &mut Vec<u8>) -> Result<()> {
        self.write(batch, b"\r\n", out, |out| out.push(b'\n'))
    }
}
