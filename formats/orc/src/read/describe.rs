//! What a file says about itself.

use std::sync::Arc;

use hformat_core::{
    HiveType, Result,
    describe::{
        BloomProbe, Claim, Claims, ColumnDescription, ColumnStatistics, Description, Skipping, StripeDescription,
    },
    predicate::{Bounds, Column, Predicate, Value},
    time::Calendar,
};

use super::{
    OrcFile, Stripe,
    skipping::{GroupIndex, Known, statistics_of, tested_ids},
};
use crate::{
    proto::{self, StreamKind},
    statistics::stored_range,
};

const ENCODING_NAMES: [&str; 4] = ["DIRECT", "DICTIONARY", "DIRECT_V2", "DICTIONARY_V2"];

fn add_new(list: &mut Vec<String>, text: &str) {
    if !list.iter().any(|known| known == text) {
        list.push(text.to_owned());
    }
}

fn skipping(file: &OrcFile, stripe: &Stripe, predicate: &Predicate) -> Result<Skipping> {
    let (ids, row_groups) = (tested_ids(file, predicate), stripe.group_count() as u64);
    let whole = predicate.ruled_out_by(&Known::of_stripe(file, stripe.number, &ids)?);
    let mut skipping = Skipping {
        row_groups,
        row_groups_read: 0,
        ruled_out_by: whole.or(predicate.ruled_out_by(&Known::of_file(file, &ids)?)),
    };
    if skipping.ruled_out_by.is_none() {
        let index = GroupIndex::for_predicate(file, stripe, predicate)?;
        skipping.row_groups_read = row_groups;
        for group in (0..stripe.group_count()).take_while(|_| !index.is_empty()) {
            if let Some(reason) = predicate.ruled_out_by(&index.group(file, stripe, group)?) {
                skipping.row_groups_read -= 1;
                skipping.ruled_out_by.get_or_insert(reason);
            }
        }
    }
    Ok(skipping)
}

/// Adds what a stripe shows of a column to its description, and gives its statistics there.
fn observe(
    file: &OrcFile,
    stripe: &Stripe,
    id: usize,
    all: &[hformat_core::Bytes],
    column: &mut ColumnDescription,
) -> Result<ColumnStatistics> {
    let (statistics, ty, (kind, encoding)) = (statistics_of(all, id)?, &file.tree[id].ty, stripe.encoding(id)?);
    add_new(&mut column.encodings, ENCODING_NAMES[kind as usize]);
    column.stored_bytes += stripe.stored_bytes(id);
    let [old_bloom, bloom] =
        [StreamKind::BloomFilter, StreamKind::BloomFilterUtf8].map(|kind| stripe.stream(id, kind).is_some());
    column.has_bloom_filter |= old_bloom || bloom;
    let bloom_fault = match bloom {
        true => file.trust.bloom_fault(encoding, ty),
        false => old_bloom.then_some("the bloom filters are of the older kind (ORC-101)"),
    };
    let slots = file.tree[id].one_per_row.then_some(stripe.rows);
    let fault = file.trust.fault(&statistics, ty, slots.unwrap_or(0));
    fault.into_iter().chain(bloom_fault).for_each(|fault| add_new(&mut column.distrust, fault));
    let [min, max] = stored_range(&statistics, ty).map(|end| match (end, ty) {
        (Some(Value::Integer(day)), HiveType::Date) => {
            Some(Value::Integer(file.trust.calendar.to_proleptic(day as i32).into()))
        }
        (end, _) => end,
    });
    let counted = slots.zip(statistics.number_of_values).and_then(|(slots, values)| slots.checked_sub(values));
    Ok(ColumnStatistics { min, max, nulls: counted.or((statistics.has_null == Some(false)).then_some(0)) })
}

