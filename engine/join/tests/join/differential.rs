//! Seeded chains of joins against a nested loop.

use std::collections::BTreeMap;

use tenon_join::Strategy;

use crate::chains::{Dice, check_chain};

#[test]
fn every_strategy_agrees_with_a_nested_loop() {
    let cases = std::env::var("TENON_TEST_CASES").map_or(80, |cases| cases.parse().unwrap());
    let mut ran = BTreeMap::new();
    (0..cases).for_each(|seed| check_chain(&mut Dice::new(seed, &[]), &mut ran));
    assert_eq!(
        ran.len(),
        3 * Strategy::ALL.len(),
        "some strategy never ran at some depth: {ran:?}"
    );
    println!("{} joins: {ran:?}", ran.values().sum::<usize>());
}
