//! Writes two bucketed tables and merges them, with no SQL and no DataFusion.

use std::error::Error;
use std::sync::Arc;

use arrow::array::{AsArray, Int32Array, RecordBatch, StringViewArray};
use tenon_join::{Join, JoinKind, Side, Strategy};
use tenon_storage::{ColumnType, Options, Source, TableDefinition, Warehouse, WriteMode};

fn main() -> Result<(), Box<dyn Error>> {
    let folder = tempfile::tempdir()?;
    let warehouse = Warehouse::open(folder.path(), Options::default())?;
    let users = store(&warehouse, "users", &[(2, "Bo"), (1, "Ada")])?;
    let orders = store(&warehouse, "orders", &[(1, "plane"), (3, "saw"), (1, "chisel")])?;

    let join = Join::new(JoinKind::Inner).on(0, 0).output([(Side::Left, 1), (Side::Right, 1)]);
    let (plan, joined) = join.source([users, orders], warehouse.engine())?;
    assert_eq!(plan.strategy, Strategy::Smb);

    let mut lines = Vec::new();
    for batch in joined.batches(warehouse.engine()) {
        let batch = batch?;
        let [user, item] = [0, 1].map(|column| batch.column(column).as_string_view());
        let line = |row| format!("{} bought a {}", user.value(row), item.value(row));
        lines.extend((0..batch.num_rows()).map(line));
    }
    lines.sort();
    assert_eq!(lines, ["Ada bought a chisel", "Ada bought a plane"]);
    Ok(())
}

/// Creates a table that is bucketed and sorted on its id, fills it, and returns its rows.
fn store(warehouse: &Warehouse, name: &str, rows: &[(i32, &str)]) -> tenon_storage::Result<Source> {
    let definition = TableDefinition::new([("id", ColumnType::Int), ("name", ColumnType::String)]);
    let table =
        warehouse.create_table(name, definition.clustered_by(&["id"], 4)?.sorted_by(&["id"])?)?;

    let (ids, names): (Vec<i32>, Vec<&str>) = rows.iter().copied().unzip();
    let (ids, names) = (Int32Array::from(ids), StringViewArray::from(names));
    let snapshot = table.snapshot()?;
    let writer = snapshot.writer(WriteMode::Append)?;
    writer
        .write(&RecordBatch::try_new(snapshot.schema(), vec![Arc::new(ids), Arc::new(names)])?)?;
    writer.commit()?;
    table.snapshot()?.scan().source()
}
