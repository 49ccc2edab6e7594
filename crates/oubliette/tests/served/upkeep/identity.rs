//! The identity that each key gives a store, which clients follow forwards and never back.

use std::path::PathBuf;

use oubliette::ErrorKind::{Denied, Untrusted};
use oubliette::{Fingerprint, Identity, Options, Store};
use oubliette_channel::Call;
use oubliette_client_testkit::bare::{Bare, key_of};
use oubliette_client_testkit::copy_all;
use oubliette_protocol::upkeep::{self, MAX_PREDECESSORS};

use crate::harness::{Host, Person, assert_refused};

/// A served store, its owner, and its user `ada`, who has met it.
struct Site {
    host: Host,
    owner: Person,
    ada: Person,
    fingerprint: Fingerprint,
}

impl Site {
    fn new() -> Self {
        let (host, owner) = (Host::new(), Person::new());
        let mut store = owner.create(&host);
        store.add_user("ada", "a long secret").unwrap();
        store.backup(owner.path("backup")).unwrap();
        let site = Self { host, owner, ada: Person::new(), fingerprint: store.fingerprint() };
        site.visit(&site.host).unwrap();
        site
    }

    fn as_ada(&self, home: &Person) -> Options {
        home.options().user("ada", "a long secret").fingerprint(self.fingerprint)
    }

    fn visit(&self, host: &Host) -> oubliette::Result<Store> {
        self.as_ada(&self.ada).open(&host.url)
    }

    fn rekey(&self) -> Identity {
        self.owner.options().rekey(&self.host.url).unwrap().identity
    }

    /// Serves a copy of the store as it is now, for someone who has its keys as they are now.
    fn steal(&self) -> (Host, Person) {
        let (host, thief) = (Host::over(self.host.disk.snapshot()), Person::new());
        copy_all(&self.owner.path("home"), &thief.path("home"));
        thief.options().replace(true).unlock(&host.url).unwrap();
        (host, thief)
    }

    fn adas_pin(&self) -> PathBuf {
        self.ada.path(&format!("home/stores/{}/pin", self.fingerprint))
    }
}

#[test]
fn a_client_follows_several_rekeys_at_once_and_then_refuses_every_older_key() {
    let site = Site::new();
    let mut stolen = Vec::new();
    for _ in 0..3 {
        stolen.push(site.steal());
        site.rekey();
    }
    let present = site.owner.open(&site.host).identity();
    assert_eq!(site.visit(&site.host).unwrap().identity(), present);

    // A thief could forge the history that a pin asks for, so the pin must not be what refuses.
    std::fs::remove_file(site.adas_pin()).unwrap();
    for (host, thief) in &stolen {
        let old = thief.open(host).identity();
        let ada = || site.as_ada(&site.ada).accept_unpinned(true);
        assert_refused(ada().open(&host.url), Untrusted, "cannot prove identity");
        assert_refused(ada().identity(old).open(&host.url), Untrusted, "cannot prove identity");
        thief.options().rekey(&host.url).unwrap();
        assert_refused(ada().unlock(&host.url), Untrusted, "cannot prove identity");
    }
}

#[test]
fn knowing_the_name_of_an_identity_does_not_prove_it() {
    let site = Site::new();
    let (host, thief) = site.steal();
    let present = site.rekey();
    let predecessors = vec![hex::decode(present.to_string()).unwrap().try_into().unwrap()];
    let predecessors = predecessors.into_iter().map(|name: [u8; 32]| name.into()).collect();
    let former = key_of(&thief.open(&host));
    let forged = upkeep::Call::Rekey { former, new: [9; 32].into(), predecessors };
    Bare::connect(&host.url).call(&Call::Upkeep(forged)).unwrap().reply.unwrap();
    let opened = site.as_ada(&site.ada).identity(present).open(&host.url);
    assert_refused(opened, Untrusted, "cannot prove identity");
}

