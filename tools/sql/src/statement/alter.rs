//! `ALTER TABLE`.

use hformat::{Error, FORMER_SERDE, Result, TableDef};
use hformat_table::{Definition, is_serde_property};

use super::{
    Action, Parser, columns::Columns, databases::default_location, definition::settled, drop, partitions, spec::Spec,
    unsupported,
};
use crate::{
    Session,
    catalog::{Edit, Name, Partition, Protection, Table},
    warehouse::Change,
};

/// A table, or the partitions of it that a statement names.
pub(super) struct Subject {
    pub name: Name,
    pub spec: Option<Spec>,
}

pub(super) fn put(change: &mut Change, table: Table) -> Result<()> {
    change.edit(Edit::PutTable(table.into()));
    Ok(())
}

/// Edits partitions' storage. Those that had the same one go on sharing it.
pub(super) fn edit_storage(
    session: &Session,
    change: &mut Change,
    name: &Name,
    parts: Vec<Partition>,
    edit: impl Fn(&TableDef) -> Result<TableDef>,
) -> Result<()> {
    let mut last = None;
    for part in parts {
        let (old, storage) = match last.take().filter(|(old, _)| std::sync::Arc::ptr_eq(old, &part.storage)) {
            Some(same) => same,
            None => {
                let edited = edit(&part.storage).and_then(|it| settled(session, it));
                (
                    part.storage.clone(),
                    std::sync::Arc::new(edited.map_err(|it| it.within(format!("partition {}", part.name)))?),
                )
            }
        };
        change.edit(Edit::PutPartition(name.clone(), Partition { storage: storage.clone(), ..part }));
        last = Some((old, storage));
    }
    Ok(())
}

/// Remembers how files of the format that is left behind were read.
fn with_former_serde(session: &Session, old: &TableDef, new: TableDef) -> Result<TableDef> {
    let mut new = settled(session, new)?;
    let key = |table: &TableDef| format!("{FORMER_SERDE}{}", table.format.as_deref().unwrap_or("text"));
    if old.format != new.format {
        new.properties.extend(old.row_serde().map(|class| (key(old), class)));
        new.properties.remove(&key(&new));
    }
    Ok(new)
}

impl Subject {
    /// Changes how files are read and written. A table's existing partitions keep their own way.
    fn storage(self, edit: impl Fn(&mut TableDef) + 'static) -> Result<Action> {
        Action::write(move |session, change| {
            let table = change.table(&self.name)?;
            let edited = |old: &TableDef| {
                let mut new = old.clone();
                edit(&mut new);
                with_former_serde(session, old, new)
            };
            match self.spec {
                Some(spec) => {
                    edit_storage(session, change, &self.name, spec.select_some(&table, &table.parts(change)?)?, edited)
                }
                None => put(change, Table { definition: edited(&table.definition)?, ..table }),
            }
        })
    }

    fn serde(self, parser: &mut Parser<'_>, class: Option<String>) -> Result<Action> {
        let has_properties = class.is_none() || parser.keywords("WITH SERDEPROPERTIES");
        let properties = if has_properties { parser.properties()? } else { Vec::new() };
        self.storage(move |table| {
            table.serde = class.clone().or(table.serde.take());
            table.properties.extend(properties.clone());
        })
    }

    fn format(self, parser: &mut Parser<'_>) -> Result<Action> {
        let mut definition = Definition::default();
        definition.read_format(parser)?;
        let (format, serde) = (definition.table.format, parser.string_after("SERDE")?.or(definition.table.serde));
        self.storage(move |table| {
            let holds_records = |format: &Option<String>| matches!(format.as_deref(), Some("text" | "sequencefile"));
            let former = table.properties.get(&format!("{FORMER_SERDE}{}", format.as_deref().unwrap_or_default()));
            let keeps_own = table.format == format || holds_records(&table.format) && holds_records(&format);
            table.serde = serde.clone().or(former.map(str::to_owned)).or(table.serde.take().filter(|_| keeps_own));
            table.format.clone_from(&format);
        })
    }

    fn location(self, text: String) -> Result<Action> {
        Action::write(move |_, change| {
            let table = change.table(&self.name)?;
            let parts = change.catalog.partitions(&self.name)?;
            if let Some(spec) = self.spec {
                let (part, location) = (spec.find(&table, &parts)?, change.location(&text)?);
                change.edit(Edit::PutPartition(self.name, partitions::located(&table, part, location)));
                return Ok(());
            }
            // As in Hive, only new partitions go to the new place.
            let moved = Table { location: change.location(&text)?, ..table.clone() };
            for part in parts {
                let location = part.location(&table.location);
                change.edit(Edit::PutPartition(self.name.clone(), partitions::located(&moved, part, location)));
            }
            put(change, moved)
        })
    }

    fn protection(self, parser: &mut Parser<'_>, on: bool) -> Result<Action> {
        let offline = parser.keywords("OFFLINE");
        if !offline && !parser.keywords("NO_DROP") {
            return Err(parser.expected("NO_DROP or OFFLINE"));
        }
        let cascade = !offline && parser.keywords("CASCADE");
        let set = move |old: Protection| match offline {
            true => Protection { offline: on, ..old },
            false => Protection { no_drop: on, cascade: on && (cascade || old.cascade), ..old },
        };
        Action::write(move |_, change| {
            let table = change.table(&self.name)?;
            let Some(spec) = self.spec else {
                return put(change, Table { protection: set(table.protection), ..table });
            };
            for part in spec.select_some(&table, &table.parts(change)?)? {
                change.edit(Edit::PutPartition(
                    self.name.clone(),
                    Partition { protection: set(part.protection), ..part },
                ));
            }
            Ok(())
        })
    }
}

