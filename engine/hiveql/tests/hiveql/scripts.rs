//! Splitting, variables, and the place of an error.

use tenon_hiveql::{Namespace, Statement, is_complete, parse, split};

fn texts(script: &str) -> Vec<&str> {
    split(script).iter().map(|source| source.text()).collect()
}

fn lookup(namespace: Namespace, name: &str) -> Option<String> {
    let value = match (namespace, name) {
        (Namespace::HiveVar, "x") => "var",
        (Namespace::HiveConf, "x") => "conf",
        (Namespace::Env, "x") => "env",
        (Namespace::System, "x") => "system",
        (Namespace::HiveVar, "which") => "x",
        (Namespace::HiveVar, "indirect") => "<${x}>",
        (Namespace::HiveVar, "loop") => "${loop}${loop}",
        (Namespace::HiveVar, "columns") => "first_column, second_column,\nthird_column",
        _ => return None,
    };
    Some(value.into())
}

#[test]
fn semicolons_split_only_outside_quotes_and_comments() {
    assert_eq!(
        texts(
            r#"SELECT ';', "\";", `a;\`; ; SELECT 1 /* ; ' */ + -- ; '
2 -- end"#
        ),
        [r#"SELECT ';', "\";", `a;\`"#, "SELECT 1 /* ; ' */ + -- ; '\n2"]
    );
    assert_eq!(texts("\u{feff}-- it's\r\nUSE a;\r\n/* c */\r\n"), ["USE a"]);
    assert_eq!(texts("set in=/data/*; SELECT 1 /**/"), ["set in=/data/*", "SELECT 1"]);
}

#[test]
fn input_is_complete_when_every_statement_is_ended() {
    for input in ["", "-- note", "SELECT 1;", "SELECT ';'; -- '\n"] {
        assert!(is_complete(input), "{input}");
    }
    for input in ["SELECT 1", "SELECT ';", "SELECT 1 -- ;", "SELECT 1; SELECT", "/* ;", "'\\';"] {
        assert!(!is_complete(input), "{input}");
    }
}

#[test]
fn variables_are_substituted() {
    for (written, expected) in [
        ("${x} ${hivevar:x} ${hiveconf:x} ${env:x} ${system:x}", "var var conf env system"),
        ("'${hiveconf:${which}}'", "'conf'"),
        ("${indirect}", "<var>"),
        ("${unset} ${ x} $x ${", "${unset} ${ x} $x ${"),
    ] {
        let set = Statement::Set { key: "k".into(), value: expected.into() };
        assert_eq!(split(&format!("SET k={written}"))[0].parse(lookup), Ok(set));
    }
    let error = split("SELECT ${loop}")[0].parse(lookup).unwrap_err();
    assert_eq!((&*error.message, error.range), ("this variable never stops expanding", 7..14));
}

#[test]
fn commands_take_raw_text() {
    let set = |key: &str, value: &str| Statement::Set { key: key.into(), value: value.into() };
    for (text, expected) in [
        ("Set Hive.Input = a.B=c ;", set("Hive.Input", "a.B=c")),
        ("-- why\nSET hivevar:d='a--b' -- note", set("hivevar:d", "'a--b'")),
        ("SET columns=a,\nsource,\nb", set("columns", "a,\nsource,\nb")),
        ("SET k=", set("k", "")),
        ("SET k", Statement::ShowSetting("k".into())),
        ("set -v", Statement::ShowSettings),
        ("SET", Statement::ShowSettings),
        ("RESET a.b c", Statement::Reset(vec!["a.b".into(), "c".into()])),
        ("source /tmp/My File.sql", Statement::Source("/tmp/My File.sql".into())),
    ] {
        assert_eq!(parse(text), Ok(expected));
    }
}

#[test]
fn errors_are_shown_where_the_user_wrote_them() {
    let render = |script| {
        let source = *split(script).last().unwrap();
        source.render(&source.parse(lookup).unwrap_err())
    };
    assert_eq!(
        render("\u{feff}USE a;\r\nSELECT ${columns}\r\n\tFROM t WERE k\r\n;"),
        "line 3, column 14: expected the end of the statement, but found k\n   \
         FROM t WERE k\n               ^\nhint: did you mean WHERE for WERE?"
    );
    assert_eq!(
        render("USE a; SELECT '北京' c ${x}"),
        "line 1, column 22: expected the end of the statement, but found var\n  \
         USE a; SELECT '北京' c ${x}\n                         ^^^^"
    );
    let long = format!("SELECT {} ? {}", "1,".repeat(500), "2,".repeat(500));
    assert!(render(&long).len() < 400);
}
