//! Timestamps in queries are [`EXACT_TIMESTAMP`]s. These pass them to DataFusion's functions of time, and back.

use std::sync::Arc;

use datafusion::{
    arrow::{
        array::{ArrayRef, AsArray, Decimal128Array, PrimitiveArray},
        compute::binary,
        datatypes::{ArrowPrimitiveType, DataType, Decimal128Type, TimeUnit, TimestampMicrosecondType},
    },
    common::ScalarValue,
    error::Result,
    logical_expr::{ColumnarValue, Expr, Volatility, cast, create_udf, lit},
};
use hformat::core::plain::EXACT_TIMESTAMP;

const MICROS: DataType = DataType::Timestamp(TimeUnit::Microsecond, None);
const NANOS_PER_MICRO: i128 = 1000;

/// The whole units of so many nanoseconds since 1970.
pub(super) fn floor<T: ArrowPrimitiveType<Native: TryFrom<i128>>>(moments: &ArrayRef, nanos: i128) -> ArrayRef {
    let units: PrimitiveArray<T> =
        moments.as_primitive::<Decimal128Type>().unary_opt(|it| it.div_euclid(nanos).try_into().ok());
    Arc::new(units)
}

fn call(
    name: &str,
    arguments: Vec<(Expr, DataType)>,
    result: DataType,
    work: fn(&[ArrayRef]) -> Result<ArrayRef>,
) -> Expr {
    let (arguments, types) = arguments.into_iter().unzip();
    let work =
        move |values: &[ColumnarValue]| work(&ColumnarValue::values_to_arrays(values)?).map(ColumnarValue::Array);
    create_udf(name, types, result, Volatility::Immutable, Arc::new(work)).call(arguments)
}

/// A timestamp as one of Arrow's.
pub(super) fn to_micros(moment: Expr) -> Expr {
    call("to_micros", vec![(moment, EXACT_TIMESTAMP)], MICROS, |it| {
        Ok(floor::<TimestampMicrosecondType>(&it[0], NANOS_PER_MICRO))
    })
}

/// One of Arrow's timestamps as an exact one, with the digits that [`to_micros`] cut from `original`.
pub(super) fn from_micros(moment: Expr, original: Option<Expr>) -> Result<Expr> {
    let original = original.unwrap_or(lit(ScalarValue::new_zero(&EXACT_TIMESTAMP)?));
    Ok(call("from_micros", vec![(cast(moment, MICROS), MICROS), (original, EXACT_TIMESTAMP)], EXACT_TIMESTAMP, |it| {
        let join = |micros: i64, nanos: i128| i128::from(micros) * NANOS_PER_MICRO + nanos.rem_euclid(NANOS_PER_MICRO);
        let nanos: Decimal128Array =
            binary(it[0].as_primitive::<TimestampMicrosecondType>(), it[1].as_primitive::<Decimal128Type>(), join)?;
        Ok(Arc::new(nanos.with_data_type(EXACT_TIMESTAMP)))
    }))
}
