"""A tree of plain values and arrays, as a netCDF file.

Each array is a variable. The rest of the tree is one JSON text, which refers to the variables by
their paths and holds a checksum of each.
"""

import datetime
import decimal
import io
import json
import math
import zlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import h5netcdf
import h5py
import numpy as np

import bayesreg
from bayesreg.support.files import PathLike
from bayesreg.support.memory import require_memory

FORMAT_VERSION = 2
_DESCRIPTION = "bayesreg/description"

_SCALARS: dict[str, tuple[type, Callable[[Any], str], Callable[[str], Any]]] = {
    "float": (float, repr, float),
    "bytes": (bytes, bytes.hex, bytes.fromhex),
    "datetime": (datetime.datetime, datetime.datetime.isoformat, datetime.datetime.fromisoformat),
    "date": (datetime.date, datetime.date.isoformat, datetime.date.fromisoformat),
    "decimal": (decimal.Decimal, str, decimal.Decimal),
}
"""The values that JSON lacks: each one's type, and the ways to its text and back."""


@dataclass(frozen=True)
class Variable:
    """An array with the path and the dimensions under which other programs will look for it."""

    path: str
    dims: tuple[str, ...]
    values: np.ndarray


def encode_state(
    state: Any, coordinates: list[Variable], attributes: Mapping[str, str | int]
) -> memoryview:
    """Return a file of the tree, with coordinates and attributes that serve other programs only.

    It is made in memory, because h5py can crash the interpreter when a write fails part-way.
    """
    variables: list[Variable] = []
    description = json.dumps(_pack(state, variables), allow_nan=False).encode()
    variables.append(Variable(_DESCRIPTION, ("byte",), np.frombuffer(description, np.uint8)))
    size = sum(variable.values.size for variable in variables)
    require_memory(size, "Saving the fit", "Save it without data=True, or keep fewer draws.")
    buffer = io.BytesIO()
    with h5netcdf.File(buffer, "w") as file:
        file.attrs["bayesreg_format"] = FORMAT_VERSION
        file.attrs["bayesreg_version"] = bayesreg.__version__
        file.attrs["bayesreg_checksum"] = zlib.crc32(description)
        for variable in (*coordinates, *variables):
            _write_variable(file, variable)
        for group in (file, *file.groups.values()):
            group.attrs.update(attributes)
    return buffer.getbuffer()


def _write_variable(file: h5netcdf.File, variable: Variable) -> None:
    parent, name = variable.path.split("/")
    group = file[parent] if parent in file.groups else file.create_group(parent)
    values = variable.values
    for dim, size in zip(variable.dims, values.shape, strict=True):
        if dim not in group.dimensions:
            group.dimensions[dim] = size
    if values.dtype == bool:
        # netCDF has no booleans. This is how xarray writes and recognises them.
        group.create_variable(name, variable.dims, data=values.view(np.int8)).attrs["dtype"] = (
            "bool"
        )
    else:
        dtype = h5py.string_dtype() if values.dtype == object else values.dtype
        group.create_variable(name, variable.dims, dtype, data=values)


def _pack(value: Any, variables: list[Variable]) -> Any:
    """Return the JSON form of a value, and add its arrays to `variables`."""
    if isinstance(value, Variable | np.ndarray):
        return _pack_array(value, variables)
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, str | int | None) or (isinstance(value, float) and math.isfinite(value)):
        return value
    if isinstance(value, list | tuple):
        items = [_pack(item, variables) for item in value]
        return items if isinstance(value, list) else {"$": "tuple", "value": items}
    if isinstance(value, Mapping):
        if all(isinstance(key, str) and key != "$" for key in value):
            return {key: _pack(item, variables) for key, item in value.items()}
        return {"$": "dict", "value": [_pack(list(pair), variables) for pair in value.items()]}
    for tag, (kind, to_text, _) in _SCALARS.items():
        if isinstance(value, kind):
            return {"$": tag, "value": to_text(value)}
    raise ValueError(
        f"Cannot save {value!r}: a {type(value).__name__} could only be restored by running code. "
        "Use text or numbers for labels, levels and parameters."
    )


