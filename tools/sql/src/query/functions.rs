//! The functions that a query may call, each built from DataFusion's so that it gives Hive's results.

use datafusion::{
    arrow::datatypes::DataType,
    common::{plan_datafusion_err, plan_err},
    error::Result,
    functions::{core, crypto, datetime, math, regex, string, unicode},
    functions_nested as nested,
    logical_expr::{Expr, Operator, cast, lit, when},
};
use datafusion_spark::function as spark;
use hformat::core::{HiveType, did_you_mean};
use hformat_datafusion::external;

use super::{
    moments::{from_micros, to_micros},
    patterns,
    typing::Scope,
};

/// What the rewrite does around an aggregate or a window function.
#[derive(Clone, Copy)]
pub(super) enum Aggregate {
    Plain,
    OfNumbers,
    Average,
    /// Its result is an int.
    Rank,
    /// It may take several values, and then counts the rows that have them all.
    Count,
    /// Its default may be longer than a varchar column allows.
    Shifted,
}

/// Hive's names, of which the first is DataFusion's too.
const AGGREGATES: &[(&[&str], Aggregate)] = {
    use Aggregate::{Average, Count, OfNumbers, Plain, Rank, Shifted};
    &[
        (&["count"], Count),
        (&["min"], Plain),
        (&["max"], Plain),
        (&["collect_list"], Plain),
        (&["collect_set"], Plain),
        (&["grouping"], Plain),
        (&["sum"], OfNumbers),
        (&["avg"], Average),
        (&["stddev_pop", "stddev", "std"], OfNumbers),
        (&["stddev_samp"], OfNumbers),
        (&["var_pop", "variance"], OfNumbers),
        (&["var_samp"], OfNumbers),
        (&["covar_pop"], OfNumbers),
        (&["covar_samp"], OfNumbers),
        (&["corr"], OfNumbers),
        (&["row_number"], Rank),
        (&["rank"], Rank),
        (&["dense_rank"], Rank),
        (&["ntile"], Rank),
        (&["percent_rank"], Plain),
        (&["cume_dist"], Plain),
        (&["lag"], Shifted),
        (&["lead"], Shifted),
        (&["first_value"], Plain),
        (&["last_value"], Plain),
    ]
};

