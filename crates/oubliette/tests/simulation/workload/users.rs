//! Changes to users and their grants.

use std::collections::BTreeSet;

use super::{AccountChange, Action};
use crate::dice::Dice;
use crate::model::{Account, Model};

const USERS: [&str; 2] = ["ada", "cy"];

impl Model {
    pub(super) fn add_or_remove_user(&mut self, dice: &mut Dice) -> Action {
        let user = dice.pick(USERS);
        if self.users.remove(user).is_some() {
            return Action::Account(user, AccountChange::Remove);
        }
        self.users.insert(user, Account { password: password(dice), ..Account::default() });
        Action::Account(user, AccountChange::Add)
    }

    pub(super) fn set_password(&mut self, dice: &mut Dice) -> Action {
        let Some((user, account)) = self.some_user(dice) else {
            return self.add_or_remove_user(dice);
        };
        account.password = password(dice);
        Action::Account(user, AccountChange::Password)
    }

    /// `None` unless there are a user and a table.
    pub(super) fn grant_or_revoke(&mut self, dice: &mut Dice) -> Option<String> {
        let table = dice.any(self.table_names())?;
        let offered = (table, dice.pick(["SELECT", "SELECT", "INSERT", "UPDATE", "DELETE"]));
        let (user, account) = self.some_user(dice)?;
        let held = toggle(&mut account.privileges, offered, dice);
        let (table, privilege) = &held;
        Some(if account.privileges.contains(&held) {
            format!("GRANT {privilege} ON {table} TO {user}")
        } else {
            format!("REVOKE {privilege} ON {table} FROM {user}")
        })
    }

    pub(super) fn share(&mut self, dice: &mut Dice) -> Action {
        let document = dice.any(self.documents.keys().cloned()).filter(|_| dice.one_in(2));
        let block = dice.any(self.busy_blocks());
        match (self.some_user(dice), document, block) {
            (Some((user, account)), Some(name), _) => {
                let name = toggle(&mut account.documents, name, dice);
                Action::Account(user, AccountChange::Document(name))
            }
            (Some((user, account)), _, Some(block)) => {
                let (volume, block) = toggle(&mut account.blocks, block, dice);
                Action::Account(user, AccountChange::Block(volume, block))
            }
            _ => self.add_or_remove_user(dice),
        }
    }

    fn some_user(&mut self, dice: &mut Dice) -> Option<(&'static str, &mut Account)> {
        let users = self.users.iter_mut().filter(|(user, _)| USERS.contains(user));
        dice.any(users).map(|(user, account)| (*user, account))
    }
}

/// Takes back one of the rights that are `held`, or else gives the one `offered`. It names which.
fn toggle<T: Clone + Ord>(held: &mut BTreeSet<T>, offered: T, dice: &mut Dice) -> T {
    let right = dice.any(held.iter()).filter(|_| dice.one_in(2)).cloned().unwrap_or(offered);
    if !held.remove(&right) {
        held.insert(right.clone());
    }
    right
}

fn password(dice: &mut Dice) -> String {
    format!("{:016x}", dice.word())
}
