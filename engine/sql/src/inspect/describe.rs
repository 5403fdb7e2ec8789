//! DESC, in Hive's three columns and under its labels.

use std::collections::BTreeMap;

use tenon_hiveql::{Describe, Detail, escaped};
use tenon_storage::{Column, Statistics, Value};

use super::declaration::{name_of, serde_class};
use super::size::{sizes, totals};
use crate::Result;
use crate::catalog::partition::{self, text_of};
use crate::catalog::{Entry, Kind};
use crate::ddl::{DatabaseDetails, existing};
use crate::diagnose::unknown;
use crate::external::ExternalTable;
use crate::query::LazyState;
use crate::session::{Context, Rows};

const HEADINGS: [&str; 3] = ["col_name", "data_type", "comment"];

pub fn describe(context: &Context, describe: &Describe) -> Result<Rows> {
    let table = context.catalog.get(&describe.table)?;
    let (definition, is_detailed) = (table.definition(), describe.detail != Detail::Plain);
    existing(&table, &describe.partition)?;
    let mut sheet = Sheet { table: &table, rows: Vec::new() };
    if let Some(name) = &describe.column {
        let known = Vec::from_iter(definition.all_columns().map(|column| &column.name));
        let at = definition.position(name).map_err(|_| unknown("column", name, &known))?;
        sheet.columns([definition.column(at)]);
        if is_detailed && table.details.kind == Kind::Stored {
            sheet.column_statistics(describe, at)?;
        }
        return Rows::of_text(HEADINGS, &sheet.rows);
    }

    if describe.detail == Detail::Formatted {
        sheet.column_headings();
        sheet.columns(&definition.columns);
    } else {
        sheet.columns(definition.all_columns());
    }
    if !definition.partition_columns.is_empty() {
        sheet.section("Partition Information");
        sheet.column_headings();
        sheet.columns(&definition.partition_columns);
    }
    if is_detailed {
        sheet.table_information(context, describe)?;
        sheet.storage_information();
    }
    Rows::of_text(HEADINGS, &sheet.rows)
}

struct Sheet<'a> {
    table: &'a Entry,
    rows: Vec<[String; 3]>,
}

