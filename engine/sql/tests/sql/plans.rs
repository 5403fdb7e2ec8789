//! What joins and aggregates save, as EXPLAIN and the counters of EXPLAIN ANALYZE show it.

use tempfile::TempDir;
use tenon_sql::Session;
use tenon_storage::{Options, WriteOptions};

use crate::fixture;

const JOIN: &str = "SELECT count(*) FROM a JOIN b ON a.k = b.k";
const ON_K: &str = "CLUSTERED BY (k) SORTED BY (k) INTO 4 BUCKETS";

/// A warehouse with pages of 100 rows.
struct Warehouse {
    session: Session,
    folder: TempDir,
}

impl Warehouse {
    fn new() -> Self {
        let write = WriteOptions { page_rows: 100, ..WriteOptions::default() };
        let (folder, session) = fixture::fresh(Options { write, ..Options::default() });
        Self { session, folder }
    }

    /// Tables with these layouts, each with the keys 0 to 999.
    async fn with(tables: &[(&str, &str)]) -> Self {
        let mut warehouse = Self::new();
        for (name, layout) in tables {
            warehouse.create(name, layout, 0..1000).await;
        }
        warehouse
    }

    async fn create(&mut self, name: &str, layout: &str, keys: std::ops::Range<u32>) {
        self.run(&format!("CREATE TABLE {name} (k INT, j INT, v INT) {layout}")).await;
        self.append(name, keys).await;
    }

    async fn append(&mut self, name: &str, keys: std::ops::Range<u32>) {
        let rows = format!("value, value % 10, value % 7 FROM range({}, {})", keys.start, keys.end);
        self.run(&format!("INSERT INTO {name} SELECT {rows}")).await;
    }

    async fn run(&mut self, script: &str) -> String {
        fixture::output(&mut self.session, script).await
    }

    async fn error(&mut self, script: &str) -> String {
        fixture::run(&mut self.session, script).await.unwrap_err().to_string()
    }

    /// Checks a query's answer, and tells how it was found.
    async fn analyze(&mut self, query: &str, answer: &str) -> Plan {
        assert_eq!(self.run(query).await, answer, "{query}");
        Plan(self.run(&format!("EXPLAIN ANALYZE {query}")).await)
    }
}

struct Plan(String);

impl Plan {
    fn values<'a>(&'a self, name: &'a str) -> impl Iterator<Item = &'a str> {
        self.0.split_whitespace().filter_map(move |word| word.strip_prefix(name)?.strip_prefix('='))
    }

    fn total(&self, counter: &str) -> u64 {
        self.values(counter).map(|value| value.parse::<u64>().unwrap()).sum()
    }

    #[track_caller]
    fn counts(&self, counter: &str, expected: u64) -> &Self {
        assert_eq!(self.total(counter), expected, "{counter} in\n{}", self.0);
        self
    }

    #[track_caller]
    fn reads_pages_at_most(&self, pages: u64) -> &Self {
        assert!(self.total("pages_read") <= pages, "more than {pages} pages in\n{}", self.0);
        self
    }

    #[track_caller]
    fn uses(&self, strategies: &[&str]) -> &Self {
        assert_eq!(Vec::from_iter(self.values("strategy")), strategies, "{}", self.0);
        self
    }

    #[track_caller]
    fn says(&self, text: &str) -> &Self {
        assert!(self.0.contains(text), "no '{text}' in\n{}", self.0);
        self
    }

    #[track_caller]
    fn only_merges(&self, joins: usize) {
        self.uses(&vec!["smb"; joins]).counts("rows_sorted", 0).counts("rows_shuffled", 0);
    }
}

#[tokio::test]
async fn a_merge_survives_appends_and_other_bucket_counts() {
    let mut tables = Warehouse::with(&[("a", ON_K), ("b", ON_K)]).await;
    tables.append("a", 500..1500).await;
    tables.analyze(JOIN, "1500").await.says("in 4 bucket groups").only_merges(1);
    tables.run("ALTER TABLE b CLUSTERED BY (k) SORTED BY (k) INTO 6 BUCKETS").await;
    tables.append("b", 1000..1100).await;
    tables.analyze(JOIN, "1600").await.says("in 2 bucket groups").only_merges(1);
    tables.run("ALTER TABLE b CLUSTERED BY (k) SORTED BY (k) INTO 7 BUCKETS").await;
    tables.run("ALTER TABLE b COMPACT").await;
    tables.analyze(JOIN, "1600").await.only_merges(1);
}

