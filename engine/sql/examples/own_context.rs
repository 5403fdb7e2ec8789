//! Queries Tenon's tables beside one of DataFusion's, in a DataFusion context of our own.

use std::error::Error;
use std::sync::Arc;

use datafusion::assert_batches_eq;
use datafusion::execution::SessionStateBuilder;
use datafusion::prelude::SessionContext;
use tenon_sql::{Database, Session, with_planner};
use tenon_storage::{Options, Warehouse};

const TABLES: &str = "
    CREATE TABLE users (id INT, land STRING) CLUSTERED BY (id) SORTED BY (id) INTO 2 BUCKETS;
    CREATE TABLE orders (id INT, total INT) CLUSTERED BY (id) SORTED BY (id) INTO 4 BUCKETS;
    INSERT INTO users VALUES (1, 'no'), (2, 'se');
    INSERT INTO orders VALUES (1, 10), (1, 20), (2, 5), (3, 7)";

#[tokio::main]
async fn main() -> Result<(), Box<dyn Error>> {
    let folder = tempfile::tempdir()?;
    let mut session = Session::open(folder.path(), Options::default())?;
    for statement in tenon_hiveql::split(TABLES) {
        session.run(statement).await?;
    }

    let warehouse = Warehouse::open(folder.path(), Options::default())?;
    let state = with_planner(SessionStateBuilder::new().with_default_features(), &warehouse);
    let context = SessionContext::new_with_state(state.build());
    let catalog = context.catalog("datafusion").expect("every context has this one");
    catalog.register_schema("tenon", Arc::new(Database::new(&warehouse, "default")?))?;

    context.sql("CREATE TABLE lands (land TEXT, name TEXT) AS VALUES ('no', 'Norway')").await?;
    let query = "SELECT name, sum(total) AS spent
                 FROM tenon.users JOIN tenon.orders USING (id) JOIN lands USING (land)
                 GROUP BY name";
    let batches = context.sql(query).await?.collect().await?;
    let expected = [
        "+--------+-------+",
        "| name   | spent |",
        "+--------+-------+",
        "| Norway | 30    |",
        "+--------+-------+",
    ];
    assert_batches_eq!(expected, &batches);
    Ok(())
}
