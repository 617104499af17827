"""How many cores this process may run on."""

import os


def usable_cores() -> int:
    return os.process_cpu_count() or 1
