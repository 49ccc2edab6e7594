use std::fmt;
use std::ops::{Deref, DerefMut};
use std::path::Path;

use oubliette_engine::Custody;
use oubliette_pager::Pager;
use oubliette_primitives::{Random, Stored};
use oubliette_protocol::Failure;

use crate::directory::Directory;
use crate::error::bad_argument;
use crate::toolkit::{Pages, system_random};
use crate::{Options, Result};

/// The number by which a vault's pin knows its one structure.
const STRUCTURE: u64 = 0;

/// A directory that keeps one toolkit structure, with the protection that a
/// [`Store`](crate::Store) gives its tables. It dereferences to the structure.
///
/// Changes last from the next [`commit`](Self::commit) or [`close`](Self::close). Dropping a vault
/// counts as a crash: it opens at its last commit, and every block then gets a fresh position.
///
/// ```
/// use oubliette::Options;
/// use oubliette::toolkit::{Buffer, Linear, Oram, Scheme, SecretBytes, Vault, as_secret};
///
/// # let folder = tempfile::tempdir()?;
/// # let (keys, path) = (folder.path().join("keys"), folder.path().join("vault"));
/// let options = || Options::new().home(&keys);
/// let mut vault = Vault::create(&path, options(), |pages, rng| Linear::new(pages, 100, 4, rng))?;
/// vault.write(42.into(), as_secret(b"kept"))?;
/// vault.close()?;
///
/// let mut vault = Vault::<Linear<_>>::open(&path, options())?;
/// let mut block = Buffer::zeroed(4)?;
/// vault.read(42.into(), &mut block)?;
/// assert_eq!(block.declassify("an example"), b"kept");
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
///
/// # Leakage
/// What the structure leaks, and when commits are made.
pub struct Vault<T> {
    structure: T,
    directory: Directory,
}

impl<T: Stored<Pages>> Vault<T> {
    /// Makes a vault in a new or empty directory, around the structure that `build` gives. It
    /// fails as that and [`Store::create`](crate::Store::create) do, and for a URL or a user.
    pub fn create(
        path: impl AsRef<Path>,
        options: Options,
        build: impl FnOnce(&Pages, &mut Random) -> crate::toolkit::Result<T>,
    ) -> Result<Self> {
        check_options(path.as_ref(), &options)?;
        let (mut directory, structure) =
            Directory::create(path.as_ref(), options, |pager, _, rng| {
                let mut structure = build(&Pages(pager.clone()), rng)?;
                commit(&mut structure, pager).map(|()| structure)
            })?;
        directory.pin.check_out(STRUCTURE)?;
        Ok(Self { structure, directory })
    }

    /// Opens a vault. It fails as [`Store::open`](crate::Store::open) does, and if the vault holds
    /// another kind of structure.
    pub fn open(path: impl AsRef<Path>, options: Options) -> Result<Self> {
        check_options(path.as_ref(), &options)?;
        let mut random = system_random()?;
        let mut directory = Directory::open(path.as_ref(), options, &mut random)?;
        let root = directory.pager.root().ok_or_else(|| bad_argument("the vault is empty"))?;
        let stop = directory.pin.check_out(STRUCTURE)?;
        let structure = T::open(&Pages(directory.pager.clone()), root, stop, &mut random)?;
        Ok(Self { structure, directory })
    }

    /// Makes all changes so far durable, at once.
    pub fn commit(&mut self) -> Result<()> {
        commit(&mut self.structure, &self.directory.pager)?;
        Ok(self.directory.pin.advance(self.directory.pager.position())?)
    }

    /// Commits and stops cleanly, which spares the next opener a reshuffle.
    pub fn close(mut self) -> Result<()> {
        commit(&mut self.structure, &self.directory.pager)?;
        Ok(self.directory.pin.release(self.directory.pager.position())?)
    }
}

/// A password that went unchecked would look like protection.
fn check_options(path: &Path, options: &Options) -> Result<()> {
    if options.address(path)?.is_some() || options.user.is_some() {
        return Err(bad_argument("a vault is in a directory, and has no users").into());
    }
    Ok(())
}

fn commit(structure: &mut impl Stored<Pages>, pager: &Pager) -> Result<(), Failure> {
    pager.set_root(structure.save()?)?;
    Ok(pager.commit()?)
}

impl<T> fmt::Debug for Vault<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Vault")
            .field("fingerprint", &self.directory.fingerprint)
            .finish_non_exhaustive()
    }
}

impl<T> Deref for Vault<T> {
    type Target = T;
    fn deref(&self) -> &T {
        &self.structure
    }
}

impl<T> DerefMut for Vault<T> {
    fn deref_mut(&mut self) -> &mut T {
        &mut self.structure
    }
}