pub fn describe(file: &OrcFile, predicate: Option<&Predicate>) -> Result<Description> {
    let ids = usize::from(file.tree.top != [0])..file.tree.nodes().len();
    let column = |id: usize| ColumnDescription {
        name: file.tree[id].name.clone(),
        ty: file.tree[id].ty.clone(),
        encodings: Vec::new(),
        stored_bytes: 0,
        has_bloom_filter: false,
        distrust: Vec::new(),
    };
    let (mut columns, mut stripes, mut zones): (Vec<_>, _, _) =
        (ids.clone().map(column).collect(), Vec::new(), Vec::new());
    for number in 0..file.stripe_count() {
        let (stripe, all) = (Stripe::read(file, number)?, file.stripe_statistics(number)?.col_stats);
        add_new(&mut zones, stripe.footer.writer_timezone.as_deref().unwrap_or("not recorded"));
        stripes.push(StripeDescription {
            bytes: stripe.extent.clone(),
            rows: Some(stripe.rows),
            columns: ids
                .clone()
                .zip(&mut columns)
                .map(|(id, column)| observe(file, &stripe, id, &all, column))
                .collect::<Result<_>>()?,
            skipping: predicate.map(|predicate| skipping(file, &stripe, predicate)).transpose()?,
        });
    }
    let (identity, footer) = (&file.trust.identity, &file.tail.footer);
    let calendar = if file.trust.calendar == Calendar::Hybrid { "hybrid" } else { "proleptic" };
    let mut facts = vec![
        ("writer", identity.writer_name()),
        ("version", identity.version_name()),
        ("codec", file.tail.framing.compression.codec.to_string()),
        (
            "row index",
            footer.row_index_stride.filter(|&rows| rows > 0).map_or("none".into(), |rows| format!("every {rows} rows")),
        ),
        (
            "calendar",
            format!("{calendar}{}", if identity.recorded_calendar().is_some() { "" } else { " (not recorded)" }),
        ),
    ];
    let has_wall_clocks = file.tree[0].ty.any(&|ty| matches!(ty, HiveType::Timestamp(_)));
    facts.extend((has_wall_clocks && !zones.is_empty()).then(|| ("time zone", zones.join(", "))));
    let item =
        |item: &proto::UserMetadataItem| (String::from_utf8_lossy(item.name()).into_owned(), item.value().to_vec());
    Ok(Description { facts, metadata: footer.metadata.iter().map(item).collect(), columns, stripes })
}

fn claims_of(file: &Arc<OrcFile>, known: Known<'_>, columns: &[Column], first_row: u64, place: &str) -> Vec<Claim> {
    let rows = known.rows;
    let claim = |((_, statistics, filter), column): ((_, proto::ColumnStatistics, Option<_>), &Column)| {
        let (bounds, owner, ty) = (file.trust.bounds(&statistics, &column.ty, rows), file.clone(), column.ty.clone());
        let probe =
            |filter| Box::new(move |value: &Value<'_>| owner.trust.bloom_may_hold(&filter, &ty, value)) as BloomProbe;
        Claim {
            rows: first_row..first_row + rows,
            place: place.to_owned(),
            column: column.clone(),
            nulls: (bounds != Bounds::UNKNOWN).then(|| rows.saturating_sub(statistics.number_of_values())),
            bounds,
            bloom_filter: filter.map(probe),
        }
    };
    known.columns.into_iter().zip(columns).map(claim).collect()
}

pub fn claims(file: Arc<OrcFile>) -> Result<Claims> {
    let columns = Column::leaves(&file.tree.schema);
    let ids: Vec<usize> = columns.iter().map(|column| file.tree.id_of(column)).collect();
    let whole = claims_of(&file, Known::of_file(&file, &ids)?, &columns, 0, "the file");
    let (stripes, mut first_row) = (0..file.stripe_count(), 0);
    let mut of_stripe = move |number: usize| {
        let (stripe, place) = (Stripe::read(&file, number)?, format!("stripe {}", number + 1));
        let mut claims = claims_of(&file, Known::of_stripe(&file, number, &ids)?, &columns, first_row, &place);
        let index = GroupIndex::read(&file, &stripe, ids.clone(), |_| true)?;
        for group in (0..stripe.group_count()).take_while(|_| !index.is_empty()) {
            let (start, place) =
                (first_row + stripe.rows_of(group..group).start, format!("{place}, row group {}", group + 1));
            claims.extend(claims_of(&file, index.group(&file, &stripe, group)?, &columns, start, &place));
        }
        first_row += stripe.rows;
        Ok(claims)
    };
    let parts = stripes.flat_map(move |number| {
        of_stripe(number).map_or_else(|error| vec![Err(error)], |all| all.into_iter().map(Ok).collect())
    });
    Ok(Box::new(whole.into_iter().map(Ok).chain(parts)))
}
