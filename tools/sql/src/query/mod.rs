//! Runs HiveQL's queries on DataFusion.
//!
//! ```text
//! text ─ tokens ─ dialect ─▶ syntax tree ─ rewrite ─▶ DataFusion's planner ─▶ plan
//!                                                     tables, operators, functions
//! ```
//!
//! The rewrite refuses what is not known to mean the same in Hive. It leaves every call and literal as a marked
//! operator, because only an operator's planner is told the types, which decide Hive's implicit casts.

mod cast;
mod decimal;
mod dialect;
mod engine;
mod explain;
mod functions;
mod moments;
mod operators;
mod patterns;
mod rewrite;
mod sets;
mod syntax;
mod tables;
mod tokens;
mod typing;

pub(crate) use datafusion::sql::sqlparser::ast::Query;
pub(crate) use engine::{Engine, Rows};
pub(crate) use functions::function_names;
pub(crate) use tokens::Tokens;

/// Plans are trees, which DataFusion walks by recursion. Only the part that is used takes memory.
pub(crate) const STACK_SIZE: usize = 256 << 20;
