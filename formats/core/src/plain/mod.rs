//! The edge between the pipeline's columns (see [`crate::column`]) and plain Arrow, as other libraries expect it.
//!
//! | Hive | Out | Also in |
//! |---|---|---|
//! | smallint, int, bigint | Int16, Int32, Int64 | UInt8, UInt16, UInt32; times and durations, as counts |
//! | float | Float32 | Float16 |
//! | decimal | Decimal128 | every width up to 38 digits; UInt64 |
//! | string, varchar, char; binary | Utf8; Binary; a column as views if asked | large, view and fixed-size forms |
//! | date | Date32 | Date64 |
//! | timestamp; with local time zone | Timestamp with no zone; in UTC | any zone |
//! | array, map, struct | List, Map, Struct | large, view and fixed-size lists |
//! | uniontype | sparse Union with a last child `null`, in a struct if asked | dense unions |
//!
//! Dictionaries and run-end encodings of any of these come in too. Field metadata keeps what Arrow has no type for.

mod export;
mod import;
mod schema;
mod stored;
#[cfg(test)]
mod tests;

pub use export::Exporter;
pub use import::import;
pub use schema::{EXACT_TIMESTAMP, hive_schema};
pub use stored::{
    Clock, big_endian_decimal, decimal_bytes, keep_valid, spark_calendar, timestamp_unit, within_precision,
};
