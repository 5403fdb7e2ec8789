//! Partitions, and the folders that Hive would give them.

use std::fmt::Write;

use arrow::util::display::{ArrayFormatter, FormatOptions};
use tenon_format::{Column, ColumnType, Value};

use crate::Result;
use crate::error::invalid;

const FOLDER_BYTES_MAX: usize = 255;

/// A value for each partition column. A table with none has one partition, which is empty.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Partition(pub Vec<Value>);

impl Partition {
    /// What stands for NULL in a folder's name.
    pub const NULL_NAME: &str = "__HIVE_DEFAULT_PARTITION__";

    /// The partition's path within its table, such as `day=2024-01-31/city=Oslo`.
    /// No two partitions share one.
    pub fn name(&self, columns: &[Column]) -> String {
        let folder = |(column, value): (&Column, &Value)| {
            let text = match text(column.column_type, value) {
                None => Self::NULL_NAME.into(),
                Some(text) if text == Self::NULL_NAME => text.replacen('_', "%5F", 1),
                Some(text) => escape(&text),
            };
            format!("{}={text}", escape(&column.name.to_lowercase()))
        };
        columns.iter().zip(&self.0).map(folder).collect::<Vec<_>>().join("/")
    }

    /// Fails unless the values fit the columns, and their folders can be made.
    pub(crate) fn check(&self, columns: &[Column]) -> Result<()> {
        let fits = |(column, value): (&Column, &Value)| {
            Value::at(&Value::array(column.column_type, [value]), 0) == *value
        };
        if self.0.len() != columns.len() || !columns.iter().zip(&self.0).all(fits) {
            invalid!("a partition needs one value of the right type for each partition column");
        }
        let name = self.name(columns);
        if let Some(folder) = name.split('/').find(|folder| folder.len() > FOLDER_BYTES_MAX) {
            let start: String = folder.chars().take(40).collect();
            invalid!("the partition {start}... is too long: a folder's name holds 255 bytes");
        }
        Ok(())
    }
}

fn text(column_type: ColumnType, value: &Value) -> Option<String> {
    // The two zeros are one partition, so they share a folder. Adding zero turns -0.0 into 0.0.
    let float = value.as_float().map(|float| Value::Float(float + 0.0));
    let array = Value::array(column_type, [float.as_ref().unwrap_or(value)]);
    let options = FormatOptions::new().with_timestamp_format(Some("%Y-%m-%d %H:%M:%S%.f"));
    let formatter = ArrayFormatter::try_new(&array, &options).ok().filter(|_| !value.is_null())?;
    let text = formatter.value(0).to_string();
    let has_fraction = column_type == ColumnType::Timestamp && text.contains('.');
    Some(if has_fraction { text.trim_end_matches('0').into() } else { text })
}

fn escape(text: &str) -> String {
    let mut escaped = String::with_capacity(text.len());
    for character in text.chars() {
        if character.is_ascii_control() || "\"#%'*/:=?\\{[]^".contains(character) {
            write!(escaped, "%{:02X}", character as u32).expect("a string takes any text");
        } else {
            escaped.push(character);
        }
    }
    escaped
}
