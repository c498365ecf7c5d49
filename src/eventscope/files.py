"""Output files, written whole or not at all."""

import os
from collections.abc import Iterable
from pathlib import Path

from eventscope.errors import SettingsError


def write_whole(path: str | os.PathLike[str], content: str | bytes | Iterable[bytes]) -> None:
    """Replace `path` with `content` in one step, making its folder if need be."""
    target = Path(path)
    data = content.encode() if isinstance(content, str) else content
    parts = [data] if isinstance(data, bytes) else data
    try:
        if target.is_char_device() or target.is_fifo():
            with target.open("wb") as file:  # Renaming over /dev/null or a pipe would destroy it.
                file.writelines(parts)
        else:
            _replace(target.resolve(), parts)
    except OSError as error:
        raise SettingsError(
            f"Cannot write {path}: {error.strerror}. Choose another place for it."
        ) from error


def _replace(target: Path, parts: Iterable[bytes]) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    draft = target.with_name(f".eventscope-{os.urandom(6).hex()}.tmp")
    try:
        with draft.open("xb") as file:
            if target.exists():
                draft.chmod(target.stat().st_mode)  # A private file stays private.
            file.writelines(parts)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)
