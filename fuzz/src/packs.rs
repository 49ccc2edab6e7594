//! A bucket's manifests, packs and names, and the cache of its packs.
//!
//! Damage gives the bytes of some commit, or a refusal, and damage to the cache alone changes
//! nothing. A forged manifest may give any bytes, but a commit on top of it must last.

use std::collections::BTreeMap;
use std::fs;
use std::sync::{Arc, LazyLock, Mutex};

use bytes::Bytes;
use oubliette_device::{Device, Error, Result};
use oubliette_object_store::{Bucket, Location, Objects, Put};
use serde::{Deserialize, Serialize};

use crate::edit::{Edit, Number, cbor_numbers, edited, set_cbor_number};
use crate::script;

/// The bytes of the device that are in use.
const USED: usize = 16 << 10;
/// The bytes of the device that fill a pack.
const PACK: usize = 1024 * 2044;
const CACHE_SIZE: u64 = 32 << 20;
/// The bytes of a manifest before the length of its fields.
const MARK: usize = 20;

/// Each number picks an object, a cached pack or a manifest.
#[derive(Serialize, Deserialize)]
enum Fault {
    /// With no edit, the object is removed.
    Damage(u8, Option<Edit>),
    DamageCache(u8, Edit),
    /// A manifest's fields are changed, and its length and checksum are mended.
    Forge(u8, Edit),
    ForgeNumber(u8, u8, Number),
    /// A manifest is copied to another number.
    Replay(u8, u8),
    /// A file of this name appears among the manifests, the packs and the cache.
    Stray(String),
    Url(String),
}

type Contents = BTreeMap<String, Bytes>;

#[derive(Default)]
struct Service(Mutex<Contents>);

impl Objects for Service {
    fn get(&self, name: &str, limit: u64) -> Result<Option<Bytes>> {
        match self.0.lock().unwrap().get(name) {
            Some(object) if object.len() as u64 > limit => Err(Error::Damaged("too long".into())),
            object => Ok(object.cloned()),
        }
    }

    fn put(&self, name: &str, bytes: Bytes, how: Put) -> Result<bool> {
        let mut all = self.0.lock().unwrap();
        let is_written = how == Put::Always || !all.contains_key(name);
        all.extend(is_written.then(|| (name.into(), bytes)));
        Ok(is_written)
    }

    fn list(&self, folder: &str, after: &str) -> Result<Vec<String>> {
        let all = names_in(&self.0.lock().unwrap(), folder);
        Ok(all.into_iter().filter(|name| name.as_str() > after).collect())
    }

    fn delete(&self, names: Vec<String>) -> Result<()> {
        self.0.lock().unwrap().retain(|name, _| !names.contains(name));
        Ok(())
    }
}

/// Two closed packs and an open one, in a whole manifest and the changes of two writers.
struct Victim {
    objects: Contents,
    /// The device at each commit, oldest first.
    versions: Vec<Vec<u8>>,
}

static VICTIM: LazyLock<Victim> = LazyLock::new(|| {
    let (service, cache) = (Arc::new(Service::default()), tempfile::tempdir().unwrap());
    let open = || Bucket::open(service.clone(), cache.path(), 0).unwrap();
    let (mut bucket, mut model, mut versions) = (open(), vec![0; USED], vec![Vec::new()]);
    let mut write = |bucket: &mut Bucket, at: usize, len: usize| {
        model[at..][..len].iter_mut().zip(at..).for_each(|(byte, at)| *byte += (at % 7) as u8 + 1);
        bucket.write(&[(at as u64, &model[at..][..len])]).unwrap();
        versions.push(model.clone());
    };
    for at in [0, 6000] {
        // A pack is closed when it is full, and at any erasure.
        bucket.write(&[(USED as u64, &vec![1; PACK])]).unwrap();
        write(&mut bucket, at, 5000);
        bucket.write(&[(USED as u64, &vec![0; PACK])]).unwrap();
        bucket.truncate(USED as u64).and_then(|()| bucket.sync()).unwrap();
    }
    for at in [100, 4900, 12_000] {
        write(&mut bucket, at, 200);
        bucket.sync().unwrap();
        if at == 4900 {
            bucket = open();
        }
    }
    let objects = service.0.lock().unwrap().clone();
    assert_eq!(names_in(&objects, "packs").len(), 2);
    Victim { objects, versions }
});

