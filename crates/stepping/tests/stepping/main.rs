//! Two secrets of one shape give one sequence of instructions, addresses and divisions.
//!
//! `.ci/enclave` runs these on the native build and on the image. `OUBLIETTE_SERVER` names the
//! server, `OUBLIETTE_PLANTED` the example with planted leaks, and `OUBLIETTE_RUNNER` the runner.

#![cfg(all(target_os = "linux", target_arch = "x86_64", target_env = "gnu"))]
#![allow(clippy::unwrap_used)]

mod pair;

use std::io::{Read, Write};
use std::net::TcpStream;

use oubliette::Permission;
use oubliette_stepping::{Pager, Sight};

use pair::{Pair, Side, assert_no_leak};

/// Fills `people` and `visits`. The two sides differ in every value, in their NULLs and groups, and
/// in which rows have partners, but not in their longest texts.
fn fill(pair: &mut Pair, people: usize, visits: usize) {
    let words = ["Ada", "", "grace hopper", "Émile", "12", "ward_7", "Linus", "fifteen letters"];
    pair.compare("the rows", |side| {
        let secret = side.secret;
        let number =
            |row: usize, salt: usize, bound| (row * [7, 13][secret] + salt * (secret + 1)) % bound;
        let or_null = |row, salt, value: String| {
            if number(row, salt, 5) == 0 { "NULL".into() } else { value }
        };
        let person = |row| {
            let (id, name) = (number(row, 3, 10_007), words[number(row, 1, 8)]);
            let born = format!(
                "'{}-{:02}-{:02}'",
                1950 + number(row, 2, 70),
                1 + number(row, 4, 12),
                1 + number(row, 5, 28)
            );
            format!("({id}, '{name}', {}, {})", or_null(row, 1, born), number(row, 1, 2) == 0)
        };
        let visit = |row| {
            let (person, ward) = (
                number(row % people.min(11 + secret), 3 + row % 2 * secret, 10_007),
                number(row, 2, 4 + secret),
            );
            let cost = or_null(
                row,
                2,
                format!("{}.{:02}", number(row, 9, 900) as i64 - 99, number(row, 3, 100)),
            );
            format!("({row}, {person}, {ward}, {cost}, {}.5)", number(row, 7, 1000))
        };
        let values =
            |count, row: &dyn Fn(usize) -> String| Vec::from_iter((0..count).map(row)).join(", ");
        side.run(&format!("INSERT INTO people VALUES {}", values(people, &person))).unwrap();
        side.run(&format!("INSERT INTO visits VALUES {}", values(visits, &visit))).unwrap();
    });
}

fn with_tables(pager: Pager, people: usize, visits: usize) -> Pair {
    let mut pair = Pair::of_stores(pager);
    pair.compare_each(
        "CREATE TABLE people (id INT, name VARCHAR(15), born DATE, insured BOOLEAN)
CREATE TABLE visits (id BIGINT, person INT, ward SMALLINT, cost NUMERIC(9, 2), dose DOUBLE PRECISION)",
    );
    fill(&mut pair, people, visits);
    pair
}

fn add_users(side: &mut Side) {
    for name in ["ada", "a-much-longer-name", "grace"] {
        side.owner().add_user(name, &format!("the password of {name}")).unwrap();
    }
}

/// Signs in as the user that `name` picks. That connection is then the last of the side's stores.
fn sign_in(side: &mut Side, name: &str) {
    let name = side.pick(name);
    let user = side.options().user(&name, format!("the password of {name}"));
    side.stores.push(user.open(side.url()).unwrap());
}

#[test]
#[ignore = "needs the programs that .ci/enclave builds"]
fn statements_leave_one_trace() {
    assert_no_leak(|| {
        let mut pair = with_tables(Pager::Compared, 20, 40);
        pair.compare_each(include_str!("flat.sql"));
        pair
    });
}

#[test]
#[ignore = "needs the programs that .ci/enclave builds"]
fn indexes_leave_one_trace_beside_their_paths() {
    assert_no_leak(|| {
        let mut pair = with_tables(Pager::LeftOut, 1500, 40);
        pair.compare_each(include_str!("indexed.sql"));
        assert!(pair.comparison.on_paths > 0, "the index is too small to have a path");
        pair
    });
}

#[test]
#[ignore = "needs the programs that .ci/enclave builds"]
fn signing_in_leaves_one_trace() {
    assert_no_leak(|| {
        let mut pair = Pair::of_stores(Pager::Compared);
        pair.compare("new users", add_users);
        pair.compare("the owner, by two keys", |side| {
            side.stores.push(side.options().open(side.url()).unwrap())
        });
        pair.compare("two users", |side| sign_in(side, "{ada|a-much-longer-name}"));
        pair.compare("a wrong password, or no such user", |side| {
            assert!(
                side.options()
                    .user(side.pick("{grace|nobody}"), "a guess")
                    .open(side.url())
                    .is_err()
            );
        });
        pair
    });
}

