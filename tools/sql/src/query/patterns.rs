//! Hive's functions of regular expressions. The pattern is a constant, and is compiled when the query is planned.

use std::sync::Arc;

use datafusion::{
    arrow::{
        array::{ArrayRef, AsArray, ListBuilder, StringArray, StringBuilder},
        datatypes::DataType,
    },
    common::{plan_datafusion_err, plan_err},
    error::Result,
    logical_expr::{ColumnarValue, Expr, ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl, Signature, Volatility},
};
use regex::Regex;

#[derive(Debug, PartialEq, Eq, Hash)]
enum Job {
    Split,
    /// Of this group.
    Extract(usize),
    Replace(String),
}

#[derive(Debug)]
struct Search {
    /// It names the pattern and the job, and so tells two searches apart.
    name: String,
    regex: Regex,
    job: Job,
    signature: Signature,
}

impl PartialEq for Search {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name
    }
}

impl Eq for Search {}

impl std::hash::Hash for Search {
    fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
        self.name.hash(state);
    }
}

fn constant(expr: &Expr) -> Result<String> {
    let value = expr.as_literal().filter(|value| !value.is_null());
    value
        .map(ToString::to_string)
        .ok_or_else(|| plan_datafusion_err!("a pattern, group or replacement that is not a constant is not supported"))
}

/// Java's `$1` ends after its digit, and its backslash makes the next character plain.
fn replacement(java: &str) -> String {
    let (mut out, mut characters) = (String::new(), java.chars());
    while let Some(character) = characters.next() {
        match (character, characters.clone().next()) {
            ('\\', Some(plain)) => out += &plain.to_string().replace('$', "$$"),
            ('$', Some(group @ '0'..='9')) => out += &format!("${{{group}}}"),
            _ => {
                out.push(character);
                continue;
            }
        }
        characters.next();
    }
    out
}

fn search(arguments: Vec<Expr>, job: Job) -> Result<Expr> {
    let pattern = constant(&arguments[1])?;
    let regex =
        Regex::new(&pattern).map_err(|why| plan_datafusion_err!("this regular expression is not supported: {why}"))?;
    if matches!(job, Job::Extract(group) if group >= regex.captures_len()) {
        return plan_err!("the pattern '{pattern}' has no such group");
    }
    let (name, signature) =
        (format!("{job:?}[{pattern}]"), Signature::exact(vec![DataType::Utf8], Volatility::Immutable));
    Ok(ScalarUDF::from(Search { name, regex, job, signature }).call(arguments[..1].to_vec()))
}

pub(super) fn split(arguments: Vec<Expr>) -> Result<Expr> {
    search(arguments, Job::Split)
}

pub(super) fn extract(arguments: Vec<Expr>) -> Result<Expr> {
    let group = arguments.get(2).map(constant).transpose()?.map_or(1, |text| text.parse().unwrap_or(usize::MAX));
    search(arguments, Job::Extract(group))
}

pub(super) fn replace(arguments: Vec<Expr>) -> Result<Expr> {
    let job = Job::Replace(replacement(&constant(&arguments[2])?));
    search(arguments, job)
}

impl ScalarUDFImpl for Search {
    fn name(&self) -> &str {
        &self.name
    }

    fn signature(&self) -> &Signature {
        &self.signature
    }

    fn return_type(&self, _: &[DataType]) -> Result<DataType> {
        Ok(if self.job == Job::Split { DataType::new_list(DataType::Utf8, true) } else { DataType::Utf8 })
    }

    fn invoke_with_args(&self, call: ScalarFunctionArgs) -> Result<ColumnarValue> {
        let texts = call.args[0].to_array(call.number_rows)?;
        let texts = texts.as_string::<i32>().iter();
        let found: ArrayRef = match &self.job {
            Job::Split => {
                let mut lists = ListBuilder::new(StringBuilder::new());
                // In Java, a match of no characters at the start makes no first part.
                let skipped = |text: &str| usize::from(self.regex.find(text).is_some_and(|it| it.end() == 0));
                lists.extend(texts.map(|text| text.map(|text| self.regex.split(text).skip(skipped(text)).map(Some))));
                Arc::new(lists.finish())
            }
            Job::Extract(group) => {
                let extract = |text| self.regex.captures(text).map_or(Some(""), |it| Some(it.get(*group)?.as_str()));
                Arc::new(texts.map(|text| extract(text?)).collect::<StringArray>())
            }
            Job::Replace(with) => {
                Arc::new(texts.map(|text| Some(self.regex.replace_all(text?, with))).collect::<StringArray>())
            }
        };
        Ok(ColumnarValue::Array(found))
    }
}
