//! Whoever has the key finds no deleted row in a later backup, or in the store after a rekey.

use std::fs;
use std::path::Path;

use memchr::memmem;
use oubliette::Store;
use oubliette::toolkit::{Linear, Scheme, Vault};
use oubliette_client_testkit::copy_all;
use oubliette_device::MemoryDevice;
use oubliette_pager::{Key, Pager, Restore, RestoreKeys, identify_backup};
use oubliette_primitives::{Buffer, Memory, MemoryId, SecretBytes};
use oubliette_testkit::{TEST, random};
use sha2::{Digest, Sha256};

use crate::grants::run;
use crate::harness::{Host, Person};

const BUDGET: usize = 16 << 20;

const HISTORY: &str = "
    INSERT INTO t VALUES (0, 'reused'), (1, 'stays'), (2, 'deleted'), (3, 'replaced');
    CREATE TABLE u (word VARCHAR(16)); INSERT INTO u VALUES ('dropped'); DROP TABLE u;
    DELETE FROM t WHERE n = 0; DELETE FROM t WHERE n = 2;
    UPDATE t SET word = 'newer' WHERE n = 3;
    BEGIN; INSERT INTO t VALUES (4, 'undone'); ROLLBACK";
const WORDS: [&str; 6] = ["stays", "newer", "deleted", "replaced", "dropped", "undone"];

/// Every memory of a small store, decrypted.
fn plaintext(pager: &Pager) -> Vec<u8> {
    let names = (0..32).flat_map(|tenant| (1..256).map(move |entry| tenant << 32 | entry));
    let mut all = Vec::new();
    for mut memory in names.filter_map(|name| pager.open_memory(MemoryId(name)).ok()) {
        let mut bytes = Buffer::zeroed(memory.len() as usize).unwrap();
        memory.read(0, &mut bytes).unwrap();
        all.extend(bytes.declassify(TEST));
    }
    all
}

fn key(store: &Store) -> Key {
    let keys = fs::read_to_string(store.key_file().unwrap()).unwrap();
    let newest = hex::decode(keys.split_whitespace().last().unwrap()).unwrap();
    Key::from_bytes(&newest.try_into().unwrap())
}

fn in_file(image: Vec<u8>, key: &Key) -> Vec<u8> {
    plaintext(&Pager::open(MemoryDevice::from(image), key, BUDGET, &mut random(1)).unwrap())
}

fn in_backup(store: &mut Store, owner: &Person) -> Vec<u8> {
    store.backup(owner.path("later")).unwrap();
    let (bytes, key) = (fs::read(owner.path("later")).unwrap(), &key(store));
    let (id, keys) =
        (identify_backup(&bytes).unwrap(), RestoreKeys { backup: key, new: key, former: &[] });
    let mut copy = Restore::begin(MemoryDevice::new(), id, keys, BUDGET, &mut random(1)).unwrap();
    copy.push(&bytes).unwrap();
    plaintext(&copy.finish().unwrap())
}

fn words_in(plaintext: &[u8]) -> Vec<&'static str> {
    WORDS.into_iter().filter(|word| memmem::find(plaintext, word.as_bytes()).is_some()).collect()
}

#[test]
fn no_later_backup_holds_a_deleted_row() {
    let (host, owner) = (Host::new(), Person::new());
    let mut store = owner.create(&host);
    run(&mut store, HISTORY);
    let control = words_in(&in_file(host.disk.snapshot(), &key(&store)));
    assert!(control.contains(&"deleted"), "{control:?}");
    assert_eq!(words_in(&in_backup(&mut store, &owner)), WORDS[..2]);
    assert_eq!(store.query("SELECT word FROM t WHERE n = 3", &[]).unwrap(), [["newer".into()]]);
}

#[test]
fn no_store_holds_a_deleted_row_after_a_rekey() {
    let (host, owner) = (Host::new(), Person::new());
    run(&mut owner.create(&host), HISTORY);
    let directory = owner.path("store");
    let mut store = owner.wary().create(&directory).unwrap();
    run(&mut store, "CREATE TABLE t (n BIGINT, word VARCHAR(16)); CREATE INDEX ON t (n)");
    run(&mut store, HISTORY);
    store.close().unwrap();

    let places: [(&Path, &dyn Fn() -> Vec<u8>); 2] = [
        (host.url.as_ref(), &|| host.disk.snapshot()),
        (&directory, &|| fs::read(directory.join("store")).unwrap()),
    ];
    for (place, image) in places {
        let options = || if place == directory { owner.wary() } else { owner.options() };
        let words = || words_in(&in_file(image(), &key(&options().open(place).unwrap())));
        assert!(words().contains(&"deleted"), "the control");
        options().rekey(place).unwrap();
        assert_eq!(words(), WORDS[..2]);
    }
}

#[test]
fn a_vault_has_nothing_to_purge_and_still_gets_a_new_key() {
    let owner = Person::new();
    let (path, options) = (owner.path("vault"), || owner.wary());
    let vault = Vault::create(&path, options(), |pages, rng| Linear::new(pages, 4, 4, rng));
    vault.unwrap().close().unwrap();
    options().rekey(&path).unwrap();
    Vault::<Linear<_>>::open(&path, options()).unwrap();
}

