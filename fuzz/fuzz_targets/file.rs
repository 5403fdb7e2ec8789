//! Whole files, with their checksums repaired so that the index and the decoders are reached.
#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let mut file = input.to_vec();
    tenon_fuzz::repair_checksums(&mut file);
    let _ = tenon_fuzz::read_everything(file);
});
