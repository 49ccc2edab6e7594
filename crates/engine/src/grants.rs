//! What each user may do with each table.
//!
//! # Leakage
//! The tables that a statement needs, and whether it was allowed. Of a grant, only the lengths of
//! its lists and whether it failed, and not why: it rewrites every cell.

mod ownership;

use oubliette_primitives::{Buffer, Byte, Choice, Secret, SecretBytes, as_secret};
use oubliette_protocol::message::Opaque;
use oubliette_protocol::{
    Failure, Grant, MAX_GRANT_NAMES, Privileges, Result, SqlState, TableSchema, require,
    require_none,
};

use crate::needs::{Needs, SCHEMA};
use crate::users::{Users, no_such_user};

/// The most cells, which all stay in memory.
const MAX_CELLS: usize = 8 << 20;

const GRANTABLE: u8 = Privileges::ALL.0 | Privileges::CREATE.0;

/// A row for the schema and one for each table, with a cell for each user's number. No number is
/// given out twice, so a removed user's cells pass to nobody.
pub(crate) struct Grants {
    names: Vec<String>,
    /// The id of the table of each row but the first, in ascending order.
    ids: Vec<u64>,
    /// Users whose numbers are not below this have nothing yet.
    width: usize,
    cells: Buffer,
}

/// The tables of a grant.
struct Named {
    /// Whether each row is among them.
    rows: Vec<Choice>,
    all_exist: Choice,
    may_share: Choice,
}

impl Grants {
    /// The grants that gave these [`bytes`](Self::bytes), or none if there are no bytes.
    pub fn from_bytes(tables: impl Iterator<Item = (u64, String)>, bytes: &[Byte]) -> Result<Self> {
        let (mut ids, mut names) = (Vec::new(), vec![SCHEMA.into()]);
        for (id, name) in tables {
            ids.push(id);
            names.push(name);
        }
        Ok(Self { width: bytes.len() / names.len(), names, ids, cells: Buffer::copy_of(bytes)? })
    }

    pub fn bytes(&self) -> &[Byte] {
        &self.cells
    }

    pub fn names(&self) -> &[String] {
        &self.names
    }

    pub fn copy(&self) -> Result<Self> {
        Self::from_bytes(self.ids.iter().copied().zip(self.names[1..].iter().cloned()), &self.cells)
    }

    /// Whether it has [followed](Self::follow) the tables to this list.
    pub fn is_for(&self, tables: &[TableSchema]) -> bool {
        self.ids
            .iter()
            .zip(&self.names[1..])
            .eq(tables.iter().map(|table| (&table.id, &table.name)))
    }

    /// Whether `user` has all the privileges that are needed. The store's owner always has.
    pub fn allows(&self, user: Secret<u64>, needs: &Needs, users: &Users) -> Choice {
        let owners_may = needs.of_owners().fold(Choice::TRUE, |so_far, (from, to, needed)| {
            so_far & self.owner_has(from, (to, needed), users)
        });
        let has_all = needs.iter().fold(owners_may, |so_far, (name, Privileges(needed))| {
            so_far & (held(self.row(name), user) & needed).equals(needed)
        });
        user.is_zero() | has_all
    }

    /// Fails unless `user` has anything at all.
    pub fn check_any(&self, user: Secret<u64>) -> Result<()> {
        let rows = self.cells.chunks_exact(self.width.max(1));
        let has_any = rows.fold(user.is_zero(), |any, row| any | held(row, user).is_nonzero());
        require(has_any, || Failure::denied("permission denied: no table is granted to this user"))
    }

    /// Fails if another table would take too many cells.
    pub fn check_room(&self, users: &Users) -> Result<()> {
        fitting_width(self.names.len() + 1, users).map(drop)
    }

    /// Takes up a new list of tables. Those that are new belong to `creator`.
    pub fn follow(
        &mut self,
        tables: &[TableSchema],
        creator: Secret<u64>,
        users: &Users,
    ) -> Result<()> {
        let kept = self.ids.iter().zip(&self.names[1..]).zip(tables);
        let kept =
            kept.take_while(|((id, name), table)| (**id, *name) == (table.id, &table.name)).count();
        let rows = tables[kept..]
            .iter()
            .map(|table| self.ids.binary_search(&table.id).ok().map(|at| at + 1));
        let rows = Vec::from_iter((0..=kept).map(Some).chain(rows));
        let width =
            if rows.contains(&None) { fitting_width(rows.len(), users)? } else { self.width };
        self.rearrange(&rows, width)?;
        self.names.truncate(kept + 1);
        self.names.extend(tables[kept..].iter().map(|table| table.name.clone()));
        self.ids = tables.iter().map(|table| table.id).collect();
        let all = Byte::new((Privileges::ALL | Privileges::OWNERSHIP).0);
        for (row, _) in self.rows_mut().zip(rows).filter(|(_, old)| old.is_none()) {
            (0..).zip(row).for_each(|(id, cell)| *cell = all.only_if(creator.equals(id)));
        }
        Ok(())
    }

    /// Whether `user` has any privilege on the table at this position.
    pub fn knows(&self, user: Secret<u64>, table: usize) -> Choice {
        user.is_zero()
            | held(&self.cells[(table + 1) * self.width..][..self.width], user).is_nonzero()
    }

    /// Whether `user` may read the table at this position.
    pub fn may_read(&self, user: Secret<u64>, table: usize) -> Choice {
        let held = held(&self.cells[(table + 1) * self.width..][..self.width], user);
        user.is_zero() | (held & Privileges::SELECT.0).is_nonzero()
    }

