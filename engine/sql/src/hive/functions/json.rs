//! `get_json_object`, which finds values in place and builds no tree.

use std::borrow::Cow;
use std::iter;

use serde::de::IgnoredAny;
use tenon_format::ColumnType;

use crate::hive::function::{Function, STRING, function};

pub fn all() -> Vec<Function> {
    vec![function("get_json_object", &[STRING, STRING]).runs(ColumnType::String, |batch| {
        let (json, path) = (batch.text(0), batch.compiled(1, |path| Ok(steps(path)))?);
        let mut found = Vec::new();
        batch.write(|row, out| {
            let (json, path) = (json.get(row)?, path.get(row)?.as_ref()?);
            serde_json::from_str::<IgnoredAny>(json).ok()?;
            found.clear();
            select(json.trim_ascii(), path, &mut found);
            match found[..] {
                [] | ["null"] => return None,
                [text] if text.starts_with('"') => out.push_str(&unquote(text)?),
                [value] => compact(value, out),
                _ => {
                    for (index, value) in found.iter().enumerate() {
                        out.push(if index == 0 { '[' } else { ',' });
                        compact(value, out);
                    }
                    out.push(']');
                }
            }
            Some(())
        })
    })]
}

enum Step {
    Member(String),
    Element(usize),
    Every,
}

/// Reads a path such as `$.store.book[0].title` or `$[*].id`.
fn steps(path: &str) -> Option<Vec<Step>> {
    let mut rest = path.strip_prefix('$')?;
    let mut steps = Vec::new();
    while !rest.is_empty() {
        if let Some(after) = rest.strip_prefix('.') {
            let name;
            (name, rest) = after.split_at(after.find(['.', '[']).unwrap_or(after.len()));
            steps.push(Step::Member(name.into()));
        } else {
            let index;
            (index, rest) = rest.strip_prefix('[')?.split_once(']')?;
            steps.push(if index == "*" { Step::Every } else { Step::Element(index.parse().ok()?) });
        }
    }
    Some(steps)
}

/// Adds the values at a path within valid JSON. A member of an array is that of each object in it.
fn select<'a>(value: &'a str, path: &[Step], found: &mut Vec<&'a str>) {
    let Some((step, rest)) = path.split_first() else { return found.push(value) };
    let mut items = items(value);
    match (step, value.as_bytes()[0]) {
        (Step::Member(name), b'{') => {
            let named = iter::from_fn(|| items.next().zip(items.next()))
                .filter(|(key, _)| unquote(key).is_some_and(|key| key == *name));
            named.last().into_iter().for_each(|(_, member)| select(member, rest, found));
        }
        (Step::Member(_), b'[') => {
            items.filter(|item| item.starts_with('{')).for_each(|item| select(item, path, found));
        }
        (Step::Element(index), b'[') => {
            items.nth(*index).into_iter().for_each(|item| select(item, rest, found));
        }
        (Step::Every, b'[') if rest.is_empty() => found.push(value),
        (Step::Every, b'[') => items.for_each(|item| select(item, rest, found)),
        _ => {}
    }
}

/// An array's elements, or an object's keys and values in turn.
fn items(container: &str) -> impl Iterator<Item = &str> {
    let (mut depth, mut start) = (0, 1);
    let ends = outside_strings(container).filter_map(move |(at, byte)| {
        depth += i32::from(matches!(byte, b'[' | b'{')) - i32::from(matches!(byte, b']' | b'}'));
        let ends_item = depth == 1 && matches!(byte, b',' | b':') || depth == 0;
        ends_item.then(|| container[std::mem::replace(&mut start, at + 1)..at].trim_ascii())
    });
    ends.filter(|item| !item.is_empty())
}

/// The bytes that are in no string, and where they are.
fn outside_strings(json: &str) -> impl Iterator<Item = (usize, u8)> {
    let (mut quoted, mut escaped) = (false, false);
    json.bytes().enumerate().filter(move |&(_, byte)| {
        quoted ^= byte == b'"' && !escaped;
        escaped = byte == b'\\' && !escaped;
        !quoted && byte != b'"'
    })
}

fn unquote(text: &str) -> Option<Cow<'_, str>> {
    match text.contains('\\') {
        true => serde_json::from_str::<String>(text).ok().map(Cow::Owned),
        false => text.get(1..text.len() - 1).map(Cow::Borrowed),
    }
}

/// Appends a value without the spaces between its parts.
fn compact(value: &str, out: &mut String) {
    let mut start = 0;
    for (at, _) in outside_strings(value).filter(|(_, byte)| byte.is_ascii_whitespace()) {
        out.push_str(&value[start..at]);
        start = at + 1;
    }
    out.push_str(&value[start..]);
}
