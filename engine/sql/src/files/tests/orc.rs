use super::*;

fn written(name: &str) -> Vec<u8> {
    fs::read(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/foreign").join(name)).unwrap()
}

fn scan(columns: &str) -> ReadOptions {
    ReadOptions { purpose: Purpose::Scan, expects_orc: true, ..table(columns) }
}

#[test]
fn a_cut_file_is_named_and_an_empty_one_has_no_rows() {
    let (whole, options) = (written("by_pyarrow/zlib.orc"), scan("id bigint"));
    for length in (1..whole.len()).step_by(7) {
        assert_fails(load("000000_0", &whole[..length], &options), &["000000_0", "as ORC"]);
    }
    assert!(load("000000_0", "", &options).unwrap().is_empty());
}

/// ORC has no checksums, so a change may also give other rows.
#[test]
fn no_changed_byte_ends_the_process() {
    let options = scan("id bigint, name string, total decimal(38,10), born date, seen timestamp");
    for name in ["by_pyarrow/uncompressed.orc", "by_pyarrow/lz4.orc", "by_duckdb/rows.parquet"] {
        let whole = written(name);
        for at in (0..whole.len()).step_by(5) {
            let mut changed = whole.clone();
            changed[at] ^= [0x01, 0x80, 0xff, 0x07][at % 4];
            if let Err(error) = load("changed", changed, &options) {
                assert!(error.to_string().contains("changed"), "{name}, byte {at}: {error}");
            }
        }
    }
}

#[test]
fn a_zone_that_the_library_lacks_is_read_or_named() {
    let in_zone = |zone: &[u8; 3]| {
        let mut bytes = written("by_pyarrow/uncompressed.orc");
        let at = bytes.windows(4).position(|window| window == b"\x03GMT").unwrap();
        bytes[at + 1..at + 4].copy_from_slice(zone);
        bytes
    };
    assert_fails(load("a", in_zone(b"PST"), &scan("seen timestamp")), &["the zone PST"]);
    assert_eq!(load("a", in_zone(b"PST"), &scan("name string")).unwrap()[0], "Åsa");
}

#[test]
fn a_type_that_holds_itself_is_damage() {
    let mut bytes = written("by_pyarrow/odd.orc");
    // A list, whose items are type 3, becomes type 2's list of itself.
    let at = bytes.windows(5).position(|window| window == [8, 10, 18, 1, 3]).unwrap();
    bytes[at + 4] = 2;
    assert_fails(load("a", bytes, &scan("id int")), &["types hold one another"]);
}
