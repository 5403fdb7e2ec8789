//! Tables are written, read and joined by every strategy, and a nested loop checks the rows.
#![no_main]

use tenon_fuzz::chains::{Dice, check_chain};

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    if let Some((seed, shifts)) = input.split_first_chunk() {
        check_chain(&mut Dice::new(u64::from_le_bytes(*seed), shifts), &mut Default::default());
    }
});
