//! Rewrites a query's clauses so that DataFusion gives them Hive's meaning, and refuses those that it would not.

use std::{collections::HashSet, ops::ControlFlow};

use datafusion::sql::sqlparser::ast::{
    AccessExpr, Distinct, Expr, GroupByExpr, GroupByWithModifier, Ident, JoinOperator, NamedWindowExpr, ObjectName,
    ObjectNamePart, OrderBy, OrderByExpr, OrderByKind, Select, SelectFlavor, SelectItem, SetExpr, SetQuantifier,
    TableAlias, TableFactor, TableSampleKind, VisitMut, VisitorMut, WindowFrameBound, WindowSpec, WindowType,
};
use hformat::{Error, Result};

use super::{
    Query,
    syntax::{self, keep_number},
};
use crate::statement::unsupported;

/// Stands for the column of `TABLESAMPLE (... ON rand())`.
pub(super) const AT_RANDOM: &str = "rand";
/// Operators one after another, or inside one another. Planning them takes time that grows with the square.
const MOST_DEPTH: usize = 2000;

struct Rewriter {
    strict: bool,
    depth: usize,
}

fn refuse_any<const N: usize>(clauses: [(bool, &str); N]) -> Result<()> {
    clauses.into_iter().find(|(is_there, _)| *is_there).map_or(Ok(()), |(_, name)| Err(unsupported(name)))
}

fn keep_frame(window: &mut WindowSpec) {
    for bound in
        window.window_frame.iter_mut().flat_map(|it| [&mut it.start_bound].into_iter().chain(&mut it.end_bound))
    {
        if let WindowFrameBound::Preceding(Some(rows)) | WindowFrameBound::Following(Some(rows)) = bound {
            keep_number(rows);
        }
    }
}

fn check_sets(body: &SetExpr) -> Result<()> {
    match body {
        SetExpr::Select(_) | SetExpr::Query(_) | SetExpr::Values(_) => Ok(()),
        SetExpr::SetOperation {
            left,
            right,
            set_quantifier: SetQuantifier::All | SetQuantifier::Distinct | SetQuantifier::None,
            ..
        } => check_sets(left).and(check_sets(right)),
        other => Err(unsupported(format!("`{other}`"))),
    }
}

/// One reducer is as many as Hive needs, and it makes `SORT BY` and `CLUSTER BY` an `ORDER BY`.
fn reducer_order(select: &mut Select) -> Vec<OrderByExpr> {
    let clustered =
        select.cluster_by.drain(..).map(|expr| OrderByExpr { expr, options: Default::default(), with_fill: None });
    clustered.chain(select.sort_by.drain(..)).collect()
}

/// Names the columns as Hive does: after a column or a field, or else `_c` and the place.
fn name_columns(select: &mut Select) {
    let factors = select
        .from
        .iter()
        .flat_map(|from| [&from.relation].into_iter().chain(from.joins.iter().map(|it| &it.relation)));
    let tables: HashSet<&str> = factors
        .filter_map(|factor| match factor {
            TableFactor::Table { alias: Some(alias), .. } | TableFactor::Derived { alias: Some(alias), .. } => {
                Some(&alias.name)
            }
            TableFactor::Table { name, .. } => name.0.last()?.as_ident(),
            _ => None,
        })
        .map(|name| name.value.as_str())
        .collect();
    let own_name = |item: &SelectItem| match item {
        SelectItem::UnnamedExpr(Expr::Identifier(name)) | SelectItem::ExprWithAlias { alias: name, .. } => {
            Some(name.value.clone())
        }
        _ => None,
    };
    let (mut seen, mut names): (_, HashSet<_>) =
        (HashSet::new(), select.projection.iter().filter_map(own_name).collect());
    for (place, item) in select.projection.iter_mut().enumerate() {
        let SelectItem::UnnamedExpr(expr) = item else { continue };
        let is_first = seen.insert(expr.clone());
        let name = match &*expr {
            Expr::Identifier(_) if is_first => continue,
            Expr::CompoundIdentifier(parts) if is_first && tables.contains(&*parts[parts.len() - 2].value) => continue,
            Expr::CompoundIdentifier(parts) if is_first => parts[parts.len() - 1].value.clone(),
            Expr::CompoundFieldAccess { access_chain, .. }
                if is_first && let [.., AccessExpr::Dot(Expr::Identifier(field))] = &access_chain[..] =>
            {
                field.value.clone()
            }
            _ => format!("_c{place}"),
        };
        // Two structs may have fields of one name.
        let name = if names.insert(name.clone()) { name } else { format!("_c{place}") };
        *item = SelectItem::ExprWithAlias { expr: expr.clone(), alias: Ident::new(name) };
    }
}

