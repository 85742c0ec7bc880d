"""Database servers of the tests' own, on loopback."""

import os
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import pytest

from vicinal import InputError
from vicinal.io.databases.address import address_of
from vicinal.io.databases.sql.base import connected

PASSWORD = "s3:cr@t/#?ß"  # as people paste it, with nothing escaped
_USER = "nobody" if hasattr(os, "geteuid") and os.geteuid() == 0 else None  # the servers refuse root


@contextmanager
def postgresql():
    """Yield a URL that lacks only the database's name."""
    programs = max(Path("/usr/lib/postgresql").glob("*/bin"), default=None)
    if programs is None:
        pytest.skip("PostgreSQL is not installed")
    with _place() as (folder, port):
        (folder / "password").write_text(PASSWORD, encoding="utf-8")
        (folder / "password").chmod(0o644)
        start = [programs / "initdb", "data", "--no-sync", "--no-locale", "-E", "UTF8", "-U", "ann"]
        subprocess.run([*start, "-A", "md5", "--pwfile=password"], **_as_user(folder), check=True)
        serve = [programs / "postgres", "-D", "data", "-h", "127.0.0.1", "-p", str(port), "-k", "", "-F"]
        url = f"postgresql://ann:{PASSWORD}@127.0.0.1:{port}/"
        with _serving([*serve, "-c", "timezone=Asia/Kolkata"], folder, f"{url}postgres", signal.SIGQUIT):
            yield url


@contextmanager
def mariadb():
    """Yield a URL that lacks only the database's name."""
    if not Path("/usr/sbin/mariadbd").exists():
        pytest.skip("MariaDB is not installed")
    with _place() as (folder, port):
        own = ["--no-defaults", f"--datadir={folder}/data", "--innodb-log-file-size=8M"]
        subprocess.run(["mariadb-install-db", *own, "--skip-test-db"], **_as_user(folder), check=True)
        grant = f"GRANT ALL ON *.* TO ann@'127.0.0.1' IDENTIFIED BY '{PASSWORD}';"
        (folder / "user.sql").write_text(f"SET NAMES utf8mb4;\n{grant}\n", encoding="utf-8")
        (folder / "user.sql").chmod(0o644)
        serve = ["/usr/sbin/mariadbd", *own, f"--init-file={folder}/user.sql", f"--socket={folder}/socket"]
        serve += ["--bind-address=127.0.0.1", f"--port={port}", "--skip-name-resolve"]
        url = f"mysql://ann:{PASSWORD}@127.0.0.1:{port}/"
        with _serving([*serve, "--default-time-zone=+05:30"], folder, f"{url}mysql", signal.SIGKILL):
            yield url


def run_sql(source, *statements):
    """Return the rows of the last statement."""
    address = address_of(source)
    with connected(address, writing=True) as connection:
        rows = [connection.rows(statement) for statement in statements]
        if address.dialect == "mysql":
            connection.driver.commit()
    return rows[-1]


@contextmanager
def _place():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    with tempfile.TemporaryDirectory() as folder:
        if _USER:
            shutil.chown(folder, _USER)
        yield Path(folder), port


def _as_user(folder):
    return {"cwd": folder, "user": _USER, "stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}


@contextmanager
def _serving(command, folder, url, stop):
    with subprocess.Popen(command, **_as_user(folder)) as server:
        try:
            for tries_left in reversed(range(600)):
                try:
                    run_sql(url, "SELECT 1")
                    break
                except InputError:
                    if not tries_left or server.poll() is not None:
                        raise
                    time.sleep(0.1)
            yield
        finally:
            server.send_signal(stop)
