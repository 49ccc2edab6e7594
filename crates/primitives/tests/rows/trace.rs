use oubliette_primitives::{Buffer, Byte, Heap, Random, Rows, Secret, SecretBytes, Space};
use oubliette_testkit::statistics::{look_independent, look_uniform};
use oubliette_testkit::{Access, Kind, Recorder, TEST, random};

/// What the host sees of `work` on random rows that are many times the budget.
fn trace(seed: u64, work: fn(&mut Rows<Recorder>, &mut Random)) -> Vec<Access> {
    let (space, mut random) = (Recorder::with_working_bytes(4000), random(seed));
    let mut bytes = Buffer::zeroed(777 * 13).unwrap();
    random.fill(&mut bytes);
    work(&mut Rows::copy_of(&space, 13, &bytes).unwrap(), &mut random);
    space.take()
}

#[test]
fn the_trace_depends_on_no_row_and_no_random_choice() {
    let work = |rows: &mut Rows<Recorder>, random: &mut Random| {
        rows.sort_by_bytes(9).unwrap();
        rows.shuffle(random).unwrap();
        let threshold = random.below(256).cast::<u8>();
        let kept = rows.compact(|row| row[0].less(threshold)).unwrap();
        let mut number = Secret::new(0);
        let spread = rows.expand(|_| {
            number += 1;
            (number.at_most(kept), number + 776 - kept)
        });
        spread.unwrap();
    };
    assert!((2..6).all(|seed| trace(seed, work) == trace(1, work)));
}

#[test]
fn control_a_filter_that_skips_rows_is_caught() {
    let work = |rows: &mut Rows<Recorder>, _: &mut Random| {
        let all = rows.to_buffer().unwrap();
        let kept = all.chunks(13).filter(|row| row[0].less(128).declassify(TEST));
        (0..).zip(kept).for_each(|(number, row)| rows.write(number, row).unwrap());
    };
    assert!(trace(1, work) != trace(2, work));
}

#[test]
fn ten_times_the_budget_takes_few_passes() {
    let (space, size) = (Recorder::with_working_bytes(256 << 10), 2560 << 10);
    let mut rows = Rows::scratch(&space, 32, size / 32).unwrap();
    let passes = || {
        let writes = space.take().into_iter().filter(|access| access.kind == Kind::Write);
        writes.map(|access| access.len).sum::<u64>().div_ceil(size)
    };
    rows.sort_by_bytes(8).unwrap();
    // Twenty tiles, four far layers a pass: one to sort the tiles, two a merge, three for the last.
    assert!(passes() <= 12);
    rows.compact(|row| row[0].is_zero()).unwrap();
    // Three of the rows, and the tags.
    assert!(passes() <= 4);
}

/// The numbers below `len`, shuffled in rows of `width` bytes.
fn shuffled<S: Space>(space: &S, len: u8, width: usize, random: &mut Random) -> Vec<u8> {
    let mut rows = Rows::scratch(space, width, len.into()).unwrap();
    let numbered = rows.update(|number, row| {
        row[0] = Byte::new(number as u8);
        Ok(())
    });
    numbered.and_then(|()| rows.shuffle(random)).unwrap();
    rows.to_buffer().unwrap().declassify(TEST).into_iter().step_by(width).collect()
}

/// Whether each order of `len` rows turns up about equally often.
fn all_orders_are_alike(len: u8, mut shuffle: impl FnMut() -> Vec<u8>) -> bool {
    let orders: u64 = (1..=u64::from(len)).product();
    let rank = |order: Vec<u8>| {
        (0..order.len()).fold(0, |rank, i| {
            let lesser = order[i..].iter().filter(|other| **other < order[i]).count();
            rank * (order.len() - i) as u64 + lesser as u64
        })
    };
    look_uniform(&(0..2000 + 20 * orders).map(|_| rank(shuffle())).collect::<Vec<_>>(), orders)
}

#[test]
fn every_order_of_a_few_rows_is_equally_likely() {
    let mut random = random(1);
    for len in 2..=6 {
        assert!(all_orders_are_alike(len, || shuffled(&Heap, len, 1, &mut random)), "{len} rows");
    }
}

#[test]
fn control_random_switches_are_caught() {
    let mut random = random(1);
    assert!(!all_orders_are_alike(4, || {
        let mut order = vec![0, 1, 2, 3];
        for (a, b) in [(0, 1), (2, 3), (0, 2), (1, 3), (0, 1)] {
            if random.word().bit(0).declassify(TEST) {
                order.swap(a, b);
            }
        }
        order
    }));
}

#[test]
fn a_shuffle_sends_each_row_anywhere() {
    let mut random = random(2);
    // Tiles of 16 rows; one tile; one tile whose lanes outgrow the cache.
    for (budget, len, width) in [(500, 75, 1), (1 << 20, 75, 1), (1 << 20, 64, 500)] {
        let space = || Recorder::with_working_bytes(budget);
        let orders: Vec<_> =
            (0..3000).map(|_| shuffled(&space(), len, width, &mut random)).collect();
        let at = |place: u8| -> Vec<u64> {
            orders.iter().map(|order| order[usize::from(place)].into()).collect()
        };
        assert!((0..len).all(|place| look_uniform(&at(place), len.into())));
        for (a, b) in [(0, 1), (0, 4), (0, 16), (5, 37), (10, len - 1), (len - 9, len - 3)] {
            assert!(look_independent(&at(a), &at(b), len.into()));
        }
    }
}
