//! Reads a filter in Hive's spelling.

use std::ops::Range;

use super::{
    Column, Literal, Operator, Predicate, Test, Value,
    token::{Token, point_at, tokenize},
};
use crate::{Error, HiveType, MAX_NESTING, Result, Schema, literal::parse_float};

const OPERATORS: [(&str, Operator); 8] = [
    ("=", Operator::Eq),
    ("==", Operator::Eq),
    ("<>", Operator::NotEq),
    ("!=", Operator::NotEq),
    ("<", Operator::Lt),
    ("<=", Operator::LtEq),
    (">", Operator::Gt),
    (">=", Operator::GtEq),
];

#[derive(Clone)]
enum Operand {
    Column(Column),
    Literal(Literal),
}

struct Parser<'a> {
    text: &'a str,
    schema: &'a Schema,
    tokens: Vec<(Token<'a>, Range<usize>)>,
    at: usize,
}

impl Predicate {
    /// Reads comparisons, `AND`, `OR`, `NOT`, `IN`, `BETWEEN`, `IS NULL` and `LIKE` over the columns of `schema`.
    ///
    /// ```
    /// # use hformat_core::{Schema, predicate::Predicate};
    /// let schema: Schema = "id BIGINT, buyer STRUCT<city:STRING>".parse()?;
    /// let filter = Predicate::parse("ID BETWEEN 10 AND 20 AND buyer.city LIKE 'Os%'", &schema)?;
    /// assert_eq!(filter.top_columns(), [0, 1]);
    /// # Ok::<(), hformat_core::Error>(())
    /// ```
    pub fn parse(text: &str, schema: &Schema) -> Result<Self> {
        let mut parser = Parser { text, schema, tokens: tokenize(text)?, at: 0 };
        let predicate = parser.any_of(0)?;
        match parser.peek() {
            Token::End => Ok(predicate),
            _ => Err(parser.expected("AND, OR or the end")),
        }
    }
}

fn compare(left: Operand, operator: Operator, right: Operand) -> Result<Predicate> {
    match (left, right) {
        (Operand::Column(column), Operand::Literal(literal)) => Predicate::compare(column, operator, &literal),
        (Operand::Literal(literal), Operand::Column(column)) => {
            Predicate::compare(column, operator.flipped(), &literal)
        }
        (Operand::Column(left), Operand::Column(right)) => Predicate::compare_columns(left, operator, right),
        (Operand::Literal(left), Operand::Literal(right)) => {
            let number = |literal: &Literal| match literal {
                Literal::Number(text) => parse_float(text.as_bytes()).map(Value::Float),
                _ => None,
            };
            let remedy = "put a column's name in backticks or leave it bare: quotes make a string";
            let (left, right) =
                number(&left).zip(number(&right)).ok_or_else(|| Error::usage("this compares no column", remedy))?;
            Ok(Predicate::Constant(Some(operator.accepts(left.cmp(&right)))))
        }
    }
}

fn is_null(operand: &Operand) -> Predicate {
    match operand {
        Operand::Column(column) => Predicate::test(column.clone(), Test::IsNull),
        Operand::Literal(literal) => Predicate::Constant(Some(*literal == Literal::Null)),
    }
}

/// `left <=> right`, which is never unknown.
fn same(left: Operand, right: Operand) -> Result<Predicate> {
    let (left_null, right_null) = (is_null(&left), is_null(&right));
    let equal = vec![!left_null.clone(), !right_null.clone(), compare(left, Operator::Eq, right)?];
    Ok(Predicate::Or(vec![Predicate::And(equal), Predicate::And(vec![left_null, right_null])]))
}

fn unhex(text: &str) -> Option<Vec<u8>> {
    (0..text.len()).step_by(2).map(|at| u8::from_str_radix(text.get(at..at + 2)?, 16).ok()).collect()
}

