//! The side of a join that is kept in memory, and finding its matches for rows of the other.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef};
use arrow::buffer::NullBuffer;
use tenon_storage::{
    BoxStream, Chunk, ColumnType, PerEntry, Reservation, Result, Run, Statistics, Value,
    ValueFilter, VectorLevel, Worker, gather_values,
};

use crate::Side;
use crate::kernels::all_but;
use crate::keys::{ABSENT, KeyIndex, Keys};
use crate::matches::{Groups, Matches};
use crate::spec::Spec;

/// A row's share of the keys, slots and groups of a hash table.
const INDEX_BYTES: u64 = 36;
/// With up to this many held keys, the other side's pages are pruned by each; with more, by their range.
const LISTED_KEYS_MAX: usize = 1 << 14;
/// Pairs whose keys are compared in one step of a Cartesian product.
const COMPARISONS_MAX: usize = 1 << 22;

/// About how much memory it takes to hold rows of this size.
pub(crate) fn held_bytes(rows: u64, bytes: u64) -> u64 {
    bytes + rows * INDEX_BYTES
}

pub(crate) struct Held {
    pub spec: Arc<Spec>,
    pub side: Side,
    pub rows: Chunk,
    /// One for each branch. Branches on the same held columns share theirs.
    tables: Vec<Arc<Table>>,
    _memory: Option<Reservation>,
}

enum Table {
    Hashed { index: KeyIndex, groups: Groups, group_of_row: Arc<Vec<u32>> },
    Listed { keys: Keys, matchable: Option<NullBuffer> },
}

/// For each branch, the groups of the dictionary entries that a stream has probed with.
pub(crate) type ProbeMemory = Vec<PerEntry<Vec<u32>>>;

impl Held {
    /// Indexes rows that are already in memory.
    pub fn new(spec: &Arc<Spec>, side: Side, rows: Chunk) -> Result<Self> {
        let mut tables: Vec<Arc<Table>> = Vec::new();
        for encoder in spec.encoders.iter().filter(|_| !rows.is_empty()) {
            let held_keys = |encoder: &crate::keys::KeyEncoder| {
                let keys = encoder.keys.iter().map(|key| (key.columns[side], key.null_safe));
                (keys.collect::<Vec<_>>(), encoder.types.clone())
            };
            let twin = tables
                .iter()
                .zip(&spec.encoders)
                .find(|(_, known)| held_keys(known) == held_keys(encoder));
            if let Some((table, _)) = twin {
                tables.push(table.clone());
                continue;
            }
            let columns = encoder.columns(side, &rows)?;
            let (keys, matchable) = (encoder.encode(&columns)?, encoder.matchable(&columns));
            tables.push(Arc::new(if spec.compares_pairs {
                Table::Listed { keys, matchable }
            } else {
                let (index, mut numbers, count) = KeyIndex::build(&keys, matchable.as_ref());
                let groups = Groups::numbered(&numbers, count);
                if spec.branches.len() == 1 {
                    numbers = Vec::new();
                }
                Table::Hashed { index, groups, group_of_row: Arc::new(numbers) }
            }));
        }
        Ok(Self { spec: spec.clone(), side, rows, tables, _memory: None })
    }

    /// Reads rows until the stream ends or they pass `most_bytes`. Also says whether it ended.
    pub fn collect(
        spec: &Arc<Spec>,
        side: Side,
        input: &mut BoxStream,
        most_bytes: u64,
        worker: &mut Worker,
    ) -> Result<(Self, bool)> {
        let (width, mut memory) = (spec.width(side), worker.engine().memory().reservation());
        let (mut chunks, mut ended) = (Vec::new(), false);
        while !ended && memory.bytes() as u64 <= most_bytes {
            worker.engine().check_cancelled()?;
            match input.next(worker)? {
                Some(chunk) if chunk.is_empty() => {}
                Some(chunk) => {
                    let (arrays, bytes) = chunk.to_kept(width)?;
                    memory.grow(held_bytes(chunk.len() as u64, bytes as u64) as usize);
                    chunks.push(Chunk::of_arrays(arrays, chunk.len()));
                }
                None => ended = true,
            }
        }
        let all = Chunk::concat(chunks, width);
        let rows =
            if all.is_empty() { all } else { Chunk::of_entries(all.arrays(0..width)?, all.len()) };
        Ok((Self { _memory: Some(memory), ..Self::new(spec, side, rows)? }, ended))
    }

    /// The other side's runs, without the pages in which nothing can match and nothing is kept.
    pub fn prune(&self, runs: &[Arc<dyn Run>]) -> Result<Vec<Arc<dyn Run>>> {
        let (probing, mut runs) = (self.side.other(), runs.to_vec());
        if self.spec.kind.gives_unmatched(probing) || self.spec.compares_pairs {
            return Ok(runs);
        }
        if self.rows.is_empty() {
            return Ok(Vec::new());
        }
        for key in self.spec.keys().unwrap_or_default().iter().filter(|key| !key.null_safe) {
            let Some(allowed) = values_in(&self.rows.array(key.columns[self.side])?) else {
                continue;
            };
            for run in &mut runs {
                if let Some(pruned) = run.pruned(key.columns[probing], &allowed)? {
                    *run = pruned;
                }
            }
        }
        Ok(runs)
    }

