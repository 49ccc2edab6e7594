//! No branch or address depends on a request, on who makes it, or on what is stored.
#![allow(clippy::unwrap_used)]

mod client;

use oubliette_protocol::documents::{Action, OramScheme};
use oubliette_testkit::leaks::{assert_leaks, assert_oblivious, smuggle};

use client::{ADA, Ask, BOB, Shelf, every_kind};

#[test]
#[ignore = "needs Valgrind"]
fn requests_of_every_kind_are_oblivious_with_and_without_padding() {
    assert_oblivious(|| {
        let mut shelf = Shelf::new(OramScheme::Circuit, 1);
        for (ask, ..) in every_kind() {
            shelf.run(&ask);
            shelf.run(&ask.padded(4));
        }
    });
}

#[test]
#[ignore = "needs Valgrind"]
fn sweeps_growth_and_recovery_are_oblivious() {
    assert_oblivious(|| {
        let mut shelf = Shelf::new(OramScheme::Circuit, 2);
        shelf.run(&Ask::add([(0, 1100, (0..40_000).collect())]));
        shelf.grant(ADA, 1, &[0; 60]);
        shelf.recover(3);
        assert_eq!(shelf.run(&Ask::fetch(&[599], true).by(ADA)).1, [0]);
    });
}

#[test]
#[ignore = "needs Valgrind"]
fn folders_their_writers_and_giving_room_back_are_oblivious() {
    assert_oblivious(|| {
        let mut shelf = Shelf::new(OramScheme::Circuit, 7);
        shelf.grant_folder(ADA, 2, 77);
        shelf.grant_folder(BOB, 1, 7);
        shelf.run(&Ask::add([(770, 1100, vec![5, 6]), (771, 1, vec![6])]).by(ADA));
        assert_eq!(shelf.run(&Ask::best(&[5, 6], 1).by(BOB)).1, [770]);
        shelf.run(&Ask::naming(Action::Remove, &[770]).by(ADA));
        shelf.grant_folder(BOB, 0, 7);
        assert_eq!(shelf.run(&Ask::fetch(&[6], true).by(BOB)).1, []);
    });
}

#[test]
#[ignore = "needs Valgrind"]
fn ranking_among_many_groups_and_indexing_anew_are_oblivious() {
    assert_oblivious(|| {
        let mut shelf = Shelf::new(OramScheme::Circuit, 8);
        shelf.run(&Ask::add((200..330).map(|n| (n, 1, vec![n]))));
        assert_eq!(shelf.run(&Ask::best(&[300, 1], 1)).1, [300]);
        shelf.run(&Ask { action: Action::Reindex, ..Ask::add([(400, 1, vec![400])]) });
    });
}

#[test]
#[ignore = "needs Valgrind"]
fn a_purge_is_oblivious() {
    assert_oblivious(|| {
        let mut shelf = Shelf::new(OramScheme::Circuit, 6);
        // The bodies are then loaded, and the names pushed one by one.
        shelf.run(&Ask::add([(0, 200, vec![9])]));
        shelf.run(&Ask::naming(Action::Remove, &[3]));
        shelf.purge();
        assert_eq!(shelf.run(&Ask::fetch(&[2], true).by(ADA)).1, [1]);
    });
}

#[test]
#[ignore = "needs Valgrind"]
fn path_oram_is_oblivious_and_a_branch_on_a_verdict_is_caught() {
    let mut shelf = assert_oblivious(|| {
        let mut shelf = Shelf::new(OramScheme::Path, 4);
        shelf.run(&Ask::add([(0, 2, (0..600).collect())]));
        shelf.recover(5);
        shelf
    });
    let answer =
        assert_oblivious(|| shelf.send(0, Ask::fetch(&[1], true).padded(2).encode()).unwrap());
    assert_leaks(|| {
        if smuggle(&answer.verdict())[0] == 0 {
            println!("done");
        }
    });
}
