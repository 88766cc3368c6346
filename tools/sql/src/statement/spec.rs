//! `PARTITION (key = value, ...)`.

use std::cmp::Ordering;

use hformat::{
    Error, Result, Schema,
    core::{
        BadValues, Field, ReadOptions, WriteOptions,
        predicate::{Operator, Value, ValueReader},
    },
};
use hformat_table::{
    Scanner,
    partition::{canonical, folder_name, parse_value, typed},
};

use crate::catalog::{Partition, Table};

const OPERATORS: [(&str, Operator); 8] = [
    ("==", Operator::Eq),
    ("<=", Operator::LtEq),
    (">=", Operator::GtEq),
    ("<>", Operator::NotEq),
    ("!=", Operator::NotEq),
    ("=", Operator::Eq),
    ("<", Operator::Lt),
    (">", Operator::Gt),
];

/// Partition columns, each with a test unless the rows give its values.
#[derive(Clone, Debug, Default)]
pub(super) struct Spec(Vec<(String, Option<(Operator, String)>)>);

fn value(scanner: &mut Scanner<'_>) -> Result<String> {
    if scanner.keywords("DATE") || scanner.keywords("TIMESTAMP") || scanner.at_string() {
        return scanner.string();
    }
    let rest = scanner.rest();
    let text = &rest[..rest.find(|c: char| !c.is_ascii_alphanumeric() && !"+-.".contains(c)).unwrap_or(rest.len())];
    let is_number = text.bytes().all(|byte| !byte.is_ascii_alphabetic()) && text.parse::<f64>().is_ok();
    if !is_number && text.to_lowercase().parse::<bool>().is_err() {
        return Err(scanner.expected("a number or a quoted string"));
    }
    scanner.advance(text.len());
    Ok(text.to_lowercase())
}

/// A value in its one spelling. One that is not of the column's type is an error.
fn spelt(key: &Field, text: Option<&str>) -> Result<Option<String>> {
    let outcome = canonical(text, &key.ty, &mut WriteOptions::default().losses(&key.name));
    outcome.map_err(|error| error.with_remedy("give a value of the partition column's type"))
}

/// The name of the partition that has these values.
pub(super) fn partition_name<'a>(keys: &Schema, values: impl IntoIterator<Item = Option<&'a str>>) -> Result<String> {
    let folders = keys.iter().zip(values).map(|(key, text)| folder_name(&key.name, spelt(key, text)?.as_deref()));
    Ok(folders.collect::<Result<Vec<_>>>()?.join("/"))
}

fn ordered(key: &Field, text: Option<&str>) -> Option<Value<'static>> {
    let lenient = ReadOptions { bad_values: BadValues::Hive, ..ReadOptions::default() };
    let array = typed(text, &key.ty, &mut lenient.bad_values("")).ok().filter(|array| array.is_valid(0))?;
    Some(ValueReader::new(&key.ty, &array)?.get(0).into_owned())
}

