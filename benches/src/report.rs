//! How results are printed.

/// `seconds` to three digits, in the unit that suits it.
pub fn readable(seconds: f64) -> String {
    let (value, unit) = [(1.0, "s"), (1e3, "ms"), (1e6, "µs")]
        .map(|(scale, unit)| (seconds * scale, unit))
        .into_iter()
        .find(|(value, _)| *value >= 0.9995)
        .unwrap_or((seconds * 1e9, "ns"));
    let decimals = usize::from(value < 99.95) + usize::from(value < 9.995);
    format!("{value:.decimals$} {unit}")
}

/// `bytes` in whole mebibytes.
pub fn mebibytes(bytes: f64) -> String {
    format!("{:.0} MiB", bytes / f64::from(1 << 20))
}

/// The word for a target that was `met`, or was not.
pub fn verdict(met: bool) -> &'static str {
    if met { "met" } else { "MISSED" }
}
