//! Types, in declarations and in casts.

use sqlparser::ast::{CharacterLength, DataType, ExactNumberInfo, Expr, TimezoneInfo};

use super::Parser;
use crate::tree::try_cast;
use crate::{ColumnType, Error, Result};

pub(super) const DECIMAL_DIGITS_MAX: u8 = 38;
const DECIMAL_DIGITS_DEFAULT: u8 = 10;
const VARCHAR_LENGTH_MAX: u32 = 65_535;
const CHAR_LENGTH_MAX: u32 = 255;

const SIMPLE_TYPES: [(&str, ColumnType); 14] = [
    ("STRING", ColumnType::String),
    ("INT", ColumnType::Int),
    ("INTEGER", ColumnType::Int),
    ("BIGINT", ColumnType::BigInt),
    ("SMALLINT", ColumnType::SmallInt),
    ("TINYINT", ColumnType::TinyInt),
    ("BOOLEAN", ColumnType::Boolean),
    ("FLOAT", ColumnType::Float),
    ("REAL", ColumnType::Float),
    ("DOUBLE PRECISION", ColumnType::Double),
    ("DOUBLE", ColumnType::Double),
    ("BINARY", ColumnType::Binary),
    ("DATE", ColumnType::Date),
    ("TIMESTAMP", ColumnType::Timestamp),
];

const UNSUPPORTED_TYPES: [(&str, &str); 7] = [
    ("ARRAY", "nested types are not stored; keep the items in a STRING and use split()"),
    ("MAP", "nested types are not stored; keep JSON in a STRING and use get_json_object()"),
    ("STRUCT", "nested types are not stored; give each field a column of its own"),
    ("UNIONTYPE", "nested types are not stored; give each choice a column of its own"),
    ("TIMESTAMP WITH", "a TIMESTAMP has no time zone"),
    ("DATETIME", "write TIMESTAMP"),
    ("LONG", "write BIGINT"),
];

impl Parser<'_> {
    pub(super) fn column_type(&mut self) -> Result<ColumnType> {
        self.refuse(&UNSUPPORTED_TYPES)?;
        if let Some(simple) = self.choose(&SIMPLE_TYPES) {
            Ok(simple)
        } else if self.eat_any(&["DECIMAL", "NUMERIC", "DEC"]) {
            self.decimal_type()
        } else if self.eat("VARCHAR") {
            self.text_length(VARCHAR_LENGTH_MAX).map(ColumnType::Varchar)
        } else if self.eat("CHAR") {
            self.text_length(CHAR_LENGTH_MAX).map(ColumnType::Char)
        } else {
            Err(self.expected("a type such as INT or STRING"))
        }
    }

    fn decimal_type(&mut self) -> Result<ColumnType> {
        let start = self.position - 1;
        if !self.eat("(") {
            return Ok(ColumnType::Decimal(DECIMAL_DIGITS_DEFAULT, 0));
        }
        let precision: u64 = self.number("a precision")?;
        let scale: u64 = self.after(",", |parser| parser.number("a scale"))?.unwrap_or(0);
        self.expect(")")?;
        if !(1..=DECIMAL_DIGITS_MAX.into()).contains(&precision) || scale > precision {
            let message = format!(
                "DECIMAL needs a precision from 1 to {DECIMAL_DIGITS_MAX}, and a scale no larger"
            );
            return Err(Error::new(message, self.since(start)));
        }
        Ok(ColumnType::Decimal(precision as u8, scale as u8))
    }

    fn text_length(&mut self, max: u32) -> Result<u32> {
        let (start, name) = (self.position - 1, self.previous().text.to_uppercase());
        let length = self.at("(").then(|| self.parenthesized(|parser| parser.number("a length")));
        length.transpose()?.filter(|length| (1..=max).contains(length)).ok_or_else(|| {
            Error::new(format!("{name} needs a length from 1 to {max}"), self.since(start))
                .with_hint(format!("write {name}(20), or STRING for text of any length"))
        })
    }

    /// Reads a type and casts to it, giving NULL for a value that does not convert.
    pub(super) fn cast_to_type(&mut self, value: Box<Expr>) -> Result<Box<Expr>> {
        let is_plain_text = self.peek().is_any(&["VARCHAR", "TEXT"]) && !self.ahead(1).is("(");
        self.position += usize::from(is_plain_text);
        let target = if is_plain_text { ColumnType::String } else { self.column_type()? };
        Ok(try_cast(value, data_type(target)))
    }
}

/// The type that a call such as `int(x)` casts to.
pub(super) fn cast_by_function(name: &str) -> Option<DataType> {
    let named = SIMPLE_TYPES.iter().find(|(keyword, _)| keyword.eq_ignore_ascii_case(name));
    named.map(|(_, column_type)| data_type(*column_type))
}

pub(super) fn data_type(column_type: ColumnType) -> DataType {
    let characters =
        |length: u32| Some(CharacterLength::IntegerLength { length: length.into(), unit: None });
    match column_type {
        ColumnType::Boolean => DataType::Boolean,
        ColumnType::TinyInt => DataType::TinyInt(None),
        ColumnType::SmallInt => DataType::SmallInt(None),
        ColumnType::Int => DataType::Int(None),
        ColumnType::BigInt => DataType::BigInt(None),
        ColumnType::Float => DataType::Float(ExactNumberInfo::None),
        ColumnType::Double => DataType::Double(ExactNumberInfo::None),
        ColumnType::Decimal(precision, scale) => {
            DataType::Decimal(ExactNumberInfo::PrecisionAndScale(precision.into(), scale.into()))
        }
        ColumnType::String => DataType::String(None),
        ColumnType::Varchar(length) => DataType::Varchar(characters(length)),
        ColumnType::Char(length) => DataType::Char(characters(length)),
        ColumnType::Binary => DataType::Binary(None),
        ColumnType::Date => DataType::Date,
        ColumnType::Timestamp => DataType::Timestamp(None, TimezoneInfo::None),
    }
}
