//! The tables and queries of TPC-H, as `tpchgen` makes them.

use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};

use tpchgen::q_and_a;

/// The eight tables.
pub const SCHEMA: &str = "
CREATE TABLE region (r_regionkey INT, r_name CHAR(25), r_comment VARCHAR(152));
CREATE TABLE nation (n_nationkey INT, n_name CHAR(25), n_regionkey INT, n_comment VARCHAR(152));
CREATE TABLE part (p_partkey INT, p_name VARCHAR(55), p_mfgr CHAR(25), p_brand CHAR(10),
  p_type VARCHAR(25), p_size INT, p_container CHAR(10), p_retailprice NUMERIC(15,2),
  p_comment VARCHAR(23));
CREATE TABLE supplier (s_suppkey INT, s_name CHAR(25), s_address VARCHAR(40), s_nationkey INT,
  s_phone CHAR(15), s_acctbal NUMERIC(15,2), s_comment VARCHAR(101));
CREATE TABLE partsupp (ps_partkey INT, ps_suppkey INT, ps_availqty INT, ps_supplycost NUMERIC(15,2),
  ps_comment VARCHAR(199));
CREATE TABLE customer (c_custkey INT, c_name VARCHAR(25), c_address VARCHAR(40), c_nationkey INT,
  c_phone CHAR(15), c_acctbal NUMERIC(15,2), c_mktsegment CHAR(10), c_comment VARCHAR(117));
CREATE TABLE orders (o_orderkey INT, o_custkey INT, o_orderstatus CHAR(1),
  o_totalprice NUMERIC(15,2), o_orderdate DATE, o_orderpriority CHAR(15), o_clerk CHAR(15),
  o_shippriority INT, o_comment VARCHAR(79));
CREATE TABLE lineitem (l_orderkey INT, l_partkey INT, l_suppkey INT, l_linenumber INT,
  l_quantity NUMERIC(15,2), l_extendedprice NUMERIC(15,2), l_discount NUMERIC(15,2),
  l_tax NUMERIC(15,2), l_returnflag CHAR(1), l_linestatus CHAR(1), l_shipdate DATE,
  l_commitdate DATE, l_receiptdate DATE, l_shipinstruct CHAR(25), l_shipmode CHAR(10),
  l_comment VARCHAR(44))";

/// What follows `ALTER TABLE`, for each primary key.
pub const PRIMARY_KEYS: [&str; 8] = [
    "region ADD PRIMARY KEY (r_regionkey)",
    "nation ADD PRIMARY KEY (n_nationkey)",
    "part ADD PRIMARY KEY (p_partkey)",
    "supplier ADD PRIMARY KEY (s_suppkey)",
    "partsupp ADD PRIMARY KEY (ps_partkey, ps_suppkey)",
    "customer ADD PRIMARY KEY (c_custkey)",
    "orders ADD PRIMARY KEY (o_orderkey)",
    "lineitem ADD PRIMARY KEY (l_orderkey, l_linenumber)",
];

/// The same for each foreign key.
pub const FOREIGN_KEYS: [&str; 9] = [
    "nation ADD FOREIGN KEY (n_regionkey) REFERENCES region",
    "supplier ADD FOREIGN KEY (s_nationkey) REFERENCES nation",
    "customer ADD FOREIGN KEY (c_nationkey) REFERENCES nation",
    "partsupp ADD FOREIGN KEY (ps_partkey) REFERENCES part",
    "partsupp ADD FOREIGN KEY (ps_suppkey) REFERENCES supplier",
    "orders ADD FOREIGN KEY (o_custkey) REFERENCES customer",
    "lineitem ADD FOREIGN KEY (l_orderkey) REFERENCES orders",
    "lineitem ADD FOREIGN KEY (l_partkey, l_suppkey) REFERENCES partsupp",
    "lineitem ADD FOREIGN KEY (l_suppkey) REFERENCES supplier",
];

/// The number of each query, and parameters with which it selects rows at scale 0.01.
const QUERIES: [(i32, &str); 22] = [
    (1, "90"),
    (2, "15,BRASS,EUROPE"),
    (3, "BUILDING,1995-03-15"),
    (4, "1993-07-01"),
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
    (17, "Brand#23,MED BAG"),
    (18, "280"),
    (19, "Brand#12,Brand#23,Brand#34,1,10,20"),
    (20, "forest,1994-01-01,CANADA"),
    (21, "SAUDI ARABIA"),
    (22, "13,31,23,29,30,18,17"),
];

/// Where the parameters that the specification validates with are others.
const VALIDATING: [(i32, &str); 2] = [(11, "GERMANY,0.0001"), (18, "300")];

/// The text of each query, for tables of this `scale`.
pub fn queries(scale: f64) -> [String; 22] {
    QUERIES.map(|(number, parameters)| {
        let own = VALIDATING.iter().find(|each| each.0 == number && scale >= 1.0);
        query(number, own.map_or(parameters, |each| each.1))
    })
}

/// The query with its parameters, and without the precision that PostgreSQL does not read. The
/// view of query 15 becomes a `WITH`.
fn query(number: i32, parameters: &str) -> String {
    let mut sql =
        q_and_a::queries::query(number).unwrap().replace("day (3)", "day").replace(":s", "");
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

/// Writes each table into `folder` as CSV with a header, and gives its name and its file.
pub fn write_tables(scale: f64, folder: &Path) -> [(&'static str, PathBuf); 8] {
    use tpchgen::{csv::*, generators::*};
    macro_rules! table {
        ($name:literal, $generator:ident, $csv:ident) => {{
            let path = folder.join(concat!($name, ".csv"));
            let mut file = BufWriter::new(File::create(&path).unwrap());
            writeln!(file, "{}", $csv::header()).unwrap();
            for row in $generator::new(scale, 1, 1) {
                writeln!(file, "{}", $csv::new(row)).unwrap();
            }
            file.flush().unwrap();
            ($name, path)
        }};
    }
    [
        table!("region", RegionGenerator, RegionCsv),
        table!("nation", NationGenerator, NationCsv),
        table!("part", PartGenerator, PartCsv),
        table!("supplier", SupplierGenerator, SupplierCsv),
        table!("partsupp", PartSuppGenerator, PartSuppCsv),
        table!("customer", CustomerGenerator, CustomerCsv),
        table!("orders", OrderGenerator, OrderCsv),
        table!("lineitem", LineItemGenerator, LineItemCsv),
    ]
}