impl<'a> Parser<'a> {
    fn peek(&self) -> &Token<'a> {
        &self.tokens[self.at].0
    }

    /// Takes the next token if it is this keyword or symbol.
    fn take(&mut self, wanted: &str) -> bool {
        let found = matches!(self.peek(), Token::Word(it) | Token::Symbol(it) if it.eq_ignore_ascii_case(wanted));
        self.at += usize::from(found);
        found
    }

    fn expect(&mut self, wanted: &str) -> Result<()> {
        if self.take(wanted) { Ok(()) } else { Err(self.expected(wanted)) }
    }

    fn expected(&self, wanted: &str) -> Error {
        let span = self.tokens[self.at].1.clone();
        let found = if span.is_empty() { "the end".to_owned() } else { format!("`{}`", &self.text[span.clone()]) };
        let remedy = "write a condition like id >= 10 AND day = '2024-01-31'";
        point_at(Error::usage(format!("expected {wanted}, found {found}"), remedy), self.text, span)
    }

    /// Points a failure at the tokens from `start` to here.
    fn since<T>(&self, start: usize, result: Result<T>) -> Result<T> {
        result.map_err(|error| point_at(error, self.text, self.tokens[start].1.start..self.tokens[self.at - 1].1.end))
    }

    fn separated<T>(&mut self, separator: &str, mut item: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        let mut items = vec![item(self)?];
        while self.take(separator) {
            items.push(item(self)?);
        }
        Ok(items)
    }

    fn any_of(&mut self, depth: usize) -> Result<Predicate> {
        let join =
            |mut parts: Vec<Predicate>, many: fn(_) -> _| if parts.len() == 1 { parts.remove(0) } else { many(parts) };
        let all_of = |parser: &mut Self| Ok(join(parser.separated("AND", |it| it.term(depth))?, Predicate::And));
        Ok(join(self.separated("OR", all_of)?, Predicate::Or))
    }

    fn term(&mut self, depth: usize) -> Result<Predicate> {
        if depth > MAX_NESTING {
            let cause = format!("the filter is nested more than {MAX_NESTING} levels deep");
            return Err(Error::usage(cause, "join its parts with AND, OR or IN, without parentheses"));
        }
        if self.take("NOT") {
            return Ok(!self.term(depth + 1)?);
        }
        if !self.take("(") {
            return self.condition();
        }
        let inner = self.any_of(depth + 1)?;
        self.expect(")")?;
        Ok(inner)
    }

    fn condition(&mut self) -> Result<Predicate> {
        let start = self.at;
        let left = self.operand()?;
        if let Some((_, operator)) = OPERATORS.into_iter().find(|(symbol, _)| self.take(symbol)) {
            return self.compare_with_next(left, operator);
        }
        if self.take("<=>") {
            let right = self.operand()?;
            return self.since(start, same(left, right));
        }
        let is = self.take("IS");
        let negated = self.take("NOT");
        let predicate = match left {
            _ if is => match self.operand() {
                Ok(right @ Operand::Literal(Literal::Boolean(_))) => self.since(start, same(left, right))?,
                Ok(Operand::Literal(Literal::Null)) => is_null(&left),
                _ => return self.since(start, Err(Error::usage("IS tests only for NULL, TRUE or FALSE", "use ="))),
            },
            _ if self.take("BETWEEN") => {
                let low = self.compare_with_next(left.clone(), Operator::GtEq)?;
                self.expect("AND")?;
                Predicate::And(vec![low, self.compare_with_next(left, Operator::LtEq)?])
            }
            Operand::Column(column) if self.take("IN") => {
                self.expect("(")?;
                let first = self.at;
                let literals = self.separated(",", |it| it.literal()?.ok_or_else(|| it.expected("a value")))?;
                let predicate = self.since(first, Predicate::one_of(column, &literals))?;
                self.expect(")")?;
                predicate
            }
            Operand::Column(column) if self.take("LIKE") => match self.literal()? {
                Some(Literal::Text(pattern)) => self.since(start, Predicate::like(column, &pattern))?,
                _ => return self.since(start, Err(Error::usage("LIKE needs a pattern", "write it like 'abc%'"))),
            },
            Operand::Column(column) if !negated && column.ty == HiveType::Boolean => {
                Predicate::compare(column, Operator::Eq, &Literal::Boolean(true))?
            }
            Operand::Literal(Literal::Boolean(value)) if !negated => Predicate::Constant(Some(value)),
            Operand::Literal(Literal::Null) if !negated => Predicate::Constant(None),
            _ => return Err(self.expected("a comparison, IN, BETWEEN, IS or LIKE")),
        };
        Ok(if negated { !predicate } else { predicate })
    }

    fn compare_with_next(&mut self, left: Operand, operator: Operator) -> Result<Predicate> {
        let start = self.at;
        let right = self.operand()?;
        self.since(start, compare(left, operator, right))
    }

    fn operand(&mut self) -> Result<Operand> {
        let start = self.at;
        if let Some(literal) = self.literal()? {
            return Ok(Operand::Literal(literal));
        }
        let names = self.separated(".", |parser| {
            let name = match parser.peek() {
                Token::Word(name) => (*name).to_owned(),
                Token::Name(name) => name.clone(),
                _ => return Err(parser.expected("a column or a value")),
            };
            parser.at += 1;
            Ok(name)
        })?;
        if self.take("(") {
            return self.since(start, Err(Error::usage("a filter cannot call functions", "compare the column itself")));
        }
        self.since(start, Column::resolve(self.schema, &names).map(Operand::Column))
    }

    fn literal(&mut self) -> Result<Option<Literal>> {
        let is = |word: &str, keyword: &str| word.eq_ignore_ascii_case(keyword);
        let (literal, len) = match (self.peek(), self.tokens.get(self.at + 1).map(|(token, _)| token)) {
            (Token::Symbol(sign @ ("-" | "+")), Some(Token::Number(digits))) => {
                (Literal::Number(format!("{sign}{digits}")), 2)
            }
            (Token::Word(word), Some(Token::Text(text))) if is(word, "DATE") || is(word, "TIMESTAMP") => {
                (Literal::Text(text.clone()), 2)
            }
            (Token::Word("x" | "X"), Some(Token::Text(text))) => {
                (Literal::Binary(unhex(text).ok_or_else(|| self.expected("pairs of hex digits after X"))?), 2)
            }
            (Token::Number(digits), _) => (Literal::Number((*digits).to_owned()), 1),
            (Token::Text(text), _) => (Literal::Text(text.clone()), 1),
            (Token::Word(word), _) if is(word, "NULL") => (Literal::Null, 1),
            (Token::Word(word), _) if is(word, "TRUE") || is(word, "FALSE") => (Literal::Boolean(is(word, "TRUE")), 1),
            _ => return Ok(None),
        };
        self.at += len;
        Ok(Some(literal))
    }
}
