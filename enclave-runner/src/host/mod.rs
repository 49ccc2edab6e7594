//! The runner's commands.

mod aesm;
mod arguments;
mod directory;
mod doorway;
mod entry;
mod launch;
mod router;
mod sharing;
mod signals;
mod signing;
mod simulator;

use std::io::{self, Write};
use std::net::TcpListener;
use std::process::ExitCode;
use std::sync::Arc;

use anyhow::{Context, Result};
use clap::Parser;
use enclave_runner::stream_router::OsStreamRouter;
use oubliette_device::remote::{Server, Sharing};

use aesm::Quoting;
use arguments::{Arguments, Command, Launch, Serve};
use directory::Directory;
use launch::Loader;
use router::Router;
use sharing::SharedMemory;

pub fn main() -> ExitCode {
    let arguments = Arguments::parse();
    let outcome = match (arguments.command, arguments.image, arguments.serve) {
        (Some(Command::Storage(serve)), ..) => storage(&serve),
        (Some(Command::Exec { launch, image, arguments }), ..) => Loader::new(&launch, &image)
            .and_then(|loader| loader.run(OsStreamRouter::new(), &arguments)),
        (None, Some(image), Some(serve)) => run(&arguments.launch, &image, &serve),
        _ => unreachable!("clap insists on a command, or else an image and a directory"),
    };
    match outcome {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            log(format_args!("error: {error:#}"));
            ExitCode::FAILURE
        }
    }
}

/// Runs the enclave with its storage in this process. The enclave says when it is listening.
fn run(launch: &Launch, image: &std::path::Path, serve: &Serve) -> Result<()> {
    let loader = Loader::new(launch, image)?;
    let listener = bind(serve)?;
    let (directory, device) = open(serve, launch.simulate)?;
    let sharing: Box<dyn Sharing> = Box::new(SharedMemory::new(&directory.store())?);
    let server = Arc::new(Server::new(device, Box::new(directory), Some(sharing)));
    signals::stop_on_request(server.clone())?;
    if launch.simulate {
        log("warning: the enclave is simulated, and protects nothing from this machine");
    }
    let cores = launch::cores().to_string();
    let arguments = ["--listen", &serve.listen, "--storage", router::STORAGE, "--cores", &cores];
    loader.run(Box::new(Router::new(listener, server)), &arguments.map(String::from))
}

/// Serves storage over TCP to an enclave in another process.
fn storage(serve: &Serve) -> Result<()> {
    let listener = bind(serve)?;
    let (directory, device) = open(serve, false)?;
    let server = Arc::new(Server::new(device, Box::new(directory), None));
    signals::stop_on_request(server.clone())?;
    let address = listener.local_addr()?;
    if !address.ip().is_loopback() {
        log("warning: whoever can reach this port can destroy the store");
    }
    log(format_args!("listening on {address}"));
    server.listen(&listener)
}

fn bind(serve: &Serve) -> Result<TcpListener> {
    TcpListener::bind(&serve.listen).with_context(|| format!("cannot listen on {}", serve.listen))
}

fn open(serve: &Serve, simulated: bool) -> Result<(Directory, Box<dyn oubliette_device::Device>)> {
    let directory = Directory::new(&serve.directory, Quoting::new(serve.aesm.clone(), simulated));
    let device = directory.open_store();
    let device = device.with_context(|| format!("cannot open {}", directory.store().display()))?;
    Ok((directory, Box::new(device)))
}

/// Unlike `eprintln!`, this writes the line in one piece and outlives whoever was reading.
fn log(line: impl std::fmt::Display) {
    let _ = io::stderr().write_all(format!("{line}\n").as_bytes());
}
