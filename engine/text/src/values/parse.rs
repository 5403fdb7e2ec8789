//! Text to typed values: the one parser behind file readers, casts and partition values.

use std::sync::Arc;

use arrow::array::{
    ArrayRef, ArrowPrimitiveType, BinaryViewBuilder, BooleanArray, NullBufferBuilder,
    PrimitiveArray, StringViewBuilder,
};
use arrow::datatypes::{
    Date32Type, Decimal128Type, Float32Type, Float64Type, Int8Type, Int16Type, Int32Type,
    Int64Type, TimestampMicrosecondType,
};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use tenon_format::ColumnType;

use super::misfit::{Fit, Misfit, Problem};
use super::spelling::Spelling;
use super::{calendar, number};

/// Where text comes from, which decides what it may look like.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rules {
    /// A string in a query. Spaces around a value are dropped, and binary is the string's bytes.
    Cast,
    /// A field of Hive's delimited text. Binary is base64, and lenient results are exactly those
    /// of Hive's reader, which gives NULL for ` 1` and for a timestamp without a time.
    HiveText,
    /// A field of a CSV file, where people's spellings count too.
    Csv(Spelling),
}

/// Parses texts into an array of a column's type. `None` is NULL.
///
/// A value that would become NULL or be cut is an error, unless `lenient` asks for Hive's result.
/// Hive's explicit `CAST` is [`Rules::Cast`] with `lenient`.
pub fn parse<'a>(
    texts: impl Iterator<Item = Option<&'a str>>,
    column_type: ColumnType,
    rules: Rules,
    lenient: bool,
) -> Result<ArrayRef, Misfit> {
    let parser = Parser { column_type, rules, lenient };
    match column_type {
        ColumnType::Boolean => parser.booleans(texts),
        ColumnType::TinyInt => parser.primitives::<Int8Type>(texts, number::integer),
        ColumnType::SmallInt => parser.primitives::<Int16Type>(texts, number::integer),
        ColumnType::Int => parser.primitives::<Int32Type>(texts, number::integer),
        ColumnType::BigInt => parser.primitives::<Int64Type>(texts, number::integer),
        ColumnType::Float => parser.primitives::<Float32Type>(texts, number::float),
        ColumnType::Double => parser.primitives::<Float64Type>(texts, number::double),
        ColumnType::Decimal { precision, scale } => parser
            .primitives::<Decimal128Type>(texts, |text| number::decimal(text, precision, scale)),
        ColumnType::Date => parser.primitives::<Date32Type>(texts, calendar::date),
        ColumnType::Timestamp => parser.primitives::<TimestampMicrosecondType>(texts, |text| {
            let is_hives = || text.contains(' ') && text.matches(':').count() == 2;
            if lenient && rules == Rules::HiveText && !is_hives() {
                return Err(Problem::Malformed.into());
            }
            calendar::timestamp(text)
        }),
        ColumnType::String | ColumnType::Varchar(_) | ColumnType::Char(_) => parser.strings(texts),
        ColumnType::Binary => Ok(parser.binaries(texts)),
    }
}

/// Parses one value, such as a partition's, into an array of one row by [`Rules::Cast`].
pub fn parse_value(
    text: Option<&str>,
    column_type: ColumnType,
    lenient: bool,
) -> Result<ArrayRef, Misfit> {
    parse(std::iter::once(text), column_type, Rules::Cast, lenient)
}

/// Text as a column of this type holds it. Spaces past the length are no loss to CHAR.
#[inline]
pub(super) fn fit_text(text: &str, column_type: ColumnType) -> Fit<&str> {
    let cut = |text: &str, length: u32| {
        let length = length as usize;
        if text.len() <= length { None } else { text.char_indices().nth(length).map(|(at, _)| at) }
    };
    match column_type {
        ColumnType::Varchar(length) => {
            cut(text, length).map_or(Ok(text), |at| Err(Problem::TooLong.giving(&text[..at])))
        }
        ColumnType::Char(length) => {
            let text = text.trim_end_matches(' ');
            cut(text, length).map_or(Ok(text), |at| {
                Err(Problem::TooLong.giving(text[..at].trim_end_matches(' ')))
            })
        }
        _ => Ok(text),
    }
}

#[derive(Clone, Copy)]
struct Parser {
    column_type: ColumnType,
    rules: Rules,
    lenient: bool,
}

