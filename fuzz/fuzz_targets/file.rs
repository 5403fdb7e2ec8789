//! Whole files, with their checksums repaired so that the index and the decoders are reached.
#![no_main]

use tenon_fuzz::hostile;

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let mut file = input.to_vec();
    hostile::repair_checksums(&mut file);
    let _ = hostile::read_everything(file);
});
