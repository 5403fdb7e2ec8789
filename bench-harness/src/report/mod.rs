//! Showing results: as text, as a page, and as a picture.

mod axis;
mod charts;
mod html;
mod notes;
mod section;
pub mod text;

use std::fmt;

use comfy_table::{CellAlignment, Table, presets};
use serde::Serialize;

pub use html::{headline, page};

/// A table whose first column is text and whose others are figures. It displays as Markdown.
#[derive(Serialize)]
pub struct Grid {
    header: Vec<String>,
    rows: Vec<Vec<String>>,
}

impl Grid {
    /// Leaves out the columns that are empty in every row.
    pub fn new(
        header: impl IntoIterator<Item = impl Into<String>>,
        rows: impl IntoIterator<Item = Vec<String>>,
    ) -> Self {
        let mut grid = Self {
            header: header.into_iter().map(Into::into).collect(),
            rows: Vec::from_iter(rows),
        };
        for column in (0..grid.header.len()).rev() {
            if grid.rows.iter().all(|row| row[column].is_empty()) {
                grid.rows
                    .iter_mut()
                    .chain([&mut grid.header])
                    .for_each(|row| drop(row.remove(column)));
            }
        }
        grid
    }

    fn unless_empty(self) -> Option<Self> {
        (!self.rows.is_empty()).then_some(self)
    }
}

impl fmt::Display for Grid {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut table = Table::new();
        table.load_preset(presets::ASCII_MARKDOWN).set_header(&self.header).add_rows(&self.rows);
        let figures = table.column_iter_mut().skip(1);
        figures.for_each(|column| column.set_cell_alignment(CellAlignment::Right));
        table.fmt(f)
    }
}