    /// How many rows of the other side may be probed with in one step.
    pub fn probe_rows_max(&self) -> usize {
        if self.spec.compares_pairs {
            (COMPARISONS_MAX / self.rows.len().max(1)).max(1)
        } else {
            1 << 16
        }
    }

    /// The held rows that have the keys of each of these rows.
    pub fn probe(&self, rows: &Chunk, memory: &mut ProbeMemory) -> Result<Vec<Matches>> {
        if self.rows.is_empty() {
            return Ok(Vec::new());
        }
        if self.spec.compares_pairs {
            self.spec.counters.pairs_compared.add((rows.len() * self.rows.len()) as u64);
        }
        match self.tables.first().map(|table| &**table) {
            Some(Table::Hashed { .. }) => self.look_up(rows, memory),
            Some(Table::Listed { .. }) => Ok(vec![self.compare(rows)?]),
            None => {
                let groups = self.side.pair(Groups::single(self.rows.len()), Groups::default());
                let all = (0..rows.len() as u32).collect();
                Ok(vec![Matches::new(groups, self.side.pair(vec![0; rows.len()], all))])
            }
        }
    }

    fn look_up(&self, rows: &Chunk, memory: &mut ProbeMemory) -> Result<Vec<Matches>> {
        memory.resize_with(self.tables.len(), PerEntry::default);
        let mut found: Vec<(&Arc<Table>, Arc<Vec<u32>>)> = Vec::new();
        let mut all = Vec::new();
        for ((table, encoder), entries) in self.tables.iter().zip(&self.spec.encoders).zip(memory) {
            let Table::Hashed { index, groups, .. } = &**table else { continue };
            let find = |columns: &[ArrayRef]| {
                Ok(index.find(&encoder.encode(columns)?, encoder.matchable(columns).as_ref()))
            };
            let coded = match encoder.keys[..] {
                [key] => entries
                    .get(rows, key.columns[self.side.other()], |e| find(std::slice::from_ref(e)))?,
                _ => None,
            };
            let mut group_of_row: Vec<u32> = match coded {
                Some((codes, groups)) => gather_values(VectorLevel::best(), groups, &codes),
                None => find(&encoder.columns(self.side.other(), rows)?)?,
            };
            // A pair that an earlier branch gave is not given again.
            let mut earlier = Vec::new();
            for (known, known_groups) in &found {
                if Arc::ptr_eq(known, table) {
                    let repeated = group_of_row.iter_mut().zip(known_groups.iter());
                    VectorLevel::best().widen(|| {
                        for (group, known) in repeated {
                            *group = if group == known { ABSENT } else { *group };
                        }
                    });
                } else if let Table::Hashed { group_of_row, .. } = &***known {
                    earlier.push(self.side.pair(group_of_row.clone(), known_groups.clone()));
                }
            }
            let [probing, held] = all_but(VectorLevel::best(), &group_of_row, ABSENT);
            let mut matches = Matches::new(
                self.side.pair(groups.clone(), Groups::default()),
                self.side.pair(held, probing),
            );
            matches.earlier = earlier;
            all.push(matches);
            found.push((table, Arc::new(group_of_row)));
        }
        Ok(all)
    }

    fn compare(&self, rows: &Chunk) -> Result<Matches> {
        let mut pairs = Vec::new();
        for (table, encoder) in self.tables.iter().zip(&self.spec.encoders) {
            let Table::Listed { keys, matchable } = &**table else { continue };
            let columns = encoder.columns(self.side.other(), rows)?;
            let (probing, can_probe) = (encoder.encode(&columns)?, encoder.matchable(&columns));
            let valid = |nulls: &Option<NullBuffer>, row| {
                nulls.as_ref().is_none_or(|nulls| nulls.is_valid(row))
            };
            for row in (0..rows.len()).filter(|row| valid(&can_probe, *row)) {
                keys.each_equal(&probing, row, |held| {
                    pairs.extend(valid(matchable, held).then_some((row as u32, held as u32)));
                });
            }
        }
        pairs.sort_unstable();
        pairs.dedup();
        let (probing, held) = pairs.into_iter().unzip();
        Ok(Matches::new(Default::default(), self.side.pair(held, probing)))
    }
}

/// A filter that allows at least the values of an array.
fn values_in(array: &ArrayRef) -> Option<ValueFilter> {
    if array.len() <= LISTED_KEYS_MAX {
        return Some(ValueFilter::one_of(0, (0..array.len()).map(|row| Value::at(array, row))));
    }
    let statistics = Statistics::of(ColumnType::of_data_type(array.data_type())?, array);
    Some(ValueFilter::within(0, statistics.min?..=statistics.max?))
}
