//! What users can do with tables of their own, or with none, and what the store's owner can end.

use oubliette::ErrorKind::{Denied, Failed};
use oubliette::{Import, ImportProgress, Store, TransactionState};

use crate::grants::run;
use crate::harness::{Host, Person, assert_count, assert_refused};

const PASSWORD: &str = "a long secret";
const CREATE: &str = "CREATE TABLE salaries (name VARCHAR(16), pay BIGINT)";
const READ: &str = "SELECT * FROM salaries";

/// The owner of `t` and of salaries.csv; ada, who may create tables; and bob and eve.
fn office(host: &Host, owner: &Person) -> [Store; 4] {
    std::fs::write(owner.path("salaries.csv"), "name,pay\ngrace,90000\n").unwrap();
    let mut store = owner.create(host);
    let [ada, bob, eve] = ["ada", "bob", "eve"].map(|name| {
        store.add_user(name, PASSWORD).unwrap();
        store.sign_in(name, PASSWORD).unwrap()
    });
    run(&mut store, "GRANT CREATE ON SCHEMA public TO ada");
    [store, ada, bob, eve]
}

fn owner_of_salaries(store: &mut Store) -> Option<String> {
    store.status().unwrap().tables.into_iter().find(|it| it.name == "salaries").unwrap().owner
}

#[test]
fn revoking_everything_takes_the_table_and_ends_its_creators_grants() {
    for revoke in [
        "REVOKE ALL ON salaries FROM ada",
        "REVOKE ALL PRIVILEGES ON ALL TABLES IN SCHEMA public FROM ada",
        "REVOKE SELECT, INSERT ON salaries FROM ada;
         REVOKE UPDATE, DELETE, REFERENCES ON salaries FROM ada",
    ] {
        let (host, owner) = (Host::new(), Person::new());
        let [mut store, mut ada, mut bob, mut eve] = office(&host, &owner);
        run(&mut ada, &format!("{CREATE}; GRANT SELECT ON salaries TO bob"));
        run(&mut store, "GRANT SELECT ON salaries TO eve; GRANT INSERT ON salaries TO bob");
        run(&mut store, &format!("BEGIN; {revoke}; ROLLBACK; REVOKE ALL ON t FROM ada, bob"));
        assert_eq!(owner_of_salaries(&mut store).as_deref(), Some("ada"));
        run(&mut bob, READ);

        run(&mut store, revoke);
        assert_eq!(owner_of_salaries(&mut store), None);
        store.import(Import::new(owner.path("salaries.csv"))).unwrap();
        for statement in [
            READ,
            "GRANT SELECT ON salaries TO ada",
            "REVOKE SELECT ON salaries FROM eve",
            "CREATE INDEX ON salaries (pay)",
            "DROP TABLE salaries",
        ] {
            assert_refused(ada.query(statement, &[]), Denied, "permission denied");
        }
        assert_refused(bob.query(READ, &[]), Denied, "SELECT");
        assert_eq!(eve.query(READ, &[]).unwrap(), [["grace".into(), 90_000.into()]]);
        run(&mut store, "GRANT ALL ON salaries TO ada");
        assert_refused(ada.query("DROP TABLE salaries", &[]), Denied, "ownership");
    }
}

#[test]
fn a_creator_cannot_regain_a_privilege_that_was_revoked() {
    let (host, owner) = (Host::new(), Person::new());
    let [mut store, mut ada, ..] = office(&host, &owner);
    run(&mut ada, CREATE);
    run(&mut store, "REVOKE SELECT ON salaries FROM ada");
    for statement in [
        "GRANT SELECT ON salaries TO ada",
        "GRANT ALL ON salaries TO bob",
        "ALTER TABLE salaries ADD UNIQUE (pay)",
    ] {
        assert_refused(ada.query(statement, &[]), Denied, "permission denied");
    }
    run(&mut ada, "GRANT INSERT ON salaries TO bob; CREATE INDEX ON salaries (pay)");
    run(&mut ada, "REVOKE ALL ON salaries FROM ada");
    assert_eq!(owner_of_salaries(&mut store).as_deref(), Some("ada"), "nobody can give one away");
}

#[test]
fn a_removed_users_tables_pass_to_the_owner_without_their_grants() {
    let (host, owner) = (Host::new(), Person::new());
    let [mut store, mut ada, mut bob, mut eve] = office(&host, &owner);
    run(&mut ada, &format!("{CREATE}; GRANT SELECT ON salaries TO bob, eve"));
    run(&mut store, "GRANT SELECT ON salaries TO eve; GRANT SELECT ON t TO bob");
    store.remove_user("ada").unwrap();
    store.add_user("ada", PASSWORD).unwrap();
    assert_eq!(owner_of_salaries(&mut store), None);
    assert_refused(bob.query(READ, &[]), Denied, "SELECT");
    assert_count(&mut bob, 0);
    run(&mut eve, READ);
}

