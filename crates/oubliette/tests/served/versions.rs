//! Each of the engine's records names its version, so that a later release can change one alone.

use oubliette_device::MemoryDevice;
use oubliette_engine::Engine;
use oubliette_pager::{DEFAULT_BUDGET, Key, Pager};
use oubliette_primitives::state::Record;
use oubliette_primitives::{Memory, MemoryId, as_secret};
use oubliette_testkit::random;

use crate::bare::key_of;
use crate::harness::{Host, Person};

#[test]
fn a_record_of_a_later_version_is_refused_as_one() {
    let (host, owner) = (Host::new(), Person::new());
    let mut store = owner.create(&host);
    store.documents().add("note", &b"lark"[..]).unwrap();
    store.create_volume("v", 1, 1).unwrap();
    let key = Key::from_bytes(&key_of(&store).0);
    let open = || {
        let device = MemoryDevice::from(host.disk.snapshot());
        Pager::open(device, &key, DEFAULT_BUDGET, &mut random(0)).unwrap()
    };
    Engine::open(open(), &mut random(0)).unwrap();

    let root = open().root().unwrap();
    let (_, [_, _tables, documents, volumes], _) =
        Record::open(&open(), root, b"engine\0\0").unwrap();
    for record in [root, MemoryId(documents), MemoryId(volumes)] {
        let pager = open();
        pager.open_memory(record).unwrap().write(7, as_secret(b"9")).unwrap();
        let refusal = Engine::open(pager, &mut random(0)).err().unwrap();
        assert!(refusal.message.contains("newer Oubliette"), "{refusal}");
    }
}
