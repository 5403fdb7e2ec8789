//! Column types, and the Arrow type that holds each.

use std::collections::HashMap;
use std::fmt;
use std::ops::RangeInclusive;
use std::str::FromStr;

use arrow_schema::{DataType, Field, TimeUnit};

use crate::Error;

/// The Arrow field metadata that tells VARCHAR and CHAR from STRING.
const TYPE_METADATA_KEY: &str = "tenon.type";

const DECIMAL_PRECISIONS: RangeInclusive<u8> = 1..=38;
const VARCHAR_LENGTHS: RangeInclusive<u32> = 1..=65_535;
const CHAR_LENGTHS: RangeInclusive<u32> = 1..=255;

/// The type of a column. Every type is nullable.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum ColumnType {
    /// True or false.
    Boolean,
    /// An 8-bit signed integer.
    TinyInt,
    /// A 16-bit signed integer.
    SmallInt,
    /// A 32-bit signed integer.
    Int,
    /// A 64-bit signed integer.
    BigInt,
    /// An IEEE 754 single.
    Float,
    /// An IEEE 754 double.
    Double,
    /// An exact number.
    Decimal {
        /// Digits in all, from 1 to 38.
        precision: u8,
        /// Digits after the point, at most `precision`.
        scale: u8,
    },
    /// UTF-8 text.
    String,
    /// UTF-8 text of at most this many characters.
    Varchar(u32),
    /// UTF-8 text of this many characters, held without its trailing spaces.
    Char(u32),
    /// Bytes.
    Binary,
    /// Days since 1970-01-01.
    Date,
    /// Microseconds since 1970-01-01 00:00:00, with no zone.
    Timestamp,
}

impl ColumnType {
    /// The types that take no parameters.
    const SIMPLE: [Self; 11] = [
        Self::Boolean,
        Self::TinyInt,
        Self::SmallInt,
        Self::Int,
        Self::BigInt,
        Self::Float,
        Self::Double,
        Self::String,
        Self::Binary,
        Self::Date,
        Self::Timestamp,
    ];

    /// The Arrow type of this column's arrays.
    pub fn data_type(self) -> DataType {
        match self {
            Self::Boolean => DataType::Boolean,
            Self::TinyInt => DataType::Int8,
            Self::SmallInt => DataType::Int16,
            Self::Int => DataType::Int32,
            Self::BigInt => DataType::Int64,
            Self::Float => DataType::Float32,
            Self::Double => DataType::Float64,
            Self::Decimal { precision, scale } => DataType::Decimal128(precision, scale as i8),
            Self::String | Self::Varchar(_) | Self::Char(_) => DataType::Utf8View,
            Self::Binary => DataType::BinaryView,
            Self::Date => DataType::Date32,
            Self::Timestamp => DataType::Timestamp(TimeUnit::Microsecond, None),
        }
    }

    /// A nullable Arrow field of this type, from which [`of_field`](Self::of_field) recovers it.
    pub fn field(self, name: impl Into<String>) -> Field {
        let field = Field::new(name, self.data_type(), true);
        match self {
            Self::Varchar(_) | Self::Char(_) => {
                field.with_metadata(HashMap::from([(TYPE_METADATA_KEY.into(), self.to_string())]))
            }
            _ => field,
        }
    }

    /// The type that can hold a field's values, if there is one.
    pub fn of_field(field: &Field) -> Option<Self> {
        let plain = Self::of_data_type(field.data_type())?;
        match field.metadata().get(TYPE_METADATA_KEY) {
            Some(declared) if plain == Self::String => declared.parse().ok(),
            _ => Some(plain),
        }
    }

