//! The inner loops that Hive text, CSV and JSON share. They work on many bytes at a time, and know no format's rules.
//!
//! [`scan`] finds delimiters and [`parse`] reads the cells between them. [`print`] makes the cells of a column, and
//! [`join`] makes rows of those.

pub mod blocks;
pub mod join;
pub mod parse;
pub mod print;
pub mod scan;
