CREATE TABLE t (id INT PRIMARY KEY, k INT, flag BOOLEAN, small SMALLINT DEFAULT 3, big BIGINT,
  price NUMERIC(7,2), r REAL, v DOUBLE PRECISION, day DATE, moment TIMESTAMP, s VARCHAR(8), c CHAR(4));
INSERT INTO t VALUES
  (1, 10, true, 3, 10, 1.5, 0.5, 0.25, '2020-02-29', '2020-02-29 13:45:30.25', 'ab', 'ab'),
  (2, 10, false, -7, 9223372036854775807, -20.25, 2.5, 'NaN', '1969-12-31', '0001-01-01', 'Ab%', 'é'),
  (3, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL),
  (4, 20, true, 32767, -5, 99999.99, -8, 100, '9999-12-31', '2000-01-01', '', '');
CREATE TABLE u (k BIGINT, n SMALLINT, s VARCHAR(3), v REAL);
INSERT INTO u VALUES (10, 1, 'a', 0), (10, 2, 'ab', 2.5), (20, 0, NULL, 7), (NULL, 5, '', NULL);
CREATE TABLE w (n INT REFERENCES t (id), label VARCHAR(5) NOT NULL);
INSERT INTO w VALUES (1, 'one'), (2, 'two'), (2, 'deux');
CREATE TABLE p (n INT, label VARCHAR(5)) WITH (pad = 8);
INSERT INTO p VALUES (1, 'one'), (5, 'five');
CREATE TABLE e (k INT, z INT);
