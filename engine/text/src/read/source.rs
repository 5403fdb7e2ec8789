//! A text file's content: unzipped, decoded, and cut into blocks of whole records.

use std::io::{self, BufRead, BufReader, ErrorKind, Read, Seek, SeekFrom};
use std::ops::Range;

use encoding_rs::Encoding;
use encoding_rs_io::DecodeReaderBytesBuilder;
use flate2::read::MultiGzDecoder;

use super::tokenize::{Dialect, Records, StrayQuote, occurrences};
use crate::error::{Error, Result};
use crate::file::{DataFile, name_of};
use crate::format::{ROW_BYTES_MAX, TextFormat};

/// A block and its fields stay in the processor's cache while each column is parsed.
const BLOCK_BYTES: usize = if cfg!(any(test, fuzzing)) { 100 } else { 512 << 10 };

const GZIP_MAGIC: [u8; 2] = [0x1f, 0x8b];

/// Enough of a file to tell gzip and the byte order marks.
const HEAD_BYTES: u64 = 3;

type Input = Box<dyn Read + Send>;

/// How a file's bytes become text.
#[derive(Clone)]
pub(super) struct Source {
    pub file: DataFile,
    pub is_gzip: bool,
    pub encoding: Option<&'static Encoding>,
}

impl Source {
    /// A file's source, and its first few bytes.
    pub fn of(file: &DataFile, encoding: Option<&'static Encoding>) -> Result<(Self, Vec<u8>)> {
        let mut head = Vec::new();
        file.open()?.take(HEAD_BYTES).read_to_end(&mut head).map_err(Error::io(&file.path))?;
        let is_gzip = head.starts_with(&GZIP_MAGIC) || name_of(&file.path).ends_with(".gz");
        Ok((Self { file: file.clone(), is_gzip, encoding }, head))
    }

    /// The text after the first `lines` lines, and the length of those.
    pub fn after_lines(&self, lines: usize, terminator: u8) -> Result<(Input, u64)> {
        let file = self.file.open()?;
        let bytes: Input =
            if self.is_gzip { Box::new(MultiGzDecoder::new(file)) } else { Box::new(file) };
        let mut bytes = BufReader::new(bytes);
        // A byte order mark outranks the table's encoding.
        let marked = Encoding::for_bom(bytes.fill_buf().map_err(|error| self.failure(error))?);
        let mut decoder = DecodeReaderBytesBuilder::new();
        decoder
            .encoding(self.encoding.filter(|_| marked.is_none()))
            .utf8_passthru(true)
            .strip_bom(true);
        let mut text = BufReader::new(decoder.build(bytes));
        let mut skipped = 0;
        for _ in 0..lines {
            match text.skip_until(terminator).map_err(|error| self.failure(error))? {
                0 => break,
                length => skipped += length as u64,
            }
        }
        Ok((Box::new(text), skipped))
    }

    /// Some of the bytes of a file that needs no decoding.
    pub fn range(&self, range: Range<u64>) -> Result<Input> {
        let mut file = self.file.open()?;
        file.seek(SeekFrom::Start(range.start)).map_err(Error::io(&self.file.path))?;
        Ok(Box::new(file.take(range.end.saturating_sub(range.start))))
    }

    /// Appends up to `limit` bytes, and tells whether the input ended.
    pub fn read(&self, input: &mut Input, limit: usize, bytes: &mut Vec<u8>) -> Result<bool> {
        bytes.reserve(limit + 1);
        let count =
            input.take(limit as u64).read_to_end(bytes).map_err(|error| self.failure(error))?;
        Ok(count < limit)
    }

    fn failure(&self, error: io::Error) -> Error {
        match error.kind() {
            ErrorKind::UnexpectedEof | ErrorKind::InvalidInput | ErrorKind::InvalidData
                if self.is_gzip =>
            {
                Error::invalid(format!(
                    "{} is truncated or damaged, or is not gzip ({error}). Copy or export it again",
                    self.file.path.display()
                ))
            }
            _ => Error::io(&self.file.path)(error),
        }
    }
}

/// What a [`Blocks`] needs to know of a file.
#[derive(Clone)]
pub(super) struct Syntax {
    pub source: Source,
    pub dialect: Dialect,
    pub null_text: String,
    pub footer_lines: usize,
    pub lenient: bool,
}

impl Syntax {
    pub fn new(source: Source, dialect: Dialect, format: &TextFormat, lenient: bool) -> Self {
        let (null_text, footer_lines) = (format.null_text.clone(), format.footer_lines);
        Self { source, dialect, null_text, footer_lines, lenient }
    }

    /// All of the file after its first lines.
    pub fn after_lines(&self, lines: usize) -> Result<Blocks> {
        let (input, _) = self.source.after_lines(lines, self.dialect.terminator)?;
        Ok(Blocks::new(self.clone(), input, Start::AfterLines(lines)))
    }
}

/// Where in a file an input starts.
#[derive(Clone, Copy)]
pub(super) enum Start {
    AfterLines(usize),
    /// The lines before it are counted only if there is an error to report.
    AtByte(u64),
}

/// Reads an input one block at a time.
pub(super) struct Blocks {
    /// The current block.
    pub block: Records,
    syntax: Syntax,
    input: Input,
    start: Start,
    /// The length of the block's whole records. The text after them starts the next block.
    used: usize,
    /// What has been read beyond the block's text.
    unread: Vec<u8>,
    lines_before_block: usize,
    is_last: bool,
}

