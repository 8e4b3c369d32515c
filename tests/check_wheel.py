"""Builds the wheel from the source archive, installs it elsewhere, and uses it from there.

Run it with `make wheel-check`. The dependencies are borrowed from this environment.
"""

import subprocess
import sys
import sysconfig
import tempfile
import venv
import zipfile
from pathlib import Path

from tests.support.processes import Solq
from tests.support.tiny_model import make_tiny_model

ROOT = Path(__file__).parents[1]
PACKAGES = ("api", "cli", "client", "engine", "migrations", "solq", "workers")


def check_contents(wheel):
    shipped = set(zipfile.ZipFile(wheel).namelist())
    tracked = subprocess.check_output(["git", "ls-files", *PACKAGES], cwd=ROOT, text=True).split()
    sources = {path for path in tracked if "/backends/cpu/src/" not in path}
    wanted = {path if path.startswith("solq/") else path.partition("/")[2] for path in sources}
    assert wanted <= shipped, f"missing from the wheel: {sorted(wanted - shipped)}"
    assert all(name.startswith("solq") for name in shipped), "the wheel claims a foreign name"
    assert any(name.endswith(".so") for name in shipped), "the wheel has no native kernels"


def main(folder):
    build = [sys.executable, "-m", "build", "--no-isolation", "--outdir", folder, ROOT]
    subprocess.run(build, check=True, stdout=subprocess.DEVNULL, cwd=folder)
    (wheel,) = folder.glob("*.whl")
    check_contents(wheel)

    venv.create(folder / "env")
    install = ["--python", folder / "env/bin/python", "install", "--quiet", "--no-deps", wheel]
    subprocess.run([sys.executable, "-m", "pip", *install], check=True)
    # A path named in a .pth file has its own .pth files ignored, so the checkout stays unseen.
    (packages,) = folder.glob("env/lib/*/site-packages")
    (packages / "borrowed.pth").write_text(sysconfig.get_path("purelib"))

    settings = {"model": make_tiny_model(folder / "model"), "data_dir": folder / "data"}
    with Solq("serve", program=[folder / "env/bin/solq"], **settings) as server:
        job = server.ready().client.generate("Hello", max_tokens=8, ignore_eos=True)
        assert job.usage.completion_tokens == 8
        assert server.http.get("/").is_success and server.http.get("/docs").is_success
        print(f"{wheel.name} works, with {server.workers()[0]['attention']}.")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
