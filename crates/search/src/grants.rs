//! Who may read or change which document.
//!
//! A user who has had a grant has a *seat*, which is a byte of rights in each row of the register
//! and of the folders. Its low two bits are what was granted on that very document or folder. In the
//! register, the next two are what the folders around the document give. Rights only ever add up.

use oubliette_primitives::{Buffer, Byte, Choice, Persistent, Result, Rows, Secret, SecretBytes};
use oubliette_protocol::documents::{MAX_NAME, NAME_AT, Verdict};

use crate::bits;
use crate::collection::Collection;
use crate::context::Saved;
use crate::directory::hash_of;
use crate::job::{RowCount, Ruling};
use crate::passes::{RowReader, append, blank, derive, rewrite};
use crate::register::{Entry, RIGHTS};
use crate::rounding::rounded_occupancy;

const READ: u8 = 0b01;
pub(crate) const WRITE: u8 = 0b11;
const INHERITED: u32 = 2;
/// So many folders have room without showing how many there are.
const LEAST_FOLDERS: u64 = 16;

/// What the owner lets a user do.
#[derive(Clone, Copy)]
pub struct Grant {
    /// The user's number.
    pub user: Secret<u64>,
    /// 0 for nothing, 1 to read, 2 to write.
    pub permission: Byte,
    /// Whether the one name is a folder's.
    pub is_folder: bool,
}

/// The rights that a [permission](Grant::permission) gives.
pub(crate) fn rights_of(permission: Byte) -> Byte {
    Byte::new(READ).only_if(permission.is_nonzero())
        | Byte::new(WRITE).only_if(permission.greater(1))
}

/// One if `rights` let their user read, and else zero.
#[inline]
pub(crate) fn may_read(rights: Byte) -> Byte {
    (rights | rights >> INHERITED) & READ
}

pub(crate) fn may_write(rights: Byte) -> Choice {
    ((rights | rights >> INHERITED) & WRITE).equals(WRITE)
}

/// Of the `rights` of every seat, those of the one that `is_theirs`.
pub(crate) fn theirs(rights: &[Byte], is_theirs: &[Choice]) -> Byte {
    rights
        .iter()
        .zip(is_theirs)
        .fold(Byte::new(0), |found, (rights, own)| found | rights.only_if(*own))
}

pub(crate) struct Grants<S: Persistent> {
    /// The number of the user in each seat, or zero.
    pub seats: Vec<Secret<u64>>,
    /// A name, which is empty or ends with `/`, and the rights of each seat. Without any it is padding.
    folders: Rows<S>,
}

impl<S: Persistent> Grants<S> {
    pub fn new(space: &S, seats: Vec<Secret<u64>>) -> Result<Self> {
        Ok(Self { folders: Rows::create(space, MAX_NAME + seats.len(), 0)?, seats })
    }

    pub fn open(space: &S, saved: &mut Saved, seats: Vec<Secret<u64>>) -> Result<Self> {
        Ok(Self { folders: saved.rows(space, MAX_NAME + seats.len())?, seats })
    }

    pub fn save(&self, numbers: &mut Vec<u64>) {
        numbers.push(self.folders.id().0);
    }

    /// Whether `user` is the owner, and then whether each seat is theirs.
    pub fn seat_of(&self, user: Secret<u64>) -> Vec<Choice> {
        let seats = self.seats.iter().map(|seat| seat.equals(user) & user.is_nonzero());
        [user.is_zero()].into_iter().chain(seats).collect()
    }

    /// The folders, to be scanned for many names.
    pub fn folders(&mut self) -> Result<Folders<S>> {
        let mut copy = Rows::scratch(self.folders.space(), self.folders.width(), 0)?;
        append(&mut copy, &mut self.folders).map(|()| Folders(copy))
    }

    /// Frees the seats of those who are no longer `users`, and finds `user` one. The seats show only
    /// the numbers of users and of grants.
    fn seat(&mut self, user: Secret<u64>, users: &[Secret<u64>]) -> Seating {
        if self.seats.len() < users.len() {
            self.seats.push(Secret::new(0));
        }
        let among =
            |all: &[Secret<u64>], one| all.iter().fold(Choice::FALSE, |is, it| is | it.equals(one));
        let mut seated = among(&self.seats, user);
        let mut seating = Seating { kept: Vec::new(), is_theirs: Vec::new() };
        for seat in &mut self.seats {
            let kept = among(users, *seat);
            *seat = kept.select(*seat, user.only_if(!seated));
            seated |= !kept;
            seating.kept.push(kept);
            seating.is_theirs.push(seat.equals(user));
        }
        seating
    }

