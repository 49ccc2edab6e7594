//! The ten queries of Figure 4 of the ObliDB paper (Eskandarian and Zaharia), in standard spelling,
//! on generated tables of the paper's sizes.

use oubliette::Import;
use oubliette_testkit::postgres::Postgres;

use crate::compare::{Step, Tally};
use crate::new_store;

/// Each table's name and columns, and the query by which PostgreSQL generates it.
const TABLES: [(&str, &str, &str); 3] = [
    (
        "cfpb",
        "complaint_id INT, product VARCHAR(32), issue VARCHAR(32), date_received DATE,
         company VARCHAR(32), timely_response VARCHAR(3), consumer_disputed VARCHAR(3)",
        "SELECT n, (ARRAY['Credit card', 'Mortgage', 'Student loan'])[1 + n % 3], 'Issue ' || n % 89,
           CASE n WHEN 50000 THEN DATE '2017-08-17' ELSE DATE '2012-01-01' + n * 13 % 2003 END,
           CASE n % 200 WHEN 0 THEN 'Bank of America' ELSE 'Bank ' || n % 200 END,
           CASE WHEN random() < 0.1 THEN 'No' ELSE 'Yes' END,
           CASE WHEN random() < 0.8 THEN 'No' ELSE 'Yes' END
         FROM generate_series(1, 107000) n",
    ),
    (
        "rankings",
        "pageurl VARCHAR(100), pagerank INT, avgduration INT",
        "SELECT left(repeat(md5(n::text), 3), 20 + n % 71), (random() * 1004)::int, n % 100
         FROM generate_series(1, 360000) n",
    ),
    (
        "uservisits",
        "sourceip VARCHAR(16), desturl VARCHAR(100), visitdate DATE, adrevenue DOUBLE PRECISION",
        "SELECT host(inet '0.0.0.0' + (random() * 4294967295)::bigint),
           left(repeat(md5(n::text), 3), 20 + n % 71),
           DATE '1970-01-01' + (random() * 14975)::int, (random() * 1e6)::int / 1024.0
         FROM (SELECT 1 + (random() * 359999)::int AS n FROM generate_series(1, 350000)) pages",
    ),
];

const ONE_DAY: &str = "SELECT * FROM CFPB WHERE Date_Received = DATE '2013-05-14'";
const ONE_ROW: &str = "SELECT * FROM CFPB WHERE Date_Received = DATE '2017-08-17'";
const Q1: &str = "SELECT pageURL, pageRank FROM RANKINGS WHERE pageRank > 1000";

/// In the order of the figure, but that the scans come first. The table has no column `Bank`.
const ON_FLAT_TABLES: [&str; 5] = [
    ONE_DAY,
    Q1,
    "SELECT COUNT(*) FROM CFPB
     WHERE (Product = 'Credit card' OR Product = 'Mortgage') AND Timely_Response = 'No'
     GROUP BY Company",
    "SELECT SUBSTR(sourceIP, 1, 8), SUM(adRevenue) FROM USERVISITS GROUP BY SUBSTR(sourceIP, 1, 8)",
    "SELECT sourceIP, totalRevenue, avgPageRank FROM (
       SELECT sourceIP, AVG(pageRank) AS avgPageRank, SUM(adRevenue) AS totalRevenue
       FROM Rankings AS R, UserVisits AS UV
       WHERE R.pageURL = UV.destURL
         AND UV.visitDate BETWEEN Date('1980-01-01') AND Date('1980-04-01')
       GROUP BY UV.sourceIP
     ) AS totals ORDER BY totalRevenue DESC LIMIT 1",
];

const INDEXES: [&str; 2] =
    ["CREATE INDEX ON cfpb (date_received)", "CREATE INDEX ON rankings (pagerank)"];

const ON_INDEXES: [&str; 5] = [
    ONE_DAY,
    ONE_ROW,
    Q1,
    "INSERT INTO CFPB (Complaint_id, Product, Issue, Date_received, Company, Timely_response,
       Consumer_disputed)
     VALUES (4242, 'Credit Card', 'Rewards', '2017-09-01', 'Bank of America', 'Yes', 'No')",
    "DELETE FROM CFPB WHERE Company = 'Bank of America' AND Date_Received = DATE '2017-08-17'",
];

const WHAT_CHANGED: &str = "SELECT * FROM cfpb WHERE date_received >= '2017-08-01'";

#[test]
#[ignore = "needs PostgreSQL"]
fn the_queries_of_figure_4_agree_with_postgresql() {
    let (server, (folder, mut store)) = (Postgres::start(), new_store());
    for (name, columns, rows) in TABLES {
        let create = format!("CREATE TABLE {name} ({columns})");
        let file = folder.path().join(format!("{name}.csv"));
        server.run(&format!("{create}; SELECT setseed(0); INSERT INTO {name} {rows}; ANALYZE"));
        server.run(&format!("\\copy {name} TO '{}' CSV HEADER", file.display()));
        store.execute(&create, &[]).unwrap();
        store.import(Import::new(file)).unwrap();
    }
    let steps = [&ON_FLAT_TABLES[..], &INDEXES, &ON_INDEXES, &[WHAT_CHANGED]].concat();
    let mut tally = Tally::default();
    tally.compare(
        &mut store,
        &server,
        &Vec::from_iter(steps.into_iter().map(Step::both)),
        "ObliDB",
    );
    tally.assert_all_agree(ON_FLAT_TABLES.len() + ON_INDEXES.len() + 1);
}
