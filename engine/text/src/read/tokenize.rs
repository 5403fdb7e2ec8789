//! Cutting text into records and fields. Hive's text and CSV differ only in their dialect.

use std::ops::Range;

use tenon_format::VectorLevel;

/// The ASCII characters that give text its structure.
#[derive(Clone, Copy, Debug)]
pub(super) struct Dialect {
    pub separator: u8,
    pub terminator: u8,
    pub quote: Option<u8>,
    /// With quotes it counts only inside them, and without them everywhere.
    pub escape: Option<u8>,
}

/// A field's place in the text, or among the unescaped copies.
#[derive(Clone, Copy)]
pub(super) struct Field {
    start: u32,
    end: u32,
    form: Form,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Form {
    Bare,
    Quoted,
    Unescaped,
}

impl Field {
    fn new(range: Range<usize>, form: Form) -> Self {
        Self { start: range.start as u32, end: range.end as u32, form }
    }

    /// Whether it has neither quotes nor escapes, and so may stand for NULL.
    pub fn is_bare(self) -> bool {
        self.form == Form::Bare
    }
}

/// A row of the text.
#[derive(Clone)]
pub(super) struct Record {
    /// Where it starts in the text.
    pub offset: u32,
    fields: Range<u32>,
}

/// A quoted field is followed by more text, at this offset.
pub(super) struct StrayQuote(pub usize);

/// Some text and its records. The buffers are used again for each block of a file.
#[derive(Default)]
pub(super) struct Records {
    pub text: String,
    pub records: Vec<Record>,
    fields: Vec<Field>,
    unescaped: String,
}

impl Records {
    #[inline]
    pub fn fields(&self, record: &Record) -> &[Field] {
        &self.fields[record.fields.start as usize..record.fields.end as usize]
    }

    #[inline]
    pub fn value(&self, field: Field) -> &str {
        let holder = if field.form == Form::Unescaped { &self.unescaped } else { &self.text };
        &holder[field.start as usize..field.end as usize]
    }

    pub fn values(&self, record: &Record) -> Vec<&str> {
        self.fields(record).iter().map(|field| self.value(*field)).collect()
    }

    /// Whether a record has nothing but separators and spaces.
    #[inline]
    pub fn is_blank(&self, record: &Record) -> bool {
        let is_blank = |field: &Field| {
            field.is_bare()
                && self.text.as_bytes()[field.start as usize..field.end as usize]
                    .iter()
                    .all(u8::is_ascii_whitespace)
        };
        self.fields(record).iter().all(is_blank)
    }

    /// How many lines end before an offset.
    pub fn lines_before(&self, offset: usize, terminator: u8) -> usize {
        occurrences(terminator, &self.text.as_bytes()[..offset])
    }

    /// Finds the whole records of `text`, and returns where the last one ends. After an error, the
    /// records before it are there. `null_text` is kept as it is, even if it has the escape in it.
    pub fn tokenize(&mut self, dialect: Dialect, null_text: &str) -> Result<usize, StrayQuote> {
        VectorLevel::best().widen(
            #[inline(always)]
            || self.find_records(dialect, null_text),
        )
    }

