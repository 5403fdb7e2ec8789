//! The statement that would create a table again: SHOW CREATE TABLE.

use std::collections::BTreeMap;

use tenon_hiveql::{backticked, quoted};
use tenon_storage::{Column, TableDefinition, TableName};

use crate::catalog::{Entry, Kind};
use crate::files::RowFormat;

pub fn create_statement(table: &Entry) -> String {
    let (definition, details) = (table.definition(), &table.details);
    let name = match table.name.database.as_str() {
        TableName::DEFAULT_DATABASE => backticked(&table.name.table),
        database => format!("{}.{}", backticked(database), backticked(&table.name.table)),
    };
    let columns = |columns: &[Column]| {
        listed(columns.iter().map(|column| {
            let of =
                if table.is_view() { String::new() } else { format!(" {}", column.column_type) };
            let comment = details.column_comments.get(&column.id);
            let comment = comment.map(|text| format!(" COMMENT {}", quoted(text)));
            format!("{}{of}{}", backticked(&column.name), comment.unwrap_or_default())
        }))
    };
    let (kind, folder, query) = match &details.kind {
        Kind::Stored => ("TABLE", None, None),
        Kind::Folder(folder) if folder.is_external => ("EXTERNAL TABLE", Some(folder), None),
        Kind::Folder(folder) => ("TABLE", Some(folder), None),
        Kind::View(view) => ("VIEW", None, Some(format!("AS {}", view.text))),
    };
    let temporary = if table.is_temporary { "TEMPORARY " } else { "" };
    let partitions = Some(&definition.partition_columns).filter(|columns| !columns.is_empty());
    let clauses = [
        Some(format!("CREATE {temporary}{kind} {name}{}", columns(&definition.columns))),
        details.comment.as_ref().map(|text| format!("COMMENT {}", quoted(text))),
        partitions.map(|partitions| format!("PARTITIONED BY {}", columns(partitions))),
        layout_clause(definition).filter(|_| definition.layout.bucketing.is_some()),
        serde_class(details.row_format).map(|class| format!("ROW FORMAT SERDE {}", quoted(class))),
        properties("WITH SERDEPROPERTIES", &details.serde_properties),
        folder.map(|folder| format!("STORED AS {}", folder.format.keyword())),
        folder.map(|folder| format!("LOCATION {}", quoted(&folder.path.to_string_lossy()))),
        properties("TBLPROPERTIES", &definition.properties),
        query,
    ];
    Vec::from_iter(clauses.into_iter().flatten()).join("\n")
}

/// `CLUSTERED BY (...) SORTED BY (...) INTO n BUCKETS`, or as much of it as applies.
pub fn layout_clause(definition: &TableDefinition) -> Option<String> {
    let layout = &definition.layout;
    let name = |id: &u32| backticked(name_of(definition, *id));
    let direction = |descending| if descending { "DESC" } else { "ASC" };
    let sorted = layout
        .order
        .iter()
        .map(|key| format!("{} {}", name(&key.column), direction(key.descending)));
    let sorted = Vec::from_iter(sorted).join(", ");
    let bucketing = layout.bucketing.as_ref();
    let hashed = bucketing.map(|bucketing| Vec::from_iter(bucketing.columns.iter().map(name)));
    let clauses = [
        hashed.map(|names| format!("CLUSTERED BY ({})", names.join(", "))),
        (!sorted.is_empty()).then(|| format!("SORTED BY ({sorted})")),
        bucketing.map(|bucketing| format!("INTO {} BUCKETS", bucketing.count)),
    ];
    Some(Vec::from_iter(clauses.into_iter().flatten()).join(" ")).filter(|text| !text.is_empty())
}

/// The name of the stored column that a layout refers to.
pub fn name_of(definition: &TableDefinition, id: u32) -> &str {
    definition.position_of_id(id).map_or("", |at| &definition.columns[at].name)
}

pub fn serde_class(row_format: RowFormat) -> Option<&'static str> {
    match row_format {
        RowFormat::Undeclared => None,
        RowFormat::Delimited => Some("org.apache.hadoop.hive.serde2.lazy.LazySimpleSerDe"),
        RowFormat::Csv => Some("org.apache.hadoop.hive.serde2.OpenCSVSerde"),
        RowFormat::Json => Some("org.apache.hadoop.hive.serde2.JsonSerDe"),
    }
}

fn properties(keyword: &str, properties: &BTreeMap<String, String>) -> Option<String> {
    let pairs = properties.iter().map(|(key, value)| format!("{}={}", quoted(key), quoted(value)));
    (!properties.is_empty()).then(|| format!("{keyword} {}", listed(pairs)))
}

fn listed(items: impl Iterator<Item = String>) -> String {
    format!("(\n  {})", Vec::from_iter(items).join(",\n  "))
}
