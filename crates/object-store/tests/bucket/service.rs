//! An object store in memory, with faults that follow from a seed and from the request.

use std::collections::{BTreeMap, HashMap};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::{Arc, Mutex, MutexGuard};

use bytes::Bytes;
use oubliette_device::Result;
use oubliette_object_store::{Objects, Put};

#[derive(Default)]
pub struct State {
    pub objects: BTreeMap<String, Bytes>,
    pub ignores_conditions: bool,
    /// One request in so many fails, is lost on its way back, is delayed or comes twice.
    pub one_fault_in: Option<u64>,
    /// One read in so many gets a false answer.
    pub one_lie_in: Option<u64>,
    pub seed: u64,
    pub packs_read: usize,
    pub bytes_written: usize,
    pub faults: BTreeMap<&'static str, u64>,
    /// How often each request has been made, so that its fate does not depend on other threads.
    asked: HashMap<(&'static str, String), u64>,
    /// Changes that are yet to arrive.
    late: Vec<Change>,
}

#[derive(Clone)]
enum Change {
    Put(String, Bytes, Put),
    Delete(Vec<String>),
}

fn lost<T>() -> Result<T> {
    Err(std::io::Error::other("no answer").into())
}

impl State {
    fn roll(&mut self, kind: &'static str, name: &str) -> u64 {
        // A pack's name ends in a number from the system.
        let name = name.rsplit_once('-').map_or(name, |(start, _)| start);
        let asked = self.asked.entry((kind, name.into())).or_default();
        *asked += 1;
        let mut hasher = DefaultHasher::new();
        (self.seed, kind, name, *asked).hash(&mut hasher);
        hasher.finish()
    }

    fn pick(&mut self, roll: u64, one_in: Option<u64>, kinds: &[&'static str]) -> &'static str {
        let strikes = one_in.is_some_and(|one_in| roll.is_multiple_of(one_in));
        let kind = if strikes { kinds[(roll >> 32) as usize % kinds.len()] } else { "" };
        *self.faults.entry(kind).or_default() += 1;
        kind
    }

    fn apply(&mut self, change: Change) -> bool {
        match change {
            Change::Put(name, _, Put::IfAbsent)
                if self.objects.contains_key(&name) && !self.ignores_conditions =>
            {
                return false;
            }
            Change::Put(name, bytes, _) => {
                self.bytes_written += bytes.len();
                self.objects.insert(name, bytes);
            }
            Change::Delete(names) => self.objects.retain(|name, _| !names.contains(name)),
        }
        true
    }

    fn change(&mut self, name: &str, change: Change) -> Result<bool> {
        let roll = self.roll("change", name);
        if (roll >> 16).is_multiple_of(8) && !self.late.is_empty() {
            let late = self.late.remove((roll >> 24) as usize % self.late.len());
            self.apply(late);
        }
        let fault = self.pick(roll, self.one_fault_in, &["refused", "unanswered", "late", "twice"]);
        self.late.extend(matches!(fault, "late" | "twice").then(|| change.clone()));
        match fault {
            "refused" | "late" => lost(),
            "unanswered" => Ok(self.apply(change)).and(lost()),
            _ => Ok(self.apply(change)),
        }
    }

    /// The lie that a read is told, if it is answered at all.
    fn read(&mut self, name: &str) -> Result<&'static str> {
        let (fault, lie) = (self.roll("read", name), self.roll("lie", name));
        match self.pick(fault, self.one_fault_in, &["refused"]) {
            "" => Ok(self.pick(lie, self.one_lie_in, &["missing", "flipped", "swapped"])),
            _ => lost(),
        }
    }
}

pub struct Service(Mutex<State>);

impl Service {
    pub fn new() -> Arc<Self> {
        Arc::new(Self(Mutex::default()))
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap()
    }

    pub fn requests(&self) -> u64 {
        self.state().asked.iter().filter(|(key, _)| key.0 != "lie").map(|(_, count)| count).sum()
    }

    pub fn bytes(&self) -> usize {
        self.state().objects.values().map(Bytes::len).sum()
    }

    pub fn holds(&self, bytes: &[u8]) -> bool {
        self.state().objects.values().any(|it| it.windows(bytes.len()).any(|part| part == bytes))
    }
}

impl Objects for Service {
    fn get(&self, name: &str, _: u64) -> Result<Option<Bytes>> {
        let mut state = self.state();
        state.packs_read += usize::from(name.starts_with("packs/"));
        let (lie, found) = (state.read(name)?, state.objects.get(name).cloned());
        Ok(match lie {
            "missing" => None,
            "flipped" => {
                found.map(|bytes| bytes.iter().map(|byte| byte ^ u8::from(*byte == 7)).collect())
            }
            "swapped" => state.objects.range(..name.to_owned()).next_back().map(|it| it.1.clone()),
            _ => found,
        })
    }

    fn put(&self, name: &str, bytes: Bytes, how: Put) -> Result<bool> {
        self.state().change(name, Change::Put(name.into(), bytes, how))
    }

    fn list(&self, folder: &str, after: &str) -> Result<Vec<String>> {
        let mut state = self.state();
        let lie = state.read(&format!("{folder}>{after}"))?;
        let names =
            state.objects.keys().filter_map(|it| it.strip_prefix(folder)?.strip_prefix('/'));
        let mut names = Vec::from_iter(names.filter(|name| *name > after).map(String::from));
        names.truncate(names.len().saturating_sub(usize::from(lie == "missing")));
        Ok(names)
    }

    fn delete(&self, names: Vec<String>) -> Result<()> {
        self.state().change("", Change::Delete(names)).map(drop)
    }
}
