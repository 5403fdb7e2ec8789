//! Tables made from plain rows, and plain rows read back.

use std::sync::{Arc, Mutex};

use arrow::array::RecordBatch;
use tenon_storage::disk::SimulatedDisk;
use tenon_storage::{
    Chunk, Engine, Options, Source, Table, TableDefinition, Value, Warehouse, WriteMode,
    WriteOptions,
};

pub type Row = Vec<Value>;

/// A warehouse in memory with pages of this many rows.
pub fn warehouse(page_rows: usize, options: Options) -> Warehouse {
    let write = WriteOptions { page_rows, segment_pages: 3, ..options.write };
    let disk = Some(Arc::new(SimulatedDisk::default()) as _);
    Warehouse::open("/warehouse", Options { write, disk, ..options }).unwrap()
}

pub fn create(warehouse: &Warehouse, definition: TableDefinition) -> Table {
    let name = format!("t{}", warehouse.tables("default").unwrap().len());
    warehouse.create_table(name.as_str(), definition).unwrap()
}

pub fn append(table: &Table, rows: &[Row]) {
    let snapshot = table.snapshot().unwrap();
    let columns = snapshot.definition().all_columns().enumerate();
    let arrays = columns
        .map(|(at, column)| Value::array(column.column_type, rows.iter().map(|row| &row[at])));
    let writer = snapshot.writer(WriteMode::Append).unwrap();
    writer.write(&RecordBatch::try_new(snapshot.schema(), arrays.collect()).unwrap()).unwrap();
    writer.commit().unwrap();
}

/// A source's rows, in order of value.
pub fn sorted_rows(source: &Source, engine: &Engine) -> Vec<Row> {
    let rows = Mutex::new(Vec::new());
    let sink = |chunk: Chunk| {
        let arrays = chunk.arrays(0..source.schema.fields().len())?;
        let row = |row| arrays.iter().map(|array| Value::at(array, row)).collect::<Row>();
        rows.lock().unwrap().extend((0..chunk.len()).map(row));
        Ok(())
    };
    source.drain(engine, || sink).unwrap();
    let mut rows = rows.into_inner().unwrap();
    rows.sort();
    rows
}