/// Which of `markers` a store of the first release holds, and which a later backup of it does.
fn before_and_after<const N: usize>(folder: &str, markers: [&[u8]; N]) -> [[bool; N]; 2] {
    let fixture = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../fixtures").join(folder);
    let owner = Person::new();
    ["store", "home"].iter().for_each(|name| copy_all(&fixture.join(name), &owner.path(name)));
    let mut store = owner.wary().open(owner.path("store")).unwrap();
    let before = in_file(fs::read(owner.path("store/store")).unwrap(), &key(&store));
    [before, in_backup(&mut store, &owner)]
        .map(|plaintext| markers.map(|marker| memmem::find(&plaintext, marker).is_some()))
}

#[test]
fn rows_that_the_first_release_deleted_go_too() {
    // The column of wards starts with that of a deleted visit, and those of two that stay.
    let in_a_column = [&b"east\0\0\0\0\x01east"[..], b"east\0\0\0\0\x01west"];
    assert_eq!(before_and_after("format-1", in_a_column), [[true, true], [false, true]]);
    let in_an_index = [&b"part 2012"[..], b"part 2014"];
    assert_eq!(before_and_after("format-1/large", in_an_index), [[true, true], [false, true]]);
}

/// Whether `plaintext` has `word` itself, and its hash as a keyword or a name.
fn traces(plaintext: &[u8], word: &str) -> [bool; 2] {
    let has = |bytes: &[u8]| memmem::find(plaintext, bytes).is_some();
    let hashes = [word, &format!("{word:\0<1024}")].map(Sha256::digest);
    [has(word.as_bytes()), hashes.iter().any(|hash| has(&hash[..7]))]
}

#[test]
fn no_later_backup_holds_a_deleted_document_or_an_overwritten_block() {
    let (host, owner) = (Host::new(), Person::new());
    let mut store = owner.create(&host);
    let mut documents = store.documents().replace();
    for (name, word) in [("withdrawn", "removed"), ("retained", "replaced"), ("retained", "newer")]
    {
        documents.add(name, format!("{word} ").repeat(2000).as_bytes()).unwrap();
    }
    documents.remove(&["withdrawn"]).unwrap();
    store.load_volume("disk", 8, 16, &b"overwritten"[..], |_| ()).unwrap();
    (0..8).for_each(|block| store.volume("disk").unwrap().write(block, b"current").unwrap());
    let before = in_file(host.disk.snapshot(), &key(&store));
    assert_eq!(traces(&before, "removed"), [true; 2], "the control: before the backup");

    let backup = in_backup(&mut store, &owner);
    for word in ["withdrawn", "removed", "replaced", "overwritten"] {
        assert_eq!(traces(&backup, word), [false; 2], "{word}");
    }
    assert_eq!(["retained", "newer"].map(|word| traces(&backup, word)), [[true; 2]; 2]);
    assert!(traces(&backup, "current")[0]);
    let found = store.documents().fetch_all("newer OR removed OR replaced").unwrap();
    assert!(found == [("retained".into(), "newer ".repeat(2000).into())]);
}

#[test]
fn documents_that_the_first_release_deleted_go_too() {
    let fixture = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../fixtures/format-1");
    let owner = Person::new();
    ["store", "home"].iter().for_each(|name| copy_all(&fixture.join(name), &owner.path(name)));
    let mut store = owner.wary().open(owner.path("store")).unwrap();
    let before = in_file(fs::read(owner.path("store/store")).unwrap(), &key(&store));
    let control = [traces(&before, "Struck out.")[0], traces(&before, "fever")[1]];
    assert_eq!(control, [true; 2]);
    let all = store.documents().fetch_all("NOT absent").unwrap();

    let backup = in_backup(&mut store, &owner);
    for word in ["Struck out.", "struck", "removed"] {
        assert_eq!(traces(&backup, word), [false; 2], "{word}");
    }
    assert_eq!(traces(&backup, "fever"), [true; 2]);
    assert!(all.len() == 13 && store.documents().fetch_all("NOT absent").unwrap() == all);
    assert_eq!(store.volume("disk").unwrap().read(0).unwrap(), b"the first block.");
}

#[test]
fn no_store_holds_a_deleted_document_after_a_rekey() {
    let (host, owner) = (Host::new(), Person::new());
    let mut store = owner.create(&host);
    for word in ["removed", "retained"] {
        store.documents().add(word, format!("{word} ").repeat(2000).as_bytes()).unwrap();
    }
    store.documents().remove(&["removed"]).unwrap();
    drop(store);
    let held = || {
        let key = key(&owner.options().open(&host.url).unwrap());
        let plaintext = in_file(host.disk.snapshot(), &key);
        ["removed", "retained"].map(|word| traces(&plaintext, word))
    };
    assert_eq!(held(), [[true; 2]; 2], "the control");
    owner.options().rekey(&host.url).unwrap();
    assert_eq!(held(), [[false; 2], [true; 2]]);
}
