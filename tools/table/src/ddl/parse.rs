//! Parses `CREATE TABLE`. Clauses may come in any order, as in Spark.

use std::{borrow::Cow, collections::HashSet, str::FromStr};

use hformat_core::{Error, Field, HiveType, Result, did_you_mean};

use super::{
    Bucketing, SortKey, TableDef,
    scanner::Scanner,
    storage::{self, STORAGES},
};

/// The parts of `ROW FORMAT DELIMITED`, and the properties that they set.
const DELIMITERS: [(&str, &str); 6] = [
    ("FIELDS TERMINATED BY", "field.delim"),
    ("ESCAPED BY", "escape.delim"),
    ("COLLECTION ITEMS TERMINATED BY", "collection.delim"),
    ("MAP KEYS TERMINATED BY", "mapkey.delim"),
    ("LINES TERMINATED BY", "line.delim"),
    ("NULL DEFINED AS", "serialization.null.format"),
];

const COLUMN_CONSTRAINTS: [&str; 7] = ["NOT", "CONSTRAINT", "PRIMARY", "UNIQUE", "REFERENCES", "DEFAULT", "CHECK"];

type Clause = fn(&mut Scanner<'_>, &mut Definition) -> Result<()>;

const CLAUSES: [(&str, Clause); 11] = [
    ("COMMENT", |scanner, it| scanner.string().map(|text| it.table.comment = Some(text))),
    ("LOCATION", |scanner, it| scanner.string().map(|text| it.table.location = Some(text))),
    ("PARTITIONED BY", partitioned_by),
    ("CLUSTERED BY", clustered_by),
    ("SKEWED BY", skewed_by),
    ("ROW FORMAT", row_format),
    ("WITH SERDEPROPERTIES", properties),
    ("TBLPROPERTIES", properties),
    ("OPTIONS", properties),
    ("STORED AS", stored_as),
    ("USING", using),
];

/// The columns and clauses of a statement, as far as they have been read.
#[derive(Clone, Debug, Default)]
pub struct Definition {
    /// What they say. A partition column that was only named is of type void.
    pub table: TableDef,
    /// The first word of each constraint. They say nothing about a table's files.
    pub constraints: Vec<&'static str>,
    delimited: bool,
    /// Spark's own tables hash their buckets in another way.
    spark_native: bool,
}

impl FromStr for TableDef {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let text = without_frame(text.trim_start_matches('\u{FEFF}'));
        let mut scanner = Scanner::new(&text);
        only_table(&mut scanner).map_err(|error| scanner.locate(error))?.finish()
    }
}

/// Removes the box that Beeline draws around `SHOW CREATE TABLE`, keeping the lines' numbers.
fn without_frame(text: &str) -> Cow<'_, str> {
    if !text.trim_start().starts_with("+--") {
        return text.into();
    }
    let inside = |line| match str::trim(line).strip_prefix('|').and_then(|line| line.strip_suffix('|')) {
        Some(inside) if inside.trim() != "createtab_stmt" => inside,
        _ => "",
    };
    text.lines().map(inside).collect::<Vec<_>>().join("\n").into()
}

#[derive(PartialEq, Eq)]
enum Kind {
    Managed,
    External,
    Transactional,
}

/// Moves past the words up to a table's name, if they are next.
fn create_table(scanner: &mut Scanner<'_>) -> Option<Kind> {
    let (mut ahead, mut kind) = (*scanner, Kind::Managed);
    ahead.keywords("CREATE").then_some(())?;
    while !ahead.keywords("TABLE") {
        if ahead.keywords("EXTERNAL") {
            kind = Kind::External;
        } else if ahead.keywords("TRANSACTIONAL") {
            kind = Kind::Transactional;
        } else {
            ["TEMPORARY", "MANAGED", "OR REPLACE"].iter().find(|word| ahead.keywords(word))?;
        }
    }
    ahead.keywords("IF NOT EXISTS");
    *scanner = ahead;
    Some(kind)
}

