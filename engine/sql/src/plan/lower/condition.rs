//! Finding the keys in a join's condition.

use datafusion::common::{DFSchema, NullEquality};
use datafusion::logical_expr::utils::{split_binary, split_conjunction};
use datafusion::logical_expr::{BinaryExpr, Expr, Join, Operator};

/// An equality of an expression over the left input and one over the right.
#[derive(Clone)]
pub(super) struct Equality {
    pub sides: [Expr; 2],
    pub null_safe: bool,
}

/// A condition as an OR of ANDs of equalities, and whatever else must hold.
pub(super) struct Condition {
    pub branches: Vec<Vec<Equality>>,
    pub rest: Vec<Expr>,
}

impl Condition {
    pub fn of(join: &Join) -> Self {
        let schemas = [&**join.left.schema(), &**join.right.schema()];
        let null_safe = join.null_equality == NullEquality::NullEqualsNull;
        let extracted = join
            .on
            .iter()
            .map(|(left, right)| Equality { sides: [left.clone(), right.clone()], null_safe });
        let (more, mut rest) = equalities(join.filter.iter().flat_map(split_conjunction), schemas);
        let keys: Vec<_> = extracted.chain(more).collect();
        if !keys.is_empty() {
            return Self { branches: vec![keys], rest };
        }
        let found =
            rest.iter().enumerate().find_map(|(at, term)| Some((at, alternatives(term, schemas)?)));
        let Some((at, (branches, says_all))) = found else {
            return Self { branches: Vec::new(), rest };
        };
        if says_all {
            rest.remove(at);
        }
        Self { branches, rest }
    }
}

/// Sorts terms into equalities between the inputs and the others.
fn equalities<'a>(
    terms: impl IntoIterator<Item = &'a Expr>,
    schemas: [&DFSchema; 2],
) -> (Vec<Equality>, Vec<Expr>) {
    let is_over = |expr: &Expr, schema: &DFSchema| {
        expr.any_column_refs()
            && expr.column_refs().into_iter().all(|column| schema.has_column(column))
    };
    let equality = |term: &Expr| {
        let Expr::BinaryExpr(BinaryExpr {
            left,
            op: op @ (Operator::Eq | Operator::IsNotDistinctFrom),
            right,
        }) = term
        else {
            return None;
        };
        let [left, right] = [[left, right], [right, left]]
            .into_iter()
            .find(|[a, b]| is_over(a, schemas[0]) && is_over(b, schemas[1]))?;
        Some(Equality { sides: [*left.clone(), *right.clone()], null_safe: *op != Operator::Eq })
    };
    let (mut found, mut rest) = (Vec::new(), Vec::new());
    for term in terms.into_iter().filter(|term| term.as_literal() != Some(&true.into())) {
        match equality(term).filter(|_| !term.is_volatile()) {
            Some(equality) => found.push(equality),
            None => rest.push(term.clone()),
        }
    }
    (found, rest)
}

/// The equalities in each branch of an OR, if every branch has one, and whether that is all of it.
fn alternatives(term: &Expr, schemas: [&DFSchema; 2]) -> Option<(Vec<Vec<Equality>>, bool)> {
    let spelt_out = |branch: &Expr| match branch {
        Expr::InList(test) if !test.negated => {
            test.list.iter().map(|item| Expr::eq(*test.expr.clone(), item.clone())).collect()
        }
        _ => vec![branch.clone()],
    };
    let (mut branches, mut says_all) = (Vec::new(), true);
    for branch in split_binary(term, Operator::Or).into_iter().flat_map(spelt_out) {
        let (keys, rest) = equalities(split_conjunction(&branch), schemas);
        branches.push(Some(keys).filter(|keys| !keys.is_empty())?);
        says_all &= rest.is_empty();
    }
    Some((branches, says_all))
}
