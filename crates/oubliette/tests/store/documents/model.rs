//! Seeded runs beside a plain index. Blocks are tiny, so that lists are long and everything grows.

use std::fs;
use std::panic::{AssertUnwindSafe, catch_unwind};

use oubliette::toolkit::Random;
use oubliette::{DocumentLayout, OramScheme, Store};
use oubliette_client_testkit::plain::{Plain, Query, below};
use oubliette_testkit::random;

use super::Shelf;

fn small(scheme: OramScheme) -> (Shelf, Store) {
    let ((shelf, mut store), mut layout) = (Shelf::new(), DocumentLayout::default());
    (layout.scheme, layout.index_block, layout.document_block) = (scheme, 32, 32);
    store.documents().configure(layout).unwrap();
    (shelf, store)
}

/// `count` documents with names in a row, of up to twenty words, of which a few are common.
fn documents(random: &mut Random, first: usize, count: usize) -> Vec<(String, Vec<u8>)> {
    let mut text = || {
        let word = |random: &mut Random| {
            let rarity = below(random, 14);
            format!("w{} ", below(random, 1 << rarity))
        };
        (0..below(random, 21)).map(|_| word(random)).collect::<String>().into()
    };
    (first..first + count).map(|number| (format!("d{number}"), text())).collect()
}

fn follow_the_model(scheme: OramScheme, rounds: usize, most: usize) {
    let ((shelf, mut store), random, mut plain) = (small(scheme), &mut random(1), Plain::default());
    plain.add(&mut store, None, documents(random, 0, 12));
    for round in 0..rounds {
        let (pad, first) = ((round % 5 == 0).then_some(12), below(random, most));
        match round % 4 {
            _ if round % 12 == 6 => plain.add(&mut store, None, documents(random, first, most / 2)),
            3 => {
                let names = [plain.some_name(random), plain.some_name(random)];
                plain.remove(&mut store, pad, &names);
            }
            count => plain.add(&mut store, pad, documents(random, first, 1 + count)),
        }
        plain.assert_agrees(&mut store, random, 2);
        if round % 16 == 15 {
            let pin = store.key_file().unwrap().with_file_name("pin");
            store.close().unwrap();
            // As after a crash, nothing then vouches for the positions.
            if round % 32 == 15 {
                fs::remove_file(pin).unwrap();
            }
            store = shelf.open(|options| options.accept_unpinned(true));
        }
    }
    assert!(plain.assert_agrees(&mut store, random, 12) > 6);
    let query = plain.some_query(random, 0);
    let (text, folder) = (query.text(0, random), shelf.0.path().join("fetched"));
    assert_eq!(store.documents().fetch_into(&text, &folder).unwrap(), plain.search(&query));
    for name in plain.search(&query) {
        assert_eq!(fs::read(folder.join(&name)).unwrap(), plain.documents[&name].bytes);
    }

    let names: Vec<_> = plain.documents.keys().step_by(2).collect();
    store.documents().remove(&names).unwrap();
    let control = catch_unwind(AssertUnwindSafe(|| plain.assert_agrees(&mut store, random, 20)));
    assert!(control.is_err(), "the control: a store that has lost documents");
}

#[test]
fn documents_follow_a_plain_index_under_circuit_oram() {
    follow_the_model(OramScheme::Circuit, 34, 800);
}

#[test]
fn documents_follow_a_plain_index_under_path_oram() {
    follow_the_model(OramScheme::Path, 8, 30);
}

#[test]
fn every_length_of_list_is_found_in_an_index_of_any_block_size() {
    for index_block in [32, 4096] {
        let ((_shelf, mut store), mut layout) = (Shelf::new(), DocumentLayout::default());
        (layout.index_block, layout.document_block) = (index_block, 256);
        store.documents().configure(layout).unwrap();
        // Lists give way to vectors at 8 and at 64 of the 256 documents. The repeats fill lines.
        let text = |n: usize| {
            let words = (0..80).filter(|word| (n + 5 * word) * 37 % 256 < *word);
            words.map(|word| format!("w{word} ").repeat(1 + (n + word) % 3)).collect::<String>()
                + &"x ".repeat(200 + n)
        };
        let mut plain = Plain::default();
        plain.add(&mut store, None, (0..256).map(|n| (format!("d{n}"), text(n).into())).collect());
        for word in 0..80 {
            for top in [None, Some(256)] {
                let mut found = store.documents().top(top).search(&format!("w{word}")).unwrap();
                found.sort();
                assert_eq!(
                    (found.len(), found),
                    (word, plain.search(&Query::Phrase(vec![format!("w{word}")])))
                );
            }
        }
        plain.assert_agrees(&mut store, &mut random(3), 16);
    }
}

#[test]
fn a_store_under_steady_churn_stops_growing() {
    let ((_shelf, mut store), random, mut plain) =
        (small(OramScheme::Circuit), &mut random(2), Plain::default());
    let mut sizes = Vec::new();
    // Each round has new names and new words, so whatever is not reclaimed piles up.
    for round in 0..300 {
        let old: Vec<_> = plain.documents.keys().cloned().collect();
        plain.remove(&mut store, None, &old);
        let fresh = |i| {
            let text = format!("same r{round}n{i} r{round}m{i}{}", " ".repeat(40));
            (format!("{round}-{i}"), text.into())
        };
        plain.add(&mut store, None, (0..16).map(fresh).collect());
        sizes.push(store.status().unwrap().live_bytes);
    }
    plain.assert_agrees(&mut store, random, 8);
    let (early, late) = sizes.split_at(sizes.len() * 2 / 3);
    let most = |sizes: &[u64]| *sizes.iter().max().unwrap();
    assert!(most(late) <= most(early) + most(early) / 50, "{sizes:?}");
}
