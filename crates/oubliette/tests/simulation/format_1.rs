//! What `fixtures/make.sh` put into the stores of format 1.

use crate::model::{Account, FixtureTable, Model, Stamp, Volume};

const LETTER: &str = "Dear Ada, the fever has gone, and this letter fills several blocks.";

pub fn small() -> Model {
    let samples = [("-2147483648", "-32768"), ("0", ""), ("2147483647", "32767")];
    let fixture_tables = [
        ("samples", table(["id", "small"], samples)),
        ("wards", table(["name", "beds"], [("east", 3), ("north", 12), ("west", 20)])),
        ("visits", table(["id", "bed"], [(2, "9"), (3, "1"), (4, "")])),
        ("trials", table(["id", "dose"], [(1, "10.0"), (2, "2.5")])),
        ("bobs", table(["n", "n"], [(7, 7)])),
    ];
    let documents = [
        ("binary", "\u{fffd}\0\x01"),
        ("empty", ""),
        ("letter", LETTER),
        ("ward/unicode", "Straße, café and fever.\r\n"),
    ];
    let documents = documents.map(|(name, text)| (name.into(), text.into()));
    let rounds = (1..=9).map(|n| (format!("round{n}"), format!("round {n}\n")));

    let mut stamps = vec![Stamp::default(); 40];
    for (at, text) in [(0, "the first block."), (1, "and the second"), (39, "the last")] {
        stamps[at] = stamp(text);
    }

    let mut ada = account("ada", &[("samples", "SELECT"), ("wards", "SELECT")]);
    ada.privileges.extend(["INSERT", "UPDATE"].map(|it| ("visits".into(), it)));
    ada.documents.extend(["empty", "letter"].map(String::from));
    ada.blocks.extend([("disk", 0), ("disk", 1)]);
    let mut bob = account("bob", &[("", "CREATE"), ("wards", "REFERENCES"), ("trials", "DELETE")]);
    let as_creator = ["SELECT", "INSERT", "UPDATE", "DELETE", "REFERENCES", "OWNERSHIP"];
    bob.privileges.extend(as_creator.map(|it| ("bobs".into(), it)));

    Model {
        fixture_tables: fixture_tables.into(),
        documents: documents.into_iter().chain(rounds).collect(),
        volumes: [("disk", Volume { block_size: 16, stamps })].into(),
        users: [("ada", ada), ("bob", bob)].into(),
        ..Model::default()
    }
}

pub fn large() -> Model {
    let loaded = (2..=4700).step_by(2).filter(|n| !(2000..=2012).contains(n));
    let parts = loaded
        .chain((1..=4701).step_by(470))
        .map(|n: i32| (format!("part {n:04}"), if [2, 2400, 4700].contains(&n) { -n } else { n }));
    let notes = (0..10).map(|n| (format!("note{n}"), format!("{:40}word{n}\n", "every")));
    let mut stamps = Vec::from_iter((0..3000).map(|at| stamp(&format!("{at:04}"))));
    stamps[1500] = stamp("new.");
    Model {
        fixture_tables: [("parts", table(["name", "n"], parts))].into(),
        documents: notes.collect(),
        volumes: [("disk", Volume { block_size: 4, stamps })].into(),
        users: [("ada", account("ada", &[]))].into(),
        ..Model::default()
    }
}

fn table(
    columns: [&'static str; 2],
    rows: impl IntoIterator<Item = (impl ToString, impl ToString)>,
) -> FixtureTable {
    let rows = rows.into_iter().map(|(key, value)| (key.to_string(), value.to_string()));
    FixtureTable { columns, rows: rows.collect() }
}

fn account(user: &str, privileges: &[(&str, &'static str)]) -> Account {
    let privileges = privileges.iter().map(|&(on, privilege)| (on.into(), privilege)).collect();
    Account { password: format!("{user}'s password"), privileges, ..Account::default() }
}

fn stamp(text: &str) -> Stamp {
    format!("{text:\0<16}").into_bytes().try_into().unwrap()
}
