import subprocess
import sys

from benchmarks.__main__ import BENCHMARKS
from tests.support.installation import ROOT, clean_environment


def test_every_benchmark_loads_without_an_installation_and_has_a_page():
    packages = [one.name for one in BENCHMARKS if (ROOT / "benchmarks" / one.name).is_dir()]
    modules = [f"benchmarks.{one.name}{'.__main__' if one.name in packages else ''}" for one in BENCHMARKS]
    loaded = subprocess.run([sys.executable, "-c", f"import {', '.join(modules)}"], env=clean_environment())
    assert loaded.returncode == 0
    assert all((ROOT / "docs" / f"{one.page}.md").exists() for one in BENCHMARKS)
