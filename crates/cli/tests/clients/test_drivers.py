"""asyncpg, node-postgres and JDBC."""

import asyncio
import os
import subprocess
from datetime import UTC, date, datetime, timedelta
from pathlib import Path
from urllib.parse import urlsplit
from uuid import uuid4

import asyncpg

HERE = Path(__file__).parent


def output(*command):
    environment = os.environ | {"TZ": "Europe/Berlin"}
    ran = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
    assert ran.returncode == 0, ran.stderr
    return ran.stdout.splitlines()


def test_an_asyncpg_pool_serves_many_tasks(url):
    row = (date(2024, 3, 14), datetime(2024, 3, 1, 9, tzinfo=UTC), timedelta(1), uuid4(), b"\0\1")

    async def book(pool):
        async with pool.acquire() as connection, connection.transaction():
            query = """INSERT INTO bookings (day, at, length, token, scan)
                VALUES ($1, $2, $3, $4, $5) RETURNING id"""
            return await connection.fetchval(query, *row)

    async def main():
        async with asyncpg.create_pool(url, min_size=2, max_size=4) as pool:
            await pool.execute("""CREATE TABLE bookings (id SERIAL PRIMARY KEY, day DATE,
                at TIMESTAMPTZ, length INTERVAL, token UUID, scan BYTEA)""")
            ids = await asyncio.gather(*(book(pool) for _ in range(12)))
            assert sorted(ids) == list(range(1, 13))
            found = await pool.fetch("SELECT * FROM bookings WHERE id = ANY($1) ORDER BY 1", [7, 2])
            assert list(map(tuple, found)) == [(2, *row), (7, *row)]

    asyncio.run(main())


def test_node_binds_dates(url):
    assert output("node", HERE / "dates.js", url) == [
        '{"id":1,"day":"2024-03-13T23:00:00.000Z","at":"2024-03-01T00:00:00.000Z"}',
        '{"count":"1"}',
    ]


def test_jdbc_binds_dates_and_reads_keys_and_metadata(url):
    parts = urlsplit(url)
    address = f"{parts.hostname}:{parts.port}{parts.path}"
    jdbc = f"jdbc:postgresql://{address}?user={parts.username}&password={parts.password}"
    assert output("java", "-cp", "/usr/share/java/postgresql.jar", HERE / "Stays.java", jdbc) == [
        "keys 1 2 3 4 5 6 7 8",
        "stay 2024-03-14 2024-03-01 09:30:00.0 2024-03-01T08:30Z 10.50",
        "tables stays",
        "columns id ward day seen at fee",
        "types bigserial int4 date timestamp timestamptz numeric",
        "primary id",
        "refers to wards",
        "indexes stays_pkey by_day by_day",
    ]
