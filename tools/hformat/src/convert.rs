//! Writes a scan's rows in another format.

use std::{
    io,
    path::{Path, PathBuf},
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering},
    },
};

use hformat_core::{
    Codec, ColumnMatching, Error, OutputFormat, Profile, Registry, Result, Schema, Sink, WriteOptions,
    adapt::{Adapter, Unmatched, check_utf8},
};
use hformat_table::{Bucketing, SortKey, TableDef};

use crate::{
    Cluster, Destination, Scan,
    commit::{StagedFile, name_of, resolve_output},
    pipeline::{Rows, Stream, encode, encode_promptly},
    sort::Sorter,
    storage::{accepted, is_folder, is_url},
    write::TableWrite,
};

/// What to do if the output exists.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Existing {
    /// Stop before anything is read.
    #[default]
    Refuse,
    /// Replace it once the new one is complete. Of a table, only the partitions that are written are replaced.
    Overwrite,
    /// Add files to the table.
    Append,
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
    /// The columns whose values name partitions. By default, the table's or the input's.
    pub partition_by: Vec<String>,
    /// Partition columns that the input lacks, each with its value for every row.
    pub partition: Vec<(String, String)>,
    /// How to spread rows over buckets. By default, as the table or the input does.
    pub bucketing: Option<Bucketing>,
    /// What to do if the output exists.
    pub existing: Existing,
    /// Whether to keep the partitions that an interrupted run finished, where their inputs are unchanged.
    pub resume: bool,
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
    fn asks_for_layout(&self) -> bool {
        !self.partition_by.is_empty()
            || !self.partition.is_empty()
            || self.bucketing.is_some()
            || self.existing == Existing::Append
    }

    /// Refuses a layout for an output that is one file.
    fn check_one_file(&self) -> Result<()> {
        if self.asks_for_layout() {
            let remedy = "name a folder, without a format's extension, and give the format with --to";
            return Err(Error::usage("one file can have no partitions or buckets, and cannot be appended to", remedy));
        }
        Ok(())
    }

    pub(crate) fn format(&self, registry: &Registry, name: &str) -> Result<Arc<dyn OutputFormat>> {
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

    pub(crate) fn options(&self, scan: &Scan, name: &str) -> Result<WriteOptions> {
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

pub(crate) fn no_place_for(column: &str) -> Error {
    let remedy = "add it to --out-ddl, or choose the columns to write with --columns";
    Error::schema(format!("the output table has no column `{column}`"), remedy)
}

/// Names decide if they all agree; made-up names such as `_col0` leave it to the order. No column may be lost.
fn matching_for(source: &Schema, target: &Schema) -> Result<ColumnMatching> {
    let matching = if source.has_made_up_names() { ColumnMatching::ByPosition } else { ColumnMatching::ByName };
    match Unmatched::between(source, target, matching).dropped.first() {
        Some(name) => Err(no_place_for(name)),
        None => Ok(matching),
    }
}

/// Names the output, also where a hidden file of its own, which is gone by now, found no room.
fn in_output(error: Error, output: &Path) -> Error {
    let is_staged = error.is_lack_of_room() && error.file().is_some_and(|file| file.contains(".hformat"));
    if is_staged { error.without_file() } else { error }.in_file(output.display())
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
    /// The columns of one file. It has no folders, so it stores those partition columns that the input has.
    fn schema_for(&self, writing: &Writing) -> Schema {
        let Some(table) = writing.table.as_ref().filter(|it| !it.columns.is_empty()) else {
            return self.schema().clone();
        };
        let keys = table.partition_columns.iter().filter(|key| self.schema().index_of(&key.name).is_ok());
        table.columns.iter().chain(keys).cloned().collect()
    }

    /// The rows as the output table holds them.
    fn rows_for(&self, writing: &Writing, options: &WriteOptions) -> Result<(Schema, Stream<Rows>)> {
        let target = self.schema_for(writing);
        if target == *self.schema() {
            return Ok((target, self.0.rows()));
        }
        let all: Vec<usize> = (0..target.len()).collect();
        let adapter = Adapter::new(self.schema(), matching_for(self.schema(), &target)?, &target, &all)?;
        let (schema, options) = (target.clone(), options.clone());
        let adapt = move |batch: arrow_array::RecordBatch| {
            check_utf8(&adapter.apply(&batch.project(adapter.source_columns())?, &options)?, &schema, &options)
        };
        Ok((target, self.0.map_rows(adapt)))
    }

    /// A file has a folder for temporary files, and a stream has none.
    fn write(
        &self,
        sink: Sink,
        scratch: Option<&Path>,
        format: &dyn OutputFormat,
        writing: &Writing,
        options: &WriteOptions,
    ) -> Result<Summary> {
        let (schema, mut rows) = self.rows_for(writing, options)?;
        if !writing.sort_by.is_empty() {
            rows = Sorter::new(
                &self.0.workers,
                &schema,
                &writing.sort_by,
                scratch.map_or_else(std::env::temp_dir, Path::to_owned),
            )?
            .sorted(rows);
        }
        let bytes = Arc::new(AtomicU64::new(0));
        let output = format.create(Box::new(CountingSink(sink, bytes.clone())), &schema, options)?;
        let encode = if scratch.is_some() { encode } else { encode_promptly };
        let rows = encode(&self.0.workers, rows, output)?;
        self.0.context.progress.check()?;
        Ok(Summary { rows, output_files: 1, output_bytes: bytes.load(Ordering::Relaxed), ..self.0.input_summary() })
    }

    /// Writes the rows to a sink, as one file.
    pub fn write_to(&self, sink: Sink, writing: &Writing) -> Result<Summary> {
        writing.check_one_file()?;
        self.write(sink, None, &*writing.format(&self.0.context.registry, "")?, writing, &writing.options(self, "")?)
    }

    /// Where the output is. What a salvage would replace may be the only whole copy.
    fn target(&self, output: &Path, writing: &Writing) -> Result<PathBuf> {
        if self.0.reading.salvage && writing.existing == Existing::Overwrite {
            let remedy = "leave out --overwrite, and salvage to a new place";
            return Err(Error::usage("a salvage may lack rows, so it never replaces anything", remedy));
        }
        // A table's partitions and files may be links to somewhere else.
        let (plan, replaces) = (&self.0, writing.existing == Existing::Overwrite);
        let files = plan.files.iter().filter(|_| replaces).map(|file| PathBuf::from(&*file.name));
        let parts = plan.partitions.iter().map(|it| it.path.clone()).chain(files);
        let local = parts.filter(|path| plan.reads_folders && !is_url(path));
        resolve_output(output, &Vec::from_iter(plan.inputs.iter().cloned().chain(local)))
    }

    /// Whether an output is a table's folder, and not one file.
    fn writes_folder(&self, output: &Path, writing: &Writing) -> Result<bool> {
        let has_layout = |table: &TableDef| !table.partition_columns.is_empty() || table.bucketing.is_some();
        let one_input = self.0.inputs.len() == 1 && !self.0.reads_folders;
        if self.0.context.registry.output_by_extension(&name_of(output)).is_some() {
            // Spark's habit is to give a table's folder the format's extension.
            return Ok(writing.asks_for_layout() && is_folder(output)?);
        }
        Ok(!one_input
            || writing.asks_for_layout()
            || writing.table.iter().any(has_layout)
            || writing.table.is_some() && is_folder(output)?)
    }

    /// Writes the rows to a file or folder, which appears whole or not at all.
    ///
    /// `output` is one file if it has a format's extension, or if the input is one file and no layout is asked for.
    /// Otherwise it is a table's folder, with the input's partitions and buckets unless others are asked for.
    pub fn convert(&self, output: impl AsRef<Path>, writing: &Writing) -> Result<Summary> {
        let output = output.as_ref();
        let convert = || {
            let target = self.target(output, writing)?;
            if self.writes_folder(output, writing)? {
                return TableWrite::run(self, &target, writing, None);
            }
            let (format, options) = self.file_settings(output, writing)?;
            let (staged, sink) = StagedFile::start(target, writing.existing == Existing::Overwrite)?;
            let summary = self.write(sink, Some(staged.scratch()), &*format, writing, &options)?;
            staged.publish().map(|()| summary)
        };
        convert().map_err(|error| in_output(error, output))
    }

    /// The same for a table's folder, with its partitions written by other processes.
    pub fn convert_on(&self, cluster: &dyn Cluster, output: impl AsRef<Path>, writing: &Writing) -> Result<Summary> {
        let output = output.as_ref();
        let convert = || {
            let target = self.target(output, writing)?;
            if writing.resume || self.0.reading.salvage || !self.writes_folder(output, writing)? {
                let cause = "a cluster writes only a table's folder, and cannot resume or salvage";
                return Err(Error::usage(
                    cause,
                    "name a folder and leave out those options, or convert on one machine",
                ));
            }
            TableWrite::run(self, &target, writing, Some(cluster))
        };
        convert().map_err(|error| in_output(error, output))
    }

    /// What [`Self::convert`] would write and replace. It reads the rows only if they decide that, and writes nothing.
    pub fn destinations(&self, output: impl AsRef<Path>, writing: &Writing) -> Result<Vec<Destination>> {
        let output = output.as_ref();
        let preview = || {
            let path = self.target(output, writing)?;
            if self.writes_folder(output, writing)? {
                return TableWrite::preview(self, &path, writing);
            }
            let (format, options) = self.file_settings(output, writing)?;
            format.create(Box::new(io::sink()), &self.schema_for(writing), &options)?;
            let old = StagedFile::check(&path, writing.existing == Existing::Overwrite)?;
            let (exists, replaced_bytes) = (old.is_some(), old.unwrap_or(0));
            Ok(vec![Destination { path, exists, replaced_files: exists.into(), replaced_bytes }])
        };
        preview().map_err(|error: Error| error.in_file(output.display()))
    }

    fn file_settings(&self, output: &Path, writing: &Writing) -> Result<(Arc<dyn OutputFormat>, WriteOptions)> {
        writing.check_one_file()?;
        StagedFile::check(&accepted(output)?, true)?;
        let name = name_of(output);
        let (format, options) = (writing.format(&self.0.context.registry, &name)?, writing.options(self, &name)?);
        let suffix = format.name_suffix(&options);
        if !name.to_lowercase().ends_with(&suffix) {
            let cause = "readers find this format's codec by the file's extension, which the name lacks";
            return Err(Error::usage(cause, format!("end the name in {suffix}")));
        }
        Ok((format, options))
    }
}
