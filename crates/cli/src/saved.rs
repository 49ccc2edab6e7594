//! Saved connections, with which `@NAME` stands for a store and its options.

use std::ffi::OsString;
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};

use clap::parser::ValueSource::CommandLine;
use clap::{ArgMatches, Args, CommandFactory, Subcommand};
use oubliette::internal::connection_file;

use crate::arguments::Arguments;
use crate::connection::{Connection, Settings};
use crate::failure::{Failure, Result};
use crate::output::printable;

#[derive(Subcommand)]
pub enum Command {
    /// Save a store and its options, for which @NAME then stands; no password is saved
    #[command(after_help = "Example:\n  oubliette connection add work clinic --user alice")]
    Add {
        /// Letters, digits, - and _
        name: String,
        #[command(flatten)]
        store: Box<Connection>,
    },
    /// Print each saved name, and what it stands for
    #[command(after_help = "Example:\n  oubliette connection list")]
    List,
    /// Forget a saved name
    #[command(after_help = "Example:\n  oubliette connection remove work")]
    Remove {
        /// The name
        name: String,
    },
}

/// The command line, with any `@NAME` in the place of its store replaced. An option that is given
/// overrides the saved one.
pub fn expand(mut words: Vec<OsString>) -> Result<ArgMatches> {
    let matches = Arguments::command().get_matches_from(&words);
    let given = innermost(&matches);
    let store = given.try_get_one::<PathBuf>("store").ok().flatten().and_then(|it| it.to_str());
    let Some(name) = store.and_then(|store| store.strip_prefix('@')) else { return Ok(matches) };
    let is_given = |word: &String| {
        let option = word.strip_prefix("--").and_then(|it| it.split('=').next());
        let id = option.unwrap_or_default().replace('-', "_");
        given.try_contains_id(&id).is_ok() && given.value_source(&id) == Some(CommandLine)
    };
    let mut saved = read(name)?.into_iter().filter(|word| !is_given(word)).map(OsString::from);
    // An option's value or an earlier argument may be the same word.
    let is_store = |at: &usize| {
        let mut probe = words.clone();
        probe[*at] = "@".into();
        let probe = Arguments::command().try_get_matches_from(probe);
        probe.is_ok_and(|it| innermost(&it).get_one("store") == Some(&PathBuf::from("@")))
    };
    let at = (1..words.len()).filter(|at| words[*at].to_str() == store).find(is_store);
    let (Some(at), Some(location)) = (at, saved.next()) else { return Err(damaged(name)) };
    words[at] = location;
    let end = words.iter().position(|word| word == "--").unwrap_or(words.len());
    words.splice(end..end, saved);
    Ok(Arguments::command().get_matches_from(words))
}

pub fn run(command: Command, matches: &ArgMatches) -> Result<()> {
    match command {
        Command::Add { name, store } => {
            let is_url = store.store.to_string_lossy().contains("://");
            let mut words =
                vec![if is_url { text(&store.store)? } else { absolute(&store.store)? }];
            words.extend(options(innermost(matches))?);
            file(&name, Some(&serde_json::Value::from(words).to_string())).map(drop)
        }
        Command::Remove { name } => {
            if let Err(unknown @ Failure::Usage(_)) = read(&name) {
                return Err(unknown);
            }
            let file = file(&name, None)?;
            std::fs::remove_file(&file).map_err(|error| Failure::file(&file, error))
        }
        Command::List => {
            let entries = connection_file("", None)?.read_dir().into_iter().flatten().flatten();
            let mut names = Vec::from_iter(entries.flat_map(|it| it.file_name().into_string()));
            names.sort();
            names.iter().filter(|name| is_name(name)).try_for_each(|name| {
                Ok(writeln!(io::stdout(), "{name}\t{}", printable(&read(name)?.join(" ")))?)
            })
        }
    }
}

/// The store's options on this command line, each as one word.
fn options(given: &ArgMatches) -> Result<Vec<String>> {
    let (all, mut words) = (Settings::augment_args(clap::Command::new("")), Vec::new());
    for option in all.get_arguments() {
        let (id, long) = (option.get_id().as_str(), option.get_long().unwrap_or_default());
        if given.value_source(id) != Some(CommandLine) {
            continue;
        } else if !option.get_action().takes_values() {
            words.push(format!("--{long}"));
            continue;
        }
        let is_file =
            option.get_value_names().is_some_and(|names| names == ["FILE"] || names == ["DIR"]);
        for value in given.get_raw(id).into_iter().flatten().map(Path::new) {
            words
                .push(format!("--{long}={}", if is_file { absolute(value) } else { text(value) }?));
        }
    }
    Ok(words)
}

fn innermost(matches: &ArgMatches) -> &ArgMatches {
    matches.subcommand().map_or(matches, |(_, inner)| innermost(inner))
}

fn absolute(path: &Path) -> Result<String> {
    text(&std::path::absolute(path).map_err(|error| Failure::file(path, error))?)
}

fn text(path: &Path) -> Result<String> {
    path.to_str().map(String::from).ok_or_else(|| Failure::file(path, "only UTF-8 can be saved"))
}

fn is_name(name: &str) -> bool {
    (1..=64).contains(&name.len()) && name.chars().all(|c| c.is_alphanumeric() || "-_".contains(c))
}

fn file(name: &str, text: Option<&str>) -> Result<PathBuf> {
    if !is_name(name) {
        return Err(Failure::Usage(format!(
            "{name:?} is no name for a connection: use letters, digits, - and _, \
             and ./ before a directory that starts with @"
        )));
    }
    Ok(connection_file(name, text)?)
}

fn read(name: &str) -> Result<Vec<String>> {
    let file = file(name, None)?;
    match std::fs::read(&file) {
        Ok(bytes) => serde_json::from_slice(&bytes).map_err(|_| damaged(name)),
        Err(error) if error.kind() == ErrorKind::NotFound => Err(Failure::Usage(format!(
            "there is no saved connection {name:?}; see `oubliette connection list`, \
             and write ./@{name} for a directory of that name"
        ))),
        Err(error) => Err(Failure::file(&file, error)),
    }
}

fn damaged(name: &str) -> Failure {
    Failure::Local(format!("the saved connection {name:?} is damaged; add it again"))
}
