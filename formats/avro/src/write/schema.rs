//! The Avro schema of a Hive table: every type is a union of null and itself.

use hformat_core::{
    Error, ErrorKind, Field, HiveType, Profile, Result, Schema, TimeUnit, WriteOptions, plain::timestamp_unit,
};
use serde_json::{Value, json};

use crate::schema::TIMESTAMPS;

pub fn is_for_hive(options: &WriteOptions) -> bool {
    matches!(options.profile, Profile::Hive2 | Profile::Hive3)
}

pub fn schema_json(schema: &Schema, options: &WriteOptions) -> Result<String> {
    let name = options.properties.get("avro.schema.name").unwrap_or("row").to_owned();
    let mut root = Mapper { options, records: 0 }.record(name, schema)?;
    if let Some(namespace) = options.properties.get("avro.schema.namespace") {
        root["namespace"] = namespace.into();
    }
    Ok(root.to_string())
}

struct Mapper<'a> {
    options: &'a WriteOptions,
    records: usize,
}

/// The name of an unnamed type, of which a union may hold only one.
fn unnamed_kind(branch: &Value) -> Option<&str> {
    branch.get("type").unwrap_or(branch).as_str().filter(|kind| *kind != "record")
}

impl Mapper<'_> {
    /// Lets a change to the schema through with a note, if losses are allowed.
    fn allow(&self, cause: String, change: String) -> Result<()> {
        if !self.options.allow_loss {
            let remedy = format!("write another format, or pass --allow-loss to {change}");
            return Err(Error::new(ErrorKind::Loss, cause).with_remedy(remedy));
        }
        self.options.report.note(format!("{cause}: chose to {change}"));
        Ok(())
    }

    fn field_name(&self, name: &str, index: usize, fields: &[Field]) -> Result<String> {
        let is_legal = |it: char| it == '_' || it.is_alphanumeric();
        let starts_well = name.starts_with(|first: char| first == '_' || first.is_alphabetic());
        if starts_well && name.chars().all(is_legal) {
            return Ok(name.to_owned());
        }
        let mut legal = format!("{}{}", if starts_well { "" } else { "_" }, name.replace(|it| !is_legal(it), "_"));
        if fields
            .iter()
            .filter(|other| {
                other.name.replace(|it| !is_legal(it), "_").trim_start_matches('_') == legal.trim_start_matches('_')
            })
            .count()
            > 1
        {
            legal = format!("{legal}_{index}");
        }
        self.allow(format!("Avro does not allow the name `{name}`"), format!("call it `{legal}`"))?;
        Ok(legal)
    }

    fn record(&mut self, name: String, fields: &[Field]) -> Result<Value> {
        let field = |(index, field): (usize, &Field)| {
            let name = self.field_name(&field.name, index, fields)?;
            let ty = self.nullable(&field.ty).map_err(|error| error.in_column(&field.name))?;
            Ok(Value::from_iter([("name", name.into()), ("type", ty), ("default", Value::Null)]))
        };
        let fields = fields.iter().enumerate().map(field).collect::<Result<Value>>()?;
        Ok(Value::from_iter([("type", "record".into()), ("name", name.into()), ("fields", fields)]))
    }

    fn nullable(&mut self, ty: &HiveType) -> Result<Value> {
        let types = match ty {
            HiveType::Void => return Ok("null".into()),
            HiveType::Union(types) => &types[..],
            _ => std::slice::from_ref(ty),
        };
        let refusal = || {
            let cause =
                format!("Avro cannot hold {ty}: its unions have two or more branches, each of a different Avro type");
            Error::new(ErrorKind::Loss, cause).with_remedy("write ORC, which holds any union")
        };
        let mut branches = vec![Value::from("null")];
        for branch in types {
            let is_unfit = matches!(branch, HiveType::Void | HiveType::Union(_)) || (types.len() == 1 && branch != ty);
            let branch = if is_unfit { Err(refusal()) } else { self.value(branch) }?;
            if unnamed_kind(&branch).is_some_and(|kind| branches.iter().any(|other| unnamed_kind(other) == Some(kind)))
            {
                return Err(refusal());
            }
            branches.push(branch);
        }
        Ok(branches.into())
    }

    fn value(&mut self, ty: &HiveType) -> Result<Value> {
        Ok(match ty {
            HiveType::Void | HiveType::Union(_) => return self.nullable(ty),
            HiveType::Boolean => "boolean".into(),
            HiveType::TinyInt | HiveType::SmallInt | HiveType::Int => "int".into(),
            HiveType::BigInt => "long".into(),
            HiveType::Float => "float".into(),
            HiveType::Double => "double".into(),
            HiveType::String => "string".into(),
            HiveType::Binary => "bytes".into(),
            HiveType::Char(length) => json!({"type": "string", "logicalType": "char", "maxLength": length}),
            HiveType::Varchar(length) => json!({"type": "string", "logicalType": "varchar", "maxLength": length}),
            HiveType::Decimal { precision, scale } => {
                json!({"type": "bytes", "logicalType": "decimal", "precision": precision, "scale": scale})
            }
            HiveType::Date => json!({"type": "int", "logicalType": "date"}),
            HiveType::Timestamp(unit) | HiveType::TimestampLocalTz(unit) => {
                let hive = is_for_hive(self.options);
                let unit = timestamp_unit(if hive { Some(TimeUnit::Millisecond) } else { *unit }, self.options)?;
                let name = TIMESTAMPS.iter().find(|(_, known)| *known >= unit).map_or("", |(name, _)| name);
                match ty {
                    HiveType::Timestamp(_) if hive => json!({"type": "long", "logicalType": name}),
                    HiveType::Timestamp(_) => json!({"type": "long", "logicalType": format!("local-{name}")}),
                    _ => json!({"type": "long", "logicalType": name, "adjust-to-utc": true}),
                }
            }
            HiveType::Array(element) => {
                Value::from_iter([("type", "array".into()), ("items", self.nullable(element)?)])
            }
            HiveType::Map(key, value) => {
                if !key.is_text() {
                    self.allow(format!("Avro's map keys are strings, not {key}"), "store them as text".to_owned())?;
                }
                Value::from_iter([("type", "map".into()), ("values", self.nullable(value)?)])
            }
            HiveType::Struct(fields) => {
                self.records += 1;
                self.record(format!("record_{}", self.records - 1), fields)?
            }
        })
    }
}
