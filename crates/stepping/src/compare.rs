//! Finds where two traces part.

use std::collections::HashMap;
use std::fmt;

use crate::trace::{Event, Seen};
use crate::{Program, Trace};

/// How many of the runs before a difference are named with it.
const CONTEXT: usize = 6;

/// What the host could see differ.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Sight {
    /// Which instruction ran.
    Instruction,
    /// The address that it used.
    Address,
    /// An operand of a division, a mask or a length.
    Operand,
}

/// The first difference between two traces.
pub struct Difference {
    /// Of what kind it is.
    pub sight: Sight,
    story: String,
}

impl fmt::Debug for Difference {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}: {}", self.sight, self.story)
    }
}

/// Compares one pair of processes, request after request.
#[derive(Default)]
pub struct Comparison {
    /// How many instructions have been found alike.
    pub instructions: u64,
    /// How many of their addresses were on an ORAM's path.
    pub on_paths: u64,
    /// For each side, the other side's twin of each allocation. They meet at their first use.
    twins: [HashMap<u32, u32>; 2],
}

impl Comparison {
    /// Checks that the threads of two processes did the same.
    pub fn check(&mut self, program: &Program, [a, b]: [Trace; 2]) -> Result<(), Difference> {
        for thread in 0..a.0.len().max(b.0.len()) {
            let sides = [&a, &b].map(|side| side.0.get(thread).map_or(&[][..], Vec::as_slice));
            let alike =
                sides[0].iter().zip(sides[1]).take_while(|(a, b)| self.are_alike(a, b)).count();
            if sides.iter().any(|side| side.len() > alike) {
                return Err(explain(
                    program,
                    &sides[0][..alike],
                    sides.map(|side| side.get(alike)),
                ));
            }
        }
        Ok(())
    }

    fn are_alike(&mut self, a: &Event, b: &Event) -> bool {
        a.at == b.at
            && match (a.seen, b.seen) {
                (Seen::Allocation { id, size }, Seen::Allocation { id: twin, size: other }) => {
                    size == other && self.are_twins(id, twin)
                }
                (
                    Seen::Heap { id, gap, offset },
                    Seen::Heap { id: twin, gap: skipped, offset: other },
                ) => {
                    let is_same =
                        offset == other || offset + u64::from(skipped) == other + u64::from(gap);
                    is_same && self.are_twins(id, twin)
                }
                (seen, other) => {
                    self.instructions += if let Seen::Run(count) = seen { count.into() } else { 0 };
                    self.on_paths += u64::from(seen == Seen::Path);
                    seen == other
                }
            }
    }

    fn are_twins(&mut self, a: u32, b: u32) -> bool {
        *self.twins[0].entry(a).or_insert(b) == b && *self.twins[1].entry(b).or_insert(a) == a
    }
}

fn explain(program: &Program, before: &[Event], events: [Option<&Event>; 2]) -> Difference {
    let sight = match events {
        [Some(a), Some(b)] if a.at == b.at => match a.seen {
            Seen::Operand(_) | Seen::Allocation { .. } => Sight::Operand,
            _ => Sight::Address,
        },
        _ => Sight::Instruction,
    };
    let describe = |event: &Event| format!("{:?} in {}", event.seen, program.describe(event.at));
    let [a, b] = events.map(|event| event.map_or("nothing more".into(), describe));
    let runs = before.iter().rev().filter(|event| matches!(event.seen, Seen::Run(_)));
    let context: String =
        runs.take(CONTEXT).map(|run| format!("\n    after {}", describe(run))).collect();
    Difference { sight, story: format!("\n  one secret: {a}\n  the other: {b}{context}") }
}
