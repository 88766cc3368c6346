//! `DROP` and `TRUNCATE`.

use std::path::Path;

use hformat::{Error, Result};

use super::{Action, Parser, spec::Spec};
use crate::{
    Session,
    catalog::{DEFAULT_DATABASE, Edit, Name, Partition, Table},
    settings::IGNORE_NONEXISTENT,
    warehouse::{Change, Claims, Removal, entries, resolve},
};

pub(super) fn may_be_missing(session: &Session, if_exists: bool) -> bool {
    if_exists || session.settings.is(IGNORE_NONEXISTENT, "true")
}

/// `whole` says that the table itself is to go.
fn check_unprotected(table: &Table, parts: &[Partition], whole: bool) -> Result<()> {
    table.check_online(None)?;
    parts.iter().try_for_each(|part| table.check_online(Some(part)))?;
    let protected = match parts.iter().find(|part| part.protection.no_drop) {
        _ if table.protection.no_drop && (whole || table.protection.cascade) => format!("`{}`", table.name),
        Some(part) => table.label(part),
        None => return Ok(()),
    };
    Err(Error::usage(format!("{protected} is protected by NO_DROP"), "use ALTER TABLE ... DISABLE NO_DROP first"))
}

/// Removes a managed folder, unless another table or partition reads files in it.
fn remove_folder(
    session: &Session,
    change: &mut Change,
    claims: &Claims,
    (table, partition): (&Table, Option<&str>),
    folder: &Path,
    removal: Removal,
) -> Result<()> {
    // Removing a link leaves the files that it leads to.
    if let Some(claim) = claims.sharer(folder, Some((&table.name, partition)))? {
        session.note(format!("{} was left as it is, because {claim} reads files there", folder.display()));
        return Ok(());
    }
    // This refuses a folder that has become another engine's table.
    entries(folder)?;
    change.remove(folder, table.removal(removal))
}

fn drop_table(session: &Session, change: &mut Change, claims: &Claims, table: &Table, removal: Removal) -> Result<()> {
    check_unprotected(table, &change.catalog.partitions(&table.name)?, true)?;
    change.edit(Edit::DropTable(table.name.clone()));
    if table.definition.external || table.view.is_some() {
        return Ok(());
    }
    remove_folder(session, change, claims, (table, None), &change.path(&table.location), removal)
}

pub(super) fn table(parser: &mut Parser<'_>) -> Result<Action> {
    let (if_exists, name, removal) = (parser.keywords("IF EXISTS"), parser.table()?, parser.removal());
    Action::write(move |session, change| {
        if may_be_missing(session, if_exists) && change.catalog.table(&name)?.is_none() {
            return Ok(());
        }
        drop_table(session, change, &change.claims(None)?, &change.table(&name)?, removal)
    })
}

pub(super) fn database(parser: &mut Parser<'_>) -> Result<Action> {
    let (if_exists, name) = (parser.keywords("IF EXISTS"), parser.database_name()?);
    let (cascade, removal) = (parser.cascade(), parser.removal());
    Action::write(move |session, change| {
        if name == DEFAULT_DATABASE {
            return Err(Error::usage("the default database cannot be dropped", "drop its tables"));
        } else if may_be_missing(session, if_exists) && change.find_database(&name)?.is_none() {
            return Ok(());
        }
        let (folder, claims) = (change.path(&change.database(&name)?.location), change.claims(None)?);
        for (table, _) in change.catalog.names(&name)? {
            if !cascade {
                return Err(Error::usage(
                    format!("the database `{name}` is not empty"),
                    "drop its tables, or add CASCADE",
                ));
            }
            drop_table(session, change, &claims, &change.relation(&Name { database: name.clone(), table })?, removal)?;
        }
        change.tidy(&folder, folder.parent().unwrap_or(&folder));
        change.edit(Edit::DropDatabase(name));
        Ok(())
    })
}

/// After `ALTER TABLE name DROP`.
pub(super) fn partitions(parser: &mut Parser<'_>, name: Name) -> Result<Action> {
    let (if_exists, mut specs) = (parser.keywords("IF EXISTS"), vec![Spec::require(parser)?]);
    while parser.take(',') {
        specs.push(Spec::require(parser)?);
    }
    let (ignore_protection, removal) = (parser.keywords("IGNORE PROTECTION"), parser.removal());
    Action::write(move |session, change| {
        let table = change.table(&name)?;
        let (all, mut parts) = (change.catalog.partitions(&name)?, Vec::new());
        for spec in specs {
            let select = if may_be_missing(session, if_exists) { Spec::select } else { Spec::select_some };
            parts.extend(select(&spec, &table, &all)?);
        }
        parts.sort_by(|a, b| a.name.cmp(&b.name));
        parts.dedup_by(|a, b| a.name == b.name);
        if !ignore_protection {
            check_unprotected(&table, &parts, false)?;
        }
        let (claims, top) = (change.claims(Some((&table, &all)))?, change.path(&table.location));
        let real_top = resolve(&top)?;
        for part in parts {
            let folder = table.folder(change, &part);
            let is_inside = [&top, &real_top].iter().any(|top| folder.parent().is_some_and(|it| it.starts_with(top)));
            if !table.definition.external && is_inside {
                remove_folder(session, change, &claims, (&table, Some(&part.name)), &folder, removal)?;
                change.tidy(folder.parent().unwrap_or(&top), &top);
            }
            change.edit(Edit::DropPartition(name.clone(), part.name));
        }
        Ok(())
    })
}

pub(super) fn truncate(parser: &mut Parser<'_>) -> Result<Action> {
    parser.keywords("TABLE");
    let (name, spec, removal) = (parser.table()?, Spec::read(parser)?, parser.removal());
    Action::write(move |_, change| {
        let table = change.table(&name)?;
        if table.definition.external {
            return Err(Error::usage(
                format!("`{name}` is external, and only a managed table can be truncated"),
                "remove its files yourself",
            ));
        }
        let all = table.parts(change)?;
        let parts = spec.as_ref().map_or(Ok(all.clone()), |spec| spec.select_some(&table, &all))?;
        check_unprotected(&table, &parts, spec.is_none())?;
        let claims = change.claims(Some((&table, &all)))?;
        for part in parts {
            let folder = table.folder(change, &part);
            claims.check_alone(&folder, Some((&name, Some(&part.name))))?;
            change.empty(&folder, table.removal(removal))?;
        }
        Ok(())
    })
}
