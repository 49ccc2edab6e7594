//! A volume in an encrypted file, driven as the engine drives it, but with no commits.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use oubliette_benches::{Result, check, generator, scramble, timed};
use oubliette_device::FileDevice;
use oubliette_pager::{Key, Pager, StoreId};
use oubliette_primitives::rand_core::Rng;
use oubliette_primitives::{Random, Secret, Stop, as_secret};
use oubliette_protocol::Halt;
use oubliette_protocol::message::CHUNK_BYTES;
use oubliette_protocol::volume::{Access, Answer, Permission, Shape, Verdict};
use oubliette_volume::{Call, Change, Load, Volume};
use tempfile::TempDir;

pub const BLOCK_SIZE: usize = 24 << 10;
/// Users are numbered up to this, as in the paper. So many of them have a grant, and make requests.
const USER_NUMBERS: u64 = 16_384;
const ACTIVE_USERS: u64 = 256;
const KEY: [u8; 32] = [7; 32];

/// A block that holds `number` throughout. Block `i` is loaded with the number `i`.
pub fn block_of(number: u64) -> Vec<u8> {
    scramble(number).to_le_bytes().repeat(BLOCK_SIZE / 8)
}

pub struct Direct {
    volume: Volume<Pager>,
    pager: Pager,
    folder: TempDir,
    random: Random,
    /// The number in each block that has been written.
    written: HashMap<u64, u64>,
}

impl Direct {
    /// A full volume, and how long it took to load and to commit.
    pub fn load(blocks: u64, budget: usize) -> Result<(Self, Duration)> {
        let (folder, mut random) = (tempfile::tempdir()?, generator(1));
        let device = FileDevice::create(folder.path().join("store"))?;
        let pager =
            Pager::create(device, StoreId([0; 32]), &Key::from_bytes(&KEY), budget, &mut random)?;
        let (mut volume, time) = timed(|| {
            let shape = Shape { name: "v".into(), blocks, block_size: BLOCK_SIZE };
            let (mut load, step) =
                (Load::new(&pager, shape).map_err(text)?, CHUNK_BYTES / BLOCK_SIZE);
            for first in (0..blocks).step_by(step) {
                let chunk: Vec<_> = (first..blocks).take(step).map(block_of).collect();
                load.push(as_secret(&chunk.concat())).map_err(text)?;
            }
            let mut volume = load.finish(&mut random)?;
            pager.set_root(volume.save()?)?;
            pager.commit()?;
            Ok(volume)
        })?;
        for user in (1..=ACTIVE_USERS).map(user_number) {
            let (first, last) = (0.into(), (blocks - 1).into());
            let permission = (Permission::Write as u8).into();
            volume.grant(Change { user, users: USER_NUMBERS + 1, first, last, permission })?;
        }
        Ok((Self { volume, pager, folder, random, written: HashMap::new() }, time))
    }

    /// Commits, and opens the store again with another budget.
    pub fn reopen(mut self, budget: usize, stop: Stop) -> Result<Self> {
        let (id, shape) = (self.volume.save()?, self.volume.shape().clone());
        self.pager.commit()?;
        let Self { volume, pager, folder, mut random, written } = self;
        drop((volume, pager));
        let device = FileDevice::open(folder.path().join("store"))?;
        let pager = Pager::open(device, &Key::from_bytes(&KEY), budget, &mut random)?;
        let volume = Volume::open(&pager, shape, id, stop, &mut random)?;
        Ok(Self { volume, pager, folder, random, written })
    }

    /// Gives a stale volume fresh positions, and commits. Tells how long that took, and the longest
    /// time between two reports of progress.
    pub fn refresh(&mut self) -> Result<[Duration; 2]> {
        check(self.volume.is_stale(), "an unclean stop")?;
        let (start, mut longest) = (Instant::now(), Duration::ZERO);
        while self.volume.is_stale() {
            longest = longest.max(timed(|| Ok(self.volume.refresh()?))?.1);
        }
        self.volume.save()?;
        self.pager.commit()?;
        Ok([start.elapsed(), longest])
    }

    /// The time of `count` random reads and writes, in batches of `batch`, on so many `threads`.
    pub fn serve(&mut self, count: u64, batch: u64, threads: usize) -> Result<Duration> {
        self.pager.set_threads(threads)?;
        let mut total = Duration::ZERO;
        for _ in 0..count / batch {
            let (calls, expected): (Vec<_>, Vec<_>) =
                (0..batch).map(|_| self.draw()).collect::<Result<Vec<_>>>()?.into_iter().unzip();
            let (answers, time) = timed(|| Ok(self.volume.serve(&calls)?))?;
            answers
                .iter()
                .zip(expected)
                .try_for_each(|(answer, expected)| verify(answer, expected))?;
            total += time;
        }
        Ok(total)
    }

    /// The mean seconds that a request spends on the permission, the position map and the block.
    pub fn breakdown(&mut self, count: u64) -> Result<[f64; 3]> {
        self.pager.set_threads(1)?;
        let mut parts = [Duration::ZERO; 3];
        for _ in 0..count {
            let (call, expected) = self.draw()?;
            let (permission, checking) = timed(|| Ok(self.volume.look_up(&call)?))?;
            let (position, locating) = timed(|| Ok(self.volume.locate(&call)?))?;
            let (answer, moving) =
                timed(|| Ok(self.volume.exchange(&call, permission, position)?))?;
            verify(&answer, expected)?;
            parts = [parts[0] + checking, parts[1] + locating, parts[2] + moving];
        }
        Ok(parts.map(|part| part.as_secs_f64() / count as f64))
    }

    /// A random request, and the number that it must find if it is a read.
    fn draw(&mut self) -> Result<(Call, Option<u64>)> {
        let shape = self.volume.shape();
        let [user, block, number] = [(); 3].map(|()| self.random.next_u64() >> 1);
        let (user, block) = (user_number(1 + user % ACTIVE_USERS), block % shape.blocks);
        if number % 2 == 0 {
            let expected = self.written.get(&block).copied().unwrap_or(block);
            return Ok(((user, Access::new(shape, block, None)?), Some(expected)));
        }
        self.written.insert(block, number);
        Ok(((user, Access::new(shape, block, Some(&block_of(number)))?), None))
    }
}

fn user_number(user: u64) -> Secret<u64> {
    Secret::new(user * (USER_NUMBERS / ACTIVE_USERS))
}

fn verify(answer: &Answer, expected: Option<u64>) -> Result<()> {
    let right = matches!(answer, Answer::Served { verdict, data }
        if Verdict::of(verdict) == Some(Verdict::Allowed)
            && expected.is_none_or(|number| **data == block_of(number)));
    check(right, "a request")
}

fn text(halt: Halt) -> String {
    format!("{halt:?}")
}
