//! What is past a limit is refused by name, and what is large but within one gives the right rows.

use crate::fixture::{fresh, output, run};

fn list(count: usize, separator: &str, item: impl Fn(usize) -> String) -> String {
    Vec::from_iter((0..count).map(item)).join(separator)
}

fn nest(depth: usize, open: &str, close: &str) -> String {
    format!("{}k{}", open.repeat(depth), close.repeat(depth))
}

#[tokio::test(flavor = "multi_thread")]
async fn what_is_past_a_limit_is_refused() {
    let (_folder, mut session) = fresh(Default::default());
    output(&mut session, "CREATE TABLE t (k INT, s STRING) PARTITIONED BY (p STRING)").await;
    let columns = list(10_001, ", ", |at| format!("c{at} INT"));
    for (statement, message) in [
        (&*format!("CREATE TABLE u ({columns})"), "at most 10000"),
        ("CREATE TABLE u (k INT) CLUSTERED BY (k) INTO 65537 BUCKETS", "1 to 65536 buckets"),
        (&format!("CREATE TABLE {} (k INT)", "u".repeat(201)), "1 to 200 letters"),
        ("INSERT INTO t SELECT 1, '', value FROM range(0, 1000000000000)", "10000 partitions"),
        ("INSERT INTO t VALUES (1, '', repeat('p', 254))", "255 bytes"),
        ("INSERT INTO t VALUES (1, repeat('s', 67108865), '')", "the limit is 64 MiB"),
        (&format!("SELECT {} FROM t", nest(40, "nvl(1 + ", ", 1)")), "too large"),
        (&format!("SELECT {} FROM t", nest(40, "greatest(", ", 1)")), "too large"),
    ] {
        let error = run(&mut session, statement).await.unwrap_err().to_string();
        assert!(error.contains(message), "{error}");
    }
    assert_eq!(output(&mut session, "SELECT count(*) FROM t").await, "0");
    assert_eq!(output(&mut session, "SHOW TABLES").await, "t");
}

#[tokio::test(flavor = "multi_thread")]
async fn nested_calls_of_nvl_do_not_double() {
    let (_folder, mut session) = fresh(Default::default());
    let query = format!("SELECT {} FROM (VALUES (NULL), (5)) t (k)", nest(40, "nvl(", ", 7)"));
    assert_eq!(output(&mut session, &query).await, "7\n5");
}

#[tokio::test(flavor = "multi_thread")]
async fn many_small_partitions_join_group_and_compact() {
    let (_folder, mut session) = fresh(Default::default());
    let insert = "INSERT INTO t SELECT nullif(value % 997, 0), value % 100 FROM range(0, 1994)";
    let create = "CREATE TABLE t (k INT) PARTITIONED BY (p INT) CLUSTERED BY (k) SORTED BY (k) INTO 1 BUCKETS";
    output(&mut session, &format!("{create}; {insert}; {insert}; SET tenon.join.strategy = smb"))
        .await;
    // Each of the keys 1 to 996 has four rows, and so has NULL.
    let ordered =
        list(4 * 997, "\n", |at| if at < 4 { "NULL".into() } else { (at / 4).to_string() });
    for _ in ["appended", "compacted"] {
        let join = "SELECT count(*), sum(a.k) FROM t a LEFT JOIN t b ON a.k = b.k";
        assert_eq!(
            output(&mut session, join).await,
            format!("{}\t{}", 996 * 16 + 4, 8 * 996 * 997)
        );
        let groups = "SELECT count(*), min(n) FROM (SELECT k, count(*) n FROM t GROUP BY k) g";
        assert_eq!(output(&mut session, groups).await, "997\t4");
        assert_eq!(output(&mut session, "SELECT k FROM t ORDER BY k").await, ordered);
        output(&mut session, "ALTER TABLE t COMPACT").await;
    }
    let evens = list(50, ", ", |at| format!("PARTITION (p = {})", 2 * at));
    let drop = format!("ALTER TABLE t DROP {evens}, PARTITION (p > 5); SHOW PARTITIONS t");
    assert_eq!(output(&mut session, &drop).await, "p=1\np=3\np=5");
}

#[tokio::test(flavor = "multi_thread")]
async fn views_nest_a_hundred_deep() {
    let (_folder, mut session) = fresh(Default::default());
    let view = |at: usize| format!("CREATE VIEW v{} AS SELECT k + 1 AS k FROM v{at}", at + 1);
    let script = format!("CREATE TABLE v0 AS SELECT 0 AS k; {}", list(100, "; ", view));
    assert_eq!(output(&mut session, &format!("{script}; SELECT k FROM v100")).await, "100");
    let error = run(&mut session, &format!("{}; SELECT k FROM v101", view(100))).await.unwrap_err();
    assert!(error.to_string().contains("views nest more than 100 deep"), "{error}");
}