def _pack_array(array: Variable | np.ndarray, variables: list[Variable]) -> dict[str, Any]:
    if isinstance(array, np.ndarray):
        name = f"array_{len(variables)}"
        array = Variable(f"bayesreg/{name}", tuple(f"{name}_{k}" for k in range(array.ndim)), array)
    values = array.values
    entry = {"$": "array", "dtype": values.dtype.str, "shape": values.shape}
    # netCDF takes a dimension of length 0 to be unlimited, and holds only numbers exactly.
    if not values.size or not values.ndim or values.dtype.kind not in "biuf":
        return entry | {"value": _pack(values.ravel().tolist(), variables)}
    variables.append(array)
    # Sums round according to the order in memory, so identical results need the same order.
    axes = np.argsort([-abs(stride) for stride in values.strides], kind="stable").tolist()
    return entry | {"path": array.path, "axes": axes, "crc32": _checksum(values.transpose(axes))}


def _checksum(values: np.ndarray) -> int:
    return zlib.crc32(np.ascontiguousarray(values).data)


def is_saved_fit(path: Path) -> bool:
    """Say whether a file is marked as a saved fit, of any format."""
    try:
        with h5py.File(path, "r", locking=False) as file:
            return "bayesreg_format" in file.attrs
    except OSError:
        return False


def read_state(path: PathLike) -> tuple[Any, int]:
    """Return the tree and the version of its format, or say why the file holds none."""
    source = Path(path).expanduser()
    # Opened here first, so that a missing or forbidden file gets the system's own message.
    source.open("rb").close()
    foreign = f"{path} is not a saved bayesreg fit"
    if not h5py.is_hdf5(source):
        raise ValueError(f"{foreign}: it is not a netCDF-4 file.")
    try:
        with h5py.File(source, "r", locking=False) as file:
            version = np.ravel(file.attrs.get("bayesreg_format", 0)).item()
            if version in range(1, FORMAT_VERSION + 1):
                return _read_tree(file), version
    except (OSError, RuntimeError, KeyError, TypeError, ValueError, ArithmeticError) as error:
        raise ValueError(f"{path} is damaged or incomplete: {error}") from error
    if isinstance(version, int) and version > FORMAT_VERSION:
        raise ValueError(
            f"{path} was saved by a newer bayesreg, in format {version}. This one reads up to "
            f"format {FORMAT_VERSION}. Upgrade with: pip install --upgrade bayesreg"
        )
    raise ValueError(f"{foreign}: it was written by another program.")


def _read_tree(file: h5py.File) -> Any:
    description = _read_variable(file, _DESCRIPTION).tobytes()
    if zlib.crc32(description) != file.attrs["bayesreg_checksum"]:
        raise ValueError("its description has changed since it was saved.")

    def unpack(entry: dict[str, Any]) -> Any:
        match entry.get("$"):
            case None:
                return entry
            case "array":
                return _unpack_array(file, entry)
            case "tuple":
                return tuple(entry["value"])
            case "dict":
                return dict(entry["value"])
            case tag:
                return _SCALARS[tag][2](entry["value"])

    return json.loads(description, object_hook=unpack)


def _unpack_array(file: h5py.File, entry: dict[str, Any]) -> np.ndarray:
    dtype = np.dtype(entry["dtype"])
    if "value" in entry:
        return np.array(entry["value"], dtype).reshape(entry["shape"])
    stored = _read_variable(file, entry["path"]).reshape(entry["shape"])
    values = np.ascontiguousarray(stored.transpose(entry["axes"]), dtype)
    if _checksum(values) != entry["crc32"]:
        raise ValueError(f"the values of {entry['path']} have changed since they were saved.")
    return values.transpose(np.argsort(entry["axes"]))


def _read_variable(file: h5py.File, path: str) -> np.ndarray:
    variable = file[path]
    if variable.file != file or variable.external or variable.is_virtual:
        raise ValueError(f"{path} refers to another file.")
    require_memory(variable.size, f"Loading {path}", "Load it on a larger machine.")
    return variable[()]
