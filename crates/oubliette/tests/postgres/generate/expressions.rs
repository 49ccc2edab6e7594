//! Expressions of each kind, from forms with a hole for each operand.

use super::Kind::{self, Char, Day, Exact, Float, Integer, Moment, Text, Truth};
use super::{Generator, Scope};

/// The letter that stands, after `$`, for an expression of each kind. After `#` it is a literal.
const LETTERS: [(char, Kind); 8] = [
    ('B', Truth),
    ('I', Integer),
    ('N', Exact),
    ('F', Float),
    ('D', Day),
    ('M', Moment),
    ('T', Text),
    ('C', Char),
];

/// Forms for any kind but `CHAR`, which `X` stands for.
const CHOICES: &[&str] = &[
    "CASE WHEN $B THEN $X ELSE $X END",
    "CASE $I WHEN $I THEN $X WHEN #I THEN $X END",
    "COALESCE($X, $X)",
    "NULLIF($X, #X)",
    "GREATEST($X, $X)",
    "LEAST($X, $X, #X)",
];

/// Tests of any kind, where `?` is any comparison.
const TESTS: &[&str] = &[
    "$X ? #X",
    "$X ? #X",
    "$X ? $X",
    "$X BETWEEN #X AND #X",
    "$X NOT BETWEEN $X AND #X",
    "$X IN (#X, #X, $X)",
    "$X NOT IN (#X, #X)",
    "$X IN (#X, NULL)",
    "$X IS NULL",
    "$X IS NOT NULL",
    "$X IS DISTINCT FROM $X",
];

#[rustfmt::skip]
fn forms(kind: Kind) -> &'static [&'static str] {
    match kind {
        Truth => &[
            "$B AND $B", "$B OR $B", "$B OR $B", "NOT $B", "$B IS NOT TRUE", "$I ? $N", "$N ? $F",
            "$I ? $F", "$D ? $M", "$I ? #N", "$T LIKE ~", "$T NOT LIKE ~", "$T ILIKE ~", "$C LIKE ~",
            "$T LIKE '%' || #T || '%'", "$T ≈ '^a+[bé]| .'", "($I, $T) ? ($I, #T)",
            "$I = ANY(ARRAY[#I, #I, #I])", "$T <> ALL('{a,b}')",
        ],
        Integer => &[
            "$I + $I", "$I - $I", "$I * #I", "$I / NULLIF($I, 0)", "$I % 3", "- $I", "ABS($I)",
            "LENGTH($T)", "LENGTH($C)", "$D - $D", "$N::int", "$F::bigint", "$B::int",
            "($I::text || '1')::bigint", "STRPOS($T, $T)",
        ],
        Exact => &[
            "$N + $N", "$N - $I", "$N * #N", "$I * 1.25", "$N % 1.5", "ROUND($N)", "ROUND($N, 1)",
            "ROUND($N / 7, 3)", "$N / NULLIF($N, 0)", "$F::numeric", "FLOOR($N)", "CEIL($N)", "ABS($N)", "$I::numeric", "$N::numeric(20,1)",
            "$F::numeric(20,2)", "EXTRACT(YEAR FROM $D)", "EXTRACT(DOW FROM $D)",
            "EXTRACT(SECOND FROM $M)", "EXTRACT(HOUR FROM $M)", "EXTRACT(WEEK FROM $D)",
            "EXTRACT(ISODOW FROM $M)", "$N::text::numeric(20,2)", "EXTRACT(DAY FROM $M - $M)",
            "EXTRACT(MONTH FROM AGE($M, $D))", "SIGN($N)", "TRUNC($N, 1)",
        ],
        Float => &[
            "$F + $F", "$F - $I", "$F * 0.5", "$F / 4", "ROUND($F)", "FLOOR($F)", "CEILING($F)",
            "ABS($F)", "$I::float8", "DATE_PART('month', $M)", "SQRT(ABS($F))", "TRUNC($F)",
        ],
        Day => &["$D + ($I % 99)::int", "$D - 31", "$M::date", "DATE($M)", "$D::text::date"],
        Moment => &[
            "$D + INTERVAL '1 month'", "$M - INTERVAL '1 year 2 days'", "$M + INTERVAL '90' MINUTE",
            "$D::timestamp", "DATE_TRUNC('month', $M)", "DATE_TRUNC('hour', $M)",
            "$M::text::timestamp", "DATE_TRUNC('week', $M)", "$D - $I % 9 * '1mon 2 hrs'::interval",
            "$M + ($I % 9 || ' days')::interval", "$D + $M::time", "$M::timestamp(0)",
            "$M::timestamptz AT TIME ZONE 'Europe/Berlin'",
        ],
        Text => &[
            "$T || $T", "$T || $I", "$C || #T", "LOWER($T)", "UPPER($C)", "SUBSTR($T, ($I % 4)::int)",
            "SUBSTRING($T FROM 2 FOR 2)", "TRIM($T)", "RTRIM($T)", "$I::text", "$D::text", "$M::text",
            "$B::text", "$N::numeric(20,2)::text", "$C::text", "CONCAT($T, $B, $C, $I)",
            "LEFT($T, 2)", "REPLACE($T, 'a', #T)", "SPLIT_PART($T, ' ', 2)", "LPAD($T, 3, 'é')",
            "TRIM('ab' FROM $T)", "TO_CHAR($M, 'DD Mon')",
        ],
        Char => &[],
    }
}

