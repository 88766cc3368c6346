//! Plans Hive's operators, and the marked ones that stand for calls and literals.

use datafusion::{
    arrow::datatypes::DataType,
    common::{DFSchema, ScalarValue, plan_err},
    error::Result,
    functions::expr_fn::{get_field, nullif},
    functions_nested::expr_fn::{array_element, map_extract},
    logical_expr::{
        Expr, ExprSchemable, GetFieldAccess, LogicalPlanBuilder, Operator, binary_expr,
        expr::Case,
        lit,
        planner::{ExprPlanner, PlannerResult, RawBinaryExpr, RawFieldAccessExpr},
        when,
    },
    sql::sqlparser::ast::BinaryOperator,
};
use hformat::core::{HiveType, WriteOptions, literal};
use hformat_datafusion::external;

use super::{
    decimal::{Arithmetic, exact_digits},
    functions,
    moments::{from_micros, to_micros},
    typing::{Scope, digits, number_literal},
};

#[derive(Debug)]
pub(super) struct Operators(pub WriteOptions);

fn two(mut exprs: Vec<Expr>) -> (Expr, Expr) {
    (exprs.remove(0), exprs.remove(0))
}

impl Scope<'_> {
    /// An exact number as a decimal. An integer literal has only the digits that it needs.
    fn decimal(&self, expr: Expr) -> Result<(Expr, (i64, i64))> {
        let ty = self.type_of(&expr)?;
        let expr = match expr.as_literal().filter(|it| ty.is_integer() && !it.is_null()) {
            Some(value) => number_literal(&format!("{value}bd"))?,
            None => expr,
        };
        let (precision, scale) = digits(&self.type_of(&expr)?).unwrap_or((38, 0));
        Ok((self.cast(expr, &HiveType::decimal(precision, scale).map_err(external)?)?, (precision, scale)))
    }

    /// Dividing by zero gives NULL.
    pub(super) fn divisor(&self, expr: Expr) -> Result<Expr> {
        let zero = ScalarValue::new_zero(&expr.get_type(self.schema)?)?;
        Ok(nullif(expr, lit(zero)))
    }

    fn with_interval(&self, moment: Expr, operator: Operator, interval: Expr) -> Result<Expr> {
        let whole_days =
            matches!(interval.as_literal(), Some(ScalarValue::IntervalMonthDayNano(Some(it))) if it.nanoseconds == 0);
        match self.type_of(&moment)? {
            HiveType::Date if whole_days => Ok(binary_expr(moment, operator, interval)),
            HiveType::Date | HiveType::Timestamp(_) | HiveType::String => {
                let moment = self.cast(moment, &HiveType::Timestamp(None))?;
                from_micros(binary_expr(to_micros(moment.clone()), operator, interval), Some(moment))
            }
            other => plan_err!("an interval cannot be added to {other}"),
        }
    }

    pub(super) fn arithmetic(&self, left: Expr, operator: Operator, right: Expr) -> Result<Expr> {
        let is_interval =
            |expr: &Expr| matches!(expr.as_literal().map(ScalarValue::data_type), Some(DataType::Interval(_)));
        if is_interval(&right) && matches!(operator, Operator::Plus | Operator::Minus) {
            return self.with_interval(left, operator, right);
        }
        let (left, right) = (self.number(left)?, self.number(right)?);
        let types = [self.type_of(&left)?, self.type_of(&right)?];
        let has_decimal = types.iter().any(|ty| matches!(ty, HiveType::Decimal { .. }));
        if has_decimal && types.iter().all(|ty| digits(ty).is_some()) && operator != Operator::Modulo {
            let ((left, of_left), (right, of_right)) = (self.decimal(left)?, self.decimal(right)?);
            return Ok(match exact_digits(operator, of_left, of_right) {
                (..=38, _) if operator != Operator::Divide => binary_expr(left, operator, right),
                digits => Arithmetic::call(left, operator, right, digits),
            });
        }
        let (left, right) = match operator {
            Operator::Divide => (self.cast(left, &HiveType::Double)?, self.cast(right, &HiveType::Double)?),
            _ => two(self.unified(vec![left, right], false)?),
        };
        let divides = matches!(operator, Operator::Divide | Operator::Modulo);
        Ok(binary_expr(left, operator, if divides { self.divisor(right)? } else { right }))
    }

    fn integer_division(&self, left: Expr, right: Expr) -> Result<Expr> {
        if !self.type_of(&left)?.is_integer() || !self.type_of(&right)?.is_integer() {
            return self.cast(self.arithmetic(left, Operator::Divide, right)?, &HiveType::BigInt);
        }
        Ok(self.cast(left, &HiveType::BigInt)? / self.divisor(self.cast(right, &HiveType::BigInt)?)?)
    }

    /// Conditions, each followed by its value, and then the value for all other rows.
    pub(super) fn case(&self, arguments: Vec<Expr>) -> Result<Expr> {
        let last = arguments.len() - 1;
        let (values, tests): (Vec<_>, Vec<_>) =
            arguments.into_iter().enumerate().partition(|(place, _)| place % 2 == 1 || *place == last);
        let mut values = self.unified(values.into_iter().map(|(_, value)| value).collect(), false)?;
        let otherwise = values.pop().map(Box::new);
        let branches = tests.into_iter().zip(values).map(|((_, test), value)| (test.into(), value.into()));
        Ok(Expr::Case(Case::new(None, branches.collect(), otherwise)))
    }

    /// Arrow cuts the average of decimals, where Hive rounds it.
    fn average(&self, mut arguments: Vec<Expr>) -> Result<Expr> {
        let (value, average) = (arguments.remove(0), arguments.remove(0));
        let HiveType::Decimal { precision, scale } = self.type_of(&value)? else { return Ok(average) };
        let ((sum, count), whole) = (two(arguments), i64::from(precision - scale));
        let scale = (i64::from(scale) + 4).min(38 - whole);
        Ok(Arithmetic::call(sum, Operator::Divide, self.decimal(count)?.0, (whole + scale, scale)))
    }

    /// Casts both sides of `IN (SELECT ...)` as for a comparison.
    fn in_query(&self, test: Expr) -> Result<Expr> {
        let Expr::InSubquery(mut test) = test else { return Ok(test) };
        let query = test.subquery.subquery.clone();
        let inner = Scope { schema: query.schema(), ..*self };
        let Some(column) = inner.schema.columns().pop().map(Expr::Column) else { return Ok(Expr::InSubquery(test)) };
        let own = inner.type_of(&column)?;
        let ty = Self::common(&[self.type_of(&test.expr)?, own.clone()], true)?;
        if ty != own {
            test.subquery.subquery =
                LogicalPlanBuilder::from(query.clone()).project([inner.cast(column, &ty)?])?.build()?.into();
        }
        test.expr = self.cast(*test.expr, &ty)?.into();
        Ok(Expr::InSubquery(test))
    }

    fn marked(&self, mark: &str, mut arguments: Vec<Expr>) -> Result<Expr> {
        let (mark, detail) = mark.split_once(' ').unwrap_or((mark, ""));
        match mark {
            "#literal" => number_literal(detail),
            "#number" => self.number(arguments.remove(0)),
            "#unmarked" => match self.type_of(&arguments[0])? {
                HiveType::String => self.explicit_cast(arguments.remove(0), &HiveType::String),
                _ => Ok(arguments.remove(0)),
            },
            "#average" => self.average(arguments),
            "#case" => self.case(arguments),
            "#in" => self.unified(arguments, true).map(|mut list| list.remove(0).in_list(list, false)),
            "#in_query" => self.in_query(arguments.remove(0)),
            "#cast" => match detail.parse::<HiveType>().map_err(external)? {
                ty if ty.is_nested() => plan_err!("a cast to {ty} is not supported"),
                ty => self.explicit_cast(arguments.remove(0), &ty),
            },
            "#typed" => {
                let text = arguments[0].as_literal().and_then(|it| it.try_as_str()?).unwrap_or_default().as_bytes();
                let is_date = literal::parse_date(text).is_some();
                match detail.parse().map_err(external)? {
                    ty @ HiveType::Date if is_date => self.cast(arguments.remove(0), &ty),
                    ty @ HiveType::Timestamp(_) if is_date || literal::parse_timestamp(text).is_some() => {
                        self.cast(arguments.remove(0), &ty)
                    }
                    _ => plan_err!("{detail} {} is not a date or a timestamp that exists", literal::quoted(text)),
                }
            }
            name => functions::call(self, name, arguments),
        }
    }

    fn binary(&self, left: Expr, sign: BinaryOperator, right: Expr) -> Result<Expr> {
        use BinaryOperator as Sign;
        let operator = match sign {
            Sign::Custom(mark) => {
                let Expr::ScalarFunction(carrier) = left else {
                    return plan_err!("the operator {mark} is not supported");
                };
                return self.marked(&mark, carrier.args);
            }
            Sign::And => return Ok(left.and(right)),
            Sign::Or => return Ok(left.or(right)),
            Sign::StringConcat => return functions::call(self, "concat", vec![left, right]),
            Sign::MyIntegerDivide => return self.integer_division(left, right),
            Sign::Plus => Operator::Plus,
            Sign::Minus => Operator::Minus,
            Sign::Multiply => Operator::Multiply,
            Sign::Divide => Operator::Divide,
            Sign::Modulo => Operator::Modulo,
            Sign::Eq => Operator::Eq,
            Sign::NotEq => Operator::NotEq,
            Sign::Lt => Operator::Lt,
            Sign::LtEq => Operator::LtEq,
            Sign::Gt => Operator::Gt,
            Sign::GtEq => Operator::GtEq,
            Sign::Spaceship => Operator::IsNotDistinctFrom,
            Sign::BitwiseAnd => Operator::BitwiseAnd,
            Sign::BitwiseOr => Operator::BitwiseOr,
            Sign::BitwiseXor => Operator::BitwiseXor,
            other => return plan_err!("the operator {other} is not supported"),
        };
        if operator.is_numerical_operators() {
            return self.arithmetic(left, operator, right);
        }
        let (left, right) = two(self.unified(vec![left, right], true)?);
        Ok(binary_expr(left, operator, right))
    }

    fn element(&self, parent: Expr, access: GetFieldAccess) -> Result<Expr> {
        let key = match access {
            GetFieldAccess::NamedStructField { name } => lit(name),
            GetFieldAccess::ListIndex { key } => *key,
            GetFieldAccess::ListRange { .. } => return plan_err!("a slice of an array is not supported"),
        };
        match (self.type_of(&parent)?, key.as_literal()) {
            (HiveType::Struct(_), Some(name)) => Ok(get_field(parent, name.clone())),
            (HiveType::Map(ty, _), _) => Ok(array_element(map_extract(parent, self.cast(key, &ty)?), lit(1_i64))),
            // DataFusion counts from 1, and from the end below that.
            (HiveType::Array(_), _) if self.type_of(&key)?.is_integer() => {
                let index = self.cast(key, &HiveType::BigInt)?;
                Ok(array_element(
                    parent,
                    when(index.clone().gt_eq(lit(0_i64)), index + lit(1_i64)).otherwise(lit(0_i64))?,
                ))
            }
            (ty, _) => plan_err!("`{}` is {ty}, which has no element {}", parent.human_display(), key.human_display()),
        }
    }
}

impl ExprPlanner for Operators {
    fn plan_binary_op(&self, raw: RawBinaryExpr, schema: &DFSchema) -> Result<PlannerResult<RawBinaryExpr>> {
        Scope { schema, options: &self.0 }.binary(raw.left, raw.op, raw.right).map(PlannerResult::Planned)
    }

    fn plan_field_access(
        &self,
        raw: RawFieldAccessExpr,
        schema: &DFSchema,
    ) -> Result<PlannerResult<RawFieldAccessExpr>> {
        Scope { schema, options: &self.0 }.element(raw.expr, raw.field_access).map(PlannerResult::Planned)
    }
}
