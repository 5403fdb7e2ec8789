//! Where a write's rows go, and which of a query's columns fills which of a table's.

use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;

use arrow::datatypes::{Field, Schema, SchemaRef};
use tenon_hiveql::{DirectoryTarget, PartitionSpec, TableTarget, column_name};
use tenon_storage::{Column, Partition, Snapshot, Value, WriteMode};

use crate::Result;
use crate::catalog::partition::{self, list};
use crate::catalog::{Details, Entry, FolderFormat, Kind};
use crate::diagnose::unknown;
use crate::error::invalid;
use crate::external::ExternalTable;
use crate::files::{FileFormat, absolute_path, replaceable_files};
use crate::inspect::layout_clause;
use crate::query::Planner;
use crate::session::Context;
use crate::settings::{self, Settings};

/// A checked destination for rows. Making one writes nothing.
pub enum Target {
    Table(Box<TableWrite>),
    Directory(DirectoryWrite),
}

pub struct TableWrite {
    pub table: Entry,
    /// The table's files, unless it is in Tenon's format.
    pub external: Option<ExternalTable>,
    pub overwrite: bool,
    /// The partition values that the statement gives, as it spells them.
    pub partition: PartitionSpec,
    /// For each partition column, its value if the statement gives one.
    pub given: Vec<Option<Value>>,
    /// For each incoming column, the position of the table's column that it fills.
    pub filled: Vec<usize>,
    pub lenient: bool,
    /// The most partitions that the rows may name, and the setting that says so.
    pub partitions_max: Option<(u64, &'static str)>,
    /// Whether it is an error that the rows name no partition.
    pub needs_rows: bool,
}

pub struct DirectoryWrite {
    pub path: PathBuf,
    pub format: FileFormat,
    /// The columns of its files, once the query is known.
    pub schema: SchemaRef,
}

impl Target {
    /// The target of an INSERT, or `None` if IF NOT EXISTS leaves nothing to do.
    pub fn of_insert(planner: &Planner, target: tenon_hiveql::Target) -> Result<Option<Self>> {
        let context = planner.context;
        let target = match target {
            tenon_hiveql::Target::Table(target) => target,
            tenon_hiveql::Target::Directory(target) => {
                return Ok(Some(Self::Directory(DirectoryWrite::new(context, target)?)));
            }
        };
        let table = planner.entry(&context.catalog.qualify(&target.table))?.table_for("INSERT")?;
        let mut write =
            TableWrite::new(context, table, &target.static_partition, target.overwrite)?;
        write.check_partition_clause(&target)?;
        write.check_dynamic(context.settings)?;
        write.fill_only(&target.columns)?;
        if target.if_not_exists && write.static_partition().is_some_and(|only| write.has(&only)) {
            context.activity.notice(format!("{write} exists, so nothing was written"));
            return Ok(None);
        }
        Ok(Some(Self::Table(Box::new(write))))
    }

    /// The target of a CREATE TABLE AS, whose query has columns of these names.
    pub fn of_new_table(context: &Context, table: Entry, names: &[String]) -> Result<Self> {
        let mut write = TableWrite::new(context, table, &Vec::new(), false)?;
        write.fill_only(names)?;
        Ok(Self::Table(Box::new(write)))
    }

    /// The write, if it is to a table in Tenon's format.
    pub fn stored(&self) -> Option<&TableWrite> {
        match self {
            Self::Table(write) if write.external.is_none() => Some(write),
            _ => None,
        }
    }

    /// Whether rows are put in an order of the target's own.
    pub fn sorts_rows(&self) -> bool {
        matches!(self, Self::Table(write) if !write.table.definition().layout.order.is_empty())
    }

    /// Takes note of the columns that the rows will have, or refuses them.
    pub fn accept(&mut self, incoming: &Schema) -> Result<()> {
        match self {
            Self::Table(write) => write.check_width(incoming.fields().len()),
            Self::Directory(write) => write.accept(incoming),
        }
    }

    /// Whether one of two writes would replace what the other writes.
    pub fn clashes_with(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Table(one), Self::Table(other)) => {
                let apart = |(one, other): (&Option<Value>, &Option<Value>)| {
                    one.is_some() && other.is_some() && one != other
                };
                one.table.name == other.table.name
                    && (one.overwrite || other.overwrite)
                    && !one.given.iter().zip(&other.given).any(apart)
            }
            (Self::Directory(one), Self::Directory(other)) => one.path == other.path,
            _ => false,
        }
    }

    /// What EXPLAIN says about the write.
    pub fn explain(&self) -> String {
        let write = match self {
            Self::Table(write) => write,
            Self::Directory(write) => return format!("Overwrite folder {}", write.path.display()),
        };
        let verb = if write.overwrite { "Overwrite" } else { "Append to" };
        let layout = layout_clause(write.table.definition());
        let dynamic = write.dynamic_columns().next().is_some();
        let facts = [
            layout,
            dynamic.then(|| format!("dynamic partitions by {}", list(write.dynamic_columns()))),
        ];
        let facts: String = facts.iter().flatten().map(|fact| format!(", {fact}")).collect();
        format!("{verb} {write}{facts}")
    }
}