impl Generator {
    pub(super) fn kind(&mut self) -> Kind {
        self.pick(&LETTERS).1
    }

    pub(super) fn literal(&mut self, kind: Kind) -> String {
        let (small, day) = (self.below(12) as i32 - 3, self.pick(&["01-31", "02-28", "03-01"]));
        let year = self.pick(&[1969, 2019, 2020]);
        let word = |this: &mut Self, most| {
            let letters =
                (0..this.below(most)).map(|_| this.pick(&["a", "a", "b", "B", " ", "é", "É"]));
            String::from_iter(letters)
        };
        match kind {
            Truth => self.pick(&["true", "false"]).into(),
            Integer => format!("({small})"),
            Exact => format!("({small}.{})", self.pick(&["0", "5", "25", "995"])),
            Float => format!("({:?})::float8", f64::from(small) / 4.0),
            Day => format!("DATE '{year}-{day}'"),
            Moment => {
                let time = self.pick(&["00:00", "12:30:05", "23:59:59.75"]);
                format!("TIMESTAMP '{year}-{day} {time}'")
            }
            Text => format!("'{}'", word(self, 5)),
            Char => format!("'{}'::char(6)", word(self, 4)),
        }
    }

    /// A value of `scope` if it has one of this kind.
    pub(super) fn column(&mut self, scope: &Scope, kind: Kind) -> Option<String> {
        let columns: Vec<_> = scope.iter().filter(|(_, own)| *own == kind).collect();
        (!columns.is_empty()).then(|| self.pick(&columns).0.clone())
    }

    pub(super) fn expression(&mut self, scope: &Scope, kind: Kind, depth: usize) -> String {
        if depth == 0 || kind == Char || self.one_in(4) {
            let column = self.column(scope, kind).filter(|_| !self.one_in(8));
            let cast = if kind == Text { "::text" } else { "" };
            return column.unwrap_or_else(|| self.literal(kind) + cast);
        }
        match self.below(12) {
            0 if self.nesting > 0 && kind != Truth => self.scalar_subquery(scope, kind),
            0..3 => self.fill(CHOICES, kind, scope, depth),
            3..9 if kind == Truth => self.condition(scope, depth),
            _ => self.fill(forms(kind), kind, scope, depth),
        }
    }

    pub(super) fn condition(&mut self, scope: &Scope, depth: usize) -> String {
        let kind = self.kind();
        match self.below(12) {
            0 if self.nesting > 0 => self.subquery_test(scope, kind),
            0..4 => self.fill(forms(Truth), Truth, scope, depth.max(1)),
            _ => self.fill(TESTS, kind, scope, depth.max(1)),
        }
    }

    /// A condition that an index can often serve.
    pub(super) fn filter(&mut self, scope: &Scope) -> String {
        let (column, kind) = self.pick(scope);
        let key = scope.iter().find(|(name, _)| name.ends_with(".id"));
        let plain = ["@ = #X", "@ ? #X", "@ BETWEEN #X AND #X", "@ = #X AND $B"];
        match (self.below(8), key) {
            (0, Some((key, _))) => format!("{key} = {}", self.below(30)),
            (0..4, _) => self.fill(&plain, kind, scope, 2).replacen('@', &column, 1),
            _ => self.condition(scope, 2),
        }
    }

    /// A value that fits every column of its kind.
    pub(super) fn storable(&mut self, scope: &Scope, kind: Kind) -> String {
        let value = self.expression(scope, kind, 1);
        match kind {
            Integer | Exact => format!("{value} % 9"),
            Float => format!("ROUND({value} * 4)::int % 40 / 4.0"),
            Text => format!("SUBSTR({value}, 1, 4)"),
            _ => value,
        }
    }

    /// One of `forms`, with its holes filled.
    fn fill(&mut self, forms: &[&str], own: Kind, scope: &Scope, depth: usize) -> String {
        let (mut text, mut form) = (String::from("("), self.pick(forms).chars());
        while let Some(next) = form.next() {
            match next {
                '$' | '#' => {
                    let letter = form.next();
                    let named = LETTERS.iter().find(|(name, _)| Some(*name) == letter);
                    let kind = named.map_or(own, |(_, kind)| *kind);
                    text += &match next {
                        '$' => self.expression(scope, kind, depth - 1),
                        _ => self.literal(kind),
                    };
                }
                '?' => text += self.pick(&["=", "<>", "<", "<=", ">", ">="]),
                '≈' => text.push('~'),
                '~' => {
                    let parts =
                        self.several(4, |this| this.pick(&["%", "%", "_", "a", "b", "é", " "]));
                    text += &format!("'{}'", parts.concat());
                }
                _ => text.push(next),
            }
        }
        text + ")"
    }
}
