//! The generated tables. Values are uniform unless a comment says otherwise.

use oubliette::Date;
use oubliette_benches::scramble;
use oubliette_primitives::Random;
use oubliette_primitives::rand_core::Rng;

/// What every count of rows or statements is divided by.
#[derive(Clone, Copy)]
pub struct Scale(u64);

impl Scale {
    pub const FULL: Self = Self(1);
    pub const QUICK: Self = Self(20);

    pub fn of(self, count: u64) -> u64 {
        count / self.0
    }
}

/// The row of some number, as a line of CSV.
type Row = Box<dyn Fn(u64, &mut Random) -> String>;

pub struct Table {
    pub name: &'static str,
    /// Each column's name and type.
    pub columns: &'static [&'static str],
    pub indexed: &'static [&'static str],
    /// What Oubliette gets after the columns, such as `WITH (pad = 1000)`.
    pub options: String,
    pub rows: u64,
    pub row: Row,
}

impl Table {
    pub fn new(
        name: &'static str,
        columns: &'static [&'static str],
        rows: u64,
        row: impl Fn(u64, &mut Random) -> String + 'static,
    ) -> Self {
        Self { name, columns, indexed: &[], options: String::new(), rows, row: Box::new(row) }
    }
}

pub const RANKINGS: u64 = 360_000;
pub const VISITS: u64 = 350_000;
pub const COMPLAINTS: u64 = 107_000;

/// The Big Data Benchmark's pages, 0.35% of which rank above 1000.
pub fn rankings(rows: u64) -> Table {
    const COLUMNS: &[&str] = &["pageurl VARCHAR(100)", "pagerank INT", "avgduration INT"];
    Table::new("rankings", COLUMNS, rows, |number, random| {
        let least = if below(10_000, random) < 35 { 1001 } else { 1 };
        format!("{},{},{}", url(number), least + below(1000, random), 1 + below(100, random))
    })
}

/// Its visits, to the first so many `pages`.
pub fn uservisits(rows: u64, pages: u64) -> Table {
    const COLUMNS: &[&str] = &[
        "sourceip VARCHAR(16)",
        "desturl VARCHAR(100)",
        "visitdate DATE",
        "adrevenue DOUBLE PRECISION",
        "useragent VARCHAR(64)",
        "countrycode CHAR(3)",
        "languagecode CHAR(6)",
        "searchword VARCHAR(32)",
        "duration INT",
    ];
    Table::new("uservisits", COLUMNS, rows, move |_, random| {
        let [a, b, c, d] = random.next_u32().to_le_bytes();
        let (page, day) = (url(below(pages, random)), date(below(41 * 365 + 10, random)));
        let (revenue, duration) = (below(100_000_000, random), 1 + below(100, random));
        let rest = [60, 3, 6, 30].map(|count| letters(count, random.next_u64())).join(",");
        format!("{a}.{b}.{c}.{d},{page},{day},0.{revenue:08},{rest},{duration}")
    })
}

/// Complaints about 200 banks over five years, after the CFPB table of the ObliDB paper.
pub fn complaints(rows: u64) -> Table {
    const COLUMNS: &[&str] = &[
        "complaint_id INT",
        "product VARCHAR(32)",
        "issue VARCHAR(48)",
        "date_received DATE",
        "company VARCHAR(48)",
        "timely_response VARCHAR(3)",
        "consumer_disputed VARCHAR(3)",
    ];
    Table::new("cfpb", COLUMNS, rows, |number, random| {
        let product = ["Credit card", "Mortgage", "Student loan", "Debt"][number as usize % 4];
        let (issue, bank) = (letters(30, below(90, random)), letters(24, below(200, random)));
        let day = date(42 * 365 + below(5 * 365, random));
        let [timely, disputed] = [(); 2].map(|()| if below(5, random) == 0 { "No" } else { "Yes" });
        format!("{number},{product},{issue},{day},{bank},{timely},{disputed}")
    })
}

pub fn points(rows: u64) -> Table {
    let row = |number, random: &mut Random| {
        format!("{},{}", point_key(number), letters(48, random.next_u64()))
    };
    let table = Table::new("points", &["id BIGINT", "label VARCHAR(48)"], rows, row);
    Table { indexed: &["id"], ..table }
}

pub fn point_key(number: u64) -> u64 {
    scramble(number) >> 1
}

/// Rows that each refer to another.
pub fn links(rows: u64) -> Table {
    const COLUMNS: &[&str] = &["id BIGINT", "target BIGINT", "weight INT"];
    Table::new("links", COLUMNS, rows, move |number, random| {
        let target = point_key(below(rows, random));
        format!("{},{target},{}", point_key(number), below(1000, random))
    })
}

/// Rows in the order of `position`, and in no order of `percentile`.
pub fn samples(rows: u64) -> Table {
    const COLUMNS: &[&str] = &["position INT", "percentile INT", "label VARCHAR(48)"];
    Table::new("samples", COLUMNS, rows, |number, random| {
        format!("{number},{},{}", below(100, random), letters(48, random.next_u64()))
    })
}

pub fn below(bound: u64, random: &mut Random) -> u64 {
    random.next_u64() % bound
}

fn date(days: u64) -> Date {
    Date::from_days(days as i32).unwrap_or(Date::MAX)
}

/// From 20 to 90 letters, of which the first 16 spell a number that no other page has.
fn url(page: u64) -> String {
    let digits = (0..16).map(|at| char::from(b'a' + (scramble(page) >> (4 * at) & 15) as u8));
    String::from_iter(digits) + &letters(4 + (scramble(!page >> 1) % 71) as usize, page)
}

/// Letters that follow from `seed`.
pub fn letters(count: usize, mut seed: u64) -> String {
    let letter = |_| {
        seed = scramble(seed >> 1);
        char::from(b'a' + (seed % 26) as u8)
    };
    (0..count).map(letter).collect()
}
