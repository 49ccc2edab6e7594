//! Windows, statistics, series and the forms of queries that are built on them.

use super::Kind::{self, Day, Exact, Float, Integer, Moment, Text};
use super::queries::columns_of;
use super::{Generator, Scope};
use crate::compare::Step;

impl Generator {
    pub(super) fn analytic_query(&mut self) -> Step {
        let (from, scope) = (format!("t{} a", self.below(3)), columns_of("a"));
        let filter = if self.one_in(2) { "true".to_owned() } else { self.filter(&scope) };
        let [key, other] = [(); 2].map(|()| self.pick(&scope).0);
        Step::both(match self.below(9) {
            0 => {
                let how = self.direction();
                let order = format!("{key}{how}, {other}{}, id", self.direction());
                format!("SELECT DISTINCT ON ({key}) id FROM {from} WHERE {filter} ORDER BY {order}")
            }
            1 => {
                let (text, how) = (self.expression(&scope, Text, 1), self.direction());
                let all = format!("STRING_AGG({text}, a.s ORDER BY {other}{how}, id)");
                let each = "STRING_AGG(DISTINCT a.s, ',')";
                format!("SELECT {key}, {all}, {each} FROM {from} WHERE {filter} GROUP BY {key}")
            }
            2 => {
                let [start, stop] = [(); 2].map(|()| self.expression(&scope, Integer, 1));
                let (step, join) = (self.pick(&[1, 2, -3]), self.pick(&["", "LEFT"]));
                let series = format!("generate_series({start} % 4, {stop} % 4, {step})");
                format!("SELECT id, g FROM {from} {join} JOIN {series} g ON {filter}")
            }
            3 => {
                let kinds = Vec::from_iter((0..2 + self.below(2)).map(|_| self.kind()));
                let row = Vec::from_iter(kinds.iter().map(|&it| self.expression(&scope, it, 0)));
                let rows = self.within(&scope, |this| this.rows(&kinds));
                let test = format!("({}) {}IN {rows}", row.join(", "), self.pick(&["", "NOT "]));
                match self.one_in(2) {
                    true => format!("SELECT id, {test} FROM {from}"),
                    false => format!("SELECT id FROM {from} WHERE {test}"),
                }
            }
            4 => {
                let (kinds, join) = (self.several(2, Self::kind), self.pick(&["", "LEFT"]));
                let rows = self.within(&scope, |this| this.rows(&kinds));
                format!("SELECT a.id, l.* FROM {from} {join} JOIN LATERAL {rows} l ON {filter}")
            }
            _ => {
                let calls = self.several(4, |this| this.window_call(&scope)).join(", ");
                format!("SELECT id, {calls} FROM {from} WHERE {filter}")
            }
        })
    }

    fn direction(&mut self) -> &'static str {
        self.pick(&["", "", " DESC", " NULLS FIRST", " DESC NULLS LAST"])
    }

    /// A call over rows that have a unique `id`, whose answer does not depend on the order of ties.
    fn window_call(&mut self, scope: &Scope) -> String {
        let keys = self.several(2, |this| this.pick(scope).0).join(", ");
        let partition =
            self.pick(&["", "PARTITION BY @", "PARTITION BY a.id % 3"]).replace('@', &keys);
        let ((key, sorted), how, kind) = (self.pick(scope), self.direction(), self.kind());
        let (by_peers, by_rows) =
            (format!("ORDER BY {key}{how}"), format!("ORDER BY {key}{how}, id"));
        let [value, default] = [1, 0].map(|depth| self.expression(scope, kind, depth));
        let (count, offset) = (1 + self.below(5), self.below(7) as i32 - 3);
        let rows = self.frame("ROWS", &["0", "1", "2", "40"]);
        let (call, order, frame) = match self.below(8) {
            0 => (
                self.pick(&["RANK()", "DENSE_RANK()", "PERCENT_RANK()", "CUME_DIST()"]).into(),
                by_peers,
                rows,
            ),
            1 => (self.pick(&["ROW_NUMBER()".into(), format!("NTILE({count})")]), by_rows, rows),
            2 => {
                let rest = self.pick(&[
                    String::new(),
                    format!(", {offset}"),
                    format!(", {offset}, {default}"),
                ]);
                (format!("{}({value}{rest})", self.pick(&["LAG", "LEAD"])), by_rows, rows)
            }
            3 => {
                let call = self.pick(&["FIRST_VALUE(@)", "LAST_VALUE(@)", "NTH_VALUE(@, 2)"]);
                (call.replace('@', &value), by_rows, rows)
            }
            4 | 5 => (self.fold(scope, kind, false), by_rows, rows),
            _ => {
                let offsets: &[&str] = match sorted {
                    Integer => &["0", "1", "3"],
                    Exact | Float => &["0", "0.25", "2"],
                    Day | Moment => &["INTERVAL '1 day'", "'1 month'", "INTERVAL '12' HOUR"],
                    _ => &[],
                };
                (self.fold(scope, kind, false), by_peers, self.frame("RANGE", offsets))
            }
        };
        let filter = match call.starts_with(['S', 'B', 'M']) && self.one_in(4) {
            true => format!(" FILTER (WHERE {})", self.condition(scope, 1)),
            false => String::new(),
        };
        format!("{call}{filter} OVER ({partition} {order} {frame})")
    }

    fn frame(&mut self, units: &str, offsets: &[&str]) -> String {
        const BOUNDS: [&str; 5] = [
            "UNBOUNDED PRECEDING",
            "@ PRECEDING",
            "CURRENT ROW",
            "@ FOLLOWING",
            "UNBOUNDED FOLLOWING",
        ];
        let start = self.below(4);
        let end = (start + self.below(5 - start)).max(1);
        let [start, end] = [start, end].map(|at| match offsets {
            [] if BOUNDS[at].contains('@') => BOUNDS[2].to_owned(),
            [] => BOUNDS[at].to_owned(),
            _ => BOUNDS[at].replace('@', self.pick(offsets)),
        });
        format!("{units} BETWEEN {start} AND {end}")
    }

    /// A statistic of this `kind`, if there is one. Those of a window take no order.
    pub(super) fn statistic(
        &mut self,
        scope: &Scope,
        kind: Kind,
        of_groups: bool,
    ) -> Option<String> {
        let number = if kind == Float { Float } else { self.pick(&[Integer, Exact]) };
        let (value, other) = (self.column(scope, number)?, self.column(scope, Integer)?);
        let (fraction, how) = (self.pick(&["0", "0.25", "0.5", "0.7", "1"]), self.direction());
        let within = |value: &str| format!("WITHIN GROUP (ORDER BY {value}{how})");
        Some(match (kind, self.below(if of_groups { 4 } else { 2 })) {
            (Float, 0) => {
                let name = self.pick(&["COVAR_POP", "COVAR_SAMP", "REGR_SLOPE", "CORR"]);
                format!("{name}({value}, {other})")
            }
            (Exact | Float, 0 | 1) => {
                format!("{}({value})", self.pick(&["VARIANCE", "VAR_POP", "STDDEV", "STDDEV_POP"]))
            }
            (_, 0 | 1) => return None,
            (Float, 2) => format!("PERCENTILE_CONT({fraction}) {}", within(&other)),
            (_, 2) => format!("PERCENTILE_DISC({fraction}) {}", within(&self.column(scope, kind)?)),
            _ => format!("MODE() {}", within(&self.column(scope, kind)?)),
        })
    }
}
