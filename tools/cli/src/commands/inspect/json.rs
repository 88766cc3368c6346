//! One file, for scripts.

use hformat::{
    Inspection,
    core::{
        HiveType,
        describe::{ColumnDescription, ColumnStatistics, StripeDescription},
        predicate::Value,
    },
};
use serde_json::{Map, Value as Json, json};

use super::Totals;

/// A bound in the canonical form of `cat --format jsonl`.
fn bound(value: Option<&Value<'_>>, ty: &HiveType) -> Json {
    let Some(text) = value.map(|value| value.show(ty)) else { return Json::Null };
    let native = ty.is_integer() || matches!(ty, HiveType::Boolean | HiveType::Float | HiveType::Double);
    text.parse().ok().filter(|_| native).unwrap_or(Json::String(text))
}

fn stripe(stripe: &StripeDescription, columns: &[ColumnDescription]) -> Json {
    let column = |(column, ColumnStatistics { min, max, nulls }): (&ColumnDescription, &ColumnStatistics)| json!({"name": column.name, "min": bound(min.as_ref(), &column.ty), "max": bound(max.as_ref(), &column.ty), "nulls": nulls});
    let mut described =
        json!({"offset": stripe.bytes.start, "bytes": stripe.bytes.end - stripe.bytes.start, "rows": stripe.rows});
    if let Some(it) = &stripe.skipping {
        described["skipping"] = json!({"row_groups": it.row_groups, "row_groups_read": it.row_groups_read, "ruled_out_by": it.ruled_out_by});
    }
    described["columns"] = columns.iter().zip(&stripe.columns).map(column).collect();
    described
}

pub fn file(file: &Inspection, filtered: bool) -> Json {
    let description = &file.description;
    let mut described = json!({"file": file.name, "format": file.format, "bytes": file.bytes, "rows": file.rows});
    for (label, text) in &description.facts {
        let key = label.replace(' ', "_");
        if described.get(&key).is_none() {
            described[key] = text.as_str().into();
        }
    }
    let metadata = description.metadata.iter().map(|(key, value)| (key.clone(), String::from_utf8_lossy(value).into()));
    let column = |it: &ColumnDescription| {
        json!({"name": it.name, "type": it.ty.to_string(), "encodings": it.encodings, "bytes": it.stored_bytes,
            "bloom_filter": it.has_bloom_filter, "distrusted": it.distrust})
    };
    described["schema"] = file.schema.to_string().into();
    described["metadata"] = metadata.collect::<Map<_, _>>().into();
    described["columns"] = description.columns.iter().map(column).collect();
    described["stripes"] = description.stripes.iter().map(|it| stripe(it, &description.columns)).collect();
    if filtered {
        described["skipping"] = Totals::of(file).json();
    }
    described
}
