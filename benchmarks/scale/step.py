"""One step of the benchmark, in a process of its own. Prints its timings as JSON."""

import os
import sys
from importlib import import_module

import orjson

# In this order: the pages show the jobs' reports, and the later steps change the installation.
TIMED = ["jobs", "pages", "web", "library", "commands", "writes"]


def main() -> None:
    import django
    from django.core.management import call_command

    name, size = sys.argv[1], float(sys.argv[2])
    os.environ["DJANGO_SETTINGS_MODULE"] = "config.settings"
    django.setup()
    if name in ("fill", "migrate"):
        call_command("migrate", verbosity=0)
    timings = () if name == "migrate" else import_module(f"benchmarks.scale.{name}").run(size)
    sys.stdout.buffer.write(orjson.dumps(list(timings or ())))


if __name__ == "__main__":
    main()
