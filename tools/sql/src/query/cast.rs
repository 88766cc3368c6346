//! Hive's `CAST`, which gives NULL for a value that does not convert, and the cast that `INSERT` applies.

use std::{
    hash::{Hash, Hasher},
    sync::Arc,
};

use datafusion::{
    arrow::{
        array::{Array, ArrayRef, AsArray, BooleanArray, Int64Array, RecordBatch},
        compute,
        datatypes::{DataType, Date32Type, FieldRef, Float64Type, Int64Type},
    },
    common::plan_err,
    error::Result,
    logical_expr::{
        ColumnarValue, Expr, ReturnFieldArgs, ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl, Signature, Volatility,
        cast as native_cast,
        simplify::{ExprSimplifyResult, SimplifyContext},
    },
};
use hformat::{
    Schema,
    core::{
        BadValues, Field, HiveType, ReadOptions, WriteOptions, adapt, column,
        plain::{self, Exporter},
        time::{NANOS_PER_DAY, NANOS_PER_SECOND},
    },
};
use hformat_datafusion::external;

use super::{
    moments::floor,
    typing::{digits, is_number},
};

/// The strings that Hive casts to false. All others are true.
const FALSE_WORDS: [&str; 5] = ["false", "off", "no", "0", ""];

#[derive(Debug)]
pub(super) struct Cast {
    /// DataFusion tells the columns of an aggregate apart by their functions' names.
    name: String,
    from: HiveType,
    to: HiveType,
    /// The column that the value is stored in. A value may then be rounded, but must not become NULL or wrap.
    column: Option<String>,
    exporter: Exporter,
    options: WriteOptions,
    signature: Signature,
}

impl PartialEq for Cast {
    fn eq(&self, other: &Self) -> bool {
        (&self.from, &self.to, &self.column) == (&other.from, &other.to, &other.column)
    }
}

impl Eq for Cast {}

impl Hash for Cast {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.name.hash(state);
    }
}

fn one_column(ty: &HiveType) -> Schema {
    vec![Field::new("value", ty.clone())].into()
}

impl Cast {
    pub(super) fn new(from: HiveType, to: HiveType, options: &WriteOptions, column: Option<String>) -> Result<Self> {
        let is_flag = [&from, &to].contains(&&HiveType::Boolean) && (is_number(&from) || is_number(&to));
        let is_seconds = matches!(from, HiveType::Timestamp(_)) && to == HiveType::BigInt && column.is_none();
        if !(from == HiveType::Void
            || from == to
            || from.is_nested() && to.is_nested()
            || is_flag
            || is_seconds
            || adapt::can_cast(&from, &to))
        {
            let place = column.map(|name| format!(" for the column `{name}`")).unwrap_or_default();
            return plan_err!("a cast from {from} to {to}{place} is not supported");
        }
        let exporter = Exporter::new(&one_column(&to), options).map_err(external)?;
        let (name, signature) = (format!("to_{to}"), Signature::any(1, Volatility::Immutable));
        Ok(Self { name, from, to, column, exporter, options: options.clone(), signature })
    }

    pub(super) fn call(self, value: Expr) -> Expr {
        ScalarUDF::from(self).call(vec![value])
    }

    fn field(&self) -> &FieldRef {
        &self.exporter.schema().fields()[0]
    }

    /// Whether Arrow's own cast gives Hive's values. DataFusion's optimiser knows that one.
    fn is_native(&self) -> bool {
        let widens = digits(&self.from).zip(digits(&self.to)).is_some_and(|((p1, s1), (p2, s2))| {
            s2 >= s1 && p2 - s2 >= p1 - s1 && (self.from.is_integer() || !self.to.is_integer())
        });
        match (&self.from, &self.to) {
            (from, to) if *from == HiveType::Void || to.is_nested() => true,
            (from, HiveType::Double) if is_number(from) => self.column.is_none(),
            (from, to) => from == to || widens,
        }
    }

