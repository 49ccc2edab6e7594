//! The `user` commands.

use std::io::{self, Write};

use crate::arguments::{User, UserCommand};
use crate::failure::Result;
use crate::output::printable;
use crate::password;

/// A new password is asked for first, so that no store waits on a prompt.
pub fn run(command: UserCommand) -> Result<()> {
    match command {
        UserCommand::Add(User { store, name }) => {
            let password = password::new(&name)?;
            store.open(|store| Ok(store.add_user(&name, &password)?))
        }
        UserCommand::Passwd(User { store, name }) => {
            let password = password::new(&name)?;
            store.open(|store| Ok(store.set_password(&name, &password)?))
        }
        UserCommand::Remove(User { store, name }) => {
            store.open(|store| Ok(store.remove_user(&name)?))
        }
        UserCommand::List(store) => store.open(|store| {
            let out = &mut io::stdout().lock();
            Ok(store.users()?.iter().try_for_each(|name| writeln!(out, "{}", printable(name)))?)
        }),
    }
}
