//! The shortest way to each fault that a schedule has found.

use oubliette::ErrorKind;

use crate::dice::{Dice, Purpose};
use crate::history::History;
use crate::host::HEADERS;
use crate::owner::Owner;
use crate::scene::{Access, Origin};

/// Runs `test` on a new store with the empty table `t`.
fn on_new_store(access: Access, test: impl FnOnce(&mut Owner<'_>)) {
    let history = History::new(Origin::Nothing);
    let (dice, keys) = (Dice::new(Purpose::Schedule, 0), Dice::new(Purpose::Keys, 0));
    let mut owner = history.resume(access, dice, keys);
    owner.open().unwrap();
    owner.store().execute("CREATE TABLE t (n INT)", &[]).unwrap();
    test(&mut owner);
}

#[test]
fn a_write_that_is_cancelled_in_its_commit_returns_all_its_rows() {
    on_new_store(Access::Directory, |owner| {
        let values = ["(7)"; 400].join(", ");
        let insert = format!("INSERT INTO t VALUES {values} RETURNING CAST(n AS CHAR(1000))");
        let canceller = owner.store().canceller();
        owner.host.state().cancel_after(1, canceller.clone());
        let returned = owner.store().query(&*insert, &[]).map(|rows| rows.len());
        let is_pending = canceller.withdraw();
        assert_eq!(owner.store().query("SELECT n FROM t", &[]).unwrap().len(), 400);
        assert_eq!((returned.unwrap(), is_pending), (400, true));
    });
}

#[test]
fn a_served_directory_reports_tampering_that_work_on_loan_has_met() {
    on_new_store(Access::Proxy, |owner| {
        owner.store().documents().add("letter", "a fever".as_bytes()).unwrap();
        owner.close().and_then(|()| owner.open()).unwrap();
        let disk = owner.host.state().disk.clone();
        owner.host.state().touched.clear();
        owner.store().documents().search("fever").unwrap();
        let read = owner.host.state().touched.clone();
        owner.kill();
        // Opening reads none of this, so the store opens again after the failure.
        let last = read.iter().rfind(|place| place.start >= HEADERS.end).unwrap();
        disk.tamper(|image| image[last.start as usize] ^= 1);
        owner.open().unwrap();
        for _ in 0..2 {
            let error = owner.store().documents().search("fever").unwrap_err();
            assert_eq!(error.kind(), ErrorKind::Untrusted, "{error}");
        }
    });
}

#[test]
fn a_session_goes_on_after_an_outage_has_swallowed_its_rollback() {
    for access in [Access::Proxy, Access::Enclave] {
        on_new_store(access, |owner| {
            owner.store().execute("INSERT INTO t VALUES (7)", &[]).unwrap();
            // So that the row is not in the cache.
            owner.store().verify().unwrap();
            owner.close().and_then(|()| owner.open()).unwrap();
            owner.store().execute("BEGIN ISOLATION LEVEL SERIALIZABLE", &[]).unwrap();
            owner.host.state().outage = Some(0);
            owner.store().query("SELECT n FROM t", &[]).unwrap_err();
            owner.store().execute("ROLLBACK", &[]).unwrap();
            owner.host.state().mend();
            assert_eq!(owner.store().query("SELECT n FROM t", &[]).unwrap(), [[7.into()]]);
        });
    }
}
