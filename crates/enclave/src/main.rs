//! The enclave's image: serves the store that its platform gives it.

use std::alloc::System;
use std::error::Error;
use std::process::ExitCode;

use oubliette_enclave::platform::{Platform, hush_panics, log};
use oubliette_enclave::server::{Limits, Server};
use zeroizing_alloc::ZeroAlloc;

/// Wipes all that is freed or outgrown, and so covers the copies that decoders, collections and
/// other crates make of a secret.
#[global_allocator]
static ALLOCATOR: ZeroAlloc<System> = ZeroAlloc(System);

fn main() -> ExitCode {
    hush_panics();
    let Err(error) = run();
    log(format_args!("error: {error}"));
    ExitCode::FAILURE
}

fn run() -> Result<std::convert::Infallible, Box<dyn Error>> {
    let platform = Platform::from_args()?;
    let server = Server::start(platform.clone(), Limits::default())?;
    server.serve(&platform.listen()?)
}