/// The one table of a script. Statements that cannot change how its files are read are passed over.
fn only_table(scanner: &mut Scanner<'_>) -> Result<Definition> {
    const HARMLESS: [&str; 12] = [
        "USE",
        "SET",
        "DROP",
        "ADD",
        "MSCK",
        "ANALYZE",
        "LOAD",
        "INSERT",
        "SELECT",
        "GRANT",
        "CREATE DATABASE",
        "CREATE SCHEMA",
    ];
    let mut found = None;
    while scanner.peek().is_some() {
        if let Some(kind) = create_table(scanner) {
            if found.is_some() {
                return Err(Error::schema("there is a second CREATE TABLE", "keep only the table that you mean"));
            }
            found = Some(statement(scanner, kind)?);
        } else if HARMLESS.iter().any(|words| scanner.keywords(words)) || adds_partitions(*scanner) {
            while scanner.peek().is_some_and(|next| next != ';') {
                scanner.skip_item()?;
            }
        } else if !scanner.take(';') {
            return Err(scanner.expected(if found.is_some() { "the end" } else { "CREATE TABLE" }));
        }
    }
    found.ok_or_else(|| scanner.expected("CREATE TABLE"))
}

fn adds_partitions(mut ahead: Scanner<'_>) -> bool {
    let alters = ahead.keywords("ALTER TABLE") && ahead.table_name().is_ok();
    alters && ["ADD PARTITION", "ADD IF NOT EXISTS PARTITION"].iter().any(|words| ahead.keywords(words))
}

fn statement(scanner: &mut Scanner<'_>, kind: Kind) -> Result<Definition> {
    let ((database, name), external) = (scanner.table_name()?, kind == Kind::External);
    let mut it =
        Definition { table: TableDef { name, database, external, ..Default::default() }, ..Default::default() };
    it.table.properties.extend((kind == Kind::Transactional).then_some(("transactional", "true")));
    if scanner.peek() == Some('(') {
        it.read_columns(scanner)?;
    }
    it.read_clauses(scanner)?;
    if scanner.keywords("AS") || scanner.keywords("LIKE") {
        let cause = "this statement takes its columns from another table";
        return Err(Error::unsupported(cause, "use what SHOW CREATE TABLE prints for the new table"));
    }
    Definition::require_end(scanner).map(|()| it)
}

impl Definition {
    /// Reads columns and constraints, in parentheses.
    pub fn read_columns(&mut self, scanner: &mut Scanner<'_>) -> Result<()> {
        let columns = scanner.list(|scanner| {
            let (mut ahead, mut after_name) = (*scanner, *scanner);
            let is_column = after_name.name().is_ok() && after_name.hive_type().is_ok();
            let starts = ["CONSTRAINT", "PRIMARY KEY", "FOREIGN KEY", "UNIQUE", "CHECK"];
            match starts.into_iter().find(|words| !is_column && ahead.keywords(words)) {
                Some(start) => self.skip_constraint(scanner, start).map(|()| None),
                None => self.read_column(scanner).map(Some),
            }
        })?;
        self.table.columns = columns.into_iter().flatten().collect();
        Ok(())
    }

    /// Reads a column's name, type, comment and constraints.
    pub fn read_column(&mut self, scanner: &mut Scanner<'_>) -> Result<Field> {
        let name = scanner.name()?;
        let ty = scanner.hive_type().map_err(|error| error.in_column(&name))?;
        loop {
            if scanner.keywords("COMMENT") {
                self.table.column_comments.insert(name.clone(), scanner.string()?);
            } else if let Some(start) = COLUMN_CONSTRAINTS.into_iter().find(|word| scanner.keywords(word)) {
                self.skip_constraint(scanner, start)?;
            } else {
                return Ok(Field { name, ty });
            }
        }
    }

    fn skip_constraint(&mut self, scanner: &mut Scanner<'_>, start: &'static str) -> Result<()> {
        self.constraints.push(start);
        while !matches!(scanner.peek(), None | Some(',' | ')')) && !{ *scanner }.keywords("COMMENT") {
            self.constraints.extend({ *scanner }.keywords("DEFAULT").then_some("DEFAULT"));
            scanner.skip_item()?;
        }
        Ok(())
    }

    /// Reads clauses, as long as one is next.
    pub fn read_clauses(&mut self, scanner: &mut Scanner<'_>) -> Result<()> {
        let mut seen = HashSet::new();
        while let Some((words, clause)) = CLAUSES.iter().find(|(words, _)| scanner.keywords(words)) {
            if !seen.insert(words) {
                return Err(Error::schema(format!("{words} is given twice"), "keep one of them"));
            }
            clause(scanner, self)?;
        }
        if scanner.keywords("STORED BY") {
            let cause = "a storage handler, such as Iceberg's or HBase's, decides what this table holds";
            return Err(Error::unsupported(cause, "export it to a plain Hive table first"));
        }
        Ok(())
    }

