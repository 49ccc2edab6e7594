//! Loads Oubliette's enclave and serves its storage. Untrusted: it holds no key and sees no plaintext.

use std::process::ExitCode;

#[cfg(all(target_os = "linux", target_arch = "x86_64", target_env = "gnu"))]
mod host;

fn main() -> ExitCode {
    cfg_select! {
        all(target_os = "linux", target_arch = "x86_64", target_env = "gnu") => { host::main() }
        _ => {
            eprintln!("error: oubliette-runner needs Linux with glibc on x86-64");
            ExitCode::FAILURE
        }
    }
}
