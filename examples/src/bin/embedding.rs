//! Reads and writes an array without showing where.
use oubliette_toolkit::{Heap, Random, Secret, typed::Array};

fn main() -> oubliette_toolkit::Result<()> {
    let mut salaries: Array<Secret<u64>> = Array::new(&Heap, 100_000, &mut Random::from_system()?)?;
    let employee = Secret::classify(4242);
    salaries.set(employee, Secret::classify(52_000))?;
    println!("{}", salaries.get(employee)?.declassify("printed for the user"));
    Ok(())
}
