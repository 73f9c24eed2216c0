"""A bridge in a network namespace that has no route out, and the hosts' links to it."""

import os
import shutil
import subprocess
from pathlib import Path

from testbed import namespace

BRIDGE = 1
_NUMBERS = range(1, 255)
_PORT_DISABLED, _PORT_FORWARDING = 0, 3


def address(number: int) -> str:
    if number not in _NUMBERS:
        raise ValueError(f"the network has room for {len(_NUMBERS)} hosts, not {number}")
    return f"10.77.0.{number}"


def isolate() -> bool:
    """Moves this process, which must have one thread, to a new namespace with the bridge.

    Returns False, having changed nothing, where the system does not allow all that hosts need.
    """
    user = os.geteuid()
    trial = ["unshare", "--net", "--mount", "--uts", *(["--map-root-user"] if user else [])]
    devices = "link add name hub type bridge\nlink add name one type veth peer name two"
    try:
        _run(*trial, _program("ip"), "-batch", "-", lines=devices)
    except (OSError, RuntimeError):
        return False
    if user != 0 and len(os.listdir("/proc/self/task")) > 1:
        raise RuntimeError("enter the cluster before any thread starts")
    # Only root keeps its capabilities across exec, and `ip` and `mount` need them.
    namespace.enter(as_root=True)
    _run("ip", "link", "add", "name", "eth0", "address", _mac(BRIDGE), "type", "bridge")
    _run("ip", "-batch", "-", lines=_interface_setup(BRIDGE))
    return True


def bind_mount(pid: int, source: Path, target: Path) -> None:
    _run("nsenter", f"--target={pid}", "--mount", "mount", "-n", "--bind", str(source), str(target))


class Link:
    """Joins the namespaces of the process `pid` to the bridge."""

    def __init__(self, number: int, pid: int) -> None:
        self._port = port = f"port{number}"
        self._pid = pid
        mac = _mac(number)
        setup = (
            f"link add name {port} type veth peer name eth0 address {mac} netns {pid}\n"
            f"link set dev {port} master eth0 up\n"
            # Else it would count packets meant for hosts that are gone.
            f"link set dev {port} type bridge_slave flood off mcast_flood off"
        )
        _run("ip", "-batch", "-", lines=setup)
        _run("bridge", "fdb", "replace", mac, "dev", port, "master", "static")
        inside = ["nsenter", f"--target={pid}", "--net", "--uts"]
        _run(*inside, _program("ip"), "-batch", "-", lines=_interface_setup(number))
        # A name that differs between hosts and resolves without DNS.
        _run(*inside, "hostname", address(number))

    def cut(self) -> None:
        self._set_state(_PORT_DISABLED)

    def heal(self) -> None:
        self._set_state(_PORT_FORWARDING)

    def received_bytes(self) -> int:
        return self._counters()[0]

    def sent_bytes(self) -> int:
        return self._counters()[8]

    def _set_state(self, state: int) -> None:
        _run("bridge", "link", "set", "dev", self._port, "state", str(state))

    def _counters(self) -> list[int]:
        table = Path(f"/proc/{self._pid}/net/dev").read_text()
        return [int(field) for field in table.partition("eth0:")[2].splitlines()[0].split()]


def _mac(number: int) -> str:
    return f"02:00:00:00:00:{number:02x}"


def _interface_setup(number: int) -> str:
    """Neighbours are fixed, as a failed ARP request would turn silence into an error."""
    own = ["link set lo up", f"address add {address(number)}/24 dev eth0", "link set eth0 up"]
    neighbours = [
        f"neighbour add {address(other)} lladdr {_mac(other)} dev eth0 nud permanent"
        for other in _NUMBERS
        if other != number
    ]
    return "\n".join(own + neighbours)


def _program(name: str) -> str:
    return shutil.which(name, path=f"{os.environ['PATH']}:/usr/sbin:/sbin") or name


def _run(program: str, *arguments: str, lines: str = "") -> None:
    command = [_program(program), *arguments]
    result = subprocess.run(
        command, input=f"{lines}\n", text=True, capture_output=True, check=False
    )
    if result.returncode != 0:
        raise RuntimeError(f"{' '.join(command)}: {result.stderr.strip()}")
