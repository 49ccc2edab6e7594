use oubliette_protocol::documents::{Action, MAX_PAD, NAME_AT, OramScheme, Shape, Verdict};
use oubliette_testkit::seeded;
use proptest::collection::vec;
use proptest::prelude::*;

use crate::client::{ADA, Ask, Shelf};

fn shelf() -> Shelf {
    Shelf::new(OramScheme::Circuit, 1)
}

#[test]
fn rows_that_do_not_fit_their_request_are_refused() {
    let mut shelf = shelf();
    for shape in [0, 2, MAX_PAD + 1]
        .map(Shape::Padded)
        .into_iter()
        .chain([Action::Add, Action::Get].map(Shape::Plain))
    {
        let (_, order, batch) = Ask::fetch(&[1], true).encode();
        assert!(shelf.send(0, (shape, order, batch)).is_err(), "{shape:?}");
    }
    let (shape, order, mut batch) = Ask::fetch(&[1], true).encode();
    batch.keywords = vec![0; 5].into();
    assert!(shelf.send(0, (shape, order, batch)).is_err());

    let twice = Ask::add([(1, 1, vec![9]), (1, 1, vec![9])]);
    let bodiless = Ask::add([(1, 2, vec![9]), (2, 0, vec![9])]);
    for ask in [twice, bodiless, Ask::naming(Action::Remove, &[1, 1])] {
        assert_eq!(shelf.run(&ask).0, Verdict::Malformed as u8);
    }
    assert_eq!(shelf.run(&Ask::fetch(&[9, 101], false)).1, [1]);
}

#[test]
fn a_writer_can_neither_rename_a_document_nor_give_keywords_to_another() {
    let (mut shelf, mut ask) = (shelf(), Ask::add([(1, 1, vec![8, 9])]).by(ADA));
    ask.rows[2][0][NAME_AT] = 77;
    ask.rows[1][1][12..].copy_from_slice(&u32::MAX.to_le_bytes());
    assert_eq!(shelf.run(&ask).0, Verdict::Done as u8);
    assert_eq!(shelf.run(&Ask::fetch(&[8], true)).1, [1]);
    assert_eq!(shelf.run(&Ask::fetch(&[9], true)).1, []);
}

proptest! {
    #![proptest_config(seeded(12))]

    #[test]
    fn whatever_a_user_sends_the_documents_of_others_stay_as_they_were(
        requests in vec((0..6_u8, [0..4_u8, 0..70, 0..4], vec((any::<usize>(), 0..4_u8), 0..40)), 8),
    ) {
        let mut shelf = shelf();
        for (action, counts, changes) in requests {
            let mut ask = Ask::add([(1, 2, vec![1, 2, 3])]).padded(2);
            for (at, byte) in changes {
                let rows = &mut ask.rows[at % 3];
                let row = (at >> 8) % rows.len();
                rows[row][(at >> 16) % 16] = byte;
            }
            let (shape, mut order, batch) = ask.encode();
            (order.0[0], [order.0[1], order.0[5], order.0[9]]) = (action, counts);
            prop_assert!(shelf.send(ADA, (shape, order, batch)).is_ok());
        }
        let mut names = shelf.run(&Ask::fetch(&[2], true)).1;
        names.retain(|name| *name != 1);
        prop_assert_eq!(names, Vec::from_iter((0..18).filter(|name| *name != 1)));
    }
}
