//! The text of a script, however its editor saved it.

use std::fs;
use std::io::{self, Read};
use std::path::Path;

use encoding_rs::UTF_8;

use crate::failure::{Failure, Result};

pub struct Script {
    pub text: String,
    /// The file that errors name.
    file: Option<String>,
}

impl Script {
    pub fn of_text(text: &str) -> Self {
        Self { text: text.replace("\r\n", "\n"), file: None }
    }

    pub fn read(path: &Path) -> Result<Self> {
        let file = path.display().to_string();
        let bytes = fs::read(path).map_err(|cause| {
            Failure::Statement(format!("cannot read the script {file}: {cause}"))
        })?;
        let script = Self::decode(&bytes, &file)?;
        Ok(Self { file: Some(file), ..script })
    }

    pub fn of_standard_input() -> Result<Self> {
        let mut bytes = Vec::new();
        io::stdin().read_to_end(&mut bytes).map_err(Failure::system("read standard input"))?;
        Self::decode(&bytes, "standard input")
    }

    /// A script is UTF-8, unless a byte order mark says UTF-16.
    fn decode(bytes: &[u8], origin: &str) -> Result<Self> {
        let (text, encoding, is_malformed) = UTF_8.decode(bytes);
        if is_malformed {
            let sound = text.chars().take_while(|c| *c != char::REPLACEMENT_CHARACTER);
            let line = 1 + sound.filter(|c| *c == '\n').count();
            return Err(Failure::Statement(format!(
                "{origin}: line {line} is not valid {}; save the script as UTF-8",
                encoding.name()
            )));
        }
        // As in Hive, a lone CR ends a line too, and so a comment.
        Ok(Self::of_text(&text.replace("\r\n", "\n").replace('\r', "\n")))
    }

    /// Names the script's file in the failure of one of its statements.
    pub fn blame(&self, failure: Failure) -> Failure {
        match (failure, &self.file) {
            (Failure::Statement(text), Some(file)) => Failure::Statement(format!("{file}: {text}")),
            (failure, _) => failure,
        }
    }
}
