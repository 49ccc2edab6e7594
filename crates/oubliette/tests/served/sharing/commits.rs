//! Writes are small, share their commits, and outlive a failure of storage.

use std::sync::{Arc, Mutex};

use oubliette::HostAccess;
use oubliette::internal::Machine;
use oubliette_device::simulation::SimulatedDevice;
use oubliette_device::{Device, FileDevice};
use oubliette_primitives::Random;

use super::*;

/// The bytes written and the syncs.
type Tally = Arc<Mutex<(u64, u64)>>;

fn tallied(person: &Person) -> (Store, Tally) {
    let tally = Tally::default();
    let counted = tally.clone();
    let options = person.wary().trace(move |access| match access {
        HostAccess::Write { len, .. } => counted.lock().unwrap().0 += len,
        HostAccess::Sync => counted.lock().unwrap().1 += 1,
        _ => {}
    });
    (furnish(options.create(person.path("store")).unwrap()), tally)
}

#[test]
fn an_insert_writes_little_and_is_in_the_index_after_a_crash() {
    let person = Person::new();
    let (mut owner, tally) = tallied(&person);
    *tally.lock().unwrap() = (0, 0);
    for n in 1..=600 {
        run(&mut owner, &format!("INSERT INTO big VALUES (-{n}, {n})"));
    }
    run(&mut owner, "UPDATE big SET v = 9 WHERE n = 5; DELETE FROM big WHERE n = 6");
    let (bytes, syncs) = *tally.lock().unwrap();
    assert!(
        bytes < 600 * (32 << 10) && (602..650).contains(&syncs),
        "{bytes} bytes, {syncs} syncs"
    );
    internal::abandon(owner);

    let mut owner = person.wary().open(person.path("store")).unwrap();
    owner.verify().unwrap();
    internal::abandon(owner);
    let mut owner = person.wary().open(person.path("store")).unwrap();
    assert_eq!(number(&mut owner, "SELECT v FROM big WHERE n = -600"), 600);
    assert_eq!(number(&mut owner, "SELECT SUM(v) FROM big WHERE n IN (5, 6)"), 9);
    assert_eq!(number(&mut owner, "SELECT COUNT(*) FROM big"), ROWS + 599);
}

#[test]
fn writes_that_wait_together_share_commits() {
    let person = Person::new();
    let (mut owner, tally) = tallied(&person);
    let mut users = Vec::from_iter((0..8).map(|_| ada(&owner)));
    users.iter_mut().for_each(|user| run(user, "SELECT 1"));
    // The first makes the table's backlog, which takes a checkpoint.
    run(&mut owner, "INSERT INTO big VALUES (-1, 0)");
    run(&mut owner, "BEGIN ISOLATION LEVEL SERIALIZABLE");
    let insert = |(user, n)| start(user, &format!("INSERT INTO big VALUES (-{n}, 0)"));
    let waiting = Vec::from_iter(users.into_iter().zip(2..).map(insert));
    await_sessions(&mut owner, 8, SessionState::Waiting);
    *tally.lock().unwrap() = (0, 0);
    run(&mut owner, "ROLLBACK");
    waiting.into_iter().for_each(|insert| _ = insert.join().unwrap().1.unwrap());
    assert_eq!(tally.lock().unwrap().1, 1);
}

struct OnDisk(SimulatedDevice);

impl Machine for OnDisk {
    fn random(&self) -> oubliette_protocol::Result<Random> {
        Ok(oubliette::toolkit::system_random()?)
    }

    fn disk(&self, _: FileDevice) -> Box<dyn Device> {
        Box::new(self.0.clone())
    }
}

#[test]
fn a_served_directory_opens_again_after_a_spill_has_filled_its_disk() {
    let (person, disk) = (Person::new(), SimulatedDevice::new(1));
    let options = internal::on_machine(person.wary().memory(1 << 20), OnDisk(disk.clone()));
    let mut owner = furnish(options.create(person.path("store")).unwrap());
    let mut user = ada(&owner);
    run(&mut user, "INSERT INTO big VALUES (-1, 7)");
    let before = disk.snapshot().len() as u64;
    disk.set_capacity(Some(before + (12 << 20)));
    let query = "SELECT a.n, b.n FROM big a CROSS JOIN (SELECT n FROM big LIMIT 400) b ORDER BY 2";
    assert_refused(user.query(query, &[]), ErrorKind::Failed, "the disk is full");
    assert!(disk.snapshot().len() as u64 <= before + (2 << 20));
    assert_eq!(number(&mut user, "SELECT v FROM big WHERE n = -1"), 7);
    run(&mut owner, "INSERT INTO big VALUES (-2, 8)");
}
