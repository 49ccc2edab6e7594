//! Passwords, from the environment or the terminal.

use std::env::{self, VarError};
use std::io::{self, IsTerminal};

use zeroize::Zeroizing;

use crate::failure::{Failure, Result};
use crate::output::printable;

type Password = Zeroizing<String>;

/// The password that `user` signs in with.
pub fn current(user: &str) -> Result<Password> {
    given_or("OUBLIETTE_PASSWORD", || ask(&format!("Password for {}: ", printable(user))))
}

/// The password that `user` is to get, or `None` if one is to be generated.
pub fn new(user: &str) -> Result<Option<Password>> {
    given_or("OUBLIETTE_NEW_PASSWORD", || {
        let offer = "12 characters or more, or Enter to generate one";
        let password = ask(&format!("New password for {} ({offer}): ", printable(user)))?;
        if password.is_empty() {
            return Ok(None);
        }
        if ask("Once more: ")? != password {
            return Err(Failure::Local("the two passwords differ; nothing was changed".into()));
        }
        Ok(Some(password))
    })
}

fn given_or<T: From<Password>>(variable: &str, prompt: impl FnOnce() -> Result<T>) -> Result<T> {
    match env::var(variable) {
        Ok(password) => Ok(Password::new(password).into()),
        Err(VarError::NotUnicode(_)) => Err(Failure::Usage(format!("{variable} is not UTF-8"))),
        Err(VarError::NotPresent) if io::stdin().is_terminal() || io::stderr().is_terminal() => {
            prompt()
        }
        Err(VarError::NotPresent) => Err(Failure::Usage(format!(
            "there is no terminal to ask for a password; set {variable}"
        ))),
    }
}

fn ask(prompt: &str) -> Result<Password> {
    rpassword::prompt_password(prompt)
        .map(Password::new)
        .map_err(|error| Failure::Local(format!("cannot read a password: {error}")))
}
