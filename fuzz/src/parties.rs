//! Two-party computation: the link, the other party's messages, and the command's input files.
//!
//! Parties with one program get the answer of a run in the clear or, over a link that was changed,
//! an error. Parties with two programs read each other's messages as those of any other step.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::time::Duration;
use std::{fs, thread};

use oubliette_two_party::Role::{self, Evaluator, Garbler};
use oubliette_two_party::{
    DEFAULT_TIMEOUT, Garbled, Oram, Party, Result, agree, files, in_the_clear, publish, require,
};
use serde::{Deserialize, Serialize};

use crate::script;

/// How long parties wait who may both be waiting.
const PATIENCE: Duration = Duration::from_millis(300);
const MOST_STEPS: usize = 12;

#[derive(Serialize, Deserialize)]
enum Scene {
    /// The rest of the input is a file.
    File,
    /// The garbler's program, the evaluator's if it has its own, and a flip of what each sends.
    Run(Vec<Instruction>, Option<Vec<Instruction>>, [Flip; 2]),
}

/// A place, and the bits that change there.
type Flip = (u16, u8);

/// What is done with one garbled number. Each flag says whether the garbler is meant.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
enum Instruction {
    Agree(String),
    Publish(bool, u8),
    Add(bool, u8),
    Square,
    RequireBelow(u8),
    Load(u8),
    Read,
    Write(u8),
    Reveal,
    RevealTo(bool),
}

/// Runs one input.
pub fn run(mut input: &[u8]) -> bool {
    match script::take(&mut input) {
        None => false,
        Some(Scene::File) => read_file(input),
        Some(Scene::Run(garblers, evaluators, flips)) => {
            compute([&garblers, evaluators.as_ref().unwrap_or(&garblers)], flips)
        }
    }
}

/// A file in each form, and programs that have each step.
pub fn seeds() -> Vec<Vec<u8>> {
    use Instruction::*;
    let files: [&[u8]; 4] = [
        b"\xef\xbb\xbfsep=;\r\nkey;value\r\n\"2\";7;\r\n1; 9\r\n",
        b"# edges\n0 1\n\n1  0\n",
        b"0,1,2\r2,0,1\r1\t2\t0",
        b"\xff\xfe1\0,\x002\0\n\0",
    ];
    let programs = [
        vec![Agree("a".into()), Publish(true, 3), Add(false, 2), RequireBelow(9), RevealTo(true)],
        vec![Add(true, 3), Square, Load(20), Write(9), Read, Read, Read, Read, Reveal],
    ];
    let runs = programs.into_iter().zip([[(20, 0), (60, 0)], [(77, 0), (5000, 0)]]);
    let runs = runs.map(|(steps, flips)| Scene::Run(steps.clone(), Some(steps), flips));
    let files = files.map(|file| [&script::encode([Scene::File]), file].concat());
    runs.map(|run| script::encode([run])).chain(files).collect()
}

fn read_file(bytes: &[u8]) -> bool {
    let file = tempfile::NamedTempFile::new().unwrap();
    let path = file.path();
    fs::write(path, bytes).unwrap();
    assert!(files::salt_or_password(path).iter().all(|line| bytes.len() - line.len() <= 5));
    let (table, edges) = (files::table(path), files::edges(path, 100));
    let rankings = files::rankings(path);
    assert!(edges.iter().flatten().flatten().all(|end| *end < 100));
    assert!(rankings.iter().all(|all| all.iter().all(|list| list.len() == all.len())));
    if let Ok(entries) = &table {
        assert!(entries.is_sorted_by(|[key, _], [next, _]| key < next));
        let lines = entries.iter().map(|[key, value]| format!("{key},{value}\n"));
        fs::write(path, String::from_iter(lines)).unwrap();
        assert_eq!(files::table(path), table);
    }
    table.is_ok() || edges.is_ok() || rankings.is_ok()
}

fn compute(programs: [&[Instruction]; 2], flips: [Flip; 2]) -> bool {
    let is_shared = programs[0] == programs[1];
    let is_honest = is_shared && flips.iter().all(|(_, mask)| *mask == 0);
    let play = |role: Role, stream| {
        let party = Party::new(role).timeout(if is_honest { DEFAULT_TIMEOUT } else { PATIENCE });
        party.run(stream, "fuzz", || follow(programs[role as usize])).ok()
    };
    let ([garblers, near], [evaluators, far]) = (connected(), connected());
    let (answers, was_changed) = thread::scope(|scope| {
        let forth = scope.spawn(|| relay(&near, &far, flips[0]));
        let back = scope.spawn(|| relay(&far, &near, flips[1]));
        let evaluator = scope.spawn(|| play(Evaluator, evaluators));
        let answers = [play(Garbler, garblers), evaluator.join().unwrap()];
        (answers, forth.join().unwrap() | back.join().unwrap())
    });
    let is_done = answers.iter().all(Option::is_some);
    assert!(!(is_done && was_changed), "a changed byte went unnoticed");
    if is_shared {
        let expected = in_the_clear(|| follow(programs[0])).ok();
        assert!(answers.iter().all(|it| *it == expected || it.is_none() && !is_honest));
    }
    is_done
}

/// Gives all that both parties have learned.
fn follow(program: &[Instruction]) -> Result<Vec<usize>> {
    let role = |is_garbler: bool| if is_garbler { Garbler } else { Evaluator };
    let (mut number, mut learned) = (Garbled::from(0_u8), Vec::new());
    let mut oram: Option<Oram<Garbled<u8>>> = None;
    for step in program.iter().take(MOST_STEPS) {
        match (step, &mut oram) {
            (Instruction::Agree(value), _) => agree("a value", value)?,
            (&Instruction::Publish(owner, value), _) => {
                learned.push(publish(role(owner), "a number", Some(value.into()), 100)?);
            }
            (&Instruction::Add(owner, value), _) => {
                number += Garbled::input(role(owner), Some(value))
            }
            (Instruction::Square, _) => number *= number,
            (&Instruction::RequireBelow(bound), _) => {
                require(number.less(bound), "it is too large")
            }
            (&Instruction::Load(len), _) => {
                oram = Some(Oram::new((0..len % 64).map(|at| number ^ at))?)
            }
            (Instruction::Read, Some(oram)) => number = oram.read(number.cast::<u32>())?,
            (&Instruction::Write(at), Some(oram)) => oram.write(u32::from(at), number)?,
            (Instruction::Read | Instruction::Write(_), None) => {}
            (Instruction::Reveal, _) => learned.push(number.reveal()?.into()),
            (&Instruction::RevealTo(party), _) => _ = number.reveal_to(role(party))?,
        }
    }
    Ok(learned)
}

fn connected() -> [TcpStream; 2] {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let near = TcpStream::connect(listener.local_addr().unwrap()).unwrap();
    [near, listener.accept().unwrap().0]
}

/// Copies until either side closes, and tells whether it changed a byte.
fn relay(mut from: &TcpStream, mut to: &TcpStream, (place, mask): Flip) -> bool {
    let (place, mut passed, mut piece) = (usize::from(place), 0, [0; 4096]);
    _ = to.set_nodelay(true);
    while let Ok(len @ 1..) = from.read(&mut piece) {
        if (passed..passed + len).contains(&place) {
            piece[place - passed] ^= mask;
        }
        passed += len;
        if to.write_all(&piece[..len]).is_err() {
            break;
        }
    }
    _ = to.shutdown(Shutdown::Write);
    mask != 0 && passed > place
}
