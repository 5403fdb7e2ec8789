//! The columns of a text file that no table describes.

use std::collections::{BTreeMap, HashMap};
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;

use tenon_format::ColumnType;
use tenon_format::limits::COLUMNS_MAX;

use super::header::{Header, numbered_name};
use super::json::{Members, Value, for_each_object};
use super::layout::first_lines;
use super::margins::{Row, finite_number, refuse_heading, refuse_totals};
use super::source::{Blocks, Source, Syntax};
use super::tokenize::{Record, Records};
use super::{Piece, json_dialect, opens_as_json, pieces};
use crate::error::{Error, Result};
use crate::file::DataFile;
use crate::format::TextFormat;
use crate::values::Guess;

/// A file's columns in their order, each with what its values show of its type.
pub type Described = Vec<(String, Guess)>;

/// Reads a whole file on some threads, unless `goes_on` stops it, to find the columns that it has for
/// [`Purpose::Undeclared`](crate::Purpose::Undeclared).
///
/// Unless `lenient`, it is an error if CSV seems to have a row of units or of totals.
pub fn describe_text(
    file: &DataFile,
    lenient: bool,
    threads: usize,
    goes_on: impl Fn() -> bool + Sync,
) -> Result<Described> {
    let (format, (source, head)) = (TextFormat::default(), Source::of(file, None)?);
    let (text, terminator) = first_lines(&source, format.terminator)?;
    let syntax = |dialect| Syntax::new(source, dialect, &format, lenient);
    let reading = |pieces| Reading { pieces, threads, goes_on: &goes_on };
    if file.is_named_json() || opens_as_json(&text) {
        return json_columns(file, &reading(pieces(syntax(json_dialect(terminator)), &head, 0)?));
    }
    let header = Header::of(&text, terminator, &file.extension());
    let syntax = syntax(header.dialect);
    let reading = reading(pieces(syntax.clone(), &head, header.skipped_lines)?);
    Delimited { syntax, header, reading }.columns(lenient)
}

/// A file's pieces, and the threads that read them.
struct Reading<'a> {
    pieces: Vec<Piece>,
    threads: usize,
    goes_on: &'a (dyn Fn() -> bool + Sync),
}

impl Reading<'_> {
    /// What each piece comes to, in order, when `step` has been called until it finds no block.
    fn fold<T: Send>(
        &self,
        start: impl Fn() -> T + Sync,
        step: impl Fn(&mut T, &mut Blocks) -> Result<bool> + Sync,
    ) -> Result<Vec<T>> {
        let read = |piece: &Piece| {
            let (mut found, mut blocks) = (start(), (piece.open)()?);
            while (self.goes_on)() && step(&mut found, &mut blocks)? {}
            Ok(found)
        };
        let (next, count) = (AtomicUsize::new(0), self.pieces.len());
        let results = Mutex::new(BTreeMap::new());
        let work = || {
            while let at = next.fetch_add(1, Ordering::Relaxed)
                && at < count
            {
                let result: Result<T> = read(&self.pieces[at]);
                next.fetch_max(if result.is_err() { count } else { 0 }, Ordering::Relaxed);
                results.lock().expect("nothing here panics").insert(at, result);
            }
        };
        thread::scope(|scope| {
            (1..self.threads.min(count)).for_each(|_| _ = scope.spawn(work));
            work();
        });
        results.into_inner().expect("nothing here panics").into_values().collect()
    }
}

/// What some rows show. The first and the last are held back, to be compared with the others.
struct Seen {
    first: Option<Row>,
    between: Vec<Guess>,
    last: Option<Row>,
}

impl Seen {
    fn push(&mut self, row: Row) {
        if self.first.is_none() {
            self.first = Some(row);
        } else if let Some(earlier) = self.last.replace(row) {
            merge(&mut self.between, earlier.iter().map(Option::as_deref));
        }
    }

    fn append(mut self, later: Self) -> Self {
        self.between.iter_mut().zip(later.between).for_each(|(own, more)| own.merge(more));
        later.first.into_iter().chain(later.last).for_each(|row| self.push(row));
        self
    }
}

/// A file of fields, whose header is known.
struct Delimited<'a> {
    syntax: Syntax,
    header: Header,
    reading: Reading<'a>,
}

