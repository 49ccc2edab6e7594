//! The `user` commands.

use std::io::{self, Write};

use clap::{Args, Subcommand};
use oubliette::{Store, generate_password};

use crate::connection::Connection;
use crate::failure::{Failure, Result, tell};
use crate::output::printable;
use crate::password;

#[derive(Subcommand)]
pub enum Command {
    /// Add a user; the password comes from $OUBLIETTE_NEW_PASSWORD or a prompt
    #[command(after_help = "Example:\n  oubliette user add clinic alice")]
    Add(Account),
    /// Remove a user, and sign them out
    #[command(after_help = "Example:\n  oubliette user remove clinic alice")]
    Remove(User),
    /// Change a user's password, or with --user your own, to $OUBLIETTE_NEW_PASSWORD or at a prompt
    #[command(after_help = "Example:\n  oubliette user passwd clinic alice")]
    Passwd(Account),
    /// Print the users' names, one a line
    #[command(after_help = "Example:\n  oubliette user list clinic")]
    List(Connection),
    /// Print who may do what with the tables: a user, a table and the privileges on each line
    #[command(after_help = "Example:\n  oubliette user grants clinic")]
    Grants(Connection),
}

#[derive(Args)]
#[group(skip)]
pub struct User {
    #[command(flatten)]
    store: Connection,
    /// The user's name
    #[arg(value_name = "USER")]
    name: String,
}

#[derive(Args)]
pub struct Account {
    #[command(flatten)]
    user: User,
    /// Make a random password and print it; one that you choose needs 12 characters or more
    #[arg(long)]
    generate: bool,
}

pub fn run(command: Command) -> Result<()> {
    match command {
        Command::Add(account) => give_password(account, Store::add_user),
        Command::Passwd(account) => give_password(account, Store::set_password),
        Command::Remove(User { store, name }) => store.open(|store| Ok(store.remove_user(&name)?)),
        Command::Grants(store) => store.open(|store| {
            for grant in store.table_grants()? {
                let on = grant.table.map_or("schema public".into(), |name| format!("table {name}"));
                let (user, what) = (printable(&grant.user), grant.privileges.join(", "));
                writeln!(io::stdout(), "{user}\t{}\t{what}", printable(&on))?;
            }
            Ok(())
        }),
        Command::List(store) => store.open(|store| {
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