/// After `RENAME TO`, for a table or a view. A managed table in the usual place takes its folder along.
pub(super) fn rename(session: &Session, change: &mut Change, mut table: Table, name: Name) -> Result<()> {
    change.is_free(&name, false)?;
    let (old, folder) = (table.location.clone(), change.path(&table.location));
    change.edit(Edit::RenameTable(table.name.clone(), name.clone()));
    if table.view.is_none() && !table.definition.external && old == default_location(session, change, &table.name)? {
        let (claims, new) = (change.claims(None)?, default_location(session, change, &name)?);
        if let Some(claim) = claims.sharer(&folder, Some((&table.name, None)))? {
            session.note(format!("{} stays where it is, because {claim} reads files there", folder.display()));
        } else if !folder.exists() || Change::can_move(&folder, &change.path(&new))? {
            claims.check_alone(&change.path(&new), Some((&table.name, None)))?;
            change.move_folder(&folder, &change.path(&new))?;
            for part in change.catalog.partitions(&table.name)? {
                let Some(inner) = part.location.as_ref().and_then(|it| it.strip_prefix(&old).ok()) else { continue };
                change.edit(Edit::PutPartition(
                    name.clone(),
                    Partition { location: Some(new.join(inner)), ..part.clone() },
                ));
            }
            table.location = new;
        }
    }
    put(change, Table { name, ..table })
}

/// `SET TBLPROPERTIES` or `UNSET TBLPROPERTIES`, for a table or a view, if one is next.
pub(super) fn properties(parser: &mut Parser<'_>, name: &Name, is_view: bool) -> Result<Option<Action>> {
    let (mut if_exists, name) = (true, name.clone());
    let changes: Vec<(String, Option<String>)> = if parser.keywords("SET TBLPROPERTIES") {
        parser.properties()?.into_iter().map(|(key, value)| (key, Some(value))).collect()
    } else if parser.keywords("UNSET TBLPROPERTIES") {
        if_exists = parser.keywords("IF EXISTS");
        parser.list(|scanner| Ok((scanner.text()?, None)))?
    } else {
        return Ok(None);
    };
    let edited = |old: &TableDef, changes: &[(String, Option<String>)]| {
        let mut new = old.clone();
        for (key, value) in changes {
            new.properties.remove(key);
            new.properties.extend(value.as_ref().map(|value| (key, value)));
            new.comment = new.comment.filter(|_| key != "comment");
        }
        new
    };
    let plan = move |session: &Session, change: &mut Change| {
        let table = if is_view { change.view(&name) } else { change.table(&name) }?;
        let is_unknown =
            |(key, _): &&(String, _)| !if_exists && key != "comment" && table.definition.properties.get(key).is_none();
        if let Some((key, _)) = changes.iter().find(is_unknown) {
            return Err(Error::usage(format!("`{name}` has no property '{key}'"), "list them with SHOW TBLPROPERTIES"));
        }
        // Hive lays a table's own properties over every partition's SerDe.
        let of_serde: Vec<_> = changes.iter().filter(|(key, _)| is_serde_property(key)).cloned().collect();
        let parts = if of_serde.is_empty() { Vec::new() } else { change.catalog.partitions(&name)? };
        edit_storage(session, change, &name, parts, |old| Ok(edited(old, &of_serde)))?;
        put(change, Table { definition: settled(session, edited(&table.definition, &changes))?, ..table })
    };
    Action::write(plan).map(Some)
}

pub(super) fn table(parser: &mut Parser<'_>) -> Result<Action> {
    let (name, spec) = (parser.table()?, Spec::read(parser)?);
    if let Some(columns) = Columns::read(parser)? {
        let cascade = parser.cascade();
        return Action::write(move |session, change| {
            Subject { name, spec }.columns(session, change, &columns, cascade)
        });
    } else if let Some(class) = parser.string_after("SET SERDE")? {
        return Subject { name, spec }.serde(parser, Some(class));
    } else if parser.keywords("SET SERDEPROPERTIES") {
        return Subject { name, spec }.serde(parser, None);
    } else if parser.keywords("SET FILEFORMAT") {
        return Subject { name, spec }.format(parser);
    } else if let Some(text) = parser.string_after("SET LOCATION")? {
        return Subject { name, spec }.location(text);
    } else if let Some(word) = ["ENABLE", "DISABLE"].into_iter().find(|word| parser.keywords(word)) {
        return Subject { name, spec }.protection(parser, word == "ENABLE");
    } else if parser.keywords("CONCATENATE") {
        return partitions::concatenate(name, spec);
    }
    let refusal = unsupported(format!("ALTER TABLE ... {}", parser.next_words(2)));
    if let Some(spec) = spec {
        return if parser.keywords("RENAME TO") { partitions::rename(parser, name, spec) } else { Err(refusal) };
    }
    let is_next = |words: &[&str]| words.iter().any(|words| { **parser }.keywords(words));
    if is_next(&["ADD PARTITION", "ADD IF"]) && parser.keywords("ADD") {
        partitions::add(parser, name)
    } else if ["DROP PARTITION", "DROP IF"].iter().any(|words| { **parser }.keywords(words)) && parser.keywords("DROP")
    {
        drop::partitions(parser, name)
    } else if parser.keywords("RECOVER PARTITIONS") {
        partitions::repair(name, true, false)
    } else if parser.keywords("RENAME TO") {
        let new = parser.table()?;
        Action::write(move |session, change| rename(session, change, change.table(&name)?, new))
    } else {
        properties(parser, &name, false)?.ok_or(refusal)
    }
}
