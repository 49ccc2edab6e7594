//! How the process ends, and what it may hold.

#![allow(unsafe_code)]

use std::sync::{Arc, OnceLock};
use std::{io, mem, process, ptr, thread};

use oubliette_device::remote::Server;
use oubliette_monitor::log;

/// Has SIGTERM, SIGINT and SIGHUP close the store of the server that is put here, and end the process.
/// Call it before any thread starts.
///
/// The enclave is not told: it answers only after a commit, and must survive a crash anyway.
pub fn stop_on_request() -> io::Result<&'static OnceLock<Arc<Server>>> {
    static SERVER: OnceLock<Arc<Server>> = OnceLock::new();
    // SAFETY: the set is plain data, and neither blocking nor ignoring a signal runs any code.
    let requests = unsafe {
        // A limit on the size of files should act as a full disk does.
        libc::signal(libc::SIGXFSZ, libc::SIG_IGN);
        let mut requests = mem::zeroed();
        libc::sigemptyset(&mut requests);
        libc::sigaddset(&mut requests, libc::SIGTERM);
        libc::sigaddset(&mut requests, libc::SIGINT);
        // Under `nohup` a hang-up is ignored, and stays so.
        if libc::signal(libc::SIGHUP, libc::SIG_IGN) != libc::SIG_IGN {
            libc::signal(libc::SIGHUP, libc::SIG_DFL);
            libc::sigaddset(&mut requests, libc::SIGHUP);
        }
        libc::pthread_sigmask(libc::SIG_BLOCK, &requests, ptr::null_mut());
        requests
    };
    let wait = move || {
        // SAFETY: both pointers are to live values.
        while unsafe { libc::sigwait(&requests, &mut 0) } != 0 {}
        SERVER.get().inspect(|server| server.stop());
        process::exit(0);
    };
    thread::Builder::new().name("signals".into()).spawn(wait).map(|_| &SERVER)
}

/// Has a panic end the process. Fortanix's runner panics at a fault on entering the enclave, and
/// would go on without that thread, which may hold the store.
pub fn exit_on_panic() {
    std::panic::set_hook(Box::new(|panic| {
        log("error", panic);
        process::exit(1);
    }));
}

/// Lifts the limit on descriptors as far as it goes. A handshake takes three for a moment.
pub fn allow_all_descriptors() {
    let mut limit = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
    // SAFETY: both pointers are to a live value.
    unsafe {
        if libc::getrlimit(libc::RLIMIT_NOFILE, &mut limit) == 0 {
            limit.rlim_cur = limit.rlim_max;
            libc::setrlimit(libc::RLIMIT_NOFILE, &limit);
        }
    }
}
