"""Keeping compiled kernels on disk."""

import hashlib
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from operator import attrgetter
from pathlib import Path
from typing import Any

from numba.core import caching, config, types
from numba.core.runtime import rtsys

_PACKAGE = __name__.partition(".")[0]
_ROOT = Path(__file__).parents[2]
_IMPORT = re.compile(rf"^ *from ({_PACKAGE}[\w.]*) import \(?\s*(\w+)", re.MULTILINE)


_InTree: Any = getattr(caching, "InTreeCacheLocator", None) or caching._InTreeCacheLocator


class _ReadOnly(_InTree):
    """The last resort, where no folder can be written. Without one, numba refuses the import."""

    def ensure_cache_path(self) -> None:
        pass


class _Entries(caching.CompileResultCacheImpl):
    _locator_classes = (*caching.CompileResultCacheImpl._locator_classes, _ReadOnly)


class SourceCache(caching.FunctionCache):
    """A disk cache with one entry for each digest of argument types and sources.

    Numba's own cache watches only the kernel's file, so it goes stale when a callee changes;
    it names argument classes in an index that other processes may fail to import; and two
    processes that compile different signatures at once can swap each other's entries.
    """

    _impl_class = _Entries

    def _index_key(self, sig: Any, codegen: Any) -> str:
        return self._digest

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        """Numba looks only where it can write, and so would miss what an installer compiled."""
        installed = Path(self._py_func.__code__.co_filename).with_name("__pycache__")
        for folder in (self._cache_path, *([] if config.CACHE_DIR else [str(installed)])):
            if self._select(sig, target_context.codegen(), folder):
                # The base class first loads the whole compiler, 0.3 s that a cached kernel spares.
                rtsys.initialize(target_context)
                with suppress(OSError):
                    if found := self._load_overload(sig, target_context):
                        return found
        return None

    def save_overload(self, sig: Any, data: Any) -> None:
        if self._select(sig, data.library.codegen, self._cache_path):
            with suppress(OSError):  # a full or read-only disk costs only the next start's time
                super().save_overload(sig, data)

    def _select(self, signature: Any, codegen: Any, folder: str) -> bool:
        """Point at the signature's entry. Code from outside the package is never cached."""
        modules = {self._py_func.__module__, *_class_modules(signature)}
        if any(module.partition(".")[0] != _PACKAGE for module in modules):
            return False
        facts = (str(signature), codegen.magic_tuple(), config.BOUNDSCHECK, _sources(modules))
        self._digest = hashlib.sha256(repr(facts).encode()).hexdigest()[:20]
        self._cache_file = caching.IndexDataCacheFile(
            folder, f"{self._impl.filename_base}.{self._digest}", self._digest
        )
        return True


def _check_internals() -> None:
    """The import fails if an attribute that is overridden or used above has moved."""
    attrgetter("_index_key", "load_overload", "save_overload")(caching.FunctionCache)
    used = "_load_overload", "_py_func", "_cache_file"
    probe = SourceCache(_check_internals)
    attrgetter(*used)(probe)
    attrgetter("initialize")(rtsys)
    caching.IndexDataCacheFile(probe._cache_path, probe._impl.filename_base, "")


def _class_modules(argument_types: Any) -> Iterator[str]:
    for argument in argument_types:
        if isinstance(argument, types.BaseNamedTuple):
            yield argument.instance_class.__module__
        if isinstance(argument, types.BaseTuple):
            yield from _class_modules(argument)


def _sources(modules: set[str]) -> dict[str, str]:
    """Digests of the modules, and of all that they import from the package."""
    found, pending = set(modules), list(modules)
    while pending:
        for parent, name in _IMPORT.findall(_source(pending.pop())):
            fresh = {parent, f"{parent}.{name}"} - found
            found |= fresh
            pending += fresh
    return {name: hashlib.sha256(_source(name).encode()).hexdigest() for name in sorted(found)}


@cache
def _source(module: str) -> str:
    path = _ROOT.joinpath(*module.split(".")).with_suffix(".py")
    return path.read_text(encoding="utf-8") if path.is_file() else ""


_check_internals()
