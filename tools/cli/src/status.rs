//! Everything that goes to standard error: progress, summaries, warnings and the error.

use std::{
    io::{self, IsTerminal, Write},
    sync::mpsc,
    time::{Duration, Instant},
};

use hformat::{Context, Error, core::Finding};
use indicatif::{ProgressBar, ProgressStyle};

use crate::terminal::{count, escaped};

const TICK: Duration = Duration::from_millis(150);

/// Reports on the jobs of one context.
pub struct Status {
    context: Context,
    quiet: bool,
    started: Instant,
}

/// Names and values from files may hold anything, so every line is escaped.
fn say(text: &str) {
    let lines: Vec<String> = text.split('\n').map(escaped).collect();
    _ = writeln!(io::stderr(), "{}", lines.join("\n"));
}

impl Status {
    /// Starts the clock.
    pub fn new(context: &Context, quiet: bool) -> Self {
        Self { context: context.clone(), quiet, started: Instant::now() }
    }

    /// Runs `work`, with a bar if it takes long and a person is watching.
    pub fn with_progress<T>(&self, work: impl FnOnce() -> T) -> T {
        if self.quiet || !io::stderr().is_terminal() {
            return work();
        }
        let (running, stopped) = mpsc::channel::<()>();
        std::thread::scope(|scope| {
            scope.spawn(move || {
                let style =
                    ProgressStyle::with_template("{wide_bar} {decimal_bytes} of {decimal_total_bytes}, {eta} left");
                let bar = ProgressBar::new(0).with_style(style.unwrap_or_else(|_| ProgressStyle::default_bar()));
                while stopped.recv_timeout(TICK) == Err(mpsc::RecvTimeoutError::Timeout) {
                    let (done, total) = self.context.progress.bytes();
                    bar.set_length(total);
                    bar.set_position(done);
                }
                bar.finish_and_clear();
            });
            let _running = running;
            work()
        })
    }

    /// Says what was done, and how long it took.
    pub fn summary(&self, text: &str) {
        if !self.quiet {
            say(&format!("{text} in {:.2} s", self.started.elapsed().as_secs_f64()));
        }
    }

    /// Says what the job changed or assumed.
    pub fn warn(&self) {
        warnings(&self.context).iter().for_each(|line| say(line));
    }

    /// Lists the damaged parts that were not read, and says whether there were any.
    pub fn list_left_out(&self) -> bool {
        let parts = self.context.report.left_out();
        parts.iter().for_each(|part| say(&format!("left out: {}", escaped(&part.to_string()))));
        !parts.is_empty()
    }

    /// Says why the job failed.
    pub fn fail(&self, error: &Error) {
        say(&format!("error: {error}"));
    }
}

/// What the jobs of a context changed or assumed, a line each.
pub fn warnings(context: &Context) -> Vec<String> {
    let finding = |Finding { column, fate, count: number }| {
        let (place, unit) =
            if column.is_empty() { (column, "rows") } else { (format!("column `{column}`: "), "values") };
        format!("warning: {place}{unit} that {fate}: {}", count(number))
    };
    let notes = context.report.notes().into_iter().map(|note| format!("note: {note}"));
    notes.chain(context.report.findings().into_iter().map(finding)).collect()
}
