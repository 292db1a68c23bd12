"""Unpacks Debian's packages for any architecture under build/, leaving the system's own apt state alone."""

import hashlib
import os
import shutil
import sys
from collections.abc import Sequence
from pathlib import Path

from harness import WORK, Architecture, run


def download(architecture: Architecture, packages: Sequence[str], state: Path) -> list[Path]:
    """Fetches packages and all that they depend on from the system's sources."""
    for folder in ("lists/partial", "archives/partial"):
        (state / folder).mkdir(parents=True, exist_ok=True)
    (state / "status").touch()
    configuration = state / "apt.conf"
    configuration.write_text(f"""
        #clear APT::Architectures;
        #clear APT::Update;
        APT::Architecture "{architecture.debian_name}";
        APT::Architectures {{ "{architecture.debian_name}"; }};
        Dir::State "{state}";
        Dir::State::status "{state}/status";
        Dir::Cache "{state}";
        Acquire::Languages "none";
    """)
    apt: list[str | Path] = ["apt-get", "-c", configuration, "-qq"]
    run([*apt, "update"])
    run([*apt, "install", "--download-only", "--no-install-recommends", *packages])
    return sorted((state / "archives").glob("*.deb"))


def keep_links_inside(root: Path) -> None:
    """Makes absolute symbolic links relative, since they would lead to the host's files."""
    for link in [path for path in root.rglob("*") if path.is_symlink() and path.readlink().is_absolute()]:
        target = root / link.readlink().relative_to("/")
        link.unlink()
        link.symlink_to(os.path.relpath(target, link.parent))


def sysroot(architecture: Architecture, packages: Sequence[str]) -> Path:
    """A tree with the packages in it, made at first use."""
    digest = hashlib.sha256(" ".join(packages).encode()).hexdigest()[:8]
    root = WORK / "debian" / f"{architecture.debian_name}-{digest}"
    if not root.exists():
        print(f"bench: fetching {', '.join(packages)} for {architecture.debian_name}", file=sys.stderr)
        partial = root.with_suffix(".partial")
        shutil.rmtree(partial, ignore_errors=True)
        for archive in download(architecture, packages, partial / "apt"):
            run(["dpkg-deb", "--extract", archive, partial / "root"])
        keep_links_inside(partial / "root")
        (partial / "root").rename(root)
        shutil.rmtree(partial)
    return root
