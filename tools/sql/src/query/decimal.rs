//! Decimal arithmetic where Arrow's differs from Hive's: division, and results of more than 38 digits.

use std::sync::Arc;

use datafusion::{
    arrow::{
        array::{AsArray, Decimal128Array},
        datatypes::{DataType, Decimal128Type, i256},
    },
    error::Result,
    logical_expr::{
        ColumnarValue, Expr, Operator, ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl, Signature, Volatility,
    },
};

const MOST_DIGITS: i64 = 38;
/// What Hive keeps of the scale when it must cut a result to [`MOST_DIGITS`].
const LEAST_SCALE: i64 = 6;

/// A precision and a scale.
pub(super) type Digits = (i64, i64);

/// The digits of a result before they are cut.
pub(super) fn exact_digits(operator: Operator, (p1, s1): Digits, (p2, s2): Digits) -> Digits {
    match operator {
        Operator::Multiply => (p1 + p2 + 1, s1 + s2),
        Operator::Divide => (p1 - s1 + s2 + LEAST_SCALE.max(s1 + p2 + 1), LEAST_SCALE.max(s1 + p2 + 1)),
        _ => ((p1 - s1).max(p2 - s2) + s1.max(s2) + 1, s1.max(s2)),
    }
}

/// Rounds half away from zero. A result that does not fit, or a division by zero, is NULL.
#[derive(Debug, PartialEq, Eq, Hash)]
pub(super) struct Arithmetic {
    name: String,
    operator: Operator,
    digits: Digits,
    signature: Signature,
}

impl Arithmetic {
    /// Both sides must be decimals.
    pub(super) fn call(left: Expr, operator: Operator, right: Expr, (precision, scale): Digits) -> Expr {
        let cut = (MOST_DIGITS, (MOST_DIGITS - (precision - scale)).max(scale.min(LEAST_SCALE)));
        let digits = if precision > MOST_DIGITS { cut } else { (precision, scale) };
        let name = format!("{operator:?}_{}_{}", digits.0, digits.1).to_lowercase();
        ScalarUDF::from(Self { name, operator, digits, signature: Signature::any(2, Volatility::Immutable) })
            .call(vec![left, right])
    }
}

fn power(exponent: i64) -> i256 {
    i256::from_i128(10).wrapping_pow(exponent.max(0) as u32)
}

fn rounded(dividend: i256, divisor: i256) -> Option<i256> {
    if divisor == i256::ONE {
        return Some(dividend);
    }
    let half = divisor.wrapping_abs() >> 1_u8;
    let dividend = dividend.checked_add(if dividend.is_negative() { -half } else { half })?;
    // Most values fit 128 bits, where division is quicker.
    let narrow =
        dividend.to_i128().zip(divisor.to_i128()).and_then(|(dividend, divisor)| dividend.checked_div(divisor));
    narrow.map(i256::from_i128).or_else(|| dividend.checked_div(divisor))
}

impl ScalarUDFImpl for Arithmetic {
    fn name(&self) -> &str {
        &self.name
    }

    fn signature(&self) -> &Signature {
        &self.signature
    }

    fn return_type(&self, _: &[DataType]) -> Result<DataType> {
        Ok(DataType::Decimal128(self.digits.0 as u8, self.digits.1 as i8))
    }

    fn invoke_with_args(&self, call: ScalarFunctionArgs) -> Result<ColumnarValue> {
        let sides = ColumnarValue::values_to_arrays(&call.args)?;
        let [left, right] = [0, 1].map(|side| sides[side].as_primitive::<Decimal128Type>());
        let (s1, s2) = (i64::from(left.scale()), i64::from(right.scale()));
        let scale = match self.operator {
            Operator::Multiply => s1 + s2,
            Operator::Divide => s1 - s2,
            _ => s1.max(s2),
        };
        let [up, down, limit, left_up, right_up] =
            [self.digits.1 - scale, scale - self.digits.1, self.digits.0, s2 - s1, s1 - s2].map(power);
        let apply = |(left, right): (Option<i128>, Option<i128>)| {
            let (left, right) = (i256::from_i128(left?), i256::from_i128(right?));
            let (dividend, divisor) = match self.operator {
                Operator::Multiply => (left * right, down),
                Operator::Divide => (left, right.checked_mul(down)?),
                Operator::Minus => (left * left_up - right * right_up, down),
                _ => (left * left_up + right * right_up, down),
            };
            let dividend = if up == i256::ONE { dividend } else { dividend.checked_mul(up)? };
            rounded(dividend, divisor).filter(|it| it.wrapping_abs() < limit)?.to_i128()
        };
        let values: Decimal128Array = left.iter().zip(right).map(apply).collect();
        Ok(ColumnarValue::Array(Arc::new(values.with_data_type(self.return_type(&[])?))))
    }
}
