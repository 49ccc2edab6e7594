//! The two ways in which a secret count comes out: as a request's total, and at a sweep.

use oubliette_primitives::Secret;

/// No structure is smaller, so a young store neither grows nor shows how full it is.
pub(crate) const LEAST_CAPACITY: u64 = 1 << 10;

/// The least power of two that is no smaller. Zero stays zero.
fn power_of_two(count: Secret<u64>) -> Secret<u64> {
    [1, 2, 4, 8, 16, 32].into_iter().fold(count - 1, |bits, shift| bits | bits >> shift) + 1
}

pub(crate) fn rounded_total(count: Secret<u64>) -> u64 {
    power_of_two(count).declassify("a request's total, rounded up to a power of two")
}

pub(crate) fn rounded_occupancy(count: Secret<u64>) -> u64 {
    power_of_two(count.max(LEAST_CAPACITY)).declassify("rounded occupancy, at a sweep")
}

/// How many items a request brings: all that the host has seen, and those that are real.
#[derive(Clone, Copy, Default)]
pub(crate) struct Need {
    pub shown: u64,
    pub real: Secret<u64>,
}

/// A public bound on the secret occupancy of a structure. Requests raise it by their shown sizes,
/// so the host can tell in advance when it will reach the capacity and call for a sweep.
#[derive(Clone, Copy, Default)]
pub(crate) struct Gauge {
    pub bound: u64,
}

impl Gauge {
    /// Knows nothing, so that only a measure bounds it.
    pub const UNKNOWN: Self = Self { bound: u64::MAX };

    /// Measures `occupancy`, and accounts for `more`. Gives the least power of two that holds both,
    /// and that the occupancy leaves a quarter empty.
    ///
    /// The occupancy is rounded alone. A user chooses `more`, and could find the exact occupancy by
    /// bisection if their sum were rounded.
    pub fn measure(self, occupancy: Secret<u64>, more: u64) -> (Self, u64) {
        // A third, rounded up, of any count below 2^32.
        let third = ((occupancy + 2) * 0xaaaa_aaab) >> 33;
        let capacity = rounded_occupancy(occupancy + third);
        let bound = self.bound.min(capacity / 4 * 3) + more;
        (Self { bound }, capacity.max(bound.next_power_of_two()))
    }

    /// Accounts for `more` on top of `used`. If `capacity` will not do, gives one that will.
    pub fn take(&mut self, more: u64, used: Secret<u64>, capacity: u64) -> Option<u64> {
        if self.bound + more <= capacity {
            self.bound += more;
            return None;
        }
        let wanted;
        (*self, wanted) = self.measure(used, more);
        (wanted > capacity).then_some(wanted)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_measure_bounds_the_occupancy_with_the_least_capacity_that_can() {
        for bits in 10..31 {
            let (capacity, most) = (1 << bits, 3 << (bits - 2));
            for (occupancy, expected) in [(most, capacity), (most + 1, 2 * capacity)] {
                let (gauge, found) = Gauge::UNKNOWN.measure(Secret::new(occupancy), 0);
                assert_eq!((found, gauge.bound), (expected, expected / 4 * 3));
            }
        }
    }

    #[test]
    fn no_size_that_a_user_chooses_tells_two_occupancies_of_one_class_apart() {
        let outcome = |occupancy, more| {
            let mut gauge = Gauge { bound: 2048 };
            (gauge.take(more, Secret::new(occupancy), 2048), gauge.bound)
        };
        for more in 1..=1 << 16 {
            let (grown, bound) = outcome(769, more);
            assert_eq!(outcome(1536, more), (grown, bound), "{more}");
            assert!((1536 + more..=grown.unwrap_or(2048)).contains(&bound));
        }
        assert_ne!(outcome(768, 1000), outcome(769, 1000), "the control: another class");
    }

    #[test]
    fn totals_round_up_to_powers_of_two() {
        let rounded = [0, 1, 2, 3, 64, 65].map(|count| rounded_total(Secret::new(count)));
        assert_eq!(rounded, [0, 1, 2, 4, 64, 128]);
    }
}
