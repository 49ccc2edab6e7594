//! The two ways in which a secret count comes out: as a request's total, and at a sweep.

use oubliette_primitives::Secret;

/// No structure is smaller, so a young store neither grows nor shows how full it is.
pub(crate) const LEAST_CAPACITY: u64 = 1 << 10;

/// The least power of two that is no smaller. Zero stays zero.
pub(crate) fn next_power_of_two(count: Secret<u64>) -> Secret<u64> {
    [1, 2, 4, 8, 16, 32].into_iter().fold(count - 1, |bits, shift| bits | bits >> shift) + 1
}

/// The least three quarters of a power of two that is no smaller.
pub(crate) fn three_quarters(count: Secret<u64>) -> Secret<u64> {
    // A third, rounded up, of any count below 2^32.
    let third = ((count + 2) * 0xaaaa_aaab) >> 33;
    (next_power_of_two(count + third) * 3) >> 2
}

pub(crate) fn rounded_total(count: Secret<u64>) -> u64 {
    next_power_of_two(count).declassify("a request's total, rounded up to a power of two")
}

/// `count` must be one that no user can add to, or a sum of counts that were rounded one by one.
pub(crate) fn rounded_occupancy(count: Secret<u64>) -> u64 {
    next_power_of_two(count).declassify("rounded occupancy, at a sweep")
}

/// As [`rounded_occupancy`], to seven eighths of a capacity. So one count that was rounded to
/// [`three_quarters`] leaves room for small ones beside it.
pub(crate) fn rounded_fill(count: Secret<u64>) -> u64 {
    let capacity = next_power_of_two(count.max(LEAST_CAPACITY));
    let fits = count.at_most(capacity - (capacity >> 3));
    rounded_occupancy(fits.select(capacity, capacity << 1)) / 8 * 7
}

/// The capacity that holds so many.
pub(crate) fn capacity_for(count: u64) -> u64 {
    count.max(LEAST_CAPACITY).next_power_of_two()
}

#[cfg(test)]
mod tests {
    use oubliette_testkit::TEST;

    use super::*;

    #[test]
    fn a_fill_is_the_least_seven_eighths_of_a_capacity_that_bounds_it() {
        for most in (7..29).map(|bits| 7 << bits) {
            let fills = [most - 1, most, most + 1].map(|count| rounded_fill(Secret::new(count)));
            assert_eq!(fills, [most, most, 2 * most]);
        }
        assert_eq!(rounded_fill(Secret::new(0)), 896);
        let small = [0, 1, 2, 3, 4, 7].map(|n| three_quarters(Secret::new(n)).declassify(TEST));
        assert_eq!(small, [0, 1, 3, 3, 6, 12]);
    }

    #[test]
    fn totals_round_up_to_powers_of_two() {
        let rounded = [0, 1, 2, 3, 64, 65].map(|count| rounded_total(Secret::new(count)));
        assert_eq!(rounded, [0, 1, 2, 4, 64, 128]);
    }
}
