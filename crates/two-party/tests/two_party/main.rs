//! Two-party computation as its users see it.

#![allow(clippy::unwrap_used)]

mod applications;
mod command;
mod integers;
mod oram;
mod peers;

use std::net::{TcpListener, TcpStream};
use std::thread;

use oubliette_primitives::Random;
use oubliette_testkit::{TEST, random};
use oubliette_two_party::{Party, Result, Role};

const ROLES: [Role; 2] = [Role::Garbler, Role::Evaluator];

fn connected() -> [TcpStream; 2] {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let near = TcpStream::connect(listener.local_addr().unwrap()).unwrap();
    [near, listener.accept().unwrap().0]
}

/// Plays each role on a thread of its own.
fn both<R: Send>(streams: [TcpStream; 2], play: impl Fn(Role, TcpStream) -> R + Sync) -> [R; 2] {
    let [garblers, evaluators] = streams;
    thread::scope(|scope| {
        let evaluator = scope.spawn(|| play(Role::Evaluator, evaluators));
        [play(Role::Garbler, garblers), evaluator.join().unwrap()]
    })
}

/// What the garbler and the evaluator get from a real run.
fn garbled<R: Send>(seed: u64, program: impl Fn() -> Result<R> + Sync) -> [Result<R>; 2] {
    both(connected(), |role, stream| {
        Party::new(role)
            .generator(&mut random(2 * seed + role as u64))
            .run(stream, "test", &program)
    })
}

/// The value, at its owner alone.
fn at<T>(owner: Role, value: T) -> Option<T> {
    owner.is_here().then_some(value)
}

fn below(rng: &mut Random, bound: usize) -> u32 {
    rng.below(bound as u64).declassify(TEST) as u32
}
