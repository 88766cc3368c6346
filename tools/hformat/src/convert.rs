//! Writes a scan's rows in another format.

use std::{
    io,
    path::Path,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering},
    },
};

use hformat_core::{
    Codec, ColumnMatching, Error, OutputFormat, Profile, Registry, Result, Schema, Sink, WriteOptions,
    adapt::{Adapter, Unmatched, check_utf8},
};
use hformat_table::{SortKey, TableDef};

use crate::{
    Scan,
    pipeline::{Rows, Stream, encode},
    sort::Sorter,
    stage::Staged,
};

/// What to do if the output exists.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Existing {
    /// Stop before anything is read.
    #[default]
    Refuse,
    /// Replace it once the new one is complete.
    Overwrite,
}

/// How to write.
#[derive(Clone, Debug, Default)]
pub struct Writing {
    /// The format's name. By default, the table's, or else the one that the output's extension stands for.
    pub format: Option<String>,
    /// The table to write for: its columns, format and properties.
    pub table: Option<TableDef>,
    /// A SerDe's short name or Java class, instead of the table's.
    pub serde: Option<String>,
    /// Who will read the output. By default, Hive 3 if there is a `table`, else modern engines.
    pub profile: Option<Profile>,
    /// The format's own options. Its properties are added to the table's.
    pub options: WriteOptions,
    /// The order to write the rows in. By default, the input's.
    pub sort_by: Vec<SortKey>,
    /// What to do if the output exists.
    pub existing: Existing,
}

/// What a job read and wrote.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Summary {
    /// The rows that were written, or else read.
    pub rows: u64,
    /// The input files that are not empty.
    pub input_files: u64,
    /// Their size.
    pub input_bytes: u64,
    /// The files written.
    pub output_files: u64,
    /// Their size.
    pub output_bytes: u64,
}

impl Writing {
    fn format(&self, registry: &Registry, name: &str) -> Result<Arc<dyn OutputFormat>> {
        let declared = self.table.as_ref().and_then(|table| table.format.as_deref());
        if let Some(format) = self.format.as_deref().or(declared) {
            return registry.output(format);
        }
        // A table with no STORED AS is text.
        let default = || self.table.as_ref().and_then(|_| registry.output("text").ok());
        registry.output_by_extension(name).or_else(default).ok_or_else(|| {
            Error::usage("the output's format is not known", "pass --to, or end its name in .orc, .parquet or the like")
        })
    }

    fn options(&self, scan: &Scan, name: &str) -> Result<WriteOptions> {
        let (context, table) = (&scan.0.context, self.table.clone().unwrap_or_default());
        let mut options =
            WriteOptions { properties: table.properties, report: context.report.clone(), ..self.options.clone() };
        options.properties.extend(self.options.properties.iter());
        options.profile = self.profile.unwrap_or(if self.table.is_some() { Profile::Hive3 } else { options.profile });
        if let Some(serde) = self.serde.as_ref().or(table.serde.as_ref()) {
            options.serde = Some(context.registry.serde(serde)?);
        }
        let named = Some(Codec::split_extension(name).1).filter(|codec| *codec != Codec::None);
        options.compression = options.compression.or(named.map(Into::into));
        Ok(options)
    }
}

/// Names decide if they all agree; made-up names such as `_col0` leave it to the order. No column may be lost.
fn matching_for(source: &Schema, target: &Schema) -> Result<ColumnMatching> {
    let matching = if source.has_made_up_names() { ColumnMatching::ByPosition } else { ColumnMatching::ByName };
    match Unmatched::between(source, target, matching).dropped.first() {
        Some(name) => Err(Error::schema(
            format!("the output table has no column `{name}`"),
            "add it to --out-ddl, or choose the columns to write with --columns",
        )),
        None => Ok(matching),
    }
}

struct CountingSink(Sink, Arc<AtomicU64>);

impl io::Write for CountingSink {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.write(bytes).inspect(|&written| _ = self.1.fetch_add(written as u64, Ordering::Relaxed))
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}

impl Scan {
    /// The rows as the output table holds them.
    fn rows_for(&self, writing: &Writing, options: &WriteOptions) -> Result<(Schema, Stream<Rows>)> {
        let Some(target) = writing.table.as_ref().map(|table| table.columns.clone()).filter(|it| !it.is_empty()) else {
            return Ok((self.schema().clone(), self.0.rows()));
        };
        let all: Vec<usize> = (0..target.len()).collect();
        let adapter = Adapter::new(self.schema(), matching_for(self.schema(), &target)?, &target, &all)?;
        let (schema, options) = (target.clone(), options.clone());
        let adapt = move |batch: arrow_array::RecordBatch| {
            check_utf8(&adapter.apply(&batch.project(adapter.source_columns())?, &options)?, &schema, &options)
        };
        Ok((target, self.0.map_rows(adapt)))
    }

    fn write(
        &self,
        sink: Sink,
        scratch: &Path,
        format: &dyn OutputFormat,
        writing: &Writing,
        options: &WriteOptions,
    ) -> Result<Summary> {
        let (schema, mut rows) = self.rows_for(writing, options)?;
        if !writing.sort_by.is_empty() {
            rows = Sorter::new(&self.0.workers, &schema, &writing.sort_by, scratch.to_owned())?.sorted(rows);
        }
        let bytes = Arc::new(AtomicU64::new(0));
        let output = format.create(Box::new(CountingSink(sink, bytes.clone())), &schema, options)?;
        let rows = encode(&self.0.workers, rows, output)?;
        self.0.context.progress.check()?;
        Ok(Summary { rows, output_files: 1, output_bytes: bytes.load(Ordering::Relaxed), ..self.0.input_summary() })
    }

    /// Writes the rows to a sink, as one file.
    pub fn write_to(&self, sink: Sink, writing: &Writing) -> Result<Summary> {
        self.write(
            sink,
            &std::env::temp_dir(),
            &*writing.format(&self.0.context.registry, "")?,
            writing,
            &writing.options(self, "")?,
        )
    }

    /// Writes the rows to a file or folder, which appears whole or not at all.
    ///
    /// `output` is one file if it has a format's extension or the input is one file; otherwise it is a folder.
    pub fn convert(&self, output: impl AsRef<Path>, writing: &Writing) -> Result<Summary> {
        let output = output.as_ref();
        self.convert_unnamed(output, writing).map_err(|error| error.in_file(output.display()))
    }

    fn convert_unnamed(&self, output: &Path, writing: &Writing) -> Result<Summary> {
        let (registry, name) = (&self.0.context.registry, output.file_name().unwrap_or_default().to_string_lossy());
        let (format, options) = (writing.format(registry, &name)?, writing.options(self, &name)?);
        let suffix = format.name_suffix(&options);
        let one_input = matches!(&self.0.inputs[..], [input] if !input.is_dir());
        let replace = writing.existing == Existing::Overwrite;
        let (staged, sink) = if one_input || registry.output_by_extension(&name).is_some() {
            if !name.to_lowercase().ends_with(&suffix) {
                let cause = "readers find this format's codec by the file's extension, which the name lacks";
                return Err(Error::usage(cause, format!("end the name in {suffix}")));
            }
            Staged::file(output, replace, &self.0.inputs)?
        } else {
            let staged = Staged::folder(output, replace, &self.0.inputs)?;
            let sink = staged.create(Path::new(&format!("000000_0{suffix}")))?;
            (staged, sink)
        };
        let summary = self.write(sink, staged.scratch(), &*format, writing, &options)?;
        staged.publish()?;
        Ok(summary)
    }
}
