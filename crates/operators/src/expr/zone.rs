//! Time zones, whose rules are a secret parameter. Every time goes through every rule.

use std::sync::LazyLock;

use oubliette_primitives::{Byte, Choice, Result, SecretBytes};
use oubliette_protocol::{Date, Field, Type, ZONE_CYCLE, ZONE_RULE_BYTES};

use super::Kernel;
use super::calendar::{Civil, DAY, Number, OUTSIDE, div_rem, first_day, is_outside, start_of};
use crate::Vector;
use crate::scalar::put;

/// The first day of each year of [`ZONE_CYCLE`], and of the year after.
static YEAR_STARTS: LazyLock<Vec<i64>> = LazyLock::new(|| {
    let starts = (ZONE_CYCLE.start..=ZONE_CYCLE.end).filter_map(|year| Date::new(year, 1, 1));
    starts.map(|start| start.days().into()).collect()
});

/// `time`, or if the rules end before it, the same time in a year of the same kind.
fn covered(time: Number) -> Number {
    let year = Civil::new(div_rem::<DAY>(time).0).year;
    let [start, end] = [year, year + 1].map(|year| first_day(year * 12 - 2));
    let mut twin = start;
    for known in YEAR_STARTS.windows(2) {
        let is_alike =
            div_rem::<7>(start - known[0]).1.is_zero() & (end - start).equals(known[1] - known[0]);
        (is_alike & year.at_least(i64::from(ZONE_CYCLE.end))).assign(&mut twin, known[0].into());
    }
    time + (twin - start) * DAY as i64
}

/// The offset of the last rule that has begun by `time`, which may be one that the clocks show.
fn offset(rules: &[Byte], time: Number, is_local: bool) -> Number {
    let (mut found, time) =
        (rules.load(8), if rules.len() > ZONE_RULE_BYTES { covered(time) } else { time });
    for rule in rules.chunks_exact(ZONE_RULE_BYTES).skip(1) {
        let (start, offset) = (rule.load::<i64>(0), rule.load::<i64>(8));
        time.at_least(if is_local { start + offset } else { start }).assign(&mut found, offset);
    }
    found
}

pub(super) fn local(rules: &[Byte], utc: Number) -> Number {
    utc + offset(rules, utc, false)
}

pub(super) fn utc(rules: &[Byte], local: Number) -> Number {
    local - offset(rules, local, true)
}

impl Kernel<'_> {
    pub(super) fn rezone(self, operands: [&Vector; 2], ty: Type) -> Result<Vector> {
        self.by_rules(operands, ty, if ty == Type::Timestamp { &local } else { &utc })
    }

    pub(super) fn truncate_in_zone(self, field: Field, operands: [&Vector; 2]) -> Result<Vector> {
        self.by_rules(operands, Type::Timestamptz, &|rules, time| {
            let shown = local(rules, time);
            let start = start_of(field, shown);
            if field.is_of_clock() { start - shown + time } else { utc(rules, start) }
        })
    }

    fn by_rules(
        self,
        operands: [&Vector; 2],
        ty: Type,
        apply: &dyn Fn(&[Byte], Number) -> Number,
    ) -> Result<Vector> {
        self.strict(operands, ty, OUTSIDE, |[time, rules], present, cell| -> Choice {
            let time = apply(rules, time.load(0));
            put(cell, present, time);
            is_outside(time)
        })
    }
}
