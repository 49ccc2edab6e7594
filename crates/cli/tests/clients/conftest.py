"""A store with the user alice, and a proxy in front of it.

OUBLIETTE names the command. The enclave's tests also need OUBLIETTE_RUNNER and OUBLIETTE_IMAGE.
"""

import hashlib
import os
import subprocess
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pytest

PASSWORD = "correct horse"


@contextmanager
def server(command, environment):
    """Runs a server on a free port, and gives its address. It must stop cleanly."""
    command = [*command, "--listen", "127.0.0.1:0"]
    with subprocess.Popen(command, env=environment, stderr=subprocess.PIPE, text=True) as process:
        try:
            said = ""
            while "listening on " not in said:
                line = process.stderr.readline()
                assert line, said
                said += line
            yield said.split("listening on ")[1].strip()
        finally:
            process.terminate()
        assert process.wait(timeout=60) == 0, process.stderr.read()


@pytest.fixture(scope="module", params=["directory", "enclave"])
def url(request, tmp_path_factory):
    """Where alice connects."""
    folder = tmp_path_factory.mktemp(request.param)
    oubliette = os.environ["OUBLIETTE"]
    environment = os.environ | {
        "OUBLIETTE_HOME": str(folder / "home"),
        "OUBLIETTE_NEW_PASSWORD": PASSWORD,
    }
    with ExitStack() as servers:
        store = [folder / "store"]
        if request.param == "enclave":
            image = Path(os.environ["OUBLIETTE_IMAGE"])
            runner = [os.environ["OUBLIETTE_RUNNER"], "--simulate", image, folder / "store"]
            address = servers.enter_context(server(runner, environment))
            measurement = hashlib.sha256(image.read_bytes()).hexdigest()
            store = [f"oubliette://{address}", "--allow-simulated", "--enclave", measurement]
        for arguments in [
            ["init", *store],
            ["user", "add", *store, "alice"],
            ["sql", *store, "GRANT CREATE ON SCHEMA public TO alice"],
        ]:
            subprocess.run([oubliette, *arguments], env=environment, check=True)
        address = servers.enter_context(server([oubliette, "proxy", *store], environment))
        yield f"postgresql://alice:{PASSWORD.replace(' ', '%20')}@{address}/clinic"
