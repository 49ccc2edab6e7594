//! Up to what capacity each scheme has a quicker access than Circuit ORAM, whose cost grows the
//! most slowly.

use std::time::Duration;

use oubliette_benches::array::{CIRCUIT, Contender, LINEAR, PATH, SQUARE_ROOT, Size};
use oubliette_benches::{Result, alternate, is_quick};

const OTHERS: [Contender; 3] = [LINEAR, PATH, SQUARE_ROOT];
/// A smaller lead than this is within the noise, and counts as none.
const LEAD: f64 = 1.1;
const RUN: Duration = Duration::from_micros(500);
const ROUNDS: usize = 9;

pub fn print() -> Result<()> {
    let heads = OTHERS.map(|scheme| format!("{} leads up to", scheme.name));
    println!("| Block | {} |\n|---|{}", heads.join(" | "), "---|".repeat(heads.len()));
    for block in (3..=if is_quick() { 3 } else { 12 }).map(|log| 1 << log) {
        let mut cells = vec![format!("{block} B")];
        for scheme in OTHERS {
            cells.push(last_lead(scheme, block)?.map_or("never".into(), |last| last.to_string()));
        }
        println!("| {} |", cells.join(" | "));
    }
    Ok(())
}

/// The greatest capacity, from 16 to 3,072, at which `scheme` leads.
fn last_lead(scheme: Contender, block: usize) -> Result<Option<u64>> {
    // Trees grow by doubling, so sizes between the powers of two favour the other schemes.
    for capacity in (3..=10).rev().flat_map(|log| [3 << log, 2 << log]) {
        let size = Size { capacity, block };
        let (mut other, mut circuit) = ((scheme.access)(size), (CIRCUIT.access)(size));
        let counts =
            [other.calibrate((scheme.period)(capacity)?, RUN)?, circuit.calibrate(1, RUN)?];
        let times = alternate(&mut [(&mut other, counts[0]), (&mut circuit, counts[1])], ROUNDS)?;
        if times[0] * LEAD < times[1] {
            return Ok(Some(capacity));
        }
    }
    Ok(None)
}
