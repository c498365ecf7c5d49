"""The script that draws the charts: Vega, Vega-Lite and their embedder."""

import contextlib
import functools
from importlib.metadata import version

import platformdirs

from eventscope.errors import SettingsError
from eventscope.files import write_whole


@functools.cache
def vega_bundle() -> str:
    """Kept in the user's cache folder, as bundling takes longer than most whole reports."""
    name = f"vega-{version('vl-convert-python')}.js"
    kept = platformdirs.user_cache_path("eventscope") / name
    with contextlib.suppress(OSError, UnicodeError):
        if script := kept.read_bytes().decode():
            return script
    import vl_convert

    script = vl_convert.javascript_bundle()  # type: ignore[call-arg]
    with contextlib.suppress(SettingsError):
        write_whole(kept, script)
    return script
