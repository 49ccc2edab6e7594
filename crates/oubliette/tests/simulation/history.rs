//! A store with a past, from which many schedules start.

use std::fs;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use oubliette::{DocumentLayout, OramScheme, Result};
use oubliette_device::simulation::SimulatedDevice;
use tempfile::TempDir;

use crate::dice::{Dice, Purpose};
use crate::host::Host;
use crate::model::Model;
use crate::owner::Owner;
use crate::seen::Seen;
use crate::workload::Kind;

pub struct History {
    /// Holds the home folder and the backup.
    folder: TempDir,
    home: Vec<(PathBuf, Vec<u8>)>,
    /// The disk at the clean stop with which the history ends.
    pub image: Vec<u8>,
    /// The disk at some earlier commits.
    pub older: Vec<Vec<u8>>,
    /// What a survey reads.
    pub busy: Vec<Range<u64>>,
    model: Model,
    backed_up: Model,
    seen: Arc<Seen>,
}

impl History {
    pub fn new(number: u64) -> Self {
        Self::live(number).unwrap_or_else(|error| panic!("history {number} failed: {error}"))
    }

    /// The owner, with the home folder and the disk as they were at the end. `keys` gives all the
    /// engine's randomness.
    pub fn resume(&self, mut dice: Dice, keys: Dice) -> Owner<'_> {
        fs::remove_dir_all(self.folder.path().join("home")).unwrap();
        for (file, bytes) in &self.home {
            fs::create_dir_all(file.parent().unwrap()).unwrap();
            fs::write(file, bytes).unwrap();
        }
        let disk = SimulatedDevice::new(dice.word());
        disk.tamper(|image| image.clone_from(&self.image));
        let host = Host::new(disk, keys.0, self.seen.clone());
        Owner::new(self.folder.path(), host, dice, self.model.clone(), self.backed_up.clone())
    }

    fn live(number: u64) -> Result<Self> {
        // A pin is synced at each commit, which costs nothing in memory.
        let folder = tempfile::tempdir_in("/dev/shm").or_else(|_| tempfile::tempdir()).unwrap();
        let (disk, keys) = (SimulatedDevice::new(0), Dice::new(Purpose::HistorysKeys, number));
        let host = Host::new(disk.clone(), keys.0, Arc::default());
        let dice = Dice::new(Purpose::History, number);
        let mut owner =
            Owner::new(folder.path(), host.clone(), dice, <_>::default(), <_>::default());
        owner.create()?;
        let mut older = vec![disk.snapshot()];
        let is_empty = number % 16 == 15;
        if !is_empty {
            fill(&mut owner)?;
        }
        owner.back_up()?;
        for _ in 0..if is_empty { 0 } else { 2 + owner.dice.scaled(6) } {
            match Kind::draw(&mut owner.dice) {
                // These could take away what the schedules are to work on.
                Kind::CreateOrDropTable
                | Kind::Redefine
                | Kind::Cancel
                | Kind::CreateOrRemoveVolume
                | Kind::AddOrRemoveUser => older.push(disk.snapshot()),
                kind => owner.act(kind)?,
            }
        }
        older.push(disk.snapshot());
        owner.act(Kind::Reopen)?;
        host.state().touched.clear();
        owner.watched.clear();
        owner.survey()?;
        owner.close()?;

        let (model, backed_up) = (owner.possible.remove(0), owner.backed_up);
        let mut state = host.state();
        state.check_nonces();
        let (busy, seen) = (state.touched.clone(), Arc::new(std::mem::take(&mut state.seen)));
        let home = files(&folder.path().join("home"));
        Ok(Self { folder, home, image: disk.snapshot(), older, busy, model, backed_up, seen })
    }
}

/// Makes a table, documents, a volume and a user with grants. The blocks are tiny, so that each has
/// a real tree.
fn fill(owner: &mut Owner<'_>) -> Result<()> {
    owner.act(Kind::CreateOrDropTable)?;
    owner.perform(|model, dice| {
        model.tables.values_mut().next().unwrap().import(dice.pick([20, 320, 320]), dice)
    })?;
    let scheme = if owner.dice.one_in(16) { OramScheme::Path } else { OramScheme::Circuit };
    let mut layout = DocumentLayout::default();
    (layout.scheme, layout.index_block, layout.document_block) = (scheme, 32, 32);
    owner.store().documents().configure(layout)?;
    owner.perform(|model, dice| model.add_documents(dice.pick([3, 10]), dice))?;
    owner.act(Kind::CreateOrRemoveVolume)?;
    let grants = [Kind::GrantOrRevoke, Kind::Share].repeat(3);
    [Kind::AddOrRemoveUser].into_iter().chain(grants).try_for_each(|kind| owner.act(kind))
}

fn files(path: &Path) -> Vec<(PathBuf, Vec<u8>)> {
    match fs::read_dir(path) {
        Ok(entries) => entries.flat_map(|entry| files(&entry.unwrap().path())).collect(),
        Err(_) => vec![(path.to_owned(), fs::read(path).unwrap())],
    }
}
