"""A scratch PostgreSQL cluster and a PgBouncer before it, in temporary folders and on loopback ports."""

import os
import shutil
import signal
import socket
import subprocess
import tempfile
import threading
import time
from contextlib import suppress
from pathlib import Path
from uuid import uuid4

import psycopg

PASSWORD = "Tr0ub4dor-horse"
_WAIT_SECONDS = 60


def program(name):
    """Find a server's program, also where Debian keeps it off the path."""
    debian = sorted(Path("/usr/lib/postgresql").glob("*/bin"), key=lambda path: -int(path.parent.name))
    return shutil.which(name) or shutil.which(name, path=os.pathsep.join(map(str, [*debian, "/usr/sbin"])))


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


class _Server:
    """Servers refuse to run as root, so for root they run as nobody."""

    def __init__(self):
        self.folder, self.port = Path(tempfile.mkdtemp(prefix="akasha-pg-")), free_port()
        self._as_user = {}
        if hasattr(os, "geteuid") and os.geteuid() == 0:
            shutil.chown(self.folder, "nobody")
            self._as_user = {"user": "nobody"}

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.stop()
        shutil.rmtree(self.folder)

    def url(self, schema=None, user="app", database="app"):
        """A URL for a role with no special rights, by default with a schema that is not there yet."""
        return f"{self.plain_url(user, database)}?schema={schema or f's{uuid4().hex}'}"

    def plain_url(self, user="app", database="app"):
        return f"postgresql://{user}:{PASSWORD}@127.0.0.1:{self.port}/{database}"

    def sql(self, statement, user="app", database="app"):
        with psycopg.connect(self.plain_url(user, database), autocommit=True) as connection:
            cursor = connection.execute(statement)
            return cursor.fetchall() if cursor.description else None

    def _run(self, command, user, database):
        with (self.folder / "log").open("a") as log:
            self.process = subprocess.Popen(command, cwd=self.folder, stdout=log, stderr=log, **self._as_user)
        deadline = time.monotonic() + _WAIT_SECONDS
        while self.process.poll() is None and time.monotonic() < deadline:
            with suppress(psycopg.OperationalError):
                return self.sql("SELECT 1", user, database)
            time.sleep(0.05)
        self.process.kill()
        raise RuntimeError(f"{command[0]} did not start: {(self.folder / 'log').read_text()}")


class Cluster(_Server):
    """Keywords are the server's settings."""

    def __init__(self, **settings):
        super().__init__()
        self._settings = {"listen_addresses": "127.0.0.1", "unix_socket_directories": "", **settings}
        self._initdb = Path(program("initdb")).resolve()
        (self.folder / "password").write_text(PASSWORD)
        (self.folder / "password").chmod(0o644)
        options = "-D data -U admin --pwfile password -A scram-sha-256 -E UTF8 --no-locale --no-sync"
        subprocess.run(
            [self._initdb, *options.split()],
            cwd=self.folder,
            check=True,
            capture_output=True,
            **self._as_user,
        )
        self.start()
        self.as_admin(f"CREATE ROLE app LOGIN PASSWORD '{PASSWORD}'")
        self.as_admin("CREATE DATABASE app OWNER app")

    def as_admin(self, statement, database="postgres"):
        return self.sql(statement, "admin", database)

    def start(self):
        settings = [f"--{name}={value}" for name, value in {"port": self.port, **self._settings}.items()]
        self._run([self._initdb.with_name("postgres"), "-D", "data", *settings], "admin", "postgres")

    def stop(self):
        """End it as a crash would, with no checkpoint."""
        self.process.send_signal(signal.SIGQUIT)
        self.process.wait()


class Bouncer(_Server):
    """PgBouncer in transaction mode, which hands out its few connections in turn."""

    def __init__(self, cluster):
        super().__init__()
        (self.folder / "users").write_text(f'"app" "{PASSWORD}"\n')
        (self.folder / "bouncer.ini").write_text(
            f"[databases]\napp = host=127.0.0.1 port={cluster.port}\n"
            f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {self.port}\nunix_socket_dir =\n"
            "auth_type = scram-sha-256\nauth_file = users\npool_mode = transaction\n"
            "default_pool_size = 6\nserver_round_robin = 1\n"
            "server_reset_query = DISCARD ALL\nserver_reset_query_always = 1\n"
        )
        for name in ("users", "bouncer.ini"):
            (self.folder / name).chmod(0o644)
        self._run([program("pgbouncer"), "bouncer.ini"], "app", "app")

    def stop(self):
        self.process.kill()
        self.process.wait()


class Network(_Server):
    """A relay to a cluster, which can be made to hold up what is sent or to lose what is answered."""

    def __init__(self, cluster):
        super().__init__()
        self.sending, self.loses_answers = threading.Event(), False
        self.sending.set()
        self._cluster, self._listener = cluster, socket.create_server(("127.0.0.1", self.port))
        threading.Thread(target=self._accept, daemon=True).start()

    def stop(self):
        self.sending.set()
        with suppress(OSError):
            self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()

    def _accept(self):
        with suppress(OSError):
            while client := self._listener.accept()[0]:
                server = socket.create_connection(("127.0.0.1", self._cluster.port))
                for ends in (client, server, False), (server, client, True):
                    threading.Thread(target=self._pass_on, args=ends, daemon=True).start()

    def _pass_on(self, source, sink, is_answer):
        with suppress(OSError), source:
            while (data := source.recv(1 << 16)) and not (is_answer and self.loses_answers):
                if not is_answer:
                    self.sending.wait()
                sink.sendall(data)
        with suppress(OSError):
            sink.shutdown(socket.SHUT_WR)
