use tenon_storage::{Column, ColumnType, Partition, Value};

use super::*;

fn names(folder: &TempDir, pattern: &str) -> Result<Vec<String>> {
    let files = find_files(&format!("file://{}/{pattern}", folder.path().display()))?;
    let name = |file: &DataFile| file.path.strip_prefix(folder).unwrap().display().to_string();
    Ok(files.iter().map(name).collect())
}

#[test]
fn folders_and_globs_skip_hidden_names_and_survive_link_loops() {
    let files = ["b.csv", "a.csv", "_SUCCESS", ".a.csv.crc", "_loaded/c.csv", "sub/d.csv"];
    let folder = folder_with(&files.map(|name| (name, "")));
    std::os::unix::fs::symlink(folder.path(), folder.path().join("sub/up")).unwrap();
    assert_eq!(names(&folder, "").unwrap(), ["a.csv", "b.csv", "sub/d.csv"]);
    assert_eq!(names(&folder, "*.c*").unwrap(), ["a.csv", "b.csv"]);
    assert_eq!(names(&folder, "*/*.csv").unwrap(), ["sub/d.csv"]);
    assert_eq!(names(&folder, "**/*.csv").unwrap().len(), 3);
    assert_eq!(names(&folder, "_loaded").unwrap(), ["_loaded/c.csv"]);
    assert_fails(names(&folder, "*.tsv"), &["no files match", "*.tsv"]);
    assert_eq!(names(&folder, "{b,{a,x}}.csv").unwrap(), ["b.csv", "a.csv"]);
    assert_fails(names(&folder, &"{a,b}".repeat(40)), &["more than 100000 patterns"]);
    assert!(list_folder(&folder.path().join("absent")).unwrap().is_empty());
}

#[test]
fn remote_paths_and_transactional_tables_are_refused() {
    assert_fails(local_path("s3a://bucket/key"), &["s3a://", "not supported"]);
    assert_fails(local_path("file://data/x"), &["file:///data/x"]);
    let folder =
        folder_with(&[("t/delta_0000001_0000001_0000/bucket_00000", ""), ("u/base_2024/x", "")]);
    assert_fails(names(&folder, "t"), &["ACID"]);
    assert_fails(names(&folder, "t/*/bucket*"), &["ACID"]);
    assert_fails(names(&folder_with(&[("metadata/v1.metadata.json", "")]), ""), &["Iceberg"]);
    assert_eq!(names(&folder, "u").unwrap(), ["u/base_2024/x"]);
}

#[test]
fn any_partition_value_is_one_folder_and_reads_back() {
    fn partition_folder(column: &str, value: Option<&str>) -> String {
        let partition = Partition(vec![value.map_or(Value::Null, Value::from)]);
        partition.name(&[Column::new(0, column, ColumnType::String)])
    }
    assert_eq!(partition_folder("Dt", Some("../a b:é")), "dt=..%2Fa b%3Aé");
    fn property(value: Option<String>) -> bool {
        let name = partition_folder("k", value.as_deref());
        !name.contains(['/', '\0']) && tenon_text::parse_folder(&name) == Some(("k".into(), value))
    }
    assert!(property(Some("__HIVE_DEFAULT_PARTITION__".into())));
    check(property as fn(_) -> _);
}

#[test]
fn partition_values_come_from_the_clause_the_folders_or_the_file() {
    let folder = folder_with(&[("DT=a%2Fb/0", "1\n"), ("dt=__HIVE_DEFAULT_PARTITION__/0", "2\n")]);
    let options = ReadOptions { partition_columns: 1, ..table("id int, dt string") };
    let stated =
        ReadOptions { partition: vec![("dt".into(), Some("x".into()))], ..options.clone() };
    let one_folder = folder.path().join("DT=a%2Fb");
    assert_eq!(rows(folder.path(), &options).unwrap(), ["1|a/b", "2|NULL"]);
    assert_eq!(rows(&one_folder, &options).unwrap(), ["1|a/b"]);
    assert_eq!(rows(&one_folder, &stated).unwrap(), ["1|x"]);
    assert_fails(rows(folder.path(), &stated), &["'a/b'", "'x'"]);
    assert_fails(rows(folder.path(), &table("id int")), &["dt", "no such column"]);
    assert_eq!(load("0", "1\x01y\n", &options).unwrap(), ["1|y"]);
    assert_fails(load("0", "1\n", &options), &["PARTITION"]);
    assert_eq!(load("a.csv", "dt,id\nx,1\n", &stated).unwrap(), ["1|x"]);
    assert_fails(load("a.csv", "dt,id\ny,1\n", &stated), &["'y'", "'x'"]);
}
