"""Output files, written whole or not at all."""

import os
import secrets
from pathlib import Path

from eventscope.errors import SettingsError


def write_whole(path: str | os.PathLike[str], content: str | bytes) -> None:
    """Replace `path` with `content` in one step, making its folder if need be."""
    target = Path(path)
    data = content.encode() if isinstance(content, str) else content
    try:
        if target.is_char_device() or target.is_fifo():
            target.write_bytes(data)  # Renaming over /dev/null or a pipe would destroy it.
        else:
            _replace(target.resolve(), data)
    except OSError as error:
        raise SettingsError(
            f"Cannot write {path}: {error.strerror}. Choose another place for it."
        ) from error


def _replace(target: Path, data: bytes) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    draft = target.with_name(f".eventscope-{secrets.token_hex(6)}.tmp")
    try:
        with draft.open("xb") as file:
            if target.exists():
                draft.chmod(target.stat().st_mode)  # A private file stays private.
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)