impl Parser {
    fn primitives<'a, T: ArrowPrimitiveType>(
        self,
        texts: impl Iterator<Item = Option<&'a str>>,
        read: impl Fn(&str) -> Fit<T::Native>,
    ) -> Result<ArrayRef, Misfit> {
        let (values, mut nulls) = self.values(texts, read)?;
        let array = PrimitiveArray::<T>::new(values.into(), nulls.finish());
        Ok(Arc::new(array.with_data_type(self.column_type.data_type())))
    }

    fn booleans<'a>(
        self,
        texts: impl Iterator<Item = Option<&'a str>>,
    ) -> Result<ArrayRef, Misfit> {
        let (values, mut nulls) = self.values(texts, |text| {
            let is = |word: &str| text.eq_ignore_ascii_case(word);
            match self.rules {
                _ if is("true") => Ok(true),
                _ if is("false") => Ok(false),
                Rules::Cast if is("1") || is("yes") || is("on") => Ok(true),
                Rules::Cast if is("0") || is("no") || is("off") => Ok(false),
                Rules::Cast => Err(Problem::Malformed.giving(!text.is_empty())),
                _ => Err(Problem::Malformed.into()),
            }
        })?;
        Ok(Arc::new(BooleanArray::new(values.into(), nulls.finish())))
    }

    fn values<'a, T: Default>(
        self,
        texts: impl Iterator<Item = Option<&'a str>>,
        read: impl Fn(&str) -> Fit<T>,
    ) -> Result<(Vec<T>, NullBufferBuilder), Misfit> {
        let mut values = Vec::with_capacity(texts.size_hint().0);
        let mut nulls = NullBufferBuilder::new(values.capacity());
        let plain_first = !matches!(self.rules, Rules::Csv(spelling) if spelling.overrides_plain(self.column_type));
        let mut scratch = String::new();
        texts.enumerate().try_for_each(|(row, text)| {
            let value = match text {
                None => None,
                Some(text) if plain_first && let Ok(value) = read(text) => Some(value),
                Some(text) => self.settle(self.reread(text, &read, &mut scratch), row, text)?,
            };
            nulls.append(value.is_some());
            values.push(value.unwrap_or_default());
            Ok(())
        })?;
        Ok((values, nulls))
    }

    /// The second try, for text that is not in its plainest form.
    #[cold]
    fn reread<T>(self, text: &str, read: &impl Fn(&str) -> Fit<T>, scratch: &mut String) -> Fit<T> {
        match self.rules {
            Rules::HiveText if self.lenient => read(text),
            Rules::HiveText | Rules::Cast => read(text.trim_ascii()),
            Rules::Csv(spelling) => {
                spelling.rewrite(text, self.column_type, scratch)?;
                read(scratch)
            }
        }
    }

    #[inline]
    fn settle<T>(self, fit: Fit<T>, row: usize, text: &str) -> Result<Option<T>, Misfit> {
        match fit {
            Ok(value) => Ok(Some(value)),
            Err(loss) if self.lenient => Ok(loss.in_hive),
            Err(loss) => Err(Misfit::new(row, text, self.column_type, loss.problem)),
        }
    }

    fn strings<'a>(self, texts: impl Iterator<Item = Option<&'a str>>) -> Result<ArrayRef, Misfit> {
        let mut strings = StringViewBuilder::with_capacity(texts.size_hint().0);
        for (row, text) in texts.enumerate() {
            strings.append_option(match text {
                Some(text) => self.settle(fit_text(text, self.column_type), row, text)?,
                None => None,
            });
        }
        Ok(Arc::new(strings.finish()))
    }

    /// In a file, what looks like base64 is decoded, as in Hive.
    fn binaries<'a>(self, texts: impl Iterator<Item = Option<&'a str>>) -> ArrayRef {
        let mut binaries = BinaryViewBuilder::with_capacity(texts.size_hint().0);
        let mut decoded = Vec::new();
        for text in texts {
            decoded.clear();
            let is_base64 = self.rules != Rules::Cast
                && text.is_some_and(|text| BASE64_STANDARD.decode_vec(text, &mut decoded).is_ok());
            binaries.append_option(if is_base64 {
                Some(&decoded[..])
            } else {
                text.map(str::as_bytes)
            });
        }
        Arc::new(binaries.finish())
    }
}
