//! Times a store that many share: point queries beside a long one, a cancellation, durable inserts,
//! `COPY` beside `import`, and `pgbench` beside PostgreSQL. `--quick` takes a twentieth of the work.

use std::path::PathBuf;
use std::process::{Command, ExitCode};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;
use std::{fs, thread};

use oubliette::{HostAccess, Import, Options, Store};
use oubliette_benches::process::{Proxy, find_command, run};
use oubliette_benches::{Result, check, conclude, only_quick, readable, scramble, timed, verdict};
use oubliette_testkit::postgres::Postgres;
use tempfile::TempDir;

const PASSWORD: &str = "a benchmark's password";
const VISITS: &str = "(id INT PRIMARY KEY, ward INT REFERENCES wards, pulse INT, note VARCHAR(32))";

fn main() -> ExitCode {
    conclude(compare)
}

fn compare() -> Result<bool> {
    let part = if only_quick()? { 20 } else { 1 };
    let (desk, rows) =
        (Desk { folder: tempfile::tempdir()?, oubliette: find_command()? }, 1_000_000 / part);
    let line = |id: u64| format!("{id},{},{},note {id}\n", id % 100, scramble(id) % 200);
    let csv = String::from_iter((0..rows).map(line));
    fs::write(desk.path("visits.csv"), format!("id,ward,pulse,note\n{csv}"))?;

    let written = Arc::new(AtomicU64::new(0));
    let counted = written.clone();
    let mut owner = desk.furnish(
        "shared",
        Options::new().trace(move |access| {
            if let HostAccess::Write { len, .. } = access {
                counted.fetch_add(len, Relaxed);
            }
        }),
    )?;
    owner.import(Import::new(desk.path("visits.csv")))?;
    let met = [
        passing(&mut owner, rows, 10.0 / part as f64)?,
        inserts(owner, &written, rows, 10_000 / part)?,
        copy(&desk)?,
        pgbench(&desk, 20 / part)?,
    ];
    Ok(!met.contains(&false))
}

fn report(work: &str, figure: String, target: &str, met: bool) -> bool {
    println!("{work:<40} {figure:<44} {target}: {}", verdict(met));
    met
}

/// Point queries while a join of about so many `seconds` runs, and a cancellation of that join.
fn passing(owner: &mut Store, rows: u64, seconds: f64) -> Result<bool> {
    let mut user = owner.sign_in("ada", PASSWORD)?;
    let join = |n: u64| {
        let side = format!("(SELECT id, note FROM visits LIMIT {n})");
        let pairs = "a.note || b.note < b.note OR a.id * 1.0 / (b.id + 1) < 0.5";
        format!("SELECT COUNT(*) FROM {side} a JOIN {side} b ON {pairs}")
    };
    let sample = timed(|| Ok(user.query(&join(2000), &[])?))?.1.as_secs_f64();
    let query = &join((2000.0 * (seconds / sample).sqrt()) as u64);
    let alone = timed(|| Ok(user.query(query, &[])?))?.1.as_secs_f64();
    let mut point = |number: u64| -> Result<f64> {
        let id = (scramble(number) % rows) as i64;
        let (found, time) =
            timed(|| Ok(owner.query("SELECT id FROM visits WHERE id = $1", &[id.into()])?))?;
        check(found[0][0].to_string() == id.to_string(), "a point query")
            .map(|()| time.as_secs_f64())
    };
    let canceller = user.canceller();
    let (mut times, freed) = (
        Vec::new(),
        thread::scope(|scope| -> Result<f64> {
            let long = scope.spawn(|| user.query(query, &[]).is_err());
            thread::sleep(Duration::from_secs_f64(alone / 4.0));
            let cancel = || {
                canceller.cancel();
                check(long.join().unwrap_or(false), "a cancelled query").and_then(|()| point(0))
            };
            Ok(timed(cancel)?.1.as_secs_f64())
        })?,
    );
    thread::scope(|scope| {
        let long = scope.spawn(|| user.query(query, &[]).is_ok());
        while !long.is_finished() {
            thread::sleep(Duration::from_millis(5));
            times.push(point(times.len() as u64)?);
        }
        check(long.join().unwrap_or(false), "the long query")
    })?;
    times.sort_by(f64::total_cmp);
    let share =
        |time| format!("{}: {:.2}% of {}", readable(time), 100.0 * time / alone, readable(alone));
    let slow = times[times.len() * 99 / 100];
    Ok(report("Point queries' 99th percentile", share(slow), "at most 1%", slow <= alone / 100.0)
        & report(
            "From a cancel to a free engine",
            share(freed),
            "at most 2%",
            freed <= alone / 50.0,
        ))
}

