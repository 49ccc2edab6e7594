//! Measures two-party computation between two processes on loopback, and the typed toolkit, against
//! their targets. Arguments pick some of the parts. `counts` is slow, and runs only if named.
//!
//! The exit status is 1 if a target is missed, and 2 for a wrong answer or any other error.

mod cells;
mod typed;

use std::net::{TcpListener, TcpStream};
use std::process::{Command, ExitCode};
use std::time::Instant;
use std::{env, error};

use oubliette_two_party::{
    Circuit, Cost, Garbled, Linear, Oram, Party, Role, Scheme, SquareRoot, cost, in_the_clear,
};

type Outcome<T> = Result<T, Box<dyn error::Error>>;
type Program = fn() -> oubliette_two_party::Result<()>;
/// Prints its figures, and says whether they meet their targets.
type Part = fn() -> Outcome<bool>;

/// The paper's link, in bytes a second.
const LINK: f64 = 1.03e9 / 8.0;
const PARTS: [(&str, Part); 6] = [
    ("gates", gates),
    ("table", table),
    ("break-even", break_even),
    ("loading", loading),
    ("typed", typed::compare),
    ("counts", counts),
];
const PROGRAMS: [(&str, Program); 4] = [
    ("independent gates", independent_gates),
    ("a chain of additions", additions),
    ("Square-Root ORAM", load::<SquareRoot>),
    ("Circuit ORAM", load::<Circuit>),
];

fn main() -> ExitCode {
    match run(&Vec::from_iter(env::args().skip(1))) {
        Ok(met) => u8::from(!met).into(),
        Err(error) => {
            eprintln!("error: {error}");
            2.into()
        }
    }
}

fn run(arguments: &[String]) -> Outcome<bool> {
    if let [flag, address, name] = arguments
        && flag == "--peer"
    {
        return play(Role::Evaluator, TcpStream::connect(address)?, name).map(|_| true);
    }
    let names = PARTS.map(|(name, _)| name);
    if !arguments.iter().all(|argument| names.contains(&argument.as_str())) {
        return Err(format!("the parts are {}", names.join(", ")).into());
    }
    let wanted =
        |name| arguments.iter().any(|it| it == name) || arguments.is_empty() && name != "counts";
    let mut parts = PARTS.into_iter().filter(|(name, _)| wanted(*name));
    parts.try_fold(true, |met, (_, part)| Ok(met & part()?))
}

/// The seconds and the cost of a program. Only the cost includes setting up the link.
fn play(role: Role, stream: TcpStream, name: &str) -> Outcome<(f64, Cost)> {
    let cells = cells::RUN.map(|(name, _, program)| (name, program));
    let (_, program) =
        PROGRAMS.iter().chain(&cells).find(|it| it.0 == name).ok_or("no such program")?;
    let timed = || {
        let start = Instant::now();
        program()?;
        // The garbler stops its clock only when the evaluator has caught up.
        Garbled::input(Role::Evaluator, Some(0_u8)).reveal()?;
        Ok((start.elapsed().as_secs_f64(), cost()))
    };
    Ok(Party::new(role).run(stream, name, timed)?)
}

fn between_processes(name: &str) -> Outcome<(f64, Cost)> {
    let listener = TcpListener::bind("127.0.0.1:0")?;
    let address = listener.local_addr()?.to_string();
    let mut peer = Command::new(env::current_exe()?).args(["--peer", &address, name]).spawn()?;
    let outcome = play(Role::Garbler, listener.accept()?.0, name);
    if peer.wait()?.success() { outcome } else { Err(format!("{name} failed").into()) }
}

fn median_of_three(name: &str) -> Outcome<(f64, Cost)> {
    let mut runs = (0..3).map(|_| between_processes(name)).collect::<Outcome<Vec<_>>>()?;
    runs.sort_by(|a, b| a.0.total_cmp(&b.0));
    Ok(runs[1])
}

fn traffic(cost: Cost) -> f64 {
    (cost.sent + cost.received) as f64
}

fn verdict(met: bool) -> &'static str {
    if met { "met" } else { "MISSED" }
}

fn heading(columns: &[&str]) {
    println!("\n| {} |\n|{}", columns.join(" | "), "---|".repeat(columns.len()));
}

/// 128 gates at a time, as when a block is selected.
fn independent_gates() -> oubliette_two_party::Result<()> {
    let mut plain = [0x0123_4567_89ab_cdef_u128.pow(2), 0xfedc_ba98_7654_3210_u128.pow(2), 1];
    let mut hidden = plain.map(|word| Garbled::input(Role::Garbler, Some(word)));
    for _ in 0..1 << 18 {
        plain = [plain[1], plain[2], (plain[0] ^ (plain[1] & plain[2])).rotate_left(1)];
        hidden = [hidden[1], hidden[2], (hidden[0] ^ (hidden[1] & hidden[2])).rotate_left(1)];
    }
    cells::expect(hidden[2].reveal()? == plain[2])
}

