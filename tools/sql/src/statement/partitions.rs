//! Adding, renaming, finding and concatenating partitions.

use std::{collections::BTreeMap, path::PathBuf};

use hformat::{Concatenation, Error, Reading, Result, TableDef, Tally};
use hformat_cli::counted;

use super::{
    Action, Parser,
    spec::{Spec, partition_name},
};
use crate::{
    Session,
    catalog::{Edit, Name, Partition, Table},
    warehouse::{Change, Warehouse},
};

fn exists_already(table: &Table, name: &str) -> Error {
    Error::usage(format!("`{}` already has the partition {name}", table.name), "drop it, or choose other values")
}

/// A partition with a location, which is stored only if it is not the usual one.
pub(super) fn located(table: &Table, part: Partition, location: PathBuf) -> Partition {
    Partition { location: Some(location).filter(|it| *it != table.location.join(&part.name)), ..part }
}

/// After `ALTER TABLE name ADD`.
pub(super) fn add(parser: &mut Parser<'_>, name: Name) -> Result<Action> {
    let (if_not_exists, mut added) = (parser.keywords("IF NOT EXISTS"), Vec::new());
    while added.is_empty() || parser.take(',') || parser.peek().is_some() {
        added.push((Spec::require(parser)?, parser.string_after("LOCATION")?));
    }
    Action::write(move |_, change| {
        let table = change.table(&name)?;
        let mut names: std::collections::HashSet<_> = table.parts(change)?.into_iter().map(|it| it.name).collect();
        let storage = table.storage();
        for (spec, location) in added {
            let mut part = table.new_partition(spec.name(&table)?, storage.clone());
            match (names.insert(part.name.clone()), location) {
                (false, _) if if_not_exists => continue,
                (false, _) => return Err(exists_already(&table, &part.name)),
                // As in Hive, a relative location starts at the table's folder.
                (_, Some(text)) => part = located(&table, part, change.location_from(&table.location, &text)?),
                (_, None) => {}
            }
            change.make_folder(&table.folder(change, &part))?;
            change.edit(Edit::PutPartition(name.clone(), part));
        }
        Ok(())
    })
}

/// After `ALTER TABLE name PARTITION (...) RENAME TO`.
pub(super) fn rename(parser: &mut Parser<'_>, name: Name, old: Spec) -> Result<Action> {
    let new = Spec::require(parser)?;
    Action::write(move |_, change| {
        let table = change.table(&name)?;
        let all = table.parts(change)?;
        let (old, new) = (old.find(&table, &all)?, new.name(&table)?);
        if all.iter().any(|part| part.name == new) {
            return Err(exists_already(&table, &new));
        }
        let (from, mut part) = (table.folder(change, &old), Partition { name: new, ..old.clone() });
        let is_shared = change.claims(Some((&table, &all)))?.sharer(&from, Some((&name, Some(&old.name))))?.is_some();
        if table.definition.external || old.location.is_some() || is_shared {
            part = located(&table, part, old.location(&table.location));
        } else {
            change.move_folder(&from, &table.folder(change, &part))?;
            change.tidy(from.parent().unwrap_or(&from), &change.path(&table.location));
        }
        change.edit(Edit::DropPartition(name.clone(), old.name));
        change.edit(Edit::PutPartition(name, part));
        Ok(())
    })
}

/// The partitions whose folders the catalog lacks, and those in the catalog that have no folder.
fn differences(session: &Session, warehouse: &Warehouse, table: &Table) -> Result<(Vec<Partition>, Vec<Partition>)> {
    if !table.is_partitioned() {
        return Ok(Default::default());
    }
    let (known, top, storage) = (table.parts(warehouse)?, warehouse.path(&table.location), table.storage());
    let mut folders: BTreeMap<String, PathBuf> =
        known.iter().map(|it| (it.name.clone(), table.folder(warehouse, it))).collect();
    let in_use: std::collections::HashSet<PathBuf> = folders.values().cloned().collect();
    let (reading, mut new) = (Reading { table: Some(table.definition.clone()), ..Reading::default() }, Vec::new());
    let found = if top.is_dir() { session.context.partitions(&top, &reading)? } else { Vec::new() };
    for hformat::Partition { path, values } in found.into_iter().filter(|it| !in_use.contains(&it.path)) {
        let name = partition_name(&table.definition.partition_columns, values.iter().map(Option::as_deref));
        let name =
            name.map_err(|error| error.with_remedy("rename the folder, or move it away").in_file(path.display()))?;
        match folders.get(&name) {
            Some(other) => {
                session.note(format!("{} was passed over: partition {name} is {}", path.display(), other.display()))
            }
            None => {
                new.push(located(table, table.new_partition(name.clone(), storage.clone()), warehouse.stored(&path)));
                folders.insert(name, path);
            }
        }
    }
    Ok((new, known.into_iter().filter(|part| !table.folder(warehouse, part).exists()).collect()))
}

