//! Shell completions. That each example in the help parses is tested in `src/arguments.rs`.

use oubliette_client_testkit::desk::Desk;

#[test]
fn completions_know_commands_and_options_in_every_shell() {
    let desk = Desk::new();
    for shell in ["bash", "elvish", "fish", "powershell", "zsh"] {
        let script = desk.ok(&["completions", shell]);
        for word in ["proxy", "passwd", "allow-simulated"] {
            assert!(script.contains(word), "{shell} does not complete {word}");
        }
    }
    desk.refuses(&["completions", "csh"], 2, "bash");
}
