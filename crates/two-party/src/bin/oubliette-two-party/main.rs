//! The `oubliette-two-party` command.

mod arguments;

use std::io::{self, Write};
use std::net::{TcpListener, TcpStream, ToSocketAddrs};
use std::process::ExitCode;
use std::thread;
use std::time::{Duration, Instant};

use clap::Parser;
use oubliette_two_party::applications::{
    ScryptParameters, check_graph, distances, scrypt, search, stable_matching,
};
use oubliette_two_party::{
    Circuit, Error, Linear, Party, Result, Role, Scheme, SquareRoot, cost, files,
};

use arguments::{Arguments, Command, SchemeName};

/// How long the other party has to start listening, for parties that are started together.
const GRACE: Duration = Duration::from_secs(5);

fn main() -> ExitCode {
    let command = Arguments::parse().command;
    let lines = match command.connection().scheme {
        SchemeName::SquareRoot => compute::<SquareRoot>(&command),
        SchemeName::Linear => compute::<Linear>(&command),
        SchemeName::Circuit => compute::<Circuit>(&command),
    };
    let Err(error) = lines.and_then(|lines| print(&lines)) else { return ExitCode::SUCCESS };
    eprintln!("error: {error}");
    let (status, help) = match error {
        Error::Disconnected => (1, "the other party's own message may say why"),
        Error::Stalled(_) => (1, "if it is only slow, raise --timeout"),
        Error::Foreign => (1, "check the address"),
        Error::Mismatch { .. } => (1, "give both parties the same subcommand and options"),
        Error::Tampered | Error::Diverged => (3, "no answer was given; run both parties again"),
        Error::WrongSecret => (4, "give both parties --secret-file, with copies of one file"),
        _ => return ExitCode::FAILURE,
    };
    eprintln!("help: {help}");
    ExitCode::from(status)
}

/// Reads this party's input before it meets the other, and gives the lines to print.
fn compute<S: Scheme>(command: &Command) -> Result<Vec<String>> {
    let or_none = |number: Option<u32>| number.map_or("none".to_owned(), |it| it.to_string());
    match command {
        Command::Search { connection, input } => {
            let (table, keys) = match (connection.role(), &input[..]) {
                (Role::Garbler, [file]) => (Some(files::table(file.as_ref())?), None),
                (Role::Garbler, _) => command.refuse("search --listen takes one FILE"),
                (Role::Evaluator, keys) => {
                    let keys = keys.iter().map(|key| files::number(&key.to_string_lossy()));
                    let keys = keys.collect::<Result<Vec<_>, _>>();
                    (None, Some(keys.unwrap_or_else(|fault| command.refuse(fault))))
                }
            };
            let program = || search::<S, u32>(table.as_deref(), keys.as_deref());
            Ok(run(command, program)?.into_iter().map(or_none).collect())
        }
        Command::Distances { connection, vertices, source, file } => {
            check_graph(*vertices, *source, &[]).unwrap_or_else(|fault| command.refuse(fault));
            let edges = files::edges(file, *vertices)?;
            check_graph(*vertices, *source, &edges)?;
            let (garblers, evaluators) = connection.place(&edges[..]);
            let program = || distances::<S>(*vertices, *source, garblers, evaluators);
            Ok(run(command, program)?.into_iter().map(or_none).collect())
        }
        Command::Match { connection, file } => {
            let lists = files::rankings(file)?;
            let (proposers, reviewers) = connection.place(&lists[..]);
            let matching = run(command, || stable_matching::<S>(proposers, reviewers))?;
            Ok((0..).zip(matching).map(|(at, reviewer)| format!("{at},{reviewer}")).collect())
        }
        Command::Scrypt { connection, n, r, p, length, file } => {
            let parameters = ScryptParameters { n: *n, r: *r, p: *p, key_len: *length };
            parameters.check::<S>(None).unwrap_or_else(|fault| command.refuse(fault));
            let line = files::salt_or_password(file)?;
            let (salt, password) = connection.place(&line[..]);
            parameters.check::<S>(salt)?;
            let key = run(command, || scrypt::<S>(parameters, salt, password))?;
            Ok(Vec::from_iter(password.map(|_| hex::encode(key))))
        }
    }
}

fn run<R>(command: &Command, program: impl FnOnce() -> Result<R>) -> Result<R> {
    let connection = command.connection();
    let timeout = Duration::from_secs(connection.timeout);
    let mut party = Party::new(connection.role()).timeout(timeout);
    if let Some(path) = &connection.secret_file {
        party = party.secret(&files::line(path)?)?;
    }
    let address = connection.address();
    let (verb, stream) = match connection.role() {
        Role::Garbler => ("listen on", accept(address)),
        Role::Evaluator => ("connect to", connect(address, timeout)),
    };
    let stream = stream.map_err(|it| Error::System(format!("cannot {verb} {address}: {it}")))?;
    let (value, cost) = party.run(stream, command.name(), || Ok((program()?, cost())))?;
    if connection.stats {
        eprintln!("{} AND gates, {} switches, {} bytes", cost.and_gates, cost.switches, cost.bytes);
    }
    Ok(value)
}

fn accept(address: &str) -> io::Result<TcpStream> {
    let listener = TcpListener::bind(address)?;
    eprintln!("listening on {}", listener.local_addr()?);
    Ok(listener.accept()?.0)
}

fn connect(address: &str, timeout: Duration) -> io::Result<TcpStream> {
    let (start, addresses) = (Instant::now(), Vec::from_iter(address.to_socket_addrs()?));
    let next =
        |so_far: io::Result<_>, to| so_far.or_else(|_| TcpStream::connect_timeout(to, timeout));
    loop {
        let outcome = addresses.iter().fold(Err(io::ErrorKind::AddrNotAvailable.into()), next);
        let refused =
            outcome.as_ref().is_err_and(|it| it.kind() == io::ErrorKind::ConnectionRefused);
        if !refused || start.elapsed() >= GRACE.min(timeout) {
            return outcome;
        }
        thread::sleep(GRACE / 100);
    }
}

fn print(lines: &[String]) -> Result<()> {
    let mut output = io::stdout().lock();
    match lines.iter().try_for_each(|line| writeln!(output, "{line}")) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
            Err(Error::System(format!("cannot print the answer: {error}")))
        }
        _ => Ok(()),
    }
}
