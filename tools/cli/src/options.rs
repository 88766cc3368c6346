//! The options that several commands share.

use std::{
    num::NonZero,
    path::{Path, PathBuf},
};

use bytesize::ByteSize;
use clap::{Args, ValueEnum};
use hformat::{
    Bucketing, Context, Error, Existing, Reading, Result, SortKey, TableDef, Writing,
    core::{
        BadValues, Compression, Profile, TimeUnit, TimestampStorage, WriteOptions,
        time::{Calendar, Zone},
    },
};

// What every command takes. A doc comment here would replace the command's own description.
#[derive(Args)]
#[allow(missing_docs)]
pub struct ResourceArgs {
    /// Threads that decode and encode [default: all cores]
    #[arg(long, global = true, value_name = "N", help_heading = "Always")]
    threads: Option<NonZero<u16>>,
    /// About how much memory to use [default: 128MiB a thread, at least 512MiB]
    #[arg(long, global = true, value_name = "SIZE", help_heading = "Always")]
    memory: Option<ByteSize>,
    /// Print no progress and no summary; warnings and errors are still printed
    #[arg(long, short, global = true, help_heading = "Always")]
    pub quiet: bool,
}

impl ResourceArgs {
    /// A new context with these threads and memory.
    pub fn context(&self) -> Context {
        let context = Context { memory: self.memory.map(|size| size.as_u64() as usize), ..Context::default() };
        Context { threads: self.threads.map_or(context.threads, Into::into), ..context }
    }
}

#[derive(Clone, Copy, ValueEnum)]
enum CalendarArg {
    Proleptic,
    Hybrid,
}

#[derive(Clone, Copy, ValueEnum)]
enum BadValuesArg {
    Stop,
    Hive,
}

/// What `--profile` takes.
#[derive(Clone, Copy, ValueEnum)]
#[allow(missing_docs)]
pub enum ProfileArg {
    Modern,
    Hive2,
    Hive3,
    Spreadsheet,
}

/// What `--timestamps` takes.
#[derive(Clone, Copy, ValueEnum)]
#[allow(missing_docs)]
pub enum TimestampsArg {
    Millis,
    Micros,
    Nanos,
    Int96,
}

impl From<ProfileArg> for Profile {
    fn from(profile: ProfileArg) -> Self {
        match profile {
            ProfileArg::Modern => Profile::Modern,
            ProfileArg::Hive2 => Profile::Hive2,
            ProfileArg::Hive3 => Profile::Hive3,
            ProfileArg::Spreadsheet => Profile::Spreadsheet,
        }
    }
}

impl From<TimestampsArg> for TimestampStorage {
    fn from(storage: TimestampsArg) -> Self {
        match storage {
            TimestampsArg::Millis => TimestampStorage::Unit(TimeUnit::Millisecond),
            TimestampsArg::Micros => TimestampStorage::Unit(TimeUnit::Microsecond),
            TimestampsArg::Nanos => TimestampStorage::Unit(TimeUnit::Nanosecond),
            TimestampsArg::Int96 => TimestampStorage::Int96,
        }
    }
}

/// Reads `key=value`.
pub fn key_value(text: &str) -> Result<(String, String), &'static str> {
    text.split_once('=').map(|(key, value)| (key.to_owned(), value.to_owned())).ok_or("write it as key=value")
}

pub fn sort_key(text: &str) -> Result<SortKey, std::convert::Infallible> {
    let (column, descending) = match text.trim().rsplit_once(' ') {
        Some((column, word)) if word.eq_ignore_ascii_case("desc") => (column, true),
        Some((column, word)) if word.eq_ignore_ascii_case("asc") => (column, false),
        _ => (text, false),
    };
    Ok(SortKey { column: column.trim().to_owned(), descending })
}

pub fn read_ddl(path: &Path) -> Result<TableDef> {
    let parse = || hformat::read_text(path)?.parse::<TableDef>();
    parse().map_err(|error| error.in_file(path.display()))
}

/// What a command does with the rows, which decides how careful it is by default.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Purpose {
    /// Bad values and unknown zones are read as Hive would, and reported.
    Show,
    /// They stop the command.
    Keep,
}