fn group(select: &mut Select) -> Result<()> {
    let GroupByExpr::Expressions(keys, modifiers) = &mut select.group_by else {
        return Err(unsupported("GROUP BY ALL"));
    };
    keys.iter_mut().for_each(keep_number);
    for modifier in modifiers.drain(..) {
        let singly = keys.drain(..).map(|key| vec![key]).collect();
        keys.push(match modifier {
            GroupByWithModifier::Rollup => Expr::Rollup(singly),
            GroupByWithModifier::Cube => Expr::Cube(singly),
            GroupByWithModifier::GroupingSets(sets) => sets,
            other => return Err(unsupported(other)),
        });
    }
    Ok(())
}

/// A sample travels to [`super::tables`] as the first of three parts of its table's name.
fn sampled(name: &mut ObjectName, alias: &mut Option<TableAlias>, sample: TableSampleKind) -> Result<()> {
    let (TableSampleKind::BeforeTableAlias(sample) | TableSampleKind::AfterTableAlias(sample)) = sample;
    let bucket = sample.bucket.ok_or_else(|| unsupported("TABLESAMPLE by percent, rows or bytes"))?;
    let on = match bucket.on {
        None => String::new(),
        Some(Expr::Identifier(column)) if column.value.chars().all(|c| c.is_alphanumeric() || c == '_') => {
            format!(" ON `{}`", column.value)
        }
        Some(call) if call.to_string() == "rand()" => format!(" ON {AT_RANDOM}"),
        Some(other) => return Err(unsupported(format!("TABLESAMPLE ON `{other}`"))),
    };
    let table = name.0.last().and_then(ObjectNamePart::as_ident).cloned();
    *alias = alias.take().or(table.map(|name| TableAlias { explicit: true, name, columns: Vec::new(), at: None }));
    let text = format!("BUCKET {} OUT OF {}{on}", bucket.bucket, bucket.total);
    let before = [text, String::new()].into_iter().take(3 - name.0.len());
    name.0.splice(..0, before.map(|part| ObjectNamePart::Identifier(Ident::with_quote('`', part))));
    Ok(())
}

impl Rewriter {
    fn query(&self, query: &mut Query) -> Result<()> {
        refuse_any([
            (query.with.as_ref().is_some_and(|with| with.recursive), "WITH RECURSIVE"),
            (query.fetch.is_some(), "FETCH"),
            (!query.locks.is_empty() || query.for_clause.is_some(), "SELECT ... FOR"),
        ])?;
        check_sets(&query.body)?;
        if self.strict && query.order_by.is_some() && query.limit_clause.is_none() {
            return Err(super::tables::in_strict_mode("ORDER BY needs a LIMIT"));
        }
        if let SetExpr::Select(select) = &mut *query.body {
            let keys = Some(reducer_order(select)).filter(|keys| !keys.is_empty());
            query.order_by = query
                .order_by
                .take()
                .or(keys.map(|keys| OrderBy { kind: OrderByKind::Expressions(keys), interpolate: None }));
        }
        if let Some(OrderBy { kind: OrderByKind::Expressions(keys), .. }) = &mut query.order_by {
            keys.iter_mut().for_each(|key| keep_number(&mut key.expr));
        }
        Ok(())
    }