    /// Gives a seat the `rights` on `folder`, `when` that is wanted. No rights take back those on
    /// the folders in it too.
    fn set_folder(
        &mut self,
        when: Choice,
        folder: &[Byte],
        seating: &Seating,
        rights: Byte,
    ) -> Result<()> {
        let (width, mut is_new) = (MAX_NAME + self.seats.len(), when);
        let mut folders = derive(&mut self.folders, width, |_, old, row| {
            row[..old.len()].copy_from_slice(old);
            let (name, held) = row.split_at_mut(MAX_NAME);
            let is_it = name.equals(folder) & has_any(held);
            is_new &= !is_it;
            seating.set(held, when & (is_it | rights.is_zero() & covers(folder, name)), rights);
            Ok(())
        })?;
        let mut row = Buffer::copy_of(folder)?;
        row.resize(width)?;
        seating.set(&mut row[MAX_NAME..], is_new, rights);
        folders.push(&row)?;
        folders.update(|_, row| {
            blank(row, !has_any(&row[MAX_NAME..]));
            Ok(())
        })?;
        let count = folders.compact(|row| has_any(&row[MAX_NAME..]))?;
        folders.resize(folders.len().min(rounded_occupancy(count.max(LEAST_FOLDERS))))?;
        rewrite(&mut self.folders, folders)
    }

    /// Gives the folders every seat, and blanks those that were freed.
    fn reseat_folders(&mut self, seating: &Seating) -> Result<()> {
        let folders = derive(&mut self.folders, MAX_NAME + self.seats.len(), |_, old, row| {
            row[..old.len()].copy_from_slice(old);
            seating.set(&mut row[MAX_NAME..], Choice::FALSE, Byte::new(0));
            Ok(())
        })?;
        rewrite(&mut self.folders, folders)
    }
}

/// For each seat, whether it still has the same user, and whether it is that of the one who gets a grant.
struct Seating {
    kept: Vec<Choice>,
    is_theirs: Vec<Choice>,
}

impl Seating {
    /// Blanks the freed seats among `held`, and grants the user `rights`, `when` that is wanted.
    fn set(&self, held: &mut [Byte], when: Choice, rights: Byte) {
        for ((held, kept), is_theirs) in held.iter_mut().zip(&self.kept).zip(&self.is_theirs) {
            *held = held.only_if(*kept);
            (when & *is_theirs).assign(held, *held & !WRITE | rights);
        }
    }

    /// Whether the user has more than `rights` among `held`.
    fn exceeds(&self, held: &[Byte], rights: Byte) -> Choice {
        let stays =
            Vec::from_iter(self.kept.iter().zip(&self.is_theirs).map(|(kept, own)| *kept & *own));
        theirs(held, &stays).greater(rights)
    }
}

pub(crate) struct Folders<S: Persistent>(Rows<S>);

impl<S: Persistent> Folders<S> {
    /// Writes what the folders around `name` give into its `row` of the register.
    pub fn apply_to(&mut self, name: &[Byte], row: &mut [Byte]) -> Result<()> {
        let (mut entry, mut depth) =
            (Entry { folder: Secret::new(0), ..Entry::load(row) }, Secret::new(0));
        row[RIGHTS..].iter_mut().for_each(|rights| *rights &= WRITE);
        self.0.scan(|i, folder| {
            let (folder, granted) = folder.split_at(MAX_NAME);
            let (is_around, mut all) = (covers(folder, name), Byte::new(0));
            for (rights, granted) in row[RIGHTS..].iter_mut().zip(granted) {
                *rights |= granted.only_if(is_around) << INHERITED;
                all |= *granted;
            }
            let length = used_bytes(folder) + 1;
            let is_inner = is_around & all.equals(WRITE) & length.greater(depth);
            is_inner.assign(&mut depth, length);
            is_inner.assign(&mut entry.folder, Secret::new(i as u32 + 1));
            Ok(())
        })?;
        entry.store(row);
        Ok(())
    }
}

