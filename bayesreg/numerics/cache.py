"""Numba's cache on disk, keyed on the sources of the package.

Numba checks only the file that defines a function. It would miss a change to a callee, a constant
or a named tuple in another file, and so keep running old code after an upgrade.
"""

import contextlib
import hashlib
from pathlib import Path
from typing import Any

from numba.core.caching import CompileResultCacheImpl, FunctionCache

NEVER_COMPILED = ("cli", "equivalence", "estimators", "plots", "report")
"""The folders that no compiled code reaches, which can therefore change without a recompile."""


def source_digest(package: Path) -> str:
    """Return a hash of every source in a package that compiled code may depend on."""
    digest = hashlib.sha256()
    # The pattern leaves out editors' lock files, which may be links to nowhere.
    for path in sorted(package.rglob("[!.]*.py")):
        name = path.relative_to(package)
        if name.parts[0] not in NEVER_COMPILED:
            digest.update(name.as_posix().encode() + b"\0" + path.read_bytes() + b"\0")
    return digest.hexdigest()[:12]


_PREFIX = f"bayesreg-{source_digest(Path(__file__).parent.parent)}-"


class _Naming(CompileResultCacheImpl):
    # The key is in the file's name because Numba unpickles an index before it checks the stamp
    # inside, and an old index may name a class that no longer exists.
    def get_filename_base(self, fullname: str, abiflags: str) -> str:
        return _PREFIX + super().get_filename_base(fullname, abiflags)


class _SourceCache(FunctionCache):
    _impl_class = _Naming

    def save_overload(self, signature: Any, result: Any) -> None:
        # A full disk, or another user's files, should cost the cache and not the fit.
        with contextlib.suppress(OSError):
            for path in Path(self.cache_path).glob("bayesreg-*.nb[ic]"):
                if not path.name.startswith(_PREFIX):
                    path.unlink(missing_ok=True)
            super().save_overload(signature, result)


def cached(compilable: Any) -> Any:
    """Give a Numba dispatcher or C callback a cache, which replaces that of other sources."""
    # Numba raises when no cache folder is writable. A read-only install then compiles afresh.
    with contextlib.suppress(RuntimeError):
        compilable._cache = _SourceCache(compilable.__wrapped__)
    return compilable
