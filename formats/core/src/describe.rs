//! What a file says about itself, for `inspect` and `verify --statistics`.

use std::ops::Range;

use crate::{
    HiveType, Result,
    predicate::{Bounds, Column, Value},
};

/// A file's layout and statistics, read without decoding rows.
#[derive(Clone, Debug, Default)]
pub struct Description {
    /// What made the file and how, as labels and text: `writer`, `version`, `codec` and any others worth knowing.
    pub facts: Vec<(&'static str, String)>,
    /// The user's keys and values.
    pub metadata: Vec<(String, Vec<u8>)>,
    /// The columns that are stored apart, nested ones too. Empty for a format that stores rows.
    pub columns: Vec<ColumnDescription>,
    /// The stripes, row groups or blocks.
    pub stripes: Vec<StripeDescription>,
}

/// One column, over the whole file.
#[derive(Clone, Debug)]
pub struct ColumnDescription {
    /// Its dotted path.
    pub name: String,
    /// Its type.
    pub ty: HiveType,
    /// The encodings in use, under the format's names for them.
    pub encodings: Vec<String>,
    /// Its share of the file.
    pub stored_bytes: u64,
    /// Whether it has bloom filters.
    pub has_bloom_filter: bool,
    /// Why some of its statistics or bloom filters are not used for skipping.
    pub distrust: Vec<String>,
}

/// One stripe, row group or block.
#[derive(Clone, Debug, Default)]
pub struct StripeDescription {
    /// Where it lies in the file.
    pub bytes: Range<u64>,
    /// Its rows, if that is known without decoding them.
    pub rows: Option<u64>,
    /// One entry for each of [`Description::columns`].
    pub columns: Vec<ColumnStatistics>,
    /// What a filter would do here, if one was given and the format can skip.
    pub skipping: Option<Skipping>,
}

/// One column's statistics as stored, whether or not they are trusted.
#[derive(Clone, Debug, Default)]
pub struct ColumnStatistics {
    /// The least value.
    pub min: Option<Value<'static>>,
    /// The greatest value.
    pub max: Option<Value<'static>>,
    /// The number of NULLs.
    pub nulls: Option<u64>,
}

/// How much of a stripe a filter reads.
#[derive(Clone, Debug, Default)]
pub struct Skipping {
    /// The parts that can be skipped one by one: ORC's row groups, or runs of Parquet's pages.
    pub row_groups: u64,
    /// Those that would be read.
    pub row_groups_read: u64,
    /// Why the stripe, or the first of its skipped parts, is skipped: see [`crate::predicate::Predicate::ruled_out_by`].
    pub ruled_out_by: Option<String>,
}

/// Whether a bloom filter may hold a value.
pub type BloomProbe = Box<dyn Fn(&Value<'_>) -> bool + Send>;

/// What a file's statistics claim about one column of some rows, as skipping would use it.
pub struct Claim {
    /// The rows, counted from the file's first.
    pub rows: Range<u64>,
    /// Which statistics these are: `stripe 3, row group 2`.
    pub place: String,
    /// The column.
    pub column: Column,
    /// Its bounds.
    pub bounds: Bounds,
    /// The exact number of NULLs, if it is claimed.
    pub nulls: Option<u64>,
    /// Its bloom filter.
    pub bloom_filter: Option<BloomProbe>,
}

/// Claims, read as they are asked for, in order of their first row.
pub type Claims = Box<dyn Iterator<Item = Result<Claim>> + Send>;