#[tokio::test]
async fn a_merge_survives_partitions_hash_versions_and_integer_widths() {
    let mut tables = Warehouse::with(&[("a", ON_K)]).await;
    for (declaration, columns) in [
        (format!("(k INT) PARTITIONED BY (p INT) {ON_K}"), "k, j"),
        (format!("(k INT) {ON_K} TBLPROPERTIES ('bucketing_version'='2')"), "k"),
        (format!("(k BIGINT) {ON_K}"), "k"),
    ] {
        tables.run(&format!("DROP TABLE IF EXISTS b; CREATE TABLE b {declaration}")).await;
        tables.run(&format!("INSERT INTO b SELECT {columns} FROM a")).await;
        tables.analyze(JOIN, "1000").await.only_merges(1);
    }
}

#[tokio::test]
async fn every_kind_of_join_merges_through_subqueries_longer_keys_and_chains() {
    let mut tables = Warehouse::with(&[("a", ON_K), ("c", ON_K)]).await;
    tables.create("b", ON_K, 900..1200).await;
    for (rows, answer, joins) in [
        ("a LEFT JOIN b ON a.k = b.k AND a.v < b.v", "1000", 1),
        ("a RIGHT JOIN b ON a.k <=> b.k", "300", 1),
        ("a FULL JOIN b ON a.k = b.k", "1200", 1),
        ("a LEFT SEMI JOIN b ON a.k = b.k", "100", 1),
        ("a WHERE NOT EXISTS (SELECT 1 FROM b WHERE b.k = a.k)", "900", 1),
        ("a WHERE k IN (SELECT k FROM b)", "100", 1),
        ("a WHERE k NOT IN (SELECT k FROM b)", "900", 1),
        ("a JOIN (SELECT v + 1 AS w, k AS id FROM b WHERE j = 3) s ON s.id = a.k", "10", 1),
        ("a JOIN b ON a.j = b.j AND b.k = a.k", "100", 1),
        ("a JOIN b ON a.k = b.k JOIN c ON c.k = b.k", "100", 2),
        ("a LEFT JOIN b ON a.k = b.k LEFT JOIN c ON c.k = a.k", "1000", 2),
        ("a JOIN (SELECT k FROM b UNION ALL SELECT k FROM c) u ON u.k = a.k", "1100", 1),
    ] {
        tables.analyze(&format!("SELECT count(*) FROM {rows}"), answer).await.only_merges(joins);
    }
    let unmatched = "SELECT count(*) FROM a LEFT JOIN b ON a.k = b.k WHERE b.k IS NULL";
    tables.analyze(unmatched, "900").await.says("Left anti join").only_merges(1);
}

#[tokio::test]
async fn only_the_unsorted_side_is_sorted() {
    let mut tables = Warehouse::with(&[("a", ON_K)]).await;
    tables.create("b", "", 0..300).await;
    tables.run("SET hive.auto.convert.join=false").await;
    let plan = tables.analyze(JOIN, "300").await;
    plan.uses(&["reduce-side"]).says("sorts only b").counts("rows_sorted", 300);
}

#[tokio::test]
async fn a_selective_side_skips_the_pages_of_the_other() {
    let mut tables = Warehouse::new();
    tables.create("a", ON_K, 0..200_000).await;
    tables.create("b", ON_K, 70_000..71_000).await;
    tables.create("heap", "", 70_000..71_000).await;
    tables.run(&format!("CREATE TABLE wide {ON_K} AS SELECT CAST(k AS BIGINT) AS k FROM b")).await;
    let (small_side, one_percent) = (12, 20);
    for other in ["b", "heap", "wide"] {
        let query = format!("SELECT count(*) FROM a JOIN {other} ON a.k = {other}.k");
        tables.analyze(&query, "1000").await.reads_pages_at_most(small_side + one_percent - 1);
        let one_key = format!("{query} WHERE {other}.k = 70001");
        tables.analyze(&one_key, "1").await.reads_pages_at_most(5);
    }
    let filtered = format!("{JOIN} WHERE b.k = 70001");
    tables.analyze(&filtered, "1").await.counts("files_opened", 2);
}

#[tokio::test]
async fn an_or_join_scans_each_table_once_and_counts_a_pair_once() {
    let mut tables = Warehouse::with(&[("a", "")]).await;
    tables.create("b", "", 0..1).await;
    tables.run("SET hive.mapred.mode=strict").await;
    let any = "(a.k = b.k OR a.j = b.k OR a.v = b.k)";
    for (rows, answer) in [
        (format!("b JOIN a ON {any}"), "228"),
        (format!("b JOIN a WHERE {any}"), "228"),
        (format!("b LEFT JOIN a ON {any}"), "228"),
        (format!("b RIGHT JOIN a ON {any}"), "1000"),
        (format!("b FULL JOIN a ON {any}"), "1000"),
    ] {
        let plan = tables.analyze(&format!("SELECT count(*) FROM {rows}"), answer).await;
        plan.uses(&["map"]).reads_pages_at_most(11);
    }
}

