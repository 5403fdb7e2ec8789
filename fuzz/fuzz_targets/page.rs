//! One page and its codebook, of any type and encoding.
#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let _ = tenon_fuzz::file_around_page(input).map(tenon_fuzz::read_everything);
});