    /// The casts that only a query has. The others are the library's.
    fn of_queries(&self, array: &ArrayRef) -> Result<Option<ArrayRef>> {
        let (to, is_query) = (self.field().data_type(), self.column.is_none());
        let cast = |array: &dyn Array, to: &DataType| compute::cast(array, to);
        Ok(Some(match (&self.from, &self.to) {
            _ if self.is_native() => cast(array, to)?,
            (HiveType::Boolean, number) if is_number(number) => cast(&cast(array, &DataType::Int8)?, to)?,
            (number, HiveType::Boolean) if is_number(number) => cast(&cast(array, &DataType::Float64)?, to)?,
            (HiveType::String, HiveType::Boolean) if is_query => {
                let is_true = |text: &str| !FALSE_WORDS.iter().any(|word| word.eq_ignore_ascii_case(text));
                Arc::new(BooleanArray::from_unary(cast(array, &DataType::Utf8)?.as_string::<i32>(), is_true))
            }
            (HiveType::Timestamp(_), HiveType::BigInt) => floor::<Int64Type>(array, NANOS_PER_SECOND.into()),
            (HiveType::Timestamp(_), HiveType::Date) if is_query => floor::<Date32Type>(array, NANOS_PER_DAY.into()),
            (from, HiveType::Float) if is_query && is_number(from) => cast(array, to)?,
            // As in Java, a float saturates at an int or a long, and an integer wraps.
            (from @ (HiveType::Float | HiveType::Double), narrow) | (from, narrow)
                if is_query && narrow.is_integer() && is_number(from) && !matches!(from, HiveType::Decimal { .. }) =>
            {
                let longs: Int64Array = if from.is_integer() {
                    cast(array, &DataType::Int64)?.as_primitive().clone()
                } else {
                    let saturate = |it: f64| if *narrow == HiveType::BigInt { it as i64 } else { i64::from(it as i32) };
                    cast(array, &DataType::Float64)?.as_primitive::<Float64Type>().unary(saturate)
                };
                let spare = 64 - 8 * to.primitive_width().unwrap_or(8);
                cast(&longs.unary::<_, Int64Type>(|it| it << spare >> spare), to)?
            }
            _ => return Ok(None),
        }))
    }

    fn of_library(&self, array: &ArrayRef) -> hformat::Result<ArrayRef> {
        let report = if self.column.is_some() { self.options.report.clone() } else { Arc::default() };
        let lenient = ReadOptions { bad_values: BadValues::Hive, report, ..ReadOptions::default() };
        let batch = RecordBatch::try_from_iter([("value", array.clone())])?;
        let values = plain::import(&one_column(&self.from), &batch, &lenient)?.remove_column(0);
        let name = self.column.as_deref().unwrap_or_default();
        let cast = adapt::cast(&values, &self.from, &self.to, &mut lenient.bad_values(name))?;
        let is_lost = |&row: &usize| cast.is_null(row) && array.is_valid(row);
        if self.column.is_some()
            && !self.options.allow_loss
            && let Some(row) = (0..array.len()).find(is_lost)
        {
            adapt::cast(&values.slice(row, 1), &self.from, &self.to, &mut self.options.losses(name))?;
        }
        let (schema, rows) = (one_column(&self.to), array.len());
        let batch = adapt::check_utf8(&column::batch(&schema, vec![cast], rows)?, &schema, &lenient)?;
        Ok(self.exporter.export(&batch)?.remove_column(0))
    }
}

impl ScalarUDFImpl for Cast {
    fn name(&self) -> &str {
        &self.name
    }

    fn signature(&self) -> &Signature {
        &self.signature
    }

    fn return_type(&self, _: &[DataType]) -> Result<DataType> {
        Ok(self.field().data_type().clone())
    }

    fn return_field_from_args(&self, _: ReturnFieldArgs) -> Result<FieldRef> {
        Ok(self.field().clone())
    }

    fn simplify(&self, mut arguments: Vec<Expr>, _: &SimplifyContext) -> Result<ExprSimplifyResult> {
        Ok(match self.is_native() {
            true => ExprSimplifyResult::Simplified(native_cast(arguments.remove(0), self.field().data_type().clone())),
            false => ExprSimplifyResult::Original(arguments),
        })
    }

    fn invoke_with_args(&self, call: ScalarFunctionArgs) -> Result<ColumnarValue> {
        let array = call.args[0].to_array(call.number_rows)?;
        let of_library = || self.of_library(&array).map_err(|error| external(error.without_row()));
        self.of_queries(&array)?.map_or_else(of_library, Ok).map(ColumnarValue::Array)
    }
}
