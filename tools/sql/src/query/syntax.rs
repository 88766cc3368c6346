//! Rewrites one expression, whose parts have been rewritten, as a marked operator that [`super::operators`] plans.

use datafusion::sql::sqlparser::ast::{
    AccessExpr, BinaryOperator, CastKind, Expr, Function, FunctionArg, FunctionArgExpr, FunctionArgumentList,
    FunctionArguments, Ident, ObjectName, TrimWhereField, UnaryOperator, Value,
};
use hformat::Result;

use super::functions::{self, Aggregate};
use crate::statement::unsupported;

/// The function that only carries a marked operator's arguments.
pub(super) const ARGUMENTS: &str = "(arguments)";

fn plain_call(name: &str, arguments: Vec<Expr>) -> Expr {
    let args = arguments.into_iter().map(|expr| FunctionArg::Unnamed(FunctionArgExpr::Expr(expr))).collect();
    Expr::Function(Function {
        name: ObjectName::from(vec![Ident::new(name)]),
        uses_odbc_syntax: false,
        parameters: FunctionArguments::None,
        args: FunctionArguments::List(FunctionArgumentList { duplicate_treatment: None, args, clauses: Vec::new() }),
        filter: None,
        null_treatment: None,
        over: None,
        within_group: Vec::new(),
    })
}

/// Marks that start with `#` are not functions, and so no query can call them.
fn marked(mark: impl Into<String>, arguments: impl IntoIterator<Item = Expr>) -> Expr {
    let left = plain_call(ARGUMENTS, arguments.into_iter().collect()).into();
    Expr::BinaryOp { left, op: BinaryOperator::Custom(mark.into()), right: Expr::value(Value::Null).into() }
}

fn binary(left: Expr, op: BinaryOperator, right: Expr) -> Expr {
    Expr::BinaryOp { left: left.into(), op, right: right.into() }
}

fn negated_if(negated: bool, expr: Expr) -> Expr {
    if negated { Expr::UnaryOp { op: UnaryOperator::Not, expr: expr.into() } } else { expr }
}

/// Has a number stay as it is written, where DataFusion reads it as a position or a count.
pub(super) fn keep_number(expr: &mut Expr) {
    if let Expr::Value(value) = expr
        && let Value::Number(_, kept) = &mut value.value
    {
        *kept = true;
    }
}

fn argument(function: &str, argument: FunctionArg) -> Result<Expr> {
    match argument {
        FunctionArg::Unnamed(FunctionArgExpr::Expr(expr)) => Ok(expr),
        other => Err(unsupported(format!("`{other}` as an argument of {function}()"))),
    }
}

fn aggregate(mut call: Function, name: &str, kind: Aggregate) -> Expr {
    let mut first = None;
    if let FunctionArguments::List(list) = &mut call.args {
        for argument in list.args.iter_mut().filter(|_| matches!(kind, Aggregate::OfNumbers | Aggregate::Average)) {
            if let FunctionArg::Unnamed(FunctionArgExpr::Expr(expr)) = argument {
                *expr = marked("#number", [expr.clone()]);
                first.get_or_insert(expr.clone());
            }
        }
    }
    if let (Aggregate::Count, FunctionArguments::List(list)) = (kind, &mut call.args)
        && list.args.len() > 1
        && let Ok(values) = list.args.iter().map(|it| argument(name, it.clone())).collect::<Result<Vec<_>>>()
    {
        let has_all =
            values.iter().map(|it| Expr::IsNotNull(it.clone().into())).reduce(|a, b| binary(a, BinaryOperator::And, b));
        let row = marked("if", has_all.into_iter().chain([marked("struct", values), Expr::value(Value::Null)]));
        list.args = vec![FunctionArg::Unnamed(FunctionArgExpr::Expr(row))];
    }
    let named =
        |name: &str| Expr::Function(Function { name: ObjectName::from(vec![Ident::new(name)]), ..call.clone() });
    match (kind, first) {
        (Aggregate::Average, Some(value)) => marked("#average", [value, named(name), named("sum"), named("count")]),
        (Aggregate::Shifted, _) => marked("#unmarked", [named(name)]),
        (Aggregate::Rank, _) => marked("#cast int", [named(name)]),
        _ => named(name),
    }
}

fn call(call: Function) -> Result<Expr> {
    let name = call.name.to_string().replace('`', "");
    let list = if let FunctionArguments::List(list) = &call.args { Some(list) } else { None };
    if call.filter.is_some() || !call.within_group.is_empty() || list.is_some_and(|list| !list.clauses.is_empty()) {
        return Err(unsupported(format!("a clause in or after the arguments of {name}()")));
    } else if let Some((own, kind)) = functions::aggregate(&name) {
        return Ok(aggregate(call, own, kind));
    }
    functions::check_scalar(&name)?;
    if call.over.is_some() || list.is_some_and(|list| list.duplicate_treatment.is_some()) {
        return Err(unsupported(format!("OVER or DISTINCT with {name}()")));
    }
    let arguments = if let FunctionArguments::List(list) = call.args { list.args } else { Vec::new() };
    Ok(marked(&name, arguments.into_iter().map(|it| argument(&name, it)).collect::<Result<Vec<_>>>()?))
}

