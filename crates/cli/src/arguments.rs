use std::path::PathBuf;
use std::sync::LazyLock;

use clap::{Args, Parser, Subcommand, ValueEnum};

use crate::connection::Connection;
use crate::output::Format;
use crate::{
    completions, documents, export, import, proxy, saved, sessions, upkeep, users, volume,
};

static VERSION: LazyLock<String> = LazyLock::new(|| {
    format!("{} ({} path)", env!("CARGO_PKG_VERSION"), oubliette::toolkit::vector_path())
});

const AFTER_HELP: &str = "\
Keys and freshness pins live in $OUBLIETTE_HOME, by default in your configuration folder.

Exit status: 0 done; 1 the request failed; 2 wrong usage; 3 the store or enclave cannot be
trusted; 4 not permitted or wrong password.";

/// Keeps data on an untrusted machine, and answers queries without showing it which data was touched
#[derive(Parser)]
#[command(name = "oubliette", version = VERSION.as_str(), after_help = AFTER_HELP)]
pub struct Arguments {
    #[command(subcommand)]
    pub command: Command,
}

#[derive(Subcommand)]
pub enum Command {
    /// Make sample data, query it, and show what the host saw
    #[command(after_help = "Example:\n  oubliette demo")]
    Demo,
    /// Create an empty store and its key
    #[command(after_help = "Example:\n  oubliette init clinic")]
    Init(Connection),
    /// Show a store's objects, sizes and protection
    #[command(after_help = "Example:\n  oubliette status clinic")]
    Status {
        #[command(flatten)]
        store: Connection,
        /// How to print it
        #[arg(long, value_enum, default_value_t = StatusFormat::Text)]
        format: StatusFormat,
    },
    #[command(flatten)]
    Import(import::Command),
    #[command(flatten)]
    Export(export::Command),
    /// Run SQL statements, or open a shell
    #[command(after_help = "Example:\n  oubliette sql clinic \"SELECT COUNT(*) FROM visits\"")]
    Sql {
        #[command(flatten)]
        store: Connection,
        #[command(flatten)]
        sql: Sql,
    },
    /// Add, fetch, search and share documents
    #[command(subcommand, after_help = "Example:\n  oubliette docs search clinic asthma")]
    Docs(documents::Command),
    /// Create, read, write and share volumes of blocks
    #[command(subcommand, after_help = "Example:\n  oubliette volume read clinic scans 7")]
    Volume(volume::Command),
    /// Add, remove and list a store's users, as its owner
    #[command(subcommand, after_help = "Example:\n  oubliette user add clinic alice")]
    User(users::Command),
    /// List a store's sessions and end one, as its owner
    #[command(subcommand, after_help = "Example:\n  oubliette session list clinic")]
    Session(sessions::Command),
    /// Save a store and its options under a name
    #[command(subcommand, after_help = "Example:\n  oubliette connection add work clinic")]
    Connection(saved::Command),
    #[command(flatten)]
    Proxy(proxy::Command),
    #[command(flatten)]
    Upkeep(upkeep::Command),
    /// Hand the store's key to a new or moved enclave, and pin that enclave
    #[command(
        after_help = "Example:\n  oubliette unlock oubliette://db.example:7700 --enclave HASH"
    )]
    Unlock {
        #[command(flatten)]
        store: Connection,
        /// Go on although the store is still served at its last address, and give up that copy
        #[arg(long)]
        replace: bool,
    },
    #[command(flatten)]
    Completions(completions::Command),
}

#[derive(Clone, Copy, ValueEnum)]
pub enum StatusFormat {
    /// For people
    #[value(alias = "table")]
    Text,
    /// One object, on one line
    Json,
}

#[derive(Args)]
#[group(skip)]
pub struct Sql {
    /// Statements, separated by semicolons [default: standard input, or a shell on a terminal]
    pub sql: Option<String>,
    /// Read the statements from this file
    #[arg(long, conflicts_with = "sql")]
    pub file: Option<PathBuf>,
    /// How to print results
    #[arg(long, value_enum, default_value_t = Format::Table)]
    pub format: Format,
    /// In CSV, write every text exactly, even one that a spreadsheet would run as a formula
    #[arg(long)]
    pub raw: bool,
    /// Hide how many rows each result has, by padding it to this many; more is an error
    #[arg(long, value_name = "ROWS")]
    pub pad: Option<u64>,
    /// Print each statement's time on standard error
    #[arg(long)]
    pub timing: bool,
}

#[cfg(test)]
mod tests {
    use clap::CommandFactory;

    use super::Arguments;

    /// The arguments that a shell would pass to the `oubliette` commands in `line`.
    fn commands(line: &str) -> Vec<Vec<String>> {
        let (mut words, mut quote) = (vec![String::new()], None);
        for c in line.trim().chars() {
            match (c, quote) {
                ('"' | '\'', None) => quote = Some(c),
                _ if quote == Some(c) => quote = None,
                (' ', None) => words.push(String::new()),
                _ => words.last_mut().unwrap().push(c),
            }
        }
        words.retain(|word| !word.is_empty());
        words.iter_mut().filter(|word| *word == "HASH").for_each(|word| *word = "ab".repeat(32));
        let pieces = words.split(|word| ["|", "<", ">", "&&", "#"].contains(&word.as_str()));
        let from_program = |piece: &[String]| {
            Some(piece[piece.iter().position(|word| word == "oubliette")?..].to_vec())
        };
        pieces.filter_map(from_program).collect()
    }

    /// What is wrong with the examples in the help of the command at `path`, and of those under it.
    fn faults(command: &clap::Command, path: &[&str]) -> Vec<String> {
        let path = [path, &[command.get_name()]].concat();
        let mut found: Vec<_> =
            command.get_subcommands().flat_map(|it| faults(it, &path)).collect();
        let help = command.clone().render_long_help().to_string();
        let examples = help.split_once("Example").map_or("", |(_, examples)| examples);
        let examples: Vec<_> = examples.lines().flat_map(commands).collect();
        if !examples.iter().any(|example| example.iter().take(path.len()).eq(&path)) {
            found.push(format!("`{}` has no example", path.join(" ")));
        }
        let parse = |example| Arguments::command().try_get_matches_from(example).err();
        found.extend(examples.iter().filter_map(parse).map(|error| error.to_string()));
        found
    }

    #[test]
    fn every_command_has_an_example_that_parses() {
        let all = Arguments::command();
        let found: Vec<_> =
            all.get_subcommands().flat_map(|it| faults(it, &["oubliette"])).collect();
        assert_eq!(found, [""; 0]);
    }

    #[test]
    fn a_missing_or_wrong_example_is_caught() {
        let init = clap::Command::new("init");
        assert_eq!(faults(&init, &["oubliette"]), ["`oubliette init` has no example"]);
        let wrong = init.after_help("Example:\n  oubliette init clinic --fast");
        assert!(faults(&wrong, &["oubliette"])[0].contains("--fast"));
    }
}
