"""A throwaway PostgreSQL server for tests and timings. It listens only on a free port of the loopback address."""

import os
import shutil
import socket
import subprocess
import tempfile
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

USER, PASSWORD = "analyst", "sesame-7391"


def programs():
    """The folder of the server's programs, which Debian keeps off the PATH. None if there is none."""
    found = shutil.which("initdb") or max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None)
    return found and Path(found).resolve().parent


@dataclass(frozen=True)
class Server:
    port: int

    def address(self, database="postgres", login=f"{USER}:{PASSWORD}@"):
        return f"postgresql://{login}127.0.0.1:{self.port}/{database}"

    @contextmanager
    def cursor(self, database="postgres"):
        from adbc_driver_postgresql import dbapi

        with (
            dbapi.connect(self.address(database), autocommit=True) as connection,
            connection.cursor() as cursor,
        ):
            yield cursor

    def run(self, *statements, database="postgres"):
        """The rows of the last one."""
        with self.cursor(database) as cursor:
            for statement in statements:
                cursor.execute(statement)
            return cursor.fetchall() if cursor.description else None


@contextmanager
def running_server():
    # PostgreSQL will not run as root.
    owner = {"user": "nobody", "group": 65534, "extra_groups": []} if os.geteuid() == 0 else {}
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:  # which any user can reach
        if owner:
            shutil.chown(folder, owner["user"])

        def call(program, *arguments):
            command = [programs() / program, "-D", "data", *arguments]
            subprocess.run(command, cwd=folder, check=True, stdout=subprocess.DEVNULL, **owner)

        Path(folder, "password").write_text(PASSWORD)
        Path(folder, "password").chmod(0o644)
        call("initdb", "-U", USER, "--pwfile=password", "-A", "password", "-E", "UTF8", "--no-locale", "-N")
        with socket.create_server(("127.0.0.1", 0)) as free:
            port = free.getsockname()[1]
        call("pg_ctl", "start", "-w", "-l", "log", "-o", f"-h 127.0.0.1 -p {port} -k '' -F")
        try:
            yield Server(port)
        finally:
            call("pg_ctl", "stop", "-m", "immediate")