    /// The type that can hold values of an Arrow type, perhaps after a cast, if there is one.
    pub fn of_data_type(data_type: &DataType) -> Option<Self> {
        use DataType as Arrow;
        Some(match data_type {
            Arrow::Boolean => Self::Boolean,
            Arrow::Int8 => Self::TinyInt,
            Arrow::Int16 | Arrow::UInt8 => Self::SmallInt,
            Arrow::Int32 | Arrow::UInt16 => Self::Int,
            Arrow::Int64 | Arrow::UInt32 | Arrow::UInt64 => Self::BigInt,
            Arrow::Float16 | Arrow::Float32 => Self::Float,
            Arrow::Float64 => Self::Double,
            Arrow::Decimal32(precision, scale)
            | Arrow::Decimal64(precision, scale)
            | Arrow::Decimal128(precision, scale)
            | Arrow::Decimal256(precision, scale) => {
                let (precision, scale) = (*precision, u8::try_from(*scale).ok()?);
                Self::Decimal { precision, scale }.checked().ok()?
            }
            Arrow::Utf8 | Arrow::LargeUtf8 | Arrow::Utf8View => Self::String,
            Arrow::Binary | Arrow::LargeBinary | Arrow::BinaryView | Arrow::FixedSizeBinary(_) => {
                Self::Binary
            }
            Arrow::Date32 | Arrow::Date64 => Self::Date,
            Arrow::Timestamp(..) => Self::Timestamp,
            Arrow::Dictionary(_, values) => Self::of_data_type(values)?,
            Arrow::RunEndEncoded(_, values) => Self::of_data_type(values.data_type())?,
            _ => return None,
        })
    }

    /// Whether values are UTF-8 text.
    pub fn is_text(self) -> bool {
        matches!(self, Self::String | Self::Varchar(_) | Self::Char(_))
    }

    /// Whether values are text or binary, and so vary in length.
    pub fn is_bytes(self) -> bool {
        self.is_text() || self == Self::Binary
    }

    /// This type, if its parameters are within Hive's limits.
    pub fn checked(self) -> Result<Self, Error> {
        let rule = match self {
            Self::Decimal { precision, scale }
                if !DECIMAL_PRECISIONS.contains(&precision) || scale > precision =>
            {
                "a precision from 1 to 38, and a scale no larger"
            }
            Self::Varchar(length) if !VARCHAR_LENGTHS.contains(&length) => {
                "a length from 1 to 65535"
            }
            Self::Char(length) if !CHAR_LENGTHS.contains(&length) => "a length from 1 to 255",
            _ => return Ok(self),
        };
        Err(Error::Invalid(format!("the type {self} needs {rule}")))
    }
}

/// Hive's spelling: `int`, `decimal(10,2)`, `varchar(20)`.
impl fmt::Display for ColumnType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Boolean => "boolean",
            Self::TinyInt => "tinyint",
            Self::SmallInt => "smallint",
            Self::Int => "int",
            Self::BigInt => "bigint",
            Self::Float => "float",
            Self::Double => "double",
            Self::String => "string",
            Self::Binary => "binary",
            Self::Date => "date",
            Self::Timestamp => "timestamp",
            Self::Decimal { precision, scale } => return write!(f, "decimal({precision},{scale})"),
            Self::Varchar(length) => return write!(f, "varchar({length})"),
            Self::Char(length) => return write!(f, "char({length})"),
        })
    }
}

/// Reads exactly what `Display` prints.
impl FromStr for ColumnType {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let parse = || match text.strip_suffix(')').and_then(|text| text.split_once('(')) {
            Some(("varchar", length)) => Some(Self::Varchar(length.parse().ok()?)),
            Some(("char", length)) => Some(Self::Char(length.parse().ok()?)),
            Some(("decimal", digits)) => {
                let (precision, scale) = digits.split_once(',')?;
                let (precision, scale) = (precision.parse().ok()?, scale.parse().ok()?);
                Some(Self::Decimal { precision, scale })
            }
            _ => Self::SIMPLE.into_iter().find(|simple| simple.to_string() == text),
        };
        parse().ok_or_else(|| Error::Unsupported(format!("the column type {text}")))?.checked()
    }
}