type Build = fn(&Scope<'_>, Vec<Expr>) -> Result<Expr>;

/// Names, parameters, and how to build the call from arguments that have been cast to those.
///
/// A parameter is `s`tring, `i`nt, `l`ong, `d`ouble, `n`umber, `D`ate, `T`imestamp or `a`ny. Those after `?` may be left
/// out, and one before `*` may be repeated.
const SCALARS: &[(&[&str], &str, Build)] = &[
    (&["abs"], "n", |_, it| Ok(spark::math::abs().call(it))),
    (&["negative"], "n", |_, mut it| Ok(-it.remove(0))),
    (&["round"], "n?i", round),
    (&["floor"], "n", |_, it| Ok(spark::math::floor().call(it))),
    (&["ceil", "ceiling"], "n", |_, it| Ok(spark::math::ceil().call(it))),
    (&["sign"], "d", |_, it| Ok(math::signum().call(it))),
    (&["sqrt"], "d", |_, it| Ok(math::sqrt().call(vec![when(it[0].clone().gt_eq(lit(0.0)), it[0].clone()).end()?]))),
    (&["exp"], "d", |_, it| Ok(math::exp().call(it))),
    (&["ln"], "d", |_, it| Ok(math::ln().call(positive(it)?))),
    (&["log10"], "d", |_, it| Ok(math::log10().call(positive(it)?))),
    (&["log2"], "d", |_, it| Ok(math::log2().call(positive(it)?))),
    (&["pow", "power"], "dd", |_, it| Ok(spark::math::pow().call(it))),
    (&["sin"], "d", |_, it| Ok(math::sin().call(it))),
    (&["cos"], "d", |_, it| Ok(math::cos().call(it))),
    (&["tan"], "d", |_, it| Ok(math::tan().call(it))),
    (&["pi"], "", |_, _| Ok(lit(std::f64::consts::PI))),
    (&["rand"], "", |_, it| Ok(math::random().call(it))),
    (&["pmod"], "nn", pmod),
    (&["greatest"], "aa*", |scope, it| unless_null(scope.unified(it, true)?, |it| core::greatest().call(it))),
    (&["least"], "aa*", |scope, it| unless_null(scope.unified(it, true)?, |it| core::least().call(it))),
    (&["if"], "aaa", |scope, it| scope.case(it)),
    (&["coalesce", "nvl"], "a*", |scope, it| Ok(core::coalesce().call(scope.unified(it, false)?))),
    (&["nullif"], "aa", |scope, it| Ok(core::nullif().call(scope.unified(it, false)?))),
    (&["isnull"], "a", |_, mut it| Ok(it.remove(0).is_null())),
    (&["isnotnull"], "a", |_, mut it| Ok(it.remove(0).is_not_null())),
    (&["concat"], "s*", |_, it| {
        it.into_iter()
            .reduce(|a, b| datafusion::logical_expr::binary_expr(a, Operator::StringConcat, b))
            .ok_or_else(|| plan_datafusion_err!("concat() needs arguments"))
    }),
    (&["concat_ws"], "sa*", |_, it| Ok(spark::string::concat_ws().call(it))),
    (&["length", "char_length", "character_length"], "a", |_, it| Ok(spark::string::length().call(it))),
    (&["lower", "lcase"], "s", |_, it| Ok(string::lower().call(it))),
    (&["upper", "ucase"], "s", |_, it| Ok(string::upper().call(it))),
    (&["trim"], "s?s", |_, it| Ok(string::btrim().call(it))),
    (&["ltrim"], "s?s", |_, it| Ok(string::ltrim().call(it))),
    (&["rtrim"], "s?s", |_, it| Ok(string::rtrim().call(it))),
    (&["substr", "substring"], "sl?l", |_, it| Ok(spark::string::substring().call(it))),
    (&["lpad"], "sls", |_, it| Ok(unicode::lpad().call(it))),
    (&["rpad"], "sls", |_, it| Ok(unicode::rpad().call(it))),
    (&["repeat"], "sl", |_, it| Ok(string::repeat().call(it))),
    (&["reverse"], "s", |_, it| Ok(unicode::reverse().call(it))),
    (&["replace"], "sss", |_, it| Ok(string::replace().call(it))),
    (&["translate"], "sss", |_, it| Ok(unicode::translate().call(it))),
    (&["instr"], "ss", |_, it| Ok(unicode::strpos().call(it))),
    (&["locate"], "ss", |_, it| Ok(unicode::strpos().call(it.into_iter().rev().collect()))),
    (&["like"], "ss", |_, mut it| Ok(it.remove(0).like(it.remove(0)))),
    (&["rlike", "regexp"], "ss", |_, it| Ok(regex::regexp_like().call(it))),
    (&["regexp_extract"], "ss?a", |_, it| patterns::extract(it)),
    (&["regexp_replace"], "sss", |_, it| patterns::replace(it)),
    (&["split"], "ss", |_, it| patterns::split(it)),
    (&["md5"], "a", |_, it| Ok(cast(crypto::md5().call(it), DataType::Utf8))),
    (&["sha1", "sha"], "a", |_, it| Ok(spark::hash::sha1().call(it))),
    (&["sha2"], "ai", |_, it| Ok(spark::hash::sha2().call(it))),
    (&["hex"], "a", |_, it| Ok(spark::math::hex().call(it))),
    (&["year"], "D", |_, it| part("year", it)),
    (&["quarter"], "D", |_, it| part("quarter", it)),
    (&["month"], "D", |_, it| part("month", it)),
    (&["weekofyear"], "D", |_, it| part("week", it)),
    (&["day", "dayofmonth"], "D", |_, it| part("day", it)),
    (&["hour"], "T", |_, it| part("hour", it.into_iter().map(to_micros).collect())),
    (&["minute"], "T", |_, it| part("minute", it.into_iter().map(to_micros).collect())),
    (&["second"], "T", |_, it| part("second", it.into_iter().map(to_micros).collect())),
    (&["to_date"], "D", |_, mut it| Ok(it.remove(0))),
    (&["date_add"], "Di", |_, it| Ok(spark::datetime::date_add().call(it))),
    (&["date_sub"], "Di", |_, it| Ok(spark::datetime::date_sub().call(it))),
    (&["datediff"], "DD", |_, it| Ok(spark::datetime::date_diff().call(it))),
    (&["current_date"], "", |_, it| Ok(datetime::current_date().call(it))),
    (&["current_timestamp"], "", |_, it| from_micros(datetime::now(&Default::default()).call(it), None)),
    (&["unix_timestamp"], "T", |scope, mut it| scope.cast(it.remove(0), &HiveType::BigInt)),
    (&["from_unixtime"], "l", |scope, it| {
        scope.cast(from_micros(datetime::from_unixtime().call(it), None)?, &HiveType::String)
    }),
    (&["array"], "?a*", |scope, it| Ok(nested::expr_fn::make_array(scope.unified(it, false)?))),
    (&["map"], "?a*", map),
    (&["named_struct"], "sa*", named_struct),
    (&["struct"], "a*", |scope, it| {
        named_struct(scope, (1..).zip(it).flat_map(|(place, it)| [lit(format!("col{place}")), it]).collect())
    }),
    (&["size"], "a", |_, it| Ok(spark::collection::size().call(it))),
    (&["array_contains"], "aa", |_, it| {
        Ok(core::coalesce().call(vec![nested::array_has::array_has_udf().call(it), lit(false)]))
    }),
    (&["map_keys"], "a", |_, mut it| Ok(nested::expr_fn::map_keys(it.remove(0)))),
    (&["map_values"], "a", |_, mut it| Ok(nested::expr_fn::map_values(it.remove(0)))),
    (&["sort_array"], "a", |_, it| Ok(nested::sort::array_sort_udf().call(it))),
];

/// Hive's logarithms are NULL from zero down.
fn positive(arguments: Vec<Expr>) -> Result<Vec<Expr>> {
    arguments.into_iter().map(|it| when(it.clone().gt(lit(0.0)), it).end()).collect()
}

fn unless_null(arguments: Vec<Expr>, call: impl FnOnce(Vec<Expr>) -> Expr) -> Result<Expr> {
    when(arguments.iter().fold(lit(true), |all, it| all.and(it.clone().is_not_null())), call(arguments)).end()
}

/// A decimal keeps only the places that it is rounded to.
fn round(scope: &Scope<'_>, arguments: Vec<Expr>) -> Result<Expr> {
    let HiveType::Decimal { precision, scale } = scope.type_of(&arguments[0])? else {
        return Ok(spark::math::round().call(arguments));
    };
    let places = arguments.get(1).map_or(Some(0), |it| it.as_literal()?.to_string().parse::<i64>().ok());
    let kept = places.unwrap_or(scale.into()).min(scale.into());
    let ty =
        HiveType::decimal((i64::from(precision - scale) + 1 + kept.max(0)).min(38), kept.max(0)).map_err(external)?;
    let widened = scope.cast(arguments[0].clone(), &HiveType::decimal(38, scale.into()).map_err(external)?)?;
    scope.cast(spark::math::round().call([widened].into_iter().chain(arguments.into_iter().skip(1)).collect()), &ty)
}

fn pmod(scope: &Scope<'_>, mut arguments: Vec<Expr>) -> Result<Expr> {
    let (value, divisor) = (arguments.remove(0), arguments.remove(0));
    let remainder = scope.arithmetic(value, Operator::Modulo, divisor.clone())?;
    scope.arithmetic(scope.arithmetic(remainder, Operator::Plus, divisor.clone())?, Operator::Modulo, divisor)
}

fn part(name: &str, mut arguments: Vec<Expr>) -> Result<Expr> {
    Ok(datetime::date_part().call(vec![lit(name), arguments.remove(0)]))
}

fn pairs(arguments: Vec<Expr>) -> Result<(Vec<Expr>, Vec<Expr>)> {
    if !arguments.len().is_multiple_of(2) {
        return plan_err!("map() and named_struct() take their arguments in pairs");
    }
    Ok(arguments.chunks(2).map(|pair| (pair[0].clone(), pair[1].clone())).unzip())
}

fn map(scope: &Scope<'_>, arguments: Vec<Expr>) -> Result<Expr> {
    let side = |exprs| match scope.unified(exprs, false)? {
        // Hive's empty map is of strings.
        none if none.is_empty() => {
            Ok(cast(nested::expr_fn::make_array(none), DataType::new_list(DataType::Utf8, true)))
        }
        some => Ok(nested::expr_fn::make_array(some)),
    };
    let (keys, values) = pairs(arguments)?;
    Ok(spark::map::map_from_arrays().call([keys, values].into_iter().map(side).collect::<Result<_>>()?))
}

fn named_struct(_: &Scope<'_>, arguments: Vec<Expr>) -> Result<Expr> {
    let (names, values) = pairs(arguments)?;
    let lower =
        |name: Expr| name.as_literal().and_then(|it| it.try_as_str()?).map(|it| lit(it.to_lowercase())).unwrap_or(name);
    Ok(core::named_struct()
        .call(names.into_iter().zip(values).flat_map(|(name, value)| [lower(name), value]).collect()))
}

pub(crate) fn function_names() -> Vec<&'static str> {
    let names = SCALARS.iter().map(|it| it.0).chain(AGGREGATES.iter().map(|it| it.0));
    let mut names: Vec<_> = names.flatten().copied().collect();
    names.sort_unstable();
    names
}

