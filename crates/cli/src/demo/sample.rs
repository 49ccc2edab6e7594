use oubliette::toolkit::Random;
use oubliette::toolkit::rand_core::Rng;

pub const HEADER: &str = "id,ward,admitted,pulse\n";

const WARDS: [(&str, u32); 5] =
    [("cardiology", 78), ("maternity", 74), ("neurology", 62), ("oncology", 70), ("surgery", 66)];

/// The same made-up patients each time, as lines of CSV, numbered from 0.
pub fn lines(patients: u64) -> impl Iterator<Item = String> {
    let mut random = Random::from_seed([0; 32]);
    (0..patients).map(move |id| {
        let mut below = |bound: u32| random.next_u32() % bound;
        let (ward, calm) = WARDS[below(WARDS.len() as u32) as usize];
        let (month, day, pulse) = (1 + below(12), 1 + below(28), calm + below(20) + below(20));
        format!("{id},{ward},2024-{month:02}-{day:02},{pulse}\n")
    })
}