    /// Reads what follows `STORED AS`.
    pub fn read_format(&mut self, scanner: &mut Scanner<'_>) -> Result<()> {
        stored_as(scanner, self)
    }

    /// Fails unless the statement ends after its clauses, and names the clause that may have been meant.
    pub fn require_end(scanner: &mut Scanner<'_>) -> Result<()> {
        if scanner.peek().is_none_or(|next| next == ';') {
            return Ok(());
        }
        let remedy = did_you_mean({ *scanner }.word(), CLAUSES.map(|(words, _)| words));
        Err(scanner.expected("a clause or `;`").with_remedy(remedy))
    }
}

fn partitioned_by(scanner: &mut Scanner<'_>, it: &mut Definition) -> Result<()> {
    let columns = scanner.list(|scanner| {
        let mut ahead = *scanner;
        let (name, mut columns) = (ahead.name()?, it.table.columns.to_vec());
        let field = match Field::position(&columns, &name) {
            _ if !matches!(ahead.peek(), Some(',' | ')')) => return it.read_column(scanner),
            // Spark lists partition columns with the others, and only names them here.
            Some(index) => columns.remove(index),
            None if columns.is_empty() => Field::new(name, HiveType::Void),
            None => return it.read_column(scanner),
        };
        (*scanner, it.table.columns) = (ahead, columns.into());
        Ok(field)
    });
    columns.map(|columns| it.table.partition_columns = columns.into())
}

fn clustered_by(scanner: &mut Scanner<'_>, it: &mut Definition) -> Result<()> {
    let columns = scanner.list(Scanner::name)?;
    let sort_key = |scanner: &mut Scanner<'_>| {
        let column = scanner.name()?;
        let descending = !scanner.keywords("ASC") && scanner.keywords("DESC");
        scanner.keywords(if descending { "NULLS LAST" } else { "NULLS FIRST" });
        Ok(SortKey { column, descending })
    };
    let sorted_by = if scanner.keywords("SORTED BY") { scanner.list(sort_key)? } else { Vec::new() };
    scanner.require_keywords("INTO")?;
    let count = { *scanner }.word().parse::<i32>().ok().filter(|&count| count > 0 && !columns.is_empty());
    let count = count.ok_or_else(|| scanner.expected("columns and a number of buckets"))? as u32;
    scanner.word();
    it.table.bucketing = Some(Bucketing { columns, sorted_by, count, version: 1 });
    scanner.require_keywords("BUCKETS")
}

fn skewed_by(scanner: &mut Scanner<'_>, _: &mut Definition) -> Result<()> {
    scanner.list(Scanner::name)?;
    scanner.require_keywords("ON")?;
    scanner.skip_item()?;
    scanner.keywords("STORED AS DIRECTORIES");
    Ok(())
}

fn row_format(scanner: &mut Scanner<'_>, it: &mut Definition) -> Result<()> {
    if scanner.keywords("SERDE") {
        return scanner.string().map(|class| it.table.serde = Some(class.trim().to_owned()));
    } else if !scanner.keywords("DELIMITED") {
        return Err(scanner.expected("DELIMITED or SERDE"));
    }
    it.delimited = true;
    while let Some((_, key)) = DELIMITERS.iter().find(|(words, _)| scanner.keywords(words)) {
        it.table.properties.set(*key, scanner.string()?);
    }
    Ok(())
}

fn properties(scanner: &mut Scanner<'_>, it: &mut Definition) -> Result<()> {
    scanner.properties().map(|pairs| it.table.properties.extend(pairs))
}

