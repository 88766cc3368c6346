//! Reads whole records as rows, and single cells as values.

use arrow_array::RecordBatch;
use hformat_core::{
    Error, ErrorKind, HiveType, ReadOptions, Result, Schema,
    column::{self, ColumnBuilder as Column},
    literal::quoted,
    serde::{Deserializer, Records},
};

use crate::{
    Dialect,
    decode::{Parser, Rules, Stop, bad_value, is_valid, jiter},
    plan::Node,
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

    fn attempt(&self, records: Records<'_>, careful: bool) -> Result<RecordBatch> {
        let mut columns: Vec<_> = self.schema.iter().map(|field| Column::new(&field.ty, records.spans.len())).collect();
        let mut fates = Vec::new();
        for (row, span) in records.spans.iter().enumerate() {
            let text = &records.data[span.start as usize..span.end as usize];
            let mut parser = Parser { rules: &self.rules, text, json: jiter(text), careful, fates: &mut fates };
            match self.read_row(&mut parser, &mut columns, row) {
                Err(Stop::RepeatedKey) if !careful => return self.attempt(records, true),
                read => read.map_err(|stop| stop.into_error(text).at_row(row))?,
            }
        }
        self.rules.count(fates);
        let columns = columns.into_iter().zip(self.schema.iter()).map(|(column, field)| column.finish(&field.ty));
        column::batch(&self.schema, columns.collect::<Result<_>>()?, records.spans.len())
    }
}

impl Deserializer for JsonReader {
    fn deserialize(&self, records: Records<'_>) -> Result<RecordBatch> {
        self.attempt(records, false)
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

    /// Pushes a value that is not NULL.
    #[inline]
    pub fn push(&self, text: &[u8], column: &mut Column) -> Result<()> {
        let (options, node) = (&self.rules.options, &self.node);
        if !node.ty.is_nested() {
            let admit = |fate| options.bad_values(&node.path).admit(0, fate, || bad_value(options, node, text));
            return scalar::push(column, &node.ty, text).or_else(admit);
        }
        let mut fates = Vec::new();
        let read = Parser { rules: &self.rules, text, json: jiter(text), careful: true, fates: &mut fates }
            .cell(node, text, column);
        self.rules.count(fates);
        read.map_err(|stop| stop.into_error(text))
    }
}
