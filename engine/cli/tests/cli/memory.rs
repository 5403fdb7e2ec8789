//! Loads, compaction and joins of far more than fits stay near the memory limit.

use std::io::read_to_string;
use std::path::Path;

use wait4::Wait4;

use crate::place::{Place, TENON};

#[test]
fn wide_rows_with_a_hot_key_stay_near_a_small_limit() {
    // The pages of an unoptimised executable are most of what is resident.
    let (_, idle_mib) =
        measure(&Place::new(), TENON.as_ref(), 48, "CREATE TABLE t AS SELECT 1 AS n");
    assert_stays_within(TENON.as_ref(), [48, idle_mib + 48 + 64], 360_000, 400);
}

#[test]
#[ignore = "takes minutes, and needs `cargo build --release`"]
fn thirty_million_rows_stay_near_256_mib() {
    let release = Path::new(TENON).parent().unwrap().with_file_name("release/tenon");
    assert_stays_within(&release, [256, 352], 30_000_000, 40);
}

#[test]
fn huge_pages_are_turned_off_before_the_heap_is_made() {
    let Some(place) = Place::with_strace() else { return };
    let traced = place.program("strace").args(["-e", "trace=prctl,mmap", TENON, "-V"]).output();
    let calls = String::from_utf8(traced.unwrap().stderr).unwrap();
    // The allocator reserves a gibibyte for its first allocation.
    let [turned_off, reserved] =
        ["PR_SET_THP_DISABLE, 1", ", 1073741824, "].map(|call| calls.find(call).expect(&calls));
    assert!(turned_off < reserved, "{calls}");
}

/// What some statements print, and the most MiB that were resident.
fn measure(place: &Place, tenon: &Path, limit_mib: u64, statements: &str) -> (String, u64) {
    let mut command = place.program(tenon.to_str().unwrap());
    command.args([
        "--threads",
        "2",
        "--memory-limit",
        &format!("{limit_mib}MiB"),
        "-e",
        statements,
    ]);
    let mut child = command.spawn().unwrap();
    let printed = read_to_string(child.stdout.take().unwrap()).unwrap();
    let complaint = read_to_string(child.stderr.take().unwrap()).unwrap();
    let ended = child.wait4().unwrap();
    assert!(ended.status.success(), "{complaint}");
    (printed, ended.rusage.maxrss >> 20)
}

fn assert_stays_within(tenon: &Path, [limit_mib, most_mib]: [u64; 2], rows: u64, note_bytes: u64) {
    let place = Place::new();
    let run = |statements: &str| {
        let (printed, peak_mib) = measure(&place, tenon, limit_mib, statements);
        println!("{peak_mib} MiB of {most_mib}: {statements}");
        assert!(peak_mib <= most_mib);
        printed
    };
    // A third of `hot` has the key 7, and the rest have distinct keys in no order.
    let scattered = format!("CAST(value * 7919 % {rows} AS INT)");
    let note = format!("rpad(concat(value, ' '), {note_bytes}, 'x')");
    for (table, buckets, key) in
        [("hot", 8, &format!("if(value % 3 = 0, 7, {scattered})")), ("plain", 4, &scattered)]
    {
        run(&format!(
            "CREATE TABLE {table} (id INT, note STRING) CLUSTERED BY (id) SORTED BY (id) INTO {buckets} BUCKETS;
             INSERT INTO {table} SELECT {key}, {note} FROM range(1, {rows});
             INSERT INTO {table} SELECT {key}, {note} FROM range(0, 1)"
        ));
    }
    run("ALTER TABLE hot COMPACT");
    for strategy in ["smb", "bucket-map", "reduce-side"] {
        let totals = run(&format!(
            "SET tenon.join.strategy = {strategy};
             SELECT count(*), sum(length(h.note) + length(p.note)) FROM hot h JOIN plain p ON h.id = p.id"
        ));
        assert_eq!(totals, format!("{rows}\t{}\n", 2 * rows * note_bytes));
    }
    run(
        "ALTER TABLE hot CLUSTERED BY (note) SORTED BY (note) INTO 5 BUCKETS; ALTER TABLE hot COMPACT",
    );
}
