//! The `user` commands.

use std::io::{self, Write};

use oubliette::{Store, generate_password};

use crate::arguments::{Account, User, UserCommand};
use crate::failure::{Failure, Result, tell};
use crate::output::printable;
use crate::password;

pub fn run(command: UserCommand) -> Result<()> {
    match command {
        UserCommand::Add(account) => give_password(account, Store::add_user),
        UserCommand::Passwd(account) => give_password(account, Store::set_password),
        UserCommand::Remove(User { store, name }) => {
            store.open(|store| Ok(store.remove_user(&name)?))
        }
        UserCommand::Grants(store) => store.open(|store| {
            for grant in store.table_grants()? {
                let on = grant.table.map_or("schema public".into(), |name| format!("table {name}"));
                let (user, what) = (printable(&grant.user), grant.privileges.join(", "));
                writeln!(io::stdout(), "{user}\t{}\t{what}", printable(&on))?;
            }
            Ok(())
        }),
        UserCommand::List(store) => store.open(|store| {
            let out = &mut io::stdout().lock();
            Ok(store.users()?.iter().try_for_each(|name| writeln!(out, "{}", printable(name)))?)
        }),
    }
}

/// The password is asked for first, so that no store waits on a prompt.
fn give_password(
    Account { user: User { store, name }, generate }: Account,
    give: fn(&mut Store, &str, &str) -> oubliette::Result<()>,
) -> Result<()> {
    let chosen = if generate { None } else { password::new(&name)? };
    let is_generated = chosen.is_none();
    let password = chosen.map_or_else(|| generate_password().map(Into::into), Ok)?;
    store.open(|store| {
        give(store, &name, &password)?;
        if is_generated {
            tell(format_args!("The password of {}, which is shown only now:", printable(&name)));
            writeln!(io::stdout(), "{}", *password).map_err(|error| {
                Failure::Local(format!("cannot show the password: {error}; run `user passwd`"))
            })?;
        }
        Ok(())
    })
}
