-- One statement a line, on the tables of main.rs, whose rows differ between the two sides.
-- {a|b} is a on one side and b on the other. A statement that starts with ! must fail on both.

-- Filters and expressions
SELECT id, name FROM people WHERE id > {3|200} AND (insured OR born IS NULL)
SELECT id + {1|-77}, id * ward, id / {3|1000}, id % {7|2}, -cost, ABS(cost) FROM visits
SELECT cost * {1.5|9.2}, cost / {3|7}, ROUND(cost, 1), CAST(cost AS INT) FROM visits
SELECT dose * {2|9} + 1, CAST(dose AS BIGINT), dose / {3|8} FROM visits WHERE dose < {10|900}
SELECT UPPER(name), LENGTH(name), name || '{x|y}', SUBSTRING(name FROM {1|4} FOR {9|2}) FROM people
SELECT id FROM people WHERE name LIKE '{%a%|_d_}' OR name ILIKE '{É%|%ER}' OR name < '{b|Z}'
SELECT CASE WHEN insured THEN name ELSE '{no|na}' END, COALESCE(born, DATE '{2000-01-01|1970-12-31}') FROM people
SELECT EXTRACT(YEAR FROM born), born + {1|400}, CAST(id AS VARCHAR(12)) FROM people
SELECT id FROM visits WHERE ward IN ({0|9}, {1|3}) AND cost BETWEEN {0|5} AND {10|99}
SELECT id FROM people WHERE name = '{Ada|Linus}' OR name IN ('{12|x}', '{y|ward_7}')
SELECT id FROM visits WHERE id < {1|7} + 2 OR person >= (SELECT MIN(id) FROM people)
!SELECT 1 / (id - {3|30}) FROM visits

-- Each way to select
SET select = compaction
SELECT * FROM visits WHERE ward = {1|7}
SET select = small
SELECT * FROM visits WHERE ward = {1|7}
SET select = large
SELECT * FROM visits WHERE ward = {1|7}
SET select = continuous
SELECT * FROM visits WHERE id BETWEEN {1|20} AND {3|35}
RESET select

-- Aggregates, order and sets
SELECT COUNT(*), COUNT(cost), SUM(cost), AVG(cost), MIN(dose), MAX(person) FROM visits WHERE id < {5|35}
SET grouping = low
SELECT ward, COUNT(*), SUM(cost) FROM visits GROUP BY ward HAVING COUNT(*) > {1|9}
SET grouping = high
SELECT name, MIN(born), AVG(id) FROM people GROUP BY name
RESET grouping
SELECT ward, COUNT(DISTINCT person) FROM visits GROUP BY ward
SELECT DISTINCT name FROM people
SELECT * FROM people ORDER BY name DESC, born
SELECT * FROM visits ORDER BY cost LIMIT 5
SELECT id FROM people UNION SELECT person FROM visits
SELECT id FROM people EXCEPT SELECT person FROM visits

-- Joins and subqueries
SELECT name, cost FROM people p JOIN visits v ON v.person = p.id WHERE ward <> {0|2}
SELECT name, SUM(cost) FROM people p LEFT JOIN visits v ON v.person = p.id GROUP BY name
SELECT name, ward FROM people p FULL JOIN visits v ON v.person = p.id
SELECT COUNT(*) FROM people p, visits v WHERE p.id < v.id + {0|50}
SELECT name FROM people p WHERE EXISTS (SELECT 1 FROM visits WHERE person = p.id AND ward = {1|3})
SELECT id FROM visits WHERE person NOT IN (SELECT id FROM people WHERE insured)
SELECT id FROM visits v WHERE cost > (SELECT AVG(cost) FROM visits w WHERE w.ward = v.ward)

-- Windows, series and functions
SELECT RANK() OVER w, SUM(cost) OVER w, LAG(id, {1|2}) OVER w FROM visits WINDOW w AS (PARTITION BY ward ORDER BY id)
SELECT ward, STDDEV(dose), PERCENTILE_DISC({0.1|0.9}) WITHIN GROUP (ORDER BY cost) FROM visits GROUP BY ward
SELECT SUM(n) FROM generate_series({1|5}, {3|20}) n
SELECT SUM(n), COUNT(n) FROM generate_series({1|5}, {5000|4990}) n
SELECT SQRT(ABS(dose)), LN(ABS(dose) + {1|9}) FROM visits
SELECT name ~ '{^a|b$}', SPLIT_PART(name, '{a|e}', {1|2}), TO_CHAR(born, '{YYYY|MM}') FROM people

-- Writes
INSERT INTO people VALUES ({1|99999}, '{Bo|Margaret}', '{1999-09-09|2024-02-29}', {TRUE|FALSE})
UPDATE visits SET cost = cost + {1|2} WHERE ward = {0|9}
DELETE FROM visits WHERE id < {0|30}
SELECT * FROM visits

-- Keys, and text that grows
CREATE TABLE wards (id SMALLINT PRIMARY KEY, note TEXT) WITH (storage = 'flat')
INSERT INTO wards VALUES (0, 'a'), ({1|2}, '{seen by the night nurse at about four|a note of more than thirty-two bytes}'), ({2|1}, NULL), (3, 'b'), (4, 'c')
ALTER TABLE visits ADD FOREIGN KEY (ward) REFERENCES wards
SELECT MAX(note) FROM visits v JOIN wards w ON w.id = v.ward WHERE note LIKE '{%nurse%|a%es}'
!DELETE FROM wards WHERE id >= {0|-9}

-- Padding
SET pad = 64
SELECT name, COUNT(*) FROM people p JOIN visits v ON v.person = p.id WHERE ward < {1|9} GROUP BY name
