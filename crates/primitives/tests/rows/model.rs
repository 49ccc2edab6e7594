use oubliette_primitives::waksman::Permutation;
use oubliette_primitives::{
    Buffer, Choice, Error, Heap, Rows, Secret, SecretBytes, Space, as_secret,
};
use oubliette_testkit::{Recorder, TEST, random, seeded};
use proptest::prelude::*;

#[derive(Clone, Debug)]
struct Case {
    len: usize,
    width: usize,
    /// The working bytes of a space that is not contiguous, or else the heap.
    budget: Option<usize>,
    seed: u64,
}

fn cases() -> impl Strategy<Value = Case> {
    let len = prop_oneof![0..40_usize, 0..600_usize, 0..5000_usize];
    let width = prop_oneof![3 => 1..34_usize, 1 => 1..300_usize];
    let budget = prop::option::of(prop_oneof![0..4000_usize, 0..100_000_usize]);
    (len, width, budget, any::<u64>()).prop_map(|(len, width, budget, seed)| Case {
        len,
        width,
        budget,
        seed,
    })
}

/// Runs `$work` on the case's rows, and gives what it gave and the rows after it.
macro_rules! after {
    ($case:expr, |$rows:ident| $work:expr) => {
        match $case.budget {
            Some(bytes) => after!($case, &Recorder::with_working_bytes(bytes), |$rows| $work),
            None => after!($case, &Heap, |$rows| $work),
        }
    };
    ($case:expr, $space:expr, |$rows:ident| $work:expr) => {{
        let mut $rows =
            Rows::copy_of($space, $case.width, as_secret(&$case.rows().concat())).unwrap();
        ($work, plain(&mut $rows))
    }};
}

impl Case {
    fn numbers(&self) -> impl FnMut(u64) -> u64 + use<> {
        let mut random = random(self.seed);
        move |bound| random.below(bound).declassify(TEST)
    }

    /// Most bytes are the greatest or the least, so that long keys tie and look like padding.
    fn rows(&self) -> Vec<Vec<u8>> {
        let mut below = self.numbers();
        let (usual, rarity) = ([0, 255, 255][below(3) as usize], 1 + below(self.width as u64));
        let mut row = || {
            let mut row = vec![usual; self.width];
            for _ in 0..below(1 + 2 * self.width as u64 / rarity) {
                row[below(self.width as u64) as usize] = below(256) as u8;
            }
            row
        };
        (0..self.len).map(|_| row()).collect()
    }

    fn marks(&self) -> Vec<bool> {
        let mut below = self.numbers();
        let density = below(9);
        (0..self.len).map(|_| below(8) < density).collect()
    }
}

fn plain<S: Space>(rows: &mut Rows<S>) -> Vec<Vec<u8>> {
    rows.to_buffer().unwrap().declassify(TEST).chunks(rows.width()).map(<[u8]>::to_vec).collect()
}

fn sorted(mut rows: Vec<Vec<u8>>) -> Vec<Vec<u8>> {
    rows.sort();
    rows
}

