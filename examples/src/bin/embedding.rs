//! Reads and writes an array without showing where.
use oubliette_toolkit::{AutoOram, Heap, Oram, Scheme, Secret, SecretBytes, rand_core::UnwrapErr};

fn main() -> oubliette_toolkit::Result<()> {
    let mut salaries = AutoOram::new(&Heap, 100_000, 8, &mut UnwrapErr(getrandom::SysRng))?;
    salaries
        .access(Secret::classify(4242), |block| block.store(0, Secret::classify(52_000_u64)))?;
    let salary = salaries.access(Secret::classify(4242), |block| block.load::<u64>(0))?;
    println!("{}", salary.declassify("printed for the user"));
    Ok(())
}