impl TableWrite {
    /// A write that fills every column but the partition columns which `partition` gives.
    pub fn new(
        context: &Context,
        table: Entry,
        partition: &PartitionSpec,
        overwrite: bool,
    ) -> Result<Self> {
        let (settings, definition) = (&context.settings, table.definition());
        let lenient = settings.is_on(&settings::LENIENT);
        let given = partition::given(&table, partition, lenient)?;
        let stored = definition.columns.len();
        let dynamic = (0..given.len()).filter(|at| given[*at].is_none()).map(|at| stored + at);
        let filled: Vec<_> = (0..stored).chain(dynamic).collect();
        let is_dynamic = filled.len() > stored;

        let buckets = definition.layout.bucketing.as_ref().map_or(1, |bucketing| bucketing.count);
        let limits = [
            (settings::PARTITIONS_MAX, 1),
            (settings::PARTITIONS_PER_NODE_MAX, 1),
            (settings::FILES_MAX, u64::from(buckets)),
        ];
        let limit = |(setting, each): (settings::Setting, u64)| {
            Some((settings.count(&setting)? / each, setting.name))
        };
        let external = match &table.details.kind {
            Kind::Folder(folder) => {
                if folder.is_external && !settings.is_on(&settings::INSERT_INTO_EXTERNAL) {
                    let name = &table.name;
                    invalid!("{name} is EXTERNAL, and hive.insert.into.external.tables is false");
                }
                context.catalog.refuse_inside_table(&folder.path)?;
                Some(ExternalTable::open(&table, lenient)?)
            }
            _ => None,
        };
        let write = Self {
            partitions_max: limits.into_iter().filter_map(limit).min(),
            needs_rows: is_dynamic && settings.is_on(&settings::REFUSE_EMPTY_PARTITION),
            table,
            external,
            overwrite,
            partition: partition.clone(),
            given,
            filled,
            lenient,
        };
        write.check_existing_rows()?;
        Ok(write)
    }

    /// The same write, to a draft of the table.
    pub fn to_draft(&self, snapshot: Snapshot) -> Self {
        Self {
            table: Entry { snapshot, ..self.table.clone() },
            external: None,
            partition: self.partition.clone(),
            given: self.given.clone(),
            filled: self.filled.clone(),
            ..*self
        }
    }

    /// What happens to the rows that the table has.
    pub fn mode(&self) -> WriteMode {
        match (self.overwrite, self.given.is_empty()) {
            (false, _) => WriteMode::Append,
            (true, true) => WriteMode::Overwrite,
            (true, false) => {
                WriteMode::OverwritePartitions(Vec::from_iter(self.static_partition()))
            }
        }
    }

    /// The one partition that is written, unless the rows choose theirs.
    pub fn static_partition(&self) -> Option<Partition> {
        self.given.iter().cloned().collect::<Option<_>>().map(Partition)
    }

    fn dynamic_columns(&self) -> impl Iterator<Item = &Column> {
        let columns = self.table.definition().partition_columns.iter().zip(&self.given);
        columns.filter(|(_, given)| given.is_none()).map(|(column, _)| column)
    }

    /// The table's column for each incoming one.
    pub fn filled_columns(&self) -> impl Iterator<Item = &Column> {
        self.filled.iter().map(|at| self.table.definition().column(*at))
    }

    /// The partitions that the write could touch, each with whether it has files.
    fn within_reach(&self) -> Vec<(&Partition, bool)> {
        let mut all: Vec<_> = match &self.external {
            Some(external) => {
                external.partitions().iter().map(|(p, held)| (p, !held.files.is_empty())).collect()
            }
            None => self.table.snapshot.partitions().map(|(p, f)| (p, !f.is_empty())).collect(),
        };
        all.retain(|(partition, _)| {
            let mut values = self.given.iter().zip(&partition.0);
            values.all(|(given, value)| given.as_ref().is_none_or(|given| given == value))
        });
        all
    }

    fn has(&self, partition: &Partition) -> bool {
        self.within_reach().iter().any(|(known, _)| *known == partition)
    }

    /// Refuses, before any work is done, what the files that are already there rule out.
    fn check_existing_rows(&self) -> Result<()> {
        let immutable = self.table.definition().properties.get("immutable");
        if immutable.is_some_and(|value| value.eq_ignore_ascii_case("true"))
            && !self.overwrite
            && self.within_reach().iter().any(|(_, has_files)| *has_files)
        {
            invalid!("{self} is immutable and has rows, so it can only be overwritten");
        }
        if let (true, Some(external), Some(partition)) =
            (self.overwrite, &self.external, self.static_partition())
        {
            for folder in external.folders(&partition) {
                replaceable_files(&folder)?;
            }
        }
        Ok(())
    }