proptest! {
    #![proptest_config(ProptestConfig { max_shrink_iters: 100, ..seeded(160) })]

    #[test]
    fn sort_orders_keys_and_keeps_every_row(case in cases(), key: prop::sample::Index) {
        let key_len = key.index(case.width + 1);
        let ((), rows) = after!(case, |rows| rows.sort_by_bytes(key_len).unwrap());
        prop_assert!(rows.is_sorted_by_key(|row| &row[..key_len]));
        prop_assert!(sorted(rows) == sorted(case.rows()));
    }

    #[test]
    fn sort_in_place_orders_keys_and_keeps_every_row(case in cases(), key: prop::sample::Index) {
        let (len, width) = (case.len / 32 * 8, case.width.next_multiple_of(8));
        let (case, key_len) = (Case { len, width, ..case }, key.index(width + 1));
        let ((), rows) = after!(case, &Heap, |rows| rows.sort_by_bytes(key_len).unwrap());
        prop_assert!(rows.is_sorted_by_key(|row| &row[..key_len]));
        prop_assert!(sorted(rows) == sorted(case.rows()));
    }

    #[test]
    fn compact_brings_marked_rows_forward_in_order(case in cases()) {
        let (marks, mut seen) = (case.marks(), Vec::new());
        let (count, rows) = after!(case, |rows| rows.compact(|row| {
            seen.push(row.declassify(TEST));
            Choice::new(marks[seen.len() - 1])
        }));
        prop_assert!(seen == case.rows());
        let kept: Vec<_> = seen.iter().zip(&marks).filter(|pair| *pair.1).map(|pair| pair.0.clone()).collect();
        prop_assert_eq!(count.unwrap().declassify(TEST), kept.len() as u64);
        prop_assert!(rows.starts_with(&kept));
        prop_assert!(sorted(rows) == sorted(seen));
    }

    #[test]
    fn expand_sends_real_rows_to_their_places(case in cases()) {
        let places: Vec<usize> = case.marks().iter().enumerate().filter(|pair| *pair.1).map(|pair| pair.0).collect();
        let mut next = places.iter();
        let ((), rows) = after!(case, |rows| rows.expand(|_| match next.next() {
            Some(place) => (Choice::TRUE, Secret::new(*place as u64)),
            None => (Choice::FALSE, Secret::new(case.seed)),
        }).unwrap());
        prop_assert!(places.iter().zip(case.rows()).all(|(place, row)| rows[*place] == row));
        prop_assert!(sorted(rows) == sorted(case.rows()));
    }

    #[test]
    fn a_known_permutation_is_applied(case in cases()) {
        let (mut below, mut places) = (case.numbers(), (0..case.len).collect::<Vec<_>>());
        (0..case.len).for_each(|i| places.swap(i, below(i as u64 + 1) as usize));
        let permutation = Permutation::new(&places).unwrap();
        let ((), rows) = after!(case, |rows| permutation.apply(&mut rows).unwrap());
        prop_assert!(places.iter().zip(case.rows()).all(|(place, row)| rows[*place] == row));
    }

    #[test]
    fn select_and_assign_reach_one_row_or_none(case in cases(), past_the_end in 0..4_u8) {
        let index = case.numbers()(if past_the_end == 0 { u64::MAX } else { case.len as u64 + 1 });
        let (mut expected, new) = (case.rows(), vec![77; case.width]);
        let old = expected.get_mut(index as usize).map(|row| std::mem::replace(row, new.clone()));
        let mut found = Buffer::zeroed(case.width).unwrap();
        let ((), rows) = after!(case, |rows| {
            rows.select(index.into(), &mut found).unwrap();
            rows.assign(index.into(), as_secret(&new)).unwrap();
        });
        prop_assert!(found.declassify(TEST) == old.unwrap_or(vec![0; case.width]) && rows == expected);
    }

    #[test]
    fn shuffle_keeps_every_row(case in cases()) {
        let ((), rows) = after!(case, |rows| rows.shuffle(&mut random(case.seed)).unwrap());
        prop_assert!(sorted(rows) == sorted(case.rows()));
    }
}

#[test]
fn bad_arguments_are_refused_and_change_nothing() {
    let mut rows = Rows::copy_of(&Heap, 1, as_secret(b"cba")).unwrap();
    assert!(matches!(rows.sort_by_bytes(2), Err(Error::Invalid(_))));
    assert!(matches!(rows.assign(0.into(), as_secret(b"xy")), Err(Error::Invalid(_))));
    assert!(matches!(rows.select(0.into(), &mut []), Err(Error::Invalid(_))));
    for places in [&[0, 0, 1][..], &[0, 1, 3], &[usize::MAX], &[1, 0]] {
        let applied = Permutation::new(places).and_then(|known| known.apply(&mut rows));
        assert!(matches!(applied, Err(Error::Invalid(_))));
    }
    for places in [
        [Some(1), Some(1), None],
        [Some(2), Some(1), None],
        [Some(1), Some(3), None],
        [Some(u64::MAX), Some(1), None],
        [None, Some(2), None],
        [Some(0), None, Some(2)],
    ] {
        let mut next =
            places.into_iter().map(|at| (Choice::new(at.is_some()), at.unwrap_or(0).into()));
        assert!(matches!(rows.expand(|_| next.next().unwrap()), Err(Error::Invalid(_))));
    }
    assert_eq!(plain(&mut rows).concat(), b"cba");
}
