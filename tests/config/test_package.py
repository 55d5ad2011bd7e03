"""The wheel, installed away from the checkout, beside its declared dependencies and nothing else."""

import json
import re
import subprocess
import sys
import sysconfig
import tomllib
import venv
from importlib import metadata
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from tests.support.installation import ROOT, eventually


def pinned(name):
    lines = (ROOT / "requirements" / f"{name}.txt").read_text().splitlines()
    requirements = [Requirement(line) for line in lines if not line.startswith("#")]
    return {
        canonicalize_name(requirement.name): next(iter(requirement.specifier)).version
        for requirement in requirements
        if requirement.marker is None or requirement.marker.evaluate()
    }


def test_the_pins_follow_pyproject_and_each_other():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    for name, declared in {"base": project["dependencies"], **project["optional-dependencies"]}.items():
        pins = pinned(name if name in ("base", "local") else "dev")
        for requirement in map(Requirement, declared):
            assert pins[canonicalize_name(requirement.name)] in requirement.specifier, (
                "run `make requirements`"
            )
    assert pinned("base").items() <= pinned("local").items() <= pinned("dev").items()
    assert "torch" not in pinned("base")


def install_wheel(folder):
    """Links the dependencies in from the running environment, so that nothing is downloaded."""
    subprocess.run(
        [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", folder], cwd=ROOT, check=True
    )
    environment = folder / "environment"
    venv.create(environment, symlinks=True)
    packages = Path(sysconfig.get_path("purelib", "venv", {"base": environment}))
    for distribution in map(metadata.distribution, pinned("base")):
        for top in {file.parts[0] for file in distribution.files} - {"..", "__pycache__"}:
            if not (packages / top).exists():
                (packages / top).symlink_to(distribution.locate_file(top))
    pip = [sys.executable, "-m", "pip", "--python", environment / "bin/python"]
    subprocess.run([*pip, "install", "--no-deps", "--no-index", *folder.glob("*.whl")], check=True)
    return environment / "bin/turnout"


def test_the_installed_wheel_serves_pages_and_static_files_and_routes(fresh):
    fresh.program = [install_wheel(fresh.folder)]
    del fresh.environment["PYTHONPATH"]
    # Many projects have modules of these names, and people start Turnout from such folders.
    for name in ("config", "api"):
        (fresh.folder / f"{name}.py").write_text("raise SystemExit('not ours')")

    assert "needs the `local` extra" in fresh("serve", "--starter").stderr
    server = fresh.serve()

    page = server.get(server.owner_link)
    files = re.findall(r'(?:href|src)="(/static/[^"#]+)', page)
    assert {".css", ".js"} <= {Path(file.partition("?")[0]).suffix for file in files}
    assert all(server.get(file) for file in files)
    eventually(server.is_ready, 120)
    assert json.loads(fresh("config", "export").stdout)["Routes"]
    assert "Traceback" not in server.output
    assert "Restarting" not in server.output
