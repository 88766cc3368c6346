//! Settles the output table's format, columns, partition columns, buckets and order.

use std::{path::Path, sync::Arc};

use arrow_array::RecordBatch;
use hformat_core::{
    ColumnMatching, Error, Field, HiveType, OutputFormat, Result, Schema, WriteOptions,
    adapt::{Adapter, Unmatched, check_utf8},
};
use hformat_table::{
    Bucketing, SortKey, TableDef,
    bucket::Bucketer,
    managed,
    partition::{canonical, check_column, parse_folder, parse_value},
};

use super::existing::ExistingTable;
use crate::{Scan, Writing, commit::name_of, layout::same_names};

const MOST_BUCKETS: u32 = 100_000;

/// Where a partition column's values come from.
#[derive(Clone, Debug)]
pub(super) enum Level {
    /// `--partition`: one value, in its one spelling.
    Static(Option<String>),
    /// This column of the adapted rows.
    Dynamic(usize),
}

pub(super) struct Shape {
    pub format: Arc<dyn OutputFormat>,
    pub options: WriteOptions,
    /// The columns that the files store.
    pub columns: Schema,
    pub keys: Schema,
    /// One for each of the `keys`.
    pub levels: Vec<Level>,
    pub bucketing: Option<(Bucketing, Bucketer)>,
    pub sort_by: Vec<SortKey>,
    /// The `columns`, then the dynamic `keys`.
    adapted: Schema,
    adapter: Adapter,
}

/// The bucketing that was asked for, which must be the table's if that has one.
fn bucketing_for(asked: Option<&Bucketing>, table: Option<&TableDef>) -> Result<Option<Bucketing>> {
    let declared = table.and_then(|table| table.bucketing.as_ref());
    if asked
        .zip(declared)
        .is_some_and(|(a, b)| (a.count, a.version) != (b.count, b.version) || !same_names(&a.columns, &b.columns))
    {
        return Err(Error::usage(
            "the buckets asked for differ from the DDL's, or their version does",
            "leave one of them out",
        ));
    }
    match declared.or(asked) {
        Some(Bucketing { count, .. }) if !(1..=MOST_BUCKETS).contains(count) => {
            Err(Error::usage(format!("there cannot be {count} buckets"), format!("use 1 to {MOST_BUCKETS}")))
        }
        chosen => Ok(chosen.cloned()),
    }
}

fn has(fields: &[Field], name: &str) -> bool {
    Field::position(fields, name).is_some()
}

/// The partition columns' names: the DDL's, else those asked for, else the existing table's, else the input's.
fn key_names(scan: &Scan, writing: &Writing, existing: &ExistingTable) -> Result<Vec<String>> {
    let names = |fields: &[Field]| fields.iter().map(|field| field.name.clone()).collect::<Vec<_>>();
    let table = writing.table.clone().unwrap_or_default();
    let fixed: Vec<String> = writing.partition.iter().map(|(key, _)| key.clone()).collect();
    let asked = [&fixed[..], &writing.partition_by].concat();
    let among = |names: &[String], name: &String| names.iter().any(|it| it.to_lowercase() == name.to_lowercase());
    if let Some(twice) = (1..asked.len()).find(|&at| among(&asked[..at], &asked[at])) {
        return Err(Error::usage(format!("the partition column `{}` is given twice", asked[twice]), "name it once"));
    }
    if !table.partition_columns.is_empty() {
        asked.iter().try_for_each(|name| table.partition_columns.index_of(name).map(drop))?;
        return Ok(names(&table.partition_columns));
    }
    let known = names(&existing.keys);
    let can_fill = |key: &String| among(&asked, key) || writing.partition_by.is_empty() && has(scan.schema(), key);
    if !known.is_empty() && known.iter().all(can_fill) && asked.iter().all(|key| among(&known, key)) {
        return Ok(known);
    }
    let is_kept = |key: &String| has(scan.schema(), key) && !has(&table.columns, key) && !among(&asked, key);
    let kept =
        names(&scan.0.table.partition_columns).into_iter().filter(|it| writing.partition_by.is_empty() && is_kept(it));
    Ok(asked.iter().cloned().chain(kept).collect())
}

/// Gives the source's columns the target's names by position, if either's names are made up as `_col0` is.
fn aligned(source: &Schema, target: &Schema, keys: &Schema) -> Schema {
    let is_named_key = |field: &Field| has(keys, &field.name) && has(source, &field.name);
    let rest = |schema: &Schema| schema.iter().filter(|field| !is_named_key(field)).cloned().collect::<Schema>();
    if !rest(source).has_made_up_names() && !rest(target).has_made_up_names() {
        return source.clone();
    }
    let mut names = target.iter().filter(|field| !is_named_key(field)).map(|field| &field.name);
    let renamed = |field: &Field| {
        let name = if is_named_key(field) { None } else { names.next() };
        Field::new(name.unwrap_or(&field.name), field.ty.clone())
    };
    source.iter().map(renamed).collect()
}

