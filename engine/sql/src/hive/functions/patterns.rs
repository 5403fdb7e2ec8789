//! Functions of regular expressions and URLs.

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;
use std::sync::Arc;

use arrow::array::{ArrayRef, ListBuilder, StringViewBuilder};
use arrow::datatypes::DataType;
use datafusion::common::{Result, exec_datafusion_err, exec_err};
use datafusion::functions::regex::regexp_like;
use regex::Regex;
use tenon_format::ColumnType;

use crate::hive::function::{Function, INT, STRING, function};
use crate::hive::kernel::{Batch, kernel};
use crate::hive::operand::exprs;

/// How many compiled patterns each thread keeps from batch to batch.
const CACHED_PATTERNS_MAX: usize = 64;

pub fn all() -> Vec<Function> {
    let text = ColumnType::String;
    vec![
        function("regexp_like rlike regexp", &[STRING; 3]).at_least(2).calls(regexp_like),
        function("regexp_extract", &[STRING, STRING, INT]).default(1).runs(text, regexp_extract),
        function("regexp_replace", &[STRING; 3]).runs(text, regexp_replace),
        function("split", &[STRING; 2]).expands(|args| {
            Ok(kernel("split", DataType::new_list(DataType::Utf8View, true), exprs(args), split))
        }),
        function("parse_url", &[STRING; 3]).at_least(2).runs(text, parse_url),
    ]
}

fn compile(pattern: &str) -> Result<Rc<Regex>> {
    thread_local!(static CACHE: RefCell<HashMap<String, Rc<Regex>>> = RefCell::default());
    CACHE.with_borrow_mut(|cache| {
        if let Some(regex) = cache.get(pattern) {
            return Ok(Rc::clone(regex));
        }
        let regex = Regex::new(pattern).map(Rc::new).map_err(|error| {
            let error = error.to_string();
            let reason = error.lines().last().unwrap_or_default().trim_start_matches("error: ");
            exec_datafusion_err!("cannot use the regular expression '{pattern}': {reason}")
        })?;
        if cache.len() == CACHED_PATTERNS_MAX {
            cache.clear();
        }
        cache.insert(pattern.into(), Rc::clone(&regex));
        Ok(regex)
    })
}

fn regexp_extract(batch: &Batch) -> Result<ArrayRef> {
    let (text, regex, group) = (batch.text(0), batch.compiled(1, compile)?, batch.int(2));
    let mut locations = None;
    let mut missing = None;
    let extracted = batch.write(|row, out| {
        let (text, regex, group) = (text.get(row)?, regex.get(row)?, group.get(row)?);
        locations.take_if(|(owner, _)| !Rc::ptr_eq(owner, regex));
        let (_, found) =
            locations.get_or_insert_with(|| (Rc::clone(regex), regex.capture_locations()));
        if regex.captures_read(found, text).is_some() {
            if !(0..found.len() as i32).contains(&group) {
                missing = Some((Rc::clone(regex), group));
            }
            let (start, end) = found.get(usize::try_from(group).ok()?)?;
            out.push_str(&text[start..end]);
        }
        Some(())
    });
    match missing {
        Some((regex, group)) => exec_err!("'{regex}' has no group {group}; 0 is the whole match"),
        None => extracted,
    }
}

fn regexp_replace(batch: &Batch) -> Result<ArrayRef> {
    let (text, regex) = (batch.text(0), batch.compiled(1, compile)?);
    let template = batch.compiled(2, |java| Ok(template(java)))?;
    batch.write(|row, out| {
        let (text, regex, template) = (text.get(row)?, regex.get(row)?, template.get(row)?);
        out.push_str(&regex.replace_all(text, template));
        Some(())
    })
}

/// Java's replacement text in the regex crate's notation, where `$1a` would name a group `1a`.
fn template(java: &str) -> String {
    let mut template = String::new();
    let mut letters = java.chars().peekable();
    while let Some(letter) = letters.next() {
        match letter {
            '\\' if letters.next_if_eq(&'$').is_some() => template.push_str("$$"),
            '\\' => template.extend(letters.next()),
            '$' if let Some(digit) = letters.next_if(char::is_ascii_digit) => {
                template.extend(['$', '{', digit, '}']);
            }
            _ => template.push(letter),
        }
    }
    template
}

fn split(batch: &Batch) -> Result<ArrayRef> {
    let (text, regex) = (batch.text(0), batch.compiled(1, compile)?);
    let mut lists = ListBuilder::with_capacity(StringViewBuilder::new(), batch.rows);
    for row in 0..batch.rows {
        let Some((text, regex)) = text.get(row).zip(regex.get(row)) else {
            lists.append_null();
            continue;
        };
        let mut start = 0;
        // In Java, an empty match at the very start makes no empty first part.
        for separator in regex.find_iter(text).filter(|separator| separator.end() > 0) {
            lists.values().append_value(&text[start..separator.start()]);
            start = separator.end();
        }
        lists.values().append_value(&text[start..]);
        lists.append(true);
    }
    Ok(Arc::new(lists.finish()))
}

fn parse_url(batch: &Batch) -> Result<ArrayRef> {
    let (url, part) = (batch.text(0), batch.text(1));
    let key = (batch.arrays.len() > 2).then(|| batch.text(2));
    batch.write(|row, out| {
        let mut found = url_part(url.get(row)?, part.get(row)?)?;
        if let Some(key) = &key {
            let key = key.get(row).filter(|_| part.get(row) == Some("QUERY"))?;
            found = found.split('&').find_map(|pair| pair.strip_prefix(key)?.strip_prefix('='))?;
        }
        out.push_str(found);
        Some(())
    })
}

/// One part of `protocol://userinfo@host:port/path?query#ref`.
fn url_part<'a>(url: &'a str, part: &str) -> Option<&'a str> {
    let cut = |text: &'a str, at| text.split_once(at).map_or((text, None), |(a, b)| (a, Some(b)));
    let is_protocol = |name: &str| name.bytes().all(|byte| byte.is_ascii_alphanumeric());
    let (protocol, rest) = url.trim_ascii().split_once("://").filter(|(p, _)| is_protocol(p))?;
    let (rest, reference) = cut(rest, '#');
    let (authority, file) = rest.split_at(rest.find(['/', '?']).unwrap_or(rest.len()));
    let (path, query) = cut(file, '?');
    let (user, address) =
        authority.rsplit_once('@').map_or((None, authority), |(u, a)| (Some(u), a));
    match part {
        "PROTOCOL" => Some(protocol),
        "AUTHORITY" => Some(authority),
        "USERINFO" => user,
        "HOST" => Some(address.find(']').map_or(cut(address, ':').0, |end| &address[..=end])),
        "FILE" => Some(file),
        "PATH" => Some(path),
        "QUERY" => query,
        "REF" => reference,
        _ => None,
    }
}