/// The clean stop, which saves the index, counts too.
fn inserts(mut owner: Store, written: &AtomicU64, rows: u64, count: u64) -> Result<bool> {
    written.store(0, Relaxed);
    for id in rows..rows + count {
        owner.query("INSERT INTO visits VALUES ($1, 7, 60, 'new')", &[(id as i64).into()])?;
    }
    owner.close()?;
    let each = written.load(Relaxed) as f64 / count as f64 / 1024.0;
    Ok(report(
        "Written for a durable INSERT",
        format!("{each:.1} KiB"),
        "at most 128 KiB",
        each <= 128.0,
    ))
}

fn copy(desk: &Desk) -> Result<bool> {
    ["imported", "copied"]
        .iter()
        .try_for_each(|name| desk.furnish(name, Options::new()).map(drop))?;
    let import = run(&mut desk.oubliette(&["import", "imported", "visits.csv"]))?.as_secs_f64();
    let proxy = Proxy::start(desk.oubliette(&["proxy", "copied"]))?;
    let mut psql = proxy.client("psql", PASSWORD);
    psql.current_dir(&desk.folder).args(["-Xc", "\\copy visits FROM visits.csv CSV HEADER"]);
    let copy = run(&mut psql)?.as_secs_f64();
    let figure =
        format!("{}: {:.2} times import's {}", readable(copy), copy / import, readable(import));
    Ok(report("COPY with a primary and a foreign key", figure, "at most 2", copy <= 2.0 * import))
}

fn pgbench(desk: &Desk, seconds: u64) -> Result<bool> {
    let rate = |client: &dyn Fn(&str) -> Command| -> Result<f64> {
        // No step to vacuum, and the keys after the rows.
        run(client("pgbench").args(["-q", "-i", "-Itgp"]))?;
        let said = client("pgbench").args(["-n", "-c8", &format!("-T{seconds}")]).output()?;
        let (out, err) = (String::from_utf8(said.stdout)?, String::from_utf8(said.stderr)?);
        let rate = out.split_once("\ntps = ").and_then(|(_, rest)| rest.split(' ').next());
        Ok(rate
            .filter(|_| said.status.success())
            .ok_or(format!("pgbench failed: {err}"))?
            .parse()?)
    };
    desk.furnish("bank", Options::new())?.close()?;
    let proxy = Proxy::start(desk.oubliette(&["proxy", "bank"]))?;
    let postgres = Postgres::start_with("");
    let [socket, user] = ["SHOW unix_socket_directories", "SELECT current_user"]
        .map(|sql| postgres.run(sql).concat());
    let direct = |program: &str| {
        let mut command = Command::new(program);
        command.args(["-p5432", "-h", &socket, "-U", &user]).env("PGDATABASE", "postgres");
        command
    };
    let (ours, theirs) = (rate(&|it| proxy.client(it, PASSWORD))?, rate(&direct)?);
    let figure = format!("{ours:.0}/s: {:.2} of PostgreSQL's {theirs:.0}/s", ours / theirs);
    Ok(report("pgbench, 8 clients, durable", figure, "at least 0.25", ours >= theirs / 4.0))
}

struct Desk {
    folder: TempDir,
    oubliette: PathBuf,
}

impl Desk {
    fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    fn oubliette(&self, arguments: &[&str]) -> Command {
        let mut command = Command::new(&self.oubliette);
        command.args(arguments).current_dir(&self.folder).env("OUBLIETTE_HOME", self.path("home"));
        command
    }

    /// A store with the user `ada`, and no visits yet.
    fn furnish(&self, name: &str, options: Options) -> Result<Store> {
        let mut store = options.home(self.path("home")).create(self.path(name))?;
        store.add_user("ada", PASSWORD)?;
        let wards = Vec::from_iter((0..100).map(|ward| format!("({ward})"))).join(", ");
        let script = format!(
            "CREATE TABLE wards (id INT PRIMARY KEY); INSERT INTO wards VALUES {wards};
             CREATE TABLE visits {VISITS}; GRANT ALL ON visits TO ada;
             GRANT CREATE ON SCHEMA public TO ada"
        );
        oubliette::statements(&script).try_for_each(|it| store.query(it, &[]).map(drop))?;
        Ok(store)
    }
}
