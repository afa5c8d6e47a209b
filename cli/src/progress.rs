//! Progress on stderr: a bar on a terminal, and elsewhere a line every few seconds.

use std::{
    fs,
    path::PathBuf,
    sync::atomic::{AtomicU64, Ordering::Relaxed},
    time::Duration,
};

use indicatif::{HumanBytes, HumanDuration, ProgressBar, ProgressFinish, ProgressStyle};

use crate::output::remark;

const LINE_EVERY: Duration = Duration::from_secs(5);

pub struct Progress {
    bar: ProgressBar,
    unit: Unit,
    lines: AtomicU64,
}

#[derive(Clone, Copy)]
enum Unit {
    Items,
    Bytes,
    /// Of input whose size is not known.
    PipedBytes,
}

impl Progress {
    pub fn new() -> Self {
        Self::in_unit(Unit::Items)
    }

    /// For [`Progress::add`] to count their bytes.
    pub fn through_files(paths: &[PathBuf]) -> Self {
        let size_of = |path| fs::metadata(path).ok().filter(fs::Metadata::is_file).map(|file| file.len());
        let total: Option<u64> = paths.iter().map(size_of).sum();
        let progress = Self::in_unit(total.map_or(Unit::PipedBytes, |_| Unit::Bytes));
        progress.bar.set_length(total.unwrap_or(0));
        progress
    }

    fn in_unit(unit: Unit) -> Self {
        let style = ProgressStyle::with_template(match unit {
            Unit::Items => "{wide_bar} {human_pos} of {human_len}, {per_sec:0}, {eta} left",
            Unit::Bytes => "{wide_bar} {bytes} of {total_bytes}, {eta} left",
            Unit::PipedBytes => "{bytes} read",
        });
        let bar = ProgressBar::new(0).with_style(style.unwrap_or_else(|_| ProgressStyle::default_bar()));
        Self { bar: bar.with_finish(ProgressFinish::AndClear), unit, lines: AtomicU64::new(0) }
    }

    pub fn show(&self, done: u64, total: u64) {
        self.bar.set_length(total);
        self.bar.set_position(done);
        self.write_line_if_due();
    }

    pub fn add(&self, more: usize) {
        self.bar.inc(more as u64);
        self.write_line_if_due();
    }

    /// For output that the bar must not run into.
    pub fn aside<T>(&self, write: impl FnOnce() -> T) -> T {
        self.bar.suspend(write)
    }

    pub fn clear(&self) {
        self.bar.finish_and_clear();
    }

    fn write_line_if_due(&self) {
        let due = self.bar.elapsed().as_secs() / LINE_EVERY.as_secs();
        if !self.bar.is_hidden() || self.lines.swap(due, Relaxed) >= due {
            return;
        }
        let (done, total) = (self.bar.position(), self.bar.length().unwrap_or(0));
        let left = HumanDuration(self.bar.eta());
        match self.unit {
            Unit::Items => remark!("{done} of {total}, {:.0}/s, {left} left", self.bar.per_sec()),
            Unit::Bytes => remark!("{} of {}, {left} left", HumanBytes(done), HumanBytes(total)),
            Unit::PipedBytes => remark!("{} read", HumanBytes(done)),
        }
    }
}
