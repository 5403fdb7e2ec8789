//! No name or value leads outside its table's folder, or changes on the way through a text file.

use std::fs;

use crate::fixture::{fresh, output, run};

#[tokio::test(flavor = "multi_thread")]
async fn no_name_is_a_path() {
    let (folder, mut session) = fresh(Default::default());
    output(&mut session, "CREATE TABLE t (k INT)").await;
    for name in ["`..`", "`../u`", "`/u`", "`a/b`", "`..`.u", "``"] {
        for statement in [
            "CREATE TABLE @ (k INT)",
            "CREATE TEMPORARY TABLE @ AS SELECT 1",
            "CREATE VIEW @ AS SELECT 1",
            "CREATE DATABASE @",
            "ALTER TABLE t RENAME TO @",
            "DROP TABLE @",
            "DROP DATABASE @ CASCADE",
        ] {
            let statement = statement.replace('@', name);
            assert!(run(&mut session, &statement).await.is_err(), "{statement}");
        }
    }
    let detour = format!("'{}/absent/../warehouse/t/x'", folder.path().display());
    let refusal = run(&mut session, &format!("INSERT OVERWRITE DIRECTORY {detour} SELECT 1")).await;
    assert!(refusal.unwrap_err().to_string().contains("keeps for a table"));
    assert_eq!(output(&mut session, "SHOW TABLES").await, "t");
    assert_eq!(fs::read_dir(&folder).unwrap().count(), 1);
}

#[tokio::test(flavor = "multi_thread")]
async fn awkward_text_survives_as_a_partition_and_as_a_value() {
    let texts = r#"('..'), ('../../../x'), ('/x'), (''), (' '), ('a\tb\n'), ('a,"b"\r'), ('%2F'),
        ('\\N'), ('\001'), ('\000'), ('__HIVE_DEFAULT_PARTITION__'), (NULL)"#;
    for storage in [
        "",
        r"ROW FORMAT DELIMITED FIELDS TERMINATED BY '\t' ESCAPED BY '\\' LOCATION '@'",
        "ROW FORMAT SERDE 'org.apache.hadoop.hive.serde2.OpenCSVSerde' LOCATION '@'",
    ] {
        let (folder, mut session) = fresh(Default::default());
        let home = folder.path().join("warehouse/shared");
        let storage = storage.replace('@', home.to_str().unwrap());
        let script = format!(
            "CREATE TABLE t (s STRING, k INT) PARTITIONED BY (`/p` STRING) {storage};
            INSERT INTO t SELECT s, 1, s FROM (VALUES {texts}) v (s);
            SELECT count(*), sum(k) FROM t JOIN (VALUES {texts}) v (s) ON t.s <=> v.s AND `/p` <=> v.s"
        );
        assert_eq!(output(&mut session, &script).await, "13\t13", "{storage}");
        assert_eq!(fs::read_dir(&folder).unwrap().count(), 1);
    }
}
