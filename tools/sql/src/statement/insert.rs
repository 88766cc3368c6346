//! Queries, and `INSERT` of their rows into tables.

use std::path::Path;

use hformat::{Error, Existing, Reading, Result, Schema, TableDef, Writing, core::WriteOptions};
use hformat_table::{names::is_hidden, partition::parse_value};

use super::{
    Action, Parser,
    directory::Directory,
    spec::{Spec, partition_name},
    target::{Target, scan_paths},
};
use crate::{
    Session,
    catalog::{Name, Table},
    query::{Engine, Query, Rows},
    session::Answer,
    settings::{DYNAMIC_PARTITION, DYNAMIC_PARTITION_MODE},
    warehouse::{Change, Warehouse, entries},
};

/// What follows `INSERT`, up to the query.
enum Destination {
    Table { name: Name, overwrite: bool, spec: Option<Spec>, if_not_exists: bool, columns: Option<Vec<String>> },
    Directory(Box<Directory>),
}

pub(super) fn is_next(parser: &Parser<'_>) -> bool {
    let mut ahead = **parser;
    while ahead.take('(') {}
    ["SELECT", "WITH", "FROM", "INSERT", "VALUES"].iter().any(|word| ahead.keywords(word))
}

fn destination(parser: &mut Parser<'_>) -> Result<Destination> {
    let overwrite = parser.keywords("OVERWRITE");
    if overwrite && (parser.keywords("DIRECTORY") || parser.keywords("LOCAL DIRECTORY")) {
        return Ok(Destination::Directory(Directory::read(parser)?.into()));
    } else if !overwrite && !parser.keywords("INTO") {
        return Err(parser.expected("INTO or OVERWRITE"));
    }
    parser.keywords("TABLE");
    let (name, spec, if_not_exists) = (parser.table()?, Spec::read(parser)?, parser.keywords("IF NOT EXISTS"));
    let has_columns = parser.peek() == Some('(') && !is_next(parser);
    let columns = has_columns.then(|| parser.list(|scanner| scanner.name())).transpose()?;
    Ok(Destination::Table { name, overwrite, spec, if_not_exists, columns })
}

/// A query, or inserts that may share a `WITH` or a `FROM` before the first of them.
pub(super) fn query_or_insert(parser: &mut Parser<'_>, explain: bool) -> Result<Action> {
    if explain && !parser.keywords("EXTENDED") && !is_next(parser) {
        return Err(super::unsupported(format!("EXPLAIN {}", parser.next_words(1))));
    }
    let (shared, mut inserts) = (parser.tokens()?, Vec::new());
    while parser.keywords("INSERT") {
        let (destination, own) = (destination(parser)?, parser.tokens()?);
        inserts.push((destination, parser.parse(shared.clone().then(own))?));
    }
    if inserts.is_empty() || explain {
        let queries =
            if inserts.is_empty() { vec![parser.parse(shared)?] } else { inserts.into_iter().map(|it| it.1).collect() };
        return Action::read(move |session, warehouse| select(session, warehouse, queries, explain));
    }
    Action::write(move |session, change| {
        let engine = Engine::for_storing(session)?;
        for (destination, query) in inserts {
            match destination {
                Destination::Directory(directory) => directory.write(session, change, &engine, query)?,
                Destination::Table { name, overwrite, spec, if_not_exists, columns } => {
                    let insert = Insert::new(session, change.table(&name)?, overwrite, spec, columns)?;
                    if !(if_not_exists && insert.partition_exists(change)?) {
                        insert.write(session, change, &engine, engine.rows(change, &session.database, query)?)?;
                    }
                }
            }
        }
        Ok(())
    })
}

fn select(session: &Session, warehouse: &Warehouse, queries: Vec<Query>, explain: bool) -> Result<Answer> {
    let (engine, mut text) = (Engine::for_showing(session)?, String::new());
    for query in queries {
        let plan = engine.plan(warehouse, &session.database, query)?;
        if !explain {
            return Ok(Answer::Query((engine, plan).into()));
        }
        text += &engine.explain(plan)?;
    }
    Ok(Answer::Text("plan", text))
}

/// How to write a new folder of files for a definition.
pub(super) fn writing(session: &Session, table: TableDef) -> Result<Writing> {
    let takes_codec = matches!(table.format.as_deref(), Some("text" | "sequencefile" | "rcfile"));
    let compression = session.settings.output_codec().filter(|_| takes_codec).map(|name| name.parse()).transpose()?;
    let (options, profile) = (WriteOptions { compression, ..session.options.writing.clone() }, session.options.profile);
    Ok(Writing { table: Some(table), options, profile, existing: Existing::Append, ..Writing::default() })
}

pub(super) struct Insert {
    table: Table,
    overwrite: bool,
    /// For each partition column, its one value, unless the rows give it.
    values: Vec<Option<String>>,
    /// The columns that the query gives, in its order.
    columns: Vec<String>,
}

impl Insert {
    /// For `CREATE TABLE AS SELECT`.
    pub(super) fn filling(table: Table, columns: Vec<String>) -> Self {
        Self { values: vec![None; table.definition.partition_columns.len()], table, overwrite: false, columns }
    }