    /// With no PARTITION clause every partition column is dynamic. A clause names them all.
    fn check_partition_clause(&self, target: &TableTarget) -> Result<()> {
        let named = &target.dynamic_partition;
        named.iter().try_for_each(|name| partition::position(&self.table, name).map(drop))?;
        let has_clause = !named.is_empty() || !target.static_partition.is_empty();
        if has_clause && !self.dynamic_columns().map(|column| &column.name).eq(named) {
            invalid!(
                "the PARTITION clause must name each partition column of {} once, and those with \
                 no value in this order: {}",
                self.table.name,
                list(&self.table.definition().partition_columns)
            );
        }
        if !self.given.is_sorted_by_key(Option::is_none) {
            invalid!(
                "a dynamic partition column cannot be the parent of a static one; {} is \
                 partitioned by {}",
                self.table.name,
                list(&self.table.definition().partition_columns)
            );
        }
        Ok(())
    }

    pub fn check_dynamic(&self, settings: &Settings) -> Result<()> {
        let Some(first) = self.dynamic_columns().next() else { return Ok(()) };
        let fix = format!("Write PARTITION ({} = ...), or SET", first.name);
        if !settings.is_on(&settings::DYNAMIC_PARTITIONS) {
            invalid!("dynamic partitions are turned off. {fix} hive.exec.dynamic.partition=true");
        }
        if settings.text(&settings::DYNAMIC_MODE) == "strict"
            && self.given.iter().all(Option::is_none)
        {
            invalid!(
                "dynamic partition strict mode needs at least one static partition column. \
                 {fix} hive.exec.dynamic.partition.mode=nonstrict"
            );
        }
        Ok(())
    }

    /// Applies a list of columns. Dynamic partition columns that it leaves out follow it.
    fn fill_only(&mut self, names: &[String]) -> Result<()> {
        if names.is_empty() {
            return Ok(());
        }
        let definition = self.table.definition();
        let known = Vec::from_iter(definition.all_columns().map(|column| &column.name));
        let mut listed = Vec::new();
        for name in names {
            let at = definition.position(name).map_err(|_| unknown("column", name, &known))?;
            if listed.contains(&at) || !self.filled.contains(&at) {
                invalid!("column {name} is given a value twice");
            }
            listed.push(at);
        }
        self.filled.retain(|at| *at >= definition.columns.len() && !listed.contains(at));
        self.filled.splice(..0, listed);
        Ok(())
    }

    pub fn check_width(&self, given: usize) -> Result<()> {
        let wanted = self.filled.len();
        if given == wanted {
            return Ok(());
        }
        let has_static = self.given.iter().any(Option::is_some);
        let hint = match (given > wanted, has_static, self.dynamic_columns().next()) {
            (true, true, _) => ". Leave out the columns that the PARTITION clause gives",
            (false, _, Some(_)) => ". Dynamic partition columns come last",
            _ => "",
        };
        let (name, columns) = (&self.table.name, list(self.filled_columns()));
        invalid!("the rows have {given} columns, but {name} takes {wanted}: {columns}{hint}")
    }
}

/// `table default.t`, or `partition day=1 of default.t`.
impl fmt::Display for TableWrite {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (name, columns) = (&self.table.name, &self.table.definition().partition_columns);
        match self.static_partition().filter(|_| !columns.is_empty()) {
            Some(partition) => write!(f, "partition {} of {name}", partition.name(columns)),
            None => write!(f, "table {name}"),
        }
    }
}

impl DirectoryWrite {
    fn new(context: &Context, target: DirectoryTarget) -> Result<Self> {
        let path = absolute_path(&target.path)?;
        context.catalog.refuse_inside_table(&path)?;
        replaceable_files(&path)?;
        let mut details = Details::default();
        details.set_row_format(&target.storage);
        let kind = target.storage.file_format.as_ref();
        let kind = kind.map_or(Ok(FolderFormat::Text), FolderFormat::of)?;
        let format = kind.for_writing(details.text_format(&Default::default())?)?;
        Ok(Self { path, format, schema: Arc::new(Schema::empty()) })
    }

    fn accept(&mut self, incoming: &Schema) -> Result<()> {
        let mut fields = Vec::<Field>::new();
        for field in incoming.fields() {
            let name = column_name(field.name());
            if self.format == FileFormat::Parquet && fields.iter().any(|seen| seen.name() == name) {
                invalid!("a Parquet file cannot have two columns named {name}; rename one with AS");
            }
            fields.push(field.as_ref().clone().with_name(name).with_nullable(true));
        }
        self.schema = Arc::new(Schema::new(fields));
        Ok(())
    }
}
