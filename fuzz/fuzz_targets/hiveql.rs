//! A script, split and parsed. Every error must point into its statement.
#![no_main]

use tenon_hiveql::{Statement, is_complete, parse_view, split};

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let script = String::from_utf8_lossy(input);
    is_complete(&script);
    for source in split(&script) {
        // A variable's value is its own name in reverse, so the input chooses that too.
        let lookup = |_, name: &str| (name != "unset").then(|| name.chars().rev().collect());
        match source.parse(lookup) {
            Ok(Statement::CreateView(view)) => _ = parse_view(&view.definition.text).unwrap(),
            Ok(_) => {}
            Err(error) => {
                assert!(source.text().get(error.range.clone()).is_some(), "{error:?}");
                assert!(source.render(&error).contains('^'));
            }
        }
    }
});
