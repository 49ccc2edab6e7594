//! Whose each table is: its creator's, until the store's owner takes it.
//!
//! # Leakage
//! The numbers of tables and users. Not who has a table, nor whether one changed hands.

use std::collections::BTreeMap;

use oubliette_primitives::{Byte, Choice, Secret};
use oubliette_protocol::message::UserName;
use oubliette_protocol::{Privileges, TableSchema};

use super::{GRANTABLE, Grants, held};
use crate::users::Users;

const OWNERSHIP: u8 = Privileges::OWNERSHIP.0;

/// Marks a cell whose privileges were all given by the store's owner, and so do not depend on the
/// table's creator.
const FROM_OWNER: u8 = 0x80;

impl Grants {
    /// Each table with the name of its owner, which is empty for the store's.
    pub fn owners(&self, users: &Users) -> Vec<(String, UserName)> {
        let owner = |table: &String| (table.clone(), users.name_of(creator(self.row(table))));
        self.names[1..].iter().map(owner).collect()
    }

    /// Whether `table` belongs neither to `user` nor to the store's owner.
    pub fn is_anothers(&self, table: &str, user: Secret<u64>, users: &Users) -> Choice {
        let creator = creator(self.row(table));
        exists(creator, users) & creator.differs(user)
    }

    /// Whether the owner of `from` has the privilege `needed` on `to`.
    pub(super) fn owner_has(
        &self,
        from: &str,
        (to, needed): (&str, Privileges),
        users: &Users,
    ) -> Choice {
        let creator = creator(self.row(from));
        !exists(creator, users) | (held(self.row(to), creator) & needed.0).is_nonzero()
    }

    /// Gives the rows that are `taken` to the store's owner, and with each the sequences and tables of
    /// the same creator that it depends on. Through those, its creator could still read and change it.
    pub(super) fn take_over_with_dependencies(
        &mut self,
        mut taken: Vec<Choice>,
        tables: &[TableSchema],
    ) {
        let rows = BTreeMap::from_iter(self.names.iter().map(String::as_str).zip(0_usize..));
        let creators = Vec::from_iter(self.cells.chunks_exact(self.width.max(1)).map(creator));
        let mut edges = Vec::new();
        for table in tables.iter().rev() {
            let sequences = table.columns.iter().flat_map(|it| [it.sequence(), it.owns.as_deref()]);
            let parents = table.constraints.iter().map(|it| it.reference().map(|to| &*to.table));
            let needed = sequences.chain(parents).filter_map(|name| rows.get(name?).copied());
            edges.extend(needed.filter_map(|to| Some((*rows.get(&*table.name)?, to))));
        }
        // One round follows all edges that lead to earlier rows.
        for _ in 0..=edges.iter().filter(|(from, to)| to > from).count() {
            for &(from, to) in &edges {
                taken[to] = taken[to] | taken[from] & creators[from].equals(creators[to]);
            }
        }
        self.rows_mut().zip(taken).for_each(|(row, taken)| take_over(row, taken));
    }

    /// Gives the tables of `user` to the store's owner.
    pub fn dispossess(&mut self, user: Secret<u64>) {
        for row in self.rows_mut() {
            take_over(row, (held(row, user) & OWNERSHIP).is_nonzero());
        }
    }
}

/// What `cell` becomes when privileges are given and taken, by the store's owner or not.
pub(super) fn changed(cell: Byte, [give, take]: [Byte; 2], by_owner: Choice) -> Byte {
    let (kept, given) = (cell & GRANTABLE & !take, give & !take);
    let marked = (cell & FROM_OWNER).is_nonzero();
    let from_owner =
        (by_owner & (marked | (kept & !given).is_zero())) | (marked & (given & !kept).is_zero());
    let mark = Byte::new(FROM_OWNER).only_if(from_owner & (kept | given).is_nonzero());
    (cell & OWNERSHIP) | kept | given | mark
}

/// Whether `cell` is that of a creator who has no privilege left.
pub(super) fn is_stripped(cell: Byte) -> Choice {
    (cell & (OWNERSHIP | Privileges::ALL.0)).equals(OWNERSHIP)
}

/// If `when`, gives the table of `row` to the store's owner, and ends all that its creator may have
/// granted.
fn take_over(row: &mut [Byte], when: Choice) {
    for cell in row {
        let stays = (*cell & (OWNERSHIP | FROM_OWNER)).equals(FROM_OWNER);
        *cell = cell.only_if(!when | stays);
    }
}

/// The number of the user who has the table of `row`. That user may since have been removed.
fn creator(row: &[Byte]) -> Secret<u64> {
    let mut creator = Secret::new(0);
    for (id, &cell) in (0..).zip(row) {
        (cell & OWNERSHIP).is_nonzero().assign(&mut creator, Secret::new(id));
    }
    creator
}

fn exists(user: Secret<u64>, users: &Users) -> Choice {
    users.ids().fold(Choice::FALSE, |found, id| found | id.equals(user))
}
