//! What the statements other than queries say.

use tenon_hiveql::*;

use crate::statement;

fn table(name: &str) -> TableName {
    let (database, name) = name.split_once('.').map_or((None, name), |(db, name)| (Some(db), name));
    TableName { database: database.map(Into::into), name: name.into() }
}

fn column(name: &str, column_type: ColumnType) -> Column {
    Column { name: name.into(), column_type, comment: None }
}

fn spec(pairs: &[(&str, &str)]) -> PartitionSpec {
    pairs.iter().map(|&(column, value)| (column.into(), Some(value.into()))).collect()
}

fn create(text: &str) -> CreateTable {
    let Statement::CreateTable(create) = statement(text) else { panic!("not CREATE TABLE") };
    *create
}

fn insert(text: &str) -> (Target, String) {
    let Statement::Insert(insert) = statement(text) else { panic!("not INSERT") };
    (insert.target, insert.query.ast.to_string())
}

#[test]
fn create_table_as_hive_prints_it() {
    let created = create(
        r"CREATE EXTERNAL TABLE `Sales.Orders`(`Id` bigint COMMENT 'Key', `date` decimal(12,2))
        COMMENT 'All' PARTITIONED BY (`day` varchar(10))
        CLUSTERED BY (id) SORTED BY (id ASC, date DESC) INTO 8 BUCKETS
        ROW FORMAT SERDE 'org.apache.hadoop.hive.serde2.lazy.LazySimpleSerDe'
        WITH SERDEPROPERTIES ('field.delim'='\t', 'line.delim'='\n', 'serialization.format'='\t',
          'serialization.encoding'='GBK')
        STORED AS INPUTFORMAT 'org.apache.hadoop.mapred.TextInputFormat'
        OUTPUTFORMAT 'org.apache.hadoop.hive.ql.io.HiveIgnoreKeyTextOutputFormat'
        LOCATION '/Data' TBLPROPERTIES ('Owner'='Me')",
    );
    let sort = |name: &str, descending| SortColumn { name: name.into(), descending };
    let expected = CreateTable {
        table: table("sales.orders"),
        external: true,
        temporary: false,
        if_not_exists: false,
        body: TableBody::Columns {
            columns: vec![
                Column { comment: Some("Key".into()), ..column("id", ColumnType::BigInt) },
                column("date", ColumnType::Decimal(12, 2)),
            ],
            partitioned_by: vec![column("day", ColumnType::Varchar(10))],
        },
        comment: Some("All".into()),
        bucketing: Some(Bucketing {
            columns: vec!["id".into()],
            sorted_by: vec![sort("id", false), sort("date", true)],
            buckets: 8,
        }),
        storage: Storage {
            row_format: Some(RowFormat::Delimited(Delimited {
                field: Some(b'\t'),
                ..Delimited::default()
            })),
            file_format: Some(FileFormat::Text),
            properties: vec![("serialization.encoding".into(), "GBK".into())],
        },
        location: Some("/Data".into()),
        properties: vec![("Owner".into(), "Me".into())],
    };
    assert_eq!(created, expected);
}

