//! `INSERT OVERWRITE DIRECTORY`.

use hformat::{Error, Result, TableDef};
use hformat_table::{Definition, names::is_hidden};

use super::{Parser, insert::writing};
use crate::{
    Session,
    query::{Engine, Query},
    warehouse::{Change, Removal, entries},
};

pub(super) struct Directory {
    path: String,
    definition: Definition,
}

impl Directory {
    pub(super) fn read(parser: &mut Parser<'_>) -> Result<Self> {
        let (path, mut definition) = (parser.string()?, Definition::default());
        definition.read_clauses(parser)?;
        let TableDef { location, bucketing, partition_columns, .. } = &definition.table;
        if location.is_some() || bucketing.is_some() || !partition_columns.is_empty() {
            return Err(Error::usage("a directory takes only ROW FORMAT and STORED AS", "leave the other clauses out"));
        }
        Ok(Self { path, definition })
    }

    pub(super) fn write(mut self, session: &Session, change: &mut Change, engine: &Engine, query: Query) -> Result<()> {
        let folder = change.path(&change.location(&self.path)?);
        change.reserve(&folder)?;
        change.claims(None)?.check_overwrite(&folder, None)?;
        if let Some(inner) = entries(&folder)?.iter().find(|name| !is_hidden(name) && folder.join(name).is_dir()) {
            let cause = format!("it holds the folder {inner}, and so may not be an earlier export");
            return Err(Error::usage(cause, "name a new folder").in_file(folder.display()));
        }
        let plan = Engine::with_distinct_names(engine.plan(change, &session.database, query)?)?;
        self.definition.table.columns = Engine::columns(&plan)?;
        self.definition.table.format.get_or_insert("text".to_owned());
        let (staged, writing) = (change.scratch(&folder)?, writing(session, self.definition.finish()?)?);
        engine.run(plan, |scan| scan.convert(&staged, &writing))?;
        // Hidden folders, such as a repository's, are no part of an export.
        for name in entries(&folder)?.iter().filter(|name| !folder.join(name).is_dir()) {
            change.remove(&folder.join(name), Removal::Trash)?;
        }
        change.make_folder(&folder)?;
        entries(&staged)?.iter().try_for_each(|name| change.move_file(&staged.join(name), &folder.join(name)))
    }
}