#[derive(Args, Clone)]
#[command(next_help_heading = "Reading")]
pub struct ReadingArgs {
    /// A file with the table's CREATE TABLE statement
    #[arg(long, value_name = "FILE", conflicts_with = "schema")]
    pub ddl: Option<PathBuf>,
    /// The table's columns, as in 'id INT, tags ARRAY<STRING>'
    #[arg(long, value_name = "COLUMNS")]
    pub schema: Option<hformat::Schema>,
    /// The input's format [default: from its first bytes]
    #[arg(long, value_name = "FORMAT")]
    from: Option<String>,
    /// The SerDe, by Hive class or short name
    #[arg(long, value_name = "CLASS")]
    serde: Option<String>,
    /// A table or SerDe property; may be repeated
    #[arg(long, value_name = "KEY=VALUE", value_parser = key_value)]
    property: Vec<(String, String)>,
    /// The field delimiter of text, such as ',' or '\t'
    #[arg(long, value_name = "C")]
    delimiter: Option<String>,
    /// The encoding of text [default: UTF-8]
    #[arg(long, value_name = "NAME")]
    encoding: Option<String>,
    /// Read only these columns
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    columns: Option<Vec<String>>,
    /// Read only the rows that match, as in "id < 10 AND city LIKE 'Os%'"
    #[arg(long = "where", value_name = "EXPR", allow_hyphen_values = true)]
    filter: Option<String>,
    /// Read only one bucket's rows, as in 'BUCKET 3 OUT OF 8' or 'BUCKET 1 OUT OF 100 ON id'
    #[arg(long, value_name = "BUCKET")]
    sample: Option<hformat::Sample>,
    /// Test every row, trusting neither statistics nor the names of buckets
    #[arg(long)]
    no_skipping: bool,
    #[command(flatten)]
    values: ValueArgs,
}

// How to take the values that files hold.
#[derive(Args, Clone, Default)]
#[allow(missing_docs)]
pub struct ValueArgs {
    /// The writer's time zone, for files that record none
    #[arg(long, value_name = "ZONE", allow_hyphen_values = true)]
    timezone: Option<Zone>,
    /// The writer's calendar, for files that record none [default: what that writer used]
    #[arg(long, ignore_case = true)]
    calendar: Option<CalendarArg>,
    /// Stop at a value that Hive would change or make NULL, or do as Hive does and count them
    /// [default: hive when showing rows, else stop]
    #[arg(long, ignore_case = true)]
    bad_values: Option<BadValuesArg>,
}

impl ValueArgs {
    /// A reading with only these options.
    pub fn build(&self, purpose: Purpose) -> Reading {
        Reading {
            timezone: self.timezone.clone(),
            assume_utc: purpose == Purpose::Show,
            calendar: self.calendar.map(|calendar| match calendar {
                CalendarArg::Proleptic => Calendar::Proleptic,
                CalendarArg::Hybrid => Calendar::Hybrid,
            }),
            bad_values: match (self.bad_values, purpose) {
                (Some(BadValuesArg::Hive), _) | (None, Purpose::Show) => BadValues::Hive,
                _ => BadValues::Stop,
            },
            ..Reading::default()
        }
    }
}

impl ReadingArgs {
    pub fn build(self, purpose: Purpose) -> Result<Reading> {
        let with_columns = |columns| TableDef { columns, ..TableDef::default() };
        let delimiter = self.delimiter.map(|text| ("field.delim".to_owned(), hformat_table::unescape(&text)));
        let encoding = self.encoding.map(|name| ("serialization.encoding".to_owned(), name));
        Ok(Reading {
            table: self.ddl.as_deref().map(read_ddl).transpose()?.or(self.schema.map(with_columns)),
            format: self.from,
            serde: self.serde,
            properties: self.property.into_iter().chain(delimiter).chain(encoding).collect(),
            columns: self.columns,
            filter: self.filter,
            sample: self.sample,
            no_skipping: self.no_skipping,
            ..self.values.build(purpose)
        })
    }
}

