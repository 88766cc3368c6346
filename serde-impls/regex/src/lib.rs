//! Hive's RegexSerDe, which only reads. Each group of `input.regex` is a column, and a record that does not match as a
//! whole is a row of NULLs.

mod pattern;

use arrow_array::RecordBatch;
use fancy_regex::Regex;
use hformat_core::{
    Error, ErrorKind, HiveType, ReadOptions, Registry, Result, Schema, WriteOptions, column,
    literal::quoted,
    serde::{Deserializer, NULL_CELL, Records, SerDe, Serializer},
};
use hformat_lazy_simple::{Charset, ColumnReader, unnamed_columns};

/// RegexSerDe.
#[derive(Clone, Copy, Debug)]
pub struct RegexSerDe;

fn compile(options: &ReadOptions) -> Result<Regex> {
    let missing = || Error::usage("RegexSerDe needs the property input.regex", "pass --property input.regex=PATTERN");
    let java = options.properties.get("input.regex").ok_or_else(missing)?;
    Regex::new(&pattern::translate(java, options.properties.flag("input.regex.case.insensitive"))).map_err(|why| {
        Error::usage(format!("input.regex {java:?} is not valid: {why}"), "correct it; in DDL, double each backslash")
    })
}

impl SerDe for RegexSerDe {
    fn name(&self) -> &'static str {
        "regex"
    }

    fn class_names(&self) -> &'static [&'static str] {
        &["org.apache.hadoop.hive.serde2.RegexSerDe", "org.apache.hadoop.hive.contrib.serde2.RegexSerDe"]
    }

    fn guess_schema(&self, _sample: Records<'_>, options: &ReadOptions) -> Result<Schema> {
        unnamed_columns(compile(options)?.captures_len() - 1, &HiveType::String)
    }

    fn deserializer(&self, schema: &Schema, columns: &[usize], options: &ReadOptions) -> Result<Box<dyn Deserializer>> {
        let regex = compile(options)?;
        if regex.captures_len() - 1 != schema.len() {
            let cause =
                format!("input.regex has {} groups, and the table {} columns", regex.captures_len() - 1, schema.len());
            return Err(Error::schema(cause, "give each column one group, and write other groups as (?:...)"));
        }
        if let Some(field) = schema.iter().find(|field| field.ty.is_nested()) {
            return Err(Error::schema(format!("RegexSerDe has no {}", field.ty), "use string").in_column(&field.name));
        }
        Ok(Box::new(Reader {
            regex,
            columns: columns.into(),
            schema: schema.project(columns),
            charset: Charset::of(&options.properties)?,
            values: ColumnReader::plain(options)?.with_java_rules(),
            options: options.clone(),
        }))
    }

    fn serializer(&self, _schema: &Schema, _options: &WriteOptions) -> Result<Box<dyn Serializer>> {
        Err(Error::unsupported("RegexSerDe cannot write, in Hive or here", "write with another SerDe"))
    }
}

struct Reader {
    regex: Regex,
    columns: Vec<usize>,
    schema: Schema,
    charset: Charset,
    values: ColumnReader,
    options: ReadOptions,
}

impl Reader {
    fn read(&self, records: Records<'_>) -> Result<RecordBatch> {
        let (mut text, mut gate) = (String::new(), self.options.bad_values(""));
        let mut columns = vec![vec![NULL_CELL; records.spans.len()]; self.columns.len()];
        for (row, record) in records.iter().enumerate() {
            let start = text.len();
            text += &String::from_utf8_lossy(record);
            if text.as_bytes()[start..] != *record {
                gate.admit(row, "had bytes that are not UTF-8, which became U+FFFD", || {
                    (format!("{} is not UTF-8", quoted(record)), "pass --encoding".into())
                })?;
            }
            let groups = self.regex.captures(&text[start..]).map_err(|why| {
                Error::new(ErrorKind::Limit, format!("input.regex gave up: {why}"))
                    .with_remedy("simplify it")
                    .at_row(row)
            })?;
            match groups {
                Some(groups) => {
                    for (cells, group) in columns.iter_mut().zip(self.columns.iter().map(|index| groups.get(index + 1)))
                    {
                        cells[row] =
                            group.map_or(NULL_CELL, |it| (start + it.start()) as u32..(start + it.end()) as u32);
                    }
                }
                None if record.is_empty() => (),
                None => gate.admit(row, "did not match input.regex and became NULL", || {
                    (format!("{} does not match input.regex", quoted(record)), "correct the pattern".into())
                })?,
            }
        }
        let arrays =
            self.schema.iter().zip(&columns).map(|(field, cells)| self.values.read(field, text.as_bytes(), cells));
        column::batch(&self.schema, arrays.collect::<Result<_>>()?, records.spans.len())
    }
}

impl Deserializer for Reader {
    fn deserialize(&self, records: Records<'_>) -> Result<RecordBatch> {
        self.charset.with_utf8(records, &self.options, |records| self.read(records))
    }
}

/// Adds the SerDe to a registry.
pub fn register(registry: &mut Registry) {
    registry.add_serde(RegexSerDe);
}

#[cfg(test)]
mod tests {
    use hformat_conformance::json_rows;
    use hformat_core::BadValues;

    use super::*;

    #[test]
    fn patterns_and_values_mean_what_they_do_in_java() {
        let cases = [
            (r"(\d+)\s(\w+)", "a string, b string", "12 ab", r#"{"a":"12","b":"ab"}"#),
            (r"(\w+)", "a string", "é", r#"{"a":null}"#),
            (r"(a|ab)", "a string", "ab", r#"{"a":"ab"}"#),
            (r"\<\Q[.]\E(\p{Alpha}+)\001([^\S]*+)(?!x)", "a string, b string", "<[.]z\u{1} ", r#"{"a":"z","b":" "}"#),
            (r"(.*),(.*),(x)?", "a int, b boolean, c string", "1.5,yes,", r#"{"a":null,"b":false,"c":null}"#),
        ];
        for (pattern, schema, line, expected) in cases {
            let properties = [("input.regex", pattern)].into_iter().collect();
            let options = ReadOptions { properties, bad_values: BadValues::Hive, ..Default::default() };
            let schema: Schema = schema.parse().unwrap();
            let reader = RegexSerDe.deserializer(&schema, &Vec::from_iter(0..schema.len()), &options).unwrap();
            let span = 0..line.len() as u32;
            let batch = reader.deserialize(Records { data: line.as_bytes(), spans: &[span] }).unwrap();
            assert_eq!(json_rows(&schema, &[batch]), [expected], "{pattern}");
        }
    }
}
