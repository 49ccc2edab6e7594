use proptest::prelude::*;

use super::Divisor;
use crate::{Choice, Secret};

const TEST: &str = "a test";

fn open<T: Copy>((value, flag): (Secret<T>, Choice)) -> (T, bool) {
    (value.declassify(TEST), flag.declassify(TEST))
}

/// Numbers of every size, and those next to each power of two.
fn word() -> impl Strategy<Value = u128> {
    prop_oneof![
        (any::<i128>(), 0..128).prop_map(|(word, shift)| (word >> shift) as u128),
        (0..9_usize, -2..2_i128, any::<bool>()).prop_map(|(which, step, negative)| {
            let power = 1_i128 << [0, 7, 8, 15, 31, 32, 63, 64, 127][which];
            (if negative { power.wrapping_neg() } else { power }).wrapping_add(step) as u128
        }),
    ]
}

fn float() -> impl Strategy<Value = f64> {
    prop_oneof![
        any::<u64>().prop_map(f64::from_bits),
        word().prop_map(|word| word as i128 as f64 / 2.0),
        word().prop_map(|word| word as i128 as f64),
        prop::sample::select(&[0.0, -0.0, f64::NAN, -f64::NAN, f64::INFINITY, -f64::INFINITY]),
    ]
}

macro_rules! check_integers {
    ($a:ident, $b:ident: $($word:ident)*) => {$({
        let (a, b) = ($a as $word, $b as $word);
        let (x, y) = (Secret::new(a), Secret::new(b));
        prop_assert_eq!(open(x.overflowing_add(y)), a.overflowing_add(b));
        prop_assert_eq!(open(x.overflowing_sub(y)), a.overflowing_sub(b));
        prop_assert_eq!(open(x.overflowing_mul(y)), a.overflowing_mul(b));
        prop_assert_eq!(open(x.overflowing_cast()), (a as i32, i32::try_from(a).is_err()));
        prop_assert_eq!(open(x.overflowing_cast()), (a as u64, u64::try_from(a).is_err()));
        let both = |(q, r): (Secret<$word>, Secret<$word>)| (q.declassify(TEST), r.declassify(TEST));
        if b != 0 {
            prop_assert_eq!(both(x.div_rem(y)), (a.wrapping_div(b), a.wrapping_rem(b)));
        }
        if b > 0 {
            let divisor = Divisor::new(b as u128).unwrap();
            prop_assert_eq!(both(divisor.div_rem_euclid(x)), (a.div_euclid(b), a.rem_euclid(b)));
        }
    })*};
}

proptest! {
    #![proptest_config(oubliette_testkit::seeded(4096))]

    #[test]
    fn integers_agree_with_plain_ones(a in word(), b in word()) {
        check_integers!(a, b: u8 i16 i32 i64 u64 i128 u128);
    }

    #[test]
    fn floats_agree_with_plain_ones(a in float(), b in float()) {
        let (x, y) = (Secret::new(a), Secret::new(b));
        let same = |a: f64, b: f64| a == b || (a.is_nan() && b.is_nan());
        prop_assert_eq!(x.less(y).declassify(TEST), a < b || (!a.is_nan() && b.is_nan()));
        prop_assert_eq!(x.equals(y).declassify(TEST), same(a, b));
        prop_assert!(same(Secret::<f64>::from_rank(x.rank()).declassify(TEST), a));
        let rounded = a.round_ties_even();
        prop_assert!(same(x.round_ties_even().declassify(TEST), rounded));
        let single = x.to_f32().round_ties_even().to_f64().declassify(TEST);
        prop_assert!(same(single, f64::from((a as f32).round_ties_even())));
        let expected = i64::try_from(rounded as i128).ok().filter(|_| !a.is_nan());
        let (integer, failed) = open(x.to_integer());
        prop_assert_eq!((!failed).then_some(integer), expected);
    }
}