#[test]
fn create_table_from_another_or_a_query() {
    let like = create("CREATE TEMPORARY TABLE IF NOT EXISTS t LIKE db.u LOCATION 'x'");
    assert!(like.temporary && like.if_not_exists);
    assert_eq!(like.body, TableBody::Like(table("db.u")));

    let body = create("CREATE TABLE t PARTITIONED BY (p) STORED AS ORC AS SELECT *, 1 FROM u").body;
    let TableBody::Query { query, partitioned_by } = body else { panic!("no query") };
    assert_eq!(query.ast.to_string(), r#"SELECT *, 1 AS "_c1" FROM u"#);
    assert_eq!(partitioned_by, ["p"]);
}

#[test]
fn types_print_as_hive_spells_them() {
    let text = "CREATE TABLE t (a INTEGER, b Decimal, c NUMERIC(5), d DOUBLE PRECISION, e CHAR(2))";
    let TableBody::Columns { columns, .. } = create(text).body else { panic!("no columns") };
    let types: Vec<_> = columns.iter().map(|column| column.column_type.to_string()).collect();
    assert_eq!(types, ["int", "decimal(10,0)", "decimal(5,0)", "double", "char(2)"]);
}

#[test]
fn storage_clauses_are_resolved() {
    let delimited = Delimited {
        field: Some(1),
        escape: Some(b'\\'),
        collection: Some(254),
        map_key: Some(b';'),
        null: Some(String::new()),
    };
    let csv = Csv { separator: Some(b';'), quote: Some(b'\''), escape: None };
    for (clauses, row_format, file_format) in [
        ("", None, None),
        (
            r"ROW FORMAT DELIMITED FIELDS TERMINATED BY '1' ESCAPED BY '\\' COLLECTION ITEMS
              TERMINATED BY '-2' MAP KEYS TERMINATED BY '\073' NULL DEFINED AS '' STORED AS parquet",
            Some(RowFormat::Delimited(delimited)),
            Some(FileFormat::Parquet),
        ),
        (
            r#"ROW FORMAT SERDE 'a.OpenCSVSerde'
               WITH SERDEPROPERTIES ("separatorChar" = ";", "quoteChar" = "'")"#,
            Some(RowFormat::Csv(csv)),
            None,
        ),
        (
            "ROW FORMAT SERDE 'a.OrcSerde'
             STORED AS INPUTFORMAT 'a.OrcInputFormat' OUTPUTFORMAT 'a.OrcOutputFormat'",
            None,
            Some(FileFormat::Orc),
        ),
        ("STORED AS avro", None, Some(FileFormat::Other("AVRO".into()))),
        ("ROW FORMAT SERDE 'a.JsonSerDe'", Some(RowFormat::Json), None),
        ("STORED AS JSONFILE", Some(RowFormat::Json), Some(FileFormat::Text)),
        (
            "ROW FORMAT SERDE 'a.RegexSerDe' STORED AS TEXTFILE",
            None,
            Some(FileFormat::Other("a.RegexSerDe".into())),
        ),
    ] {
        let storage = create(&format!("CREATE TABLE t (k INT) {clauses}")).storage;
        assert_eq!(storage, Storage { row_format, file_format, properties: vec![] });
    }
}

#[test]
fn alter_table() {
    use TableChange::*;
    let test = |column: &str, comparison, value: &str| PartitionTest {
        column: column.into(),
        comparison,
        value: Some(value.into()),
    };
    for (text, change) in [
        ("RENAME TO db.u", Rename(table("db.u"))),
        ("ADD COLUMNS (a DATE) CASCADE", AddColumns(vec![column("a", ColumnType::Date)])),
        ("RENAME COLUMN a TO b", RenameColumn { old: "a".into(), new: "b".into() }),
        (
            "CHANGE a b BINARY AFTER c",
            ChangeColumn {
                old: "a".into(),
                new: column("b", ColumnType::Binary),
                position: Some(ColumnPosition::After("c".into())),
            },
        ),
        (
            "ADD IF NOT EXISTS PARTITION (p = -01) LOCATION 'x' PARTITION (p = NULL)",
            AddPartitions {
                partitions: vec![
                    (spec(&[("p", "-01")]), Some("x".into())),
                    (vec![("p".into(), None)], None),
                ],
                if_not_exists: true,
            },
        ),
        (
            "DROP IF EXISTS PARTITION (p >= 'a', p < DATE 'b'), PARTITION (q <> 2L) PURGE",
            DropPartitions {
                filters: vec![
                    vec![test("p", Comparison::GtEq, "a"), test("p", Comparison::Lt, "b")],
                    vec![test("q", Comparison::NotEq, "2")],
                ],
                if_exists: true,
                purge: true,
            },
        ),
        ("SET TBLPROPERTIES ('a'='b')", SetProperties(vec![("a".into(), "b".into())])),
        ("UNSET TBLPROPERTIES ('a')", UnsetProperties { keys: vec!["a".into()], if_exists: false }),
        (
            "CLUSTERED BY (k) INTO 2 BUCKETS",
            Cluster(Bucketing { columns: vec!["k".into()], sorted_by: vec![], buckets: 2 }),
        ),
        ("NOT CLUSTERED", NotClustered),
        ("NOT SORTED", NotSorted),
        ("PARTITION (p = ' a ') COMPACT 'MAJOR' AND WAIT", Compact(spec(&[("p", " a ")]))),
        ("CONCATENATE", Compact(vec![])),
    ] {
        let expected = Statement::AlterTable { table: table("t"), change };
        assert_eq!(statement(&format!("ALTER TABLE t {text}")), expected);
    }
}

#[test]
fn short_statements() {
    let (t, p) = (|| table("t"), || spec(&[("p", "1")]));
    let describe = |detail, partition, column: Option<&str>| {
        Statement::Describe(Describe {
            table: t(),
            detail,
            partition,
            column: column.map(Into::into),
        })
    };
    for (text, expected) in [
        ("USE Default", Statement::Use("default".into())),
        (
            "CREATE SCHEMA IF NOT EXISTS d COMMENT 'c' LOCATION 'l' WITH DBPROPERTIES ('a'='b')",
            Statement::CreateDatabase(CreateDatabase {
                name: "d".into(),
                if_not_exists: true,
                comment: Some("c".into()),
                location: Some("l".into()),
                properties: vec![("a".into(), "b".into())],
            }),
        ),
        (
            "DROP DATABASE d CASCADE",
            Statement::DropDatabase { name: "d".into(), if_exists: false, cascade: true },
        ),
        (
            "DROP TABLE IF EXISTS t PURGE",
            Statement::DropTable { table: t(), if_exists: true, purge: true },
        ),
        ("DROP VIEW t", Statement::DropView { view: t(), if_exists: false }),
        ("TRUNCATE TABLE t PARTITION (p=1)", Statement::Truncate { table: t(), partition: p() }),
        ("MSCK REPAIR TABLE t", Statement::Repair { table: t(), add: true, drop: false }),
        (
            "ANALYZE TABLE t PARTITION (p=1, q) COMPUTE STATISTICS FOR COLUMNS",
            Statement::Analyze(Analyze {
                table: t(),
                partition: p(),
                columns: Some(vec![]),
                no_scan: false,
            }),
        ),
        (
            "LOAD DATA LOCAL INPATH '/in/*' OVERWRITE INTO TABLE t PARTITION (p=1)",
            Statement::Load(Load {
                path: "/in/*".into(),
                local: true,
                overwrite: true,
                table: t(),
                partition: p(),
            }),
        ),
        ("DESC t", describe(Detail::Plain, vec![], None)),
        ("DESCRIBE FORMATTED t PARTITION (p=1) K", describe(Detail::Formatted, p(), Some("k"))),
        (
            "DESC DATABASE EXTENDED d",
            Statement::DescribeDatabase { name: "d".into(), extended: true },
        ),
        (
            "ADVISE BUCKETS FOR t PARTITION (p=1) JOIN u, d.v",
            Statement::AdviseBuckets {
                table: t(),
                partition: p(),
                joined: vec![table("u"), table("d.v")],
            },
        ),
    ] {
        assert_eq!(statement(text), expected);
    }
}

#[test]
fn show() {
    let text = |text: &str| Some(text.to_owned());
    for (what, expected) in [
        ("DATABASES LIKE 'a*'", Show::Databases(text("a*"))),
        ("TABLES IN d 'a|b'", Show::Tables(Listing { database: text("d"), pattern: text("a|b") })),
        ("VIEWS", Show::Views(Listing { database: None, pattern: None })),
        ("FUNCTIONS", Show::Functions(None)),
        ("PARTITIONS t PARTITION (p=true)", Show::Partitions(table("t"), spec(&[("p", "true")]))),
        ("BUCKETS d.t", Show::Buckets(table("d.t"), vec![])),
        ("COLUMNS FROM t IN d", Show::Columns(table("d.t"), None)),
        ("TBLPROPERTIES t ('K')", Show::Properties(table("t"), text("K"))),
        ("CREATE TABLE t", Show::CreateTable(table("t"))),
    ] {
        assert_eq!(statement(&format!("SHOW {what}")), Statement::Show(expected));
    }
}

#[test]
fn views_keep_their_text() {
    let source =
        split("CREATE OR REPLACE VIEW v (a COMMENT 'c') AS Select ${x} /* why */ FROM T -- end")[0];
    let Ok(Statement::CreateView(view)) = source.parse(|_, _| Some("K".into())) else {
        panic!("not CREATE VIEW")
    };
    assert!(view.or_replace);
    assert_eq!(view.columns, [("a".into(), Some("c".into()))]);
    assert_eq!(view.definition.text, "Select K /* why */ FROM T");
    assert_eq!(parse_view(&view.definition.text).as_ref(), Ok(&view.definition.query));

    let change = ViewChange::Redefine(view.definition);
    let expected = Statement::AlterView { view: table("v"), change };
    assert_eq!(statement("ALTER VIEW v AS Select K /* why */ FROM T"), expected);
}

#[test]
fn inserts() {
    let plain = TableTarget {
        table: table("t"),
        overwrite: false,
        static_partition: vec![],
        dynamic_partition: vec![],
        if_not_exists: false,
        columns: vec![],
    };
    for (text, target, query) in [
        ("INSERT INTO t (SELECT k FROM u)", plain.clone(), "(SELECT k FROM u)"),
        ("FROM u INSERT INTO TABLE t SELECT k WHERE v", plain.clone(), "SELECT k FROM u WHERE v"),
        (
            "INSERT INTO t PARTITION (p = 1, Q) (a, q) VALUES (1, \"x\"), (NULL, '')",
            TableTarget {
                static_partition: spec(&[("p", "1")]),
                dynamic_partition: vec!["q".into()],
                columns: vec!["a".into(), "q".into()],
                ..plain.clone()
            },
            "VALUES (1, 'x'), (NULL, '')",
        ),
        (
            "WITH w AS (SELECT k FROM u)
             INSERT OVERWRITE TABLE t PARTITION (p='a') IF NOT EXISTS SELECT * FROM w",
            TableTarget {
                overwrite: true,
                static_partition: spec(&[("p", "a")]),
                if_not_exists: true,
                ..plain.clone()
            },
            "WITH w AS (SELECT k FROM u) SELECT * FROM w",
        ),
    ] {
        assert_eq!(insert(text), (Target::Table(target), query.into()));
    }
    let storage = Storage { file_format: Some(FileFormat::Orc), ..Storage::default() };
    assert_eq!(
        insert("INSERT OVERWRITE LOCAL DIRECTORY 'out' STORED AS ORC SELECT 1").0,
        Target::Directory(DirectoryTarget { path: "out".into(), local: true, storage })
    );
}

#[test]
fn a_multi_insert_exposes_its_source() {
    let Statement::MultiInsert(MultiInsert { source, branches }) = statement(
        "FROM s LATERAL VIEW explode(a) v AS c
         INSERT OVERWRITE TABLE x SELECT s.k WHERE s.k > 1 LIMIT 5
         INSERT INTO y SELECT v.c GROUP BY v.c",
    ) else {
        panic!("not a multi-insert")
    };
    assert_eq!(source.ast.to_string(), "SELECT * FROM (SELECT *, unnest(a) AS c FROM s)");
    assert_eq!(
        branches.iter().map(|branch| branch.over_source.ast.to_string()).collect::<Vec<_>>(),
        [
            "SELECT s.k FROM `shared:source` WHERE s.k > 1 LIMIT 5",
            "SELECT c AS c FROM `shared:source` GROUP BY c",
        ]
    );
    assert_eq!(
        branches[0].insert.query.ast.to_string(),
        r#"SELECT s.k FROM (SELECT *, unnest(a) AS "c:11" FROM s) WHERE s.k > 1 LIMIT 5"#
    );
}

#[test]
fn explain_wraps_queries_and_writes() {
    for (words, analyze, detail, inner) in [
        ("", false, Detail::Plain, "SELECT 1"),
        ("ANALYZE", true, Detail::Plain, "INSERT INTO t VALUES (1)"),
        ("EXTENDED", false, Detail::Extended, "CREATE TABLE t AS SELECT 1"),
    ] {
        let expected = Explain { analyze, detail, statement: Box::new(statement(inner)) };
        assert_eq!(statement(&format!("EXPLAIN {words} {inner}")), Statement::Explain(expected));
    }
}
