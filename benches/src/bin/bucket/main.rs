//! Times a store in a bucket beside one in a directory, with 30 ms added to each request. The
//! environment names a service with the bucket `oubliette`, as `.ci/minio` has it. `--quick` takes a
//! fiftieth of the data.

mod relay;

use std::path::PathBuf;
use std::process::{Command, ExitCode};
use std::{env, fs};

use oubliette_benches::process::{Proxy, find_command, printed};
use oubliette_benches::{
    Result, check, conclude, mebibytes, median, only_quick, readable, scramble, timed, verdict,
};
use oubliette_testkit::tpch::{PRIMARY_KEYS, SCHEMA, queries, write_tables};
use relay::{Relay, Traffic};
use tempfile::TempDir;

const BUCKET: &str = "s3://oubliette/benchmark";
const DIRECTORY: &str = "store";
const PASSWORD: &str = "a benchmark's password";
const CLIENTS: usize = 16;

fn main() -> ExitCode {
    conclude(compare)
}

struct Desk {
    folder: TempDir,
    oubliette: PathBuf,
    relay: Relay,
}

impl Desk {
    fn command(&self, wrapper: &[&str], arguments: &[&str]) -> Command {
        let mut command = Command::new("env");
        command.args(wrapper).arg(&self.oubliette).args(arguments).current_dir(&self.folder);
        command.env("OUBLIETTE_HOME", "home").env("OUBLIETTE_NEW_PASSWORD", PASSWORD);
        command.env("XDG_CACHE_HOME", self.folder.path().join("cache"));
        command.env("AWS_ENDPOINT_URL", &self.relay.endpoint);
        command
    }

