"""pgbench and pg_dump."""

import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

PROGRAMS = max(Path("/usr/lib/postgresql").glob("*/bin"))


def run(program, *arguments, **options):
    ran = subprocess.run(
        [PROGRAMS / program, *arguments], capture_output=True, text=True, check=False, **options
    )
    assert ran.returncode == 0, ran.stderr
    return ran.stdout


def psql(url, script):
    return run("psql", "-XqAt", "--set=ON_ERROR_STOP=1", url, input=script)


@pytest.fixture
def postgres():
    """Gives the address of a database, on a server that listens only in a private folder."""
    with tempfile.TemporaryDirectory() as folder:
        # The server refuses to run as root.
        options = {"cwd": folder, "user": "postgres" if os.geteuid() == 0 else os.geteuid()}
        shutil.chown(folder, options["user"])
        run("initdb", "-Ddata", "-NUalice", "-Atrust", "-EUTF8", "--locale=C.UTF-8", **options)
        settings = f"-k '{folder}' -c listen_addresses= -c fsync=off"
        run("pg_ctl", "-Ddata", "-wllog", "-o", settings, "start", **options)
        yield lambda name: f"postgresql://alice@/{name}?host={folder}"
        run("pg_ctl", "-Ddata", "-mimmediate", "stop", **options)


def dump(url):
    """The sorted lines of a dump, in which the order of rows does not show."""
    lines = run("pg_dump", url).splitlines()
    return sorted(it for it in lines if not it.startswith(("\\restrict", "\\unrestrict")))


def test_chinook_goes_in_and_comes_back(url, postgres):
    script = Path(os.environ["OUBLIETTE_TEST_DATA"]) / "chinook/Chinook_PostgreSql.sql"
    psql(postgres("postgres"), script.read_text() + "CREATE DATABASE again;")
    psql(url, run("pg_dump", postgres("chinook")))
    assert psql(url, "SELECT COUNT(*), SUM(total) FROM invoice") == "412|2328.60\n"
    psql(postgres("again"), run("pg_dump", url))
    assert dump(postgres("again")) == dump(postgres("chinook"))


def test_pgbench_leaves_balances_that_agree(url):
    run("pgbench", "--initialize", url)
    for mode in ["simple", "prepared"]:
        options = ["--client=4", "--jobs=4", "--transactions=12", "--no-vacuum"]
        said = run("pgbench", *options, f"--protocol={mode}", url)
        assert "processed: 48/48" in said
    sums = """SELECT SUM(abalance) FROM pgbench_accounts; SELECT SUM(bbalance) FROM pgbench_branches;
        SELECT SUM(tbalance) FROM pgbench_tellers; SELECT SUM(delta) FROM pgbench_history;"""
    assert len(set(psql(url, sums).split())) == 1
    assert psql(url, "SELECT COUNT(*) FROM pgbench_history") == "96\n"


def test_schemas_checks_and_views_go_in_and_come_back(url, postgres):
    script = """CREATE SCHEMA ward;
        CREATE TABLE ward.beds (id SERIAL PRIMARY KEY, name TEXT CHECK (name LIKE 'b%'));
        CREATE VIEW ward.names AS SELECT name FROM ward.beds WHERE name NOT ILIKE 'B2';
        INSERT INTO ward.beds (name) VALUES ('b1'), ('b2'); CREATE DATABASE again;"""
    psql(postgres("postgres"), script)
    psql(url, run("pg_dump", postgres("postgres")))
    psql(postgres("again"), run("pg_dump", "--schema=ward", url))
    for each in [url, postgres("again")]:
        script = "INSERT INTO ward.beds (name) VALUES ('b3') RETURNING id;"
        assert psql(each, script + "SELECT * FROM ward.names ORDER BY 1") == "3\nb1\nb3\n"