#[tokio::test]
async fn branches_of_a_union_share_a_scan_unless_told_not_to() {
    let mut tables = Warehouse::with(&[("a", "")]).await;
    tables.create("b", "", 0..1).await;
    let branch = |key| format!("SELECT a.k FROM b JOIN a ON a.{key} = b.k");
    let query = format!("SELECT count(*) FROM ({}) u", ["j", "v"].map(branch).join(" UNION ALL "));
    tables.analyze(&query, "243").await.says("share one scan").counts("pages_read", 10 + 2);
    tables.run("SET tenon.scan.share=false").await;
    tables.analyze(&query, "243").await.counts("pages_read", 20 + 2);
}

#[tokio::test]
async fn aggregates_use_the_layout() {
    let mut tables =
        Warehouse::with(&[("a", ON_K), ("b", "CLUSTERED BY (k) INTO 4 BUCKETS")]).await;
    for (table, how) in [("a", "no hash table"), ("b", "bucket by bucket")] {
        tables.append(table, 0..10).await;
        let repeated = format!("SELECT k FROM {table} GROUP BY k HAVING count(*) > 1");
        let plan = tables.analyze(&format!("SELECT sum(k) FROM ({repeated}) r"), "45").await;
        plan.says(how).counts("rows_shuffled", 0);
        let distinct = format!("SELECT count(*) FROM (SELECT DISTINCT k FROM {table}) d");
        tables.analyze(&distinct, "1000").await.says(how).counts("rows_shuffled", 0);
    }
    let plan = tables.analyze("SELECT count(*), min(k), max(v) FROM a", "1010\t0\t6").await;
    plan.says("from the footers").counts("pages_read", 0);
    let joined = "SELECT count(*) FROM a JOIN b ON a.k = b.k WHERE a.j < 2 GROUP BY a.j";
    let plan = tables.analyze(joined, "103\n103").await;
    assert!(plan.says("partly").total("rows_shuffled") <= 4, "{}", plan.0);
}

#[tokio::test]
async fn many_threads_give_each_group_once() {
    let mut tables = Warehouse::new();
    tables.create("a", "CLUSTERED BY (j) SORTED BY (j) INTO 1 BUCKETS", 0..140_000).await;
    tables.create("b", "CLUSTERED BY (j) SORTED BY (j) INTO 1 BUCKETS", 0..20).await;
    let sizes = |rows| format!("SELECT count(*), min(n), max(n) FROM ({rows} GROUP BY a.j) g");
    tables.analyze(&sizes("SELECT count(*) AS n FROM a"), "10\t14000\t14000").await;
    let joined = sizes("SELECT count(*) AS n FROM a JOIN b ON a.j = b.j");
    tables.analyze(&joined, "10\t28000\t28000").await.uses(&["smb"]);
}

#[tokio::test]
async fn order_by_the_sort_key_with_a_limit_reads_one_end() {
    let mut tables = Warehouse::new();
    tables.create("a", ON_K, 0..20_000).await;
    let plan = tables.analyze("SELECT k FROM a ORDER BY k LIMIT 2", "0\n1").await;
    plan.counts("rows_sorted", 0).reads_pages_at_most(8);
    let last = "SELECT k, v + 1 FROM a ORDER BY k DESC LIMIT 2 OFFSET 1";
    tables.analyze(last, "19998\t7\n19997\t6").await.says("last pages").reads_pages_at_most(8);
    let filtered = "SELECT k FROM a WHERE k % 9000 = 1 ORDER BY k DESC LIMIT 2";
    tables.analyze(filtered, "18001\n9001").await;
}

#[tokio::test]
async fn a_bucket_sample_opens_only_its_files() {
    let mut tables = Warehouse::with(&[("a", ON_K)]).await;
    for (out_of, answer, files) in [(2, "500", 2), (4, "250", 1), (8, "125", 1)] {
        let query = format!("SELECT count(*) FROM a TABLESAMPLE (BUCKET 1 OUT OF {out_of})");
        tables.analyze(&query, answer).await.counts("files_opened", files);
    }
}