impl Blocks {
    pub fn new(syntax: Syntax, input: Input, start: Start) -> Self {
        let (block, unread) = (Records::default(), Vec::new());
        Self { block, syntax, input, start, used: 0, unread, lines_before_block: 0, is_last: false }
    }

    /// Moves to the next block, if there is one.
    pub fn advance(&mut self) -> Result<bool> {
        if !self.fill()? {
            return Ok(false);
        }
        self.tokenize().map(|_| true)
    }

    /// Moves to the next block, and returns its length. Its records may be left unread.
    pub fn skim(&mut self) -> Result<Option<usize>> {
        if !self.fill()? {
            return Ok(None);
        }
        let text = self.block.text.as_bytes();
        if self.syntax.dialect.quote.is_some_and(|quote| occurrences(quote, text) > 0) {
            self.tokenize()?;
        }
        Ok(Some(self.used))
    }

    /// Makes the block's text the next whole lines, but never those that may be the footer.
    pub fn fill(&mut self) -> Result<bool> {
        if self.is_last {
            return Ok(false);
        }
        let terminator = self.syntax.dialect.terminator;
        self.lines_before_block += self.block.lines_before(self.used, terminator);
        let mut bytes = std::mem::take(&mut self.block.text).into_bytes();
        bytes.drain(..self.used);
        bytes.append(&mut self.unread);
        if bytes.len() > ROW_BYTES_MAX {
            let problem = "the row is longer than 128 MiB. Is a closing quote missing?";
            return Err(self.place(0, Error::invalid(problem)));
        }
        let limit = BLOCK_BYTES.max(bytes.len());
        self.is_last = self.syntax.source.read(&mut self.input, limit, &mut bytes)?;
        if self.is_last && bytes.last().is_some_and(|last| *last != terminator) {
            bytes.push(terminator);
        }
        let end = memchr::memrchr_iter(terminator, &bytes).nth(self.syntax.footer_lines);
        self.unread.extend(bytes.drain(end.map_or(0, |at| at + 1)..));
        self.block.text = match String::from_utf8(bytes) {
            Ok(text) => text,
            Err(error) => self.replace_invalid(error)?,
        };
        self.used = self.block.text.len();
        Ok(true)
    }

    fn replace_invalid(&mut self, error: std::string::FromUtf8Error) -> Result<String> {
        let text = String::from_utf8_lossy(error.as_bytes()).into_owned();
        if self.syntax.lenient {
            return Ok(text);
        }
        self.block.text = text;
        let problem = "the text is not UTF-8. Save it as UTF-8, or name its encoding, as in \
                       TBLPROPERTIES ('serialization.encoding' = 'windows-1252')";
        Err(self.error_at(error.utf8_error().valid_up_to(), Error::invalid(problem)))
    }

    fn tokenize(&mut self) -> Result<()> {
        let (offset, problem) =
            match self.block.tokenize(self.syntax.dialect, &self.syntax.null_text) {
                Ok(used) if self.is_last && used < self.used => (
                    used,
                    "a quote opens here and never closes. Close it; the file may be truncated",
                ),
                Ok(used) => {
                    self.used = used;
                    return Ok(());
                }
                Err(StrayQuote(offset)) => (
                    offset,
                    "text follows a closing quote. Inside quotes, write a quote twice, or \
                 declare OpenCSVSerde with an escapeChar",
                ),
            };
        Err(self.error_at(offset, Error::invalid(problem)))
    }

    /// The lines of the block's text, each with its offset.
    pub fn lines(&self) -> impl Iterator<Item = (usize, &str)> {
        let (text, mut start) = (&self.block.text, 0);
        memchr::memchr_iter(self.syntax.dialect.terminator, text.as_bytes()).map(move |end| {
            let offset = std::mem::replace(&mut start, end + 1);
            (offset, &text[offset..end])
        })
    }

    /// Whether a record of the block is the first line of its file.
    pub fn is_first_line(&self, offset: usize) -> bool {
        self.line(self.block.lines_before(offset, self.syntax.dialect.terminator))
            .is_ok_and(|line| line == 1)
    }

    /// Puts the file and the line of an offset in the block before an error.
    pub fn error_at(&self, offset: usize, error: Error) -> Error {
        self.place(self.block.lines_before(offset, self.syntax.dialect.terminator), error)
    }

    fn place(&self, lines_in_block: usize, error: Error) -> Error {
        match self.line(lines_in_block) {
            Ok(line) => error
                .within(format_args!("{}, line {line}", self.syntax.source.file.path.display())),
            Err(failure) => failure,
        }
    }

    fn line(&self, lines_in_block: usize) -> Result<usize> {
        let lines_before_input = match self.start {
            Start::AfterLines(lines) => lines,
            Start::AtByte(offset) => {
                let source = &self.syntax.source;
                let (mut input, mut bytes, mut lines) = (source.range(0..offset)?, Vec::new(), 0);
                loop {
                    let is_last = source.read(&mut input, BLOCK_BYTES, &mut bytes)?;
                    lines += occurrences(self.syntax.dialect.terminator, &bytes);
                    bytes.clear();
                    if is_last {
                        break lines;
                    }
                }
            }
        };
        Ok(lines_before_input + self.lines_before_block + lines_in_block + 1)
    }
}
