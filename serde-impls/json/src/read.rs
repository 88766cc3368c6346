//! Reads whole records as rows, and single cells as values.

use arrow_array::RecordBatch;
use hformat_core::{
    Error, ErrorKind, HiveType, ReadOptions, Result, Schema,
    column::{self, ColumnBuilder as Column},
    literal::quoted,
    serde::{Cell, Deserializer, Records},
};

use crate::{
    Dialect,
    decode::{Parser, Rules, Stop, bad_value, is_valid, jiter},
    plan::Node,
    quick::Quick,
    scalar::{self, Fate},
};

impl Rules {
    fn count(&self, mut fates: Vec<(String, Fate)>) {
        fates.sort_unstable();
        for same in fates.chunk_by(|a, b| a == b) {
            self.options.report.count(&same[0].0, same[0].1, same.len() as u64);
        }
    }
}

impl Stop {
    fn into_error(self, text: &[u8]) -> Error {
        match self {
            Self::Failed(error) => error,
            Self::Syntax(error) => {
                let cause =
                    format!("{} is not valid JSON: {} at its byte {}", quoted(text), error.error_type, error.index + 1);
                let remedy = "put one whole JSON object on each line, as `jq -c` does";
                Error::new(ErrorKind::Corrupt, cause).with_remedy(remedy)
            }
            Self::RepeatedKey => unreachable!("a careful attempt skips repeated keys"),
        }
    }
}

/// Reads records that each hold one JSON object.
pub struct JsonReader {
    rules: Rules,
    row: Node,
    /// The wanted columns, and each field's place among them.
    schema: Schema,
    places: Vec<Option<usize>>,
    ignores_malformed: bool,
}

impl JsonReader {
    /// Prepares to read the `columns` (ascending indexes) of rows of this `schema`.
    pub fn new(dialect: Dialect, schema: &Schema, columns: &[usize], options: &ReadOptions) -> Result<Self> {
        let properties = &options.properties;
        Ok(Self {
            rules: Rules { dialect, raw_binary: dialect.has_raw_binary(properties)?, options: options.clone() },
            row: Node::new(&HiveType::Struct(schema.to_vec()), String::new(), dialect, properties),
            schema: schema.project(columns),
            places: (0..schema.len()).map(|field| columns.binary_search(&field).ok()).collect(),
            ignores_malformed: dialect != Dialect::Hive && properties.flag("ignore.malformed.json"),
        })
    }

    fn read_row(&self, parser: &mut Parser<'_>, columns: &mut [Column], row: usize) -> Result<(), Stop> {
        let text = parser.text.trim_ascii();
        let is_row = text.starts_with(b"{") || (text.starts_with(b"[") && self.rules.dialect == Dialect::OpenX);
        let is_ignored = self.ignores_malformed && !(is_row && is_valid(text));
        if is_ignored || (self.rules.dialect != Dialect::Canonical && matches!(text, b"" | b"null")) {
            parser.fates.push((String::new(), "were empty or malformed lines, and became rows of NULLs"));
            columns.iter_mut().for_each(Column::push_null);
            return Ok(());
        }
        if !is_row {
            let cause = format!("{} is not a JSON object", quoted(text));
            let remedy = "put one object on each line; `jq -c '.[]'` does that for a file that is one array";
            return Err(Error::new(ErrorKind::Corrupt, cause).with_remedy(remedy).into());
        }
        let peek = parser.json.peek()?;
        parser.members(peek, &self.row, Some(&self.places), columns, row)?;
        Ok(parser.json.finish()?)
    }

    fn builders(&self, records: Records<'_>) -> Vec<Column> {
        self.schema.iter().map(|field| Column::new(&field.ty, records.spans.len())).collect()
    }

    fn finish(&self, columns: Vec<Column>, fates: Vec<(String, Fate)>, records: Records<'_>) -> Result<RecordBatch> {
        self.rules.count(fates);
        let columns = columns.into_iter().zip(self.schema.iter()).map(|(column, field)| column.finish(&field.ty));
        column::batch(&self.schema, columns.collect::<Result<_>>()?, records.spans.len())
    }

    fn attempt_quickly(&self, records: Records<'_>) -> Option<Result<RecordBatch>> {
        let (mut columns, mut parser) = (self.builders(records), Quick::new(records.data));
        for (row, span) in records.spans.iter().enumerate() {
            parser.row(span, &self.row, &self.places, &mut columns, row)?;
        }
        Some(self.finish(columns, parser.fates, records))
    }

    fn attempt(&self, records: Records<'_>, careful: bool) -> Result<RecordBatch> {
        let (mut columns, mut fates) = (self.builders(records), Vec::new());
        for (row, span) in records.spans.iter().enumerate() {
            let text = &records.data[span.start as usize..span.end as usize];
            let mut parser = Parser { rules: &self.rules, text, json: jiter(text), careful, fates: &mut fates };
            match self.read_row(&mut parser, &mut columns, row) {
                Err(Stop::RepeatedKey) if !careful => return self.attempt(records, true),
                read => read.map_err(|stop| stop.into_error(text).at_row(row))?,
            }
        }
        self.finish(columns, fates, records)
    }
}

