"""Finds PostgreSQL's programs on this machine, or installs conda-forge's into the user's cache."""

import asyncio
import os
import re
import shutil
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

from carwash.errors import CarwashError

OLDEST_MAJOR = 14
INSTALLED_MAJOR = 17
# Debian, Red Hat and Homebrew keep the server off PATH.
USUAL_FOLDERS = (
    "usr/lib/postgresql/*/bin",
    "usr/pgsql-*/bin",
    "opt/homebrew/opt/postgresql@*/bin",
    "usr/local/opt/postgresql@*/bin",
)


def cache_folder() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "carwash"


def find_programs(major: int | None) -> Path:
    """The folder with `postgres` and `initdb`: of this major version, or of any supported one for a new cluster."""
    for folder in _candidates():
        if (folder / "initdb").exists() and (found := _major_of(folder)) >= OLDEST_MAJOR and major in (None, found):
            return folder
    return install_programs(major or INSTALLED_MAJOR)


def _candidates() -> Iterator[Path]:
    if on_path := shutil.which("postgres"):
        yield Path(on_path).resolve().parent
    for pattern in USUAL_FOLDERS:
        yield from sorted(Path("/").glob(pattern), reverse=True)


def _major_of(folder: Path) -> int:
    said = subprocess.run([folder / "postgres", "--version"], capture_output=True, text=True).stdout
    return int(match[1]) if (match := re.search(r"\) (\d+)", said)) else 0


def install_programs(major: int) -> Path:
    prefix = cache_folder() / f"postgresql-{major}"
    complete = prefix / "complete"
    if complete.exists():
        return prefix / "bin"

    import rattler
    from filelock import FileLock

    async def install() -> None:
        machine = rattler.VirtualPackage.detect()
        records = await rattler.solve(["conda-forge"], [f"postgresql {major}.*"], virtual_packages=machine)
        await rattler.install(records, prefix, cache_dir=cache_folder() / "packages", show_progress=False)

    prefix.mkdir(parents=True, exist_ok=True)
    with FileLock(cache_folder() / "install.lock"):
        if not complete.exists():
            print(f"Installing PostgreSQL {major} from conda-forge into {prefix} (once).", file=sys.stderr)
            try:
                asyncio.run(install())
            except Exception as error:  # rattler's errors share no base class
                raise CarwashError(
                    f"PostgreSQL {major} is not on this machine, and installing it failed ({error}). "
                    "Install it, or set CARWASH_DATABASE_URL."
                ) from error
            complete.touch()
    return prefix / "bin"
