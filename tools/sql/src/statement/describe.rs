//! `DESCRIBE`, laid out as Hive's is.

use hformat::{
    Result, TableDef,
    core::{Field, HiveType, predicate::Column},
};
use hformat_table::is_serde_property;

use super::{Action, Parser, show::table_properties, spec::Spec};
use crate::{
    catalog::{Partition, Protection, Table},
    session::Answer,
    warehouse::Warehouse,
};

#[derive(Default)]
struct Description(Vec<Vec<String>>);

impl Description {
    fn row(&mut self, name: &str, value: impl ToString, comment: &str) {
        self.0.push(vec![name.to_owned(), value.to_string(), comment.to_owned()]);
    }

    fn fact(&mut self, label: &str, value: impl ToString) {
        self.row(label, value, "");
    }

    fn heading(&mut self, title: &str) {
        ["", title].into_iter().for_each(|line| self.fact(line, ""));
    }

    fn columns(&mut self, columns: &[Field], table: &TableDef) {
        columns
            .iter()
            .for_each(|it| self.row(&it.name, &it.ty, table.column_comments.get(&it.name).map_or("", String::as_str)));
    }

    fn parameters(&mut self, label: &str, pairs: &[[String; 2]]) {
        pairs.first().into_iter().for_each(|_| self.fact(label, ""));
        pairs.iter().for_each(|[key, value]| self.row("", key, value));
    }

    fn protection(&mut self, Protection { no_drop, cascade, offline }: Protection) {
        let modes = [(offline, "OFFLINE"), (no_drop && !cascade, "NO_DROP"), (cascade, "NO_DROP_CASCADE")];
        let modes: Vec<&str> = modes.into_iter().filter_map(|(is_on, name)| is_on.then_some(name)).collect();
        self.fact("Protect Mode:", if modes.is_empty() { "None".to_owned() } else { modes.join(",") });
    }

    fn storage(&mut self, table: &TableDef) {
        self.heading("# Storage Information");
        let [serde, input, output] = table.classes();
        self.fact("SerDe Library:", serde);
        self.fact("InputFormat:", input);
        self.fact("OutputFormat:", output);
        let bucketing = table.bucketing.as_ref();
        let keys = bucketing.iter().flat_map(|it| &it.sorted_by);
        let keys: Vec<_> =
            keys.map(|key| format!("{} {}", key.column, if key.descending { "DESC" } else { "ASC" })).collect();
        self.fact("Num Buckets:", bucketing.map_or(-1, |it| i64::from(it.count)));
        self.fact("Bucket Columns:", format!("[{}]", bucketing.map(|it| it.columns.join(", ")).unwrap_or_default()));
        self.fact("Sort Columns:", format!("[{}]", keys.join(", ")));
        let of_serde = table.properties.iter().filter(|(key, _)| is_serde_property(key));
        self.parameters(
            "Storage Desc Params:",
            &of_serde.map(|(key, value)| [key.into(), value.into()]).collect::<Vec<_>>(),
        );
    }

    fn table(&mut self, warehouse: &Warehouse, table: &Table) {
        self.heading("# Detailed Table Information");
        self.fact("Database:", &table.name.database);
        self.fact("Table:", &table.name.table);
        if table.view.is_none() {
            self.protection(table.protection);
            self.fact("Location:", warehouse.url(&table.location));
        }
        let kind = if table.definition.external { "EXTERNAL_TABLE" } else { "MANAGED_TABLE" };
        self.fact("Table Type:", if table.view.is_some() { "VIRTUAL_VIEW" } else { kind });
        self.parameters("Table Parameters:", &table_properties(&table.definition));
        let Some(view) = &table.view else { return self.storage(&table.definition) };
        self.heading("# View Information");
        self.fact("Original Query:", &view.query);
    }

    fn partition(&mut self, warehouse: &Warehouse, table: &Table, part: &Partition) {
        self.heading("# Detailed Partition Information");
        self.fact("Partition:", &part.name);
        self.fact("Database:", &table.name.database);
        self.fact("Table:", &table.name.table);
        self.protection(part.protection);
        self.fact("Location:", warehouse.url(&part.location(&table.location)));
        self.storage(&table.with_storage(&part.storage));
    }
}

fn database(parser: &mut Parser<'_>) -> Result<Action> {
    let (extended, name) = (parser.keywords("EXTENDED"), parser.database_name()?);
    Action::read(move |_, warehouse| {
        let database = warehouse.database(&name)?;
        let (mut names, mut row) =
            (vec!["db_name", "comment", "location"], vec![name, database.comment.unwrap_or_default()]);
        row.push(warehouse.url(&database.location));
        if extended {
            let pairs: Vec<_> = database.properties.iter().map(|(key, value)| format!("{key}={value}")).collect();
            names.push("parameters");
            row.push(format!("{{{}}}", pairs.join(", ")));
        }
        Ok(Answer::Rows(names, vec![row]))
    })
}

pub(super) fn describe(parser: &mut Parser<'_>) -> Result<Action> {
    if parser.keywords("DATABASE") || parser.keywords("SCHEMA") {
        return database(parser);
    } else if parser.keywords("FUNCTION") {
        return Err(super::unsupported("DESCRIBE FUNCTION"));
    }
    let detailed = parser.keywords("FORMATTED") || parser.keywords("EXTENDED");
    let (name, spec, mut path) = (parser.table()?, Spec::read(parser)?, Vec::new());
    while parser.peek().is_some() && (path.is_empty() || parser.take('.')) {
        path.push(parser.column()?);
    }
    Action::read(move |_, warehouse| {
        let (table, mut out) = (warehouse.relation(&name)?, Description::default());
        let part = spec.map(|spec| spec.find(&table, &table.parts(warehouse)?)).transpose()?;
        let (own, keys) =
            (part.as_ref().map_or(&table.definition, |part| &part.storage), &table.definition.partition_columns);
        if !path.is_empty() {
            match Column::resolve(&own.columns.iter().chain(keys.iter()).cloned().collect(), &path)? {
                Column { ty: HiveType::Struct(fields), .. } => out.columns(&fields, &TableDef::default()),
                Column { name, ty, .. } => out.columns(&[Field { name, ty }], own),
            }
        } else {
            out.columns(&own.columns, own);
            out.columns(if detailed { &[] } else { keys }, &table.definition);
            if !keys.is_empty() {
                out.heading("# Partition Information");
                out.columns(keys, &table.definition);
            }
            match &part {
                Some(part) if detailed => out.partition(warehouse, &table, part),
                None if detailed => out.table(warehouse, &table),
                _ => {}
            }
        }
        Ok(Answer::Rows(vec!["col_name", "data_type", "comment"], out.0))
    })
}
