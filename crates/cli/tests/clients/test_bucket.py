"""Stores in a bucket of the MinIO that .ci/minio starts."""

import hashlib
import http.server
import os
import shutil
import signal
import subprocess
import threading
import urllib.error
import urllib.request
from contextlib import contextmanager
from pathlib import Path

import pytest

ROWS = 60_000
SUMS = "SELECT COUNT(*), SUM(id) FROM visits"


class Desk:
    """A home folder, a cache, and a prefix of the bucket."""

    def __init__(self, folder):
        self.folder, self.url = folder, f"s3://oubliette/{folder.name}"
        self.environment = os.environ | {
            "OUBLIETTE_HOME": str(folder / "home"),
            "XDG_CACHE_HOME": str(folder / "cache"),
        }
        rows = (f"{at},{hashlib.sha256(bytes(at % 99)).hexdigest()}x\n" for at in range(ROWS))
        (folder / "visits.csv").write_text("id,note\n" + "".join(rows))

    def start(self, *arguments, program="OUBLIETTE", **environment):
        return subprocess.Popen(
            [os.environ[program], *arguments],
            cwd=self.folder,
            env=self.environment | environment,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        )

    def run(self, *arguments, status=0, **environment):
        process = self.start(*arguments, **environment)
        out, said = process.communicate(timeout=300)
        assert process.returncode == status, said
        return said if status else out

    def ask(self, store, sql, **environment):
        return self.run("sql", *store, "--format=csv", sql, **environment).splitlines()[-1:]

    def fill(self, store, **environment):
        self.run("init", *store, **environment)
        self.ask(store, "CREATE TABLE visits (id INT PRIMARY KEY, note TEXT)", **environment)
        self.run("import", *store, "visits.csv", **environment)

    def lose_cache(self):
        shutil.rmtree(self.folder / "cache")

    @contextmanager
    def runner(self):
        """Gives the process, and the arguments that reach its enclave."""
        image = Path(os.environ["OUBLIETTE_IMAGE"])
        arguments = ["--simulate", image, self.url, "--listen", "127.0.0.1:0"]
        with self.start(*arguments, program="OUBLIETTE_RUNNER") as process:
            try:
                line = next(line for line in process.stderr if "listening on " in line)
                address = line.split("listening on ")[1].strip()
                measurement = hashlib.sha256(image.read_bytes()).hexdigest()
                yield (
                    process,
                    [f"oubliette://{address}", "--allow-simulated", f"--enclave={measurement}"],
                )
            finally:
                process.kill()


@pytest.fixture
def desk(tmp_path):
    return Desk(tmp_path)


def sums(*more):
    return [f"{ROWS + len(more)},{sum(range(ROWS)) + sum(more)}"]


def test_the_life_of_a_store_as_a_directory(desk):
    store = [desk.url]
    assert "there is no store" in desk.run("status", *store, status=1)
    desk.fill(store)
    assert "already holds a store" in desk.run("init", desk.url + "/", status=1)
    (desk.folder / "note.txt").write_text("a fever")
    desk.run("docs", "add", *store, "note.txt")
    desk.lose_cache()
    assert desk.ask([*store, "--cache=small", "--cache-size=3MiB"], SUMS) == sums()
    assert sum(it.stat().st_size for it in (desk.folder / "small").glob("*/*")) <= 3 << 20
    desk.run("rekey", *store)
    desk.run("verify", *store)
    for source, target in [(desk.url, "here"), ("here", desk.url + "/again")]:
        desk.run("backup", source, "backup")
        desk.run("restore", target, "backup", "--replace")
        assert desk.ask([target], SUMS) == sums()
        assert desk.run("docs", "search", target, "fever") == "note.txt\n"
    assert "lacks changes" in desk.run("status", *store, status=3)


def test_a_killed_writer_of_a_directory_loses_nothing_with_its_cache(desk):
    desk.fill([desk.url])
    for key in [-1, -2]:
        with desk.start("sql", desk.url, "--format=csv") as writer:
            print(f"INSERT INTO visits VALUES ({key}) RETURNING id;", file=writer.stdin, flush=True)
            assert [writer.stdout.readline() for _ in range(2)] == ["id\n", f"{key}\n"]
            writer.kill()
        desk.lose_cache()
    assert desk.ask([desk.url], SUMS) == sums(-1, -2)


