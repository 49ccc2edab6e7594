//! Shares a volume among three users, through a new enclave that runs in simulation.
//!
//! `docs/volumes.md` says how to start one.

use std::error::Error;
use std::process::ExitCode;

use oubliette::Options;
use oubliette_examples::share_a_volume;

fn main() -> ExitCode {
    run()
        .inspect_err(|error| eprintln!("error: {error}"))
        .map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}

fn run() -> Result<(), Box<dyn Error>> {
    let [url, code] = &std::env::args().skip(1).collect::<Vec<_>>()[..] else {
        return Err("usage: shared_volume oubliette://HOST:PORT MRENCLAVE".into());
    };
    // Everyone has a home folder of their own. These, and the store's key, last only for this run.
    let (homes, code) = (tempfile::tempdir()?, code.parse()?);
    let options = |name: &str| {
        Options::new().home(homes.path().join(name)).enclave(code).allow_simulated(true)
    };
    share_a_volume(url, options)?.iter().for_each(|line| println!("{line}"));
    Ok(())
}
