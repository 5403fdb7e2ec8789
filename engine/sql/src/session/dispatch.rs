//! Handing each kind of statement to the code that runs it.

use tenon_hiveql::Statement;

use super::{Context, Outcome, Rows};
use crate::files::local_path;
use crate::query::LazyState;
use crate::{Result, ddl, inspect, write};

pub fn run(
    statement: Statement,
    context: &mut Context,
    datafusion: &mut LazyState,
) -> Result<Outcome> {
    let rows = |rows: Result<Rows>| rows.map(Outcome::Rows);
    match statement {
        Statement::Query(query) => return rows(datafusion.planner(context)?.rows(query)),
        Statement::Explain(explain) => {
            return rows(inspect::explain(&datafusion.planner(context)?, explain));
        }
        Statement::Describe(describe) => return rows(inspect::describe(context, &describe)),
        Statement::DescribeDatabase { name, extended } => {
            return rows(inspect::describe_database(context, &name, extended));
        }
        Statement::DescribeFunction(name) => {
            return rows(inspect::describe_function(datafusion, &name));
        }
        Statement::Show(show) => return rows(inspect::show(context, datafusion, show)),
        Statement::AdviseBuckets { table, partition, joined } => {
            return rows(inspect::advise(context, &table, &partition, &joined));
        }
        Statement::ShowSetting(key) => {
            return rows(Rows::of_lines("set", [context.settings.show(&key)]));
        }
        Statement::ShowSettings => return rows(Rows::of_lines("set", context.settings.show_all())),
        Statement::Source(path) => return Ok(Outcome::Source(local_path(&path)?)),

        Statement::Set { key, value } => context.settings.set(&key, &value)?,
        Statement::Reset(keys) => context.settings.reset(&keys),
        Statement::Use(database) => context.catalog.use_database(&database)?,

        Statement::Insert(insert) => write::insert(datafusion.planner(context)?, insert)?,
        Statement::MultiInsert(multi) => write::multi_insert(datafusion.planner(context)?, multi)?,
        Statement::Load(load) => write::load(context, &load)?,

        Statement::CreateDatabase(create) => ddl::create_database(context, create)?,
        Statement::DropDatabase { name, if_exists, cascade } => {
            ddl::drop_database(context, &name, if_exists, cascade)?;
        }
        Statement::CreateTable(create) => ddl::create_table(context, datafusion, *create, None)?,
        Statement::AlterTable { table, change } => ddl::alter_table(context, &table, change)?,
        Statement::DropTable { table, if_exists, purge } => {
            ddl::drop_table(context, &table, if_exists, purge)?;
        }
        Statement::Truncate { table, partition } => ddl::truncate(context, &table, &partition)?,
        Statement::Restore { table, new_name } => ddl::restore(context, &table, new_name.as_ref())?,
        Statement::PurgeTrash(table) => ddl::purge_trash(context, table.as_ref())?,
        Statement::Repair { table, add, drop } => ddl::repair(context, &table, add, drop)?,
        Statement::Analyze(analyze) => inspect::analyze(context, &analyze)?,
        Statement::CreateView(create) => ddl::create_view(&datafusion.planner(context)?, create)?,
        Statement::AlterView { view, change } => {
            ddl::alter_view(context, datafusion, &view, change)?;
        }
        Statement::DropView { view, if_exists } => ddl::drop_view(context, &view, if_exists)?,
    }
    Ok(Outcome::Done(context.activity.take_report()))
}
