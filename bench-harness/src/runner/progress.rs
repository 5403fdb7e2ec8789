//! Progress on standard error: a bar on a terminal, and otherwise a line for each step.

use std::time::Duration;

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

const STEPS: u64 = 1_000;
/// Seldom, since drawing takes a core from what is being timed.
const REDRAW_INTERVAL: Duration = Duration::from_millis(500);

/// Shows the current step for as long as it lives.
pub struct Progress {
    bar: ProgressBar,
    /// A run in rounds has so many steps that a log names only the rounds.
    logs_steps: bool,
}

impl Progress {
    pub fn start(round: Option<&str>) -> Self {
        let style = ProgressStyle::with_template("{prefix}{msg:44} [{bar:20}] {elapsed}");
        let bar = ProgressBar::new(STEPS)
            .with_style(style.expect("the template is valid").progress_chars("=> "))
            .with_prefix(round.map_or_else(String::new, |round| format!("{round}: ")))
            .with_finish(ProgressFinish::AndClear);
        if !bar.is_hidden() {
            bar.enable_steady_tick(REDRAW_INTERVAL);
        } else if let Some(round) = round {
            eprintln!("{round}");
        }
        Self { logs_steps: bar.is_hidden() && round.is_none(), bar }
    }

    pub fn step(&self, title: &str) {
        if self.logs_steps {
            eprintln!("{title}");
        }
        self.bar.reset();
        self.bar.set_message(title.to_owned());
    }

    /// Sets the share of the step that is done, from 0 to 1.
    pub fn set(&self, share: f64) {
        self.bar.set_position((share * STEPS as f64) as u64);
    }
}