#[derive(Args)]
#[command(next_help_heading = "Writing")]
pub struct WritingArgs {
    /// The output's format [default: from --out-ddl, else from its extension]
    #[arg(long, value_name = "FORMAT")]
    to: Option<String>,
    /// A file with the output table's CREATE TABLE statement
    #[arg(long, value_name = "FILE")]
    out_ddl: Option<PathBuf>,
    /// The output's SerDe, by Hive class or short name
    #[arg(long, value_name = "CLASS")]
    out_serde: Option<String>,
    /// A property of the output table or its SerDe; may be repeated
    #[arg(long, value_name = "KEY=VALUE", value_parser = key_value)]
    out_property: Vec<(String, String)>,
    /// The time zone of the cluster that will read the output [default: UTC]
    #[arg(long, value_name = "ZONE", allow_hyphen_values = true)]
    out_timezone: Option<Zone>,
    /// none, deflate, gzip, bzip2, snappy, lz4, zstd, lzo, lzop, xz or brotli, where the format has it
    #[arg(long, value_name = "CODEC[:LEVEL]")]
    compression: Option<Compression>,
    /// Who will read the output [default: hive3 with --out-ddl, else modern]
    #[arg(long, ignore_case = true)]
    profile: Option<ProfileArg>,
    /// How Parquet, Avro and Arrow store timestamps [default: the source's unit, else micros]
    #[arg(long, ignore_case = true)]
    timestamps: Option<TimestampsArg>,
    /// Change and count the values that the output cannot hold, instead of stopping
    #[arg(long)]
    allow_loss: bool,
    /// The stored size of a stripe or row group [default: 64MiB]
    #[arg(long, value_name = "SIZE")]
    stripe_size: Option<ByteSize>,
    /// Write bloom filters for these columns
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    bloom_filter: Vec<String>,
    /// Sort the rows, so that filters on these columns can skip; a name may be followed by DESC
    #[arg(long, value_name = "A,B", value_delimiter = ',', value_parser = sort_key)]
    sort_by: Vec<SortKey>,
    /// Write a partition for each value of these columns [default: the input's partitions]
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    partition_by: Vec<String>,
    /// Write every row to this partition; may be repeated
    #[arg(long, value_name = "KEY=VALUE", value_parser = key_value)]
    partition: Vec<(String, String)>,
    #[command(flatten)]
    buckets: BucketArgs,
    /// Replace the output if it exists; of a table, only the partitions that are written
    #[arg(long, conflicts_with = "append")]
    overwrite: bool,
    /// Add files to the table if it exists
    #[arg(long)]
    append: bool,
}

#[derive(Args)]
pub struct BucketArgs {
    /// The columns whose hash decides a row's bucket
    #[arg(long, value_name = "A,B", value_delimiter = ',', requires = "buckets")]
    bucket_by: Vec<String>,
    /// The number of buckets
    #[arg(long, value_name = "N", requires = "bucket_by")]
    buckets: Option<u32>,
    /// Hive's hash: 1 for Hive 2 and earlier [default: 2]
    #[arg(long, value_name = "1|2", requires = "bucket_by", value_parser = clap::value_parser!(u8).range(1..=2))]
    bucketing_version: Option<u8>,
}

impl BucketArgs {
    pub fn build(self, sorted_by: Vec<SortKey>) -> Option<Bucketing> {
        let (columns, version) = (self.bucket_by, self.bucketing_version.unwrap_or(2));
        Some(Bucketing { columns, sorted_by, count: self.buckets?, version })
    }
}

impl WritingArgs {
    pub fn build(self) -> Result<Writing, Error> {
        let options = WriteOptions {
            properties: self.out_property.into_iter().collect(),
            compression: self.compression,
            timestamps: self.timestamps.map(Into::into),
            timezone: self.out_timezone,
            allow_loss: self.allow_loss,
            stripe_size: self.stripe_size.map(|size| size.as_u64()),
            bloom_filter: self.bloom_filter,
            ..WriteOptions::default()
        };
        Ok(Writing {
            format: self.to,
            table: self.out_ddl.as_deref().map(read_ddl).transpose()?,
            serde: self.out_serde,
            profile: self.profile.map(Into::into),
            options,
            sort_by: self.sort_by,
            partition_by: self.partition_by,
            partition: self.partition,
            bucketing: self.buckets.build(Vec::new()),
            existing: match (self.overwrite, self.append) {
                (true, _) => Existing::Overwrite,
                (_, true) => Existing::Append,
                _ => Existing::Refuse,
            },
            resume: false,
        })
    }
}