impl<S: Persistent> Collection<S> {
    /// Whether `user` is the owner or has a grant.
    pub fn knows(&mut self, user: Secret<u64>) -> Result<Choice> {
        let seat = self.grants.seat_of(user);
        let mut known = seat[0];
        self.grants.folders.scan(|_, folder| {
            known |= theirs(&folder[MAX_NAME..], &seat[1..]).is_nonzero();
            Ok(())
        })?;
        Ok(known | bits::count(&mut self.register.readable(seat)?)?.is_nonzero())
    }

    /// Makes a grant on the real ones of `names`, if they all exist and no folder around gives more.
    pub fn grant(
        &mut self,
        grant: Grant,
        (names, count): (&mut Rows<S>, RowCount),
        users: &[Secret<u64>],
        ruling: &mut Ruling,
    ) -> Result<()> {
        let (seating, rights) = (self.grants.seat(grant.user, users), rights_of(grant.permission));
        if grant.is_folder {
            let folder = Buffer::copy_of(&RowReader::new(names)?.next()?[NAME_AT..])?;
            return self.grant_folder(&folder, &seating, rights, ruling);
        }
        let mut numbers = derive(names, 4, |i, name, row| {
            let (real, number) =
                (count.real.greater(i), self.directory.resolve(hash_of(&name[NAME_AT..]))?);
            ruling.refuse_if(real & number.is_zero(), Verdict::Missing, i);
            row.store(0, number.only_if(real));
            Ok(())
        })?;
        let (mut places, seats) = (self.register.places(&mut numbers)?, self.grants.seats.len());
        let mut inherited = Buffer::zeroed(seats)?;
        self.register.pick(&mut places, count.shown)?.scan(|i, row| {
            let held = &row[RIGHTS..row.len() - 4];
            inherited.iter_mut().zip(held).for_each(|(to, rights)| *to = *rights >> INHERITED);
            ruling.refuse_if(seating.exceeds(&inherited, rights), Verdict::Inherited, i);
            Ok(())
        })?;
        let mut places = RowReader::new(&mut places)?;
        let rows = self.register.revised(seats, |_, row| {
            let is_named = places.next()?.load::<u32>(0).is_nonzero();
            seating.set(&mut row[RIGHTS..], is_named & ruling.is_done(), rights);
            Ok(())
        })?;
        self.register.replace(rows)?;
        self.grants.reseat_folders(&seating)
    }

    fn grant_folder(
        &mut self,
        folder: &[Byte],
        seating: &Seating,
        rights: Byte,
        ruling: &mut Ruling,
    ) -> Result<()> {
        self.grants.folders.scan(|_, row| {
            let (name, held) = row.split_at(MAX_NAME);
            let is_above = covers(name, folder) & !name.equals(folder);
            ruling.refuse_if(is_above & seating.exceeds(held, rights), Verdict::Inherited, 0);
            Ok(())
        })?;
        self.grants.set_folder(ruling.is_done(), folder, seating, rights)?;
        let (mut folders, mut name) = (self.grants.folders()?, Buffer::zeroed(MAX_NAME)?);
        let revokes = ruling.is_done() & rights.is_zero();
        let rows = self.register.revised(self.grants.seats.len(), |i, row| {
            self.directory.visit(Secret::new(i as u32 + 1), &mut name, &mut |_, _| Ok(()))?;
            seating.set(&mut row[RIGHTS..], revokes & covers(folder, &name), rights);
            folders.apply_to(&name, row)
        })?;
        self.register.replace(rows)
    }
}

fn has_any(rights: &[Byte]) -> Choice {
    rights.iter().fold(Byte::new(0), |all, rights| all | *rights).is_nonzero()
}

/// A one in each byte of each word of a padded name, unless that byte is zero.
fn marks(name: &[Byte]) -> impl Iterator<Item = Secret<u64>> {
    name.chunks_exact(8).map(|word| bits::nonzero_marks(word.load(0)))
}

fn used_bytes(name: &[Byte]) -> Secret<u64> {
    marks(name).fold(Secret::new(0), |sum, marks| sum + bits::sum_of_bytes(marks))
}

/// Whether `name` starts with `folder`. Both are padded.
fn covers(folder: &[Byte], name: &[Byte]) -> Choice {
    let words = folder.chunks_exact(8).zip(name.chunks_exact(8)).zip(marks(folder));
    let differences = words.map(|((folder, name), marks)| {
        (folder.load::<u64>(0) ^ name.load::<u64>(0)) & (marks * 0xff)
    });
    differences.fold(Secret::new(0), |all: Secret<u64>, difference| all | difference).is_zero()
}