fn stored_as(scanner: &mut Scanner<'_>, it: &mut Definition) -> Result<()> {
    let storage = if scanner.keywords("INPUTFORMAT") {
        let class = scanner.string()?;
        scanner.require_keywords("OUTPUTFORMAT")?;
        scanner.string()?;
        let is_its = |end: &&str| class.ends_with(end) && !class.ends_with("SymlinkTextInputFormat");
        STORAGES.iter().find(|storage| storage.input_formats.iter().any(is_its)).ok_or_else(|| {
            let cause = format!("unknown InputFormat `{}`", class.escape_debug());
            Error::unsupported(cause, "if its files are in a plain Hive format, write STORED AS with that format")
        })?
    } else if scanner.keywords("JSONFILE") {
        it.table.serde.get_or_insert_with(|| storage::JSON.to_owned());
        &STORAGES[0]
    } else {
        let found = STORAGES.iter().find(|storage| storage.keywords.iter().any(|word| scanner.keywords(word)));
        found.ok_or_else(|| {
            let known = STORAGES.iter().map(|storage| storage.keywords[0]).chain(["JSONFILE"]);
            let remedy = did_you_mean({ *scanner }.word(), known);
            scanner.expected("a format").with_remedy(remedy)
        })?
    };
    it.table.format = Some(storage.format.to_owned());
    Ok(())
}

/// Spark's way to name a format.
fn using(scanner: &mut Scanner<'_>, it: &mut Definition) -> Result<()> {
    let Some(format) = ["orc", "parquet", "avro"].into_iter().find(|format| scanner.keywords(format)) else {
        return Err(scanner.expected("orc, parquet or avro").with_remedy("use SHOW CREATE TABLE ... AS SERDE"));
    };
    (it.table.format, it.spark_native) = (Some(format.to_owned()), true);
    Ok(())
}

impl Definition {
    /// Checks what the clauses say of one another, and fills in what they imply.
    pub fn finish(self) -> Result<TableDef> {
        let mut table = self.table;
        if let Some(storage) = table.serde.as_deref().and_then(storage::owner_of) {
            (table.serde, table.format) = (None, Some(storage.format.to_owned()));
        }
        let implied = match table.format.as_deref() {
            None | Some("text" | "sequencefile") if self.delimited => Some(storage::LAZY_SIMPLE),
            // With ROW FORMAT DELIMITED, the cells are text or binary depending on the cluster's settings.
            Some("rcfile") if !self.delimited => Some(storage::BINARY_COLUMNAR),
            _ => None,
        };
        table.serde = table.serde.or(implied.map(str::to_owned));
        if table.serde.as_deref() == Some(storage::OPEN_CSV) {
            table.columns = table.columns.iter().map(|field| Field::new(&field.name, HiveType::String)).collect();
        }
        if self.spark_native && table.bucketing.is_some() {
            let cause = "the buckets of a table made with USING follow Spark's hash, not Hive's";
            return Err(Error::unsupported(cause, "leave out CLUSTERED BY"));
        }
        check_columns(&table)?;
        if let Some(bucketing) = &mut table.bucketing {
            bucketing.version = match table.properties.parsed("bucketing_version")? {
                None => 1,
                Some(version @ (1 | 2)) => version,
                Some(other) => return Err(Error::schema(format!("bucketing_version is {other}"), "use 1 or 2")),
            };
        }
        Ok(table)
    }
}

fn check_columns(table: &TableDef) -> Result<()> {
    let has_avro_schema = table.properties.iter().any(|(key, _)| key.starts_with("avro.schema."));
    if table.columns.is_empty() && !has_avro_schema {
        return Err(Error::schema("the table has no columns", "list them in parentheses after its name"));
    }
    let mut seen = HashSet::new();
    let mut all = table.columns.iter().chain(table.partition_columns.iter());
    if let Some(twice) = all.find(|field| !seen.insert(field.name.to_lowercase())) {
        let remedy = "rename one; a partition column is listed only in PARTITIONED BY";
        return Err(Error::schema(format!("the column `{}` is defined twice", twice.name), remedy));
    }
    if let Some(nested) = table.partition_columns.iter().find(|it| it.ty.is_nested() || it.ty == HiveType::Void) {
        let cause = format!("the partition column `{}` is of type {}", nested.name, nested.ty);
        return Err(Error::schema(cause, "partition by a primitive type"));
    }
    let bucketing = table.bucketing.iter().filter(|_| !table.columns.is_empty());
    let mut keys = bucketing.flat_map(|it| it.columns.iter().chain(it.sorted_by.iter().map(|key| &key.column)));
    match keys.find(|name| Field::position(&table.columns, name).is_none()) {
        Some(name) => {
            let remedy = did_you_mean(name, table.columns.iter().map(|field| field.name.as_str()));
            Err(Error::schema(format!("CLUSTERED BY names `{name}`, which is not a column"), remedy))
        }
        None => Ok(()),
    }
}
