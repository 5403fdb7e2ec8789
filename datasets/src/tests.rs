use std::collections::{BTreeMap, HashMap, HashSet};

use arrow::array::AsArray;
use arrow::datatypes::Int32Type;

use crate::{Answers, Counting, Keys, Table, Traffic, Users};

const ALL_KEYS: [Keys; 3] = [Keys::Dense, Keys::Sparse, Keys::SKEWED];

type Row = (Option<i32>, String, Option<String>);

fn rows_in_batches(users: &Users, table: Table, batch_rows: u64) -> Vec<Row> {
    let mut rows = Vec::new();
    for start in (0..users.rows(table)).step_by(batch_rows as usize) {
        let batch = users.batch(table, start..start + batch_rows);
        let ids = batch.column(0).as_primitive::<Int32Type>();
        let [names, times] = [1, 2].map(|column| batch.column(column).as_string_view());
        for ((id, name), time) in ids.iter().zip(names).zip(times) {
            rows.push((id, name.unwrap().to_owned(), time.map(str::to_owned)));
        }
    }
    rows
}

fn rows(users: &Users, table: Table) -> Vec<Row> {
    rows_in_batches(users, table, 4096)
}

fn hash_join(users: &Users) -> Answers {
    let mut small = HashMap::<i32, Vec<String>>::new();
    for (id, name, _) in rows(users, Table::Small) {
        if let Some(id) = id {
            small.entry(id).or_default().push(name);
        }
    }
    let mut answers = Answers::default();
    for (id, name, time) in rows(users, Table::Big) {
        for other in id.and_then(|id| small.get(&id)).into_iter().flatten() {
            answers.pairs += 1;
            answers.equal_names += u64::from(*other == name);
            if time > answers.latest {
                answers.latest = time.clone();
            }
        }
    }
    answers
}

#[test]
fn answers_equal_those_of_a_hash_join() {
    for keys in ALL_KEYS {
        for (seed, size) in
            (0..12).map(|seed| (seed, 1_000 + seed * 37)).chain([(u64::MAX, 30_011)])
        {
            let users = Users::new(keys, size, seed).unwrap();
            assert_eq!(users.answers(), hash_join(&users), "{keys:?}, {size} rows, seed {seed}");
        }
    }
}

#[test]
fn every_answer_holds_at_any_skew() {
    let skews = [0, 25, 300].map(|percent| Keys::Skewed { percent });
    for (seed, keys) in ALL_KEYS.into_iter().chain(skews).enumerate() {
        let users = Users::new(keys, 20_000, seed as u64).unwrap();
        assert_eq!(users.answers(), hash_join(&users), "{keys:?}");

        let big = rows(&users, Table::Big);
        let small: HashSet<i32> =
            rows(&users, Table::Small).iter().filter_map(|row| row.0).collect();
        let unmatched = big.iter().filter(|row| row.0.is_none_or(|id| !small.contains(&id)));
        let lowest = unmatched.clone().map(|row| row.1.clone()).min();
        assert_eq!(users.unmatched(), (unmatched.count() as u64, lowest), "{keys:?}");

        let mut counts = BTreeMap::<i32, u64>::new();
        big.iter().filter_map(|row| row.0).for_each(|id| *counts.entry(id).or_default() += 1);
        let mut counts = Vec::from_iter(counts);
        counts.sort_by_key(|(_, rows)| std::cmp::Reverse(*rows));
        assert_eq!(users.most_frequent(10), counts[..10], "{keys:?}");
    }
}

#[test]
fn visits_equal_those_of_a_nested_loop() {
    let traffic = Traffic::new(3_000, 7);
    let (cities, views) = (traffic.cities(), traffic.views(0..5_000));
    assert_eq!((cities.num_rows(), views.num_rows()), (340, 3_000));
    assert_eq!(traffic.views(10..20), views.slice(10, 10));
    let column = |at: usize| Vec::from_iter(views.column(at).as_string_view());
    let [cookies, platforms, first, second, third, days] = std::array::from_fn(column);

    let totals = [Counting::OncePerView, Counting::OncePerArea].map(|counting| {
        let mut visits = BTreeMap::<_, u64>::new();
        let week = Some("20140818")..=Some("20140824");
        for row in
            (0..3_000).filter(|&row| platforms[row] == Some("pc") && week.contains(&days[row]))
        {
            for city in cities.column(0).as_string_view() {
                let areas = [first[row], second[row], third[row]];
                let matches = areas.into_iter().filter(|area| *area == city);
                for _ in matches.take(if counting == Counting::OncePerView { 1 } else { 3 }) {
                    *visits.entry((days[row].unwrap(), city.unwrap())).or_default() +=
                        u64::from(cookies[row].is_some());
                }
            }
        }
        let wanted =
            Vec::from_iter(visits.iter().map(|((day, city), count)| (*day, *city, *count)));
        assert_eq!(traffic.visits(counting), wanted);
        visits.values().sum::<u64>()
    });
    assert!(0 < totals[0] && totals[0] < totals[1], "{totals:?}");
}

