//! Exact arithmetic on literals with a point. They are DOUBLEs, in which `0.06 + 0.01` is below
//! `0.07`, but since Hive 2.2 a script can rely on such a sum being what it looks like.

use sqlparser::ast::{BinaryOperator, Expr, UnaryOperator, Value};

use crate::tree;

/// `left operator right` as one literal, if both are plain numbers and one has a point.
pub(super) fn fold(left: &Expr, operator: &BinaryOperator, right: &Expr) -> Option<Box<Expr>> {
    let ((left, left_scale), (right, right_scale)) = (digits(left)?, digits(right)?);
    let common = left_scale.max(right_scale);
    let aligned = |digits: u128, scale| digits.checked_mul(10u128.checked_pow(common - scale)?);
    let (result, scale) = match operator {
        _ if common == 0 => return None,
        BinaryOperator::Multiply => (left.checked_mul(right)?, left_scale + right_scale),
        BinaryOperator::Plus => {
            (aligned(left, left_scale)?.checked_add(aligned(right, right_scale)?)?, common)
        }
        BinaryOperator::Minus => {
            let (left, right) = (aligned(left, left_scale)?, aligned(right, right_scale)?);
            let difference = written(left.abs_diff(right), common);
            return Some(if left < right {
                tree::unary(UnaryOperator::Minus, difference)
            } else {
                difference
            });
        }
        _ => return None,
    };
    Some(written(result, scale))
}

/// A literal without its point, and how many of its digits follow that.
fn digits(expr: &Expr) -> Option<(u128, u32)> {
    let Expr::Value(literal) = expr else { return None };
    let Value::Number(text, _) = &literal.value else { return None };
    let (whole, fraction) = text.split_once('.').unwrap_or((text, ""));
    Some((
        format!("{whole}{fraction}").parse().ok()?,
        u32::from(u8::try_from(fraction.len()).ok()?),
    ))
}

fn written(digits: u128, scale: u32) -> Box<Expr> {
    let mut text = format!("{digits:0width$}", width = scale as usize + 1);
    text.insert(text.len() - scale as usize, '.');
    tree::number(text)
}
