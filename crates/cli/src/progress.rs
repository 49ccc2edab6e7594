//! Bars and spinners, which show only on a terminal.

use std::time::Duration;

use indicatif::{ProgressBar, ProgressStyle};

const TICK: Duration = Duration::from_millis(100);

/// A bar in the style of `template`, with no length yet.
pub fn bar(template: &str) -> ProgressBar {
    ProgressBar::no_length().with_style(style(template))
}

/// A bar for the reading of files, which [`saving`] follows.
pub fn reading() -> ProgressBar {
    bar("reading {wide_bar} {percent}%")
}

/// Leaves `bar` spinning while the engine builds.
pub fn saving(bar: &ProgressBar) {
    spin(bar, "{spinner} indexing and saving ({elapsed})");
}

pub fn with_spinner<T>(doing: &'static str, work: impl FnOnce() -> T) -> T {
    let spinner = ProgressBar::no_length().with_message(doing);
    spin(&spinner, "{spinner} {msg}");
    let outcome = work();
    spinner.finish_and_clear();
    outcome
}

fn spin(bar: &ProgressBar, template: &str) {
    if !bar.is_hidden() {
        bar.set_style(style(template));
        bar.enable_steady_tick(TICK);
    }
}

fn style(template: &str) -> ProgressStyle {
    ProgressStyle::with_template(template).unwrap_or_else(|_| ProgressStyle::default_bar())
}
