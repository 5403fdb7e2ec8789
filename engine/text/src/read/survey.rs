//! Settling how a file spells dates and numbers, where its first rows leave that open.

use std::collections::BTreeSet;

use super::layout::Layout;
use super::source::Syntax;
use crate::columns::FileColumns;
use crate::error::Result;
use crate::values::Spelling;

/// Reads a whole file, and adopts each convention that some value needs and none contradicts.
pub(super) fn survey(
    known: Spelling,
    syntax: &Syntax,
    layout: &Layout,
    columns: &FileColumns,
) -> Result<Spelling> {
    let (mut day_first, mut decimal_comma) = (BTreeSet::new(), BTreeSet::new());
    let mut takes_point_for_granted = false;
    let mut blocks = syntax.after_lines(layout.skipped_lines)?;
    while blocks.advance()? {
        let block = &blocks.block;
        for (column, position) in columns.table.columns.iter().zip(&layout.positions) {
            let of = column.column_type;
            let Some(position) = position.filter(|_| known.is_open_for(of)) else { continue };
            let fields = block.records.iter().filter_map(|row| block.fields(row).get(position));
            let texts = fields.map(|field| block.value(*field));
            for text in texts.clone() {
                let mut needed = known;
                needed.learn(text, of);
                day_first.extend(needed.day_first);
                decimal_comma.extend(needed.decimal_comma);
            }
            takes_point_for_granted |=
                !layout.doubts_points && known.check_marks(texts.map(Some), of).is_err();
        }
    }
    let only = |seen: BTreeSet<bool>| seen.first().copied().filter(|_| seen.len() == 1);
    // Other blocks may have read `1.500` as one and a half by now.
    let decimal_comma = only(decimal_comma).filter(|comma| !(*comma && takes_point_for_granted));
    Ok(Spelling {
        day_first: known.day_first.or(only(day_first)),
        decimal_comma: known.decimal_comma.or(decimal_comma),
    })
}
