"""psycopg 3, and pandas over it."""

from datetime import UTC, date, datetime
from decimal import Decimal

import pandas as pd
import psycopg
import pytest

COLUMNS = """id INT PRIMARY KEY, flag BOOLEAN, small SMALLINT, big BIGINT, fee NUMERIC(38,5),
    ratio REAL, pulse DOUBLE PRECISION, day DATE, seen TIMESTAMP, note TEXT"""
TYPES = "int4 bool int2 int8 numeric float4 float8 date timestamp varchar"
SEEN = datetime.fromisoformat("1969-07-20 20:17:40.000001")
ROWS = [
    (1, True, -7, 2**63 - 1, Decimal("-0.00120"), 0.5, 0.1, date.min, SEEN, "tab\t'é\"\\\n"),
    (2, False, 0, -(2**63), Decimal("9" * 33 + ".99999"), -2.0, 1e300, date.max, SEEN, ""),
    (3, *[None] * 9),
]
ALL = "SELECT * FROM samples ORDER BY id"


@pytest.fixture
def connection(url):
    with psycopg.connect(url) as connection:
        connection.execute(f"CREATE TABLE samples ({COLUMNS})")
        connection.commit()
        yield connection
        connection.rollback()
        connection.execute("DROP TABLE samples")


def load(connection, mark="%s"):
    insert = f"INSERT INTO samples VALUES ({', '.join([mark] * 10)})"
    connection.cursor().executemany(insert, ROWS)


def count(connection):
    return connection.execute("SELECT COUNT(*) FROM samples").fetchone()[0]


@pytest.mark.parametrize("mark", ["%s", "%t", "%b"])
def test_every_type_comes_back_as_it_went(connection, mark):
    load(connection, mark)
    for binary in [False, True]:
        assert connection.execute(ALL, binary=binary).fetchall() == ROWS


@pytest.mark.parametrize("layout", ["text", "binary"])
def test_copy_gives_back_what_it_took(connection, layout):
    cursor = connection.cursor()
    with cursor.copy(f"COPY samples FROM STDIN (FORMAT {layout})") as copy:
        copy.set_types(TYPES.split())
        for row in ROWS:
            copy.write_row(row)
    assert cursor.rowcount == len(ROWS)
    with cursor.copy(f"COPY ({ALL}) TO STDOUT (FORMAT {layout})") as copy:
        copy.set_types(TYPES.split())
        assert list(copy.rows()) == ROWS


def test_a_long_copy_is_all_or_nothing(url):
    numbers = "".join(f"{n}\n" for n in range(70_000))
    with psycopg.connect(url, autocommit=True) as connection:
        cursor = connection.execute("CREATE TABLE numbers (n INT)")
        with (
            pytest.raises(psycopg.DataError, match='line 70001: column "n"'),
            cursor.copy("COPY numbers FROM STDIN") as copy,
        ):
            copy.write(numbers + "many\n")
        with cursor.copy("COPY numbers FROM STDIN") as copy:
            copy.write(numbers)
        assert sorted(n for (n,) in cursor.execute("SELECT n FROM numbers")) == list(range(70_000))
        cursor.execute("DROP TABLE numbers")


def test_a_repeated_statement_is_prepared(connection):
    load(connection)
    for at in range(12):
        row = ROWS[at % 3]
        found = connection.execute("SELECT note FROM samples WHERE id = %s LIMIT %s", [row[0], 1])
        assert found.fetchall() == [row[-1:]]
    moment = SEEN.replace(tzinfo=UTC)
    assert connection.execute("DELETE FROM samples WHERE seen = %s", [moment]).rowcount == 2


def test_an_error_fails_the_transaction(connection):
    load(connection)
    with pytest.raises(psycopg.errors.UniqueViolation):
        connection.execute("INSERT INTO samples (id) VALUES (%s)", [1])
    with pytest.raises(psycopg.errors.InFailedSqlTransaction):
        count(connection)
    connection.rollback()
    assert count(connection) == 0


@pytest.mark.filterwarnings("ignore:pandas only supports SQLAlchemy")
def test_pandas_reads_over_psycopg(connection):
    load(connection)
    query = "SELECT id, pulse, seen FROM samples WHERE id < %(end)s ORDER BY id"
    frame = pd.read_sql(query, connection, params={"end": 3})
    assert frame.to_dict("list") == {"id": [1, 2], "pulse": [0.1, 1e300], "seen": [SEEN, SEEN]}
    query = """SELECT column_name FROM information_schema.columns
        WHERE table_name = %s AND udt_name LIKE 'int%%' ORDER BY ordinal_position"""
    frame = pd.read_sql(query, connection, params=["samples"])
    assert list(frame.column_name) == ["id", "small", "big"]
