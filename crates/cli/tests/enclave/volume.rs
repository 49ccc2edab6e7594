use std::thread;
use std::time::Duration;

use oubliette::{Options, Store};
use oubliette_client_testkit::crowd;
use oubliette_client_testkit::desk::Desk;

use crate::host::{Host, SIMULATED, image, measurement};

const CLIENTS: usize = 256;

#[test]
#[ignore = "needs the enclave's image"]
fn a_full_house_is_linearizable_loses_nothing_to_a_kill_and_starves_nobody() {
    let desk = Desk::new();
    let host = Host::init(&desk);
    let mut owner = host.open(&desk).unwrap();
    crowd::prepare(&mut owner);
    let (store, code) = (owner.fingerprint(), measurement(&image()).parse().unwrap());

    let join = |client: usize| {
        let options =
            Options::new().home(desk.path(&format!("home {client}"))).allow_simulated(true);
        let user = crowd::USERS[client % crowd::USERS.len()];
        options
            .enclave(code)
            .fingerprint(store)
            .user(user, crowd::PASSWORD)
            .open(&host.url)
            .unwrap()
    };
    let mut clients: Vec<Store> = thread::scope(|scope| {
        let quarter =
            |first| scope.spawn(move || (first..CLIENTS).step_by(4).map(join).collect::<Vec<_>>());
        [0, 1, 2, 3].map(quarter).into_iter().flat_map(|thread| thread.join().unwrap()).collect()
    });

    assert_eq!(owner.volumes().unwrap().len(), 1, "the owner has a seat beside all the clients");
    drop(owner);

    let mut restarted = None;
    let kill = || restarted = Some(host.restart(&desk, &image(), || ()));
    let histories = crowd::run(&mut clients, Duration::from_secs(5), kill);
    let host = restarted.unwrap();
    crowd::check(histories, &mut host.open(&desk).unwrap());
}

#[test]
#[ignore = "needs the enclave's image"]
fn a_loaded_volume_gets_fresh_positions_with_progress_after_a_restart() {
    let desk = Desk::new();
    let host = Host::init(&desk);
    let data: String = (0..100_000).map(|number| format!("{number:7}\n")).collect();
    desk.write("data", &data);
    let sizes = ["--blocks", "1000000", "--block-size", "64KiB", "--from", "data"];
    desk.ok(&[&["volume", "create", &host.url, "v", SIMULATED][..], &sizes].concat());
    let ran = desk.feed(&["volume", "write", &host.url, "v", "999999", SIMULATED], "last");
    assert_eq!(ran.status, Some(0), "{ran:?}");

    let host = host.restart(&desk, &image(), || ());
    let read = |block| desk.run(&["volume", "read", &host.url, "v", block, SIMULATED]);
    let (first, second) = (read("3"), read("999999"));
    assert!(
        first.out == data[3 << 16..4 << 16] && first.err.contains("fresh positions"),
        "{}",
        first.err
    );
    assert!(second.out.starts_with("last\0") && !second.err.contains("fresh positions"));
}
