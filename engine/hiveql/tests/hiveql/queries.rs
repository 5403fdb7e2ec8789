//! What queries become.

use std::ops::ControlFlow;

use sqlparser::ast::{
    Expr, Ident, SelectItem, SetExpr, TableFactor, Value, VisitMut, VisitorMut,
    visit_expressions_mut,
};
use tenon_hiveql::{
    Annotations, Sample, SampleKey, Statement, byte_range, parse_view, take_annotations,
};

use crate::{query, statement};

/// The expression's tree, with parentheses around every operator.
fn expression(text: &str) -> Expr {
    let SetExpr::Select(mut select) = *query(&format!("SELECT {text} AS e")).ast.body else {
        panic!("not a select")
    };
    let SelectItem::ExprWithAlias { mut expr, .. } = select.projection.remove(0) else {
        panic!("no alias")
    };
    let _ = visit_expressions_mut(&mut expr, |expr| {
        if matches!(expr, Expr::BinaryOp { .. } | Expr::UnaryOp { .. } | Expr::IsNull(_)) {
            *expr = Expr::Nested(Box::new(expr.clone()));
        }
        ControlFlow::<()>::Continue(())
    });
    expr
}

/// Each line is `written => planned`.
fn check(cases: &str, plan: impl Fn(&str) -> String) {
    for (written, planned) in cases.trim().lines().map(|line| line.split_once("=> ").unwrap()) {
        assert_eq!(plan(written), planned, "{written}");
    }
}

fn check_expressions(cases: &str) {
    check(cases, |text| expression(text).to_string());
}

fn check_queries(cases: &str) {
    check(&cases.replace("\n        => ", " => "), |text| query(text).ast.to_string());
}

