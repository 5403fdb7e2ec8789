//! Tables as plain lists of rows, and the checks that hold a real table to one.

use std::cmp::Ordering;
use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use tenon_storage::disk::Disk;
use tenon_storage::{
    Arrangement, BoxStream, Buckets, ColumnType, Engine, OrderedBy, Partition, Result, Scan,
    Snapshot, Source, Table, TableDefinition, TableName, TableWriter, Value, Warehouse, WriteMode,
    WriteSummary, bucket_of, hash_rows,
};

pub type Row = Vec<Value>;

/// `(id INT, name STRING)`, in four buckets sorted by id, partitioned by `(day INT)`.
pub fn events() -> TableDefinition {
    let table = TableDefinition::new([("id", ColumnType::Int), ("name", ColumnType::String)]);
    let table = table.partitioned_by("day", ColumnType::Int).clustered_by(&["id"], 4).unwrap();
    table.sorted_by(&["id"]).unwrap()
}

/// Rows of [`events`] with these ids, on one day.
pub fn event_rows(ids: impl IntoIterator<Item = i128>, day: i128) -> Vec<Row> {
    let name = |id: i128| format!("{:x} is event {id}", (id as u64).wrapping_mul(0x9e37_79b9_7f4a));
    ids.into_iter().map(|id| vec![Value::Int(id), name(id)[..].into(), Value::Int(day)]).collect()
}

/// The rows, with NULL in the column that a table of [`events`] may have gained.
pub fn widened(mut rows: Vec<Row>, table: &Snapshot) -> Vec<Row> {
    let narrow = rows.iter_mut().filter(|row| row.len() < table.schema().fields().len());
    narrow.for_each(|row| row.insert(2, Value::Null));
    rows
}

pub fn to_batch(schema: &SchemaRef, rows: &[Row]) -> RecordBatch {
    let array = |at: usize| {
        let of = ColumnType::of_field(schema.field(at)).unwrap();
        Value::array(of, rows.iter().map(|row| &row[at]))
    };
    RecordBatch::try_new(schema.clone(), (0..schema.fields().len()).map(array).collect()).unwrap()
}

pub fn to_rows(batch: &RecordBatch) -> Vec<Row> {
    let row = |row| batch.columns().iter().map(|column| Value::at(column, row)).collect();
    (0..batch.num_rows()).map(row).collect()
}

/// A writer that has taken the rows, a few at a time, and has not committed.
pub fn begin(table: &Table, mode: WriteMode, rows: &[Row]) -> Result<TableWriter> {
    let snapshot = table.snapshot()?;
    let writer = snapshot.writer(mode)?;
    rows.chunks(23).try_for_each(|rows| writer.write(&to_batch(&snapshot.schema(), rows)))?;
    Ok(writer)
}

pub fn append(table: &Table, rows: &[Row]) -> WriteSummary {
    begin(table, WriteMode::Append, rows).unwrap().commit().unwrap()
}

pub fn read_source(source: &Source, engine: &Engine) -> Result<Vec<Row>> {
    let batches = source.batches(engine).collect::<Result<Vec<_>>>()?;
    Ok(batches.iter().flat_map(to_rows).collect())
}

pub fn read_scan(scan: &Scan, engine: &Engine) -> Vec<Row> {
    read_source(&scan.source().unwrap(), engine).unwrap()
}

pub fn read_table(table: &Table) -> Result<Vec<Row>> {
    read_source(&table.snapshot()?.scan().source()?, table.engine())
}

pub fn read_stream(mut stream: BoxStream, schema: &SchemaRef, engine: &Engine) -> Vec<Row> {
    let mut worker = engine.worker();
    let chunks = std::iter::from_fn(|| stream.next(&mut worker).unwrap());
    chunks.flat_map(|chunk| to_rows(&chunk.to_batch(schema).unwrap())).collect()
}

/// Rows in a fixed order, with the signs of their zeros, which `Value` does not compare.
pub fn as_bag(rows: &[Row]) -> Vec<(&Row, Vec<bool>)> {
    let is_negative_zero = |v: &Value| v.as_float().map(f64::to_bits) == Some((-0f64).to_bits());
    let mut bag: Vec<_> =
        rows.iter().map(|row| (row, row.iter().map(is_negative_zero).collect())).collect();
    bag.sort();
    bag
}

#[track_caller]
pub fn assert_same_rows(found: &[Row], expected: &[Row]) {
    let (found, expected) = (as_bag(found), as_bag(expected));
    assert_eq!(found.len(), expected.len(), "the number of rows");
    assert_eq!(found.iter().zip(&expected).find(|(a, b)| a != b), None);
}

pub fn compare(a: &Row, b: &Row, order: &[OrderedBy]) -> Ordering {
    let by = |key: &OrderedBy| {
        let ascending = a[key.columns[0]].cmp(&b[key.columns[0]]);
        if key.descending { ascending.reverse() } else { ascending }
    };
    order.iter().map(by).fold(Ordering::Equal, Ordering::then)
}

#[track_caller]
pub fn assert_sorted(rows: &[Row], order: &[OrderedBy]) {
    assert_eq!(rows.windows(2).find(|pair| compare(&pair[0], &pair[1], order).is_gt()), None);
}

