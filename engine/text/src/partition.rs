//! Hive's `col=value` folder names.

use std::path::Path;

/// Hive's spelling of NULL in a folder name.
const NULL_VALUE: &str = "__HIVE_DEFAULT_PARTITION__";

/// A partition column's name, in lower case, and its value as text. `None` is NULL.
pub type PartitionValue = (String, Option<String>);

/// The value that a folder's name gives, if it has the form `col=value`.
pub fn parse_folder(name: &str) -> Option<PartitionValue> {
    let (column, value) = name.split_once('=').filter(|(column, _)| !column.is_empty())?;
    Some((unescape(column).to_lowercase(), (value != NULL_VALUE).then(|| unescape(value))))
}

/// What the `col=value` components of a folder's path say, outermost first.
pub fn folder_values(folder: &Path) -> Vec<PartitionValue> {
    folder.iter().filter_map(|name| parse_folder(&name.to_string_lossy())).collect()
}

/// Arrow and DuckDB also escape the bytes of other characters. Escapes that are not UTF-8 stay.
fn unescape(text: &str) -> String {
    let hex = |digit: &u8| char::from(*digit).to_digit(16);
    let (mut bytes, mut rest) = (Vec::new(), text.as_bytes());
    while let Some((&byte, after)) = rest.split_first() {
        rest = after;
        match after {
            [high, low, after @ ..]
                if byte == b'%'
                    && let Some((high, low)) = hex(high).zip(hex(low)) =>
            {
                bytes.push((high * 16 + low) as u8);
                rest = after;
            }
            _ => bytes.push(byte),
        }
    }
    String::from_utf8(bytes).unwrap_or_else(|_| text.to_owned())
}