#[test]
fn an_import_goes_into_another_users_table_only_by_name() {
    let (host, owner) = (Host::new(), Person::new());
    let [mut store, mut ada, mut bob, mut eve] = office(&host, &owner);
    let file = || Import::new(owner.path("salaries.csv"));
    run(&mut ada, &format!("{CREATE}; GRANT INSERT ON salaries TO bob"));
    assert_refused(eve.import(file()), Denied, "INSERT");
    for other in [&mut store, &mut bob] {
        assert_refused(other.import(file()), Failed, "--table");
    }
    assert!(ada.query(READ, &[]).unwrap().is_empty());
    for other in [&mut store, &mut bob] {
        other.import(file().table("salaries")).unwrap();
    }
    ada.import(file()).unwrap();
    assert_eq!(ada.query(READ, &[]).unwrap().len(), 3);
}

#[test]
fn a_table_that_a_user_makes_during_an_import_does_not_get_its_rows() {
    let (host, owner) = (Host::new(), Person::new());
    let [mut store, mut ada, ..] = office(&host, &owner);
    let file = || Import::new(owner.path("salaries.csv"));
    let columns = store.import(file().dry_run(true)).unwrap().columns;
    let columns = Vec::from_iter(columns.iter().map(|it| format!("{} {}", it.name, it.sql_type)));
    let slip_in = |progress| {
        if progress == ImportProgress::Finishing {
            run(&mut ada, &format!("CREATE TABLE salaries ({})", columns.join(", ")));
        }
    };
    assert_refused(store.import(file().on_progress(slip_in)), Failed, "belongs to another user");
    assert!(ada.query(READ, &[]).unwrap().is_empty());
}

#[test]
fn a_user_with_no_grant_cannot_hold_the_store() {
    let (host, owner) = (Host::new(), Person::new());
    let [mut store, _, mut bob, _] = office(&host, &owner);
    run(&mut store, "GRANT SELECT ON t TO bob; REVOKE SELECT ON t FROM bob");
    run(&mut bob, "BEGIN; DROP INDEX IF EXISTS nothing");
    assert_count(&mut store, 0);
    run(&mut bob, "COMMIT");
    for statement in ["DROP TABLE IF EXISTS nothing", "BEGIN ISOLATION LEVEL SERIALIZABLE"] {
        run(&mut bob, "BEGIN");
        assert_refused(bob.query(statement, &[]), Denied, "no table is granted");
        assert_eq!(bob.transaction_state(), TransactionState::Failed);
        assert_count(&mut store, 0);
        run(&mut bob, "ROLLBACK");
    }
    run(&mut store, "GRANT INSERT ON t TO bob");
    run(&mut bob, "BEGIN; DROP TABLE IF EXISTS nothing; COMMIT");
}

#[test]
fn a_user_with_no_grant_cannot_multiply_rows_out_of_nothing() {
    let (host, owner) = (Host::new(), Person::new());
    let [_store, mut ada, mut bob, _] = office(&host, &owner);
    let four = "WITH f AS (SELECT 1 AS n UNION ALL SELECT 2 UNION ALL SELECT 3 UNION ALL SELECT 4)";
    let few = format!("{four} SELECT COUNT(*) FROM f a, f b");
    let many = format!("{few}, f c, f d, f e, f g");
    assert_eq!(bob.query(few.as_str(), &[]).unwrap(), [[16.into()]]);
    assert_refused(bob.query(many.as_str(), &[]), Denied, "no table is granted");
    assert_eq!(ada.query(many.as_str(), &[]).unwrap(), [[4096.into()]]);
}

#[test]
fn the_owner_bounds_the_padding_that_users_store() {
    let (host, owner) = (Host::new(), Person::new());
    let [mut store, mut ada, ..] = office(&host, &owner);
    let huge = "CREATE TABLE huge (n INT) WITH (pad = 65537)";
    assert_refused(ada.query(huge, &[]), Denied, "max_pad of 65536");
    assert_refused(ada.query("SET max_pad = 70000", &[]), Denied, "only the store's owner");
    assert_refused(store.query("SET max_pad = many", &[]), Failed, "number of rows");
    run(&mut store, &format!("SET max_pad = 100; {huge}; GRANT ALL ON huge TO ada"));

    let moved = Host::over(host.disk.snapshot());
    let mut ada =
        owner.options().replace(true).unlock(&moved.url).unwrap().sign_in("ada", PASSWORD).unwrap();
    assert_eq!(ada.query("SHOW max_pad", &[]).unwrap(), [["100".into()]]);
    run(&mut ada, "CREATE TABLE small (n INT) WITH (pad = 100); CREATE TABLE plain (n INT)");
    let copy = "INSERT INTO plain SELECT n FROM huge";
    assert_refused(ada.query(copy, &[]), Denied, "max_pad of 100");
    run(&mut ada, "SET pad = 101; SELECT * FROM huge; INSERT INTO small SELECT n FROM huge");
    assert_refused(ada.query(copy, &[]), Denied, "a padding of 101 rows");
    run(&mut ada, &format!("SET pad = 100; {copy}"));
}

