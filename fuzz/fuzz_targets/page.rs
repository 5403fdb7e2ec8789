//! One page and its codebook, of any type and encoding.
#![no_main]

use tenon_fuzz::hostile;

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let _ = hostile::file_around_page(input).map(hostile::read_everything);
});
