//! Huge, deep and mangled input.

use std::ops::ControlFlow;

use quickcheck::{Arbitrary, Gen};
use sqlparser::ast::{Expr, visit_expressions};
use tenon_hiveql::{CHAIN_MAX, KEYWORDS, NESTING_MAX, is_complete, parse, split};

use crate::query;

/// The text before the nested part, what opens and closes each level, and the innermost part.
const NESTINGS: [[&str; 4]; 13] = [
    ["SELECT ", "(", ")", "1"],
    ["SELECT ", "NOT ", "", "a"],
    ["SELECT ", "- ", "", "a"],
    ["SELECT ", "if(a, b, ", ")", "1"],
    ["SELECT ", "CAST(", " AS INT)", "1"],
    ["SELECT ", "CASE WHEN a THEN ", " END", "1"],
    ["SELECT ", "a[", "]", "1"],
    ["SELECT ", "f() OVER (ORDER BY ", ")", "1"],
    ["SELECT ", "(SELECT ", ")", "1"],
    ["", "(", ")", "SELECT 1"],
    ["", "WITH w AS (", ") SELECT 1", "SELECT 1"],
    ["SELECT 1 FROM ", "(SELECT 1 FROM ", ") s", "t"],
    ["SELECT 1 FROM ", "(a JOIN ", ")", "t"],
];

#[test]
fn nesting_is_limited() {
    for [start, open, close, innermost] in NESTINGS {
        let nest =
            |depth| format!("{start}{}{innermost}{}", open.repeat(depth), close.repeat(depth));
        assert_eq!(parse(&nest(NESTING_MAX / 2 - 1)).err(), None, "{open}");
        assert!(parse(&nest(5_000)).unwrap_err().message.contains("100 levels"), "{open}");
    }
}

#[test]
fn chains_are_limited() {
    for link in [" + 1", "[0]", " IS NULL", " UNION SELECT 1", " INTERSECT SELECT 1"] {
        let chain = |length| format!("SELECT a{}", link.repeat(length));
        assert_eq!(parse(&chain(CHAIN_MAX - 10)).err(), None, "{link}");
        assert!(parse(&chain(10_000)).unwrap_err().message.contains("chained"), "{link}");
    }
}

#[test]
fn what_multiplies_is_limited() {
    let keys = |count| Vec::from_iter((0..count).map(|i| format!("c{i}"))).join(", ");
    let doubling = |count: usize| {
        let step = |i| format!(", c{} AS (SELECT 1 FROM c{i} a, c{i} b)", i + 1);
        format!(
            "WITH c0 AS (SELECT 1){} FROM c{count} SELECT 1",
            String::from_iter((0..count).map(step))
        )
    };
    let cube = |count| format!("SELECT 1 FROM t GROUP BY {} WITH CUBE", keys(count));
    let select = |count| format!("SELECT {}", keys(count));
    for (within, beyond, message) in [
        (doubling(13), doubling(14), "over 10000 tables"),
        (cube(16), cube(17), "65536 grouping sets"),
        (select(10_000), select(10_001), "at most 10000 columns"),
    ] {
        assert_eq!(parse(&within).err(), None, "{message}");
        assert!(parse(&beyond).unwrap_err().message.contains(message), "{message}");
    }
}

#[test]
fn long_lists_parse_and_keep_their_order() {
    for (start, [before, after], separator, end, length) in [
        ("VALUES ", ["(", ", 'text')"], ", ", "", 100_000),
        ("SELECT a IN (", ["", ""], ", ", ")", 10_000),
        ("SELECT ", ["a = ", ""], " OR ", "", 10_000),
        ("", ["SELECT ", ""], " UNION ALL ", "", 2_000),
    ] {
        let items: Vec<_> = (0..length).map(|i| format!("{before}{i}{after}")).collect();
        let parsed = query(&format!("{start}{}{end}", items.join(separator)));
        let mut numbers = vec![];
        let _ = visit_expressions(&parsed.ast, |expr| {
            if let Expr::Value(value) = expr {
                numbers.extend(value.to_string().parse::<u32>());
            }
            ControlFlow::<()>::Continue(())
        });
        assert!(numbers.into_iter().eq(0..length));
    }
}

