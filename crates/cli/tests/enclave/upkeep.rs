//! The whole life of a store.

use std::fs;

use oubliette_client_testkit::desk::{Desk, Ran};

use crate::host::{Host, SIMULATED, image, measurement, other_image, variable};

const TABLES: [&str; 4] = ["CONDITION_OCCURRENCE", "MEASUREMENT", "PERSON", "VISIT_OCCURRENCE"];
const NOTES: [(&str, &str); 3] = [
    ("admission.txt", "Chest pain on admission; aspirin given."),
    ("discharge.txt", "Discharged without pain."),
    ("referral.txt", "Referred for pain in the left knee."),
];
const LOOK_UP: &str = "SELECT year_of_birth FROM person WHERE person_id = 1";

/// Someone at a desk, who uses the store at `url`.
struct Client<'a> {
    desk: &'a Desk,
    url: String,
    options: Vec<&'a str>,
}

impl Client<'_> {
    fn run(&self, command: &str, rest: &[&str]) -> Ran {
        let words: Vec<_> = command.split(' ').chain([&*self.url, SIMULATED]).collect();
        let mut command = self.desk.command(&[&words[..], rest, &self.options].concat());
        command
            .env("OUBLIETTE_PASSWORD", "a long secret")
            .env("OUBLIETTE_NEW_PASSWORD", "a long secret");
        command.output().unwrap().into()
    }

    #[track_caller]
    fn ok(&self, command: &str, rest: &[&str]) -> Ran {
        let ran = self.run(command, rest);
        assert_eq!(ran.status, Some(0), "{command} {rest:?}: {ran:?}");
        ran
    }

    /// All that the store holds, with the rows of each table in order.
    fn contents(&self) -> Vec<String> {
        let mut all = Vec::new();
        for table in TABLES {
            let csv = self.ok("export", &[&table.to_lowercase()]).out;
            let mut lines: Vec<_> = csv.lines().collect();
            lines.sort_unstable();
            all.push(lines.join("\n"));
        }
        all.extend(NOTES.map(|(name, _)| self.ok("docs get", &[name]).out));
        all.extend(["0", "1", "63"].map(|block| self.ok("volume read", &["scans", block]).out));
        all
    }

    /// Checks that this is the user `ada`, with just the grants that `fill` makes.
    fn assert_is_ada(&self) {
        assert_eq!(self.ok("sql", &[LOOK_UP, "--format", "csv"]).out, "year_of_birth\n1998\n");
        assert_eq!(self.ok("docs search", &["pain"]).out, "admission.txt\ndischarge.txt\n");
        assert_eq!(self.ok("volume read", &["scans", "1"]).out, "b".repeat(512));
        assert_eq!(self.run("sql", &["SELECT COUNT(*) FROM measurement"]).status, Some(4));
        assert_eq!(self.run("volume read", &["scans", "0"]).status, Some(4));
        assert_eq!(self.run("verify", &[]).status, Some(4));
    }

    fn fill(&self) {
        for table in TABLES {
            let file = variable("OUBLIETTE_TEST_DATA").join(format!("clinic/{table}.csv"));
            self.ok("import", &[file.to_str().unwrap(), "--index", "person_id"]);
        }
        fs::create_dir_all(self.desk.path("notes")).unwrap();
        NOTES.iter().for_each(|(name, text)| self.desk.write(&format!("notes/{name}"), text));
        self.ok("docs add", &["notes"]);
        self.desk.write("scans", &("a".repeat(512) + &"b".repeat(512)));
        self.ok("volume create", &["scans", "--blocks=64", "--block-size=512", "--from=scans"]);
        self.ok("user add", &["ada"]);
        self.ok("sql", &["GRANT SELECT ON person TO ada"]);
        self.ok("docs grant", &["ada", "read", "admission.txt", "discharge.txt"]);
        self.ok("volume grant", &["scans", "ada", "read", "--blocks", "1-9"]);
    }
}

#[test]
#[ignore = "needs the enclave's image"]
fn a_store_outlives_a_crash_its_key_its_machine_and_its_enclave() {
    let (desk, adas_desk, code) = (Desk::new(), Desk::new(), measurement(&image()));
    let directory = Client { desk: &desk, url: "store".into(), options: Vec::new() };
    directory.fill();
    let expected = directory.contents();
    assert_eq!(expected[TABLES.len()], NOTES[0].1);

    let host = Host::init(&desk);
    let fingerprint = host.open(&desk).unwrap().fingerprint().to_string();
    let as_ada = |host: &Host, code| Client {
        desk: &adas_desk,
        url: host.url.clone(),
        options: vec!["--user", "ada", "--fingerprint", &fingerprint, "--enclave", code],
    };
    let owner = Client { url: host.url.clone(), ..directory };
    owner.fill();
    as_ada(&host, &code).assert_is_ada();

    let host = host.restart(&desk, &image(), || ());
    owner.ok("backup", &["clinic.backup"]);
    let said = owner.ok("rekey", &[]).err;
    let key = said.split_once("It is in ").unwrap().1.lines().next().unwrap();
    let host = host.restart(&desk, &image(), || ());
    owner.ok("verify", &[]);
    as_ada(&host, &code).assert_is_ada();
    drop(host);

    // All that is left is the backup from before the rekey, and the newest key file.
    let elsewhere = Desk::new();
    fs::copy(desk.path("clinic.backup"), elsewhere.path("clinic.backup")).unwrap();
    fs::copy(key, elsewhere.path("clinic.key")).unwrap();
    drop(desk);
    let host = Host::start(&image(), &elsewhere.path("served"));
    let owner = Client { desk: &elsewhere, url: host.url.clone(), options: Vec::new() };
    owner.ok("restore", &["clinic.backup", "--key", "clinic.key", "--enclave", &code]);

    let rebuilt = other_image(&elsewhere);
    let (host, new_code) = (host.restart(&elsewhere, &rebuilt, || ()), measurement(&rebuilt));
    assert_eq!(owner.run("status", &[]).status, Some(3));
    owner.ok("unlock", &["--enclave", &new_code]);
    owner.ok("verify", &[]);
    assert!(owner.contents() == expected);

    // Ada has seen commits that the backup lacks, and must choose to accept it.
    let ada = as_ada(&host, &new_code);
    let refused = ada.run("unlock", &[]);
    assert_eq!(refused.status, Some(3), "{refused:?}");
    fs::remove_file(refused.err.rsplit_once("delete ").unwrap().1.trim()).unwrap();
    assert_eq!(ada.run("unlock", &[]).status, Some(3));
    ada.ok("unlock", &["--accept-unpinned"]);
    ada.assert_is_ada();
}
