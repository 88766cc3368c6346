//! `UNION`, `INTERSECT`, `EXCEPT` and `VALUES`, whose columns take Hive's common types as soon as they are planned.
//!
//! DataFusion would give a union its first branch's types until later, and would make a decimal of a double.

use datafusion::{
    common::{DFSchema, plan_err},
    error::Result,
    logical_expr::{
        Expr, ExprSchemable, LogicalPlan, LogicalPlanBuilder,
        planner::{PlannedRelation, RelationPlanner, RelationPlannerContext, RelationPlanning},
    },
    sql::sqlparser::{
        ast::{Ident, SetExpr, SetOperator, SetQuantifier, TableAlias, TableFactor, TableWithJoins, Values},
        parser::Parser,
    },
};
use hformat::core::WriteOptions;
use hformat_datafusion::external;

use super::{Engine, Query, dialect::HiveQl, typing::Scope};
use crate::statement::unsupported;

/// The alias of a subquery that is planned here.
const MARK: &str = "(set)";

/// `SELECT * FROM (body) alias`, and so also the query and the subquery inside that.
fn selecting(body: SetExpr, alias: Option<&str>) -> (Query, TableFactor) {
    let empty = Parser::new(&HiveQl).try_with_sql("SELECT *").and_then(|mut parser| parser.parse_query());
    let Ok(empty) = empty else { unreachable!("the text is a query") };
    let alias = alias.map(|name| TableAlias { explicit: true, name: Ident::new(name), columns: Vec::new(), at: None });
    let subquery = Query { body: body.into(), ..(*empty).clone() }.into();
    (*empty, TableFactor::Derived { lateral: false, subquery, alias, sample: None })
}

/// Makes a query's set operation or list of values a marked subquery.
pub(super) fn mark(query: &mut Query) {
    if let SetExpr::SetOperation { .. } | SetExpr::Values(_) = *query.body {
        let body = std::mem::replace(
            &mut *query.body,
            SetExpr::Values(Values { explicit_row: false, value_keyword: false, rows: Vec::new() }),
        );
        let (outer, relation) = selecting(body, Some(MARK));
        query.body = outer.body;
        if let SetExpr::Select(select) = &mut *query.body {
            select.from.push(TableWithJoins { relation, joins: Vec::new() });
        }
    }
}

#[derive(Debug)]
pub(super) struct Sets(pub WriteOptions);

impl Sets {
    fn values(&self, rows: Vec<Vec<Expr>>) -> Result<LogicalPlan> {
        let (schema, width) = (DFSchema::empty(), rows.first().map_or(0, Vec::len));
        if rows.iter().any(|row| row.len() != width) {
            return plan_err!("the rows of VALUES differ in length");
        }
        let scope = Scope { schema: &schema, options: &self.0 };
        let columns = (0..width).map(|place| scope.unified(rows.iter().map(|row| row[place].clone()).collect(), false));
        let columns = columns.collect::<Result<Vec<_>>>()?;
        let rows = (0..rows.len()).map(|row| columns.iter().map(|column| column[row].clone()).collect());
        let values = LogicalPlanBuilder::values(rows.collect())?;
        let named =
            (1..).zip(values.schema().columns()).map(|(place, it)| Expr::Column(it).alias(format!("col{place}")));
        values.clone().project(named)?.build()
    }

    /// Both sides with their common types, and with the first one's names.
    fn alike(&self, sides: [LogicalPlan; 2]) -> Result<[LogicalPlan; 2]> {
        let [left, right] = sides.map(|side| Engine::with_distinct_names(side).map_err(external));
        let (sides, mut columns) = ([left?, right?], [Vec::new(), Vec::new()]);
        let [left, right] = sides.each_ref().map(|side| side.schema().columns());
        if left.len() != right.len() {
            return plan_err!("one side of a set operation has {} columns, and the other {}", left.len(), right.len());
        }
        let scopes = sides.each_ref().map(|side| Scope { schema: side.schema(), options: &self.0 });
        for (left, right) in left.into_iter().zip(right) {
            let (name, pair) = (left.name.clone(), [Expr::Column(left), Expr::Column(right)]);
            let ty = Scope::common(&[scopes[0].type_of(&pair[0])?, scopes[1].type_of(&pair[1])?], false)?;
            // A cast drops the mark of a varchar whose length the other side may exceed.
            let marks_agree = pair[0].metadata(scopes[0].schema)? == pair[1].metadata(scopes[1].schema)?;
            let cast = if marks_agree { Scope::cast } else { Scope::explicit_cast };
            for ((column, scope), columns) in pair.into_iter().zip(&scopes).zip(&mut columns) {
                columns.push(cast(scope, column, &ty)?.alias(&name));
            }
        }
        let ([left, right], [of_left, of_right]) = (sides.clone().map(LogicalPlanBuilder::from), columns);
        Ok([left.project(of_left)?.alias("(left)")?.build()?, right.project(of_right)?.alias("(right)")?.build()?])
    }

    fn plan(&self, body: SetExpr, context: &mut dyn RelationPlannerContext) -> Result<LogicalPlan> {
        let (operator, all, sides) = match body {
            SetExpr::SetOperation { op, set_quantifier, left, right } => {
                (op, set_quantifier == SetQuantifier::All, [self.plan(*left, context)?, self.plan(*right, context)?])
            }
            SetExpr::Values(values) => {
                let mut cell = |expr| context.sql_to_expr(expr, &DFSchema::empty());
                let rows = values.rows.into_iter().map(|row| row.content.into_iter().map(&mut cell).collect());
                return self.values(rows.collect::<Result<_>>()?);
            }
            other => return context.plan(selecting(other, None).1),
        };
        let [left, right] = self.alike(sides)?;
        match (operator, all) {
            (SetOperator::Union, true) => LogicalPlanBuilder::from(left).union(right)?.build(),
            (SetOperator::Union, false) => LogicalPlanBuilder::from(left).union_distinct(right)?.build(),
            // DataFusion does not count the repeats.
            (_, true) => Err(external(unsupported(format!("{operator} ALL")))),
            (SetOperator::Intersect, _) => LogicalPlanBuilder::intersect(left, right, false),
            (SetOperator::Except | SetOperator::Minus, _) => LogicalPlanBuilder::except(left, right, false),
        }
    }
}

impl RelationPlanner for Sets {
    fn plan_relation(
        &self,
        relation: TableFactor,
        context: &mut dyn RelationPlannerContext,
    ) -> Result<RelationPlanning> {
        Ok(match relation {
            TableFactor::Derived { subquery, alias: Some(alias), .. } if alias.name.value == MARK => {
                RelationPlanning::Planned(PlannedRelation::new(self.plan(*subquery.body, context)?, None).into())
            }
            other => RelationPlanning::Original(other.into()),
        })
    }
}
