//! The files of the home folder.

use std::fs;

use oubliette::toolkit::{Linear, Scheme, Vault};
use oubliette::{ErrorKind, Options};

#[test]
fn a_file_of_a_later_version_is_told_from_a_damaged_one() {
    let folder = tempfile::tempdir().unwrap();
    let (home, path) = (folder.path().join("home"), folder.path().join("store"));
    let options = || Options::new().home(&home);
    let key = options().create(&path).unwrap().key_file().unwrap();
    let place = fs::read_dir(home.join("places")).unwrap().next().unwrap().unwrap().path();
    for file in [key.with_file_name("pin"), key, place] {
        let sound = fs::read(&file).unwrap();
        let open_with = |bytes: &[u8]| {
            fs::write(&file, bytes).unwrap();
            options().open(&path).map(drop).map_err(|error| (error.kind(), error.to_string()))
        };
        let (kind, message) = open_with(b"oubliette home 2\nanything").unwrap_err();
        assert!(kind == ErrorKind::Failed && message.contains("later version"), "{message}");
        for damaged in [&b""[..], &sound[1..], &[&sound[1..], b"\xff"].concat()] {
            let (kind, message) = open_with(damaged).unwrap_err();
            assert!(kind == ErrorKind::Untrusted && message.ends_with("is damaged"), "{message}");
        }
        open_with(&sound).unwrap();
    }
}

#[cfg(unix)]
#[test]
fn an_endless_key_file_is_refused() {
    let folder = tempfile::tempdir().unwrap();
    let [home, path, backup] = ["home", "store", "backup"].map(|name| folder.path().join(name));
    Options::new().home(&home).create(&path).unwrap().backup(&backup).unwrap();
    let restored = Options::new().home(&home).restore(&path, &backup, Some("/dev/zero".as_ref()));
    assert_eq!(restored.unwrap_err().to_string(), "/dev/zero: the file is over 16 MiB long");
}

#[test]
fn a_vault_without_its_pin_opens_only_on_purpose() {
    let folder = tempfile::tempdir().unwrap();
    let (home, path) = (folder.path().join("home"), folder.path().join("vault"));
    let options = || Options::new().home(&home);
    Vault::create(&path, options(), |pages, rng| Linear::new(pages, 4, 1, rng)).unwrap();
    let kept = fs::read_dir(home.join("stores")).unwrap().next().unwrap().unwrap().path();
    fs::remove_file(kept.join("pin")).unwrap();
    let open = |options| Vault::<Linear<_>>::open(&path, options).map(drop);
    let error = open(options()).unwrap_err();
    assert!(error.kind() == ErrorKind::Untrusted && error.to_string().contains("no pin"));
    open(options().accept_unpinned(true)).unwrap();
    open(options()).unwrap();
}

#[test]
fn a_key_is_never_without_a_pin_while_a_store_is_made() {
    let folder = tempfile::tempdir().unwrap();
    let (home, path) = (folder.path().join("home"), folder.path().join("store"));
    let (stores, (sender, seen)) = (home.join("stores"), std::sync::mpsc::channel());
    let watched = Options::new().home(&home).trace(move |_| {
        for kept in fs::read_dir(&stores).unwrap() {
            _ = sender.send(fs::read(kept.unwrap().path().join("pin")).unwrap());
        }
    });
    let pin = watched.create(&path).unwrap().key_file().unwrap().with_file_name("pin");
    // As a crash before the last step leaves it.
    fs::write(pin, seen.recv().unwrap()).unwrap();
    Options::new().home(&home).open(&path).unwrap();
}