#[test]
fn a_client_that_has_not_followed_can_be_told_the_identity() {
    let (site, newcomer) = (Site::new(), Person::new());
    let (host, thief) = site.steal();
    let present = site.rekey();
    for home in [&site.ada, &newcomer] {
        let told = site.as_ada(home).identity(present).open(&host.url);
        assert_refused(told, Untrusted, "cannot prove identity");
    }
    newcomer.options().user("ada", "a long secret").identity(present).open(&site.host.url).unwrap();

    // The control: one who is told nothing follows the thief, and must then be led back.
    thief.options().rekey(&host.url).unwrap();
    site.visit(&host).unwrap();
    std::fs::remove_file(site.adas_pin()).unwrap();
    let told = || site.as_ada(&site.ada).accept_unpinned(true).identity(present);
    assert_refused(told().open(&site.host.url), Untrusted, "cannot prove identity");
    told().unlock(&site.host.url).unwrap();
    site.visit(&site.host).unwrap();
    assert_refused(site.visit(&host), Untrusted, "cannot prove identity");
}

#[test]
fn a_backup_from_before_a_rekey_is_restored_with_the_newest_identity() {
    let site = Site::new();
    site.rekey();
    site.visit(&site.host).unwrap();
    let present = site.rekey();
    let (elsewhere, heir) = (Host::new(), Person::new());
    let key = site.owner.open(&site.host).key_file();
    let restored =
        heir.options().restore(&elsewhere.url, site.owner.path("backup"), key.as_deref());
    assert_eq!(restored.unwrap().identity, present);

    assert_refused(site.visit(&elsewhere), Untrusted, "lacks changes");
    std::fs::remove_file(site.adas_pin()).unwrap();
    let store = site.as_ada(&site.ada).accept_unpinned(true).open(&elsewhere.url);
    assert_eq!(store.unwrap().identity(), present);
}

#[test]
fn a_rekey_in_a_directory_is_followed_once_the_store_is_served_again() {
    let site = Site::new();
    let (stolen, _thief) = site.steal();
    let folder = site.owner.path("store");
    std::fs::create_dir(&folder).unwrap();
    let mut served = site.owner.open(&site.host);
    std::fs::write(folder.join("store"), site.host.disk.snapshot()).unwrap();
    // The enclave stops serving the store when its disk fails.
    site.host.disk.crash_after(0);
    assert!(served.add_user("bo", "a long secret").is_err());
    let present = site.owner.wary().rekey(&folder).unwrap().identity;
    assert_eq!(site.owner.wary().identity(present).open(&folder).unwrap().identity(), present);

    let host = Host::over(std::fs::read(folder.join("store")).unwrap());
    site.owner.options().unlock(&host.url).unwrap();
    assert_eq!(site.visit(&host).unwrap().identity(), present);
    assert_refused(site.visit(&stolen), Untrusted, "cannot prove identity");
    let slip = site.as_ada(&site.ada).user("ada", "a slip").open(&host.url);
    assert_refused(slip, Denied, "wrong");
}

#[test]
fn a_client_that_has_missed_too_many_rekeys_must_be_told_the_identity() {
    let site = Site::new();
    let first = site.owner.open(&site.host).key_file().unwrap();
    // Each line of a key file is a key that the store has had, or was about to get.
    let mut keys = std::fs::read_to_string(&first).unwrap();
    (1..MAX_PREDECESSORS).for_each(|n| keys += &format!("\n{n:064}"));
    std::fs::write(first.with_file_name("key.2"), keys).unwrap();
    site.owner.options().accept_unpinned(true).open(&site.host.url).unwrap();
    let late = Person::new();
    copy_all(&site.ada.path("home"), &late.path("home"));

    site.rekey();
    site.visit(&site.host).unwrap();
    let present = site.rekey();
    let restored = site.owner.options().replace(true);
    let (moved, _) = site.steal();
    assert_refused(site.as_ada(&late).open(&moved.url), Untrusted, "cannot prove identity");
    site.as_ada(&late).identity(present).unlock(&moved.url).unwrap();
    restored.restore(&site.host.url, site.owner.path("backup"), None).unwrap();
}
