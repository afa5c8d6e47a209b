//! Progress on stderr: a bar on a terminal, and elsewhere a line every few seconds.

use std::{
    sync::atomic::{AtomicU64, Ordering::Relaxed},
    time::Duration,
};

use indicatif::{HumanDuration, ProgressBar, ProgressFinish, ProgressStyle};

use crate::output::remark;

const LINE_EVERY: Duration = Duration::from_secs(5);

pub struct Progress {
    bar: ProgressBar,
    lines: AtomicU64,
}

impl Progress {
    pub fn new() -> Self {
        let style = ProgressStyle::with_template("{wide_bar} {human_pos} of {human_len}, {per_sec:0}, {eta} left");
        let bar = ProgressBar::new(0).with_style(style.unwrap_or_else(|_| ProgressStyle::default_bar()));
        Self { bar: bar.with_finish(ProgressFinish::AndClear), lines: AtomicU64::new(0) }
    }

    pub fn show(&self, done: u64, total: u64) {
        self.bar.set_length(total);
        self.bar.set_position(done);
        let due = self.bar.elapsed().as_secs() / LINE_EVERY.as_secs();
        if self.bar.is_hidden() && self.lines.swap(due, Relaxed) < due {
            remark!("{done} of {total}, {:.0}/s, {} left", self.bar.per_sec(), HumanDuration(self.bar.eta()));
        }
    }

    pub fn clear(&self) {
        self.bar.finish_and_clear();
    }
}
