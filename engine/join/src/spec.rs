//! A join that has been checked against its inputs' columns.

use std::ops::Deref;
use std::sync::Arc;

use arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use tenon_storage::{Error, Result};

use crate::joined::Columns;
use crate::keys::KeyEncoder;
use crate::{Join, JoinKind, KeyPair, Side};

#[derive(Clone)]
pub(crate) struct Spec {
    join: Join,
    pub inputs: [SchemaRef; 2],
    pub schema: SchemaRef,
    /// One for each branch.
    pub encoders: Vec<Arc<KeyEncoder>>,
    pub output_columns: Arc<Columns>,
    /// Every column of both inputs, as the conditions number them.
    pub all_columns: Arc<Columns>,
    /// Whether every pair's keys are compared, where a hash table could have been used.
    pub compares_pairs: bool,
}

impl Deref for Spec {
    type Target = Join;

    fn deref(&self) -> &Join {
        &self.join
    }
}

impl Spec {
    pub fn new(join: &Join, inputs: [SchemaRef; 2]) -> Result<Self> {
        let all: Vec<_> = (Side::BOTH.into_iter())
            .flat_map(|side| (0..inputs[side].fields().len()).map(move |column| (side, column)))
            .collect();
        let keys = join.branches.iter().flatten();
        let mut named = keys
            .flat_map(|key| Side::BOTH.map(|side| (side, key.columns[side])))
            .chain(join.output.clone());
        let mut tested = join.conditions.iter().flat_map(|condition| condition.columns());
        if !named.all(|column| all.contains(&column)) || !tested.all(|column| *column < all.len()) {
            return Err(Error::Invalid("the join names a column that its inputs lack".into()));
        }
        if join.branches.iter().any(Vec::is_empty) {
            return Err(Error::Invalid("each branch of a join needs a key".into()));
        }
        let single_key = matches!(&join.branches[..], [keys] if keys.len() == 1);
        if join.kind == JoinKind::NotIn && !(single_key && join.conditions.is_empty()) {
            return Err(Error::Invalid("NOT IN takes one key and no other condition".into()));
        }
        let field = |(side, column): &(Side, usize)| {
            inputs[*side].field(*column).clone().with_nullable(true)
        };
        let mark = matches!(join.kind, JoinKind::Mark(_))
            .then(|| Field::new("mark", DataType::Boolean, true));
        let encoder = |keys: &Vec<KeyPair>| KeyEncoder::new(keys, &[], &inputs).map(Arc::new);
        Ok(Self {
            schema: Arc::new(Schema::new(
                join.output.iter().map(field).chain(mark).collect::<Vec<_>>(),
            )),
            encoders: join.branches.iter().map(encoder).collect::<Result<_>>()?,
            output_columns: Columns::new(&join.output, &inputs),
            all_columns: Columns::new(&all, &inputs),
            compares_pairs: false,
            join: join.clone(),
            inputs,
        })
    }

    /// The same join and columns, giving other rows.
    pub fn with_kind(&self, kind: JoinKind) -> Self {
        Self { join: Join { kind, ..self.join.clone() }, ..self.clone() }
    }

    pub fn width(&self, side: Side) -> usize {
        self.inputs[side].fields().len()
    }

    /// Whether only the number of rows is wanted.
    pub fn only_counts(&self) -> bool {
        self.schema.fields().is_empty()
    }

    /// The keys of an equi-join.
    pub fn keys(&self) -> Option<&[KeyPair]> {
        if let [keys] = &self.branches[..] { Some(keys) } else { None }
    }

    /// For each output column, its position among both inputs' columns.
    pub fn origins(&self) -> Vec<Option<usize>> {
        self.output.iter().map(|(side, column)| Some(self.position(*side, *column))).collect()
    }

    /// The position of an input's column among both inputs' columns.
    pub fn position(&self, side: Side, column: usize) -> usize {
        if side == Side::Left { column } else { self.width(Side::Left) + column }
    }
}