impl Deserializer for JsonReader {
    fn deserialize(&self, records: Records<'_>) -> Result<RecordBatch> {
        let has_raw_binary = self.rules.raw_binary && self.row.ty.any(&|ty| *ty == HiveType::Binary);
        let quickly = (!has_raw_binary).then(|| self.attempt_quickly(records)).flatten();
        quickly.unwrap_or_else(|| self.attempt(records, false))
    }
}

/// Reads one column's values from their plain text, as a CSV file holds them. A nested value is JSON.
pub struct CellReader {
    rules: Rules,
    node: Node,
}

impl CellReader {
    /// A reader for this column.
    pub fn new(field: &hformat_core::Field, options: &ReadOptions) -> Self {
        let node = Node::new(&field.ty, field.name.clone(), Dialect::Canonical, &options.properties);
        Self { rules: Rules { dialect: Dialect::Canonical, raw_binary: false, options: options.clone() }, node }
    }

    /// Pushes cells of `data` for as long as they are NULL or have the usual spelling of a common type.
    #[inline(always)]
    pub fn push_usual(&self, data: &[u8], cells: impl Iterator<Item = Cell>, column: &mut Column) {
        scalar::push_usual(column, &self.node, data, cells);
    }

    /// Pushes any value that is not NULL.
    pub fn push(&self, text: &[u8], column: &mut Column) -> Result<()> {
        if self.node.ty.is_nested() {
            return self.push_nested(text, column);
        }
        scalar::push(column, &self.node.ty, text).or_else(|fate| self.admit(fate, text))
    }

    #[cold]
    fn admit(&self, fate: Fate, text: &[u8]) -> Result<()> {
        let (options, node) = (&self.rules.options, &self.node);
        options.bad_values(&node.path).admit(0, fate, || bad_value(options, node, text))
    }

    fn push_nested(&self, text: &[u8], column: &mut Column) -> Result<()> {
        let node = &self.node;
        let mut fates = Vec::new();
        let read = Parser { rules: &self.rules, text, json: jiter(text), careful: true, fates: &mut fates }
            .cell(node, text, column);
        self.rules.count(fates);
        read.map_err(|stop| stop.into_error(text))
    }
}

#[cfg(test)]
mod tests {
    use hformat_core::{BadValues, literal::json_lines};
    use proptest::{prelude::*, sample::Index, test_runner::RngSeed};

    use super::*;

    const SCHEMA: &str = "id int, a_rather_long_column_name string, t timestamp, m map<int,array<double>>, s struct<b:boolean,d:decimal(5,2)>";
    const ROWS: [&str; 3] = [
        r#"{"id":10,"a_rather_long_column_name":"a\"\u00e9","t":"2024-01-31 10:00:00","m":{"1":[1.5e+2,null,-0.25],"2":[]}}"#,
        r#" { "s" : { "d" : "1.5" , "b" : true } , "other" : [ { } ] , "ID" : null , "a_rather_long_column_name" : 7 } "#,
        r#"{"id":1,"m":{},"s":{"b":false,"d":20.05}}"#,
    ];

    /// The rows and the findings of the quick parser, if it gives any, or of the full one.
    fn read(dialect: Dialect, columns: &[usize], row: &[u8], quickly: bool) -> Option<(Vec<u8>, String)> {
        let options = ReadOptions { bad_values: BadValues::Hive, ..Default::default() };
        let reader = JsonReader::new(dialect, &SCHEMA.parse().unwrap(), columns, &options).unwrap();
        // What follows the record must not count as part of it.
        let (data, span) = ([row, b"\"}]}}                                   "].concat(), 0..row.len() as u32);
        let records = Records { data: &data, spans: std::slice::from_ref(&span) };
        let batch = if quickly { reader.attempt_quickly(records)? } else { reader.attempt(records, false) };
        let mut text = Vec::new();
        json_lines(&mut text, &reader.schema, &batch.ok()?);
        Some((text, format!("{:?}", options.report.findings())))
    }

    #[test]
    fn usual_rows_need_only_the_quick_parser() {
        for row in ROWS.map(str::as_bytes) {
            let quickly = read(Dialect::Canonical, &[0, 1, 2, 3, 4], row, true);
            assert!(quickly.is_some() && quickly == read(Dialect::Canonical, &[0, 1, 2, 3, 4], row, false));
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 6000, rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn what_the_quick_parser_accepts_the_full_one_reads_alike(
            row in prop::sample::select(&ROWS[..]),
            dialect in prop::sample::select(&[Dialect::Hive, Dialect::OpenX, Dialect::Canonical][..]),
            columns in prop::sample::subsequence(&[0, 1, 2, 3, 4], 3..=5),
            (at, removed) in (any::<Index>(), 0..3_usize),
            added in r#"|[-0-9e.,:"\\{}\[\] \n\x0Cé]{1,2}|"id":2,|"1":[3],|"b":1,"#,
        ) {
            let (mut row, at) = (row.as_bytes().to_vec(), at.index(row.len()));
            row.splice(at..row.len().min(at + removed), added.bytes());
            if let Some(quickly) = read(dialect, &columns, &row, true) {
                prop_assert_eq!(Some(quickly), read(dialect, &columns, &row, false), "{}", quoted(&row));
            }
        }
    }
}
