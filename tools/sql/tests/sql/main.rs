//! One program for all the tests, as each would link DataFusion again.

mod command;
mod scripts;
mod tutorial;
