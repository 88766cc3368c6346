//! `LOAD DATA`.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use datafusion::arrow::{
    compute::SortOptions,
    row::{OwnedRow, RowConverter, SortField},
};
use hformat::{Context, Error, Reading, Result, SortKey, TableDef, core::WriteOptions};
use hformat_cli::Purpose;
use hformat_table::names::{checksum_of, is_hidden};

use super::{
    Action, Parser,
    spec::Spec,
    target::{Target, scan_paths},
};
use crate::{
    Session,
    warehouse::{Removal, at, entries, local_path, resolve},
};

/// Enough to tell another table's file, and few enough that a load costs little more than its copy.
const TRIED_ROWS: u64 = 1000;

fn name_of(path: &Path) -> &str {
    path.file_name().and_then(|name| name.to_str()).unwrap_or_default()
}

/// The files that a path stands for: itself, those in it, or those that match it as a pattern.
fn sources(text: &str) -> Result<Vec<PathBuf>> {
    let (path, mut files) = (local_path(text)?, Vec::new());
    let matches = match glob::glob(&path.to_string_lossy()) {
        Ok(matches) if !path.exists() => {
            matches.collect::<std::result::Result<_, _>>().map_err(std::io::Error::from)?
        }
        _ => vec![path.to_owned()],
    };
    for found in matches {
        if at(&found, found.metadata())?.is_dir() {
            let folder = resolve(&found)?;
            files.extend(entries(&folder)?.iter().map(|name| folder.join(name)));
        } else {
            let absolute = at(&found, std::path::absolute(&found))?;
            files.push(resolve(absolute.parent().unwrap_or(&absolute))?.join(name_of(&found)));
        }
    }
    files.retain(|file| !is_hidden(name_of(file)));
    if let Some(other) = files.iter().find(|file| !file.is_file()) {
        return Err(Error::usage("it is not a file", "load one folder of files at a time").in_file(other.display()));
    } else if files.is_empty() {
        let remedy = "check the path; as in Hive, names that start with `.` or `_` are passed over";
        return Err(Error::usage("there is no file to load", remedy).in_file(path.display()));
    }
    Ok(files)
}

fn check_order(session: &Session, table: &TableDef, file: &Path, keys: &[SortKey]) -> Result<()> {
    let columns = Some(keys.iter().map(|key| key.column.clone()).collect());
    let scan = scan_paths(session, table, &[file.to_owned()], Reading { columns, ..session.reading(Purpose::Show) })?;
    let mut sorter: Option<(RowConverter, Option<OwnedRow>)> = None;
    for batch in scan.to_arrow(&WriteOptions { allow_loss: true, ..WriteOptions::default() })? {
        let batch = batch?;
        let field = |(key, column): (&SortKey, &Arc<dyn datafusion::arrow::array::Array>)| {
            let order = SortOptions { descending: key.descending, nulls_first: !key.descending };
            SortField::new_with_options(column.data_type().clone(), order)
        };
        let (converter, last) = match &mut sorter {
            Some(started) => started,
            None => sorter.insert((RowConverter::new(keys.iter().zip(batch.columns()).map(field).collect())?, None)),
        };
        let rows = converter.convert_columns(batch.columns())?;
        if !last.iter().map(OwnedRow::row).chain(&rows).is_sorted() {
            return Err(Error::usage("its rows are not in the order of SORTED BY", "").in_file(file.display()));
        }
        *last = rows.iter().next_back().map(|row| row.owned());
    }
    Ok(())
}

/// Checks that the files are in the table's format, and hold the buckets that their names stand for.
fn check(session: &Session, table: &TableDef, files: &[PathBuf]) -> Result<()> {
    const REMEDY: &str = "load it into a table that describes it, then copy its rows with INSERT ... SELECT";
    let wanted = table.format.as_deref().unwrap_or("text");
    let plain = TableDef { bucketing: None, ..table.clone() };
    for file in files {
        let reading = Reading { limit: Some(TRIED_ROWS), ..session.reading(Purpose::Show) };
        let scan = scan_paths(session, &plain, std::slice::from_ref(file), reading)?;
        // A file with no magic is tried as the table's format.
        let formats =
            scan.formats().map_err(|error| error.within(format!("it is not {wanted}")).with_remedy(REMEDY))?;
        if let Some((name, found)) = formats.iter().find(|(_, found)| *found != wanted) {
            return Err(Error::schema(format!("it is {found}, and the table is {wanted}"), REMEDY).in_file(name));
        }
        scan.verify()?;
    }
    let Some(bucketing) = &table.bucketing else { return Ok(()) };
    // Bad values were reported above.
    let quiet = Session::new(Context { report: Arc::default(), ..session.context.clone() }, session.options.clone());
    let check_buckets = || {
        let reading = Reading { columns: Some(Vec::new()), ..quiet.reading(Purpose::Show) };
        scan_paths(&quiet, table, files, reading)?.verify()?;
        let mut sorted = files.iter().filter(|_| !bucketing.sorted_by.is_empty());
        sorted.try_for_each(|file| check_order(&quiet, &plain, file, &bucketing.sorted_by))
    };
    check_buckets().map_err(|error| error.within("it would break the table's buckets").with_remedy(REMEDY))
}

pub(super) fn data(parser: &mut Parser<'_>) -> Result<Action> {
    let local = parser.keywords("LOCAL");
    parser.require_keywords("INPATH")?;
    let (path, overwrite) = (parser.string()?, parser.keywords("OVERWRITE"));
    parser.require_keywords("INTO TABLE")?;
    let (name, spec) = (parser.table()?, Spec::read(parser)?);
    Action::write(move |session, change| {
        let target = Target::new(change, change.table(&name)?, overwrite)?;
        let part = target.part(&spec.unwrap_or_default().name(&target.table)?)?;
        let (files, real) = (sources(&path)?, resolve(&target.table.folder(change, &part))?);
        if let Some(own) = files.iter().find(|file| !local && file.starts_with(&real)) {
            return Err(
                Error::usage("it is in the table already", "there is no need to load it").in_file(own.display())
            );
        }
        check(session, &target.table.with_storage(&part.storage), &files)?;
        let (folder, mut names) = target.open(session, change, part)?;
        for file in files {
            let to = folder.join(names.loaded(name_of(&file)));
            if local {
                change.copy_file(&file, &to)?;
            } else {
                change.move_file(&file, &to)?;
                change.remove(&file.with_file_name(checksum_of(name_of(&file))), Removal::Purge)?;
            }
        }
        Ok(())
    })
}
