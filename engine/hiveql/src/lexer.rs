//! Text to tokens, by Hive's rules for quotes, escapes and numbers.

use std::ops::Range;

use crate::script::{comment_length, quoted_length, starts_comment};
use crate::{Error, Result};

/// A symbol comes before any that it starts with.
#[rustfmt::skip]
const SYMBOLS: [&str; 33] = [
    "<=>", "!~*", "<=", ">=", "<>", "!=", "==", "||", "::", "<<", ">>", "->", "!~", "~*", "(", ")",
    ",", ".", "=", "<", ">", "+", "-", "*", "/", "%", "!", "&", "|", "^", "~", "[", "]",
];
const NUMBER_SUFFIXES: [&str; 7] = ["", "Y", "S", "L", "F", "D", "BD"];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    /// A keyword or a bare name.
    Word,
    /// A name in backticks.
    QuotedName,
    /// A string in single or double quotes.
    String,
    /// A number, with any suffix.
    Number,
    Symbol,
    /// `/*+ ... */`, directly after `SELECT`.
    Hint,
    End,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Token<'a> {
    pub kind: Kind,
    /// As written, quotes included.
    pub text: &'a str,
    pub start: usize,
}

impl Token<'_> {
    pub fn range(&self) -> Range<usize> {
        self.start..self.start + self.text.len()
    }

    /// Whether this is the given keyword or symbol.
    pub fn is(&self, word: &str) -> bool {
        self.text.eq_ignore_ascii_case(word)
    }

    pub fn is_any(&self, words: &[&str]) -> bool {
        words.iter().any(|word| self.is(word))
    }

    pub fn is_name(&self) -> bool {
        matches!(self.kind, Kind::Word | Kind::QuotedName)
    }

    /// The name that this token spells, in lower case.
    pub fn name(&self) -> String {
        match self.kind {
            Kind::QuotedName => self.unquoted().replace("``", "`").to_lowercase(),
            _ => self.text.to_lowercase(),
        }
    }

    pub fn unquoted(&self) -> &str {
        &self.text[1..self.text.len() - 1]
    }
}

/// The tokens of one statement. The last is [`Kind::End`].
pub(crate) fn tokens(text: &str) -> Result<Vec<Token<'_>>> {
    let mut tokens = Vec::<Token>::new();
    let mut start = 0;
    let mut is_ended = false;
    while let Some(first) = text[start..].chars().next() {
        let rest = &text[start..];
        let previous = tokens.last();
        let follows_name = || previous.is_some_and(|t| t.is_name() && t.range().end == start);
        let (kind, length) = match first {
            _ if first.is_ascii_whitespace() || first == '\u{feff}' => (None, first.len_utf8()),
            _ if starts_comment(rest) => {
                let is_hint = rest.starts_with("/*+")
                    && previous.is_some_and(|token| token.is("SELECT") || token.kind == Kind::Hint);
                let length = comment_length(rest)
                    .ok_or_else(|| Error::new("this comment is never closed", start..start + 2))
                    .map_err(|error| error.with_hint("end it with */"))?;
                (is_hint.then_some(Kind::Hint), length)
            }
            ';' => {
                is_ended = true;
                (None, 1)
            }
            _ if is_ended => {
                return Err(Error::new("a second statement starts here", start..start));
            }
            '`' => (Some(Kind::QuotedName), name_length(rest, start)?),
            '\'' | '"' => {
                (Some(Kind::String), quoted_length(rest).ok_or_else(|| unclosed(first, start))?)
            }
            '0'..='9' | '.'
                if !follows_name()
                    && let Some(length) = number_length(rest) =>
            {
                (Some(Kind::Number), length)
            }
            _ if is_word_part(first) => (Some(Kind::Word), word_length(rest)),
            _ => match SYMBOLS.iter().find(|&&symbol| rest.starts_with(symbol)) {
                Some(symbol) => (Some(Kind::Symbol), symbol.len()),
                // Kept for the parser, which can name a clause such as `struct<a:int>` or
                // `ADD JAR hdfs://...` before it gets this far.
                None if first.is_ascii_graphic() && !rest.starts_with("${") => {
                    (Some(Kind::Symbol), 1)
                }
                None => return Err(stray(first, rest, start)),
            },
        };
        tokens.extend(kind.map(|kind| Token { kind, text: &rest[..length], start }));
        start += length;
    }
    let end = tokens.last().map_or(0, |token| token.range().end);
    tokens.push(Token { kind: Kind::End, text: "", start: end });
    Ok(tokens)
}

pub(crate) fn is_word_part(c: char) -> bool {
    c.is_alphanumeric() || c == '_'
}

fn word_length(text: &str) -> usize {
    text.find(|c| !is_word_part(c)).unwrap_or(text.len())
}

/// A doubled backtick stands for one.
fn name_length(text: &str, start: usize) -> Result<usize> {
    let mut length = 0;
    while text[length..].starts_with('`') {
        length += quoted_length(&text[length..]).ok_or_else(|| unclosed('`', start))?;
    }
    if length == 2 {
        return Err(Error::new("a name cannot be empty", start..start + length));
    }
    Ok(length)
}

