use oubliette_client_testkit::desk::{Desk, Ran};

fn with_password(desk: &Desk, arguments: &[&str], password: &str) -> Ran {
    let mut command = desk.command(arguments);
    command.env("OUBLIETTE_PASSWORD", password).env("OUBLIETTE_NEW_PASSWORD", password);
    command.output().unwrap().into()
}

fn signs_in(desk: &Desk, password: &str) -> bool {
    with_password(desk, &["sql", "store", "SELECT 1", "--user", "ada"], password).status == Some(0)
}

#[test]
fn a_new_password_needs_twelve_characters() {
    let desk = Desk::new();
    for (verb, enough) in [("add", "123456789012".into()), ("passwd", "é".repeat(12))] {
        let arguments = ["user", verb, "store", "ada"];
        for short in ["", "1", "12345678901", &"é".repeat(11)] {
            let ran = with_password(&desk, &arguments, short);
            assert!(ran.status == Some(1) && ran.err.contains("--generate"), "{ran:?}");
            assert!(!signs_in(&desk, short));
        }
        assert_eq!(with_password(&desk, &arguments, &enough).out, "");
        assert!(signs_in(&desk, &enough));
    }
}

#[test]
fn a_generated_password_is_printed_once_it_works() {
    let desk = Desk::new();
    let first = desk.ok(&["user", "add", "store", "ada", "--generate"]);
    assert!(first.trim().len() == 23 && signs_in(&desk, first.trim()), "{first}");
    desk.refuses(&["user", "add", "store", "ada", "--generate"], 1, "already exists");
    let second = desk.ok(&["user", "passwd", "store", "ada", "--generate"]);
    assert!(signs_in(&desk, second.trim()) && !signs_in(&desk, first.trim()));
}
