"""Where the tests find the checkout, their fixtures and the `headrace` program."""

import sys
from pathlib import Path

SUPPORT = Path(__file__).parent
FIXTURES = SUPPORT.parent / "fixtures"
ROOT = SUPPORT.parents[2]
PROGRAM = Path(sys.executable).with_name("headrace")
