//! An empty folder to run the command in.

use std::fs::{self, File};
use std::io::Write;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};

use tempfile::TempDir;

pub const TENON: &str = env!("CARGO_BIN_EXE_tenon");

/// The user that has no rights of its own.
const NOBODY: u32 = 65534;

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

    /// A place for [`run_with_fault`](Self::run_with_fault), unless this machine cannot do that.
    pub fn with_strace() -> Option<Self> {
        let place = Self::new();
        let traced = place.program("strace").args(["-o", "/dev/null", "true"]).status();
        let works = traced.is_ok_and(|status| status.success());
        if !works {
            eprintln!("skipped: strace is missing, or may not trace");
        }
        works.then_some(place)
    }

    pub fn copy(&self, from: impl AsRef<Path>, to: &str) {
        assert!(
            self.program("cp").arg("-R").arg(from.as_ref()).arg(to).status().unwrap().success()
        );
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

    /// Runs the command after some lines of shell, as a user who owns this folder and is not root.
    pub fn run_as_user(&self, preparation: &str, arguments: &[&str]) -> Ran {
        self.shell_as_user(&format!("{preparation}; exec"), arguments)
    }

    /// Runs the command with a system call tampered with, as strace's `inject` describes it.
    /// Gives nothing if the call was not made that often.
    pub fn run_with_fault(&self, injection: &str, arguments: &[&str]) -> Option<Ran> {
        let call = injection.split(':').next().unwrap();
        let strace = format!("exec strace -f -o trace -e trace={call} -e inject={injection}");
        let ran = self.shell_as_user(&strace, arguments);
        let trace = fs::read_to_string(self.path("trace")).unwrap();
        (trace.contains("(INJECTED)") || trace.contains("killed by")).then_some(ran)
    }

    fn shell_as_user(&self, prefix: &str, arguments: &[&str]) -> Ran {
        // The executable comes as standard input, since that user may not reach its folder.
        let mut shell = self.program("sh");
        shell.args(["-c", &format!("{prefix} /proc/self/fd/0 \"$@\""), "sh"]).args(arguments);
        if rustix::process::geteuid().is_root() {
            self.program("chown").args(["-R", &NOBODY.to_string(), "."]).status().unwrap();
            shell.uid(NOBODY).gid(NOBODY);
        }
        shell.stdin(File::open(TENON).unwrap()).output().unwrap().into()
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
