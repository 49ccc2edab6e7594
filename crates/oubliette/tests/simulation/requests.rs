//! The calls by which an open store is asked for each action.

use oubliette::{Import, Permission, Result, Store};

use crate::model::Model;
use crate::questions::wrong;
use crate::workload::{AccountChange, Action};

/// Asks for an action, which leaves the store as `after`.
pub fn request(store: &mut Store, action: &Action, after: &Model) -> Result<()> {
    match action {
        Action::Sql(statements) => {
            statements.iter().try_for_each(|sql| store.execute(sql.as_str(), &[]).map(drop))
        }
        Action::Refused(sql, code) => match store.execute(sql.as_str(), &[]).map(drop) {
            Ok(()) => panic!("the store gave a wrong answer: it accepted {sql}"),
            Err(error) if error.code() == *code => Ok(()),
            failed => failed,
        },
        Action::Import(table, csv) => {
            store.import(Import::from_stream("rows.csv", csv.as_bytes())?.table(table)).map(drop)
        }
        Action::AddDocuments(added, pad) => {
            let mut documents = store.documents().pad(*pad).replace();
            let mut addition = documents.begin_addition()?;
            added.iter().try_for_each(|(name, text)| addition.add(name, text.as_bytes()))?;
            addition.commit()
        }
        Action::RemoveDocument(name) => store.documents().remove(&[name]),
        Action::CreateVolume(name) => {
            let volume = &after.volumes[name];
            let blocks = volume.stamps.len() as u64;
            let data: Vec<u8> = (0..blocks).flat_map(|block| volume.block(block)).collect();
            store.load_volume(name, blocks, volume.block_size, data.as_slice(), |_| ())
        }
        Action::RemoveVolume(name) => store.remove_volume(name),
        Action::WriteBlock(name, block) => {
            store.volume(name)?.write(*block, &after.volumes[name].block(*block))
        }
        Action::Account(user, change) => change_account(store, user, change, after),
        Action::Ask(question) => {
            let (answer, expected) = (question.ask(store)?, after.answer(question));
            assert!(answer == expected, "{}", wrong(question, &answer, &expected));
            Ok(())
        }
        Action::Verify => store.verify().map(drop),
        Action::Cancel(..) | Action::Reopen | Action::Rekey | Action::Restore => {
            unreachable!("it needs more than the open store")
        }
    }
}

fn change_account(store: &mut Store, user: &str, how: &AccountChange, after: &Model) -> Result<()> {
    let permission = |may_read| if may_read { Permission::Read } else { Permission::None };
    match how {
        AccountChange::Add => store.add_user(user, &after.users[user].password),
        AccountChange::Remove => store.remove_user(user),
        AccountChange::Password => store.set_password(user, &after.users[user].password),
        AccountChange::Document(name) => {
            let may_read = after.users[user].documents.contains(name);
            store.documents().grant(user, permission(may_read), &[name])
        }
        &AccountChange::Block(volume, block) => {
            let may_read = after.users[user].blocks.contains(&(volume, block));
            store.volume(volume)?.grant(user, permission(may_read), block..=block)
        }
    }
}
