"""The first release, installed from the project's history, as a peer."""

import subprocess
import sys
from pathlib import Path

COMMIT = "2ebc85a"
CHECKOUT = Path(__file__).resolve().parents[2]


def released_python() -> str:
    """Builds it the first time."""
    folder = CHECKOUT / "build" / "peers" / f"perfloom-{COMMIT}"
    if not (folder / "bin" / "perfloom").exists():
        subprocess.run([sys.executable, "-m", "venv", "--clear", folder], check=True)
        archive = folder / "source.tar.gz"
        pack = ["git", "-C", CHECKOUT, "archive", "--prefix=perfloom/", "-o", archive, COMMIT]
        subprocess.run(pack, check=True)
        install = [folder / "bin" / "pip", "install", "--quiet", "--disable-pip-version-check"]
        subprocess.run([*install, archive], check=True)
    return str(folder / "bin" / "python")