/// Runs one input.
pub fn run(input: &[u8]) -> bool {
    let (mut objects, cache) = (VICTIM.objects.clone(), tempfile::tempdir().unwrap());
    let (manifests, packs) = (names_in(&objects, "manifests"), names_in(&objects, "packs"));
    let pick = |names: &[String], which: u8| names[usize::from(which) % names.len()].clone();
    let manifest = |which| format!("manifests/{}", pick(&manifests, which));
    let mut is_forged = false;
    for step in script::steps(input) {
        is_forged |= matches!(step, Fault::Forge(..) | Fault::ForgeNumber(..) | Fault::Replay(..));
        match step {
            Fault::Damage(which, edit) => {
                let name = pick(&Vec::from_iter(VICTIM.objects.keys().cloned()), which);
                if let (Some(object), Some(edit)) = (objects.remove(&name), edit) {
                    objects.insert(name, edited(&object, &[edit], &[]).into());
                }
            }
            Fault::DamageCache(which, edit) => {
                let [own, other] = [which, which ^ 1]
                    .map(|which| &VICTIM.objects[&format!("packs/{}", pick(&packs, which))]);
                let file = cache.path().join(pick(&packs, which));
                let copy = fs::read(&file).unwrap_or_else(|_| own.to_vec());
                fs::write(file, edited(&copy, &[edit], other)).unwrap();
            }
            Fault::Forge(which, edit) => {
                forge(objects.get_mut(&manifest(which)), |fields| edit.apply(fields, &[]));
            }
            Fault::ForgeNumber(which, at, number) => {
                let change = |fields: &mut _| set_cbor_number(fields, at.into(), number);
                forge(objects.get_mut(&manifest(which)), change);
            }
            Fault::Replay(which, number) => {
                let copy = VICTIM.objects[&manifest(which)].clone();
                objects.insert(format!("manifests/{number:020}"), copy);
            }
            Fault::Stray(name) if name.contains('/') => return false,
            Fault::Stray(name) => {
                objects
                    .extend(["manifests", "packs"].map(|it| (format!("{it}/{name}"), "".into())));
                _ = fs::write(cache.path().join(name), "");
            }
            Fault::Url(url) => {
                let Ok(shown) = Location::parse(&url).map(|it| it.to_string()) else {
                    return false;
                };
                assert_eq!(Location::parse(&shown).unwrap().to_string(), shown);
            }
        }
    }

    let is_intact = objects == VICTIM.objects;
    let service = Arc::new(Service(objects.into()));
    let open = || Bucket::open(service.clone(), cache.path(), CACHE_SIZE);
    let found = open().and_then(|mut bucket| read(&mut bucket));
    assert!(!is_intact || found.as_ref().ok() == VICTIM.versions.last(), "the cache was believed");
    assert!(is_forged || found.iter().all(|it| VICTIM.versions.contains(it)), "wrong data");

    let commit = |mut bucket: Bucket| {
        let erased: &[(u64, &[u8])] = &[(0, b"new"), (2000, &[0; 5000])];
        bucket.write(&erased[..1 + input.len() % 2]).and_then(|()| bucket.sync())
    };
    let is_committed = open().and_then(commit).is_ok();
    if is_committed {
        let mut bytes = [0; 3];
        open().and_then(|mut bucket| bucket.read(&mut [(0, &mut bytes)])).expect("a commit lasts");
        assert_eq!(&bytes, b"new");
    }
    found.is_ok() && is_committed
}

/// Edits of each object and cached pack, and each manifest with each of its numbers as it is.
pub fn seeds() -> Vec<Vec<u8>> {
    let each =
        |step: &dyn Fn(Edit) -> Fault| script::encode(Edit::harmless(30).into_iter().map(step));
    let (url, name) = ("s3://a-b.c/d/e".into(), "1f-2-000000000000000a".into());
    let mut seeds = vec![script::encode([Fault::Url(url), Fault::Stray(name)])];
    seeds.extend([0, 1].map(|which| each(&|edit| Fault::DamageCache(which, edit))));
    // The manifests sort first.
    for (which, (name, object)) in (0..).zip(&VICTIM.objects) {
        seeds.push(each(&|edit| Fault::Damage(which, Some(edit))));
        let Some(number) = name.strip_prefix("manifests/") else { continue };
        seeds.push(each(&|edit| Fault::Forge(which, edit)));
        seeds.push(script::encode([Fault::Replay(which, number.parse().unwrap())]));
        let numbers = (0..).zip(cbor_numbers(parts(object).unwrap().0));
        seeds.push(script::encode(numbers.map(|(at, it)| Fault::ForgeNumber(which, at, it.0))));
    }
    seeds
}

fn names_in(objects: &Contents, folder: &str) -> Vec<String> {
    let within = |name: &String| Some(name.strip_prefix(folder)?.strip_prefix('/')?.to_owned());
    objects.keys().filter_map(within).collect()
}

fn read(bucket: &mut Bucket) -> Result<Vec<u8>> {
    let mut bytes = vec![0xee; bucket.size()?.min(2 * USED as u64) as usize];
    bucket.read(&mut [(0, &mut bytes)]).map(|()| bytes)
}

/// A manifest's fields, and the bytes that its open pack has gained.
fn parts(manifest: &[u8]) -> Option<(&[u8], &[u8])> {
    let (len, rest) = manifest.get(MARK..)?.split_first_chunk()?;
    rest.split_last_chunk::<4>()?.0.split_at_checked(u64::from_le_bytes(*len) as usize)
}

fn forge(manifest: Option<&mut Bytes>, change: impl FnOnce(&mut Vec<u8>)) {
    let Some(manifest) = manifest else { return };
    let Some((fields, gained)) = parts(manifest) else { return };
    let mut fields = fields.to_vec();
    change(&mut fields);
    let len = (fields.len() as u64).to_le_bytes();
    let mut forged = [&manifest[..MARK], &len, &fields, gained].concat();
    forged.extend(crc32fast::hash(&forged).to_le_bytes());
    *manifest = forged.into();
}