#[test]
fn rows_do_not_depend_on_how_they_are_cut() {
    let users = Users::new(Keys::SKEWED, 3_000, 5).unwrap();
    for table in [Table::Small, Table::Big] {
        assert_eq!(rows_in_batches(&users, table, 7), rows(&users, table));
        assert_eq!(users.batch(table, 3_000..4_000).num_rows(), 0);
    }
}

#[test]
fn a_wrong_join_cannot_pass() {
    let users = Users::new(Keys::Sparse, 20_000, 1).unwrap();
    let (small, big) = (rows(&users, Table::Small), rows(&users, Table::Big));
    let answers = users.answers();
    assert_eq!((small.len(), big.len(), answers.pairs), (16_000, 20_000, 15_200));
    assert!((14_300..14_600).contains(&answers.equal_names), "{answers:?}");
    assert!(small.iter().all(|row| row.2.is_none()));
    let latest = big.into_iter().map(|row| row.2).max().unwrap();
    assert_eq!(latest.as_deref(), Some("2012-05-23 10:13:20"));
    assert!(answers.latest < latest);
}

#[test]
fn keys_have_their_shapes() {
    let ids = |keys| -> Vec<i32> {
        let users = Users::new(keys, 50_000, 1).unwrap();
        rows(&users, Table::Big).into_iter().filter_map(|row| row.0).collect()
    };
    for (keys, highest) in [(Keys::Dense, 77_000..78_001), (Keys::Sparse, 1_990_000_000..i32::MAX)]
    {
        let ids = ids(keys);
        assert_eq!(HashSet::<&i32>::from_iter(&ids).len(), 50_000);
        assert!(highest.contains(ids.iter().max().unwrap()));
        let ascents = ids.windows(2).filter(|pair| pair[0] < pair[1]).count();
        assert!((24_500..25_500).contains(&ascents), "{ascents} ascents is not a random order");
    }
    assert!((49_400..49_600).contains(&ids(Keys::SKEWED).len()));
    let pairs = Users::new(Keys::SKEWED, 500_000, 1).unwrap().answers().pairs;
    assert!((11_000_000..13_000_000).contains(&pairs), "{pairs} pairs at 1% of the full size");
}

#[test]
fn sizes_out_of_range_are_refused() {
    assert!(Users::new(Keys::SKEWED, 999, 1).is_none());
    assert!(Users::new(Keys::Skewed { percent: 400 }, 1_000, 1).is_none());
    assert!(Users::new(Keys::Skewed { percent: u32::MAX }, 1_000, 1).is_none());
    assert!(Users::new(Keys::Dense, 1_000_000_001, 1).is_none());
    for keys in ALL_KEYS {
        let batch = Users::new(keys, 1_000_000_000, 1).unwrap().batch(Table::Big, 0..1_000);
        assert!(batch.column(0).as_primitive::<Int32Type>().iter().flatten().all(|id| id > 0));
    }
}

/// Results from different days and machines can be compared only while these stay the same.
#[test]
fn rows_never_change() {
    let fingerprint = |keys| {
        let users = Users::new(keys, 5_000, 1).unwrap();
        let text = format!("{:?}", [Table::Small, Table::Big].map(|table| rows(&users, table)));
        let fnv = |hash: u64, byte| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3);
        text.bytes().fold(0xcbf2_9ce4_8422_2325, fnv)
    };
    assert_eq!(
        ALL_KEYS.map(fingerprint),
        [10891994321677568528, 14198365558319722926, 6265177102579293503]
    );
}
