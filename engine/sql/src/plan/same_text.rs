//! `=` between two text columns. Arrow branches on whether each pair is inline, which real text
//! makes unpredictable. Here one pass with no branch settles most pairs, and a second the long ones.

use std::sync::Arc;

use arrow::array::{Array, BinaryViewArray, BooleanArray, MAX_INLINE_VIEW_LEN};
use arrow::buffer::{BooleanBuffer, Buffer, NullBuffer};
use arrow::datatypes::DataType;
use datafusion::common::DFSchema;
use datafusion::logical_expr::{BinaryExpr, Expr, ExprSchemable, Operator};
use tenon_storage::{VectorLevel, as_binary};

use crate::hive::kernel;

/// A quicker form of the expression, if it is `=` or `<>` between text columns.
pub(super) fn quick_equality(expr: &Expr, schema: &DFSchema) -> Option<Expr> {
    let Expr::BinaryExpr(BinaryExpr { left, op: op @ (Operator::Eq | Operator::NotEq), right }) =
        expr
    else {
        return None;
    };
    let is_text = |side: &Expr| {
        matches!(side, Expr::Column(_))
            && side.get_type(schema).is_ok_and(|of| of == DataType::Utf8View)
    };
    (is_text(left) && is_text(right)).then(|| {
        let sides = vec![*left.clone(), *right.clone()];
        let equal = kernel("same_text", DataType::Boolean, sides, |batch| {
            Ok(Arc::new(equal(&as_binary(&batch.arrays[0]), &as_binary(&batch.arrays[1]))))
        });
        if *op == Operator::Eq { equal } else { !equal }
    })
}

fn equal(left: &BinaryViewArray, right: &BinaryViewArray) -> BooleanArray {
    // The low half of a view is the length and the first four bytes.
    let [a, b] = [left, right].map(|side| side.views().inner().typed_data::<u64>().as_chunks().0);
    let buffers =
        [left, right].map(|side| Vec::from_iter(side.data_buffers().iter().map(Buffer::as_slice)));
    let bits: [u64; 64] = std::array::from_fn(|bit| 1 << bit);
    let all_or_none = |condition: bool| u64::from(condition).wrapping_neg();
    let mut words = Vec::with_capacity(a.len().div_ceil(64));
    VectorLevel::best().widen(
        #[inline(always)]
        || {
            for (a, b) in a.chunks(64).zip(b.chunks(64)) {
                let (mut equal, mut long) = (0, 0);
                for (([a_low, a_high], [b_low, b_high]), bit) in a.iter().zip(b).zip(&bits) {
                    // With masks in place of conditions, this compiles to vector code.
                    let is_long = all_or_none(a_low & 0xffff_ffff > MAX_INLINE_VIEW_LEN.into());
                    equal |= bit & all_or_none(a_low ^ b_low | (a_high ^ b_high) & !is_long == 0);
                    long |= bit & is_long;
                }
                let mut unsure = equal & long;
                while unsure != 0 {
                    let row = unsure.trailing_zeros() as usize;
                    let (a, b) = (long_bytes(&buffers[0], a[row]), long_bytes(&buffers[1], b[row]));
                    equal ^= u64::from(!same_after_start(a, b)) << row;
                    unsure &= unsure - 1;
                }
                words.push(equal);
            }
        },
    );
    let equal = BooleanBuffer::new(words.into(), 0, left.len());
    BooleanArray::new(equal, NullBuffer::union(left.nulls(), right.nulls()))
}

#[inline]
fn long_bytes<'a>(buffers: &[&'a [u8]], [low, high]: [u64; 2]) -> &'a [u8] {
    let start = (high >> 32) as usize;
    &buffers[high as u32 as usize][start..start + low as u32 as usize]
}

/// Two words cover what follows the first four bytes of up to twenty, with no call.
#[inline]
fn same_after_start(a: &[u8], b: &[u8]) -> bool {
    match a.len() {
        12..=20 if a.len() == b.len() => {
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