impl Spec {
    /// Reads `PARTITION (...)`, if it is next.
    pub(super) fn read(scanner: &mut Scanner<'_>) -> Result<Option<Self>> {
        let item = |scanner: &mut Scanner<'_>| {
            let (key, _) = (scanner.name()?.to_lowercase(), scanner.peek());
            let Some((sign, operator)) = OPERATORS.iter().find(|(sign, _)| scanner.rest().starts_with(sign)) else {
                return Ok((key, None));
            };
            scanner.advance(sign.len());
            Ok((key, Some((*operator, value(scanner)?))))
        };
        let read = |scanner: &mut Scanner<'_>| match scanner.list(item)? {
            items if items.is_empty() => Err(scanner.expected("a partition column before `)`")),
            items => Ok(Self(items)),
        };
        scanner.keywords("PARTITION").then(|| read(scanner)).transpose()
    }

    pub(super) fn require(scanner: &mut Scanner<'_>) -> Result<Self> {
        Self::read(scanner)?.ok_or_else(|| scanner.expected("PARTITION"))
    }

    fn level(table: &Table, key: &str) -> Result<usize> {
        let keys = &table.definition.partition_columns;
        if keys.is_empty() {
            return Err(Error::usage(format!("`{}` is not partitioned", table.name), "leave out PARTITION"));
        }
        keys.index_of(key).map_err(|error| error.within("among the partition columns"))
    }

    /// For each partition column, its one value, unless the rows give it.
    pub(super) fn values(&self, table: &Table) -> Result<Vec<Option<&str>>> {
        let keys = &table.definition.partition_columns;
        let mut values = vec![None; keys.len()];
        for (key, test) in &self.0 {
            let value = match test {
                Some((Operator::Eq, text)) if !text.is_empty() => Some(text.as_str()),
                Some(_) => {
                    return Err(Error::usage(
                        format!("`{key}` needs one value here"),
                        "write `=` and a value that is not empty",
                    ));
                }
                None => None,
            };
            if values[Self::level(table, key)?].replace(value).is_some() {
                return Err(Error::usage(format!("the partition column `{key}` is given twice"), "name it once"));
            }
        }
        let missing =
            |key: &Field| Error::usage(format!("PARTITION lacks `{}`", key.name), "name every partition column");
        values.into_iter().zip(keys.iter()).map(|(value, key)| value.ok_or_else(|| missing(key))).collect()
    }

    /// The name of the one partition that it stands for.
    pub(super) fn name(&self, table: &Table) -> Result<String> {
        let values = self.values(table)?.into_iter().collect::<Option<Vec<_>>>();
        let values = values.ok_or_else(|| Error::usage("a partition column has no value", "give each of them one"))?;
        partition_name(&table.definition.partition_columns, values.into_iter().map(parse_value))
    }

    /// The partitions that pass its tests.
    pub(super) fn select(&self, table: &Table, all: &[Partition]) -> Result<Vec<Partition>> {
        let mut kept: Vec<&Partition> = all.iter().collect();
        for (key, test) in &self.0 {
            let (level, Some((operator, text))) = (Self::level(table, key)?, test) else { continue };
            let key = &table.definition.partition_columns[level];
            let (wanted, bound) = (spelt(key, parse_value(text))?, ordered(key, parse_value(text)));
            kept.retain(|partition| {
                let own = partition.values().swap_remove(level);
                match operator {
                    Operator::Eq | Operator::NotEq => {
                        operator.accepts(if own == wanted { Ordering::Equal } else { Ordering::Less })
                    }
                    _ => ordered(key, own.as_deref())
                        .zip(bound.as_ref())
                        .is_some_and(|(own, it)| operator.accepts(own.cmp(it))),
                }
            });
        }
        Ok(kept.into_iter().cloned().collect())
    }

    /// The same, or an error if there are none.
    pub(super) fn select_some(&self, table: &Table, all: &[Partition]) -> Result<Vec<Partition>> {
        let none =
            || Error::usage(format!("`{}` has no partition {self}", table.name), "list them with SHOW PARTITIONS");
        Some(self.select(table, all)?).filter(|found| !found.is_empty()).ok_or_else(none)
    }

    /// The one partition that it names.
    pub(super) fn find(&self, table: &Table, all: &[Partition]) -> Result<Partition> {
        self.name(table)?;
        Ok(self.select_some(table, all)?.swap_remove(0))
    }
}

impl std::fmt::Display for Spec {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let item = |(key, test): &(String, Option<(Operator, String)>)| {
            let sign = |operator| OPERATORS.iter().rfind(|(_, it)| *it == operator).map_or("", |(sign, _)| sign);
            test.iter().fold(key.clone(), |key, (operator, text)| format!("{key}{}'{text}'", sign(*operator)))
        };
        write!(out, "({})", self.0.iter().map(item).collect::<Vec<_>>().join(", "))
    }
}
