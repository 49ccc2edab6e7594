//! The TPC-H queries that have no correlated subquery agree with PostgreSQL.

#![allow(clippy::unwrap_used)]

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use oubliette::{Import, Options, Outcome, Store, Value};
use tempfile::TempDir;
use tpchgen::q_and_a::queries;

const SCALE: f64 = 0.01;

const SCHEMA: &str = "
CREATE TABLE region (r_regionkey INT, r_name VARCHAR(25), r_comment VARCHAR(152));
CREATE TABLE nation (n_nationkey INT, n_name VARCHAR(25), n_regionkey INT, n_comment VARCHAR(152));
CREATE TABLE part (p_partkey INT, p_name VARCHAR(55), p_mfgr VARCHAR(25), p_brand VARCHAR(10),
  p_type VARCHAR(25), p_size INT, p_container VARCHAR(10), p_retailprice NUMERIC(15,2),
  p_comment VARCHAR(23));
CREATE TABLE supplier (s_suppkey INT, s_name VARCHAR(25), s_address VARCHAR(40), s_nationkey INT,
  s_phone VARCHAR(15), s_acctbal NUMERIC(15,2), s_comment VARCHAR(101));
CREATE TABLE partsupp (ps_partkey INT, ps_suppkey INT, ps_availqty INT, ps_supplycost NUMERIC(15,2),
  ps_comment VARCHAR(199));
CREATE TABLE customer (c_custkey INT, c_name VARCHAR(25), c_address VARCHAR(40), c_nationkey INT,
  c_phone VARCHAR(15), c_acctbal NUMERIC(15,2), c_mktsegment VARCHAR(10), c_comment VARCHAR(117));
CREATE TABLE orders (o_orderkey INT, o_custkey INT, o_orderstatus VARCHAR(1),
  o_totalprice NUMERIC(15,2), o_orderdate DATE, o_orderpriority VARCHAR(15), o_clerk VARCHAR(15),
  o_shippriority INT, o_comment VARCHAR(79));
CREATE TABLE lineitem (l_orderkey INT, l_partkey INT, l_suppkey INT, l_linenumber INT,
  l_quantity NUMERIC(15,2), l_extendedprice NUMERIC(15,2), l_discount NUMERIC(15,2),
  l_tax NUMERIC(15,2), l_returnflag VARCHAR(1), l_linestatus VARCHAR(1), l_shipdate DATE,
  l_commitdate DATE, l_receiptdate DATE, l_shipinstruct VARCHAR(25), l_shipmode VARCHAR(10),
  l_comment VARCHAR(44))";

/// The number of each query, and its substitution parameters.
const QUERIES: [(i32, &str); 16] = [
    (1, "90"),
    (3, "BUILDING,1995-03-15"),
    (5, "ASIA,1994-01-01"),
    (6, "1994-01-01,0.06,24"),
    (7, "FRANCE,GERMANY"),
    (8, "CANADA,AMERICA,ECONOMY ANODIZED STEEL"),
    (9, "green"),
    (10, "1993-10-01"),
    (11, "GERMANY,0.001"),
    (12, "MAIL,SHIP,1994-01-01"),
    (13, "special,requests"),
    (14, "1995-09-01"),
    (15, "1996-01-01"),
    (16, "Brand#45,MEDIUM POLISHED,49,14,23,45,19,3,36,9"),
    (18, "280"),
    (19, "Brand#12,Brand#23,Brand#34,1,10,20"),
];

/// A server of its own, which listens only on a socket in a private folder.
struct Postgres {
    folder: TempDir,
    programs: PathBuf,
    /// The server refuses to run as root.
    is_root: bool,
}

impl Postgres {
    fn start() -> Self {
        let versions = fs::read_dir("/usr/lib/postgresql").expect("install Debian's postgresql");
        let programs = versions.map(|version| version.unwrap().path().join("bin")).max().unwrap();
        let folder = tempfile::tempdir().unwrap();
        let is_root = folder.path().metadata().unwrap().uid() == 0;
        output(Command::new("chmod").arg("700").arg(folder.path()));
        if is_root {
            output(Command::new("chown").arg("postgres").arg(folder.path()));
        }
        let server = Self { folder, programs, is_root };
        output(server.tool("initdb").args(["-NUtest", "-Atrust", "-EUTF8", "--locale=C"]));
        let socket = server.folder.path().display();
        let options = format!("-k '{socket}' -p 5432 -c listen_addresses= -c fsync=off");
        output(server.tool("pg_ctl").args(["-w", "-l", "log", "-o", &options, "start"]));
        server
    }

    fn tool(&self, name: &str) -> Command {
        let mut command = Command::new(if self.is_root { "runuser" } else { "env" });
        if self.is_root {
            command.args(["-u", "postgres", "--"]);
        }
        command.arg(self.programs.join(name)).args(["-D", "data"]).current_dir(self.folder.path());
        command
    }

