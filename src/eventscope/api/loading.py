"""`load`: whatever was saved, be it a model or a monitor."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Any

from eventscope.arguments import checked

if TYPE_CHECKING:
    from eventscope.api.pcim import PCIM


@checked
def load(
    path: str | os.PathLike[str],
    *,
    seed: int = 0,
    threads: int | None = None,
    scheduler: str | None = None,
) -> "PCIM | Any":
    """A `PCIM` from a model file, or a `CubeScope` from a state folder, which has its own seed."""
    if Path(path).is_dir():
        from eventscope.api.cubescope import CubeScope

        return CubeScope.load(path)
    from eventscope.api import pcim

    return pcim.load(path, seed=seed, threads=threads, scheduler=scheduler)
