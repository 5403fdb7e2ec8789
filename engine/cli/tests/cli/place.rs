//! An empty folder to run the command in.

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};

use tempfile::TempDir;

pub const TENON: &str = env!("CARGO_BIN_EXE_tenon");

pub struct Place(TempDir);

/// What a finished process has left.
#[derive(Debug)]
pub struct Ran {
    pub status: Option<i32>,
    pub out: String,
    pub err: String,
}

impl Place {
    pub fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        fs::write(self.path(name), contents).unwrap();
    }

    /// Every file under the folder, in order.
    pub fn files(&self) -> Vec<PathBuf> {
        fn under(path: &Path) -> Vec<PathBuf> {
            match fs::read_dir(path) {
                Ok(entries) => entries.flatten().flat_map(|entry| under(&entry.path())).collect(),
                Err(_) => vec![path.to_owned()],
            }
        }
        let mut files = under(self.0.path());
        files.sort();
        files
    }

    /// A program that starts in this folder, and knows no other warehouse or home.
    pub fn program(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        command.current_dir(&self.0).env_remove("TENON_WAREHOUSE").env("HOME", self.0.path());
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    pub fn tenon(&self, arguments: &[&str]) -> Command {
        let mut command = self.program(TENON);
        command.args(arguments);
        command
    }

    pub fn run(&self, arguments: &[&str]) -> Ran {
        self.tenon(arguments).output().unwrap().into()
    }

    pub fn run_with_input(&self, arguments: &[&str], input: &[u8]) -> Ran {
        let mut child = self.tenon(arguments).stdin(Stdio::piped()).spawn().unwrap();
        child.stdin.take().unwrap().write_all(input).unwrap();
        child.wait_with_output().unwrap().into()
    }

    /// The rows of statements that must succeed.
    #[track_caller]
    pub fn sql(&self, statements: &str) -> String {
        self.run(&["-e", statements]).rows()
    }
}

impl Ran {
    #[track_caller]
    pub fn rows(self) -> String {
        assert_eq!(self.status, Some(0), "{}", self.err);
        self.out
    }

    #[track_caller]
    pub fn assert_failed(&self, status: i32, message: &str) {
        assert!(self.status == Some(status) && self.err.contains(message), "{self:#?}");
    }
}

impl From<Output> for Ran {
    fn from(output: Output) -> Self {
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Self { status: output.status.code(), out: text(output.stdout), err: text(output.stderr) }
    }
}
