//! Seeded random operations on a pager, and on a plain model beside it.

use std::collections::BTreeMap;

use oubliette_pager::{Pager, PagerMemory};
use oubliette_primitives::{Error, Memory, MemoryId, Persistent, Result, Space, as_secret};

use crate::support::{Dice, KIB, read, read_all};

pub type Contents = BTreeMap<MemoryId, Vec<u8>>;

pub struct Workload {
    dice: Dice,
    /// Kept apart from the choices of operation, so that the same accesses can carry other data.
    data: Dice,
    largest: usize,
    pub contents: Contents,
    scratch: Vec<(PagerMemory, Vec<u8>)>,
}

impl Workload {
    pub fn new(seed: u64, data_seed: u64, largest: usize) -> Self {
        let (dice, data) = (Dice::new(seed), Dice::new(data_seed));
        Self { dice, data, largest, contents: Contents::new(), scratch: Vec::new() }
    }

    /// Lets go of the pager, and goes on from `contents`.
    pub fn restart(&mut self, contents: &Contents) {
        self.scratch.clear();
        self.contents = contents.clone();
    }

    pub fn run(&mut self, pager: &Pager, steps: usize) -> Result<()> {
        (0..steps).try_for_each(|_| self.step(pager))
    }

    fn step(&mut self, pager: &Pager) -> Result<()> {
        let names: Vec<MemoryId> = self.contents.keys().copied().collect();
        match self.dice.below(24) {
            roll if names.is_empty() || (roll < 2 && names.len() < 5) => {
                let unit = self.dice.pick(&[0, 1, 100, 2049, 4096, 6208, 50_000, 400 * KIB]);
                let len = self.size();
                let memory = pager.create_memory(len as u64, unit)?;
                assert!(self.contents.insert(pager.id(&memory), vec![0; len]).is_none());
            }
            2 if names.len() > 2 => {
                let name = self.dice.pick(&names);
                pager.free(pager.open_memory(name)?)?;
                self.contents.remove(&name);
                assert!(matches!(pager.open_memory(name), Err(Error::Invalid(_))));
            }
            3 => {
                let len = self.size();
                self.scratch.insert(0, (pager.scratch(len as u64)?, vec![0; len]));
                self.scratch.truncate(2);
            }
            4..9 if !self.scratch.is_empty() => {
                let (mut memory, mut model) = self.scratch.remove(0);
                self.access(&mut memory, &mut model)?;
                self.scratch.push((memory, model));
            }
            _ => {
                let name = self.dice.pick(&names);
                let mut model = self.contents.remove(&name).unwrap();
                self.access(&mut pager.open_memory(name)?, &mut model)?;
                self.contents.insert(name, model);
            }
        }
        Ok(())
    }

    fn size(&mut self) -> usize {
        let bound = self.dice.pick(&[1, 50, 9000, self.largest, self.largest, self.largest]);
        self.dice.below(bound)
    }

    fn access(&mut self, memory: &mut PagerMemory, model: &mut Vec<u8>) -> Result<()> {
        assert_eq!(memory.len(), model.len() as u64);
        let len = self.size().min(model.len());
        let start = self.dice.below(model.len() - len + 1);
        match self.dice.below(8) {
            0 => {
                model.resize(self.size(), 0);
                memory.resize(model.len() as u64)?;
            }
            1 | 2 => assert!(read(memory, start, len)? == model[start..][..len]),
            3 | 4 => {
                model[start..][..len].copy_from_slice(&self.data.bytes(len));
                memory.write(start as u64, as_secret(&model[start..][..len]))?;
            }
            _ => self.lend(memory, model)?,
        }
        Ok(())
    }

    fn lend(&mut self, memory: &mut PagerMemory, model: &mut [u8]) -> Result<()> {
        let len = self.dice.pick(&[1, 1, 4, 100, 4096, 6208]).min(model.len());
        let places = model.len() / len.max(1);
        let count = self.dice.below(41).min(places);
        let mut starts: Vec<_> =
            (0..count).map(|_| (self.dice.below(places) * len) as u64).collect();
        if self.dice.below(2) == 0 {
            memory.prefetch(&starts, len)?;
        }
        starts.sort_unstable();
        starts.dedup();
        memory.lend(&starts, len, |windows| {
            assert_eq!(windows.len(), starts.len());
            for (window, start) in windows.iter_mut().zip(&starts) {
                let model = &mut model[*start as usize..][..len];
                assert!(oubliette_testkit::leaks::smuggle(window) == model);
                model.copy_from_slice(&self.data.bytes(len));
                window.copy_from_slice(as_secret(model));
            }
        })
    }
}

/// Whether the pager holds exactly `contents`, of those memories and of `others`.
pub fn holds(pager: &Pager, contents: &Contents, others: &Contents) -> bool {
    contents.keys().chain(others.keys()).all(|name| {
        let found = pager.open_memory(*name).and_then(|mut memory| read_all(&mut memory));
        match contents.get(name) {
            Some(expected) => found.as_ref() == Ok(expected),
            None => matches!(found, Err(Error::Invalid(_))),
        }
    })
}