const SEEDS: [&str; 7] = [
    "WITH w ( a ) AS ( VALUES ( 1L ) ) SELECT /*+ MAPJOIN(w) */ t . * , a [ 0 ] , 1.5BD , \
     CASE WHEN a IN ( 1 , 2 ) THEN '\\u0041' END FROM w JOIN t TABLESAMPLE ( BUCKET 1 OUT OF 2 ON k ) \
     ON a <=> k GROUP BY a , k GROUPING SETS ( a , k ) SORT BY grouping__id LIMIT 1 , 2",
    "FROM ( ( SELECT 1 ) UNION ALL ( SELECT 2 ) ) s LATERAL VIEW posexplode ( a ) v AS p , c \
     INSERT INTO x PARTITION ( p = 1 , q ) SELECT v . c INSERT OVERWRITE DIRECTORY 'd' SELECT ${x}",
    "SELECT sum ( a ) OVER ( CLUSTER BY b ROWS 1 PRECEDING ) , INTERVAL '1-2' YEAR TO MONTH , \
     CAST ( a AS CHAR ( 2 ) ) , trim ( BOTH 'é' FROM a ) FROM t ORDER BY 1",
    "CREATE TABLE `d.t` ( k DECIMAL ( 3 , 1 ) ) PARTITIONED BY ( p INT ) CLUSTERED BY ( k ) \
     INTO 2 BUCKETS ROW FORMAT SERDE 'OpenCSVSerde' WITH SERDEPROPERTIES ( 'quoteChar' = '\\'' )",
    "ALTER TABLE t DROP PARTITION ( p < -1 ) ; SHOW COLUMNS IN t ; DESC FORMATTED t k",
    "EXPLAIN LOAD DATA INPATH 'x' INTO TABLE t ; CREATE VIEW v ( a ) AS SELECT explode ( m )",
    "SET a = 'b' -- c\n ; SOURCE f ; RESET",
];
const NOISE: [&str; 22] = [
    "(",
    ")",
    ",",
    ".",
    "'",
    "\"",
    "`",
    "\\",
    ";",
    "--",
    "/*",
    "*",
    "${",
    "}",
    "${x}",
    "é",
    "\u{feff}",
    "\r\n",
    "0",
    "1e999BD",
    "99999999999999999999",
    "",
];

#[test]
fn mangled_statements_never_panic() {
    let random = &mut Gen::from_size_and_seed(100, 1);
    for seed in SEEDS {
        assert!(split(seed).iter().all(|source| source.parse(|_, _| Some("1".into())).is_ok()));
    }
    for _ in 0..10_000 {
        let mut words: Vec<_> = random.choose(&SEEDS).unwrap().split(' ').collect();
        for _ in 0..=usize::arbitrary(random) % 3 {
            let [at, other] = [(); 2].map(|()| usize::arbitrary(random) % words.len());
            match u8::arbitrary(random) % 5 {
                0 => words[at] = random.choose(&NOISE).unwrap(),
                1 => words.insert(at, random.choose(&NOISE).unwrap()),
                2 => words[at] = random.choose(KEYWORDS).unwrap(),
                3 => words.swap(at, other),
                _ => words.truncate(at + 1),
            }
        }
        let script = words.join(if u8::arbitrary(random) % 8 == 0 { "" } else { " " });
        is_complete(&script);
        let _ = parse(&script);
        for source in split(&script) {
            if let Err(error) = source.parse(|_, _| Some("k + é".into())) {
                assert!(source.text().get(error.range.clone()).is_some(), "{script}: {error:?}");
                assert!(source.render(&error).contains('^'));
            }
        }
    }
}
