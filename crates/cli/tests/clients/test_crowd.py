"""A hundred clients at once, of whom twenty load rows."""

from concurrent.futures import ThreadPoolExecutor
from threading import Barrier, Lock

import psycopg
import pytest

CLIENTS, ROUNDS, LOADED = 100, 3, 2000
SCHEMA = """CREATE TABLE accounts (id INT PRIMARY KEY, balance INT);
    INSERT INTO accounts SELECT n, 0 FROM generate_series(0, 3000) n;
    CREATE TABLE loaded (n INT)"""
LONG = "FROM accounts a JOIN accounts b ON a.id < b.id AND a.id::text || b.id LIKE '%7%7%'"


class Counter:
    """Bounds on a number that only grows, as its clients know them."""

    def __init__(self):
        self.lock, self.sent, self.done, self.seen = Lock(), 0, 0, 0

    def add(self, count, write):
        with self.lock:
            self.sent += count
        write()
        with self.lock:
            self.done += count

    def check(self, read):
        """Fails unless the read took effect at one moment between its call and its return."""
        least = max(self.done, self.seen)
        value = read()
        with self.lock:
            self.seen = max(self.seen, value)
        assert least <= value <= self.sent


def test_control_a_stale_read_is_caught():
    counter = Counter()
    counter.add(1, lambda: None)
    with pytest.raises(AssertionError):
        counter.check(lambda: 0)


def test_mixed_clients_are_linearizable_and_all_finish(url):
    moves, rows, ready = Counter(), Counter(), Barrier(CLIENTS, timeout=300)

    def act(connection, client):
        def number(query):
            return connection.execute(query).fetchone()[0]

        def move():
            with connection.transaction():
                connection.execute("UPDATE accounts SET balance = balance + 1 WHERE id = 0")
                connection.execute("UPDATE accounts SET balance = balance - 1 WHERE id = %s", [1])

        def load():
            with connection.cursor().copy("COPY loaded FROM STDIN") as copy:
                copy.write("1\n" * LOADED)

        match client % 10:
            case 0 | 1:
                moves.add(1, move)
            case 2 | 3:
                rows.add(LOADED, load)
            case 4:
                assert number("SELECT SUM(balance) FROM accounts") == 0
            case 5:
                connection.execute("SET statement_timeout = 20")
                with pytest.raises(psycopg.errors.QueryCanceled):
                    number(f"SELECT COUNT(*) {LONG}")
            case 6 | 7:
                rows.check(lambda: number("SELECT COUNT(*) FROM loaded"))
            case _:
                moves.check(lambda: number("SELECT balance FROM accounts WHERE id = 0"))

    def serve(connection, client):
        with connection:
            ready.wait()
            for _ in range(ROUNDS):
                act(connection, client)

    connections = [psycopg.connect(url, autocommit=True) for _ in range(CLIENTS)]
    connections[0].execute(SCHEMA)
    with ThreadPoolExecutor(CLIENTS) as pool:
        list(pool.map(serve, connections, range(CLIENTS)))
    assert (moves.done, rows.done) == (20 * ROUNDS, 20 * ROUNDS * LOADED)
