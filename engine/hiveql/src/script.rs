//! Cutting a script into statements, and showing an error in its place.

use std::ops::Range;

use crate::variables::Expanded;
use crate::{Error, Namespace, Parameters, Result, Statement, parser};

/// How much of a long line is shown on each side of an error's start.
const CONTEXT_CHARS: usize = 60;

/// One statement of a script, not yet parsed.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Source<'a> {
    script: &'a str,
    offset: usize,
    text: &'a str,
    parameters: Option<&'a Parameters>,
}

impl<'a> Source<'a> {
    /// The statement as written, without its `;` or the comments and white space around it.
    pub fn text(&self) -> &'a str {
        self.text
    }

    /// The byte of the script at which the statement starts.
    pub fn offset(&self) -> usize {
        self.offset
    }

    /// The line of the script on which the statement starts, from 1.
    pub fn line(&self) -> usize {
        line_number(self.script, self.offset)
    }

    /// The statement with values for its `?` or `:name` placeholders.
    pub fn bind(self, parameters: &'a Parameters) -> Self {
        Self { parameters: Some(parameters), ..self }
    }

    /// Substitutes variables, then parses. Call it just before the statement runs, since the one
    /// before may set a variable. Errors and spans refer to [`text`](Self::text).
    pub fn parse(&self, lookup: impl Fn(Namespace, &str) -> Option<String>) -> Result<Statement> {
        parser::statement(&self.expand(&lookup)?)
    }

    /// The text that [`parse`](Self::parse) reads, with the values of variables and parameters.
    pub fn substituted(
        &self,
        lookup: impl Fn(Namespace, &str) -> Option<String>,
    ) -> Result<String> {
        Ok(self.expand(&lookup)?.text.into_owned())
    }

    fn expand(&self, lookup: &impl Fn(Namespace, &str) -> Option<String>) -> Result<Expanded<'a>> {
        let expanded = Expanded::new(self.text, lookup)?;
        match self.parameters {
            Some(parameters) => parameters.bind(expanded),
            None => Ok(expanded),
        }
    }

    /// Shows an error in this statement: its place in the script, the cause and the likely fix.
    ///
    /// ```text
    /// line 2, column 43: INTO BUCKETS needs the number of buckets
    ///   CREATE TABLE t (k INT) CLUSTERED BY (k) INTO BUCKETS
    ///                                                ^^^^^^^
    /// hint: write, for example, INTO 32 BUCKETS
    /// ```
    pub fn render(&self, error: &Error) -> String {
        let in_script = |offset| self.offset + self.text.floor_char_boundary(offset);
        let (start, end) = (in_script(error.range.start), in_script(error.range.end));
        let before = self.script[..start].rsplit(['\n', '\u{feff}']).next().unwrap_or_default();
        let after = self.script[start..].lines().next().unwrap_or_default();
        let (line, column) = (line_number(self.script, start), before.chars().count() + 1);

        let before = match before.char_indices().nth_back(CONTEXT_CHARS) {
            Some((cut, _)) => format!("...{}", &before[cut..]),
            None => before.into(),
        };
        let (after, ellipsis) = match after.char_indices().nth(CONTEXT_CHARS) {
            Some((cut, _)) => (&after[..cut], "..."),
            None => (after, ""),
        };
        let marked = &after[..end.saturating_sub(start).min(after.len())];
        let shown = format!("{before}{after}{ellipsis}").replace(char::is_control, " ");
        let (indent, carets) = (" ".repeat(width(&before)), "^".repeat(width(marked).max(1)));
        let hint = error.hint.as_ref().map(|hint| format!("\nhint: {hint}")).unwrap_or_default();
        format!("line {line}, column {column}: {error}\n  {shown}\n  {indent}{carets}{hint}")
    }
}

fn line_number(script: &str, offset: usize) -> usize {
    script[..offset].matches('\n').count() + 1
}

/// The terminal columns that text takes: two for each East Asian character.
fn width(text: &str) -> usize {
    let is_wide = |c| matches!(c, '\u{2e80}'..='\u{d7a3}' | '\u{ff01}'..='\u{ff60}');
    text.chars().map(|c| 1 + usize::from(is_wide(c))).sum()
}

/// The statements of a script, in order. Empty ones are left out, and the last needs no `;`.
pub fn split(script: &str) -> Vec<Source<'_>> {
    let source = |range: Range<usize>| Source {
        script,
        offset: range.start,
        text: &script[range],
        parameters: None,
    };
    let (ended, unfinished) = scan(script);
    ended.into_iter().chain(unfinished).map(source).collect()
}

/// Whether a prompt may run this input: every statement in it has its `;`, and nothing is open.
pub fn is_complete(input: &str) -> bool {
    scan(input).1.is_none()
}

/// The statements that end with `;`, and the one after them that does not.
fn scan(script: &str) -> (Vec<Range<usize>>, Option<Range<usize>>) {
    let (mut ended, mut current) = (vec![], None::<Range<usize>>);
    let (mut offset, mut is_raw) = (0, false);
    while let Some(first) = script[offset..].chars().next() {
        let rest = &script[offset..];
        let (length, is_content) = match first {
            '\'' | '"' | '`' => (quoted_length(rest).unwrap_or(rest.len()), true),
            // In a setting or a path, `/*` is a glob.
            '/' if is_raw => (1, true),
            '-' | '/' if starts_comment(rest) => {
                comment_length(rest).map_or((rest.len(), true), |length| (length, false))
            }
            ';' => {
                ended.extend(current.take());
                is_raw = false;
                (1, false)
            }
            _ => (first.len_utf8(), !first.is_ascii_whitespace() && first != '\u{feff}'),
        };
        if is_content {
            is_raw |= current.is_none() && parser::is_raw(rest);
            current.get_or_insert(offset..offset).end = offset + length;
        }
        offset += length;
    }
    (ended, current)
}

/// The length, quotes included, of the string or name that starts `text`, if it is closed.
pub(crate) fn quoted_length(text: &str) -> Option<usize> {
    let mut bytes = text.bytes().enumerate();
    let (_, quote) = bytes.next()?;
    while let Some((offset, byte)) = bytes.next() {
        if byte == quote {
            return Some(offset + 1);
        }
        if byte == b'\\' && quote != b'`' {
            bytes.next();
        }
    }
    None
}

pub(crate) fn starts_comment(text: &str) -> bool {
    text.starts_with("--") || text.starts_with("/*")
}

/// The length of the comment that starts `text`, if it is closed.
pub(crate) fn comment_length(text: &str) -> Option<usize> {
    match text.strip_prefix("/*") {
        Some(body) => body.find("*/").map(|length| length + 4),
        None => Some(text.find('\n').unwrap_or(text.len())),
    }
}
