//! Substitution of `${name}` and `${namespace:name}`.

use std::borrow::Cow;
use std::ops::Range;

use crate::{Error, Result};

/// How many times a variable's value may lead to another variable, as in Hive.
const DEPTH_MAX: usize = 40;
/// Stops values that double at each step long before memory runs out.
const VALUE_BYTES_MAX: usize = 64 << 20;

/// Where a variable is looked up.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Namespace {
    /// `hivevar:`, or no prefix: the user's variables.
    HiveVar,
    /// `hiveconf:`: settings.
    HiveConf,
    /// `env:`: the environment.
    Env,
    /// `system:`: system properties.
    System,
}

impl Namespace {
    /// Splits `hivevar:x` into its namespace and `x`. With no known prefix, the key is left whole.
    pub fn split(key: &str) -> (Option<Self>, &str) {
        match key.split_once(':') {
            Some(("hivevar", name)) => (Some(Self::HiveVar), name),
            Some(("hiveconf", name)) => (Some(Self::HiveConf), name),
            Some(("env", name)) => (Some(Self::Env), name),
            Some(("system", name)) => (Some(Self::System), name),
            _ => (None, key),
        }
    }
}

type Lookup<'a> = &'a dyn Fn(Namespace, &str) -> Option<String>;

/// A statement after substitution, which remembers where each part came from.
pub(crate) struct Expanded<'a> {
    pub text: Cow<'a, str>,
    /// For each substitution in order, the bytes of `text` and the bytes that they replace.
    edits: Vec<(Range<usize>, Range<usize>)>,
    /// What the edits were made to, if that is not the user's own text.
    earlier: Option<Box<Self>>,
}

impl<'a> Expanded<'a> {
    pub fn verbatim(text: &'a str) -> Self {
        Self { text: text.into(), edits: vec![], earlier: None }
    }

    /// As in Hive, this works inside strings too, and leaves a variable that is not set as it is.
    pub fn new(original: &'a str, lookup: Lookup) -> Result<Self> {
        Self::at_depth(original, lookup, 0)
    }

    fn at_depth(original: &'a str, lookup: Lookup, depth: usize) -> Result<Self> {
        let (mut text, mut edits, mut copied) = (String::new(), vec![], 0);
        for reference in references(original) {
            let endless = || {
                Error::new("this variable never stops expanding", reference.clone())
                    .with_hint("check whether its value refers to itself")
            };
            if depth > DEPTH_MAX || text.len() > original.len() + VALUE_BYTES_MAX {
                return Err(endless());
            }
            let expand = |text: &str| match Expanded::at_depth(text, lookup, depth + 1) {
                Ok(expanded) => Ok(expanded.text.into_owned()),
                Err(_) => Err(endless()),
            };
            let key = expand(&original[reference.start + 2..reference.end - 1])?;
            let (namespace, name) = Namespace::split(&key);
            let Some(value) = lookup(namespace.unwrap_or(Namespace::HiveVar), name) else {
                continue;
            };
            text += &original[copied..reference.start];
            let start = text.len();
            text += &expand(&value)?;
            copied = reference.end;
            edits.push((start..text.len(), reference));
        }
        if edits.is_empty() {
            return Ok(Self::verbatim(original));
        }
        Ok(Self { text: (text + &original[copied..]).into(), edits, earlier: None })
    }

    /// Substitutes again, for each of these ranges of the text in turn.
    pub fn replace(self, replacements: Vec<(Range<usize>, String)>) -> Self {
        if replacements.is_empty() {
            return self;
        }
        let (mut text, mut edits, mut copied) = (String::new(), vec![], 0);
        for (old, new) in replacements {
            text += &self.text[copied..old.start];
            copied = old.end;
            edits.push((text.len()..text.len() + new.len(), old));
            text += &new;
        }
        Self { text: (text + &self.text[copied..]).into(), edits, earlier: Some(Box::new(self)) }
    }

    /// An error in the text, moved to what the user wrote.
    pub fn locate(&self, error: Error) -> Error {
        Error { range: self.original(error.range.clone()), ..error }
    }

    /// The bytes as the user wrote them that gave these bytes of the text.
    pub fn original(&self, range: Range<usize>) -> Range<usize> {
        let locate = |offset: usize| {
            let edits_before = self.edits.partition_point(|(new, _)| new.start <= offset);
            match self.edits[..edits_before].last() {
                Some((new, old)) if offset < new.end => old.clone(),
                Some((new, old)) => old.end + offset - new.end..old.end + offset - new.end + 1,
                None => offset..offset + 1,
            }
        };
        let start = locate(range.start).start;
        let range = start..if range.is_empty() { start } else { locate(range.end - 1).end };
        match &self.earlier {
            Some(earlier) => earlier.original(range),
            None => range,
        }
    }
}

/// The outermost `${...}`s that hold no white space.
fn references(text: &str) -> Vec<Range<usize>> {
    let (mut found, mut open) = (Vec::<Range<usize>>::new(), vec![]);
    for (offset, byte) in text.bytes().enumerate() {
        match byte {
            b'$' if text[offset..].starts_with("${") => open.push(offset),
            b'}' if let Some(start) = open.pop() => {
                found.truncate(found.partition_point(|inner| inner.start < start));
                found.push(start..offset + 1);
            }
            _ if byte.is_ascii_whitespace() => open.clear(),
            _ => {}
        }
    }
    found
}
