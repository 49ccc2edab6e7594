#![allow(unsafe_code)]

use std::sync::Arc;
use std::{io, mem, process, ptr, thread};

use oubliette_device::remote::Server;

use super::log;

/// Has SIGTERM and SIGINT close the store and end the process. Call it before any thread starts.
///
/// The enclave is not told: it answers only after a commit, and must survive a crash anyway.
pub fn stop_on_request(server: Arc<Server>) -> io::Result<()> {
    // SAFETY: the set is plain data, and neither blocking nor ignoring a signal runs any code.
    let requests = unsafe {
        // A limit on the size of files should act as a full disk does.
        libc::signal(libc::SIGXFSZ, libc::SIG_IGN);
        let mut requests = mem::zeroed();
        libc::sigemptyset(&mut requests);
        libc::sigaddset(&mut requests, libc::SIGTERM);
        libc::sigaddset(&mut requests, libc::SIGINT);
        libc::pthread_sigmask(libc::SIG_BLOCK, &requests, ptr::null_mut());
        requests
    };
    let wait = move || {
        // SAFETY: both pointers are to live values.
        while unsafe { libc::sigwait(&requests, &mut 0) } != 0 {}
        if let Err(error) = server.stop() {
            log(format_args!("error: cannot sync the store: {error}"));
            process::exit(1);
        }
        process::exit(0);
    };
    thread::Builder::new().name("signals".into()).spawn(wait).map(drop)
}
