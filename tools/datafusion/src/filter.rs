//! DataFusion's filters as hformat's predicates, where the two match exactly the same rows.

use datafusion::{
    arrow::{array::RecordBatch, datatypes::DataType},
    common::ScalarValue,
    logical_expr::{BinaryExpr, Expr, Like, Operator as Sign},
};
use hformat::{
    Schema,
    core::{
        HiveType, ReadOptions,
        literal::Printer,
        plain,
        predicate::{Column, Literal, Operator, Predicate, Test},
    },
};

/// Deeper filters are left to DataFusion, whose own recursion is protected.
const MOST_DEPTH: usize = 200;

/// The names on the way to a column, or to a field of its structs.
fn names(expr: &Expr) -> Option<Vec<&str>> {
    match expr {
        Expr::Column(column) => Some(vec![&column.name]),
        Expr::ScalarFunction(call) if call.name() == "get_field" => {
            let (parent, fields) = call.args.split_first()?;
            let fields = fields.iter().map(|field| field.as_literal()?.try_as_str()?);
            names(parent)?.into_iter().map(Some).chain(fields).collect()
        }
        _ => None,
    }
}

/// Whether a cast changes no value, so that the column itself can be compared.
fn is_lossless(from: &HiveType, to: &DataType) -> bool {
    match (from.digits(), to) {
        (Some((digits, scale)), &DataType::Decimal128(precision, new_scale)) => {
            new_scale >= scale as i8 && precision as i8 - new_scale >= (digits - scale) as i8
        }
        (Some(_), DataType::Int64) => from.is_integer(),
        _ => from.is_text() && to.is_string(),
    }
}

fn column(expr: &Expr, columns: &Schema) -> Option<Column> {
    match expr {
        Expr::Cast(cast) => column(&cast.expr, columns).filter(|it| is_lossless(&it.ty, cast.field.data_type())),
        _ => Column::resolve(columns, &names(expr)?).ok(),
    }
}

fn literal(expr: &Expr) -> Option<Literal> {
    match expr.as_literal()? {
        value if value.is_null() => Some(Literal::Null),
        ScalarValue::Binary(bytes) | ScalarValue::BinaryView(bytes) => bytes.clone().map(Literal::Binary),
        value => {
            let batch = RecordBatch::try_from_iter([("value", value.to_array().ok()?)]).ok()?;
            let schema = plain::hive_schema(&batch.schema()).ok()?;
            let (batch, mut text) = (plain::import(&schema, &batch, &ReadOptions::default()).ok()?, Vec::new());
            Printer::new(&schema[0].ty, batch.column(0)).write_text(&mut text, 0);
            String::from_utf8(text).ok().map(Literal::Text)
        }
    }
}

fn comparison(left: &Expr, sign: Sign, right: &Expr, columns: &Schema) -> Option<Predicate> {
    let operator = match sign {
        Sign::Eq => Operator::Eq,
        Sign::NotEq => Operator::NotEq,
        Sign::Lt => Operator::Lt,
        Sign::LtEq => Operator::LtEq,
        Sign::Gt => Operator::Gt,
        Sign::GtEq => Operator::GtEq,
        _ => return None,
    };
    match column(left, columns) {
        Some(column) => Predicate::compare(column, operator, &literal(right)?).ok(),
        None => Predicate::compare(column(right, columns)?, operator.flipped(), &literal(left)?).ok(),
    }
}

fn translate(expr: &Expr, columns: &Schema, depth: usize) -> Option<Predicate> {
    let inner = |expr| translate(expr, columns, depth.checked_sub(1)?);
    let negated = |predicate: Predicate, negated: bool| if negated { !predicate } else { predicate };
    let is_null = |expr| Some(Predicate::test(column(expr, columns)?, Test::IsNull));
    Some(match expr {
        Expr::BinaryExpr(BinaryExpr { left, op: Sign::And, right }) => {
            Predicate::And(vec![inner(left)?, inner(right)?])
        }
        Expr::BinaryExpr(BinaryExpr { left, op: Sign::Or, right }) => Predicate::Or(vec![inner(left)?, inner(right)?]),
        Expr::BinaryExpr(BinaryExpr { left, op, right }) => comparison(left, *op, right, columns)?,
        Expr::Not(expr) => !inner(expr)?,
        Expr::IsNull(expr) => is_null(expr)?,
        Expr::IsNotNull(expr) => !is_null(expr)?,
        Expr::InList(test) => {
            let literals = test.list.iter().map(literal).collect::<Option<Vec<_>>>()?;
            negated(Predicate::one_of(column(&test.expr, columns)?, &literals).ok()?, test.negated)
        }
        Expr::Like(test @ Like { escape_char: None | Some('\\'), case_insensitive: false, .. }) => {
            let pattern = test.pattern.as_literal()?.try_as_str()??;
            // The two differ over a backslash that is not before a wildcard.
            let plain = !pattern.replace("\\%", "").replace("\\_", "").contains('\\');
            negated(Predicate::like(column(&test.expr, columns).filter(|_| plain)?, pattern).ok()?, test.negated)
        }
        _ => {
            let column = column(expr, columns).filter(|it| it.ty == HiveType::Boolean)?;
            Predicate::compare(column, Operator::Eq, &Literal::Boolean(true)).ok()?
        }
    })
}

/// A filter over these columns as a predicate, if it can be one.
pub(crate) fn predicate(filter: &Expr, columns: &Schema) -> Option<Predicate> {
    translate(filter, columns, MOST_DEPTH)
}
