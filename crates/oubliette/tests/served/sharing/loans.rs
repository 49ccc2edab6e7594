//! Queries pass the renewal of another table's index after a crash, and work on documents.

use super::*;

/// The most queries that ran wholly while `work` was under way, with its session counted as running.
fn passing(owner: &mut Store, work: impl FnOnce() + Send) -> usize {
    let is_running = |owner: &mut Store| {
        owner.sessions().unwrap().iter().any(|session| session.state == SessionState::Running)
    };
    thread::scope(|scope| {
        let (working, mut in_a_row, mut most) = (scope.spawn(work), 0, 0);
        while !working.is_finished() {
            assert_eq!(number(owner, "SELECT COUNT(*) FROM small"), 0);
            in_a_row = if is_running(owner) { in_a_row + 1 } else { 0 };
            most = most.max(in_a_row);
        }
        most
    })
}

#[test]
fn queries_pass_the_first_use_of_an_index_after_a_crash() {
    let person = Person::new();
    let mut owner = furnish(person.wary().create(person.path("store")).unwrap());
    run(
        &mut owner,
        "INSERT INTO big SELECT a.n + 14000 * (1 + b.n), 0 FROM big a, big b WHERE b.n < 9",
    );
    // The first leaves a tree whose positions were shown, and the second leaves none.
    for statement in ["SELECT v FROM big WHERE n = 7", "UPDATE big SET v = 3 WHERE n = 7"] {
        run(&mut owner, "INSERT INTO small VALUES (1); DELETE FROM small");
        run(&mut owner, statement);
        internal::abandon(owner);
        owner = person.wary().open(person.path("store")).unwrap();
        let (mut user, wanted) = (ada(&owner), if statement.contains('3') { 3 } else { 0 });
        let look_up = || assert_eq!(number(&mut user, "SELECT v FROM big WHERE n = 7"), wanted);
        assert!(passing(&mut owner, look_up) > 5);
    }
}

#[test]
fn queries_pass_work_on_documents_and_writes_wait_for_it() {
    everywhere(|owner| {
        owner.documents().add("first", &b"a word"[..]).unwrap();
        owner.documents().grant_folder("ada", oubliette::Permission::Write, "/").unwrap();
        let (mut user, mut writer) = (ada(owner), ada(owner));
        let text = String::from_iter((0..100_000).map(|n| format!("w{n} ")));
        assert!(passing(owner, || user.documents().add("long", text.as_bytes()).unwrap()) > 5);
        thread::scope(|scope| {
            let adding = scope.spawn(|| user.documents().add("longer", text.as_bytes()).map(drop));
            while !adding.is_finished() {
                run(&mut writer, "INSERT INTO small VALUES (1)");
            }
            adding.join().unwrap().unwrap();
        });
        owner.verify().unwrap();
        assert_eq!(owner.documents().search("w777").unwrap().len(), 2);
    });
}
