//! Bound parameters.

use quickcheck::{Gen, QuickCheck};
use tenon_hiveql::{Error, Parameter, Parameters, Statement, split};

fn bound(text: &str, parameters: &Parameters) -> Result<Statement, Error> {
    split(text)[0].bind(parameters).parse(|_, _| Some("a_long_value".into()))
}

fn with(text: &str, values: &[Parameter]) -> Result<Statement, Error> {
    bound(text, &Parameters::Positional(values.into()))
}

fn tree(statement: Statement) -> String {
    match statement {
        Statement::Query(query) => query.ast.to_string(),
        other => panic!("not a query: {other:?}"),
    }
}

#[test]
fn any_text_arrives_as_it_was_given() {
    const PIECES: [&str; 16] = [
        "'", "\"", "\\", "${x}", "?", ":a", "--", "/*", ";", "\n", "\0", "%", "_", "u0041", "07",
        "é",
    ];
    fn arrives(picks: Vec<usize>) -> bool {
        let text = String::from_iter(picks.iter().map(|pick| PIECES[pick % PIECES.len()]));
        let parsed = with("CREATE DATABASE d COMMENT ?", &[Parameter::Text(text.clone())]);
        matches!(parsed, Ok(Statement::CreateDatabase(create)) if create.comment == Some(text))
    }
    let mut check = QuickCheck::new().rng(Gen::from_size_and_seed(12, 1)).tests(2000);
    check.quickcheck(arrives as fn(_) -> _);
}

#[test]
fn a_parameter_means_what_its_literal_does() {
    use Parameter::*;
    for (text, value, plain) in [
        ("SELECT 1-?", Integer(-2), "SELECT 1 - -2"),
        ("SELECT 1 LIMIT?", Integer(2), "SELECT 1 LIMIT 2"),
        ("SELECT '?', `?`, ? -- ?", Null, "SELECT '?', `?`, NULL"),
        ("SELECT ?", Decimal("-1.50".into()), "SELECT -1.50BD"),
        ("SELECT ?", Binary(vec![0, 255]), "SELECT X'00ff'"),
        ("SELECT 1 IN ?", List(vec![Integer(1), Null]), "SELECT 1 IN (1, NULL)"),
    ] {
        assert_eq!(tree(with(text, &[value]).unwrap()), tree(crate::statement(plain)));
    }
    let named = Parameters::Named([("a".into(), Integer(1)), ("A".into(), Integer(2))].into());
    assert_eq!(
        tree(bound("SELECT :a, :A, :a::string, ':a'", &named).unwrap()),
        tree(crate::statement("SELECT 1, 2, 1::string, ':a'"))
    );
}

#[test]
fn errors_point_into_the_text_as_it_was_written() {
    let long = [Parameter::Text("a text that is longer than its placeholder".into())];
    let blamed =
        |text: &'static str, values: &[Parameter]| &text[with(text, values).unwrap_err().range];
    assert_eq!(blamed("SELECT ${x}, ? FROM t WHERE ) 1", &long), ")");
    assert_eq!(blamed("SELECT ${x} FROM t LIMIT ?", &long), "?");
    assert_eq!(blamed("SELECT ${x}, ?", &[]), "?");
    assert_eq!(blamed("SELECT ?", &[Parameter::Decimal("1 OR 1".into())]), "?");
    assert!(with("SELECT '?'", &long).is_err());
    assert!(with("SET a=?", &long).is_err());
    assert!(with("SET a=?", &[]).is_ok());
}
