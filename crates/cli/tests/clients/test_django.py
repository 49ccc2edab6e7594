"""A new Django project, changed only in where its database is."""

import os
import subprocess
import sys
from pathlib import Path
from urllib.parse import unquote, urlsplit


def test_a_new_project_migrates_and_its_admin_pages_work(url, tmp_path):
    def run(*arguments, **options):
        environment = os.environ | {"DJANGO_SUPERUSER_PASSWORD": "a long password"}
        ran = subprocess.run(
            [sys.executable, *arguments],
            cwd=tmp_path,
            env=environment,
            capture_output=True,
            text=True,
            check=False,
            **options,
        )
        assert ran.returncode == 0, ran.stderr
        return ran.stdout

    run("-m", "django", "startproject", "clinic", ".")
    parts = urlsplit(url)
    database = {
        "ENGINE": "django.db.backends.postgresql",
        "NAME": "clinic",
        "USER": parts.username,
        "PASSWORD": unquote(parts.password),
        "HOST": parts.hostname,
        "PORT": parts.port,
    }
    with (tmp_path / "clinic/settings.py").open("a") as settings:
        print("DATABASES =", {"default": database}, file=settings)

    assert "Applying sessions.0001_initial... OK" in run("manage.py", "migrate")
    assert "No migrations to apply" in run("manage.py", "migrate")
    run("manage.py", "createsuperuser", "--no-input", "--username=root", "--email=root@example.com")
    pages = Path(__file__).with_name("django_pages.py").read_text()
    assert run("manage.py", "shell", "--no-imports", "-c", pages) == "['root']\n"
    assert "username = models.CharField(unique=True, max_length=150)" in run(
        "manage.py", "inspectdb", "auth_user"
    )
