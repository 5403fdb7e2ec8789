//! Progress on standard error: a bar on a terminal, and otherwise a line for each step.

use std::time::Duration;

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

const STEPS: u64 = 1_000;
/// Seldom, since drawing takes a core from what is being timed.
const REDRAW_INTERVAL: Duration = Duration::from_millis(500);

/// Shows a step for as long as it lives.
pub struct Progress(ProgressBar);

impl Progress {
    pub fn start(title: &str) -> Self {
        let style = ProgressStyle::with_template("{msg:32} [{bar:30}] {elapsed}");
        let bar = ProgressBar::new(STEPS)
            .with_style(style.expect("the template is valid").progress_chars("=> "))
            .with_message(title.to_owned())
            .with_finish(ProgressFinish::AndClear);
        if bar.is_hidden() {
            eprintln!("{title}");
        } else {
            bar.enable_steady_tick(REDRAW_INTERVAL);
        }
        Self(bar)
    }

    /// Sets the share that is done, from 0 to 1.
    pub fn set(&self, share: f64) {
        self.0.set_position((share * STEPS as f64) as u64);
    }
}
