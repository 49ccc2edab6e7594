//! The runner's commands.

mod aesm;
mod arguments;
mod collateral;
mod enclave_log;
mod entry;
mod hang_ups;
mod launch;
mod metrics;
mod process;
mod router;
mod services;
mod sharing;
mod sign_in;
mod signing;
mod simulator;

use std::io::{self, Write};
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr, TcpListener};
use std::path::Path;
use std::process::ExitCode;
use std::sync::Arc;

use anyhow::{Context, Result};
use clap::Parser;
use enclave_runner::stream_router::OsStreamRouter;
use oubliette_device::remote::{Server, Sharing};
use oubliette_monitor::log;

use aesm::Quoting;
use arguments::{Arguments, Command, Launch, Serve};
use launch::Loader;
use router::Router;
use services::HostServices;
use sharing::SharedMemory;

pub fn main() -> ExitCode {
    let arguments = Arguments::parse();
    process::exit_on_panic();
    process::allow_all_descriptors();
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
            tell(format_args!("error: {error:#}"));
            ExitCode::FAILURE
        }
    }
}

/// Runs the enclave with its storage in this process. The enclave says when it is listening.
fn run(launch: &Launch, image: &Path, serve: &Serve) -> Result<()> {
    let loader = Loader::new(launch, image)?;
    let listener = bind(serve)?;
    let server = open(serve, launch.simulate, |file| Ok(Some(Box::new(SharedMemory::new(file)?))))?;
    if launch.simulate {
        log("warning", "the enclave is simulated, and protects nothing from this machine");
    }
    let enclave = reachable(listener.local_addr()?);
    hang_ups::report_to(enclave)?;
    let note = watch(serve, Some(enclave))?;
    let cores = launch::cores().to_string();
    let arguments = ["--listen", &serve.listen, "--storage", router::STORAGE, "--cores", &cores];
    loader.run(Box::new(Router::new(listener, server, note)), &arguments.map(String::from))
}

/// Serves storage over TCP to an enclave in another process.
fn storage(serve: &Serve) -> Result<()> {
    let listener = bind(serve)?;
    let server = open(serve, false, |_| Ok(None))?;
    let address = listener.local_addr()?;
    if !address.ip().is_loopback() {
        log("warning", "whoever can reach this port can destroy the store");
    }
    let note = watch(serve, None)?;
    tell(format_args!("listening on {address}"));
    note.inspect(|note| log("info", note));
    server.listen(&listener)
}

/// Serves any `--metrics`, and gives a line that says where.
fn watch(serve: &Serve, enclave: Option<SocketAddr>) -> Result<Option<String>> {
    let Some(address) = &serve.metrics else { return Ok(None) };
    let runner = metrics::Runner { enclave };
    let note = oubliette_monitor::serve(address, runner);
    note.map(Some).with_context(|| format!("cannot listen on {address}"))
}

/// Where this process reaches its own listener.
fn reachable(mut address: SocketAddr) -> SocketAddr {
    if address.ip().is_unspecified() {
        let is_v4 = address.is_ipv4();
        address.set_ip(if is_v4 { Ipv4Addr::LOCALHOST.into() } else { Ipv6Addr::LOCALHOST.into() });
    }
    address
}

fn bind(serve: &Serve) -> Result<TcpListener> {
    TcpListener::bind(&serve.listen).with_context(|| format!("cannot listen on {}", serve.listen))
}

/// The server of the store, which shares the memory that `share` gives for the store's file.
fn open(
    serve: &Serve,
    simulated: bool,
    share: impl FnOnce(Option<&Path>) -> Result<Option<Box<dyn Sharing>>>,
) -> Result<Arc<Server>> {
    // First, since a bucket starts threads, which must leave the signals alone.
    let to_stop = process::stop_on_request()?;
    let (services, device) =
        HostServices::open(serve, Quoting::new(serve.aesm.clone(), simulated))?;
    let sharing = share(services.store().as_deref())?;
    let server = Server::new(metrics::counted(device)?, Box::new(services), sharing);
    Ok(to_stop.get_or_init(|| Arc::new(server)).clone())
}

/// Unlike `eprintln!`, this writes the line in one piece and outlives whoever was reading.
fn tell(line: impl std::fmt::Display) {
    let _ = io::stderr().write_all(format!("{line}\n").as_bytes());
}
