//! CREATE VIEW and ALTER VIEW. A view is stored as a table that never has rows.

use tenon_hiveql::{CreateView, ViewChange, ViewDefinition, column_name};
use tenon_storage::{Column, ColumnType, TableDefinition, TableName};

use super::alter::{edit, rename};
use super::create::refuse_repeats;
use super::properties;
use crate::Result;
use crate::catalog::{Details, Entry, Kind, View};
use crate::error::{invalid, reword};
use crate::query::{LazyState, Planner};
use crate::session::Context;

pub fn create_view(planner: &Planner, create: CreateView) -> Result<()> {
    let catalog = &planner.context.catalog;
    let name = catalog.qualify(&create.view);
    catalog.require_database(&name.database)?;
    let old = catalog.find(&name)?;
    match &old {
        Some(_) if create.if_not_exists => return Ok(()),
        Some(old) if !old.is_view() => invalid!("{name} already exists, and is a table"),
        Some(_) if !create.or_replace => invalid!("view {name} already exists; add OR REPLACE"),
        _ => {}
    }
    let (mut definition, mut details) = define(planner, &name, create.definition, &create.columns)?;
    details.comment = create.comment;
    properties::set(&mut definition, &mut details, create.properties)?;
    details.store_in(&mut definition, catalog.warehouse())?;
    match old {
        Some(old) => replace(old, definition),
        None => Ok(catalog.warehouse().create_table(name, definition).map(drop)?),
    }
}

pub fn alter_view(
    context: &mut Context,
    datafusion: &mut LazyState,
    name: &tenon_hiveql::TableName,
    change: ViewChange,
) -> Result<()> {
    let view = context.catalog.get(name)?;
    if !view.is_view() {
        invalid!("{} is a table; use ALTER TABLE", view.name);
    }
    match change {
        ViewChange::Rename(to) => rename(context, view, &to),
        ViewChange::SetProperties(new) => {
            edit(view, |definition, details| properties::set(definition, details, new))
        }
        ViewChange::UnsetProperties { keys, if_exists } => edit(view, |definition, details| {
            properties::unset(definition, details, &keys, if_exists)
        }),
        ViewChange::Redefine(query) => {
            let planner = datafusion.planner(context)?;
            let (mut definition, mut details) = define(&planner, &view.name, query, &[])?;
            definition.properties = view.definition().properties.clone();
            details.comment = view.details.comment.clone();
            details.store_in(&mut definition, planner.context.catalog.warehouse())?;
            replace(view, definition)
        }
    }
}

fn replace(view: Entry, definition: TableDefinition) -> Result<()> {
    Ok(view.into_table().alter(|_| Ok(definition))?)
}

/// Plans a view's query, to check it and to learn its columns.
fn define(
    planner: &Planner,
    name: &TableName,
    ViewDefinition { text, query }: ViewDefinition,
    listed: &[(String, Option<String>)],
) -> Result<(TableDefinition, Details)> {
    let plan = planner.view(name, query)?;
    let fields = plan.schema().fields();
    if !listed.is_empty() && listed.len() != fields.len() {
        invalid!("the view names {} columns, but its query has {}", listed.len(), fields.len());
    }
    let outputs = Vec::from_iter(fields.iter().map(|field| field.name().clone()));
    refuse_repeats(&Vec::from_iter(outputs.iter().map(String::as_str)))?;
    let database = planner.context.catalog.database().into();
    let mut view = View { text, database, outputs, other_types: Default::default() };
    let (mut definition, mut details) = (TableDefinition::default(), Details::default());
    for (id, field) in (0..).zip(fields) {
        let given = listed.get(id as usize);
        let column_type = ColumnType::of_field(field).unwrap_or_else(|| {
            view.other_types.insert(id, reword(&field.data_type().to_string()).to_lowercase());
            ColumnType::String
        });
        let name = given.map_or(column_name(field.name()), |(name, _)| name);
        definition.columns.push(Column::new(id, name, column_type));
        details.column_comments.extend(given.and_then(|(_, comment)| Some((id, comment.clone()?))));
    }
    refuse_repeats(&Vec::from_iter(definition.columns.iter().map(|column| column.name.as_str())))?;
    details.kind = Kind::View(view);
    Ok((definition, details))
}
