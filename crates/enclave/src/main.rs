//! The enclave's image: serves the store that its platform gives it.

use std::error::Error;
use std::process::ExitCode;

use oubliette_enclave::platform::{Platform, log};
use oubliette_enclave::server::{Limits, Server};

fn main() -> ExitCode {
    let Err(error) = run();
    log(format_args!("error: {error}"));
    ExitCode::FAILURE
}

fn run() -> Result<std::convert::Infallible, Box<dyn Error>> {
    let platform = Platform::from_args()?;
    let server = Server::start(platform.clone(), Limits::default())?;
    server.serve(&platform.listen()?)
}
