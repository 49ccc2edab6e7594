//! A plot of time against capacity, both logarithmic.

use std::fmt::{self, Display, Formatter};

const WIDTH: f64 = 560.0;
const HEIGHT: f64 = 360.0;
const LEFT: f64 = 64.0;
const RIGHT: f64 = WIDTH - 24.0;
const TOP: f64 = 64.0;
const BOTTOM: f64 = HEIGHT - 48.0;
/// Colours that stay apart for the colour-blind.
const COLOURS: [&str; 4] = ["#555555", "#e69f00", "#0072b2", "#cc79a7"];

pub struct Series {
    pub name: &'static str,
    /// Capacities as powers of two, each with its seconds.
    pub points: Vec<(u32, f64)>,
}

pub struct Plot<'a> {
    pub title: &'a str,
    /// All at the same capacities.
    pub series: &'a [Series; COLOURS.len()],
}

impl Display for Plot<'_> {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        let points = || self.series.iter().flat_map(|series| &series.points);
        let (first, last) = bounds(points().map(|(log, _)| f64::from(*log)));
        let (low, high) = bounds(points().map(|(_, seconds)| seconds.log10()));
        let x = |log: u32| LEFT + (f64::from(log) - first) / (last - first) * (RIGHT - LEFT);
        let y = |decade: f64| BOTTOM - (decade - low) / (high - low) * (BOTTOM - TOP);

        writeln!(
            f,
            r#"<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{HEIGHT}" viewBox="0 0 {WIDTH} {HEIGHT}" font-family="sans-serif" font-size="13">"#
        )?;
        writeln!(f, r#"<rect width="{WIDTH}" height="{HEIGHT}" fill="white"/>"#)?;
        text(f, (LEFT, 22.0), "start", self.title)?;
        for decade in low as i32..=high as i32 {
            let y = y(decade.into());
            line(f, &[(LEFT, y), (RIGHT, y)], "#dddddd", 1)?;
            text(f, (LEFT - 8.0, y + 4.0), "end", &power_of_ten(decade))?;
        }
        for &(log, _) in &self.series[0].points {
            line(f, &[(x(log), TOP), (x(log), BOTTOM)], "#dddddd", 1)?;
            text(f, (x(log), BOTTOM + 18.0), "middle", &power_of_two(log))?;
        }
        text(f, ((LEFT + RIGHT) / 2.0, HEIGHT - 10.0), "middle", "Blocks")?;
        for (place, (series, colour)) in (0..).zip(self.series.iter().zip(COLOURS)) {
            let path: Vec<_> = series.points.iter().map(|p| (x(p.0), y(p.1.log10()))).collect();
            line(f, &path, colour, 2)?;
            let key = LEFT + 104.0 * f64::from(place);
            line(f, &[(key, 42.0), (key + 22.0, 42.0)], colour, 3)?;
            text(f, (key + 28.0, 46.0), "start", series.name)?;
        }
        writeln!(f, "</svg>")
    }
}

/// The whole numbers that enclose `values`.
fn bounds(values: impl Iterator<Item = f64>) -> (f64, f64) {
    values.fold((f64::MAX, f64::MIN), |(low, high), v| (low.min(v.floor()), high.max(v.ceil())))
}

fn power_of_ten(decade: i32) -> String {
    let thousands = decade.div_euclid(3).clamp(-3, 0);
    let unit = ["s", "ms", "µs", "ns"][-thousands as usize];
    format!("{} {unit}", 10_f64.powi(decade - 3 * thousands))
}

fn power_of_two(log: u32) -> String {
    format!("{}{}", 1 << (log % 10), ["", " Ki", " Mi", " Gi"][log as usize / 10])
}

fn line(f: &mut Formatter, points: &[(f64, f64)], colour: &str, width: u32) -> fmt::Result {
    let points: Vec<_> = points.iter().map(|(x, y)| format!("{x:.1},{y:.1}")).collect();
    let points = points.join(" ");
    writeln!(
        f,
        r#"<polyline points="{points}" fill="none" stroke="{colour}" stroke-width="{width}"/>"#
    )
}

fn text(f: &mut Formatter, (x, y): (f64, f64), anchor: &str, words: &str) -> fmt::Result {
    writeln!(f, r#"<text x="{x:.0}" y="{y:.0}" text-anchor="{anchor}">{words}</text>"#)
}