#[test]
#[ignore = "needs the programs that .ci/enclave builds"]
fn searches_leave_one_trace_beside_their_paths() {
    assert_no_leak(|| {
        let mut pair = Pair::of_stores(Pager::LeftOut);
        pair.prepare(|side| {
            add_users(side);
            for number in 0..8 {
                let words = (0..40)
                    .map(|word| format!("w{:02} ", (word * (number + 1) + side.secret) % 97));
                let text = side.pick(["{alpha|gamma} beta ", "{delta|alpha} zeta "][number / 4])
                    + &String::from_iter(words);
                side.owner().documents().add(&format!("notes/{number}"), text.as_bytes()).unwrap();
            }
            let granted = side.pick("notes/{1|6}");
            side.owner().documents().grant("ada", Permission::Read, &[granted]).unwrap();
            sign_in(side, "ada");
        });
        for query in ["{beta|zeta}", "alpha {beta|zeta}", "\"{alpha beta|alpha zeta}\""] {
            pair.compare(query, |side| {
                let query = side.pick(query);
                assert_eq!(side.owner().documents().search(&query).unwrap().len(), 4);
            });
        }
        pair.compare("a user's search", |side| {
            assert_eq!(side.stores[1].documents().search("alpha").unwrap().len(), 1);
        });
        pair.compare("a document", |side| {
            let name = side.pick("notes/{2|7}");
            side.owner().documents().get(&name).unwrap();
        });
        pair
    });
}

#[test]
#[ignore = "needs the programs that .ci/enclave builds"]
fn volume_requests_leave_one_trace_beside_their_paths() {
    assert_no_leak(|| {
        let mut pair = Pair::of_stores(Pager::LeftOut);
        pair.prepare(|side| {
            add_users(side);
            side.owner().create_volume("disk", 256, 512).unwrap();
            side.owner().volume("disk").unwrap().grant("ada", Permission::Read, 0..=99).unwrap();
            sign_in(side, "ada");
        });
        pair.compare("a read or a write, of two blocks", |side| {
            let secret = side.secret;
            let mut volume = side.owner().volume("disk").unwrap();
            if secret == 0 { volume.read(3).map(drop) } else { volume.write(200, &[7; 512]) }
                .unwrap();
        });
        pair.compare("allowed or denied", |side| {
            let read = side.stores[1].volume("disk").unwrap().read([42, 200][side.secret]);
            assert_eq!(read.is_ok(), side.secret == 0);
        });
        assert!(pair.comparison.on_paths > 0, "the volume is too small to have a path");
        pair
    });
}

#[test]
#[ignore = "needs the programs that .ci/enclave builds"]
fn control_each_planted_leak_is_found() {
    for pager in [Pager::Compared, Pager::LeftOut] {
        let start = || Pair::start("OUBLIETTE_PLANTED", pager);
        let mut pair = start();
        for (leak, expected) in [
            (b'-', None),
            (b'b', Some(Sight::Instruction)),
            (b'i', Some(Sight::Address)),
            (b's', Some(Sight::Address)),
            (b'g', Some(Sight::Address)),
            (b'd', Some(Sight::Operand)),
            (b'c', Some(Sight::Operand)),
        ] {
            let probe = |pair: &mut Pair| {
                let open = std::sync::Mutex::new(Vec::new());
                let found = pair.difference(|side| {
                    let mut stream = TcpStream::connect(&side.address).unwrap();
                    stream.write_all(&[leak, [99, 102][side.secret]]).unwrap();
                    stream.read_exact(&mut [0]).unwrap();
                    open.lock().unwrap().push(stream);
                });
                // As with a store, its end must not fall in a later trace.
                std::mem::forget(open);
                found
            };
            let mut found = probe(&mut pair);
            // Timing can leave the heaps apart, which shows first. A missed leak gets no second try.
            for _ in 0..8 {
                if found.as_ref().is_some_and(|it| Some(it.sight) != expected) {
                    pair = start();
                    found = probe(&mut pair);
                }
            }
            assert_eq!(found.as_ref().map(|it| it.sight), expected, "{}: {found:?}", leak as char);
        }
    }
}

#[test]
#[ignore = "needs the programs that .ci/enclave builds"]
#[should_panic(expected = "one secret: ")]
fn control_a_difference_in_every_run_is_a_leak() {
    assert_no_leak(|| {
        let mut pair = Pair::of_stores(Pager::Compared);
        pair.compare_each("SELECT 1{|, 2}");
        pair
    });
}
