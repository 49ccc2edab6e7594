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

impl Need {
    pub fn all(shown: u64) -> Self {
        Self { shown, real: Secret::new(shown) }
    }
}

/// A public bound on the secret occupancy of a structure. Requests raise it by their shown sizes,
/// so the host can tell in advance when it will reach the capacity and call for a sweep.
#[derive(Clone, Copy, Default)]
pub(crate) struct Gauge {
    pub bound: u64,
}

impl Gauge {
    /// Measures `occupancy`, and gives the least power of two that it leaves a quarter empty.
    pub fn measure(occupancy: Secret<u64>) -> (Self, u64) {
        // A third, rounded up, of any count below 2^32.
        let third = ((occupancy + 2) * 0xaaaa_aaab) >> 33;
        let capacity = rounded_occupancy(occupancy + third);
        (Self { bound: capacity / 4 * 3 }, capacity)
    }

    /// Accounts for `need` on top of `used`. If `capacity` will not do, gives one that will.
    pub fn take(&mut self, need: Need, used: Secret<u64>, capacity: u64) -> Option<u64> {
        if self.bound + need.shown <= capacity {
            self.bound += need.shown;
            return None;
        }
        let wanted;
        (*self, wanted) = Self::measure(used + need.real);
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
                let (gauge, found) = Gauge::measure(Secret::new(occupancy));
                assert_eq!((found, gauge.bound), (expected, expected / 4 * 3));
            }
        }
    }

    #[test]
    fn totals_round_up_to_powers_of_two() {
        let rounded = [0, 1, 2, 3, 64, 65].map(|count| rounded_total(Secret::new(count)));
        assert_eq!(rounded, [0, 1, 2, 4, 64, 128]);
    }
}
