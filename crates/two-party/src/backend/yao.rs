//! One party's half of Yao's protocol, with free XOR and the half gates of Zahur, Rosulek and
//! Evans, "Two Halves Make a Whole" (2015).

use bytemuck::{bytes_of_mut, cast_slice, cast_slice_mut};
use oubliette_primitives::rand_core::Rng;
use oubliette_primitives::{Random, waksman};
use sha2::{Digest, Sha256};

use super::hash::{Cipher, Hash};
use super::transfer::{BASE, Receiver, Sender, choose_seeds, offer_seeds};
use super::{BATCH, Backend, Label, Link, bit, colour, only_if};
use crate::shares::{Permutation, Shares};
use crate::{Error, Result, Role};

/// The switches that are set in one round trip.
const SWITCHES_A_ROUND: usize = 1 << 16;

pub struct Yao {
    role: Role,
    link: Link,
    hash: Hash,
    /// The difference between the two labels of each transfer that this party sends. The garbler's
    /// is also that of every wire.
    delta: Label,
    sender: Sender,
    receiver: Receiver,
    /// The evaluator's labels for the garbler's inputs. Both can draw them, so none is sent.
    common: Random,
    hashes: [[Label; 2]; 2 * BATCH],
    tables: [[Label; 2]; BATCH],
}

fn label(random: &mut Random) -> Label {
    let mut label = 0;
    random.fill_bytes(bytes_of_mut(&mut label));
    label
}

impl Yao {
    /// Sets up transfers both ways. The first of one way are the seeds of the other.
    pub fn new(role: Role, mut link: Link, unique: &[u8], random: &mut Random) -> Result<Self> {
        let mut common = Random::from_seed(Sha256::digest(unique).into());
        let mut hash = Hash::new(Cipher::new(label(&mut common)));
        let delta = label(random) | 1;
        let (sender, receiver) = match role {
            Role::Garbler => {
                let mut sender = Sender::new(delta, &choose_seeds(&mut link, random, delta)?);
                let pairs = (0..BASE).map(|_| sender.send(&mut link).map(|it| [it, it ^ delta]));
                let mut seeds = pairs.collect::<Result<Vec<_>>>()?;
                hash.apply::<2>(seeds.as_flattened_mut());
                (sender, Receiver::new(&seeds))
            }
            Role::Evaluator => {
                let mut receiver = Receiver::new(&offer_seeds(&mut link, random)?);
                let chosen = (0..BASE).map(|at| receiver.receive(&mut link, bit(&[delta], at)));
                let mut seeds = chosen.collect::<Result<Vec<_>>>()?;
                hash.apply::<1>(&mut seeds);
                (Sender::new(delta, &seeds), receiver)
            }
        };
        let (hashes, tables) = ([[0; 2]; _], [[0; 2]; _]);
        Ok(Self { role, link, hash, delta, sender, receiver, common, hashes, tables })
    }

    #[inline(always)]
    fn garble(&mut self, inputs: &[[Label; 2]], outputs: &mut [Label]) -> Result<()> {
        let delta = self.delta;
        let hashes = &mut self.hashes[..2 * inputs.len()];
        for (both, &input) in hashes.iter_mut().zip(inputs.as_flattened()) {
            *both = [input, input ^ delta];
        }
        self.hash.apply::<2>(hashes.as_flattened_mut());
        let tables = &mut self.tables[..inputs.len()];
        let gates = inputs.iter().zip(hashes.as_chunks().0).zip(tables.iter_mut().zip(outputs));
        for ((&[a, b], &[[a0, a1], [b0, b1]]), (table, output)) in gates {
            *table = [a0 ^ a1 ^ only_if(colour(b), delta), b0 ^ b1 ^ a];
            *output = a0 ^ only_if(colour(a), table[0]) ^ b0 ^ only_if(colour(b), b0 ^ b1);
        }
        self.link.send(cast_slice(tables))
    }

    #[inline(always)]
    fn evaluate(&mut self, inputs: &[[Label; 2]], outputs: &mut [Label]) -> Result<()> {
        let hashes = &mut self.hashes[..inputs.len()];
        hashes.copy_from_slice(inputs);
        self.hash.apply::<1>(hashes.as_flattened_mut());
        let tables = &mut self.tables[..inputs.len()];
        self.link.receive(cast_slice_mut(tables))?;
        let gates = inputs.iter().zip(&*hashes).zip(tables.iter().zip(outputs));
        for ((&[a, b], &[of_a, of_b]), (table, output)) in gates {
            *output = of_a ^ only_if(colour(a), table[0]) ^ of_b ^ only_if(colour(b), table[1] ^ a);
        }
        Ok(())
    }

    /// The owner's side of a Waksman network over shared rows (Mohassel and Sadeghian, 2013). A
    /// switch adds `crosses * (low ^ high)` to both of its rows. The owner multiplies its own share
    /// of that difference, and one transfer shares out the product with the other party's.
    fn set_switches(&mut self, settings: &[bool], rows: &mut Shares) -> Result<()> {
        let (mut wiring, words, bytes) = (waksman::wiring(rows.len()), rows.words(), rows.bytes());
        let (mut pads, mut masked) = (Vec::new(), vec![0; words]);
        for round in settings.chunks(SWITCHES_A_ROUND) {
            let labels = round.iter().map(|&set| self.receiver.receive(&mut self.link, set));
            let labels = labels.collect::<Result<Vec<_>>>()?;
            self.link.flush()?;
            for (labels, settings) in labels.chunks(BATCH).zip(round.chunks(BATCH)) {
                pads.clear();
                labels.iter().for_each(|&label| pads.extend((0..words).map(|_| label)));
                self.hash.apply::<1>(&mut pads);
                for ((pad, &crosses), places) in pads.chunks(words).zip(settings).zip(&mut wiring) {
                    self.link.receive(&mut cast_slice_mut(&mut masked)[..bytes])?;
                    rows.switch(places, |at, own| pad[at] ^ only_if(crosses, own ^ masked[at]));
                }
            }
        }
        Ok(())
    }

