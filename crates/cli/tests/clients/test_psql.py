"""PostgreSQL's own shell."""

import os
import subprocess

import pytest

SCHEMA = """
CREATE TABLE wards (id INT PRIMARY KEY, name VARCHAR(16) NOT NULL UNIQUE);
CREATE TABLE "Stays" (ward INT REFERENCES wards, day DATE, fee NUMERIC(7,2) DEFAULT 0);
CREATE INDEX ON "Stays" (day);
"""


def run(url, script, *options):
    command = ["psql", "--no-psqlrc", "--set=ON_ERROR_STOP=1", *options, url]
    environment = os.environ | {"LC_ALL": "C.UTF-8"}
    return subprocess.run(
        command, input=script, env=environment, capture_output=True, text=True, check=False
    )


def psql(url, script):
    """What a script prints, with its spacing evened out."""
    ran = run(url, script)
    assert (ran.returncode, ran.stderr) == (0, "")
    return [" ".join(line.split()) for line in ran.stdout.splitlines() if line.strip("-+ ")]


@pytest.fixture
def clinic(url):
    assert psql(url, SCHEMA) == ["CREATE TABLE", "CREATE TABLE", "CREATE INDEX"]
    yield url
    psql(url, 'DROP TABLE "Stays"; DROP TABLE wards;')


def test_it_loads_queries_and_saves(clinic, tmp_path):
    stays = "ward,day,fee\n1,2024-02-29,10.50\n1,2024-03-01,\n2,2024-03-02,7.25\n"
    (tmp_path / "in.csv").write_text(stays)
    script = rf"""
        INSERT INTO wards VALUES (1, 'oncology'), (2, 'Säuglinge');
        \copy "Stays" FROM '{tmp_path}/in.csv' CSV HEADER
        SELECT name, SUM(fee) FROM wards JOIN "Stays" ON id = ward GROUP BY name ORDER BY 2;
        \copy (SELECT * FROM "Stays" ORDER BY day) TO '{tmp_path}/out.csv' (FORMAT csv, HEADER)
    """
    assert psql(clinic, script) == [
        "INSERT 0 2",
        "COPY 3",
        "name | sum",
        "Säuglinge | 7.25",
        "oncology | 10.50",
        "(2 rows)",
        "COPY 3",
    ]
    assert (tmp_path / "out.csv").read_text() == stays


def test_it_lists_tables_and_indexes(clinic):
    tables = ["public | Stays | table | alice", "public | wards | table | alice"]
    assert psql(clinic, r"\dt")[2:-1] == tables
    assert psql(clinic, r"\d")[2:-1] == tables
    assert psql(clinic, r"\dt public.w*")[2:-1] == tables[1:]
    assert psql(clinic, r"\di *pkey")[2:-1] == ["public | wards_pkey | index | alice | wards"]
    assert psql(clinic, r"\dn")[2:-1] == ["public | pg_database_owner"]
    assert psql(clinic, r"\l")[2].startswith("clinic | owner | UTF8")
    assert psql(clinic, r"\dt+")[2].startswith(tables[0])
    assert "Did not find any relation" in run(clinic, r"\d absent").stderr


def test_it_describes_tables_and_indexes(clinic):
    key = '"Stays_ward_fkey" FOREIGN KEY (ward) REFERENCES wards(id)'
    assert psql(clinic, r"\d wards") == [
        'Table "public.wards"',
        "Column | Type | Collation | Nullable | Default",
        "id | integer | | not null |",
        "name | character varying(16) | | not null |",
        "Indexes:",
        '"wards_pkey" PRIMARY KEY, btree (id)',
        '"wards_name_key" UNIQUE CONSTRAINT, btree (name)',
        "Referenced by:",
        f'TABLE ""Stays"" CONSTRAINT {key}',
    ]
    assert psql(clinic, r'\d "Stays"')[2:] == [
        "ward | integer | | |",
        "day | date | | |",
        "fee | numeric(7,2) | | | 0.00",
        "Indexes:",
        '"Stays_day_idx" btree (day)',
        "Foreign-key constraints:",
        key,
    ]
    assert psql(clinic, r"\d+ wards")[2].startswith("id | integer | | not null | | plain")
    assert psql(clinic, r"\d wards_pkey")[2:] == [
        "id | integer | yes | id",
        'primary key, btree, for table "public.wards"',
    ]


def test_it_shows_errors_with_their_hints(clinic):
    ran = run(clinic, "DROP TABLE wards;", "--set=VERBOSITY=verbose")
    assert "ERROR:  2BP01" in ran.stderr
    assert "HINT:  first run ALTER TABLE" in ran.stderr


def test_a_wrong_password_is_refused(url):
    ran = run(url.replace("horse", "mule"), "SELECT 1;")
    assert ran.returncode == 2
    assert 'password authentication failed for user "alice"' in ran.stderr


def test_a_schema_that_is_named_outranks_the_search_path(url):
    script = """
        CREATE SCHEMA other; CREATE TABLE t (n INT); CREATE TABLE other.t (n INT);
        SET search_path = other;
        COPY public.t FROM STDIN;\n1\n\\.
        SELECT COUNT(*) FROM t;
        SET search_path = '';
        COPY public.t TO STDOUT; COPY other.t TO STDOUT;
        DROP TABLE public.t, other.t; DROP SCHEMA other;
    """
    assert psql(url, script)[4:10] == ["COPY 1", "count", "0", "(1 row)", "SET", "1"]
