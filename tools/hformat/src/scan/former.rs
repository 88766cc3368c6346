//! What a table was before an `ALTER TABLE`, as its properties record it, so that its older files stay readable.

use hformat_core::{Field, Properties, Schema};

/// Starts a property whose key ends in a column's former name, in lower case, and whose value is its name now.
pub const FORMER_NAME: &str = "hformat.former.name.";
/// Starts a property whose key ends in a format that the table had, and whose value is the SerDe of those files.
pub const FORMER_SERDE: &str = "hformat.former.serde.";

pub(super) fn serde<'a>(properties: &'a Properties, format: &str) -> Option<&'a str> {
    properties.get(&format!("{FORMER_SERDE}{format}"))
}

/// A file's columns under the names that they have now.
pub(super) fn renamed(stored: &Schema, properties: &Properties) -> Schema {
    if !properties.iter().any(|(key, _)| key.starts_with(FORMER_NAME)) {
        return stored.clone();
    }
    let rename = |field: &Field| {
        let name = properties.get(&format!("{FORMER_NAME}{}", field.name.to_lowercase()));
        let name = name.filter(|name| Field::position(stored, name).is_none());
        Field::new(name.unwrap_or(&field.name), field.ty.clone())
    };
    stored.iter().map(rename).collect()
}
