CREATE TABLE p (id INT PRIMARY KEY, name VARCHAR(8) NOT NULL DEFAULT 'none', code CHAR(3) UNIQUE, note TEXT) @
CREATE TABLE c (id INT PRIMARY KEY, p BIGINT REFERENCES p, code CHAR(3) REFERENCES p (code), n NUMERIC(6,2)) @
INSERT INTO p VALUES (1, 'ada', 'a', NULL), (2, DEFAULT, 'b', '17'), (3, 'eight ch    ', NULL, '  5')
INSERT INTO c VALUES (1, 1, 'a', 1.5), (2, 2, NULL, NULL)
INSERT INTO c VALUES (3, 5000000000, NULL, NULL)
INSERT INTO p VALUES (4, 'nine char')
INSERT INTO p VALUES (4, '世界世界世界世界', 'd', 'a note that is longer than sixteen bytes')
SELECT * FROM p
UPDATE p SET name = name || 'x' WHERE id = 4
UPDATE p SET name = name || '      ' WHERE id = 1 RETURNING name, length(name)
UPDATE p SET note = note || note || note WHERE id = 4
SELECT id FROM p WHERE note > 'a note that is longer than sixteen bytesa' OR name = '世界世界世界世界'

ALTER TABLE p ADD COLUMN a INT DEFAULT 7 NOT NULL, ADD b TEXT, ADD COLUMN IF NOT EXISTS id INT
ALTER TABLE p ADD z INT NOT NULL
ALTER TABLE p ADD a INT
ALTER TABLE p ADD s SERIAL UNIQUE
SELECT id, a, b FROM p
SELECT COUNT(DISTINCT s), MAX(s) FROM p
ALTER TABLE p DROP s, DROP COLUMN IF EXISTS nothing
SELECT nextval('p_s_seq')
ALTER TABLE p ALTER note TYPE INT
ALTER TABLE p ALTER note TYPE INT USING note::int
UPDATE p SET note = '0' WHERE id = 4
ALTER TABLE p ALTER note TYPE INT USING note::int + a, ALTER a TYPE BIGINT, ALTER COLUMN b SET DEFAULT 'a default of over sixteen bytes'
ALTER TABLE p ALTER name TYPE VARCHAR(4)
ALTER TABLE p ALTER name SET DATA TYPE TEXT
ALTER TABLE p ALTER b SET NOT NULL
ALTER TABLE p ALTER id DROP NOT NULL
ALTER TABLE p ALTER name DROP NOT NULL, ALTER a DROP DEFAULT, ALTER a DROP NOT NULL
INSERT INTO p (id) VALUES (5)
SELECT * FROM p
ALTER TABLE p RENAME COLUMN note TO number
ALTER TABLE p RENAME number TO a
ALTER TABLE p RENAME TO c
ALTER TABLE p RENAME TO parent
ALTER TABLE IF EXISTS p ADD x INT
ALTER TABLE parent DROP name
DELETE FROM parent WHERE id = 1
UPDATE c SET code = 'zz'
UPDATE c SET code = 'd'
ALTER TABLE parent ALTER id TYPE BIGINT USING id + 100
ALTER TABLE parent ALTER id TYPE BIGINT
ALTER TABLE parent DROP code
ALTER TABLE parent DROP code CASCADE
UPDATE c SET code = 'zz'
ALTER TABLE parent DROP CONSTRAINT p_pkey
ALTER TABLE parent RENAME CONSTRAINT p_pkey TO its_key
ALTER TABLE c ALTER n TYPE NUMERIC(3,0), ALTER code TYPE TEXT
SELECT * FROM c

BEGIN
ALTER TABLE c DROP n, ADD m INT DEFAULT 3
UPDATE c SET m = m + id, code = 'longer than sixteen bytes now'
ALTER TABLE c RENAME TO child
TRUNCATE parent, child
SELECT COUNT(*) FROM child
DROP TABLE parent, child
CREATE TABLE parent (x INT)
ROLLBACK
SELECT * FROM c JOIN parent ON c.p = parent.id
DROP TABLE parent
TRUNCATE parent CASCADE
SELECT COUNT(*) FROM c
DROP TABLE IF EXISTS nothing, parent CASCADE
INSERT INTO c (id, p) VALUES (1, 99)

CREATE INDEX one ON c USING btree (code)
CREATE INDEX two ON c (code text_pattern_ops)
CREATE INDEX three ON c (p DESC NULLS LAST, code) WITH (fillfactor = 70)
CREATE INDEX one ON c (p)
CREATE UNIQUE INDEX four ON c (code, p)
INSERT INTO c VALUES (2, 1, 'x'), (3, 2, 'x'), (4, 1, 'a code that is longer than sixteen')
INSERT INTO c VALUES (5, 1, 'x')
SELECT id FROM c WHERE p = 1 AND code = 'x'
SELECT id FROM c WHERE p = 1
DROP INDEX one, four
ALTER INDEX two RENAME TO five
DROP INDEX two
DROP INDEX c_pkey
SELECT id FROM c WHERE code = 'x'
VACUUM ANALYZE c
ANALYZE
ANALYZE nothing

CREATE TABLE w (c CHAR(3), v VARCHAR(3)) WITH (fillfactor = 100)
INSERT INTO w VALUES ('a', 'a'), ('ééé', 'ééé')
INSERT INTO w SELECT v, c FROM w RETURNING *
SELECT c, v, c || '|', c = 'a', c LIKE 'a  ' FROM w
INSERT INTO w VALUES ('éééé', '')
UPDATE w SET c = 'é' WHERE c = 'a' RETURNING c
DELETE FROM w WHERE c = 'ééé' RETURNING *
