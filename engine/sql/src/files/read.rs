//! From files of any format to their splits.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::sync::Arc;

use tenon_text::{
    DataFile, Described, Error, FileColumns, ReadOptions, Result, Split, Table, describe_text,
    text_splits,
};

use super::columnar::Format;

/// A file up to this size is one split, and is not opened until that is read.
const SMALL_FILE_BYTES: u64 = 1 << 20;

/// Cuts files into splits. Read one after another, the splits give the rows in the files' order.
pub fn plan_splits(files: &[DataFile], options: &ReadOptions) -> crate::Result<Vec<Split>> {
    let table = Arc::new(Table::new(options)?);
    let mut splits = Vec::new();
    for file in files {
        let columns = FileColumns::new(table.clone(), file)?;
        if file.bytes > SMALL_FILE_BYTES {
            splits.extend(split_file(file, columns)?);
        } else {
            let file = file.clone();
            splits.push(Split::new(file.bytes, move || {
                let parts = split_file(&file, columns.clone())?;
                Ok(Box::new(parts.into_iter().flat_map(|part| part.read())))
            }));
        }
    }
    Ok(splits)
}

fn split_file(file: &DataFile, columns: FileColumns) -> Result<Vec<Split>> {
    match format_of(file, columns.table.options.expects_orc)? {
        Some(format) => format.splits(file, columns),
        None => text_splits(file, columns),
    }
}

/// The columns of a file that no table describes. Text is read to its end, while `goes_on`.
pub fn describe(
    file: &DataFile,
    lenient: bool,
    threads: usize,
    goes_on: impl Fn() -> bool + Sync,
) -> Result<Described> {
    match format_of(file, false)? {
        Some(format) => format.describe(file),
        None => describe_text(file, lenient, threads, goes_on),
    }
}

/// Tells the format from the file's first and last bytes, and failing that from its name. `None`
/// is text.
fn format_of(file: &DataFile, expects_orc: bool) -> Result<Option<Format>> {
    let (head, tail) = ends(file.open()?).map_err(Error::io(&file.path))?;
    let foreign = match (&head[..], &tail[..], &*file.extension()) {
        // Parquet's first page header starts with 0x15, which no text has there.
        ([b'P', b'A', b'R', b'1', 0x15, ..], ..)
        | ([b'P', b'A', b'R', b'1', ..], b"PAR1", _)
        | (.., "parquet") => {
            return Ok(Some(Format::Parquet));
        }
        // ORC's last byte is the length of a postscript, which is above any line break.
        ([b'O', b'R', b'C', ..], [b'O', b'R', b'C', 0x0e..=0xff], _) | (.., "orc") => {
            return Ok(Some(Format::Orc));
        }
        // Hive leaves a file of no bytes for an empty bucket.
        ([_, ..], ..) if expects_orc => return Ok(Some(Format::Orc)),
        // Avro's header goes on with a count, and a key that starts with `avro.`.
        ([b'O', b'b', b'j', 1, ..], _, "avro")
        | ([b'O', b'b', b'j', 1, ..0x20, ..0x20, b'a', b'v'], ..) => "Avro",
        (b"ARROW1\0\0", ..) => "an Arrow or Feather file",
        ([b'S', b'E', b'Q', 6, ..], ..) => "a SequenceFile",
        ([b'P', b'K', 3, 4, ..], ..) | (.., "xls") => "a zip archive or a spreadsheet",
        (.., "zst" | "bz2" | "xz" | "lz4" | "lzo" | "snappy" | "deflate") => {
            "text that is compressed with anything but gzip"
        }
        _ => return Ok(None),
    };
    Err(Error::Unsupported(format!(
        "{}: reading {foreign} is not supported. Save it as Parquet, ORC, CSV or JSON Lines",
        file.path.display()
    )))
}

fn ends(mut file: File) -> io::Result<(Vec<u8>, Vec<u8>)> {
    let (mut head, mut tail) = (Vec::new(), Vec::new());
    if file.by_ref().take(8).read_to_end(&mut head)? == 8 {
        file.seek(SeekFrom::End(-4))?;
        file.take(4).read_to_end(&mut tail)?;
    }
    Ok((head, tail))
}
