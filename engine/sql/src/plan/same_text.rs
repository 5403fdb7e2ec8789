//! `=` between two text columns. Arrow branches on whether each pair is inline, which real text
//! makes unpredictable. Here one pass with no branch settles most pairs, and a second the long ones.

use std::sync::Arc;

use arrow::array::{
    Array, BinaryViewArray, BooleanArray, BooleanBufferBuilder, MAX_INLINE_VIEW_LEN,
};
use arrow::buffer::{BooleanBuffer, NullBuffer};
use arrow::datatypes::DataType;
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::common::{DFSchema, Result};
use datafusion::logical_expr::{BinaryExpr, Expr, ExprSchemable, Operator};
use tenon_storage::as_binary;

use crate::hive::kernel;

/// The expression with each `=` and `<>` between text columns replaced.
pub(super) fn with_quick_equality(expr: Expr, schema: &DFSchema) -> Result<Expr> {
    let is_text = |side: &Expr| {
        matches!(side, Expr::Column(_))
            && side.get_type(schema).is_ok_and(|of| of == DataType::Utf8View)
    };
    let replace = |part| match part {
        Expr::BinaryExpr(BinaryExpr { left, op: op @ (Operator::Eq | Operator::NotEq), right })
            if is_text(&left) && is_text(&right) =>
        {
            let equal = kernel("same_text", DataType::Boolean, vec![*left, *right], |batch| {
                Ok(Arc::new(equal(&as_binary(&batch.arrays[0]), &as_binary(&batch.arrays[1]))))
            });
            Ok(Transformed::yes(if op == Operator::Eq { equal } else { !equal }))
        }
        _ => Ok(Transformed::no(part)),
    };
    Ok(expr.transform_up(replace)?.data)
}

fn equal(left: &BinaryViewArray, right: &BinaryViewArray) -> BooleanArray {
    let rows = left.len();
    let (a, b) = (&left.views()[..rows], &right.views()[..rows]);
    let (mut long, mut count) = (vec![0u32; rows + 1], 0);
    // The low half of a view is the length and the first four bytes.
    let may_be_equal = BooleanBuffer::collect_bool(rows, |row| {
        let (same_start, is_long) =
            (a[row] as u64 == b[row] as u64, a[row] as u32 > MAX_INLINE_VIEW_LEN);
        long[count] = row as u32;
        count += usize::from(same_start & is_long);
        same_start & (is_long | (a[row] == b[row]))
    });
    let mut equal = BooleanBufferBuilder::new(rows);
    equal.append_buffer(&may_be_equal);
    for row in long[..count].iter().map(|row| *row as usize) {
        if !same_after_start(long_bytes(left, a[row]), long_bytes(right, b[row])) {
            equal.set_bit(row, false);
        }
    }
    BooleanArray::new(equal.finish(), NullBuffer::union(left.nulls(), right.nulls()))
}

fn long_bytes(strings: &BinaryViewArray, view: u128) -> &[u8] {
    &strings.data_buffers()[(view >> 64) as u32 as usize][(view >> 96) as usize..]
        [..view as u32 as usize]
}

/// Two words cover what follows the first four bytes of up to twenty, with no call.
fn same_after_start(a: &[u8], b: &[u8]) -> bool {
    match a.len() {
        ..=20 => {
            (a[4..].first_chunk::<8>() == b[4..].first_chunk())
                & (a.last_chunk::<8>() == b.last_chunk())
        }
        _ => a == b,
    }
}

#[cfg(test)]
mod tests {
    use arrow::compute::kernels::cmp::eq;

    use super::*;

    #[test]
    fn agrees_with_arrow_wherever_one_byte_differs() {
        let text = |length: usize, odd: usize| {
            Vec::from_iter((0..length).map(|at| b'a' + u8::from(at == odd)))
        };
        let pairs = (0..30).flat_map(|length| {
            (0..=length).map(move |odd| (text(length, length), text(length, odd)))
        });
        let nulls = [(None, Some(Vec::new())), (Some(text(13, 0)), Some(text(14, 0)))];
        let (left, right): (Vec<_>, Vec<_>) =
            pairs.map(|(a, b)| (Some(a), Some(b))).chain(nulls).unzip();
        let (left, right) = (BinaryViewArray::from_iter(left), BinaryViewArray::from_iter(right));
        assert_eq!(equal(&left, &right), eq(&left, &right).unwrap());
    }
}
