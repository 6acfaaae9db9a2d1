"""Runs the package's executables as a user would."""

import os
import subprocess
import sys
import time
from pathlib import Path

PROGRAMS = Path(sys.executable).parent


def keep_dds_local() -> None:
    os.environ["ROS_AUTOMATIC_DISCOVERY_RANGE"] = "LOCALHOST"
    if os.environ.get("ROS_DISTRO") == "humble":
        os.environ["ROS_LOCALHOST_ONLY"] = "1"


def start_node(
    name: str, namespace: str, image: str, *parameters: str, second: str = "second/image"
) -> "subprocess.Popen[bytes]":
    options = ["-r", f"__ns:={namespace}", "-r", f"image:={image}", "--log-level", "error"]
    options += ["-r", f"second/image:={second}"]
    options += [word for parameter in parameters for word in ("-p", parameter)]
    return subprocess.Popen([PROGRAMS / name, "--ros-args", *options])


def megabytes(process: int, kind: str = "VmRSS") -> float:
    """Resident memory; `VmHWM` is its peak, and `RssAnon` leaves out mapped files."""
    lines = Path(f"/proc/{process}/status").read_text().splitlines()
    return sum(int(line.split()[1]) * 1024 / 1e6 for line in lines if line.startswith(kind))


def cpu_seconds(process: int) -> float:
    user, system = Path(f"/proc/{process}/stat").read_text().rpartition(")")[2].split()[11:13]
    return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")


def time_command(*arguments: str | Path) -> tuple[float, float]:
    """`uw-omni-depth`'s seconds, and its peak memory in MB."""
    start, peak = time.perf_counter(), 0.0
    quiet = subprocess.DEVNULL
    process = subprocess.Popen([PROGRAMS / "uw-omni-depth", *arguments], stdout=quiet, stderr=quiet)
    while process.poll() is None:
        peak = max(peak, megabytes(process.pid, "VmHWM"))
        time.sleep(0.01)
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, process.args)
    return time.perf_counter() - start, peak
