//! What is left in the heap of a process that has finished with a secret.

use std::fs::{self, File};
use std::hint::black_box;
use std::os::unix::fs::FileExt;
use std::process::Command;

use oubliette::{Bundle, Import, Options};
use zeroize::Zeroizing;

/// Set in the process that runs the test alone, with an allocator that keeps what is freed.
const ALONE: &str = "OUBLIETTE_TEST_ALONE";

/// A word of 64 letters. An allocator writes over the start of what is freed, so its end is sought.
fn word(seed: u8) -> Zeroizing<Vec<u8>> {
    Vec::from_iter((0..64_usize).map(|at| b'a' + (at * at * usize::from(seed) % 23) as u8)).into()
}

/// Whether the end of `secret`, which is then wiped, is anywhere else but on this thread's stack.
fn lingers(secret: Zeroizing<Vec<u8>>) -> bool {
    let masked: [u8; 32] = std::array::from_fn(|at| !secret[secret.len() - 32 + at]);
    drop(secret);
    let mut stretch = [0; 1 << 16];
    let (memory, stack) = (File::open("/proc/self/mem").unwrap(), stretch.as_ptr() as u64);
    // Nothing large is allocated before the search, since that could cover what it is to find.
    let mut maps = [0; 1 << 16];
    let (file, mut len) = (File::open("/proc/self/maps").unwrap(), 0);
    while let read @ 1.. = file.read_at(&mut maps[len..], len as u64).unwrap() {
        len += read;
    }
    let writable = str::from_utf8(&maps[..len]).unwrap().lines().filter(|it| it.contains(" rw-p "));
    let ranges = writable.map(|line| {
        let mut ends = line.split(['-', ' ']).map(|hex| u64::from_str_radix(hex, 16).unwrap());
        ends.next().unwrap()..ends.next().unwrap()
    });
    let step = stretch.len() - masked.len();
    let is_it = |bytes: &[u8]| !bytes[0] == masked[0] && bytes.iter().map(|byte| !byte).eq(masked);
    ranges.filter(|range| !range.contains(&stack)).any(|range| {
        range.clone().step_by(step).any(|at| {
            let part = &mut stretch[..(range.end - at).min(1 << 16) as usize];
            memory.read_exact_at(part, at).is_ok() && part.windows(masked.len()).any(is_it)
        })
    })
}

#[test]
fn keys_passwords_and_buffers_leave_no_copy_in_the_heap() {
    if std::env::var_os(ALONE).is_none() {
        let keeps = "glibc.malloc.mmap_max=0:glibc.malloc.trim_threshold=1073741824";
        let mut alone = Command::new(std::env::current_exe().unwrap());
        let ran =
            alone.arg("wiping::").env(ALONE, "1").env("GLIBC_TUNABLES", keeps).output().unwrap();
        let report = String::from_utf8_lossy(&ran.stdout);
        return assert!(report.contains("1 passed"), "{report}");
    }
    let control = word(1);
    drop(black_box(control.repeat(20)));
    assert!(lingers(control), "the control, which nothing wipes");

    let secret = word(2);
    let text = Zeroizing::new(Zeroizing::new([&secret[..], b"\n"].concat()).repeat(100));
    let binary = Zeroizing::new([b"\xff\0", &text[..]].concat());
    Bundle::new().add("a document", &binary[..]).unwrap();
    drop((text, binary));
    assert!(!lingers(secret), "a document");

    let folder = tempfile::tempdir().unwrap();
    let options = || Options::new().home(folder.path().join("home"));
    let (path, password) = (folder.path().join("store"), word(3));
    let mut store = options().create(&path).unwrap();
    store.add_user("ada", str::from_utf8(&password).unwrap()).unwrap();
    drop(store.sign_in("ada", str::from_utf8(&password).unwrap()).unwrap());
    assert!(!lingers(password), "a password");

    // The first value of a column is kept as an example, for messages.
    let secret = word(4);
    let rows = Zeroizing::new(Zeroizing::new([&secret[..], b"\n"].concat()).repeat(9000));
    let stream = std::io::Read::chain(&b"name\nfirst\n"[..], &rows[..]);
    store.import(Import::from_stream("t", stream).unwrap().dry_run(true)).unwrap();
    drop(rows);
    assert!(!lingers(secret), "an import");

    drop(store);
    let key_file = options().rekey(&path).unwrap().path;
    assert!(!lingers(fs::read(key_file).unwrap().into()), "the text of a key");
}
