//! A format and a SerDe of one's own, used through the same pipeline as the built-in ones.

use std::sync::Arc;

use arrow_array::{Int64Array, RecordBatch};
use hformat::{
    Context, Error, Reading, Result, Schema, TableDef, Writing,
    core::{
        FileReader, HiveType, InputFormat, ReadOptions, ReadRequest, Source, Split, Splits, WriteOptions,
        adapt::cast,
        column::{self, BytesBuilder},
        serde::{Deserializer, Records, SerDe, Serializer},
    },
};

/// `NUMS`, then little-endian 64-bit integers.
struct Numbers;

struct NumbersFile {
    source: Arc<dyn Source>,
    schema: Schema,
}

impl InputFormat for Numbers {
    fn name(&self) -> &'static str {
        "numbers"
    }

    fn recognises(&self, head: &[u8]) -> bool {
        head.starts_with(b"NUMS")
    }

    fn open(&self, source: Arc<dyn Source>, _options: &ReadOptions) -> Result<Arc<dyn FileReader>> {
        if source.size() % 8 != 4 {
            return Err(Error::corrupt("its last number is cut off").at_byte(source.size()));
        }
        Ok(Arc::new(NumbersFile { source, schema: "n bigint".parse()? }))
    }
}

impl FileReader for NumbersFile {
    fn schema(&self) -> &Schema {
        &self.schema
    }

    fn splits(self: Arc<Self>, request: &ReadRequest) -> Result<Splits> {
        let (size, step, wanted) =
            (self.source.size(), request.split_size.next_multiple_of(8), request.columns.clone());
        Ok(Box::new((4..size).step_by(step).map(move |start| {
            let (file, wanted, end) = (self.clone(), wanted.clone(), size.min(start + step as u64));
            Ok(Split::single(end - start, move || {
                let bytes = file.source.read(start..end)?;
                let numbers =
                    Int64Array::from_iter_values(bytes.as_chunks().0.iter().map(|&it| i64::from_le_bytes(it)));
                Ok(column::batch(&file.schema, vec![Arc::new(numbers)], bytes.len() / 8)?.project(&wanted)?)
            }))
        })))
    }
}

/// Records in which every column takes six bytes. It works in text files and SequenceFiles, with any codec.
#[derive(Debug)]
struct FixedWidth;

struct FixedWidthReader {
    schema: Schema,
    columns: Vec<usize>,
    options: ReadOptions,
}

impl SerDe for FixedWidth {
    fn name(&self) -> &'static str {
        "fixed-width"
    }

    fn class_names(&self) -> &'static [&'static str] {
        &["com.example.FixedWidthSerDe"]
    }

    fn deserializer(&self, schema: &Schema, columns: &[usize], options: &ReadOptions) -> Result<Box<dyn Deserializer>> {
        Ok(Box::new(FixedWidthReader {
            schema: schema.project(columns),
            columns: columns.to_vec(),
            options: options.clone(),
        }))
    }

    fn serializer(&self, _schema: &Schema, _options: &WriteOptions) -> Result<Box<dyn Serializer>> {
        Err(Error::unsupported("fixed-width records are only read", "write another format"))
    }
}

impl Deserializer for FixedWidthReader {
    fn deserialize(&self, records: Records<'_>) -> Result<RecordBatch> {
        let column = |(&index, field): (&usize, &hformat::core::Field)| {
            let mut cells = BytesBuilder::with_capacity(records.spans.len());
            for record in records.iter() {
                match record.chunks(6).nth(index) {
                    Some(cell) => cells.push(cell.trim_ascii()),
                    None => cells.push_null(),
                }
            }
            cast(&cells.finish()?, &HiveType::String, &field.ty, &mut self.options.bad_values(&field.name))
        };
        let columns = self.columns.iter().zip(self.schema.iter()).map(column).collect::<Result<_>>()?;
        column::batch(&self.schema, columns, records.spans.len())
    }
}

fn main() -> Result<()> {
    let mut context = Context::default();
    context.registry.add_input(Numbers);
    context.registry.add_serde(FixedWidth);

    let folder = tempfile::tempdir()?;
    let [numbers, text, orc] = ["numbers", "text", "numbers.orc"].map(|name| folder.path().join(name));
    std::fs::write(&numbers, [&b"NUMS"[..], &7_i64.to_le_bytes(), &(-80_i64).to_le_bytes()].concat())?;
    std::fs::write(&text, "seven      7\nminus    -80\n")?;

    context.scan(&[&numbers], &Reading::default())?.convert(&orc, &Writing::default())?;
    let table: TableDef =
        "CREATE TABLE t (name STRING, n INT) ROW FORMAT SERDE 'com.example.FixedWidthSerDe'".parse()?;
    let reading = Reading { table: Some(table), columns: Some(vec!["n".into()]), ..Reading::default() };
    let outcome = context.scan(&[&text], &reading)?.diff(&context.scan(&[&orc], &Reading::default())?, true)?;
    assert!(outcome.is_equal() && outcome.rows == [2, 2]);
    println!("both hold the same {} rows", outcome.rows[0]);
    Ok(())
}