pub fn bucket_of_row(row: &Row, buckets: &Buckets) -> u32 {
    let add = |hash: i32, (holders, of): (&Vec<usize>, &ColumnType)| {
        let value = Value::array(*of, [&row[holders[0]]]);
        hash.wrapping_mul(31)
            .wrapping_add(hash_rows(buckets.version, &[(*of, &*value)], 1).unwrap()[0])
    };
    bucket_of(buckets.columns.iter().zip(&buckets.types).fold(0, add), buckets.count)
}

#[track_caller]
pub fn assert_arranged(rows: &[Row], arrangement: &Arrangement, bucket: u32) {
    assert_sorted(rows, &arrangement.order);
    if let Some(buckets) = &arrangement.buckets {
        assert_eq!(rows.iter().find(|row| bucket_of_row(row, buckets) != bucket), None);
    }
}

/// Checks a table's rows by a scan, and each file's order and bucket without one.
#[track_caller]
pub fn assert_holds(table: &Table, expected: &[Row]) {
    assert_same_rows(&read_table(table).unwrap(), expected);
    let snapshot = table.snapshot().unwrap();
    assert_eq!(snapshot.rows(), expected.len() as u64);
    assert_eq!(faults(&snapshot), [""; 0]);
    for (partition, files) in snapshot.partitions() {
        for file in files {
            let bytes = table.engine().disk().read(&snapshot.folder(partition).join(file.name()));
            let batches = tenon_format::decode_file(bytes.unwrap().into()).unwrap();
            let rows: Vec<_> = batches.iter().flat_map(to_rows).collect();
            assert_arranged(
                &rows,
                &Arrangement::of(&file.layout, snapshot.definition()),
                file.bucket,
            );
        }
    }
}

pub fn faults(snapshot: &Snapshot) -> Vec<String> {
    snapshot.check().unwrap().iter().map(ToString::to_string).collect()
}

pub fn day(day: i128) -> Partition {
    Partition(vec![Value::Int(day)])
}

pub fn data_paths(snapshot: &Snapshot) -> Vec<PathBuf> {
    let paths = snapshot.partitions().flat_map(|(partition, files)| {
        files.iter().map(|file| snapshot.folder(partition).join(file.name()))
    });
    paths.collect()
}

/// Every file and claim at or under a path.
pub fn files_under(disk: &dyn Disk, path: &Path) -> BTreeSet<PathBuf> {
    match disk.list(path) {
        Ok(names) if !path.file_name().unwrap().to_string_lossy().starts_with(".tenon-") => {
            names.iter().flat_map(|name| files_under(disk, &path.join(name))).collect()
        }
        _ => BTreeSet::from([path.into()]),
    }
}

/// Checks that the table's warehouse holds nothing but its manifest, live files and trash.
#[track_caller]
pub fn assert_no_litter(table: &Table) {
    let (disk, root) = (table.engine().disk(), table.path().parent().unwrap());
    let mut needed = data_paths(&table.snapshot().unwrap());
    needed.push(table.path().join("_tenon/manifest"));
    let mut found = files_under(disk, root);
    found.retain(|path| !needed.contains(path) && !path.starts_with(root.join(".trash")));
    let sizes = found.iter().map(|path| disk.read(path).map_or(0, |bytes| bytes.len() as u64));
    let (sizes, trash) = (Vec::from_iter(sizes), table.trash().unwrap());
    let in_trash = trash.map_or(0, |trash| trash.size.unwrap().bytes);
    assert!(!sizes.contains(&0) && sizes.iter().sum::<u64>() == in_trash, "{found:#?}");
}

/// All that a user can see of a warehouse.
#[derive(Clone, Debug, PartialEq)]
pub struct Contents {
    databases: Vec<String>,
    tables: Vec<(TableName, TableDefinition, Vec<Partition>, Vec<Row>)>,
    /// Each table's latest: whether it was dropped, and its rows.
    trash: BTreeMap<(TableName, bool), u64>,
}

impl Contents {
    pub fn of(warehouse: &Warehouse) -> Self {
        let describe = |table: Table| {
            let (snapshot, mut rows) = (table.snapshot().unwrap(), read_table(&table).unwrap());
            rows.sort();
            let partitions = snapshot.partitions().map(|(partition, _)| partition.clone());
            (table.name().clone(), snapshot.definition().clone(), partitions.collect(), rows)
        };
        let trash = warehouse.trash().unwrap().into_iter();
        Self {
            databases: warehouse.databases().unwrap(),
            tables: warehouse.all_tables().unwrap().into_iter().map(describe).collect(),
            trash: trash.map(|it| ((it.table, it.is_dropped), it.size.unwrap().rows)).collect(),
        }
    }
}

/// Checks that the next writes leave nothing but manifests and live files, once the trash is empty.
#[track_caller]
pub fn assert_next_writes_tidy_up(warehouse: &Warehouse) {
    let mut needed = BTreeSet::new();
    let _ = warehouse.create_table("t", events());
    warehouse.empty_trash(|_, _| true).unwrap();
    for table in warehouse.all_tables().unwrap() {
        begin(&table, WriteMode::Append, &[]).unwrap().commit().unwrap();
        needed.extend(data_paths(&table.snapshot().unwrap()));
        needed.insert(table.path().join("_tenon/manifest"));
    }
    let mut found = files_under(warehouse.engine().disk(), warehouse.path());
    found.retain(|path| {
        let name = path.file_name().unwrap().to_string_lossy();
        !name.starts_with("rows.") && name != "_database.json"
    });
    assert_eq!(found, needed);
}