impl Shape {
    /// With `adopt`, and no DDL, the existing files' columns are the table's.
    pub(super) fn new(
        scan: &Scan,
        writing: &Writing,
        target: &Path,
        existing: &ExistingTable,
        adopt: bool,
    ) -> Result<Self> {
        let (context, source, table) = (&scan.0.context, scan.schema(), writing.table.clone().unwrap_or_default());
        managed::check_definition(&table)?;
        let options = writing.options(scan, "")?;
        let names = key_names(scan, writing, existing)?;
        existing.check_keys(&names)?;
        let (mut keys, mut fixed) = (Vec::new(), Vec::new());
        for name in &names {
            let value = writing.partition.iter().find(|(key, _)| key.to_lowercase() == name.to_lowercase());
            let named = |fields: &[Field]| Field::position(fields, name).map(|index| fields[index].ty.clone());
            let declared = named(&table.partition_columns).or(named(&table.columns));
            let ty = match (value, declared) {
                (Some(_), _) if has(source, name) => {
                    let cause = format!("the input has a column `{name}`, and --partition gives it a value as well");
                    return Err(Error::usage(cause, "use --partition-by for it, or leave it out with --columns"));
                }
                (_, Some(declared)) => declared,
                (Some((_, value)), None) => {
                    let fits =
                        |ty: &HiveType| canonical(Some(value), ty, &mut WriteOptions::default().losses("")).is_ok();
                    named(&existing.keys).filter(fits).unwrap_or(HiveType::String)
                }
                (None, None) => source[source.index_of(name)?].ty.clone(),
            };
            let value = value.map(|(_, value)| parse_value(value));
            fixed.push(value.map(|value| canonical(value, &ty, &mut options.losses(name))).transpose()?);
            keys.push(Field::new(name, ty));
        }
        let keys = Schema::from(keys);
        keys.iter().try_for_each(check_column)?;
        let mut own_keys = target.ancestors().map_while(|folder| parse_folder(&name_of(folder)));
        if let Some((key, _)) = own_keys.find(|(key, _)| has(&keys, key)) {
            let cause = format!("the output is already a partition by `{key}`");
            return Err(Error::usage(cause, "name the table's folder, and choose the partition with --partition"));
        }

        let declared =
            hformat_avro::table_schema(&options.properties)?.or(Some(table.columns).filter(|it| !it.is_empty()));
        let adopted = if adopt && declared.is_none() { existing.columns(context)? } else { None };
        let all = declared.as_ref().or(adopted.as_ref()).unwrap_or(source);
        let columns: Schema = all.iter().filter(|field| !has(&keys, &field.name)).cloned().collect();
        if columns.is_empty() && !keys.is_empty() {
            return Err(Error::usage(
                "every column is a partition column",
                "leave at least one for the files to store",
            ));
        }
        let (mut adapted, mut levels) = (columns.to_vec(), Vec::new());
        for (key, fixed) in keys.iter().zip(fixed) {
            adapted.extend(fixed.is_none().then(|| key.clone()));
            levels.push(fixed.map_or(Level::Dynamic(adapted.len().saturating_sub(1)), Level::Static));
        }
        let adapted = Schema::from(adapted);
        let source = aligned(source, &adapted, &keys);
        check_columns(&source, &adapted, &keys, adopted.is_some())?;
        let adapter = Adapter::new(&source, ColumnMatching::ByName, &adapted, &(0..adapted.len()).collect::<Vec<_>>())?;

        let kept = scan.0.table.bucketing.clone().filter(|bucketing| {
            let used = bucketing.columns.iter().chain(bucketing.sorted_by.iter().map(|key| &key.column));
            declared.is_none() && writing.sort_by.is_empty() && used.into_iter().all(|name| has(&columns, name))
        });
        let bucketing = bucketing_for(writing.bucketing.as_ref(), writing.table.as_ref())?.or(kept);
        let mut sort_by = bucketing.iter().flat_map(|it| it.sorted_by.clone()).collect::<Vec<_>>();
        // Each file holds one value of a partition column, so it is sorted by that already.
        sort_by.extend(writing.sort_by.iter().filter(|key| !has(&keys, &key.column)).cloned());
        sort_by.dedup();
        let bucketing = bucketing.map(|it| Bucketer::new(&it, &columns).map(|bucketer| (it, bucketer))).transpose()?;
        let format = match existing.format(context)?.filter(|_| writing.format.is_none() && writing.table.is_none()) {
            Some(name) => context.registry.output(name)?,
            None => writing.format(&context.registry, "")?,
        };
        // A schema or option that the format refuses must fail even if no row comes.
        format.create(Box::new(std::io::sink()), &columns, &options)?;
        Ok(Self { format, options, columns, keys, levels, bucketing, sort_by, adapted, adapter })
    }

    /// The scan's rows as the table's: its columns, then its dynamic partition columns.
    pub(super) fn adapt(&self, batch: &RecordBatch) -> Result<RecordBatch> {
        let adapted = self.adapter.apply(&batch.project(self.adapter.source_columns())?, &self.options)?;
        check_utf8(&adapted, &self.adapted, &self.options)
    }

    pub(super) fn bucket_count(&self) -> u32 {
        self.bucketing.as_ref().map_or(1, |(bucketing, _)| bucketing.count)
    }
}

/// No column may be lost. Only a DDL can say that the table has columns which the input lacks.
fn check_columns(source: &Schema, target: &Schema, keys: &Schema, adopted: bool) -> Result<()> {
    let Unmatched { added, dropped } = Unmatched::between(source, target, ColumnMatching::ByName);
    if let Some(key) = added.iter().find(|name| has(keys, name)) {
        let cause = format!("the input has no column `{key}` to partition by");
        return Err(Error::usage(cause, format!("give its value with --partition {key}=VALUE")));
    }
    match (dropped.first(), added.first()) {
        (None, None) => Ok(()),
        _ if adopted => Err(Error::schema(
            "the input's columns are not those of the existing table",
            format!("pass --out-ddl if the table has changed\n  table: {target}\n  input: {source}"),
        )),
        (Some(name), _) => Err(crate::convert::no_place_for(name)),
        (None, Some(_)) => Ok(()),
    }
}
