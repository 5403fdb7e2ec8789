//! `SET`, `RESET` and `SOURCE`, whose arguments are raw text rather than tokens.

use crate::lexer::unclosed;
use crate::script::{comment_length, quoted_length, starts_comment};
use crate::{Error, Result, Statement};

pub(super) const COMMANDS: [&str; 3] = ["SET", "RESET", "SOURCE"];

/// Whether a statement that starts this way takes raw text.
pub(crate) fn is_raw(text: &str) -> bool {
    command(text).is_some()
}

fn command(text: &str) -> Option<&'static str> {
    let word = text.split(|c: char| !c.is_ascii_alphanumeric() && c != '_').next()?;
    COMMANDS.into_iter().find(|command| command.eq_ignore_ascii_case(word))
}

fn is_assignment(line: &str) -> bool {
    command(line.trim_start()) == Some("SET") && line.contains('=')
}

/// Parses the statement if it is one of these commands.
pub(super) fn raw_command(text: &str) -> Result<Option<Statement>> {
    let mut rest = text.trim_start();
    while starts_comment(rest)
        && let Some(length) = comment_length(rest)
    {
        rest = rest[length..].trim_start();
    }
    let start = text.len() - rest.len();
    let Some(command) = command(rest) else { return Ok(None) };
    let argument = without_comments(text, start + command.len())?;
    let argument = argument.trim().trim_end_matches(';').trim_end();
    let fault = |message: &str, hint| Err(Error::new(message, start..text.len()).with_hint(hint));
    let is_key = |key: &str| !key.is_empty() && !key.contains(char::is_whitespace);
    Ok(Some(match (command, argument.split_once('=')) {
        ("SOURCE", _) if argument.is_empty() => {
            return fault("SOURCE needs a file", "write SOURCE path/to/script.sql");
        }
        ("SOURCE", _) => Statement::Source(argument.trim_matches(['\'', '"']).into()),
        ("RESET", _) => {
            let keys = argument.split_whitespace().filter(|&key| key != "-d");
            Statement::Reset(keys.map(Into::into).collect())
        }
        (_, None) if matches!(argument, "" | "-v") => Statement::ShowSettings,
        (_, None) if is_key(argument) => Statement::ShowSetting(argument.into()),
        (_, Some((_, value))) if value.lines().skip(1).any(is_assignment) => {
            return fault("this SET runs on into the next command", "end each statement with ;");
        }
        (_, Some((key, value))) if is_key(key.trim()) => {
            Statement::Set { key: key.trim().into(), value: value.trim().into() }
        }
        _ => return fault("SET takes one name, then = and a value", "write SET name=value"),
    }))
}

/// The text from `offset` on, without its `--` comments.
fn without_comments(text: &str, mut offset: usize) -> Result<String> {
    let mut kept = String::new();
    while let Some(first) = text[offset..].chars().next() {
        let rest = &text[offset..];
        if rest.starts_with("--") {
            offset += comment_length(rest).unwrap_or(rest.len());
            continue;
        }
        let length = match first {
            '\'' | '"' | '`' => quoted_length(rest).ok_or_else(|| unclosed(first, offset))?,
            _ => first.len_utf8(),
        };
        kept += &rest[..length];
        offset += length;
    }
    Ok(kept)
}