    /// The other side of [`set_switches`](Self::set_switches).
    fn pass_switches(&mut self, rows: &mut Shares) -> Result<()> {
        let (mut wiring, words, bytes) = (waksman::wiring(rows.len()), rows.words(), rows.bytes());
        let (mut pads, mut masked) = (Vec::new(), vec![0; words]);
        let switches = waksman::switches(rows.len() as u64) as usize;
        for first in (0..switches).step_by(SWITCHES_A_ROUND) {
            let round = first..switches.min(first + SWITCHES_A_ROUND);
            let labels = round.map(|_| self.sender.send(&mut self.link));
            for labels in labels.collect::<Result<Vec<_>>>()?.chunks(BATCH) {
                pads.clear();
                for &label in labels {
                    pads.extend((0..words).map(|_| [label, label ^ self.delta]));
                }
                self.hash.apply::<2>(pads.as_flattened_mut());
                for (pads, places) in pads.chunks(words).zip(&mut wiring) {
                    rows.switch(places, |at, own| {
                        masked[at] = own ^ pads[at][0] ^ pads[at][1];
                        pads[at][0]
                    });
                    self.link.send(&cast_slice(&masked)[..bytes])?;
                }
            }
        }
        self.link.flush()
    }
}

impl Backend for Yao {
    fn role(&self) -> Option<Role> {
        Some(self.role)
    }

    // A real wire, so that parties who differ by a negation are found out like any others.
    fn truth(&self) -> Label {
        Label::MAX ^ only_if(self.role == Role::Garbler, self.delta)
    }

    fn and(&mut self, inputs: &[[Label; 2]], outputs: &mut [Label]) -> Result<()> {
        // A lone gate, as in a chain of carries, gets code without loops.
        match (self.role, inputs) {
            (Role::Garbler, &[gate]) => self.garble(&[gate], &mut outputs[..1]),
            (Role::Garbler, _) => self.garble(inputs, outputs),
            (Role::Evaluator, &[gate]) => self.evaluate(&[gate], &mut outputs[..1]),
            (Role::Evaluator, _) => self.evaluate(inputs, outputs),
        }
    }

    fn garbler_input(&mut self, bits: &[u128], wires: &mut [Label]) {
        self.common.fill_bytes(cast_slice_mut(wires));
        if self.role == Role::Garbler {
            for (at, wire) in wires.iter_mut().enumerate() {
                *wire ^= only_if(bit(bits, at), self.delta);
            }
        }
    }

    fn join(&mut self, share: &[u128], wires: &mut [Label]) -> Result<()> {
        for (at, wire) in wires.iter_mut().enumerate() {
            let own = bit(share, at);
            *wire = match self.role {
                Role::Garbler => self.sender.send(&mut self.link)? ^ only_if(own, self.delta),
                Role::Evaluator => self.receiver.receive(&mut self.link, own)?,
            };
        }
        Ok(())
    }

    // By hashes of whole labels, not by colours: a label that other steps led to matches neither.
    fn open(&mut self, to: Role, wires: &[Label]) -> Result<Option<Vec<bool>>> {
        let (mut both, mut held) = (vec![[0; 2]; wires.len()], vec![0; wires.len()]);
        if self.role == Role::Garbler {
            let mut labels = Vec::from_iter(wires.iter().flat_map(|&it| [it, it ^ self.delta]));
            self.hash.apply::<2>(&mut labels);
            both.as_flattened_mut().iter_mut().zip(labels).for_each(|(tag, it)| *tag = it as u64);
        } else {
            let mut labels = wires.to_vec();
            self.hash.apply::<1>(&mut labels);
            held.iter_mut().zip(labels).for_each(|(tag, it)| *tag = it as u64);
        }
        match to {
            Role::Garbler => self.tell(Role::Evaluator, cast_slice_mut(&mut held))?,
            Role::Evaluator => self.tell(Role::Garbler, cast_slice_mut(&mut both))?,
        }
        if self.role != to {
            return Ok(None);
        }
        let decode = |(&[no, yes], held): (&[u64; 2], u64)| {
            ((held == no) != (held == yes)).then_some(held == yes).ok_or(Error::Diverged)
        };
        both.iter().zip(held).map(decode).collect::<Result<_>>().map(Some)
    }

    fn tell(&mut self, from: Role, bytes: &mut [u8]) -> Result<()> {
        if self.role == from { self.link.send(bytes) } else { self.link.receive(bytes) }
    }

    fn permute(&mut self, by: Option<&Permutation>, rows: &mut Shares) -> Result<()> {
        match by {
            Some(permutation) => self.set_switches(&permutation.settings, rows),
            None => self.pass_switches(rows),
        }
    }

    fn flush(&mut self) -> Result<()> {
        self.link.flush()
    }

    fn traffic(&self) -> [u64; 2] {
        self.link.traffic()
    }
}