impl Delimited<'_> {
    fn columns(&self, lenient: bool) -> Result<Described> {
        let Header { names, dialect, skipped_lines } = &self.header;
        let nothing =
            || Seen { first: None, between: vec![Guess::default(); names.len()], last: None };
        let seen = self.fold(nothing, |seen, block| {
            let mut rows = block.records.iter().filter(|row| !block.is_blank(row));
            for row in rows.next().into_iter().chain(rows.next_back()) {
                seen.push(self.values(block, row).map(|value| value.map(Into::into)).collect());
            }
            rows.for_each(|row| merge(&mut seen.between, self.values(block, row)));
        })?;
        let Seen { first, between: guesses, last } = seen.into_iter().fold(nothing(), Seen::append);
        let (first, last): (Row, Row) = (first.unwrap_or_default(), last.unwrap_or_default());
        let with = |row: &Row, mut guesses: Vec<Guess>| {
            merge(&mut guesses, row.iter().map(Option::as_deref));
            guesses
        };
        let (above_last, below_first) = (with(&first, guesses.clone()), with(&last, guesses));

        let has_header = *skipped_lines > 0;
        let is_unnamed = |at: usize| has_header && names[at] == numbered_name(at);
        if !lenient && dialect.quote.is_some() && names.len() > 1 {
            let path = &self.syntax.source.file.path;
            refuse_totals(path, &last, &above_last, || self.sums())?;
            if has_header {
                refuse_heading(path, &first, &below_first, (1..names.len()).any(is_unnamed))?;
            }
        }
        let mut columns = Vec::from_iter(names.iter().cloned().zip(with(&first, below_first)));
        // Some files end every line with a separator.
        while let [.., (_, guess)] = columns[..]
            && guess == Guess::default()
            && is_unnamed(columns.len() - 1)
        {
            columns.pop();
        }
        Ok(columns)
    }

    /// The sum of the numbers in each column.
    fn sums(&self) -> Result<Vec<f64>> {
        let width = self.header.names.len();
        let pieces = self.fold(
            || vec![0.0; width],
            |sums, block| {
                for row in &block.records {
                    for (sum, value) in sums.iter_mut().zip(self.values(block, row)) {
                        *sum += value.and_then(finite_number).unwrap_or(0.0);
                    }
                }
            },
        )?;
        Ok((0..width).map(|at| pieces.iter().map(|sums| sums[at]).sum()).collect())
    }

    fn fold<T: Send>(
        &self,
        start: impl Fn() -> T + Sync,
        visit: impl Fn(&mut T, &Records) + Sync,
    ) -> Result<Vec<T>> {
        self.reading.fold(start, |found, blocks| {
            Ok(blocks.advance()?.then(|| visit(found, &blocks.block)).is_some())
        })
    }

    /// A row's values as [`Guess`] knows them. `None` says nothing of its column's type.
    fn values<'b>(
        &'b self,
        block: &'b Records,
        row: &Record,
    ) -> impl Iterator<Item = Option<&'b str>> {
        let is_csv = self.header.dialect.quote.is_some();
        block.fields(row).iter().map(move |field| match block.value(*field) {
            text if text == self.syntax.null_text => None,
            "NULL" | "null" if is_csv => None,
            // As pandas, Polars and DuckDB write them.
            "inf" | "-inf" | "nan" if is_csv => Some("NaN"),
            text => Some(text.trim_ascii()).filter(|text| !text.is_empty()),
        })
    }
}

fn merge<'a>(guesses: &mut [Guess], values: impl Iterator<Item = Option<&'a str>>) {
    for (guess, value) in guesses.iter_mut().zip(values) {
        if let Some(text) = value.filter(|_| !guess.is_settled()) {
            guess.merge(Guess::of(text));
        }
    }
}

fn json_columns(file: &DataFile, reading: &Reading) -> Result<Described> {
    let pieces = reading.fold(Keys::default, |keys, blocks| {
        let has_lines = blocks.fill()?;
        if has_lines {
            for_each_object(blocks, |_, members| keys.see(members))?;
        }
        Ok(has_lines)
    })?;
    let mut all = Keys::default();
    for (key, guess) in pieces.into_iter().flat_map(|keys| keys.columns) {
        all.guess_of(&key).map_err(|error| error.within(file.path.display()))?.merge(guess);
    }
    Ok(all.columns)
}

/// The keys of some objects, in the order of their coming.
#[derive(Default)]
struct Keys {
    columns: Described,
    places: HashMap<String, usize>,
}

impl Keys {
    fn see(&mut self, members: &Members) -> Result<()> {
        for (at, (key, value)) in members.iter().enumerate() {
            let guess = match self.columns.get_mut(at) {
                Some((usual, guess)) if usual == key => guess,
                _ => self.guess_of(key)?,
            };
            guess.merge(match value {
                _ if guess.is_settled() => continue,
                Value::Null => continue,
                Value::Other(text) => Guess::of(text),
                // JSON has no other way to write a time, but a number in quotes is text.
                Value::String(text) => match Guess::of(text).column_type() {
                    time @ (ColumnType::Date | ColumnType::Timestamp) => time.into(),
                    _ => ColumnType::String.into(),
                },
            });
        }
        Ok(())
    }

    fn guess_of(&mut self, key: &str) -> Result<&mut Guess> {
        let place = self.places.get(key).copied().unwrap_or(self.columns.len());
        if place == COLUMNS_MAX {
            return Err(Error::Invalid(format!(
                "the file has more than {COLUMNS_MAX} different keys. Declare a table with the \
                 columns that you need"
            )));
        } else if place == self.columns.len() {
            self.places.insert(key.into(), place);
            self.columns.push((key.into(), Guess::default()));
        }
        Ok(&mut self.columns[place].1)
    }
}