#[test]
fn strings_take_hives_escapes() {
    for (written, value) in [
        (r#""it's" ' "so"'"#, "it's \"so\""),
        (r"'\001\t\n\r\0\b\Z\101'", "\u{1}\t\n\r\0\u{8}\u{1a}A"),
        (r"'\\d\d\'\;\%\_'", r"\dd';\%\_"),
        (r"'\u00e9\uD83D\uDE00\u12\é'", "é😀u12é"),
        ("'a''b'", "ab"),
    ] {
        assert_eq!(expression(written), Expr::value(Value::SingleQuotedString(value.into())));
    }
}

#[test]
fn literals_have_hives_types() {
    check_expressions(
        "
        1L => CAST(1 AS BIGINT)
        2s => CAST(2 AS SMALLINT)
        -128Y => CAST((-128) AS TINYINT)
        1e3D => CAST(1e3 AS DOUBLE)
        .5 => .5
        1.50BD => CAST('1.50' AS DECIMAL(3,2))
        -0.001BD => CAST('-0.001' AS DECIMAL(3,3))
        1.5e3BD => CAST('1500' AS DECIMAL(4,0))
        9223372036854775808 => CAST('9223372036854775808' AS DECIMAL(19,0))
        DATE \"2012-08-01\" => DATE '2012-08-01'
        INTERVAL '3' DAY => INTERVAL '3 day'
        INTERVAL -2 HOURS => INTERVAL '-2 hour'
        INTERVAL '1 month' => INTERVAL '1 month'
        INTERVAL '-1-6' YEAR TO MONTH => INTERVAL '-1 year -6 month'
        INTERVAL '1 2:3:4.5' DAY TO SECOND => INTERVAL '1 day 2 hour 3 minute 4.5 second'
        INTERVAL (n) DAY => CAST((TRY_CAST(n AS STRING) || ' day') AS INTERVAL)
        d + 3 days => (d + INTERVAL '3 day')",
    );
}

#[test]
fn operators_bind_as_in_hive() {
    check_expressions(
        "
        a OR b AND !c == d => (a OR (b AND (NOT (c = d))))
        a - b - c DIV d * e => ((a - b) - ((c DIV d) * e))
        a * b ^ c => (a * (b ^ c))
        a || b + c & d | e => (((a || (b + c)) & d) | e)
        -a + b IS NULL => ((negative(a) + b) IS NULL)
        a<=>b => (a <=> b)
        a IS DISTINCT FROM b AND c => ((NOT (a <=> b)) AND c)
        a BETWEEN 1 AND 2 AND b NOT IN (3) => (a BETWEEN 1 AND 2 AND b NOT IN (3))
        a RLIKE 'x' OR a NOT REGEXP 'y' => (regexp_like(a, 'x') OR (NOT regexp_like(a, 'y')))
        ~a => (a ^ CAST(-1 AS TINYINT))
        NOT EXISTS (SELECT k FROM t) => NOT EXISTS (SELECT k FROM t)",
    );
}

#[test]
fn casts_subscripts_and_calls() {
    check_expressions(
        "
        CAST(a AS DECIMAL) => TRY_CAST(a AS DECIMAL(10,0))
        a::integer => TRY_CAST(a AS INT)
        CAST(a AS VARCHAR(3)) => TRY_CAST(a AS VARCHAR(3))
        CAST(a AS CHAR(3)) => TRY_CAST(a AS CHAR(3))
        split(a, ',')[0] => index(split(a, ','), 0)
        t.a[i] => index(t.a, i)
        m['Key'] => m['Key']
        map(1, 2)[1] => index(map(1, 2), 1)
        IF(`A b`, Array(1), LEFT(T.2x, 1)) => if(`a b`, make_array(1), left(t.2x, 1))
        current_date => current_date()
        date + user + interval + year => (((date + user) + interval) + year)
        substring(a FROM 2 FOR 3) => substr(a, 2, 3)
        trim(LEADING '0' FROM a) => ltrim(a, '0')
        extract(dayofweek FROM d) => (EXTRACT(dow FROM d) + 1)
        count(DISTINCT a) FILTER (WHERE b) => count(DISTINCT a) FILTER (WHERE b)
        rank() OVER (DISTRIBUTE BY a SORT BY b DESC) => rank() OVER (PARTITION BY a ORDER BY b DESC)
        sum(a) OVER (ORDER BY b ROWS 2 PRECEDING) => sum(a) OVER (ORDER BY b ROWS 2 PRECEDING)
        CASE a WHEN 1 THEN 2 ELSE 3 END => CASE a WHEN 1 THEN 2 ELSE 3 END",
    );
}

#[test]
fn joins_and_ordering() {
    check_queries(
        "
        SELECT * FROM a JOIN b LEFT JOIN c LEFT SEMI JOIN `Db.D` CROSS JOIN e ON x
        => SELECT * FROM a CROSS JOIN b LEFT JOIN c ON true LEFT SEMI JOIN `db`.`d` ON true JOIN e ON x
        SELECT * FROM a, b LEFT ANTI JOIN c USING (K)
        => SELECT * FROM (a CROSS JOIN b LEFT ANTI JOIN c USING(k))
        SELECT * FROM ((SELECT k FROM a) x JOIN ((SELECT k FROM b) MINUS (SELECT k FROM c)) y)
        => SELECT * FROM ((SELECT k FROM a) x CROSS JOIN ((SELECT k FROM b) EXCEPT (SELECT k FROM c)) y)
        FROM t SELECT k GROUP BY k HAVING k > 1 DISTRIBUTE BY v SORT BY k DESC LIMIT 2, 3
        => SELECT k FROM t GROUP BY k HAVING k > 1 ORDER BY k DESC, distribute_by(v) LIMIT 3 OFFSET 2
        FROM a SELECT k UNION ALL FROM b SELECT k CLUSTER BY (k, v)
        => SELECT k FROM a UNION ALL SELECT k FROM b ORDER BY k, v",
    );
    assert!(query("SELECT * FROM (SELECT k FROM t ORDER BY k) s LIMIT 1").orders_without_limit);
    assert!(!query("SELECT k FROM t ORDER BY k LIMIT 1").orders_without_limit);
    assert!(!query("SELECT rank() OVER (ORDER BY k) FROM t SORT BY k").orders_without_limit);
}

#[test]
fn grouping() {
    check_queries(
        r#"
        SELECT a, GROUPING__ID FROM t GROUP BY a, b WITH ROLLUP ORDER BY grouping__id
        => SELECT a, grouping(a, b) AS grouping__id FROM t GROUP BY ROLLUP (a, b) ORDER BY grouping__id
        SELECT a FROM t GROUP BY a, b GROUPING SETS (b, (b, a), ()) HAVING grouping__id = 1
        => SELECT a FROM t GROUP BY GROUPING SETS ((b), (b, a), ()) HAVING grouping(a, b) = 1
        SELECT a FROM (SELECT grouping__id a FROM s) t GROUP BY a WITH CUBE
        => SELECT a FROM (SELECT grouping__id AS a FROM s) t GROUP BY CUBE (a)
        SELECT a, count(*) n FROM t GROUP BY 1, 2
        => SELECT a, count(*) AS n FROM t GROUP BY 1, CAST(2 AS INT)"#,
    );
}

#[test]
fn explode_becomes_unnest() {
    check_queries(
        r#"
        SELECT explode(a) FROM t
        => SELECT unnest(a) AS col FROM t
        SELECT explode(m) AS (k, v) FROM t
        => SELECT unnest(map_keys(m)) AS k, unnest(map_values(m)) AS v FROM t
        SELECT * FROM t LATERAL VIEW explode(a) v AS c LATERAL VIEW OUTER explode(v.c) w AS d
        => SELECT * FROM (SELECT *, unnest_outer("c:13") AS "d:25" FROM (SELECT *, unnest(a) AS "c:13" FROM t))
        SELECT v.* FROM t LATERAL VIEW explode(k) v AS k JOIN u ON v.k = u.k
        => SELECT "k:15" AS k FROM (SELECT *, unnest(k) AS "k:15" FROM t) JOIN u ON "k:15" = u.k
        SELECT c FROM t LATERAL VIEW explode(a) v AS c WHERE v.c IN (SELECT v.c FROM u v)
        => SELECT c FROM (SELECT *, unnest(a) AS c FROM t) WHERE c IN (SELECT v.c FROM u v)
        SELECT * FROM t LATERAL VIEW posexplode(a) v
        => SELECT * FROM (SELECT *, CAST(unnest(range(0, CAST(array_length(a) AS BIGINT))) AS INT) AS "pos:11", unnest(a) AS "val:11" FROM t)
        SELECT id FROM t LATERAL VIEW json_tuple(j, 'Id') v AS id
        => SELECT id FROM (SELECT *, get_json_object(j, '$.Id') AS id FROM t)"#,
    );
}

#[test]
fn columns_get_unique_names() {
    check_queries(
        r#"
        SELECT 1, k, 1, count(*) FROM t HAVING count(*) > 1 ORDER BY count(*), 1
        => SELECT 1 AS "_c0", k, 1 AS "_c2", count(*) AS "_c3" FROM t HAVING count(*) > 1 ORDER BY "_c3", 1
        SELECT DISTINCT a.k, b.k FROM t ORDER BY b.k, a.k
        => SELECT DISTINCT a.k, b.k AS "k:1" FROM t ORDER BY "k:1", a.k
        SELECT *, upper(v) v, rank() OVER () r FROM t QUALIFY r = 1 ORDER BY v
        => SELECT *, upper(v) AS "v:1", rank() OVER () AS r FROM t QUALIFY r = 1 ORDER BY "v:1"
        SELECT upper(v) v FROM t ORDER BY t.v
        => SELECT upper(v) AS "v:0" FROM t ORDER BY t.v"#,
    );
    let kept = "SELECT t.*, x FROM t";
    assert_eq!(parse_view(kept).unwrap().ast.to_string(), kept);
}

#[test]
fn headings_are_hives() {
    let header = query("SELECT a.k, b.k, V, a.x AS y, 1, 2 `12:30` FROM t").header;
    let planned = [(Some("a"), "k"), (None, "k:1"), (Some("a"), "v"), (None, "y"), (None, "_c4")];
    let headings = planned.map(|(table, name)| header.heading(table, name));
    assert_eq!(headings, ["a.k", "b.k", "v", "y", "_c4"]);
    assert_eq!(header.heading(None, "12:30:5"), "12:30");

    let header = query("SELECT *, k FROM t").header;
    assert_eq!([header.heading(Some("t"), "k"), header.heading(None, "k:1")], ["t.k", "k"]);
}

#[test]
fn spans_refer_to_the_text_as_written() {
    let source = tenon_hiveql::split("SELECT ${x}, Name")[0];
    let Ok(Statement::Query(query)) = source.parse(|_, _| Some("'a long\nvalue'".into())) else {
        panic!("not a query")
    };
    let SetExpr::Select(select) = *query.ast.body else { panic!("not a select") };
    let SelectItem::UnnamedExpr(Expr::Identifier(Ident { span, .. })) = select.projection[1] else {
        panic!("not a column")
    };
    assert_eq!(&source.text()[byte_range(span.start.column..span.end.column)], "Name");
}

struct Taken(Vec<Annotations>);

impl VisitorMut for Taken {
    type Break = ();

    fn pre_visit_table_factor(&mut self, factor: &mut TableFactor) -> ControlFlow<()> {
        self.0.push(take_annotations(factor));
        assert_eq!(take_annotations(factor), Annotations::default());
        ControlFlow::Continue(())
    }
}

fn annotations(mut query: tenon_hiveql::Query) -> Vec<Annotations> {
    let mut taken = Taken(vec![]);
    let _ = query.ast.visit(&mut taken);
    taken.0
}

#[test]
fn samples_are_carried_on_their_table() {
    let bucket = |on| Sample::Bucket { bucket: 3, out_of: 16, on };
    let columns = ["a", "b"].map(|name| Expr::Identifier(name.into())).to_vec();
    for (clause, sample) in [
        ("BUCKET 3 OUT OF 16", bucket(SampleKey::BucketColumns)),
        ("bucket 3 out of 16 on A, b", bucket(SampleKey::Expressions(columns))),
        ("BUCKET 3 OUT OF 16 ON Rand()", bucket(SampleKey::Random)),
        ("0.1 PERCENT", Sample::Percent(0.1)),
        ("10 ROWS", Sample::Rows(10)),
    ] {
        let text = format!("SELECT /*+ MAPJOIN(s) */ * FROM t TABLESAMPLE({clause}) s");
        assert_eq!(
            annotations(query(&text)),
            [Annotations { sample: Some(sample), map_join: true }]
        );
    }
}

#[test]
fn hints_mark_the_relations_of_their_own_select() {
    let marks = |query| annotations(query).iter().map(|a| u8::from(a.map_join)).collect::<Vec<_>>();
    for (text, expected) in [
        ("Select/*+ Mapjoin (B, c) */1 FROM a, x b, db.c", &[0, 1, 1][..]),
        ("SELECT /*+ STREAMTABLE(a), MAPJOIN(s) */ 1 FROM a, (SELECT 1 FROM s) s", &[0, 1, 0]),
        ("SELECT /*+ MAPJOIN(a) */ 1 FROM a UNION ALL SELECT /* MAPJOIN(a) */ 1 FROM a", &[1, 0]),
        ("FROM a JOIN b SELECT /*+ MAPJOIN(b, unknown) */ 1", &[0, 1]),
    ] {
        assert_eq!(marks(query(text)), expected, "{text}");
    }
    let text = "FROM a JOIN b INSERT INTO x SELECT 1 INSERT INTO y SELECT /*+ MAPJOIN(b) */ 2";
    let Statement::MultiInsert(insert) = statement(text) else { panic!("not a multi-insert") };
    assert_eq!(marks(insert.source), [0, 1]);
}
