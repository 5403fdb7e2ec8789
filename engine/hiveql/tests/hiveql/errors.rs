//! What is refused, where, and with what advice.

use tenon_hiveql::{KEYWORDS, parse};

/// Each line is a statement with `«»` around the part at fault, `=>`, and text that the message or
/// the hint must hold.
fn check(cases: &str) {
    for (marked, expected) in cases.trim().lines().map(|line| line.split_once(" => ").unwrap()) {
        let text = marked.replace(['«', '»'], "");
        let error = parse(&text).expect_err(&text);
        let (before, rest) = text.split_at(error.range.start);
        let (fault, after) = rest.split_at(error.range.len());
        let said = format!("{error} {}", error.hint.as_deref().unwrap_or_default());
        assert_eq!(format!("{before}«{fault}»{after}"), marked, "{said}");
        assert!(said.contains(expected), "{text}: {said}");
    }
}

#[test]
fn slips_get_their_likely_fix() {
    check(
        "
        SELECT «‘»a’ => curly quote
        SELECT«\u{a0}»1 => non-breaking
        SELECT a«，»b => write ,
        SELECT «'»it\\'s => never closed
        SELECT «`»a => never closed
        SELECT 1 «/*» 2 => */
        SELECT «${day}» => SET hivevar:day=value
        «SELCT» 1 => did you mean SELECT
        SELECT a FORM «t» => did you mean FROM
        SELECT a FROM t LEFT «JION» u => did you mean JOIN
        SELECT a FROM t GROUP «a» => expected BY
        SELECT a, «FROM» t => comma
        SELECT «order», a FROM t => `order`
        SELECT a FROM t «SELECT» b => ; missing
        SELECT (1«» => expected )
        SELECT 1 LIMIT 1 «UNION» SELECT 2 => parentheses
        CREATE TABLE t (k «strng») => did you mean STRING
        CREATE TABLE t (k INT) CLUSTERED BY (k) INTO «BUCKETS» => INTO 32 BUCKETS
        CREATE TABLE t (k INT) «SORTED» BY (k) => CLUSTERED BY
        CREATE TABLE t (k INT) PARTITIONED BY («K» INT) => only in PARTITIONED BY
        SELECT * FROM t TABLESAMPLE(«BUCKETS» 1 OUT OF 2) => did you mean BUCKET
        INSERT INTO t PARTITION (d = 2012«-»08-01) SELECT 1 => in quotes
        «SET a b» => SET name=value",
    );
    assert!(parse("SET a=1\nSET b=2").unwrap_err().hint.unwrap().contains(';'));
}

#[test]
fn values_are_checked() {
    check(
        "
        SELECT «128Y» => TINYINT
        SELECT «1e38BD» => 38 digits
        SELECT INTERVAL «'1' YEAR TO MONTH» => units
        VALUES (1), «(1, 2)» => first row
        SELECT * FROM t TABLESAMPLE(BUCKET «5 OUT OF 4») => bucket 5 is past its denominator
        SELECT * FROM t TABLESAMPLE(BUCKET «0 OUT OF 4») => from 1
        SELECT * FROM t TABLESAMPLE(«101 PERCENT») => 0 to 100
        SELECT * FROM t LATERAL VIEW «posexplode(a)» v AS c => needs 2 column names
        SELECT a FROM t GROUP BY a, b GROUPING SETS (a«)» => b is in no grouping set
        CREATE TABLE t (k «DECIMAL(39)») => 1 to 38
        CREATE TABLE t (k «VARCHAR») => needs a length
        CREATE TABLE t (k INT) CLUSTERED BY (k) INTO «0» BUCKETS => at least 1
        CREATE TABLE t (k INT) LOCATION 'a' «LOCATION» 'b' => twice
        CREATE TABLE t (k INT) LOCATION «''» => empty
        CREATE TABLE t (k INT) ROW FORMAT DELIMITED FIELDS TERMINATED BY «'||'» => single byte
        CREATE TABLE t (k INT) ROW FORMAT DELIMITED LINES TERMINATED BY «';'» => only
        CREATE TABLE t «(k INT) AS» SELECT 1 => from the query
        DROP TABLE «`a/../b`» => letters, digits
        ALTER TABLE t COMPACT «'full'» => 'major'
        ALTER TABLE t ADD «PARTITION (p)» => needs a value
        INSERT INTO t PARTITION (p, «q =» 1) SELECT 1 => follows the dynamic
        FROM s INSERT INTO t SELECT 1 INSERT «OVERWRITE TABLE t» SELECT 2 => twice",
    );
}

#[test]
fn what_is_not_carried_out_is_refused_by_name() {
    check(
        "
        «UPDATE» t SET k = 1 => UPDATE is not supported
        «DELETE» FROM t => DELETE is not supported
        «MERGE» INTO t USING u ON true => MERGE is not supported
        «ADD JAR» hdfs:///a.jar => ADD JAR is not supported
        «CREATE TEMPORARY FUNCTION» f AS 'a.F' => FUNCTION is not supported
        SHOW «LOCKS» => SHOW LOCKS is not supported
        EXPLAIN «DEPENDENCY» SELECT 1 => DEPENDENCY is not supported
        EXPLAIN «DROP TABLE t» => takes a query
        SELECT «TRANSFORM(»a) USING 'cat' FROM t => TRANSFORM is not supported
        SELECT 1 + «explode»(a) FROM t => LATERAL VIEW
        SELECT a FROM t GROUP BY («SELECT» 1) => subquery
        SELECT a FROM t «ORDER BY a SORT BY a» => ORDER BY cannot be combined
        SELECT a FROM t «CLUSTER BY a» ORDER BY a => ORDER BY cannot be combined
        SELECT a FROM t «CLUSTER BY a SORT BY a» => CLUSTER BY cannot be combined
        SELECT a FROM t «FOR» UPDATE => found FOR
        SELECT * FROM t TABLESAMPLE(«100M») => by bytes
        SELECT * FROM (SELECT 1) «TABLESAMPLE»(1 ROWS) => only to a table
        CREATE TABLE t (k «STRUCT»<a:INT>) => STRUCT is not supported
        CREATE TABLE t (k INT «NOT NULL») => NOT NULL is not supported
        CREATE TABLE t (k INT, «PRIMARY KEY» (k)) => PRIMARY KEY is not supported
        CREATE TABLE t (k INT) «SKEWED BY» (k) ON (1) => SKEWED BY is not supported
        ALTER TABLE t «SET FILEFORMAT» ORC => SET FILEFORMAT is not supported",
    );
}

#[test]
fn keywords_are_sorted_and_distinct() {
    assert!(KEYWORDS.is_sorted_by(|a, b| a < b));
}