    fn select(select: &mut Select) -> Result<()> {
        use JoinOperator::{CrossJoin, FullOuter, Inner, Join, Left, LeftAnti, LeftOuter, LeftSemi, Right, RightOuter};
        let is_hives = |join: &JoinOperator| {
            matches!(
                join,
                Join(_)
                    | Inner(_)
                    | Left(_)
                    | LeftOuter(_)
                    | Right(_)
                    | RightOuter(_)
                    | FullOuter(_)
                    | CrossJoin(_)
                    | LeftSemi(_)
                    | LeftAnti(_)
            )
        };
        if let Some(join) = select.from.iter().flat_map(|from| &from.joins).find(|join| !is_hives(&join.join_operator))
        {
            return Err(unsupported(format!("`{join}`")));
        }
        refuse_any([
            (matches!(select.distinct, Some(Distinct::On(_))), "DISTINCT ON"),
            (select.into.is_some(), "SELECT INTO"),
            (select.top.is_some(), "SELECT TOP"),
            (!select.connect_by.is_empty(), "CONNECT BY"),
            (select.flavor == SelectFlavor::FromFirstNoSelect, "FROM with no SELECT"),
        ])?;
        // What is left of these orders the rows of one branch of a union, which keeps no order.
        reducer_order(select);
        select.distribute_by.clear();
        for window in &mut select.named_window {
            if let NamedWindowExpr::WindowSpec(window) = &mut window.1 {
                keep_frame(window);
            }
        }
        name_columns(select);
        group(select)
    }

    fn table(factor: &mut TableFactor) -> Result<()> {
        match factor {
            TableFactor::Table { name, alias, args: None, with_hints, version: None, sample, .. }
                if name.0.len() <= 2 && with_hints.is_empty() =>
            {
                sample.take().map_or(Ok(()), |sample| sampled(name, alias, sample))
            }
            TableFactor::Derived { lateral: false, sample: None, .. } | TableFactor::NestedJoin { .. } => Ok(()),
            other => Err(unsupported(format!("FROM `{other}`"))),
        }
    }

    fn enter(&mut self, expr: &mut Expr) -> Result<()> {
        self.depth += 1;
        if self.depth > MOST_DEPTH {
            return Err(
                Error::limit("an expression's depth", "more", MOST_DEPTH).with_remedy("use IN for a list of values")
            );
        }
        match expr {
            Expr::Interval(interval) => keep_number(&mut interval.value),
            Expr::Function(call) => {
                if let Some(WindowType::WindowSpec(window)) = &mut call.over {
                    keep_frame(window);
                }
            }
            _ => {}
        }
        syntax::check(expr)
    }
}

fn flow(outcome: Result<()>) -> ControlFlow<Error> {
    outcome.map_or_else(ControlFlow::Break, ControlFlow::Continue)
}

impl VisitorMut for Rewriter {
    type Break = Error;

    fn pre_visit_query(&mut self, query: &mut Query) -> ControlFlow<Error> {
        flow(self.query(query))
    }

    fn post_visit_query(&mut self, query: &mut Query) -> ControlFlow<Error> {
        super::sets::mark(query);
        ControlFlow::Continue(())
    }

    fn pre_visit_select(&mut self, select: &mut Select) -> ControlFlow<Error> {
        flow(Self::select(select))
    }

    fn pre_visit_table_factor(&mut self, factor: &mut TableFactor) -> ControlFlow<Error> {
        flow(Self::table(factor))
    }

    fn pre_visit_expr(&mut self, expr: &mut Expr) -> ControlFlow<Error> {
        flow(self.enter(expr))
    }

    fn post_visit_expr(&mut self, expr: &mut Expr) -> ControlFlow<Error> {
        self.depth -= 1;
        flow(syntax::rewritten(std::mem::replace(expr, Expr::Tuple(Vec::new()))).map(|new| *expr = new))
    }
}

/// `strict` is Hive's `hive.mapred.mode=strict`.
pub(super) fn rewrite(query: &mut impl VisitMut, strict: bool) -> Result<()> {
    query.visit(&mut Rewriter { strict, depth: 0 }).break_value().map_or(Ok(()), Err)
}