#[tokio::test]
async fn the_advice_of_explain_gives_a_merge() {
    let descending = "CLUSTERED BY (k) SORTED BY (k DESC) INTO 3 BUCKETS";
    let on_j = "CLUSTERED BY (j) SORTED BY (j) INTO 2 BUCKETS";
    let both_altered = format!("ALTER TABLE a {ON_K}; ALTER TABLE b {ON_K}");
    for (left, right, change, on) in [
        ("", "", "", ""),
        (ON_K, "CLUSTERED BY (k) INTO 4 BUCKETS", "", ""),
        (descending, ON_K, "", ""),
        (ON_K, on_j, "", "AND a.j = b.j"),
        ("", on_j, "", "AND a.j = b.j"),
        ("", "", "", "AND a.k = b.k + 0"),
        ("", "", &both_altered, ""),
        (
            ON_K,
            ON_K,
            "SET hive.optimize.bucketmapjoin.sortedmerge=false; SET hive.auto.convert.sortmerge.join=false",
            "",
        ),
    ] {
        let mut tables = Warehouse::with(&[("a", left), ("b", right)]).await;
        tables.run(change).await;
        let query = format!("{JOIN} {on}");
        let plan = tables.analyze(&query, "1000").await;
        tables.run(advice(&plan)).await;
        tables.analyze(&query, "1000").await.only_merges(1);
    }
}

#[tokio::test]
async fn the_advice_for_an_external_table_converts_it() {
    let mut tables = Warehouse::with(&[("a", ON_K)]).await;
    let location = format!("{ON_K} LOCATION '{}/b'", tables.folder.path().display());
    tables.create("b", &location, 0..1000).await;
    let plan = tables.analyze(JOIN, "1000").await;
    tables.run(advice(plan.says("does not trust"))).await;
    let converted = "SELECT count(*) FROM a JOIN b_sorted b ON a.k = b.k";
    tables.analyze(converted, "1000").await.only_merges(1);
}

fn advice(plan: &Plan) -> &str {
    let advice = plan.0.lines().find_map(|line| line.split_once("to allow smb: "));
    advice.unwrap_or_else(|| panic!("no advice in\n{}", plan.0)).1
}

#[tokio::test]
async fn settings_and_hints_choose_the_strategy() {
    let unsorted = "CLUSTERED BY (k) INTO 2 BUCKETS";
    let mut tables = Warehouse::with(&[("a", ON_K), ("b", unsorted)]).await;
    tables
        .analyze(JOIN, "1000")
        .await
        .uses(&["bucket-map"])
        .says("not smb: b is not stored sorted");
    for setting in ["hive.enforce.sortmergebucketmapjoin=true", "tenon.join.strategy=smb"] {
        let error = tables.error(&format!("SET {setting}; {JOIN}")).await;
        let name = setting.split('=').next().unwrap();
        assert!(error.contains(name) && error.contains("b is not stored sorted"), "{error}");
    }
    tables.run("RESET; SET hive.optimize.bucketmapjoin=false").await;
    tables.analyze(JOIN, "1000").await.uses(&["map"]);
    tables.run("SET hive.auto.convert.join=false").await;
    tables.analyze(JOIN, "1000").await.uses(&["reduce-side"]);
    for side in ["a", "b"] {
        let hinted = JOIN.replace("SELECT", &format!("SELECT /*+ MAPJOIN({side}) */"));
        tables.analyze(&hinted, "1000").await.uses(&["map"]).says(&format!("hashes {side} once"));
    }
    let error = tables.error(&format!("SET hive.enforce.bucketmapjoin=true; {JOIN}")).await;
    assert!(error.contains("hive.enforce.bucketmapjoin"), "{error}");
}

#[tokio::test]
async fn explain_shows_which_stages_wait_for_which() {
    let mut tables = Warehouse::with(&[("a", ON_K)]).await;
    tables.create("b", "", 0..1).await;
    let query = "EXPLAIN SELECT a.k FROM a JOIN b ON a.k = b.k \
                 WHERE a.v < (SELECT max(j) FROM a) ORDER BY a.k DESC LIMIT 3";
    let expected = "\
Stage 1 (depends on no other)
  The value of a subquery
    Combine the partial aggregates
      Aggregate max(a.j): from the footers, with no page read
        Scan a (j)
          - reads at most 4 of 4 files, 1000 rows
Stage 2 (depends on stage 1)
  Scan b (k)
    - reads at most 1 of 1 file, 1 row
Stage 3 (depends on stages 1, 2)
  Inner join strategy=map on a.k = b.k
    - hashes b once, and streams the other side past it
    - not smb: b is not stored sorted on the join key
    - to allow smb: ALTER TABLE b CLUSTERED BY (k) SORTED BY (k) INTO 4 BUCKETS; ALTER TABLE b COMPACT;
    - not bucket-map: b is not bucketed on the join key
    Scan a (k) where a.v < (subquery)
      - reads at most 4 of 4 files, 1000 rows
    Rows of stage 2
Stage 4 (depends on stages 1, 3)
  Keep the top 3 by k DESC
    Rows of stage 3";
    assert_eq!(tables.run(query).await, expected);
}
