//! Draws what the owner does next, and changes the model to match.

mod rows;
mod schema;
mod users;

use crate::dice::Dice;
use crate::model::{EVERY, Model, Stamp, Volume, WORDS};
use crate::questions::Question;

/// The second is large enough for the pager to rewrite its pages in place.
const VOLUMES: [(&str, usize, usize); 2] = [("narrow", 128, 64), ("wide", 4, 16 << 10)];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Insert,
    InsertTwin,
    Update,
    UpdateMany,
    Delete,
    DeleteMany,
    Import,
    Commit,
    Rollback,
    /// Now and then it truncates the table instead.
    CreateOrDropTable,
    CreateOrDropIndex,
    CreateOrDropView,
    AlterTable,
    /// A transaction that changes definitions and grants, as well as rows.
    Redefine,
    GrantOrRevoke,
    AddDocuments,
    RemoveDocument,
    WriteBlock,
    CreateOrRemoveVolume,
    Read,
    Cancel,
    Verify,
    Reopen,
    Rekey,
    Restore,
    AddOrRemoveUser,
    SetPassword,
    /// Gives or takes back the right to read a document or a block.
    Share,
}

use Kind::*;

const ROW_CHANGES: [Kind; 5] = [Insert, Update, UpdateMany, Delete, DeleteMany];
const DEFINITIONS: [Kind; 5] =
    [CreateOrDropTable, CreateOrDropIndex, CreateOrDropView, AlterTable, GrantOrRevoke];
#[rustfmt::skip]
const CANCELLED: [Kind; 12] = [
    Insert, Update, UpdateMany, DeleteMany, Import, Commit, CreateOrDropIndex, AlterTable, Redefine,
    AddDocuments, WriteBlock, Read,
];

impl Kind {
    #[rustfmt::skip]
    pub const ALL: [Self; 28] = [
        Insert, InsertTwin, Update, UpdateMany, Delete, DeleteMany, Import, Commit, Rollback,
        CreateOrDropTable, CreateOrDropIndex, CreateOrDropView, AlterTable, Redefine, GrantOrRevoke,
        AddDocuments, RemoveDocument, WriteBlock, CreateOrRemoveVolume, Read, Cancel, Verify,
        Reopen, Rekey, Restore, AddOrRemoveUser, SetPassword, Share,
    ];

    /// Mostly everyday work.
    pub fn draw(dice: &mut Dice) -> Self {
        let everyday = dice.pick([Insert, Update, AddDocuments, WriteBlock, Read, Read, Cancel]);
        let any = dice.pick(Self::ALL);
        let is_drawn = if any.is_costly() { dice.one_in(6) } else { dice.below(5) < 3 };
        if is_drawn { any } else { everyday }
    }

    /// Only signing in shows what it did, and stretching a password takes as long as a schedule.
    pub fn is_costly(self) -> bool {
        matches!(self, AddOrRemoveUser | SetPassword | Share)
    }
}

