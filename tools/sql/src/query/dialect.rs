//! Where HiveQL's grammar differs from sqlparser's default.

use datafusion::sql::sqlparser::{
    ast::{BinaryOperator, Expr, Ident, ObjectName, UnaryOperator},
    dialect::{Dialect, Precedence},
    keywords::{self, Keyword},
    parser::{Parser, ParserError},
    tokenizer::Token,
};

/// Hive's functions whose names sqlparser takes for a syntax of their own.
const PLAIN_CALLS: [Keyword; 7] =
    [Keyword::ARRAY, Keyword::MAP, Keyword::STRUCT, Keyword::SUBSTR, Keyword::SUBSTRING, Keyword::FLOOR, Keyword::CEIL];

/// Other dialects' keywords, which are ordinary aliases in Hive.
const FREE_WORDS: [Keyword; 8] = [
    Keyword::TOP,
    Keyword::OUTPUT,
    Keyword::SETTINGS,
    Keyword::FORMAT,
    Keyword::SAMPLE,
    Keyword::OPEN,
    Keyword::RETURNING,
    Keyword::EXCLUDE,
];

#[derive(Debug)]
pub(super) struct HiveQl;

impl HiveQl {
    fn above(&self, level: Precedence, steps: u8) -> u8 {
        self.prec_value(level) + steps
    }
}

impl Dialect for HiveQl {
    // The tokens are not sqlparser's work, so these two are never asked.
    fn is_identifier_start(&self, character: char) -> bool {
        character.is_alphabetic()
    }

    fn is_identifier_part(&self, character: char) -> bool {
        character.is_alphanumeric()
    }

    fn supports_table_sample_before_alias(&self) -> bool {
        true
    }

    fn supports_group_by_expr(&self) -> bool {
        true
    }

    fn supports_group_by_with_modifier(&self) -> bool {
        true
    }

    fn supports_from_first_select(&self) -> bool {
        true
    }

    fn supports_limit_comma(&self) -> bool {
        true
    }

    fn supports_cross_join_constraint(&self) -> bool {
        true
    }

    fn is_table_alias(&self, word: &Keyword, _: &mut Parser) -> bool {
        FREE_WORDS.contains(word) || !keywords::RESERVED_FOR_TABLE_ALIAS.contains(word)
    }

    fn is_column_alias(&self, word: &Keyword, _: &mut Parser) -> bool {
        FREE_WORDS.contains(word) || !keywords::RESERVED_FOR_COLUMN_ALIAS.contains(word)
    }

    fn get_next_precedence(&self, parser: &Parser) -> Option<Result<u8, ParserError>> {
        match parser.peek_token_ref().token {
            Token::Caret => Some(Ok(self.above(Precedence::MulDivModOp, 1))),
            Token::StringConcat => Some(Ok(self.above(Precedence::Ampersand, 1))),
            _ => None,
        }
    }

    fn parse_prefix(&self, parser: &mut Parser) -> Option<Result<Expr, ParserError>> {
        let [first, second] = parser.peek_tokens_ref();
        let op = match &first.token {
            Token::Minus => UnaryOperator::Minus,
            Token::Tilde => UnaryOperator::BitwiseNot,
            Token::ExclamationMark => UnaryOperator::Not,
            Token::Word(word) if PLAIN_CALLS.contains(&word.keyword) && second.token == Token::LParen => {
                let name = ObjectName::from(vec![Ident::new(&word.value)]);
                parser.advance_token();
                return Some(parser.parse_function(name));
            }
            _ => return None,
        };
        parser.advance_token();
        let binding = if op == UnaryOperator::Not {
            self.above(Precedence::UnaryNot, 0)
        } else {
            self.above(Precedence::MulDivModOp, 2)
        };
        Some(parser.parse_subexpr(binding).map(|expr| Expr::UnaryOp { op, expr: expr.into() }))
    }

    fn parse_infix(&self, parser: &mut Parser, left: &Expr, precedence: u8) -> Option<Result<Expr, ParserError>> {
        let divide = |right: Expr| Expr::BinaryOp {
            left: left.clone().into(),
            op: BinaryOperator::MyIntegerDivide,
            right: right.into(),
        };
        parser.parse_keyword(Keyword::DIV).then(|| parser.parse_subexpr(precedence).map(divide))
    }
}