/// `None` if this is no number but a `.` or a name such as `2020_sales`.
fn number_length(text: &str) -> Option<usize> {
    let bytes = text.as_bytes();
    let digits_end = |from: usize| {
        from + bytes.iter().skip(from).take_while(|byte| byte.is_ascii_digit()).count()
    };
    let mut end = digits_end(0);
    if bytes.get(end) == Some(&b'.') {
        end = digits_end(end + 1);
    }
    if &text[..end] == "." {
        return None;
    }
    if matches!(bytes.get(end), Some(b'e' | b'E')) {
        let exponent = end + 1 + usize::from(matches!(bytes.get(end + 1), Some(b'+' | b'-')));
        if digits_end(exponent) > exponent {
            end = digits_end(exponent);
        }
    }
    let suffix = &text[end..][..word_length(&text[end..])];
    let is_known = NUMBER_SUFFIXES.iter().any(|known| known.eq_ignore_ascii_case(suffix));
    is_known.then_some(end + suffix.len())
}

pub(crate) fn unclosed(quote: char, offset: usize) -> Error {
    let hint = match quote {
        '`' => "end the name with `".into(),
        _ => format!("end the string with {quote}; inside a string, write \\{quote} and \\\\"),
    };
    Error::new(format!("this {quote} is never closed"), offset..offset + 1).with_hint(hint)
}

/// The error for a character that is no part of HiveQL, most often pasted from a web page.
fn stray(found: char, rest: &str, start: usize) -> Error {
    let error = |message: String| Error::new(message, start..start + found.len_utf8());
    let code = format!("U+{:04X}", u32::from(found));
    match found {
        '$' => {
            let reference = &rest[..rest.find('}').map_or(2, |end| end + 1)];
            let name = reference.trim_matches(['$', '{', '}']);
            let name = if name.contains(':') { name.into() } else { format!("hivevar:{name}") };
            let message = format!("the variable {reference} is not set");
            let error = Error::new(message, start..start + reference.len());
            match name.strip_prefix("env:") {
                Some(name) => error.with_hint(format!("export {name} before running this")),
                None => error.with_hint(format!("write SET {name}=value; before this statement")),
            }
        }
        '‘' | '’' | '“' | '”' | '„' | '′' | '″' | '´' => {
            error(format!("{found} is a curly quote, as pasted from a web page"))
                .with_hint("replace curly quotes with straight ones: ' or \"")
        }
        '–' | '—' | '−' => error(format!("{found} is a typographic dash"))
            .with_hint("write - for minus, or -- to start a comment"),
        '\u{ff01}'..='\u{ff5e}' => {
            let plain = char::from((u32::from(found) - 0xfee0) as u8);
            error(format!("{found} is a full-width character")).with_hint(format!("write {plain}"))
        }
        _ if found.is_whitespace() || matches!(found, '\u{200b}'..='\u{200f}' | '\u{2060}') => {
            error(format!("this is a non-breaking or invisible space ({code})"))
                .with_hint("it often comes from a web page; replace it with an ordinary space")
        }
        _ => error(format!("the character {code} can appear only inside quotes")),
    }
}

/// The value of a string's text between its quotes.
pub(crate) fn unescape(mut text: &str) -> String {
    let mut value = String::with_capacity(text.len());
    while let Some(backslash) = text.find('\\') {
        value += &text[..backslash];
        text = &text[backslash..];
        // Java's strings are UTF-16, so two escapes in a row may make one character.
        let units: Vec<u16> = text.as_bytes().chunks(6).map_while(utf16_escape).collect();
        let length = match text.as_bytes()[1..] {
            _ if !units.is_empty() => {
                value += &String::from_utf16_lossy(&units);
                6 * units.len()
            }
            [high @ b'0'..=b'1', middle @ b'0'..=b'7', low @ b'0'..=b'7', ..] => {
                value.push(char::from((high - b'0') * 64 + (middle - b'0') * 8 + (low - b'0')));
                4
            }
            _ => {
                let Some(escaped) = text[1..].chars().next() else { break };
                match escaped {
                    '0' => value.push('\0'),
                    'b' => value.push('\u{8}'),
                    'n' => value.push('\n'),
                    'r' => value.push('\r'),
                    't' => value.push('\t'),
                    'Z' => value.push('\u{1a}'),
                    // These two keep their backslash, for LIKE.
                    '%' | '_' => value.extend(['\\', escaped]),
                    _ => value.push(escaped),
                }
                1 + escaped.len_utf8()
            }
        };
        text = &text[length..];
    }
    value + text
}

fn utf16_escape(escape: &[u8]) -> Option<u16> {
    let digits = escape.strip_prefix(b"\\u").filter(|digits| digits.len() == 4)?;
    let add = |unit: u16, &digit: &u8| Some(unit * 16 + char::from(digit).to_digit(16)? as u16);
    digits.iter().try_fold(0, add)
}