    /// Carries out a grant for `user`, who must own the store, or else own each of its tables and
    /// have what is given. A creator whom the store's owner leaves no privilege loses the table.
    pub fn change(
        &mut self,
        user: Secret<u64>,
        grant: &Grant,
        users: &Users,
        tables: &[TableSchema],
    ) -> Result<()> {
        if grant.users.len().max(grant.tables.len()) > MAX_GRANT_NAMES {
            let message =
                format!("a grant names at most {MAX_GRANT_NAMES} users, and as many tables");
            return Err(Failure::new(SqlState::LIMIT_EXCEEDED, message));
        }
        let width = fitting_width(self.names.len(), users)?;
        let change = Buffer::classify(&*grant.change.0)?;
        let change @ [give, _] = [change[0] & GRANTABLE, change[1] & GRANTABLE];
        let Named { rows: named_rows, all_exist, may_share } =
            self.find(user, give, &grant.tables)?;
        let (mut named_users, mut all_known) = (vec![Choice::FALSE; width], Choice::TRUE);
        for name in &grant.users {
            let id = users.find(name)?;
            all_known &= id.is_nonzero();
            (0..).zip(&mut named_users).for_each(|(each, named)| *named |= id.equals(each));
        }
        // The users come last, so that only one who may grant can learn who exists.
        let causes = vec![
            (!all_exist, no_such_table()),
            (!may_share, not_shareable()),
            (!all_known, no_such_user()),
        ];
        require_none(causes, Failure::new(SqlState::INVALID_PARAMETER, "the grant was refused"))?;

        self.rearrange(&Vec::from_iter((0..self.names.len()).map(Some)), width)?;
        let (by_owner, mut taken) = (user.is_zero(), Vec::new());
        for (row, named_row) in self.rows_mut().zip(named_rows) {
            let mut stripped = Choice::FALSE;
            for (cell, &named_user) in row.iter_mut().zip(&named_users) {
                let changed = ownership::changed(*cell, change, by_owner);
                (named_row & named_user).assign(cell, changed);
                stripped |= named_user & ownership::is_stripped(changed);
            }
            taken.push(by_owner & named_row & stripped);
        }
        self.take_over_with_dependencies(taken, tables);
        Ok(())
    }

    fn find(&self, user: Secret<u64>, give: Byte, tables: &[Opaque<64>]) -> Result<Named> {
        let tables: Vec<_> =
            tables.iter().map(|name| Buffer::classify(&*name.0)).collect::<Result<_, _>>()?;
        let (mut found, mut owns_all) = (vec![Choice::FALSE; tables.len()], Choice::TRUE);
        let mut named_rows = Vec::new();
        let needed = give | Privileges::OWNERSHIP.0;
        for name in &self.names {
            let padded = Opaque::<64>::padded(name).unwrap_or_else(|| [u8::MAX; 64].into());
            let mut named = Choice::FALSE;
            for (table, found) in tables.iter().zip(&mut found) {
                let same = table.equals(as_secret(&*padded.0));
                *found |= same;
                named |= same;
            }
            let owns = (held(self.row(name), user) & needed).equals(needed);
            owns_all &= !named | owns;
            named_rows.push(named);
        }
        Ok(Named {
            rows: named_rows,
            all_exist: found.into_iter().fold(Choice::TRUE, |all, each| all & each),
            may_share: user.is_zero() | (owns_all & Choice::new(!tables.is_empty())),
        })
    }

    /// Gives each row this `width`, and the cells of the old row at a position, if it has one.
    fn rearrange(&mut self, rows: &[Option<usize>], width: usize) -> Result<()> {
        let mut cells = Buffer::zeroed(rows.len() * width)?;
        for (old, row) in rows.iter().zip(cells.chunks_exact_mut(width.max(1))) {
            let old = old.map_or(&[][..], |at| &self.cells[at * self.width..][..self.width]);
            row.iter_mut().zip(old).for_each(|(new, old)| *new = *old);
        }
        (self.width, self.cells) = (width, cells);
        Ok(())
    }

    fn row(&self, name: &str) -> &[Byte] {
        let at = self.names.iter().position(|known| known == name);
        at.map_or(&[], |at| &self.cells[at * self.width..][..self.width])
    }

    fn rows_mut(&mut self) -> impl Iterator<Item = &mut [Byte]> {
        self.cells.chunks_exact_mut(self.width.max(1))
    }
}

fn held(row: &[Byte], user: Secret<u64>) -> Byte {
    (0..).zip(row).fold(Byte::new(0), |held, (id, cell)| held | cell.only_if(user.equals(id)))
}

/// The width that has a cell for every user, unless `rows` of it would be too many.
fn fitting_width(rows: usize, users: &Users) -> Result<usize> {
    let width = users.serials() as usize + 1;
    if rows.saturating_mul(width) > MAX_CELLS {
        let message = format!("the number of tables times that of users is at most {MAX_CELLS}");
        return Err(Failure::new(SqlState::LIMIT_EXCEEDED, message).with_help("drop some tables"));
    }
    Ok(width)
}

fn no_such_table() -> Failure {
    Failure::new(SqlState::UNDEFINED_TABLE, "a table of the grant does not exist")
}

fn not_shareable() -> Failure {
    Failure::denied(
        "permission denied: only the store's owner may grant this, or a table's owner who has it",
    )
}
