//! Values that take the place of `?` and `:name`.
//!
//! Each becomes a literal, after variables are substituted and before the grammar sees the text. So
//! a parameter can stand wherever a literal can, also in LIMIT, PARTITION, a path or a view.

use std::collections::HashMap;
use std::ops::Range;

use crate::lexer::{self, Kind, Token};
use crate::variables::Expanded;
use crate::{Error, Result, parser, quoted};

/// The values of a statement's placeholders.
#[derive(Clone, Debug, PartialEq)]
pub enum Parameters {
    /// One for each `?`, in order.
    Positional(Vec<Parameter>),
    /// One for each `:name`, and perhaps more.
    Named(HashMap<String, Parameter>),
}

/// The value of a placeholder. Whatever text it holds is data, and is never read as HiveQL.
#[derive(Clone, Debug, PartialEq)]
pub enum Parameter {
    /// `NULL`.
    Null,
    /// A `BOOLEAN`.
    Boolean(bool),
    /// An `INT`, or a `BIGINT` if it needs to be.
    Integer(i64),
    /// A `DOUBLE`.
    Double(f64),
    /// A `DECIMAL` of just these digits, such as `-1.50` or `1E+3`.
    Decimal(String),
    /// A `STRING`.
    Text(String),
    /// A `BINARY`.
    Binary(Vec<u8>),
    /// A `DATE`, such as `2024-01-31`.
    Date(String),
    /// A `TIMESTAMP`, such as `2024-01-31 23:59:00.5`.
    Timestamp(String),
    /// Values in parentheses, for `IN ?` or `VALUES ?`.
    List(Vec<Parameter>),
}

impl Parameters {
    /// Whether there are no values.
    pub fn is_empty(&self) -> bool {
        match self {
            Self::Positional(values) => values.is_empty(),
            Self::Named(values) => values.is_empty(),
        }
    }

    /// The statement with a literal for each placeholder.
    pub(crate) fn bind<'a>(&self, source: Expanded<'a>) -> Result<Expanded<'a>> {
        let literals = self.literals(&source.text).map_err(|error| source.locate(error))?;
        Ok(source.replace(literals))
    }

    fn literals(&self, text: &str) -> Result<Vec<(Range<usize>, String)>> {
        match (parser::is_raw(text), self.is_empty()) {
            (true, false) => return Err(Error::new("this command takes no parameters", 0..0)),
            (is_raw, true) if is_raw || !text.contains(['?', ':']) => return Ok(vec![]),
            _ => {}
        }
        let tokens = lexer::tokens(text)?;
        let placed = match self {
            Self::Positional(values) => by_position(&tokens, values)?,
            Self::Named(values) => by_name(&tokens, values)?,
        };
        let spell = |(range, value): (Range<usize>, &Parameter)| match value.literal() {
            // The spaces keep a literal apart from its neighbours, as a minus from a minus.
            Ok(literal) => Ok((range, format!(" {literal} "))),
            Err(problem) => Err(Error::new(problem, range)),
        };
        placed.into_iter().map(spell).collect()
    }
}

type Placed<'a> = Vec<(Range<usize>, &'a Parameter)>;

fn by_position<'a>(tokens: &[Token], values: &'a [Parameter]) -> Result<Placed<'a>> {
    let marks = Vec::from_iter(tokens.iter().filter(|token| token.is("?")).map(Token::range));
    if marks.len() == values.len() {
        return Ok(marks.into_iter().zip(values).collect());
    }
    let (wanted, given) = (marks.len(), values.len());
    let message = format!("placeholders in the statement: {wanted}; parameters given: {given}");
    Err(Error::new(message, marks.get(given).cloned().unwrap_or(0..0))
        .with_hint("give one value for each ?, and write no quotes around a ?"))
}

fn by_name<'a>(tokens: &[Token], values: &'a HashMap<String, Parameter>) -> Result<Placed<'a>> {
    let mut placed = vec![];
    for pair in tokens.windows(2) {
        let (mark, name) = (pair[0], pair[1]);
        if mark.is("?") {
            return Err(Error::new("the parameters have names, and ? has none", mark.range())
                .with_hint("write :name, or give the values as a list"));
        }
        if mark.is(":") && name.kind == Kind::Word && mark.range().end == name.start {
            let range = mark.start..name.range().end;
            let Some(value) = values.get(name.text) else {
                return Err(Error::new(format!("no parameter is named {}", name.text), range));
            };
            placed.push((range, value));
        }
    }
    Ok(placed)
}

impl Parameter {
    fn literal(&self) -> std::result::Result<String, String> {
        Ok(match self {
            Self::Null => "NULL".into(),
            Self::Boolean(value) => value.to_string(),
            Self::Integer(value) => value.to_string(),
            // With an exponent, a number is never taken for an integer or a decimal.
            Self::Double(value) if value.is_finite() => format!("{value:e}"),
            Self::Double(value) => {
                format!("CAST('{}' AS DOUBLE)", value.to_string().replace("inf", "Infinity"))
            }
            Self::Decimal(digits) if is_number(digits) => format!("{digits}BD"),
            Self::Decimal(other) => return Err(format!("{} is no DECIMAL", quoted(other))),
            Self::Text(text) => quoted(text),
            Self::Binary(bytes) => {
                format!("X'{}'", String::from_iter(bytes.iter().map(|byte| format!("{byte:02x}"))))
            }
            Self::Date(text) => format!("DATE {}", quoted(text)),
            Self::Timestamp(text) => format!("TIMESTAMP {}", quoted(text)),
            Self::List(values) if values.is_empty() => {
                return Err("this parameter is an empty list, which HiveQL cannot express".into());
            }
            Self::List(values) => {
                let literals: std::result::Result<Vec<_>, _> =
                    values.iter().map(Self::literal).collect();
                format!("({})", literals?.join(", "))
            }
        })
    }
}

/// Whether text is one number with no suffix, after any minus sign.
fn is_number(text: &str) -> bool {
    let unsigned = text.strip_prefix('-').unwrap_or(text);
    let is_digit = |character: char| character.is_ascii_digit();
    unsigned.starts_with(is_digit) && unsigned.ends_with(is_digit) && text.parse::<f64>().is_ok()
}
