//! `ROW FORMAT`, `STORED AS` and paths.

use super::Parser;
use crate::{Csv, Delimited, Error, FileFormat, Result, RowFormat, Storage};

const FORMAT_NAMES: [(&str, FileFormat); 5] = [
    ("TEXTFILE", FileFormat::Text),
    ("PARQUET", FileFormat::Parquet),
    ("PARQUETFILE", FileFormat::Parquet),
    ("ORC", FileFormat::Orc),
    ("ORCFILE", FileFormat::Orc),
];
const OTHER_FORMAT_NAMES: [&str; 4] = ["SEQUENCEFILE", "RCFILE", "AVRO", "AVROFILE"];

impl Parser<'_> {
    pub(super) fn path(&mut self) -> Result<String> {
        let path = self.string()?;
        if path.trim().is_empty() {
            return Err(Error::new("a path cannot be empty", self.previous().range()));
        }
        Ok(path)
    }

    pub(super) fn storage(&mut self) -> Result<Storage> {
        let mut storage = Storage::default();
        while self.storage_clause(&mut storage)? {}
        Ok(storage)
    }

    /// Adds a `ROW FORMAT` or `STORED AS` clause to `storage`, if one comes next.
    pub(super) fn storage_clause(&mut self, storage: &mut Storage) -> Result<bool> {
        let start = self.position;
        if storage.row_format.is_some() && self.at("ROW FORMAT") {
            return Err(self.error("ROW FORMAT is given twice"));
        }
        let stated = if self.eat("ROW FORMAT DELIMITED") {
            storage.row_format = Some(RowFormat::Delimited(self.delimited()?));
            None
        } else if self.eat("ROW FORMAT SERDE") {
            self.serde(storage)?
        } else if self.eat("STORED AS JSONFILE") {
            storage.row_format = Some(RowFormat::Json);
            Some(FileFormat::Text)
        } else if self.eat("STORED AS") {
            Some(self.file_format()?)
        } else {
            return Ok(false);
        };
        storage.file_format = match (storage.file_format.take(), stated) {
            // A serde of another kind, such as RegexSerDe, decides what its text files hold.
            (Some(other @ FileFormat::Other(_)), _) | (_, Some(other @ FileFormat::Other(_))) => {
                Some(other)
            }
            (Some(first), Some(second)) if first != second => {
                return Err(Error::new("the table is given two file formats", self.since(start)));
            }
            (first, second) => first.or(second),
        };
        Ok(true)
    }

    fn file_format(&mut self) -> Result<FileFormat> {
        if let Some(format) = self.choose(&FORMAT_NAMES) {
            return Ok(format);
        }
        if self.eat_any(&OTHER_FORMAT_NAMES) {
            return Ok(FileFormat::Other(self.previous().text.to_uppercase()));
        }
        if !self.eat("INPUTFORMAT") {
            return Err(self.expected("TEXTFILE, PARQUET or ORC"));
        }
        let input = format_of_class(self.string()?);
        self.expect("OUTPUTFORMAT")?;
        let output = format_of_class(self.string()?);
        match (input, output) {
            (other @ FileFormat::Other(_), _) | (_, other @ FileFormat::Other(_)) => Ok(other),
            (input, output) if input == output => Ok(input),
            _ => {
                let message = "INPUTFORMAT and OUTPUTFORMAT name different formats";
                Err(Error::new(message, self.previous().range()))
            }
        }
    }

    fn delimited(&mut self) -> Result<Delimited> {
        let mut format = Delimited::default();
        loop {
            if self.eat_any(&["FIELDS TERMINATED BY", "COLUMNS TERMINATED BY"]) {
                format.field = Some(self.delimiter()?);
            } else if self.eat("ESCAPED BY") {
                format.escape = Some(self.delimiter()?);
            } else if self.eat("COLLECTION ITEMS TERMINATED BY") {
                format.collection = Some(self.delimiter()?);
            } else if self.eat("MAP KEYS TERMINATED BY") {
                format.map_key = Some(self.delimiter()?);
            } else if self.eat("LINES TERMINATED BY") {
                let text = self.string()?;
                self.check_line_end(&text)?;
            } else if self.eat("NULL DEFINED AS") {
                format.null = Some(self.string()?);
            } else {
                let csv = "for quoted fields, use \
                           ROW FORMAT SERDE 'org.apache.hadoop.hive.serde2.OpenCSVSerde'";
                self.refuse(&[("ENCLOSED BY", csv), ("OPTIONALLY ENCLOSED BY", csv)])?;
                return Ok(format);
            }
        }
    }

    fn delimiter(&mut self) -> Result<u8> {
        let text = self.string()?;
        self.delimiter_byte(&text)
    }

    /// Hive reads a number as the byte of that value, so `'1'` is `\001`.
    fn delimiter_byte(&self, text: &str) -> Result<u8> {
        text.parse().map(i8::cast_unsigned).or_else(|_| self.single_byte(text))
    }

    fn single_byte(&self, text: &str) -> Result<u8> {
        match text.as_bytes() {
            &[byte] => Ok(byte),
            // As a file of properties, or a script quoted once too often, spells a tab.
            b"\\t" => Ok(b'\t'),
            _ => Err(Error::new(
                format!("a delimiter must be a single byte, but this is '{}'", text.escape_debug()),
                self.previous().range(),
            )
            .with_hint("write one ASCII character, or an escape such as '\\t' or '\\001'")),
        }
    }

    fn check_line_end(&self, text: &str) -> Result<()> {
        if matches!(text, "\n" | "10") {
            return Ok(());
        }
        Err(Error::new("LINES TERMINATED BY supports only '\\n'", self.previous().range())
            .with_hint("remove the clause"))
    }

    /// Reads a serde and its properties into `storage`, and gives the file format that it implies.
    fn serde(&mut self, storage: &mut Storage) -> Result<Option<FileFormat>> {
        let class = self.string()?;
        storage.properties =
            self.after("WITH SERDEPROPERTIES", Self::properties)?.unwrap_or_default();
        let mut take = |key: &str| {
            let matching = storage.properties.extract_if(.., |(other, _)| other == key);
            matching.last().map(|(_, value)| value)
        };
        // Every serde has this property, but only delimited text gives it a meaning.
        let default_field = take("serialization.format");
        storage.row_format = Some(match simple_name(&class) {
            "LazySimpleSerDe" | "MetadataTypedColumnsetSerDe" => {
                take("line.delim").map(|text| self.check_line_end(&text)).transpose()?;
                let byte = |text: Option<String>| text.map(|t| self.delimiter_byte(&t)).transpose();
                RowFormat::Delimited(Delimited {
                    field: byte(take("field.delim").or(default_field))?,
                    escape: byte(take("escape.delim"))?,
                    // Hive 2 misspells this key.
                    collection: byte(take("collection.delim").or(take("colelction.delim")))?,
                    map_key: byte(take("mapkey.delim"))?,
                    null: take("serialization.null.format"),
                })
            }
            "OpenCSVSerde" => {
                let mut byte = |key| take(key).map(|text| self.single_byte(&text)).transpose();
                RowFormat::Csv(Csv {
                    separator: byte("separatorChar")?,
                    quote: byte("quoteChar")?,
                    escape: byte("escapeChar")?,
                })
            }
            "JsonSerDe" => RowFormat::Json,
            _ => return Ok(Some(format_of_class(class))),
        });
        Ok(None)
    }
}

fn simple_name(class: &str) -> &str {
    class.rsplit_once('.').map_or(class, |(_, name)| name)
}

fn format_of_class(class: String) -> FileFormat {
    match simple_name(&class) {
        "TextInputFormat" | "HiveIgnoreKeyTextOutputFormat" | "IgnoreKeyTextOutputFormat" => {
            FileFormat::Text
        }
        "ParquetHiveSerDe" | "MapredParquetInputFormat" | "MapredParquetOutputFormat" => {
            FileFormat::Parquet
        }
        "OrcSerde" | "OrcInputFormat" | "OrcOutputFormat" => FileFormat::Orc,
        _ => FileFormat::Other(class),
    }
}