#[test]
fn lowering_the_bound_gives_back_the_room_that_padding_took() {
    let (host, owner) = (Host::new(), Person::new());
    let [mut store, mut ada, ..] = office(&host, &owner);
    run(&mut ada, "CREATE TABLE wide (note TEXT) WITH (text_width = 1000)");
    run(&mut ada, "INSERT INTO wide VALUES ('kept')");
    let before = store.status().unwrap();
    run(&mut ada, "SET pad = 16384");
    (0..15).for_each(|_| run(&mut ada, "INSERT INTO wide SELECT * FROM wide WHERE note = ''"));
    assert!(store.status().unwrap().live_bytes > before.live_bytes + (30 << 20));
    run(&mut store, "SET max_pad = 1024; RESET max_pad");
    let after = store.status().unwrap();
    assert!(after.live_bytes < before.live_bytes + (2 << 20), "{after:?}");
    assert!(after.stored_bytes < before.stored_bytes + (12 << 20), "{after:?}");
    assert_eq!(ada.query("SELECT * FROM wide", &[]).unwrap(), [["kept".into()]]);
}

#[test]
fn a_foreign_key_tests_no_value_once_its_tables_owner_has_lost_references() {
    let (host, owner) = (Host::new(), Person::new());
    let [mut store, mut ada, mut bob, _] = office(&host, &owner);
    run(&mut ada, "CREATE TABLE salaries (name VARCHAR(16), pay BIGINT UNIQUE)");
    run(&mut ada, "CREATE TABLE probe (n INT, pay BIGINT REFERENCES salaries (pay))");
    run(&mut ada, "INSERT INTO probe VALUES (1, NULL); GRANT INSERT ON probe TO bob");
    run(&mut store, "REVOKE ALL ON salaries FROM ada");
    store.import(Import::new(owner.path("salaries.csv"))).unwrap();

    let (guess, lacking) = ("INSERT INTO probe VALUES (2, 90000)", "REFERENCES on table");
    std::fs::write(owner.path("probe.csv"), "n,pay\n2,90000\n").unwrap();
    assert_refused(ada.query(guess, &[]), Denied, lacking);
    assert_refused(bob.query(guess, &[]), Denied, lacking);
    assert_refused(ada.query("UPDATE probe SET pay = 90000", &[]), Denied, lacking);
    assert_refused(ada.import(Import::new(owner.path("probe.csv"))), Denied, lacking);
    run(&mut ada, "UPDATE probe SET n = 3");
    run(&mut store, "GRANT REFERENCES ON salaries TO ada");
    run(&mut bob, guess);
}

#[test]
fn no_new_user_has_a_name_that_stands_for_the_stores_owner() {
    let (host, owner) = (Host::new(), Person::new());
    let mut store = owner.create(&host);
    for name in ["owner", "the store's owner"] {
        assert!(store.add_user(name, PASSWORD).unwrap_err().to_string().contains("stands for"));
    }
}

#[test]
fn a_table_that_is_taken_takes_along_what_gave_its_creator_a_hold_on_it() {
    let (host, owner) = (Host::new(), Person::new());
    let [mut store, mut ada, ..] = office(&host, &owner);
    run(
        &mut ada,
        "CREATE TABLE pays (v BIGINT PRIMARY KEY, grade INT); CREATE TABLE apart (a SERIAL);
         CREATE TABLE salaries (id SERIAL, name TEXT, pay BIGINT REFERENCES pays ON DELETE CASCADE);
         CREATE TABLE grades (g INT PRIMARY KEY); INSERT INTO pays VALUES (90000);
         ALTER TABLE pays ADD FOREIGN KEY (grade) REFERENCES grades ON DELETE CASCADE",
    );
    run(&mut store, "REVOKE ALL ON salaries FROM ada");
    store.import(Import::new(owner.path("salaries.csv"))).unwrap();
    for statement in ["DELETE FROM pays", "DELETE FROM grades", "SELECT nextval('salaries_id_seq')"]
    {
        assert_refused(ada.query(statement, &[]), Denied, "permission denied");
    }
    run(&mut ada, "INSERT INTO apart DEFAULT VALUES");
}
