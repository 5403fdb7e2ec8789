//! Hive's names for Arrow's types.

use std::sync::LazyLock;

use regex::{Captures, Regex};

/// An Arrow type's name, with the parameters or the literal that may follow it.
static ARROW_TYPE: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r#"(?x)
        \b(Utf8View|LargeUtf8|Utf8|BinaryView|LargeBinary|U?Int(?:8|16|32|64)|Float(?:16|32|64)
           |Date(?:32|64)|Decimal(?:32|64|128|256)|Boolean|Timestamp|(?:Large|FixedSize)?List)\b
        (?:\(("[^"]*"|[^()]*)\))?"#;
    Regex::new(pattern).expect("the pattern is valid")
});

/// Replaces the names of Arrow's types in a message by Hive's.
pub fn with_hive_types(message: &str) -> String {
    let reworded = ARROW_TYPE.replace_all(message, |found: &Captures| {
        match (hive_type_name(&found[1]), found.get(2).map(|within| within.as_str())) {
            ("ARRAY", Some(element)) => format!("ARRAY<{}>", with_hive_types(element)),
            ("DECIMAL", Some(digits)) => format!("DECIMAL({digits})"),
            (name @ "TIMESTAMP", _) | (name, None) => name.to_owned(),
            (_, Some(literal)) => literal.to_owned(),
        }
    });
    reworded.into_owned()
}

fn hive_type_name(arrow_name: &str) -> &'static str {
    match arrow_name {
        "Boolean" => "BOOLEAN",
        "Int8" => "TINYINT",
        "Int16" | "UInt8" => "SMALLINT",
        "Int32" | "UInt16" => "INT",
        "Int64" | "UInt32" | "UInt64" => "BIGINT",
        "Float16" | "Float32" => "FLOAT",
        "Float64" => "DOUBLE",
        "Date32" | "Date64" => "DATE",
        "Timestamp" => "TIMESTAMP",
        "BinaryView" | "LargeBinary" => "BINARY",
        name if name.starts_with("Decimal") => "DECIMAL",
        name if name.ends_with("List") => "ARRAY",
        _ => "STRING",
    }
}
