//! Applies a change of columns to a table and its partitions, if their files would stay readable.

use hformat::{
    Error, Result, TableDef,
    core::{ColumnMatching, adapt::Adapter},
};
use hformat_table::names::is_hidden;

use super::{
    alter::{Subject, edit_storage, put},
    columns::{Columns, check_no_former_name, check_readable, follow_renaming, matches_by_name},
    definition::{check_constraints, settled},
};
use crate::{
    Session,
    catalog::Partition,
    warehouse::{Change, entries},
};

impl Subject {
    pub(super) fn columns(
        self,
        session: &Session,
        change: &mut Change,
        columns: &Columns,
        cascade: bool,
    ) -> Result<()> {
        check_constraints(session, columns.definition())?;
        let mut table = change.table(&self.name)?;
        if table.definition.properties.iter().any(|(key, _)| key.starts_with("avro.schema.")) {
            return Err(Error::usage(
                "the table takes its columns from an Avro schema",
                "change that with SET TBLPROPERTIES",
            ));
        }
        let (all, mut filled) = (table.parts(change)?, Vec::<Partition>::new());
        for part in &all {
            let is_new_kind = !filled.iter().any(|it| it.storage == part.storage);
            if is_new_kind && entries(&table.folder(change, part))?.iter().any(|name| !is_hidden(name)) {
                filled.push(part.clone());
            }
        }
        let edited = |old: &TableDef| {
            let mut new = old.clone();
            let before = columns.apply(&mut new)?;
            if filled.iter().any(|part| *part.storage == *old) {
                check_readable(&before, &new)?;
            }
            Ok(new)
        };
        if let Some(spec) = self.spec {
            return edit_storage(session, change, &self.name, spec.select_some(&table, &all)?, edited);
        }
        let (old, mut new) = (&table.definition, edited(&table.definition)?);
        let before = columns.apply(&mut old.clone())?;
        let places = before
            .columns
            .iter()
            .enumerate()
            .filter_map(|(place, it)| Some((place, new.columns.index_of(&it.name).ok()?)));
        if places.into_iter().any(|(old, new)| old != new) && filled.iter().any(|it| !matches_by_name(&it.storage)) {
            session.note(
                "columns have moved, but no file has changed: text, SequenceFile and RCFile are read by position",
            );
        }
        if let Some((old, renamed)) = columns.renaming() {
            follow_renaming(&mut new, old, &renamed, super::target::any_by_name(session, change, &table, &all)?);
        }
        check_no_former_name(&new)?;
        let hashed = new.bucketing.iter().flat_map(|it| &it.columns).filter(|_| !filled.is_empty());
        let type_in = |table: &TableDef, name| table.columns.index_of(name).ok().map(|it| table.columns[it].ty.clone());
        if let Some(name) = hashed.into_iter().find(|name| type_in(&before, name) != type_in(&new, name)) {
            let cause = "the buckets are hashed from it, so it must stay, with its type";
            return Err(Error::usage(cause, "copy the rows to a new table").in_column(name));
        }
        for part in filled.iter().filter(|_| table.is_partitioned() && !cascade) {
            let by_name = matches_by_name(&part.storage);
            let (stored, matching) =
                if by_name { (&before, ColumnMatching::ByName) } else { (&*part.storage, ColumnMatching::ByPosition) };
            let adapter = Adapter::new(&stored.columns, matching, &new.columns, &Vec::from_iter(0..new.columns.len()));
            adapter.map_err(|error| {
                error.within(table.label(part)).with_remedy("add CASCADE, or copy the rows to a new table")
            })?;
        }
        table.definition = settled(session, new)?;
        if cascade && table.is_partitioned() {
            let TableDef { columns: now, column_comments, .. } = table.definition.clone();
            edit_storage(session, change, &self.name, all, |old| {
                let new = TableDef { columns: now.clone(), column_comments: column_comments.clone(), ..old.clone() };
                if filled.iter().any(|part| *part.storage == *old) {
                    check_readable(old, &new)?;
                }
                Ok(new)
            })?;
        }
        put(change, table)
    }
}