/// Adds the partitions that have folders, or drops those that have none.
pub(super) fn repair(name: Name, add: bool, drop: bool) -> Result<Action> {
    Action::write(move |session, change| {
        let table = change.table(&name)?;
        let (new, gone) = differences(session, change, &table)?;
        let droppable = |part: &Partition| !part.protection.no_drop && !table.protection.cascade;
        let (gone, kept): (Vec<_>, Vec<_>) = gone.into_iter().partition(|part| drop && droppable(part));
        let counts =
            [("added", if add { new.len() } else { 0 }), ("dropped", gone.len()), ("kept, with no folder", kept.len())];
        for (fate, count) in counts.into_iter().filter(|(_, count)| *count > 0) {
            session.note(format!("{} {fate}", counted(count as u64, "partition")));
        }
        new.into_iter().filter(|_| add).for_each(|part| change.edit(Edit::PutPartition(name.clone(), part)));
        gone.into_iter().for_each(|part| change.edit(Edit::DropPartition(name.clone(), part.name)));
        Ok(())
    })
}

/// After `MSCK`.
pub(super) fn check(parser: &mut Parser<'_>) -> Result<Action> {
    let repairs = parser.keywords("REPAIR");
    parser.require_keywords("TABLE")?;
    let name = parser.table()?;
    let choice = ["ADD", "DROP", "SYNC"].into_iter().find(|word| parser.keywords(&format!("{word} PARTITIONS")));
    if repairs {
        return repair(name, choice != Some("DROP"), matches!(choice, Some("DROP" | "SYNC")));
    }
    Action::read(move |session, warehouse| {
        let (new, gone) = differences(session, warehouse, &warehouse.table(&name)?)?;
        let rows = |parts: Vec<Partition>, state: &'static str| {
            parts.into_iter().map(move |it| vec![it.name, state.to_owned()])
        };
        let rows = rows(new, "not in the catalog").chain(rows(gone, "has no folder"));
        Ok(crate::session::Answer::Rows(vec!["partition", "state"], rows.collect()))
    })
}

fn merge(session: &Session, change: &Change, table: &Table, parts: &[Partition], is_all: bool) -> Result<()> {
    let job = |part: &Partition| (table.folder(change, part), table.with_storage(&part.storage));
    let is_plain = |part: &Partition| part.location.is_none() && part.storage == parts[0].storage;
    // Each job looks over the whole table's folders first, so one job is much quicker than many.
    let jobs = match parts.first() {
        Some(first) if is_all && parts.iter().all(is_plain) && differences(session, change, table)?.0.is_empty() => {
            let partition_columns = table.definition.partition_columns.clone();
            vec![(change.path(&table.location), TableDef { partition_columns, ..job(first).1 })]
        }
        _ => parts.iter().map(job).collect(),
    };
    let (_alone, mut before, mut after) = (change.exclude_readers()?, Tally::default(), Tally::default());
    for (folder, definition) in jobs.into_iter().filter(|(folder, _)| folder.exists()) {
        for report in session
            .context
            .concatenate(folder, &Concatenation { table: Some(definition), ..Concatenation::default() })?
        {
            (before, after) = (before + report.before, after + report.after);
            report.left.iter().for_each(|file| session.note(format!("some files were not merged: {}", file.reason)));
        }
    }
    session.note(match before.files == after.files {
        true => format!("nothing to merge among {}", counted(before.files, "file")),
        false => format!("merged {} into {}", counted(before.files, "file"), counted(after.files, "file")),
    });
    Ok(())
}

/// No row changes, so it needs no journal but the library's own.
pub(super) fn concatenate(name: Name, spec: Option<Spec>) -> Result<Action> {
    Action::write(move |session, change| {
        let table = change.table(&name)?;
        let all = table.parts(change)?;
        let parts = spec.map_or(Ok(all.clone()), |spec| spec.select_some(&table, &all))?;
        let claims = change.claims(Some((&table, &all)))?;
        for part in &parts {
            table.check_online(Some(part))?;
            claims.check_overwrite(&table.folder(change, part), Some((&name, Some(&part.name))))?;
        }
        merge(session, change, &table, &parts, parts.len() == all.len())
    })
}