    fn new(
        session: &Session,
        table: Table,
        overwrite: bool,
        spec: Option<Spec>,
        columns: Option<Vec<String>>,
    ) -> Result<Self> {
        let TableDef { columns: stored, partition_columns: keys, .. } = &table.definition;
        let values = spec.as_ref().map_or(Ok(vec![None; keys.len()]), |spec| spec.values(&table))?;
        let values: Vec<_> = values.into_iter().map(|it| it.map(str::to_owned)).collect();
        let first_dynamic = values.iter().position(Option::is_none);
        let refusal = match first_dynamic {
            Some(_) if !session.settings.is(DYNAMIC_PARTITION, "true") => {
                Some(("dynamic partitions are turned off", format!("SET {DYNAMIC_PARTITION}=true")))
            }
            Some(0) if session.settings.is(DYNAMIC_PARTITION_MODE, "strict") => Some((
                "in strict mode, the first partition column needs a value",
                format!("give one in PARTITION, or SET {DYNAMIC_PARTITION_MODE}=nonstrict"),
            )),
            Some(first) if values[first..].iter().any(Option::is_some) => Some((
                "a dynamic partition cannot be the parent of a static one",
                "give values to the first columns".into(),
            )),
            _ => None,
        };
        if let Some((cause, remedy)) = refusal {
            return Err(Error::usage(cause, remedy));
        }
        let mut columns = columns.unwrap_or_else(|| stored.iter().map(|column| column.name.clone()).collect());
        for key in &keys[first_dynamic.unwrap_or(keys.len())..] {
            columns.extend((!columns.iter().any(|it| it.eq_ignore_ascii_case(&key.name))).then(|| key.name.clone()));
        }
        Ok(Self { table, overwrite, values, columns })
    }

    /// The partition's name, unless the rows decide it.
    fn static_name(&self) -> Result<Option<String>> {
        let values: Option<Vec<_>> = self.values.iter().map(|it| it.as_deref().map(parse_value)).collect();
        values.map(|values| partition_name(&self.table.definition.partition_columns, values)).transpose()
    }

    fn partition_exists(&self, warehouse: &Warehouse) -> Result<bool> {
        let needs_name = || Error::usage("IF NOT EXISTS needs one partition", "give each partition column a value");
        let name = self.static_name()?.filter(|name| !name.is_empty()).ok_or_else(needs_name)?;
        Ok(self.table.parts(warehouse)?.iter().any(|part| part.name == name))
    }

    /// Writes the rows to a scratch folder, laid out as the table is.
    fn stage(&self, session: &Session, engine: &Engine, rows: Rows, folder: &Path) -> Result<u64> {
        let TableDef { columns, partition_columns: keys, .. } = &self.table.definition;
        let dynamic = keys.iter().zip(&self.values).filter(|(_, value)| value.is_none()).map(|(key, _)| key);
        let wanted: Schema = columns.iter().chain(dynamic).cloned().collect();
        let places = self.columns.iter().map(|name| wanted.index_of(name)).collect::<Result<Vec<_>>>()?;
        let fixed = keys.iter().zip(&self.values).filter_map(|(key, value)| Some((key.name.clone(), value.clone()?)));
        let writing = Writing { partition: fixed.collect(), ..writing(session, self.table.definition.clone())? };
        let plan = engine.stored_as(rows, &wanted, &places)?;
        let unstaged = |error: Error| {
            if error.file().is_some_and(|it| Path::new(it).starts_with(folder)) { error.without_file() } else { error }
        };
        engine.run(plan, |scan| Ok(scan.convert(folder, &writing).map_err(unstaged)?.rows))
    }

    pub(super) fn write(self, session: &Session, change: &mut Change, engine: &Engine, rows: Rows) -> Result<()> {
        let target = Target::new(change, self.table.clone(), self.overwrite)?;
        let (static_name, table) = (self.static_name()?, &self.table);
        static_name.iter().try_for_each(|name| target.part(name).map(drop))?;
        let staged = change.scratch(&change.path(&table.location))?;
        let has_rows = self.stage(session, engine, rows, &staged)? > 0;
        let names = match static_name {
            Some(name) => vec![name],
            None => {
                let reading = Reading { table: Some(table.definition.clone()), ..Reading::default() };
                let found = session.context.partitions(&staged, &reading)?;
                found.iter().filter_map(|it| Some(it.path.strip_prefix(&staged).ok()?.to_str()?.to_owned())).collect()
            }
        };
        let (own, storage) = (table.with_storage(&table.definition), table.storage());
        for name in names {
            let (part, mut files) = (target.part(&name)?, staged.join(&name));
            if has_rows && table.is_partitioned() && part.storage != storage {
                // Hive reads all of a partition's files in its own format.
                let scan = scan_paths(session, &own, &[files], Reading::default())?;
                files = change.scratch(&staged)?;
                scan.convert(&files, &writing(session, table.with_storage(&part.storage))?)?;
            }
            let (folder, new_names) = target.open(session, change, part)?;
            for file in entries(&files)?.iter().filter(|file| has_rows && !is_hidden(file)) {
                change.move_file(&files.join(file), &folder.join(new_names.written(file)))?;
            }
        }
        Ok(())
    }
}