def test_a_directory_whose_objects_are_lost_is_refused(desk):
    desk.fill([desk.url])
    shutil.rmtree(Path(os.environ["OUBLIETTE_TEST_BUCKET"]) / desk.folder.name / "packs")
    desk.lose_cache()
    assert "is missing" in desk.run("verify", desk.url, status=3)


def test_what_keeps_a_directory_from_opening_is_named(desk):
    for url, environment, cause in [
        ("s3://absent/store", {}, "the bucket does not exist"),
        ("s3:///store", {}, "s3://BUCKET/PREFIX"),
        (desk.url, {"AWS_SECRET_ACCESS_KEY": "wrong"}, "check AWS_SECRET_ACCESS_KEY"),
        (desk.url, {"AWS_ACCESS_KEY_ID": "nobody"}, "no such AWS_ACCESS_KEY_ID"),
        (desk.url, {"AWS_ALLOW_HTTP": "false"}, "AWS_ALLOW_HTTP"),
        # Were it asked, the metadata service would be MinIO.
        (
            desk.url,
            {"AWS_ACCESS_KEY_ID": "", "AWS_METADATA_ENDPOINT": os.environ["AWS_ENDPOINT_URL"]},
            "--instance-credentials",
        ),
    ]:
        assert cause in desk.run("init", url, status=1, **environment)


@contextmanager
def relay(meddle):
    """Gives an endpoint that passes requests on. For each, `meddle` gives a status with which to
    refuse it, `None` to pass the answer on, or zero to lose that."""

    class Handler(http.server.BaseHTTPRequestHandler):
        def answer(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            status = meddle()
            if status:
                return self.send_error(status)
            url = os.environ["AWS_ENDPOINT_URL"] + self.path
            request = urllib.request.Request(url, body or None, self.headers, method=self.command)
            try:
                response = urllib.request.urlopen(request)
            except urllib.error.HTTPError as refusal:
                response = refusal
            if status is None:
                self.send_response_only(response.status)
                for header in response.headers.items():
                    self.send_header(*header)
                self.end_headers()
                self.wfile.write(response.read())

        do_GET = do_PUT = do_POST = do_DELETE = answer

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def test_a_directory_outlasts_throttling_errors_and_lost_answers(desk):
    fates = iter([None, 503, None, 0, None, None, 500, None, 0, None, 429] * 1000)
    with relay(lambda: next(fates)) as endpoint:
        desk.fill([desk.url], AWS_ENDPOINT_URL=endpoint)
        inserts = "".join(f"INSERT INTO visits VALUES ({-key});" for key in range(1, 9))
        desk.ask([desk.url], inserts, AWS_ENDPOINT_URL=endpoint)
    desk.lose_cache()
    assert desk.ask([desk.url], SUMS) == sums(*range(-8, 0))


def test_the_life_of_a_store_behind_the_enclave_with_a_kill_and_a_takeover(desk):
    with desk.runner() as (_, store):
        desk.fill(store)
        desk.run("rekey", *store)
        desk.ask(store, "INSERT INTO visits VALUES (-1)")
    desk.lose_cache()
    with desk.runner() as (first, old):
        desk.run("unlock", *old)
        desk.ask(old, "INSERT INTO visits VALUES (-2)")
        shutil.copytree(desk.folder / "home", desk.folder / "other")
        first.send_signal(signal.SIGSTOP)
        with desk.runner() as (_, new):
            desk.run("unlock", *new, "--replace")
            desk.ask(new, "INSERT INTO visits VALUES (-3)")
            first.send_signal(signal.SIGCONT)
            # A client that has not heard of the takeover.
            other = str(desk.folder / "other")
            for _ in range(2):
                stale = ["sql", *old, "INSERT INTO visits VALUES (-4)"]
                assert "taken the store over" in desk.run(*stale, status=1, OUBLIETTE_HOME=other)
            assert desk.ask(new, SUMS) == sums(-1, -2, -3)
            desk.run("backup", *new, "backup")
    desk.run("verify", "--backup", "backup")
    assert desk.ask([desk.url], SUMS) == sums(-1, -2, -3)