/// Whether an expression is one that Hive has, judged before its parts are rewritten.
pub(super) fn check(expr: &Expr) -> Result<()> {
    match expr {
        Expr::Identifier(_)
        | Expr::CompoundIdentifier(_)
        | Expr::CompoundFieldAccess { .. }
        | Expr::Value(_)
        | Expr::TypedString(_)
        | Expr::Interval(_)
        | Expr::Nested(_)
        | Expr::IsNull(_)
        | Expr::IsNotNull(_)
        | Expr::IsTrue(_)
        | Expr::IsNotTrue(_)
        | Expr::IsFalse(_)
        | Expr::IsNotFalse(_)
        | Expr::IsDistinctFrom(..)
        | Expr::IsNotDistinctFrom(..)
        | Expr::InList { .. }
        | Expr::InSubquery { .. }
        | Expr::Between { .. }
        | Expr::BinaryOp { .. }
        | Expr::UnaryOp {
            op: UnaryOperator::Plus | UnaryOperator::Minus | UnaryOperator::Not | UnaryOperator::BitwiseNot,
            ..
        }
        | Expr::Like { any: false, escape_char: None, .. }
        | Expr::RLike { .. }
        | Expr::Cast { kind: CastKind::Cast, format: None, array: false, .. }
        | Expr::Extract { .. }
        | Expr::Trim { trim_characters: None, .. }
        | Expr::Function(_)
        | Expr::Case { .. }
        | Expr::Exists { .. }
        | Expr::Subquery(_)
        | Expr::GroupingSets(_)
        | Expr::Cube(_)
        | Expr::Rollup(_) => Ok(()),
        other => Err(unsupported(format!("`{other}`"))),
    }
}

pub(super) fn rewritten(expr: Expr) -> Result<Expr> {
    use BinaryOperator::{And, Custom, Eq, GtEq, LtEq, Spaceship};
    Ok(match expr {
        Expr::Value(value) => match value.value {
            Value::Number(text, true) => Expr::value(Value::Number(text, false)),
            Value::Number(text, false) => marked(format!("#literal {text}"), []),
            _ => Expr::Value(value),
        },
        Expr::UnaryOp { op: UnaryOperator::Minus, expr } => match *expr {
            // The least int is an int, though its digits alone are not.
            Expr::BinaryOp { op: Custom(mark), .. } if mark.starts_with("#literal ") && !mark.contains(" -") => {
                marked(mark.replace(' ', " -"), [])
            }
            other => marked("negative", [other]),
        },
        Expr::UnaryOp { op: UnaryOperator::Plus, expr } => marked("#number", [*expr]),
        Expr::UnaryOp { op: UnaryOperator::BitwiseNot, expr } => {
            binary(*expr, BinaryOperator::BitwiseXor, marked("#literal -1y", []))
        }
        Expr::TypedString(literal) => marked(format!("#typed {}", literal.data_type), [Expr::Value(literal.value)]),
        Expr::Cast { expr, data_type, .. } => marked(format!("#cast {data_type}"), [*expr]),
        Expr::IsNotDistinctFrom(left, right) => binary(*left, Spaceship, *right),
        Expr::IsDistinctFrom(left, right) => negated_if(true, binary(*left, Spaceship, *right)),
        Expr::InList { expr, list, negated } => negated_if(negated, marked("#in", [*expr].into_iter().chain(list))),
        Expr::Between { expr, negated, low, high } => {
            negated_if(negated, binary(binary((*expr).clone(), GtEq, *low), And, binary(*expr, LtEq, *high)))
        }
        Expr::Like { negated, expr, pattern, .. } => negated_if(negated, marked("like", [*expr, *pattern])),
        Expr::RLike { negated, expr, pattern, .. } => negated_if(negated, marked("rlike", [*expr, *pattern])),
        Expr::Extract { field, expr, .. } => {
            let name = field.to_string().to_lowercase().replace("week", "weekofyear");
            functions::check_scalar(&name).map(|()| marked(name, [*expr]))?
        }
        Expr::Trim { expr, trim_where, trim_what, .. } => {
            let name = match trim_where {
                Some(TrimWhereField::Leading) => "ltrim",
                Some(TrimWhereField::Trailing) => "rtrim",
                _ => "trim",
            };
            marked(name, [*expr].into_iter().chain(trim_what.map(|it| *it)))
        }
        Expr::Case { operand, conditions, else_result, .. } => {
            let test = |when| operand.iter().fold(when, |when, operand| binary((**operand).clone(), Eq, when));
            let branches = conditions.into_iter().flat_map(|branch| [test(branch.condition), branch.result]);
            marked("#case", branches.chain([else_result.map_or(Expr::value(Value::Null), |it| *it)]))
        }
        test @ Expr::InSubquery { .. } => marked("#in_query", [test]),
        Expr::CompoundFieldAccess { root, mut access_chain } => {
            // DataFusion takes bare names for fields only straight after a column.
            let is_column = matches!(*root, Expr::Identifier(_));
            for access in access_chain.iter_mut().skip_while(|it| is_column && matches!(it, AccessExpr::Dot(_))) {
                if let AccessExpr::Dot(field) = access
                    && let Expr::Identifier(name) = field
                {
                    *field = Expr::value(Value::SingleQuotedString(name.value.clone()));
                }
            }
            Expr::CompoundFieldAccess { root, access_chain }
        }
        Expr::Function(function) => call(function)?,
        other => other,
    })
}