    /// What a script prints, and the seconds of the whole process.
    fn sql(&self, wrapper: &[&str], store: &[&str], script: &str) -> Result<(String, f64)> {
        fs::write(self.folder.path().join("script.sql"), script)?;
        let wrapper = [&["sh", "-c", r#"exec "$@" <script.sql"#, "sh"], wrapper].concat();
        let mut command = self.command(&wrapper, &["sql", "--format=csv"]);
        let (text, time) = timed(|| printed(command.args(store)))?;
        Ok((text, time.as_secs_f64()))
    }

    /// The median seconds in the bucket and in the directory, which must agree.
    fn both(&self, script: &str) -> Result<(f64, f64)> {
        let round = |_| {
            let (ours, theirs) =
                (self.sql(&[], &[BUCKET], script)?, self.sql(&[], &[DIRECTORY], script)?);
            check(ours.0 == theirs.0, "a query in the bucket").map(|()| (ours.1, theirs.1))
        };
        let (ours, theirs) = (0..3).map(round).collect::<Result<_>>()?;
        Ok((median(ours), median(theirs)))
    }

    /// Prints the traffic since the last time, for each of so many pieces of work.
    fn bill(&self, work: &str, count: usize) -> Traffic {
        let traffic = self.relay.take();
        let each = |total: usize| total as f64 / count as f64;
        let is_read = |line: &&String| line.starts_with("GET") && !line.contains("list-type");
        let reads = traffic.requests.iter().filter(is_read).count();
        println!(
            "  {work}: {:.2} GET, {:.2} others, {:.0} KiB sent, {:.0} KiB received",
            each(reads),
            each(traffic.requests.len() - reads),
            each(traffic.sent) / 1024.0,
            each(traffic.received) / 1024.0
        );
        traffic
    }
}

fn report(work: &str, figure: String, target: &str, met: bool) -> bool {
    println!("{work:<32} {figure:<56} {target}: {}", verdict(met));
    met
}

fn ratio(work: &str, (ours, theirs): (f64, f64), most: f64) -> bool {
    let figure = format!("{}: {:.2} times {}", readable(ours), ours / theirs, readable(theirs));
    report(work, figure, &format!("at most {most}"), ours <= most * theirs)
}

fn compare() -> Result<bool> {
    let scale = if only_quick()? { 0.01 } else { 0.5 };
    let service = env::var("AWS_ENDPOINT_URL").map_err(|_| "run this under .ci/minio")?;
    let relay = Relay::to(service.trim_start_matches("http://").into())?;
    let desk = Desk { folder: tempfile::tempdir()?, oubliette: find_command()?, relay };
    let files = write_tables(scale, desk.folder.path());
    for store in [DIRECTORY, BUCKET] {
        printed(&mut desk.command(&[], &["init", store]))?;
        desk.sql(&[], &[store], SCHEMA)?;
        for (_, file) in &files {
            printed(desk.command(&[], &["import", store]).arg(file))?;
        }
        desk.sql(&[], &[store], &PRIMARY_KEYS.map(|key| format!("ALTER TABLE {key};")).concat())?;
    }
    let size = desk.folder.path().join(DIRECTORY).join("store").metadata()?.len();
    desk.bill(&format!("Loading a store of {}", mebibytes(size as f64)), 1);
    desk.sql(&[], &[BUCKET], "SELECT 1")?;
    desk.bill("Opening it", 1);

    let queries = queries(scale);
    let key = |at: u64| 1 + scramble(at) % (150_000.0 * scale) as u64;
    let point = |at| format!("SELECT c_name FROM customer WHERE c_custkey = {};", key(at));
    let points = String::from_iter((0..(100_000.0 * scale) as u64).map(point));
    let met = [
        ratio("TPC-H, warm", desk.both(&queries.join(";"))?, 1.2),
        ratio("Point queries, warm", desk.both(&points)?, 1.2),
        inserts(&desk)?,
        cold_scan(&desk, &queries[0])?,
        small_cache(&desk, &queries[..6].join(";"), size / 10)?,
    ];
    Ok(!met.contains(&false))
}

fn inserts(desk: &Desk) -> Result<bool> {
    const COUNT: usize = 200;
    printed(&mut desk.command(&[], &["user", "add", BUCKET, "ada"]))?;
    desk.sql(
        &[],
        &[BUCKET],
        "CREATE TABLE log (id SERIAL PRIMARY KEY, n INT); GRANT ALL ON log TO ada",
    )?;
    fs::write(desk.folder.path().join("insert.sql"), "INSERT INTO log (n) VALUES (1)")?;
    let proxy = Proxy::start(desk.command(&[], &["proxy", BUCKET]))?;
    let requests = |clients: usize| -> Result<f64> {
        let (mut pgbench, each) = (proxy.client("pgbench", PASSWORD), COUNT / clients);
        pgbench.args(["-n", "-finsert.sql", &format!("-c{clients}"), &format!("-t{each}")]);
        desk.relay.take();
        printed(pgbench.current_dir(&desk.folder))?;
        let traffic = desk.bill(&format!("An insert by one of {clients}"), each * clients);
        Ok(traffic.requests.len() as f64 / (each * clients) as f64)
    };
    let (alone, shared) = (requests(1)?, requests(CLIENTS)?);
    Ok(report("A durable insert", format!("{alone:.2} requests"), "at most 3", alone <= 3.0)
        & report("One of 16 at once", format!("{shared:.2} requests"), "under 1", shared < 1.0))
}

/// A query beside `curl`, which downloads the same objects sixteen at a time.
fn cold_scan(desk: &Desk, query: &str) -> Result<bool> {
    fs::remove_dir_all(desk.folder.path().join("cache"))?;
    desk.relay.take();
    let ours = desk.sql(&[], &[BUCKET], query)?.1;
    let requests = desk.bill("A scan with a cold cache", 1).requests;
    let paths = requests.iter().filter_map(|line| line.strip_prefix("GET ")?.split(' ').next());
    let user = [env::var("AWS_ACCESS_KEY_ID")?, env::var("AWS_SECRET_ACCESS_KEY")?].join(":");
    let mut curl = Command::new("curl");
    curl.args(["-sfZ", "--parallel-max", "16", "--parallel-immediate", "-u", &user]);
    curl.args(["--aws-sigv4", "aws:amz:us-east-1:s3", "-Hx-amz-content-sha256: UNSIGNED-PAYLOAD"]);
    for (at, path) in paths.filter(|path| path.contains("/packs/")).enumerate() {
        curl.arg(format!("{}{path}", desk.relay.endpoint)).arg(format!("-o{at}.pack"));
    }
    let theirs = timed(|| printed(curl.current_dir(&desk.folder)))?.1.as_secs_f64();
    Ok(ratio("A cold scan, beside a download", (ours, theirs), 2.0))
}

fn small_cache(desk: &Desk, script: &str, cache: u64) -> Result<bool> {
    const MOST_RESIDENT: u64 = 300 << 20;
    let store = [BUCKET, "--memory=96MiB", "--cache=small", &format!("--cache-size={cache}")];
    let (answers, time) = desk.sql(&["time", "-f%M", "-opeak"], &store, script)?;
    check(answers == desk.sql(&[], &[DIRECTORY], script)?.0, "queries through a small cache")?;
    let peak = fs::read_to_string(desk.folder.path().join("peak"))?.trim().parse::<u64>()? << 10;
    let caches = fs::read_dir(desk.folder.path().join("small"))?.flatten();
    let files = caches.flat_map(|it| fs::read_dir(it.path())).flatten().flatten();
    let held: u64 = files.flat_map(|file| file.metadata()).map(|file| file.len()).sum();
    let [shown, resident] = [held, peak].map(|bytes| mebibytes(bytes as f64));
    let figure = format!("{}, {shown} cached, {resident} resident", readable(time));
    let met = held <= cache && peak <= MOST_RESIDENT;
    Ok(report("A tenth as its cache, in 96 MiB", figure, "within both", met))
}
