//! A progress bar that shows only on a terminal, and only once the work has taken a while.

use indicatif::{ProgressBar, ProgressDrawTarget, ProgressFinish, ProgressStyle};
use std::borrow::Cow;
use std::time::Duration;

const PATIENCE: Duration = Duration::from_millis(400);

pub struct Progress(ProgressBar);

impl Progress {
    pub fn new(doing: &'static str) -> Self {
        let progress = Self(ProgressBar::hidden().with_finish(ProgressFinish::AndClear));
        progress.begin(doing, None);
        let bar = progress.0.downgrade();
        std::thread::spawn(move || {
            std::thread::sleep(PATIENCE);
            if let Some(bar) = bar.upgrade().filter(|bar| !bar.is_finished()) {
                bar.set_draw_target(ProgressDrawTarget::stderr());
                bar.enable_steady_tick(PATIENCE / 4);
            }
        });
        progress
    }

    pub fn begin(&self, doing: impl Into<Cow<'static, str>>, steps: Option<usize>) {
        let template = if steps.is_some() {
            "{msg} {wide_bar} step {pos} of {len}"
        } else {
            "{spinner} {msg}"
        };
        self.0.set_style(ProgressStyle::with_template(template).expect("both templates are valid"));
        self.0.set_length(steps.unwrap_or(0) as u64);
        self.0.set_message(doing);
    }

    pub fn reach(&self, step: usize) {
        self.0.set_position(step as u64);
    }

    pub fn end(&self) {
        self.0.finish_and_clear();
    }
}