/// DataFusion's name for an aggregate or a window function.
pub(super) fn aggregate(name: &str) -> Option<(&'static str, Aggregate)> {
    AGGREGATES.iter().find(|(names, _)| names.contains(&name)).map(|(names, kind)| (names[0], *kind))
}

pub(super) fn check_scalar(name: &str) -> hformat::Result<()> {
    if SCALARS.iter().any(|(names, ..)| names.contains(&name)) {
        return Ok(());
    }
    let nearest = Some(did_you_mean(name, function_names())).filter(|it| it.ends_with('?')).map(|it| it + " ");
    let remedy = format!("{}SHOW FUNCTIONS lists those that are", nearest.unwrap_or_default());
    Err(hformat::Error::unsupported(format!("the function {name}() is not supported"), remedy))
}

pub(super) fn call(scope: &Scope<'_>, name: &str, arguments: Vec<Expr>) -> Result<Expr> {
    let Some((_, parameters, build)) = SCALARS.iter().find(|(names, ..)| names.contains(&name)) else {
        return plan_err!("the function {name}() is not supported");
    };
    let kinds: Vec<char> = parameters.chars().filter(char::is_ascii_alphabetic).collect();
    let most = if parameters.ends_with('*') { usize::MAX } else { kinds.len() };
    if !(parameters.find('?').unwrap_or(kinds.len())..=most).contains(&arguments.len()) {
        return plan_err!(
            "{name}() with {} is not supported",
            hformat_cli::counted(arguments.len() as u64, "argument")
        );
    }
    let cast = |(place, argument): (usize, Expr)| match kinds[place.min(kinds.len() - 1)] {
        's' => scope.cast(argument, &HiveType::String),
        'i' => scope.cast(argument, &HiveType::Int),
        'l' => scope.cast(argument, &HiveType::BigInt),
        'd' => scope.cast(argument, &HiveType::Double),
        'n' => scope.number(argument),
        'D' => scope.cast(argument, &HiveType::Date),
        'T' => scope.cast(argument, &HiveType::Timestamp(None)),
        _ => Ok(argument),
    };
    build(scope, arguments.into_iter().enumerate().map(cast).collect::<Result<_>>()?)
}
