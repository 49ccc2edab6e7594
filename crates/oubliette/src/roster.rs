//! What the owner sees of a store's other users: their sessions, and their privileges.

use oubliette_protocol::Privileges;
use oubliette_protocol::message::{Activity, Reply, Request};

use crate::link::unexpected_reply;
use crate::users::name_text;
use crate::{Result, Store};

/// One of a store's sessions.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct SessionStatus {
    /// The number by which to [end](Store::end_session) it.
    pub id: u64,
    /// Its user, or `None` for the store's owner.
    pub user: Option<String>,
    /// What it does.
    pub state: SessionState,
    /// Whether its transaction holds the store, so that all others wait.
    pub holds_store: bool,
}

/// What a session does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum SessionState {
    /// It has no request under way.
    Idle,
    /// Its request waits for its turn.
    Waiting,
    /// Its request is being carried out.
    Running,
}

/// What one user may do with one table.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct TableGrant {
    /// The user.
    pub user: String,
    /// The table, or `None` for the schema, on which a user may have `CREATE`.
    pub table: Option<String>,
    /// The privileges, as `GRANT` names them, and `OWNERSHIP` if the table is theirs.
    pub privileges: Vec<String>,
}

/// Only the owner may call these; anyone else is [`Denied`](crate::ErrorKind::Denied).
///
/// # Leakage
/// Which of them was called, the numbers of sessions, users and tables, and which session is ended.
impl Store {
    /// The store's other sessions, oldest first.
    pub fn sessions(&mut self) -> Result<Vec<SessionStatus>> {
        let Reply::Sessions(all) = self.link.call(Request::Sessions)? else {
            return Err(unexpected_reply().into());
        };
        let others = all.into_iter().filter(|session| !session.is_asker);
        let status = others.map(|session| SessionStatus {
            id: session.id,
            user: Some(name_text(&session.user)).filter(|name| !name.is_empty()),
            state: match session.activity {
                Activity::Idle => SessionState::Idle,
                Activity::Waiting => SessionState::Waiting,
                Activity::Running => SessionState::Running,
            },
            holds_store: session.holds_store,
        });
        Ok(status.collect())
    }

    /// Stops a session's request, rolls back its transaction, and signs it out: its requests then
    /// fail with code `57P01`. Fails if there is no such session.
    pub fn end_session(&mut self, id: u64) -> Result<()> {
        Ok(self.link.call(Request::EndSession(id)).map(drop)?)
    }

    /// Who may do what with the tables, sorted by user.
    pub fn table_grants(&mut self) -> Result<Vec<TableGrant>> {
        let Reply::Privileges { users, tables, cells } = self.link.call(Request::Privileges)?
        else {
            return Err(unexpected_reply().into());
        };
        let (width, mut grants) = (cells.len() / tables.len().max(1), Vec::new());
        for (name, number) in &users {
            let number = <[u8; 8]>::try_from(&**number).map_err(|_| unexpected_reply())?;
            let number = usize::try_from(u64::from_le_bytes(number)).unwrap_or(usize::MAX);
            for (table, row) in tables.iter().zip(cells.chunks(width.max(1))) {
                let Some(&held) = row.get(number).filter(|held| **held != 0) else { continue };
                let each = (0..=Privileges::OWNERSHIP.0.ilog2()).map(|bit| held & 1 << bit);
                let each = each.filter(|one| *one != 0);
                grants.push(TableGrant {
                    user: name_text(name),
                    table: Some(table.clone()).filter(|name| !name.is_empty()),
                    privileges: each
                        .map(|one| Privileges(one).to_string().to_uppercase())
                        .collect(),
                });
            }
        }
        grants.sort_by(|a, b| (&a.user, &a.table).cmp(&(&b.user, &b.table)));
        Ok(grants)
    }
}
