"""A C++ program that times itself, and prints a count and "seconds" as JSON."""

import json
import subprocess

from bench.case import Measurement


def run(program: str, arguments: list[object], counts: str) -> Measurement:
    result = json.loads(subprocess.check_output([program, *map(str, arguments)]))
    return Measurement(result[counts], result["seconds"])
