"""The extension module, with a clear error if its MPI is gone."""

from __future__ import annotations

from .errors import Error

try:
    from ._native import *  # noqa: F403
    from ._native import error_text
except ImportError as error:
    raise Error(
        f"dodai_mpi cannot load the MPI that it was built with: {error}. Load that MPI's module, "
        "or build dodai_mpi again with `dodai fix` or pip."
    ) from None

ANY_RANK = -1
END = 2**63 - 1  # the offset at which every collective is complete


def check(outcome: int, what: str) -> None:
    if outcome:
        text = " ".join(error_text(outcome).decode(errors="replace").split())
        raise Error(f"{what} failed in MPI: {text}")
