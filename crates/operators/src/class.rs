//! Size classes: all that the host learns, by default, of a count that depends on values.

use std::ops::RangeInclusive;

use oubliette_primitives::Secret;

/// All counts up to this are one class. A larger count shows its next power of two.
pub const LEAST_CLASS: u64 = 4096;

/// The rows that stand for `count` rows: its size class, or the public bound `most` if that is less.
///
/// # Leakage
/// The result. That is nothing unless `most` is over [`LEAST_CLASS`].
pub fn size_class(count: Secret<u64>, most: u64) -> u64 {
    size_class_within(count, LEAST_CLASS..=most, most)
}

/// As [`size_class`], within these `sizes`, for a step that fails if it has more than `limit` rows.
/// The class is cut down to that limit if the count is within it.
pub(crate) fn size_class_within(count: Secret<u64>, sizes: RangeInclusive<u64>, limit: u64) -> u64 {
    let (least, most) = sizes.into_inner();
    if most <= least.min(limit) {
        return most;
    }
    let mut class = Secret::new(most);
    for power in (least.ilog2()..=most.max(1).ilog2()).rev().map(|bit| 1 << bit) {
        count.at_most(power).assign(&mut class, Secret::new(power));
    }
    (count.at_most(limit) & class.greater(limit)).assign(&mut class, Secret::new(limit));
    class.declassify("the size class of a row count")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_class_holds_its_count_and_passes_neither_a_bound_nor_a_limit_that_the_count_keeps() {
        for (count, most, limit, class) in [
            (0, 9, 99, 9),
            (0, u64::MAX, u64::MAX, 4096),
            (4096, 9000, 9000, 4096),
            (4097, 9000, 9000, 8192),
            (8193, 9000, 9000, 9000),
            (4097, 9000, 5000, 5000),
            (5001, 9000, 5000, 8192),
            (3, 100, 50, 50),
        ] {
            assert_eq!(
                size_class_within(Secret::new(count), LEAST_CLASS..=most, limit),
                class,
                "{count}"
            );
        }
    }
}
