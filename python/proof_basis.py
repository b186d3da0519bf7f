"""Runs the smoke test, and tells what each verdict has rested on.

    proof_basis.py cpu|gpu (MODULE | @PACKAGE | =PACKAGE)...

`=PACKAGE` is named by the spec too, but needs no check. Before each verdict comes a line with
"basis", the name, and a JSON object, separated by tabs. Runs on Python 3.6 and later.
"""

import json
import os
import sys
import traceback
from typing import Any, Dict, List, Set

import smoke_test

EVERY_PACKAGE = "*"


def is_asked_for_entry_points() -> bool:
    """That lists all packages too, but only those with a plug-in bear on the answer."""
    stack = traceback.walk_stack(sys._getframe())
    return any(frame.f_code.co_name == "entry_points" for frame, _ in stack)


class Witness:
    """A finder that finds nothing. It sees the optional imports that fail, too."""

    def __init__(self) -> None:
        self.sought: Set[str] = set()
        self.packages: Set[str] = set()

    def find_spec(self, name: str, *_: Any) -> None:
        self.sought.add(name.partition(".")[0])

    def find_distributions(self, context: Any = None) -> List[Any]:
        """importlib.metadata asks every finder, as for a package's version."""
        name = getattr(context, "name", None)
        if name:
            self.packages.add(smoke_test.normal(name))
        elif not is_asked_for_entry_points():
            self.packages.add(EVERY_PACKAGE)
        return []

    def iter_modules(self, *_: Any) -> List[Any]:
        """pkgutil asks every finder when it lists all modules."""
        self.packages.add(EVERY_PACKAGE)
        return []

    def find_module(self, *_: Any) -> None:
        """Old packages call this on every finder."""


def libraries_loaded() -> Set[str]:
    rows = (line.split(None, 5) for line in smoke_test.read_lines("/proc/self/maps"))
    return {row[5] for row in rows if len(row) == 6 and "x" in row[1] and row[5][0] == "/"}


def basis_of(name: str, witness: Witness) -> Dict[str, List[str]]:
    """Returns the top-level names of site-packages, the packages, and the files outside."""
    prefix = os.path.realpath(sys.prefix) + "/"
    libraries = libraries_loaded()
    inside = (path.partition("/site-packages/")[2] for path in libraries if path.startswith(prefix))
    paths = [module.partition(".")[0] for module in list(sys.modules)]
    paths += [path.partition("/")[0].partition(".")[0] for path in inside]
    packages = witness.packages.union(smoke_test.with_requirements(name))
    # It lists all packages as it is imported, and asks no finder.
    if "pkg_resources" in sys.modules:
        packages.add(EVERY_PACKAGE)
    return {
        "names": sorted(witness.sought.union(paths).difference([""])),
        "packages": sorted(packages),
        "files": sorted(path for path in libraries if not path.startswith(prefix)),
    }


class WitnessedTest(smoke_test.SmokeTest):
    def __init__(self, on_gpu: bool) -> None:
        super().__init__(on_gpu)
        self.witness = Witness()
        sys.meta_path.insert(0, self.witness)

    def emit(self, verdict: str, name: str, detail: str) -> bool:
        if verdict in ("pass", "skip"):
            super().emit("basis", name, json.dumps(basis_of(name, self.witness)))
        return super().emit(verdict, name, detail)


if __name__ == "__main__":
    sys.exit(smoke_test.main(*sys.argv[1:], kind=WitnessedTest))