/// Every gate takes the output of the one before.
fn additions() -> oubliette_two_party::Result<()> {
    let mut plain = [1_u64, 2];
    let mut hidden = plain.map(|word| Garbled::input(Role::Garbler, Some(word)));
    for _ in 0..1 << 18 {
        plain = [plain[1], plain[0].wrapping_add(plain[1])];
        hidden = [hidden[1], hidden[0] + hidden[1]];
    }
    cells::expect(hidden[1].reveal()? == plain[1])
}

fn gates() -> Outcome<bool> {
    let speed = "speed -mr -seconds 2 -bytes 16384 -evp aes-128-ecb".split(' ');
    let report =
        Command::new("openssl").args(speed).output().map_err(|it| format!("openssl: {it}"))?;
    let report = String::from_utf8(report.stdout)?;
    let rate =
        report.lines().find(|line| line.starts_with("+F:")).and_then(|it| it.rsplit(':').next());
    let aes = rate.ok_or("openssl gave no speed")?.parse::<f64>()? / 1e9;
    let per_aes = format!("For each of AES's {aes:.1} GB/s");
    heading(&["AND gates", "Millions a second", &per_aes, "At least"]);
    let measure = |name| -> Outcome<f64> {
        let (seconds, cost) = median_of_three(name)?;
        let millions = cost.and_gates as f64 / seconds / 1e6;
        print!("| {name} | {millions:.1} | {:.2} |", millions / aes);
        Ok(millions / aes)
    };
    let met = measure(PROGRAMS[0].0)? >= 2.0;
    println!(" 2: {} |", verdict(met));
    measure(PROGRAMS[1].0)?;
    println!(" |");
    Ok(met)
}

fn table() -> Outcome<bool> {
    heading(&["Work", "AND gates", "MB", "Seconds here", "On the paper's link", "The paper's", ""]);
    cells::RUN.into_iter().try_fold(true, |all, (name, papers, _)| {
        let (seconds, cost) = between_processes(name)?;
        let (gates, megabytes, on_link) =
            (cost.and_gates, traffic(cost) / 1e6, traffic(cost) / LINK);
        let met = verdict(on_link < papers);
        println!(
            "| {name} | {gates} | {megabytes:.1} | {seconds:.2} | {on_link:.3} | {papers} | {met} |"
        );
        Ok(all && on_link < papers)
    })
}

fn counts() -> Outcome<bool> {
    heading(&[
        "Work, counted in the clear",
        "AND gates",
        "MB",
        "On the paper's link",
        "The paper's",
    ]);
    for (name, papers, program) in cells::COUNTED {
        let cost = in_the_clear(|| program().map(|()| cost()))?;
        let (gates, bytes) = (cost.and_gates, cost.bytes as f64);
        println!("| {name} | {gates} | {:.0} | {:.0} | {papers} |", bytes / 1e6, bytes / LINK);
    }
    Ok(true)
}

/// Blocks of 32 bytes that are garbled already, as the paper's are.
fn loaded<S: Scheme>(len: u32) -> oubliette_two_party::Result<Oram<[Garbled<u128>; 2], S>> {
    let half = |value: u32| Garbled::input(Role::Garbler, Some(value.into()));
    Oram::load((0..len).map(|at| [at, !at].map(half)))
}

fn load<S: Scheme>() -> oubliette_two_party::Result<()> {
    cells::expect(loaded::<S>(1 << 10)?.read(777)?[0].reveal()? == 777)
}

fn loading() -> Outcome<bool> {
    heading(&["Loading 2^10 blocks of 32 bytes, and one read", "Seconds", "MB"]);
    let (ours, theirs) = (median_of_three(PROGRAMS[2].0)?, between_processes(PROGRAMS[3].0)?);
    for ((name, _), (seconds, cost)) in PROGRAMS[2..].iter().zip([ours, theirs]) {
        println!("| {name} | {seconds:.4} | {:.2} |", traffic(cost) / 1e6);
    }
    let (faster, smaller) = (theirs.0 / ours.0, traffic(theirs.1) / traffic(ours.1));
    let met = faster >= 100.0;
    println!("| Ratio, at least 100 in time: {} | {faster:.0} | {smaller:.0} |", verdict(met));
    Ok(met)
}

/// Over whole periods, with the shuffle that starts each. Reading is a scan's best case.
fn bytes_a_read<S: Scheme>(len: u32) -> Outcome<u64> {
    const READS: u32 = 840;
    let program = || {
        let mut oram = loaded::<S>(len)?;
        let mut read = |turn| oram.read(Garbled::input(Role::Garbler, Some(turn % len))).map(drop);
        (0..READS).try_for_each(&mut read).map(|()| cost().bytes / u64::from(READS))
    };
    Ok(in_the_clear(program)?)
}

fn break_even() -> Outcome<bool> {
    heading(&["Blocks of 32 bytes", "Bytes a read, linear scan", "Square-Root ORAM"]);
    let mut last_lost = 0;
    for len in (1..=8).chain([16, 32, 64]) {
        let (scan, ours) = (bytes_a_read::<Linear>(len)?, bytes_a_read::<SquareRoot>(len)?);
        println!("| {len} | {scan} | {ours} |");
        last_lost = if ours < scan { last_lost } else { len };
    }
    println!("| Break-even, at most 8: {} | | {} |", verdict(last_lost < 8), last_lost + 1);
    Ok(last_lost < 8)
}
