"""Real servers on loopback, under load."""

import socket
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager

from tests.support.processes import cpu_seconds, running, wait_until

LOOPBACK = "127.0.0.1"


def free_port() -> int:
    with socket.create_server((LOOPBACK, 0)) as listener:
        return int(listener.getsockname()[1])


def wait_for_port(port: int) -> None:
    def is_open() -> bool:
        with socket.socket() as probe:
            return probe.connect_ex((LOOPBACK, port)) == 0

    wait_until(is_open, f"a server on port {port}")


@contextmanager
def busy_redis() -> Iterator[int]:
    """Yields the PID of a redis-server that redis-benchmark keeps busy."""
    port = free_port()
    serve = ["redis-server", "--bind", LOOPBACK, "--port", str(port), "--save", ""]
    load = ["redis-benchmark", "-h", LOOPBACK, "-p", str(port), "-l", "-q", "-P", "16"]
    load += ["-n", "20000", "-r", "10000", "-t", "set,get,incr,lpush,lpop,sadd,hset,zadd"]
    with tempfile.TemporaryDirectory(prefix="bpfprof-redis-") as folder:
        with running(*serve, cwd=folder, stdout=subprocess.DEVNULL) as server:
            wait_for_port(port)
            with running(*load, stdout=subprocess.DEVNULL):
                wait_until(lambda: cpu_seconds(server.pid) > 0.1, "redis to get busy")
                yield server.pid
