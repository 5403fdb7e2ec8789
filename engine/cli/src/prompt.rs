//! The prompt: editing, history and completion.

use std::cell::RefCell;
use std::{env, io};

use rustyline::completion::{Completer, FilenameCompleter, Pair};
use rustyline::error::ReadlineError;
use rustyline::highlight::Highlighter;
use rustyline::hint::Hinter;
use rustyline::history::FileHistory;
use rustyline::validate::{ValidationContext, ValidationResult, Validator};
use rustyline::{Behavior, CompletionType, Config, Context, Editor, Helper};
use tenon_hiveql::{KEYWORDS, is_complete};

use crate::console;
use crate::failure::{Failure, Result};
use crate::script::Script;
use crate::shell::{Flow, Shell, is_quit};

const HISTORY_FILE: &str = ".tenon_history";
const HISTORY_ENTRIES: usize = 5000;

/// Runs what the user types, until `quit`, `exit` or Ctrl-D.
pub fn converse(shell: Shell) -> Result<()> {
    let shell = RefCell::new(shell);
    let mut editor = editor(&shell).map_err(terminal_failure)?;
    let history = env::home_dir().map(|home| home.join(HISTORY_FILE));
    // History is a convenience: the prompt works in a home that is new or read-only.
    let _ = history.as_ref().map(|path| editor.load_history(path));
    loop {
        let prompt = format!("tenon ({})> ", shell.borrow().session.database());
        let input = match editor.readline(&prompt) {
            Ok(input) => input,
            Err(ReadlineError::Interrupted) => continue,
            Err(ReadlineError::Eof) => return Ok(()),
            Err(error) => return Err(terminal_failure(error)),
        };
        let _ = history.as_ref().map(|path| editor.append_history(path));
        let mut shell = shell.borrow_mut();
        shell.interrupt.clear();
        match shell.run(&Script::of_text(&input)) {
            Ok(Flow::Continue) => {}
            Ok(Flow::Quit) => return Ok(()),
            Err(failure) => console::complain(&failure),
        }
    }
}

fn editor(shell: &RefCell<Shell>) -> rustyline::Result<Editor<Assistant<'_>, FileHistory>> {
    let config = Config::builder()
        // The prompt stays on the terminal when rows are sent elsewhere.
        .behavior(Behavior::PreferTerm)
        .completion_type(CompletionType::List)
        .auto_add_history(true)
        .max_history_size(HISTORY_ENTRIES)?;
    let mut editor = Editor::with_config(config.build())?;
    editor.set_helper(Some(Assistant(shell)));
    Ok(editor)
}

fn terminal_failure(error: ReadlineError) -> Failure {
    Failure::system("use the terminal")(io::Error::other(error))
}

/// Completes words, and knows when a statement is over.
struct Assistant<'a>(&'a RefCell<Shell>);

impl Validator for Assistant<'_> {
    fn validate(&self, context: &mut ValidationContext) -> rustyline::Result<ValidationResult> {
        let is_over = is_complete(context.input()) || is_quit(context.input());
        Ok(if is_over { ValidationResult::Valid(None) } else { ValidationResult::Incomplete })
    }
}

impl Completer for Assistant<'_> {
    type Candidate = Pair;

    fn complete(
        &self,
        input: &str,
        at: usize,
        _: &Context,
    ) -> rustyline::Result<(usize, Vec<Pair>)> {
        let before = &input[..at];
        let is_in_string = before.matches('\'').count() % 2 == 1;
        if is_in_string {
            return FilenameCompleter::new().complete_path(input, at);
        }
        let is_in_word = |c: char| c.is_alphanumeric() || c == '_' || c == '.';
        let mut word = &before[before.trim_end_matches(is_in_word).len()..];
        let names = self.0.borrow().session.names();
        let mut found = starting_with(word, &names);
        match word.rsplit_once('.') {
            // No table or setting starts so: the qualifier is an alias, and a column follows.
            Some((_, column)) if found.is_empty() => {
                (word, found) = (column, starting_with(column, &names));
            }
            Some(_) => {}
            None => found.extend(starting_with(word, KEYWORDS)),
        }
        // One case for all, or they would share no prefix to insert.
        let is_upper = word.starts_with(char::is_uppercase);
        for candidate in &mut found {
            *candidate = if is_upper { candidate.to_uppercase() } else { candidate.to_lowercase() };
        }
        found.sort();
        found.dedup();
        let pair = |text: String| Pair { display: text.clone(), replacement: text };
        Ok((at - word.len(), found.into_iter().map(pair).collect()))
    }
}

fn starting_with(prefix: &str, words: &[impl AsRef<str>]) -> Vec<String> {
    let prefix = prefix.to_lowercase();
    let words = words.iter().map(|word| word.as_ref().to_lowercase());
    words.filter(|word| word.starts_with(&prefix)).collect()
}

impl Hinter for Assistant<'_> {
    type Hint = String;
}

impl Highlighter for Assistant<'_> {}

impl Helper for Assistant<'_> {}
