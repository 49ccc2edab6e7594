//! The Chinook script loads from its first table on, and queries over it agree with PostgreSQL.

use std::path::Path;

use oubliette_testkit::postgres::Postgres;

use crate::compare::{Step, Tally};
use crate::new_store;

const TABLES: &str = "album artist customer employee genre invoice invoice_line media_type \
    playlist playlist_track track";

/// Each has a total order.
const QUERIES: &str = "
SELECT ar.name, al.title, COUNT(*), SUM(t.milliseconds) / 60000
FROM artist ar JOIN album al USING (artist_id) JOIN track t USING (album_id)
GROUP BY ar.name, al.title ORDER BY 4 DESC, 1, 2;

SELECT c.customer_id, c.first_name || ' ' || c.last_name AS name, SUM(i.total)
FROM customer c JOIN invoice i ON i.customer_id = c.customer_id
GROUP BY c.customer_id ORDER BY 3 DESC, 1 LIMIT 10;

SELECT e.last_name, boss.last_name, COUNT(c.customer_id)
FROM employee e LEFT JOIN employee boss ON e.reports_to = boss.employee_id
  LEFT JOIN customer c ON c.support_rep_id = e.employee_id
GROUP BY 1, 2 ORDER BY 1;

SELECT ar.name FROM album al RIGHT JOIN artist ar USING (artist_id)
WHERE al.album_id IS NULL ORDER BY 1;

SELECT p.name, g.name, COUNT(DISTINCT t.album_id), AVG(t.unit_price)
FROM playlist p, playlist_track pt, track t, genre g
WHERE p.playlist_id = pt.playlist_id AND pt.track_id = t.track_id AND t.genre_id = g.genre_id
GROUP BY p.name, g.name HAVING COUNT(*) > 20 ORDER BY 1, 2;

SELECT i.billing_country, EXTRACT(YEAR FROM i.invoice_date), m.name, SUM(l.unit_price * l.quantity)
FROM invoice i NATURAL JOIN invoice_line l JOIN track t ON t.track_id = l.track_id
  JOIN media_type m ON m.media_type_id = t.media_type_id
GROUP BY 1, 2, 3 ORDER BY 1, 2, 3;

SELECT a.playlist_id, b.playlist_id, COUNT(*)
FROM playlist_track a JOIN playlist_track b ON a.track_id = b.track_id
WHERE a.playlist_id < b.playlist_id GROUP BY 1, 2 ORDER BY 1, 2;

SELECT track_id, name FROM track
WHERE composer ILIKE '%jobim%' AND track_id NOT IN (SELECT track_id FROM invoice_line) ORDER BY 1;

WITH spent AS (SELECT customer_id, SUM(total) AS total FROM invoice GROUP BY customer_id)
SELECT last_name, city, total FROM customer JOIN spent USING (customer_id)
WHERE total > (SELECT AVG(total) FROM spent) ORDER BY 1;

SELECT city FROM customer INTERSECT SELECT city FROM employee ORDER BY 1";

#[test]
#[ignore = "needs PostgreSQL and OUBLIETTE_TEST_DATA"]
fn chinook_loads_and_its_joins_agree_with_postgresql() {
    let folder = std::env::var_os("OUBLIETTE_TEST_DATA").expect("OUBLIETTE_TEST_DATA is not set");
    let path = Path::new(&folder).join("chinook/Chinook_PostgreSql.sql");
    let script = std::fs::read_to_string(path).unwrap();
    let load = oubliette::statements(&script[script.find("CREATE TABLE").unwrap()..]);
    let tables = TABLES.split(' ').map(|table| Step::both(format!("SELECT * FROM {table}")));
    let queries: Vec<_> = tables.chain(QUERIES.split(';').map(Step::ordered)).collect();

    let (server, (_folder, mut store)) = (Postgres::start(), new_store());
    let load: Vec<_> = load.map(|statement| Step::both(statement.as_str())).collect();
    for (steps, with_rows) in [(&load, 11), (&queries, queries.len())] {
        let mut tally = Tally::default();
        tally.compare(&mut store, &server, steps, "Chinook");
        tally.assert_all_agree(with_rows);
    }
}
