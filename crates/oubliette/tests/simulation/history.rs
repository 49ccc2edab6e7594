//! The state from which many schedules start: a store with a past, one of format 1, or none.

use std::fs;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use oubliette::{DocumentLayout, Fingerprint, OramScheme, Result};
use oubliette_device::MemoryDevice;
use oubliette_device::simulation::SimulatedDevice;
use tempfile::TempDir;

use crate::creation::Creation;
use crate::dice::{Dice, Purpose};
use crate::format_1;
use crate::host::Host;
use crate::model::Model;
use crate::owner::Owner;
use crate::scene::{Access, Origin};
use crate::seen::Seen;
use crate::workload::Kind;

/// The folders of those files.
const CHANGING: [&str; 2] = ["home", "store"];

pub struct History {
    /// Holds the home folder, the backup, and the empty file that stands for the disk.
    folder: TempDir,
    /// Those that a schedule may change.
    files: Vec<(PathBuf, Vec<u8>)>,
    /// The disk at the clean stop with which the history ends.
    pub image: Vec<u8>,
    /// The disk at some earlier commits.
    pub older: Vec<Vec<u8>>,
    /// What a survey reads.
    pub busy: Vec<Range<u64>>,
    model: Model,
    backed_up: Option<Model>,
    seen: Arc<Seen>,
}

impl History {
    pub fn new(origin: Origin) -> Self {
        match origin {
            Origin::History(number) => Self::live(number),
            Origin::Nothing => Ok(Self::empty()),
            Origin::Format1 => Self::fixture("format-1", format_1::small()),
            Origin::LargeFormat1 => Self::fixture("format-1/large", format_1::large()),
        }
        .unwrap_or_else(|error| panic!("{origin:?} failed: {error}"))
    }

    /// The owner, with the home folder and the disk as they were at the end. `keys` gives all the
    /// randomness of an engine that is in no enclave.
    pub fn resume(&self, access: Access, mut dice: Dice, keys: Dice) -> Owner<'_> {
        for name in CHANGING {
            let _ = fs::remove_dir_all(self.folder.path().join(name));
        }
        for (file, bytes) in &self.files {
            let file = self.folder.path().join(file);
            fs::create_dir_all(file.parent().unwrap()).unwrap();
            fs::write(file, bytes).unwrap();
        }
        let disk = SimulatedDevice::new(dice.word());
        disk.tamper(|image| image.clone_from(&self.image));
        let host = Host::new(disk, keys.0, self.seen.clone());
        let mut owner = Owner::new(self.folder.path(), access, host, dice);
        (owner.possible, owner.backed_up) = (vec![self.model.clone()], self.backed_up.clone());
        if !self.image.is_empty() {
            (owner.creation, owner.fingerprint) = (Creation::Done, Some(fingerprint(&self.image)));
        }
        owner
    }

    fn empty() -> Self {
        // A pin is synced at each commit, which costs nothing in memory.
        let folder = tempfile::tempdir_in("/dev/shm").or_else(|_| tempfile::tempdir()).unwrap();
        let (files, image, older, busy, model, backed_up, seen) = Default::default();
        Self { folder, files, image, older, busy, model, backed_up, seen }
    }

    fn fixture(name: &str, model: Model) -> Result<Self> {
        let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../fixtures").join(name);
        let mut history = Self { model, ..Self::empty() };
        history.image = fs::read(source.join("store/store")).unwrap();
        history.files = files(&source, Path::new("home"));
        history.files.push(("store/store".into(), Vec::new()));
        if source.join("backup").exists() {
            fs::copy(source.join("backup"), history.folder.path().join("backup")).unwrap();
            history.backed_up = Some(history.model.clone());
        }
        let (dice, keys) = (Dice::new(Purpose::History, 0), Dice::new(Purpose::HistorysKeys, 0));
        let mut owner = history.resume(Access::Directory, dice, keys);
        owner.watched.insert("ada", history.model.users["ada"].password.clone());
        owner.open().and_then(|()| owner.survey())?;
        let busy = owner.host.state().touched.clone();
        drop(owner);
        Ok(Self { busy, ..history })
    }

    fn live(number: u64) -> Result<Self> {
        let folder = Self::empty().folder;
        let (disk, keys) = (SimulatedDevice::new(0), Dice::new(Purpose::HistorysKeys, number));
        let host = Host::new(disk.clone(), keys.0, Arc::default());
        let dice = Dice::new(Purpose::History, number);
        let mut owner = Owner::new(folder.path(), Access::Directory, host.clone(), dice);
        owner.open()?;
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

        let (model, backed_up) = (owner.possible.remove(0), owner.backed_up.take());
        let mut state = host.state();
        state.check_nonces();
        let (busy, seen) = (state.touched.clone(), Arc::new(std::mem::take(&mut state.seen)));
        let files = CHANGING.map(|name| files(folder.path(), Path::new(name))).concat();
        Ok(Self { folder, files, image: disk.snapshot(), older, busy, model, backed_up, seen })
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

fn fingerprint(image: &[u8]) -> Fingerprint {
    let id = oubliette_pager::identify(&mut MemoryDevice::from(image[..4096].to_vec())).unwrap();
    hex::encode(id.0).parse().unwrap()
}

/// Every file under `path`, which like their names is relative to `root`.
fn files(root: &Path, path: &Path) -> Vec<(PathBuf, Vec<u8>)> {
    match fs::read_dir(root.join(path)) {
        Ok(all) => all.flat_map(|it| files(root, &path.join(it.unwrap().file_name()))).collect(),
        Err(_) => vec![(path.to_owned(), fs::read(root.join(path)).unwrap())],
    }
}
