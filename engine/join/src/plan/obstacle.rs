//! Why a strategy cannot be used.

use tenon_storage::ColumnType;

use crate::Side;

/// What stands in the way of a strategy.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Obstacle {
    /// The preferences rule it out.
    Disabled,
    /// The condition has no equality of a column of each side.
    NoEquality,
    /// The condition is an OR of equalities, which no one order or hash serves.
    SeveralBranches,
    /// Not all of this side's runs are sorted on a join key first.
    NotSorted(Side),
    /// Each side is sorted on a join key, but not on the same one.
    SortedOnDifferentKeys,
    /// The sides are sorted in opposite directions.
    OppositeDirections,
    /// Not all of this side's runs are bucketed alike on join keys.
    NotBucketed(Side),
    /// The sides' bucket columns are not the same keys in the same order.
    BucketedOnDifferentKeys,
    /// The sides use different versions of the bucket hash.
    HashVersionsDiffer,
    /// The sides' bucket columns have these types, which hash equal values differently.
    HashedTypesDiffer([ColumnType; 2]),
    /// The sides have these numbers of buckets, which share no factor.
    CountsShareNoFactor([u32; 2]),
    /// Even the smaller side would take this many bytes to hold, which is over the limit.
    TooLarge {
        /// The smaller side.
        side: Side,
        /// What it would take.
        bytes: u64,
        /// What a map join may take.
        limit: u64,
    },
}

impl Obstacle {
    /// A clause that says what is in the way, given a name for each side.
    pub fn describe(&self, names: [&str; 2]) -> String {
        let [left, right] = names;
        match self {
            Self::Disabled => "it is turned off".into(),
            Self::NoEquality => "the condition has no equality between the two sides".into(),
            Self::SeveralBranches => "the condition is an OR of equalities".into(),
            Self::NotSorted(side) => {
                format!("{} is not stored sorted on the join key", names[*side])
            }
            Self::SortedOnDifferentKeys => {
                format!("{left} and {right} are sorted on different join keys")
            }
            Self::OppositeDirections => {
                format!("{left} and {right} are sorted in opposite directions")
            }
            Self::NotBucketed(side) => format!("{} is not bucketed on the join key", names[*side]),
            Self::BucketedOnDifferentKeys => {
                format!("{left} and {right} are not bucketed on the same keys in the same order")
            }
            Self::HashVersionsDiffer => {
                format!("{left} and {right} have different bucketing versions")
            }
            Self::HashedTypesDiffer([a, b]) => {
                format!(
                    "the bucket key is {a} in {left} and {b} in {right}, which hash differently"
                )
            }
            Self::CountsShareNoFactor([a, b]) => {
                format!("{left} has {a} buckets and {right} has {b}, which share no factor")
            }
            Self::TooLarge { side, bytes, limit } => {
                let (name, bytes, limit) = (names[*side], bytes >> 20, limit >> 20);
                format!("{name} would take about {bytes} MiB to hold, and the limit is {limit} MiB")
            }
        }
    }
}
