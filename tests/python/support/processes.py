"""Runs loaders in other processes, and watches what they hold."""

import contextlib
import os
import socket
import subprocess
import sys
import textwrap
import time
from pathlib import Path

import pytest

PRELUDE = "import os, signal, sys, warnings\nimport headrace as hr\n"


def python_command(program, *arguments):
    return [sys.executable, "-c", PRELUDE + textwrap.dedent(program), *map(str, arguments)]


@contextlib.contextmanager
def started(program, *arguments):
    """A running program with pipes for its streams, which is killed at the end."""
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen(python_command(program, *arguments), text=True, **pipes) as process:
        try:
            yield process
        finally:
            process.kill()


def wait_until(condition, seconds=30):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.001)
    return value


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def unnamed_files(folder, pid="self"):
    """The inodes of the files without a name that a process has open in `folder`."""
    inodes = set()
    for link in Path(f"/proc/{pid}/fd").iterdir():
        with contextlib.suppress(FileNotFoundError):
            status = link.stat()
            if status.st_nlink == 0 and link.readlink().parent == Path(folder).resolve():
                inodes.add(status.st_ino)
    return inodes


def bytes_written(pid):
    return int(Path(f"/proc/{pid}/io").read_text().split("wchar:")[1].split()[0])


def cache_folder():
    return Path(os.environ["HEADRACE_CACHE_DIR"])


def cache_entries():
    return set(cache_folder().glob("*.hrcache"))


def network_namespaces_work():
    return subprocess.run(["unshare", "-rn", "true"], check=False).returncode == 0


def run_on_small_disk(folder, mount_options, program, *arguments):
    """Runs a program that alone sees a tmpfs at `folder`, and returns the lines that it prints."""
    folder.mkdir()
    script = 'mount -t tmpfs -o "$1" none "$2" && shift 2 && exec "$@"'
    mounted = ["unshare", "-rm", "sh", "-c", script, "sh", mount_options, str(folder)]
    try:
        subprocess.run([*mounted, "true"], check=True, capture_output=True)
    except (OSError, subprocess.CalledProcessError):
        pytest.skip("this user cannot mount a tmpfs in a namespace")
    command = [*mounted, *python_command(program, folder, *arguments)]
    done = subprocess.run(command, capture_output=True, text=True, check=False, timeout=50)
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout.splitlines()