    /// The rows that `sql` gives, with `|` between their values.
    fn run(&self, sql: &str) -> Vec<String> {
        let mut psql = Command::new(self.programs.join("psql"));
        psql.env_clear().arg("-h").arg(self.folder.path());
        psql.args(["-p5432", "-Utest", "-dpostgres", "-XqAt", "-c", sql]);
        output(&mut psql).lines().map(str::to_owned).collect()
    }
}

impl Drop for Postgres {
    fn drop(&mut self) {
        _ = self.tool("pg_ctl").args(["-m", "immediate", "stop"]).output();
    }
}

fn output(command: &mut Command) -> String {
    let output = command.output().unwrap();
    assert!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

fn load(store: &mut Store, server: &Postgres, folder: &Path) {
    use tpchgen::{csv::*, generators::*};
    macro_rules! table {
        ($name:literal, $generator:ident, $csv:ident) => {{
            let rows = $generator::new(SCALE, 1, 1).into_iter();
            let rows: String = rows.map(|row| format!("{}\n", $csv::new(row))).collect();
            ($name, format!("{}\n{rows}", $csv::header()))
        }};
    }
    server.run(SCHEMA);
    SCHEMA.split(';').for_each(|create| _ = store.execute(create, &[]).unwrap());
    for (name, text) in [
        table!("region", RegionGenerator, RegionCsv),
        table!("nation", NationGenerator, NationCsv),
        table!("part", PartGenerator, PartCsv),
        table!("supplier", SupplierGenerator, SupplierCsv),
        table!("partsupp", PartSuppGenerator, PartSuppCsv),
        table!("customer", CustomerGenerator, CustomerCsv),
        table!("orders", OrderGenerator, OrderCsv),
        table!("lineitem", LineItemGenerator, LineItemCsv),
    ] {
        let file = folder.join(format!("{name}.csv"));
        fs::write(&file, text).unwrap();
        server.run(&format!("\\copy {name} FROM '{}' CSV HEADER", file.display()));
        store.import(Import::new(file)).unwrap();
    }
    server.run("ANALYZE");
}

/// The query with its parameters, and without the precision that PostgreSQL does not read. The
/// view of query 15 becomes a `WITH`.
fn query(number: i32, parameters: &str) -> String {
    let mut sql = queries::query(number).unwrap().replace("day (3)", "day").replace(":s", "");
    for (at, value) in Vec::from_iter(parameters.split(',')).into_iter().enumerate().rev() {
        sql = sql.replace(&format!(":{}", at + 1), value);
    }
    match Vec::from_iter(sql.split(';'))[..] {
        [view, select, _, _] => {
            format!(
                "{}) {select}",
                view.replace("create view", "with").replacen(") as", ") as (", 1)
            )
        }
        _ => sql,
    }
}

/// Whether two rows are equal, but for the places to which a quotient is carried.
fn same(ours: &str, theirs: &str) -> bool {
    let is_quotient =
        |text: &str| text.split_once('.').is_some_and(|(_, places)| places.len() == 16);
    let near = |a: &str, b: &str| match (a.parse::<f64>(), b.parse::<f64>()) {
        (Ok(a), Ok(b)) => (a - b).abs() <= 1e-15 * b.abs().max(1.0),
        _ => false,
    };
    let (ours, theirs) = (Vec::from_iter(ours.split('|')), Vec::from_iter(theirs.split('|')));
    ours.len() == theirs.len()
        && ours.iter().zip(theirs).all(|(&a, b)| a == b || (is_quotient(a) && near(a, b)))
}

#[test]
fn control_a_wrong_digit_is_noticed() {
    assert!(same("a|0.3333333333333333", "a|0.33333333333333333333"));
    assert!(!same("a|0.3333333333333333", "a|0.33333333333343333333"));
    assert!(!same("a|1.50", "a|1.5"));
}

#[test]
#[ignore = "needs PostgreSQL"]
fn tpc_h_queries_agree_with_postgresql() {
    let (server, folder) = (Postgres::start(), tempfile::tempdir().unwrap());
    let options = Options::new().home(folder.path().join("home"));
    let mut store = options.create(folder.path().join("store")).unwrap();
    load(&mut store, &server, folder.path());
    for (number, parameters) in QUERIES {
        let sql = query(number, parameters);
        let outcome = store.execute(&sql, &[]).unwrap_or_else(|error| panic!("{number}: {error}"));
        let Outcome::Rows(rows) = outcome else { panic!("query {number} gave no rows") };
        let line = |row: Vec<Value>| Vec::from_iter(row.iter().map(Value::to_string)).join("|");
        let (ours, theirs) = (Vec::from_iter(rows.map(|row| line(row.unwrap()))), server.run(&sql));
        assert!(theirs.iter().any(|row| !row.is_empty()), "query {number} selects nothing");
        assert_eq!(ours.len(), theirs.len(), "query {number}");
        for (ours, theirs) in ours.iter().zip(&theirs) {
            assert!(same(ours, theirs), "query {number} gave {ours}, not {theirs}");
        }
    }
}
