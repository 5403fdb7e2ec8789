//! Writing a program's own Arrow batches, with the conversions and the commit of SQL's writes.

use arrow::array::RecordBatchReader;
use tenon_hiveql::{Bucketing, PartitionSpec};

use super::{Context, Report, Session};
use crate::query::LazyState;
use crate::write::Incoming;
use crate::{Result, ddl};

impl Session {
    /// Does what `INSERT INTO` or `INSERT OVERWRITE` does, with these rows for the query's.
    ///
    /// `table` may be `database.table`. Columns are matched by name, and those left out are NULL.
    /// `partition` is empty if the rows hold the partition columns, and otherwise gives them all,
    /// named in lower case. `rows` is read on other threads, and may block.
    pub async fn insert(
        &mut self,
        table: String,
        partition: PartitionSpec,
        overwrite: bool,
        rows: impl RecordBatchReader + Send + 'static,
    ) -> Result<Report> {
        let rows = Incoming::new(rows)?;
        self.write(move |context, datafusion| {
            rows.insert(datafusion.planner(context)?, &table, partition, overwrite)
        })
        .await
    }

    /// Does what `CREATE TABLE AS` does, with these rows for the query's. The layout names their
    /// columns in lower case.
    pub async fn create_table(
        &mut self,
        table: &str,
        partitioned_by: &[String],
        bucketing: Option<Bucketing>,
        rows: impl RecordBatchReader + Send + 'static,
    ) -> Result<Report> {
        let rows = Incoming::new(rows)?;
        let create = rows.declaration(table, partitioned_by, bucketing)?;
        self.write(|context, datafusion| ddl::create_table(context, datafusion, create, Some(rows)))
            .await
    }

    async fn write(
        &mut self,
        statement: impl FnOnce(&mut Context, &mut LazyState) -> Result<()> + Send + 'static,
    ) -> Result<Report> {
        let activity = self.control.begin(self.engine.cancellable());
        let outcome = self.run_apart(&activity, statement).await;
        outcome.map(|()| activity.take_report()).map_err(|error| activity.first_error(error))
    }
}
