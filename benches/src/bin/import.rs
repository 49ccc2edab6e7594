//! Times `oubliette import` beside SQLite's `.import`, each as a whole process that makes a new table.
//! Fails if the tables differ or a ratio misses its target. `--quick` takes a twentieth of the rows.

use std::fs::{self, File};
use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};
use std::rc::Rc;
use std::time::Duration;

use oubliette_benches::process::{find_command, run};
use oubliette_benches::{
    Result, Workload, alternate, check, conclude, generator, only_quick, readable, scramble,
    verdict,
};
use oubliette_primitives::Random;
use oubliette_primitives::rand_core::Rng;
use tempfile::TempDir;

const ROWS: u64 = 1_000_000;
const ROUNDS: usize = 3;
/// The most times as long as SQLite that an import may take.
const TARGET: f64 = 2.0;
const FILE: &str = "t.csv";

/// A generated file. Each has an integer `n` and a text `s`, by which the tables are compared.
struct Shape {
    name: &'static str,
    header: &'static str,
    row: fn(u64, &mut Random) -> String,
}

const SHAPES: [Shape; 3] = [
    Shape { name: "2 columns: a key and 48 letters", header: "n,s", row: pair },
    Shape { name: "7 columns of mixed types", header: "id,n,s,day,at,dose,urgent", row: visit },
    Shape {
        name: "9 columns, mostly text",
        header: "ip,s,day,revenue,agent,country,language,word,n",
        row: page_view,
    },
];

fn main() -> ExitCode {
    conclude(compare)
}

fn compare() -> Result<bool> {
    let rows = if only_quick()? { ROWS / 20 } else { ROWS };
    let (oubliette, mut met) = (find_command()?, true);
    let title = format!("Import of {rows} rows");
    println!("{title:<36} {:>10} {:>10} {:>6}  target", "oubliette", "sqlite3", "ratio");
    for shape in SHAPES {
        let desk = Rc::new(Desk { folder: tempfile::tempdir()?, oubliette: oubliette.clone() });
        write_csv(&shape, rows, &desk.folder.path().join(FILE))?;
        let [mut ours, mut theirs] = [Desk::import, Desk::import_into_sqlite].map(|import| {
            let desk = desk.clone();
            Workload::new(move |count| (0..count).map(|_| import(&desk)).sum())
        });
        let times = alternate(&mut [(&mut ours, 1), (&mut theirs, 1)], ROUNDS)?;
        check(desk.tables_agree(rows)?, shape.name)?;

        let (ratio, [ours, theirs]) = (times[0] / times[1], [times[0], times[1]].map(readable));
        let verdict = verdict(ratio <= TARGET);
        println!(
            "{:<36} {ours:>10} {theirs:>10} {ratio:>6.2}  at most {TARGET}: {verdict}",
            shape.name
        );
        met &= ratio <= TARGET;
    }
    Ok(met)
}

/// A folder that holds the file, and each side's latest import of it.
struct Desk {
    folder: TempDir,
    oubliette: PathBuf,
}

impl Desk {
    fn oubliette(&self, arguments: &[&str]) -> Command {
        let mut command = Command::new(&self.oubliette);
        command.args(arguments).current_dir(&self.folder);
        command.env("OUBLIETTE_HOME", self.folder.path().join("ours/home"));
        command
    }

    fn sqlite(&self, script: &str) -> Command {
        let mut command = Command::new("sqlite3");
        command.args(["-bail", "-csv", "theirs/db", script]).current_dir(&self.folder);
        command
    }

    fn empty(&self, name: &str) -> Result<()> {
        let path = self.folder.path().join(name);
        if path.exists() {
            fs::remove_dir_all(&path)?;
        }
        Ok(fs::create_dir(path)?)
    }

    fn import(&self) -> Result<Duration> {
        self.empty("ours")?;
        run(&mut self.oubliette(&["init", "ours/store"]))?;
        run(&mut self.oubliette(&["import", "ours/store", FILE]))
    }

    fn import_into_sqlite(&self) -> Result<Duration> {
        self.empty("theirs")?;
        run(&mut self.sqlite(&format!(".import {FILE} t")))
    }

    fn tables_agree(&self, rows: u64) -> Result<bool> {
        let query = "SELECT COUNT(*), SUM(n % 1000), MIN(s), MAX(s) FROM t";
        let ours = self.oubliette(&["sql", "ours/store", query, "--format", "csv"]);
        let [ours, theirs] = [ours, self.sqlite(query)].map(|mut command| -> Result<String> {
            let printed = String::from_utf8(command.output()?.stdout)?;
            Ok(printed.lines().last().unwrap_or_default().to_owned())
        });
        let theirs = theirs?;
        Ok(ours? == theirs && theirs.starts_with(&format!("{rows},")))
    }
}

fn write_csv(shape: &Shape, rows: u64, path: &Path) -> Result<()> {
    let (mut file, mut random) = (BufWriter::new(File::create(path)?), generator(1));
    writeln!(file, "{}", shape.header)?;
    for number in 0..rows {
        writeln!(file, "{}", (shape.row)(number, &mut random))?;
    }
    // Or the first to sync would wait for this file too.
    Ok(file.into_inner()?.sync_all()?)
}

fn pair(number: u64, random: &mut Random) -> String {
    format!("{},{}", scramble(number) >> 1, letters(48, 48, random))
}

fn visit(number: u64, random: &mut Random) -> String {
    let [patient, hour, minute, dose] =
        [100_000, 24, 60, 100_000].map(|end| random.next_u32() % end);
    let (ward, day, other_day) = (letters(4, 12, random), date(random), date(random));
    let (dose, urgent) = (f64::from(dose) / 100.0, hour < 6);
    format!(
        "{number},{patient},{ward},{day},{other_day} {hour:02}:{minute:02}:00,{dose:.2},{urgent}"
    )
}

/// A row of the shape of the Big Data Benchmark's `uservisits`.
fn page_view(_: u64, random: &mut Random) -> String {
    let address = std::net::Ipv4Addr::from(random.next_u32());
    let (url, day, revenue) = (letters(20, 90, random), date(random), random.next_u32());
    let words =
        [(20, 60), (3, 3), (5, 6), (4, 20)].map(|(least, most)| letters(least, most, random));
    let (revenue, seconds) = (f64::from(revenue % 100_000_000) / 1e6, random.next_u32() % 10);
    format!("{address},{url},{day},{revenue},{},{seconds}", words.join(","))
}

fn date(random: &mut Random) -> String {
    let [year, month, day] = [41, 12, 28].map(|end| random.next_u32() % end);
    format!("{}-{:02}-{:02}", 1970 + year, 1 + month, 1 + day)
}

fn letters(least: u32, most: u32, random: &mut Random) -> String {
    let count = least + random.next_u32() % (most - least + 1);
    (0..count).map(|_| char::from(b'a' + (random.next_u32() % 26) as u8)).collect()
}
