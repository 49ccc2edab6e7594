use oubliette::toolkit::Random;
use oubliette::toolkit::rand_core::Rng;

const PATIENTS: u64 = 20_000;
/// The patient who is on a monitor, and has one in every `MONITOR_INTERVAL` readings.
pub const MONITORED: u64 = 17_001;
const MONITOR_INTERVAL: u64 = 80;

const WARDS: [(&str, u32); 5] =
    [("cardiology", 78), ("maternity", 74), ("neurology", 62), ("oncology", 70), ("surgery", 66)];

/// A made-up table, which is the same each time.
pub struct Table {
    pub name: &'static str,
    /// The first column is a patient's number.
    pub columns: &'static [&'static str],
    /// Lines of CSV.
    pub rows: Vec<String>,
}

impl Table {
    /// One row for each patient, numbered from 0.
    pub fn patients() -> Self {
        let mut random = Random::from_seed([0; 32]);
        let rows = (0..PATIENTS).map(|id| {
            let mut below = |bound: u32| random.next_u32() % bound;
            let (ward, calm) = WARDS[below(WARDS.len() as u32) as usize];
            let (month, day, pulse) = (1 + below(12), 1 + below(28), calm + below(20) + below(20));
            format!("{id},{ward},2024-{month:02}-{day:02},{pulse}\n")
        });
        let columns = &["id", "ward", "admitted", "pulse"];
        Self { name: "patients", columns, rows: rows.collect() }
    }

    /// In the order in which they were taken. Only the monitored patient has more than one.
    pub fn readings() -> Self {
        let mut random = Random::from_seed([1; 32]);
        let rows = (0..PATIENTS).map(|n| {
            let is_monitor = n % MONITOR_INTERVAL == MONITORED % MONITOR_INTERVAL;
            let patient = if is_monitor { MONITORED } else { n };
            format!("{patient},{}\n", 90 + random.next_u32() % 10)
        });
        Self { name: "readings", columns: &["patient", "oxygen"], rows: rows.collect() }
    }

    pub fn csv(&self) -> String {
        format!("{}\n{}", self.columns.join(","), self.rows.concat())
    }

    /// Where a patient's rows stand, as an ordinary index would tell.
    pub fn positions(&self, patient: u64) -> impl Iterator<Item = u64> {
        let start = format!("{patient},");
        (0..).zip(&self.rows).filter(move |(_, row)| row.starts_with(&start)).map(|(at, _)| at)
    }
}
