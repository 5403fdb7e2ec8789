//! `CASE WHEN c THEN 1 ELSE 0 END`, which is how Hive scripts count. Arrow chooses row by row.

use std::sync::Arc;

use arrow::array::{ArrayRef, Int32Array};
use arrow::buffer::BooleanBuffer;
use arrow::datatypes::DataType;
use datafusion::common::ScalarValue;
use datafusion::logical_expr::{Case, Expr};
use tenon_storage::VectorLevel;

use super::expression::true_rows;
use crate::hive::kernel;

/// A quicker form of the expression, if it chooses between two INT constants.
pub(super) fn quick_choice(expr: &Expr) -> Option<Expr> {
    let Expr::Case(Case { expr: None, when_then_expr, else_expr: Some(otherwise) }) = expr else {
        return None;
    };
    let [(condition, then)] = &when_then_expr[..] else { return None };
    let [Some(&ScalarValue::Int32(Some(yes))), Some(&ScalarValue::Int32(Some(no)))] =
        [then.as_literal(), otherwise.as_literal()]
    else {
        return None;
    };
    let name = format!("{yes}_or_{no}");
    Some(kernel(&name, DataType::Int32, vec![*condition.clone()], move |batch| {
        Ok(choose(&true_rows(&batch.arrays[0])?, yes, no))
    }))
}

fn choose(flags: &BooleanBuffer, yes: i32, no: i32) -> ArrayRef {
    let mut chosen = vec![0; flags.len().next_multiple_of(64)];
    VectorLevel::best().widen(
        #[inline(always)]
        || {
            let blocks = chosen.as_chunks_mut::<64>().0;
            for (word, block) in flags.bit_chunks().iter_padded().zip(blocks) {
                for (half, out) in
                    [word as u32, (word >> 32) as u32].iter().zip(block.chunks_mut(32))
                {
                    (0..32).for_each(|bit| out[bit] = if half & 1 << bit != 0 { yes } else { no });
                }
            }
        },
    );
    chosen.truncate(flags.len());
    Arc::new(Int32Array::from(chosen))
}

#[cfg(test)]
mod tests {
    use arrow::array::BooleanArray;
    use arrow::compute::kernels::zip::zip;

    use super::*;

    #[test]
    fn agrees_with_arrow_on_any_slice() {
        let truths = BooleanArray::from_iter((0..200).map(|n| (n % 7 > 0).then_some(n % 3 == 0)));
        let [yes, no] = [5, -2].map(Int32Array::new_scalar);
        for (start, length) in [(0, 0), (0, 64), (3, 1), (5, 128), (9, 191)] {
            let truths = truths.slice(start, length);
            assert_eq!(
                &choose(&true_rows(&truths).unwrap(), 5, -2),
                &zip(&truths, &yes, &no).unwrap()
            );
        }
    }
}
