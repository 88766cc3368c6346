//! Compression codecs, their Hadoop framings, vints, Writables and sync markers.

pub mod block;
mod decoder;
mod encoder;
