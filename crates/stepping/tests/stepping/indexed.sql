-- As flat.sql, for statements that use an ORAM. Of the people, 3 exists on the first side and 6 on the second.

CREATE UNIQUE INDEX people_id ON people (id)
CREATE INDEX visits_person ON visits (person)
SELECT name FROM people WHERE id = {3|6}
SELECT name FROM people WHERE id = {9803|-1}
SELECT cost FROM visits WHERE person = {3|12345}
SELECT name, cost FROM visits v JOIN people p ON p.id = v.person WHERE v.person = {10|6}
SELECT name FROM people WHERE id IN ({3|-5}, {10|19})
SET join = index
SELECT name, cost FROM visits v JOIN people p ON p.id = v.person WHERE v.id = {1|7}
CREATE INDEX visits_id ON visits (id)
SET join = merge
SELECT COUNT(*) FROM visits a JOIN visits b ON a.id = b.id WHERE a.ward = {1|2}
SELECT name, cost FROM visits v JOIN people p ON p.id = v.person WHERE ward <> {0|2}
RESET join
INSERT INTO people VALUES ({-7|20000}, '{Bo|Margaret}', NULL, {TRUE|FALSE})
!INSERT INTO people VALUES ({3|20000}, 'Twin', NULL, TRUE)
UPDATE people SET name = '{Al|Barbara}' WHERE id = {-99|6}
DELETE FROM people WHERE id = {10|-99}
SELECT COUNT(*) FROM people WHERE insured

-- The baseline keeps its result in an ORAM.
SET select = naive
SELECT * FROM visits WHERE ward = {1|7}
