//! What a later version has written is refused as such, and never opened in part.

use cbor4ii::core::Value;
use oubliette_client_testkit::bare::key_of;
use oubliette_device::MemoryDevice;
use oubliette_engine::{Engine, NoPin};
use oubliette_pager::{DEFAULT_BUDGET, Key, Pager};
use oubliette_primitives::state::Record;
use oubliette_primitives::{MemoryId, SecretBytes, as_secret};
use oubliette_protocol::Result;
use oubliette_testkit::{TEST, random};

use crate::grants::run;
use crate::harness::{Host, Person};

/// The file of a store that has a record of each kind, and a value of each stored struct.
struct Sample(Vec<u8>, Key);

/// A record, taken apart without its type.
#[derive(Clone)]
struct Raw {
    id: MemoryId,
    kind: [u8; 8],
    secrets: Vec<u8>,
    fields: Value,
}

impl Sample {
    fn new() -> Self {
        let (host, owner) = (Host::new(), Person::new());
        let mut store = owner.create(&host);
        run(
            &mut store,
            "CREATE TABLE u (n NUMERIC(4, 1) PRIMARY KEY DEFAULT 987.6, m NUMERIC(4, 1) REFERENCES u)
             WITH (storage = 'both')",
        );
        store.documents().add("note", &b"lark"[..]).unwrap();
        store.create_volume("v", 1, 1).unwrap();
        Self(host.disk.snapshot(), Key::from_bytes(&key_of(&store).0))
    }

    fn pager(&self) -> Pager {
        let device = MemoryDevice::from(self.0.clone());
        Pager::open(device, &self.1, DEFAULT_BUDGET, &mut random(0)).unwrap()
    }

    /// The root, and the records of its parts.
    fn records(&self) -> [Raw; 4] {
        let pager = self.pager();
        let read = |id| {
            let kind = Record::kind(&pager, id).unwrap();
            let (_, [secret_len], bytes) = Record::open(&pager, id, &kind).unwrap();
            let mut secrets = bytes.declassify(TEST);
            let fields = secrets.split_off(secret_len as usize);
            Raw { id, kind, secrets, fields: cbor4ii::serde::from_slice(&fields).unwrap() }
        };
        let root = read(pager.root().unwrap());
        let Value::Map(fields) = &root.fields else { panic!("the root is no map") };
        let [tables, documents, volumes] = ["tables", "documents", "volumes"].map(|part| {
            match fields.iter().find(|(name, _)| *name == Value::Text(part.into())) {
                Some((_, Value::Integer(id))) => read(MemoryId(*id as u64)),
                _ => panic!("the root has no {part}"),
            }
        });
        [root, tables, documents, volumes]
    }

    /// Opens the store with `raw` in the place of its record.
    fn open_with(&self, raw: &Raw) -> Result<()> {
        let pager = self.pager();
        let (mut record, [], _) = Record::open(&pager, raw.id, &Record::kind(&pager, raw.id)?)?;
        let fields = cbor4ii::serde::to_vec(Vec::new(), &raw.fields).unwrap();
        let parts = [as_secret(&raw.secrets), as_secret(&fields)];
        record.save(&pager, &raw.kind, &[raw.secrets.len() as u64], &parts)?;
        Engine::open(pager, &mut NoPin, &mut random(0)).map(drop)
    }

    #[track_caller]
    fn assert_too_new(&self, raw: &Raw) {
        let refusal = self.open_with(raw).expect_err(&format!("it opens: {:?}", raw.fields));
        assert!(refusal.message.contains("newer Oubliette"), "{refusal}");
    }
}

/// Each way to give one of the structs in `value` a further field.
fn with_a_later_field(value: &Value) -> Vec<Value> {
    let mut found = Vec::new();
    match value {
        Value::Array(items) => {
            for (at, item) in items.iter().enumerate() {
                for changed in with_a_later_field(item) {
                    found.push(Value::Array([&items[..at], &[changed], &items[at + 1..]].concat()));
                }
            }
        }
        Value::Map(fields) => {
            let later = (Value::Text("later".into()), Value::Integer(1));
            found.push(Value::Map([&fields[..], &[later]].concat()));
            for (at, (name, field)) in fields.iter().enumerate() {
                for changed in with_a_later_field(field) {
                    let changed = [(name.clone(), changed)];
                    found.push(Value::Map([&fields[..at], &changed, &fields[at + 1..]].concat()));
                }
            }
        }
        _ => {}
    }
    found
}

#[test]
fn a_record_of_a_later_version_is_refused_as_one() {
    let sample = Sample::new();
    for mut raw in sample.records() {
        sample.open_with(&raw).expect("the control");
        raw.kind[7] += 1;
        sample.assert_too_new(&raw);
    }
}

#[test]
fn a_later_field_anywhere_in_a_record_is_refused_as_one() {
    let sample = Sample::new();
    let tried = sample.records().map(|raw| {
        let later = with_a_later_field(&raw.fields).into_iter();
        later.map(|fields| sample.assert_too_new(&Raw { fields, ..raw.clone() })).count()
    });
    assert!(tried.iter().sum::<usize>() > 20, "{tried:?}");
}

#[test]
fn no_secret_is_among_the_fields_of_a_record() {
    let fields = |default: &str, rows: usize, user: &str, privilege: &str| {
        let (host, owner) = (Host::new(), Person::new());
        let mut store = owner.options().create(&host.url).unwrap();
        store.add_user(user, "a long secret").unwrap();
        run(
            &mut store,
            &format!(
                "CREATE TABLE t (n INT, word VARCHAR(16) DEFAULT '{default}') WITH (pad = 100);
                 INSERT INTO t (n) VALUES {};
                 DELETE FROM t WHERE n >= {rows};
                 GRANT {privilege} ON t TO {user}",
                Vec::from_iter((0..50).map(|n| format!("({n})"))).join(",")
            ),
        );
        store.documents().add(user, default.as_bytes()).unwrap();
        store.create_volume("v", 1, 1).unwrap();
        let sample = Sample(host.disk.snapshot(), Key::from_bytes(&key_of(&store).0));
        sample.records().map(|raw| (raw.fields, raw.secrets.len()))
    };
    assert_eq!(fields("a", 0, "al", "SELECT"), fields("nightingale", 40, "bartholomew", "ALL"));
}
