//! The `completions` command.

use std::io::{self, Write};

use clap::{CommandFactory, Subcommand};
use clap_complete::Shell;

use crate::arguments::Arguments;
use crate::failure::Result;

#[derive(Subcommand)]
pub enum Command {
    /// Print a script that lets a shell complete commands and options
    #[command(
        after_help = "Example:\n  oubliette completions bash > ~/.local/share/bash-completion/completions/oubliette"
    )]
    Completions {
        /// The shell
        shell: Shell,
    },
}

pub fn run(Command::Completions { shell }: Command) -> Result<()> {
    // The generator panics where it cannot write, as on a closed pipe.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Arguments::command(), "oubliette", &mut script);
    Ok(io::stdout().write_all(&script)?)
}

#[cfg(test)]
mod tests {
    use clap::CommandFactory;

    use crate::arguments::Arguments;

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