impl Sheet<'_> {
    fn row(&mut self, cells: [&str; 3]) {
        self.rows.push(cells.map(String::from));
    }

    fn fact(&mut self, label: &str, value: impl ToString) {
        self.row([&format!("{label}:"), &value.to_string(), ""]);
    }

    fn section(&mut self, title: &str) {
        self.row(["", "", ""]);
        self.row([&format!("# {title}"), "", ""]);
    }

    fn column_headings(&mut self) {
        self.row(["# col_name", "data_type", "comment"]);
    }

    fn columns<'c>(&mut self, columns: impl IntoIterator<Item = &'c Column>) {
        let details = &self.table.details;
        for column in columns {
            let comment = details.column_comments.get(&column.id).map_or("", String::as_str);
            self.row([&column.name, &details.type_name(column), &escaped(comment)]);
        }
    }

    fn parameters(&mut self, label: &str, parameters: &BTreeMap<String, String>) {
        if !parameters.is_empty() {
            self.fact(label, "");
        }
        parameters.iter().for_each(|(key, value)| self.row(["", &escaped(key), &escaped(value)]));
    }

    fn table_information(&mut self, context: &Context, describe: &Describe) -> Result<()> {
        let (table, spec) = (self.table, &describe.partition);
        let (definition, details) = (table.definition(), &table.details);
        let subject = if spec.is_empty() { "Table" } else { "Partition" };
        self.section(&format!("Detailed {subject} Information"));
        self.fact("Database", &table.name.database);
        self.fact("Table", &table.name.table);
        let partition = match spec.is_empty() {
            true => Default::default(),
            false => partition::named(table, spec)?,
        };
        if !spec.is_empty() {
            self.fact("Partition", partition.name(&definition.partition_columns));
        }
        let (kind, location) = match &details.kind {
            Kind::View(_) => ("VIRTUAL_VIEW", None),
            Kind::Stored => ("MANAGED_TABLE", Some(table.snapshot.folder(&partition))),
            Kind::Folder(folder) => {
                let kind = if folder.is_external { "EXTERNAL_TABLE" } else { "MANAGED_TABLE" };
                (kind, ExternalTable::open(table, true)?.folders(&partition).into_iter().next())
            }
        };
        location.inspect(|path| self.fact("Location", path.components().as_path().display()));
        self.fact("Table Type", kind);
        if table.is_temporary {
            self.fact("Temporary", "Yes");
        }

        let mut parameters = definition.properties.clone();
        parameters.extend(details.comment.clone().map(|comment| ("comment".into(), comment)));
        if !table.is_view() {
            let sizes = sizes(context, table, spec, false)?;
            let mut totals = totals(&sizes);
            if spec.is_empty() && !definition.partition_columns.is_empty() {
                totals.push(("numPartitions", sizes.len() as u64));
            }
            parameters
                .extend(totals.into_iter().map(|(key, total)| (key.into(), total.to_string())));
        }
        self.parameters(&format!("{subject} Parameters"), &parameters);
        Ok(())
    }

    fn storage_information(&mut self) {
        let (definition, details) = (self.table.definition(), &self.table.details);
        let format = match &details.kind {
            Kind::View(view) => {
                self.section("View Information");
                return self.fact("Original Query", escaped(&view.text));
            }
            Kind::Stored => "Tenon's own, whatever STORED AS said; ROW FORMAT is for LOAD DATA",
            Kind::Folder(folder) => folder.format.keyword(),
        };
        self.section("Storage Information");
        self.fact("Format", format);
        serde_class(details.row_format).inspect(|class| self.fact("SerDe Library", class));
        let bucketing = definition.layout.bucketing.as_ref();
        self.fact("Num Buckets", bucketing.map_or(-1, |bucketing| i64::from(bucketing.count)));
        let hashed = bucketing.iter().flat_map(|bucketing| &bucketing.columns);
        let hashed = Vec::from_iter(hashed.map(|id| name_of(definition, *id)));
        self.fact("Bucket Columns", format!("[{}]", hashed.join(", ")));
        let sorted = definition.layout.order.iter().map(|key| {
            let (name, ascending) = (name_of(definition, key.column), u8::from(!key.descending));
            format!("Order(col:{name}, order:{ascending})")
        });
        self.fact("Sort Columns", format!("[{}]", Vec::from_iter(sorted).join(", ")));
        self.parameters("Storage Desc Params", &details.serde_properties);
    }

    /// What the files' footers say about one column.
    fn column_statistics(&mut self, describe: &Describe, at: usize) -> Result<()> {
        let mut scan = self.table.snapshot.scan().columns([at]);
        if !describe.partition.is_empty() {
            scan = scan.partition(partition::named(self.table, &describe.partition)?);
        }
        let Some((rows, statistics)) = scan.statistics()? else { return Ok(()) };
        let Statistics { nulls, min, max, exact, .. } = &statistics[0];
        let column = self.table.definition().column(at);
        for (label, bound) in [("min", min), ("max", max)] {
            let text = text_of(column, bound.as_ref().filter(|_| *exact).unwrap_or(&Value::Null))?;
            self.row([label, &escaped(&text.unwrap_or_default()), ""]);
        }
        self.row(["num_nulls", &nulls.to_string(), ""]);
        self.row(["num_rows", &rows.to_string(), ""]);
        Ok(())
    }
}

pub fn describe_database(context: &Context, name: &str, extended: bool) -> Result<Rows> {
    context.catalog.require_database(name)?;
    let warehouse = context.catalog.warehouse();
    let DatabaseDetails { comment, properties } = DatabaseDetails::read(warehouse, name)?;
    let location = warehouse.database_path(name)?.display().to_string();
    let pairs = Vec::from_iter(properties.iter().map(|(key, value)| format!("{key}={value}")));
    let shown = (extended && !pairs.is_empty()).then(|| format!("{{{}}}", pairs.join(", ")));
    let [comment, parameters] = [comment, shown].map(|text| escaped(&text.unwrap_or_default()));
    let row = [name.into(), comment, location, parameters];
    Rows::of_text(["db_name", "comment", "location", "parameters"], &[row])
}

pub fn describe_function(datafusion: &mut LazyState, name: &str) -> Result<Rows> {
    let known = datafusion.function_names();
    if !known.iter().any(|known| known == name) {
        return Err(unknown("function", name, &known));
    }
    let text = datafusion.function_summary(name);
    Rows::of_lines("tab_name", [text.unwrap_or_else(|| format!("{name} is a built-in function"))])
}