    #[inline(always)]
    fn find_records(&mut self, dialect: Dialect, null_text: &str) -> Result<usize, StrayQuote> {
        self.records.clear();
        self.fields.clear();
        self.unescaped.clear();
        let Self { text, records, fields, unescaped } = self;
        let bytes = text.as_bytes();
        let mut marks = Marks::new(bytes, dialect);
        let (mut record_start, mut first_field, mut start, mut has_escape) = (0, 0, 0, false);
        while let Some(mut at) = marks.next() {
            let byte = bytes[at];
            let field = if byte == dialect.separator || byte == dialect.terminator {
                let has_return = byte == b'\n' && at > start && bytes[at - 1] == b'\r';
                let range = start..at - usize::from(has_return);
                if std::mem::take(&mut has_escape) && text[range.clone()] != *null_text {
                    unescape(&text[range], dialect, unescaped)
                } else {
                    Field::new(range, Form::Bare)
                }
            } else if dialect.quote.is_none() {
                // As in Hive, an escape cannot carry a field over the end of a line.
                has_escape = true;
                marks.skip_if(at + 1, |next| next != dialect.terminator);
                continue;
            } else if Some(byte) == dialect.quote && bytes[start..at].iter().all(|b| *b == b' ') {
                let Some((close, is_plain)) = marks.closing_quote(byte, dialect.escape) else {
                    break;
                };
                let inside = at + 1..close;
                let Some(end) = marks.next() else { break };
                let ends_field =
                    bytes[end] == dialect.separator || bytes[end] == dialect.terminator;
                if !ends_field || !bytes[close + 1..end].trim_ascii().is_empty() {
                    return Err(StrayQuote(close));
                }
                at = end;
                if is_plain {
                    Field::new(inside, Form::Quoted)
                } else {
                    unescape(&text[inside], dialect, unescaped)
                }
            } else {
                continue;
            };
            fields.push(field);
            start = at + 1;
            if bytes[at] == dialect.terminator {
                let end_field = fields.len() as u32;
                records
                    .push(Record { offset: record_start as u32, fields: first_field..end_field });
                (record_start, first_field) = (start, end_field);
            }
        }
        Ok(record_start)
    }
}

/// How often a byte occurs. Sums that fit in a byte let the compiler count a vector at a time.
pub(super) fn occurrences(wanted: u8, bytes: &[u8]) -> usize {
    let count = |chunk: &[u8]| chunk.iter().map(|byte| u8::from(*byte == wanted)).sum::<u8>();
    bytes.chunks(128).map(|chunk| usize::from(count(chunk))).sum()
}

/// Appends a field's value to `copies`.
fn unescape(raw: &str, dialect: Dialect, copies: &mut String) -> Field {
    let start = copies.len();
    let marks = [dialect.escape, dialect.quote].map(|mark| mark.map(char::from));
    let is_mark = |character| marks.contains(&Some(character));
    let mut characters = raw.chars().peekable();
    while let Some(character) = characters.next() {
        let escaped = characters
            .next_if(|next| is_mark(character) && (dialect.quote.is_none() || is_mark(*next)));
        copies.push(match escaped {
            Some('n') => '\n',
            Some('r') => '\r',
            other => other.unwrap_or(character),
        });
    }
    Field::new(start..copies.len(), Form::Unescaped)
}

/// The positions of a dialect's characters.
///
/// Fields are mostly too short to repay a search each, so 64 bytes at a time become a bit mask, in
/// loops that the compiler turns into vector code.
struct Marks<'a> {
    bytes: &'a [u8],
    wanted: [u8; 4],
    /// Where the bytes that `mask` describes end.
    scanned: usize,
    mask: u64,
}

impl<'a> Marks<'a> {
    const WIDTH: usize = u64::BITS as usize;

    fn new(bytes: &'a [u8], dialect: Dialect) -> Self {
        let Dialect { separator, terminator, quote, escape } = dialect;
        let wanted =
            [separator, terminator, quote.unwrap_or(separator), escape.unwrap_or(separator)];
        Self { bytes, wanted, scanned: 0, mask: 0 }
    }

    #[inline(always)]
    fn next(&mut self) -> Option<usize> {
        while self.mask == 0 {
            self.mask = Self::scan(self.bytes.get(self.scanned..)?, self.wanted);
            self.scanned += Self::WIDTH;
        }
        let at = self.scanned - Self::WIDTH + self.mask.trailing_zeros() as usize;
        self.mask &= self.mask - 1;
        Some(at)
    }

    #[inline(always)]
    fn scan(rest: &[u8], [a, b, c, d]: [u8; 4]) -> u64 {
        /// Multiplying by this gathers the low bits of eight bytes in the top byte.
        const GATHER: u64 = 0x0102_0408_1020_4080;
        let chunk: [u8; Marks::WIDTH] = rest
            .first_chunk()
            .copied()
            .unwrap_or_else(|| std::array::from_fn(|at| rest.get(at).copied().unwrap_or(u8::MAX)));
        let mut hits = [0; Self::WIDTH];
        for (hit, byte) in hits.iter_mut().zip(chunk) {
            *hit = u8::from((byte == a) | (byte == b) | (byte == c) | (byte == d));
        }
        let words = hits.as_chunks::<8>().0.iter().rev();
        words.fold(0, |mask, word| mask << 8 | u64::from_le_bytes(*word).wrapping_mul(GATHER) >> 56)
    }

    /// Passes over the byte at `at`, which comes next, if it is a mark that meets the test.
    #[inline]
    fn skip_if(&mut self, at: usize, test: impl Fn(u8) -> bool) -> bool {
        let skips =
            self.bytes.get(at).is_some_and(|byte| test(*byte) && self.wanted.contains(byte));
        skips && self.next().is_some()
    }

    /// The quote that ends the open field, and whether the field is free of escapes.
    #[inline]
    fn closing_quote(&mut self, quote: u8, escape: Option<u8>) -> Option<(usize, bool)> {
        let mut is_plain = true;
        loop {
            let at = self.next()?;
            let byte = self.bytes[at];
            let escapes = |next| {
                next == quote && byte == quote
                    || Some(byte) == escape && (next == quote || next == byte)
            };
            if self.skip_if(at + 1, escapes) {
                is_plain = false;
            } else if byte == quote {
                return Some((at, is_plain));
            }
        }
    }
}
