//! Finding an error's place in a script, and the name that was probably meant.

use std::ops::Range;

use datafusion::common::{Column, SchemaError};
use datafusion::error::DataFusionError;
use tenon_hiveql::{Source, byte_range, column_name};

use crate::Error;

/// How many names a hint lists.
const LISTED_MAX: usize = 20;
/// How much of a statement is quoted when an error has no finer place.
const QUOTED_CHARS: usize = 60;

/// The error for a `kind` of thing, such as a table, that is not among the `known` ones.
pub fn unknown<S: AsRef<str>>(kind: &str, written: &str, known: &[S]) -> Error {
    let name = written.rsplit('.').next().unwrap_or(written);
    Error::Name {
        name: name.into(),
        message: format!("{kind} {written} does not exist"),
        hint: nearest(name, known).map(|near| format!("did you mean {near}?")),
    }
}

/// The known name that is a slip of the fingers away, if one is. Qualifiers do not count.
pub fn nearest<'a, S: AsRef<str>>(name: &str, known: &'a [S]) -> Option<&'a str> {
    let distance = |known: &str| {
        let bare = known.rsplit('.').next().unwrap_or(known);
        strsim::osa_distance(name, known).min(strsim::osa_distance(name, bare))
    };
    let allowed = name.chars().count().div_ceil(4).min(3);
    let scored = known.iter().map(|known| (distance(known.as_ref()), known.as_ref()));
    scored.min().filter(|(distance, _)| *distance <= allowed).map(|(_, known)| known)
}

/// Words an error of DataFusion's SQL planner, and places it where that gives a span.
pub fn planning_error(error: &DataFusionError, functions: impl FnOnce() -> Vec<String>) -> Error {
    let error = error.iter().next().unwrap_or(error);
    let diagnostic = error.diagnostic();
    let function = diagnostic.and_then(|found| found.message.strip_prefix("Invalid function '"));
    let worded = match (error.find_root(), function) {
        (_, Some(name)) => unknown("function", name.trim_end_matches('\''), &functions()),
        (DataFusionError::SchemaError(cause, _), _) => match cause.as_ref() {
            SchemaError::FieldNotFound { field, valid_fields } => {
                unknown_column(field, valid_fields)
            }
            SchemaError::AmbiguousReference { field } => Error::Name {
                name: field.name.clone(),
                message: format!("column {} is ambiguous", field.name),
                hint: Some(format!("say which table's is meant, as in t.{}", field.name)),
            },
            _ => Error::from_datafusion(error),
        },
        _ => Error::from_datafusion(error),
    };
    let span = diagnostic.and_then(|diagnostic| diagnostic.span);
    let Some(range) = span.map(|span| byte_range(span.start.column..span.end.column)) else {
        return worded;
    };
    let (message, hint) = match worded {
        Error::Name { message, hint, .. } => (message, hint),
        other => (other.to_string(), None),
    };
    tenon_hiveql::Error { message, range, hint }.into()
}

fn unknown_column(column: &Column, valid: &[Column]) -> Error {
    let written = |column: &Column| match &column.relation {
        Some(table) if !table.table().contains([':', '(']) => {
            format!("{}.{}", table.table(), column_name(&column.name))
        }
        _ => column_name(&column.name).to_owned(),
    };
    let mut known: Vec<String> = Vec::new();
    for name in valid.iter().map(written) {
        if !known.contains(&name) {
            known.push(name);
        }
    }
    let listed = || {
        let more = if known.len() > LISTED_MAX { ", ..." } else { "" };
        format!("the columns are {}{more}", known[..known.len().min(LISTED_MAX)].join(", "))
    };
    Error::Name {
        name: column.name.clone(),
        message: format!("column {} does not exist", written(column)),
        hint: match nearest(&column.name, &known) {
            Some(near) => Some(format!("did you mean {near}?")),
            None => (!known.is_empty()).then(listed),
        },
    }
}

/// The error with the place in the script that it is about.
pub fn in_script(error: Error, source: Source) -> Error {
    match error {
        Error::Placed(placed) => Error::Invalid(source.render(&placed)),
        Error::Name { name, message, hint } if let Some(range) = find(source.text(), &name) => {
            Error::Invalid(source.render(&tenon_hiveql::Error { message, range, hint }))
        }
        other => Origin::of(source).add_to(other),
    }
}

/// Which statement of a script is running, unless it is the first.
pub struct Origin(Option<String>);

impl Origin {
    pub fn of(source: Source) -> Self {
        let first_line = source.text().lines().next().unwrap_or_default();
        let start: String = first_line.chars().take(QUOTED_CHARS).collect();
        let more = if start.len() < source.text().len() { " ..." } else { "" };
        let describe = || format!("in the statement on line {}: {start}{more}", source.line());
        Self((source.offset() > 0).then(describe))
    }

    /// Names the statement under an error that has no finer place.
    pub fn add_to(&self, error: Error) -> Error {
        match (&self.0, error) {
            (None, error) | (_, error @ Error::Cancelled) => error,
            (Some(origin), Error::Unsupported(text)) => {
                Error::Unsupported(format!("{text}\n  {origin}"))
            }
            (Some(origin), error @ (Error::Engine(_) | Error::Io { .. })) => {
                Error::Engine(format!("{error}\n  {origin}"))
            }
            (Some(origin), error) => Error::Invalid(format!("{error}\n  {origin}")),
        }
    }
}

/// The first place where a name stands as a whole word, in any case.
fn find(text: &str, name: &str) -> Option<Range<usize>> {
    let is_word = |character: char| character == '_' || character.is_alphanumeric();
    let text = text.to_ascii_lowercase();
    let mut places = text.match_indices(name).map(|(start, _)| start..start + name.len());
    places.find(|at| !text[..at.start].ends_with(is_word) && !text[at.end..].starts_with(is_word))
}
