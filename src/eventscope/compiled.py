"""The decorator that turns a function into a cached numba kernel."""

import contextlib
import functools
import hashlib
import os
import sys
import tempfile
from collections.abc import Callable, Iterator
from numbers import Number
from pathlib import Path
from types import SimpleNamespace
from typing import Any, TypeVar, cast

import numba
import platformdirs
from llvmlite import ir
from numba.core import caching, cgutils, codegen, compiler, event
from numba.extending import intrinsic

Function = TypeVar("Function", bound=Callable[..., Any])

_REORDER = {"reassoc", "contract", "arcp", "nsz"}


def kernel(function: Function) -> Function:
    """Compile `function` on first use. It may not allocate: callers pass every array in.

    Without allocation numba needs no reference counts, which otherwise cost more than the work
    itself when named tuples of arrays are passed in an inner loop.
    """
    return _compile(function)


def step(function: Function) -> Function:
    """A part of other kernels, inlined into them. Python cannot call it.

    Leaving out the wrapper for Python halves the time that compiling takes.
    """
    return _compile(function, forceinline=True, no_cpython_wrapper=True)


def called_step(function: Function) -> Function:
    """A `step` so large that its callers share one copy."""
    return _compile(function, no_cpython_wrapper=True)


def outer_step(function: Function) -> Function:
    """A short `step` around large ones. It is merged into its caller before compiling.

    numba optimises a function's callees over again with it, so each layer would cost seconds.
    """
    return _compile(function, inline="always", no_cpython_wrapper=True)


def vector_step(function: Function) -> Function:
    """A `step` with the arithmetic of a `vector_kernel`."""
    return _compile(function, forceinline=True, no_cpython_wrapper=True, fastmath=_REORDER)


def vector_kernel(function: Function) -> Function:
    """A kernel whose float sums may be reordered into SIMD lanes. NaN and infinity still work."""
    return _compile(function, fastmath=_REORDER)


@intrinsic  # type: ignore[untyped-decorator]
def prefetch(_: Any, array: Any, index: Any) -> Any:
    """In a kernel, `prefetch(array, index)` asks for that item's memory, which need not exist."""

    def generate(context: Any, builder: Any, __: Any, arguments: Any) -> None:
        items = context.make_array(array)(context, builder, arguments[0]).data
        at = context.cast(builder, arguments[1], index, numba.intp)
        address = builder.bitcast(builder.gep(items, [at]), cgutils.voidptr_t)
        options = [cgutils.int32_t(each) for each in (0, 3, 1)]  # to read, in every cache, data
        kind = ir.FunctionType(ir.VoidType(), [each.type for each in (address, *options)])
        function = builder.module.declare_intrinsic("llvm.prefetch", [address.type], kind)
        builder.call(function, [address, *options])

    return numba.void(array, index), generate


def _compile(function: Function, **options: Any) -> Function:
    is_step = options.get("no_cpython_wrapper")
    dispatcher = numba.njit(
        function,
        nogil=True,
        error_model="numpy",
        no_cfunc_wrapper=True,
        _nrt=False,
        pipeline_class=_StepCompiler if is_step else compiler.Compiler,
        **options,
    )
    if not is_step and _cache_root() is not None and not numba.config.DISABLE_JIT:
        dispatcher._cache = _LightCache(function)
    return cast(Function, dispatcher)


class _StepCompiler(compiler.Compiler):  # type: ignore[misc]
    def compile_extra(self, function: Callable[..., Any]) -> Any:
        self.state.library = _StepLibrary(self.state.targetctx.codegen(), function.__qualname__)
        return super().compile_extra(function)


class _StepLibrary(codegen.JITCodeLibrary):  # type: ignore[misc]
    """A kernel takes in its steps' LLVM code and optimises it, so they need no machine code."""

    codegen = SimpleNamespace(set_env=lambda *_: None)  # There is no address to write to.

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True


class _Locator(caching.InTreeCacheLocator):  # type: ignore[misc]
    """By the code alone, and not by where it is installed, so that installations share kernels."""

    def __init__(self, function: Callable[..., Any], file: str) -> None:
        super().__init__(function, file)
        self._cache_path = f"{_cache_root()}/{_fingerprint(function.__module__)}"

    @classmethod
    def from_function(cls, function: Callable[..., Any], file: str) -> "_Locator":
        """numba would write a trial file for each kernel; `_cache_root` has written one for all."""
        return cls(function, file)

    def get_source_stamp(self) -> None:
        """The folder's name changes with the source."""


class _Located(caching.CompileResultCacheImpl):  # type: ignore[misc]
    _locator_classes = (_Locator,)


class _Files(caching.IndexDataCacheFile):  # type: ignore[misc]
    """A file for each signature and processor, named by them.

    numba numbers the files in an index. Workers that save at once could take the same number, and
    leave one's code under the other's signature.
    """

    def save(self, key: Any, code: Any) -> None:
        self._save_data(self._name_for(key), code)

    def load(self, key: Any) -> Any:
        with contextlib.suppress(OSError):
            return self._load_data(self._name_for(key))

    def _name_for(self, key: Any) -> Any:
        build = (numba.__version__, numba.config.BOUNDSCHECK, key)
        digest = hashlib.sha256(repr(build).encode()).digest()
        return self._data_name(int.from_bytes(digest[:8]))


class _LightCache(caching.FunctionCache):  # type: ignore[misc]
    """numba's cache, but a hit does not load the compiler's tables, which import half of scipy.

    That is a quarter of a small command's time, and code that does not allocate needs none of it.
    """

    _impl_class = _Located

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        self._cache_file = _Files(self.cache_path, self._impl.filename_base, None)

    def load_overload(self, signature: Any, target_context: Any) -> Any:
        return self._load_overload(signature, target_context)

    def save_overload(self, signature: Any, compiled: Any) -> None:
        with contextlib.suppress(OSError):  # On a full disk, the next run compiles again.
            super().save_overload(signature, compiled)


@functools.cache
def _cache_root() -> Path | None:
    """Where kernels are kept; None if that cannot be written, and each run must compile."""
    base = os.environ.get("NUMBA_CACHE_DIR") or platformdirs.user_cache_dir("eventscope")
    root = Path(base) / "kernels"
    try:
        root.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=root).close()
    except OSError:
        return None
    return root


@functools.cache
def _fingerprint(module_name: str) -> str:
    """A hash of a module, its numbers, and the modules whose kernels and tuples it imports.

    numba's own cache notices an edit only in the kernel's own file, not in a callee's.
    """
    module = sys.modules[module_name]
    sources = {module_name, __name__}
    digest = hashlib.sha256(Path(str(module.__file__)).read_bytes())
    for name, value in vars(module).items():
        if hasattr(value, "py_func") or (isinstance(value, type) and issubclass(value, tuple)):
            sources.add(value.__module__)
        elif name.isupper() and isinstance(value, Number):  # They are compiled in.
            digest.update(repr(value).encode())
    for name in sorted(sources - {module_name}):
        digest.update(_fingerprint(name).encode())
    return digest.hexdigest()[:16]


@contextlib.contextmanager
def on_first_compile(announce: Callable[[], None]) -> Iterator[None]:
    """Call `announce` once, if any kernel is missing from the cache and has to be compiled."""
    once = functools.cache(announce)

    class Announcer(event.Listener):  # type: ignore[misc]
        def on_start(self, _: Any) -> None:
            once()

        def on_end(self, _: Any) -> None:
            pass

    with event.install_listener("numba:compile", Announcer()):
        yield