#[derive(Debug)]
pub enum Action {
    Sql(Vec<String>),
    /// A statement, and the code with which it must fail.
    Refused(String, &'static str),
    /// A table, and CSV.
    Import(String, String),
    AddDocuments(Vec<(String, String)>, Option<u32>),
    RemoveDocument(String),
    CreateVolume(&'static str),
    RemoveVolume(&'static str),
    WriteBlock(&'static str, u64),
    /// What is done to this user's account.
    Account(&'static str, AccountChange),
    Ask(Question),
    /// It is cancelled once the host has seen so many accesses of it, unless it has ended by then.
    Cancel(Box<Action>, u64),
    Verify,
    Reopen,
    Rekey,
    Restore,
}

/// The model has the new password, or whether the user may read.
#[derive(Debug)]
pub enum AccountChange {
    Add,
    Remove,
    Password,
    Document(String),
    Block(&'static str, u64),
}

impl Model {
    /// An action of this kind, or one that makes what it would need.
    pub fn act(&mut self, kind: Kind, dice: &mut Dice) -> Action {
        match kind {
            Insert | Update | UpdateMany | Delete | DeleteMany | CreateOrDropTable
            | CreateOrDropIndex | CreateOrDropView | AlterTable | GrantOrRevoke => {
                Action::Sql(vec![self.statement(kind, dice)])
            }
            InsertTwin | Import => match dice.any(self.tables.values_mut()) {
                Some(table) if kind == Import => table.import(1 + dice.scaled(5), dice),
                Some(table) if !table.rows.is_empty() => table.insert_twin(),
                _ => self.act(Insert, dice),
            },
            Commit | Rollback => self.transaction(&ROW_CHANGES, kind, dice),
            Redefine => {
                let kinds = [&DEFINITIONS[..], &DEFINITIONS, &ROW_CHANGES].concat();
                self.transaction(&kinds, dice.pick([Commit, Commit, Rollback]), dice)
            }
            AddDocuments => self.add_documents(1 + dice.scaled(2), dice),
            RemoveDocument => match dice.any(self.documents.keys().cloned()) {
                Some(name) => {
                    self.documents.remove(&name);
                    self.users.values_mut().for_each(|user| _ = user.documents.remove(&name));
                    Action::RemoveDocument(name)
                }
                None => self.act(AddDocuments, dice),
            },
            WriteBlock => match dice.any(self.volumes.iter_mut()) {
                Some((name, volume)) => {
                    let block = dice.pick(volume.busy_blocks());
                    volume.stamps[block as usize] = stamp(dice);
                    Action::WriteBlock(name, block)
                }
                None => self.act(CreateOrRemoveVolume, dice),
            },
            CreateOrRemoveVolume => self.create_or_remove_volume(dice),
            AddOrRemoveUser => self.add_or_remove_user(dice),
            SetPassword => self.set_password(dice),
            Share => self.share(dice),
            Read => {
                let questions = [self.contents(), self.probes(dice)].concat();
                Action::Ask(dice.any(questions).unwrap_or(Question::Objects))
            }
            Cancel => {
                let action = match dice.any(self.tables.values_mut()).filter(|_| dice.one_in(32)) {
                    Some(table) => table.update_returning(dice),
                    None => self.act(dice.pick(CANCELLED), dice),
                };
                Action::Cancel(action.into(), dice.scaled(4))
            }
            Verify => Action::Verify,
            Reopen => Action::Reopen,
            Rekey => Action::Rekey,
            Restore => Action::Restore,
        }
    }

    /// For a kind that is one statement, which may stand in a transaction.
    fn statement(&mut self, kind: Kind, dice: &mut Dice) -> String {
        if kind == GrantOrRevoke {
            return self.grant_or_revoke(dice).unwrap_or_else(|| self.statement(Update, dice));
        } else if ROW_CHANGES.contains(&kind)
            && let Some((name, table)) = dice.any(self.fixture_tables.iter_mut())
            && !dice.one_in(4)
        {
            return table.update(name, dice);
        }
        let table = dice.any(self.tables.keys().copied());
        let Some(table) = table.filter(|_| kind != CreateOrDropTable) else {
            return self.create_or_drop_table(dice);
        };
        match kind {
            CreateOrDropIndex | CreateOrDropView | AlterTable => self.redefine(table, kind, dice),
            _ => self.tables.get_mut(table).unwrap().change(kind, dice),
        }
    }

    /// A few statements of these kinds, of which some may be rolled back to a savepoint.
    fn transaction(&mut self, kinds: &[Kind], end: Kind, dice: &mut Dice) -> Action {
        let (before, mut statements) = (self.clone(), vec!["BEGIN".to_owned()]);
        for _ in 0..=dice.below(3) {
            let savepoint = dice.one_in(6).then(|| self.clone());
            let statement = self.statement(*dice.any(kinds).unwrap(), dice);
            match savepoint {
                Some(then) => {
                    statements.extend(["SAVEPOINT s".into(), statement, "ROLLBACK TO s".into()]);
                    *self = then;
                }
                None => statements.push(statement),
            }
        }
        if end == Rollback {
            *self = before;
        }
        statements.push(format!("{end:?}"));
        Action::Sql(statements)
    }

    /// Adds or replaces up to `count` documents.
    pub fn add_documents(&mut self, count: u64, dice: &mut Dice) -> Action {
        let (first, mut added) = (dice.below(self.documents.len() as u64 + 2), Vec::new());
        for number in first..first + count {
            let words = (0..dice.below(8)).map(|_| format!(" w{}", dice.below(WORDS)));
            let words: String = words.collect();
            added.push((format!("d{number}"), format!("{EVERY}{words} s{}", dice.word())));
        }
        self.documents.extend(added.clone());
        Action::AddDocuments(added, (count == 1 && dice.one_in(3)).then_some(16))
    }

    fn create_or_remove_volume(&mut self, dice: &mut Dice) -> Action {
        let (name, blocks, block_size) = VOLUMES[usize::from(dice.one_in(64))];
        if self.volumes.remove(name).is_some() {
            self.users.values_mut().for_each(|user| user.blocks.retain(|(of, _)| *of != name));
            return Action::RemoveVolume(name);
        }
        let stamps = (0..blocks).map(|_| stamp(dice)).collect();
        self.volumes.insert(name, Volume { block_size, stamps });
        Action::CreateVolume(name)
    }
}

fn stamp(dice: &mut Dice) -> Stamp {
    u128::from(dice.word()).to_le_bytes()
}
