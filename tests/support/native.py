"""The C interface, from the cffi module that the build compiles against the public headers and probe.h.

`lib` has every function and constant, and `Struct` makes any struct. Where C wants a pointer, pass None, an address,
bytes or str, a list, a NumPy array, a Struct, a Handle, a function, or something from `ffi.new`. A string comes back as
bytes, a `void *` as an address, an array as a tuple, and NULL as None."""

import importlib.util

import numpy as np
from support import BUILD

spec = importlib.util.spec_from_file_location("_probe", BUILD / "lib" / "_probe.abi3.so")
probe = importlib.util.module_from_spec(spec)
ffi = probe.ffi


class Failure(Exception):
    pass


def check(status):
    if status < 0:
        raise Failure(f"{status}: {lib.tp_last_error().decode()}")
    return status


def to_c(kind, value, kept):
    """Appends to `kept` whatever must live as long as the result."""
    kept.append(value)
    if isinstance(value, Struct | Handle):
        return value.cdata[0] if kind.kind == "struct" else value.cdata
    if kind.kind == "array" and isinstance(value, list | tuple):
        return [to_c(kind.item, each, kept) for each in value]
    if kind.kind not in ("pointer", "function") or isinstance(value, ffi.CData):
        return value
    if value is None or isinstance(value, int):
        return ffi.cast(kind, value or 0)
    if isinstance(value, np.ndarray):
        return ffi.cast(kind, value.ctypes.data)
    if isinstance(value, str | bytes):
        kept.append(made := ffi.new("char[]", value.encode() if isinstance(value, str) else value))
    elif callable(value):
        kept.append(made := ffi.callback(kind, value, error=None if kind.result.kind == "void" else -1))
    else:
        kept.append(made := ffi.new(ffi.getctype(kind.item, "[]"), [to_c(kind.item, each, kept) for each in value]))
    return made


def from_c(value):
    if not isinstance(value, ffi.CData):
        return value
    kind = ffi.typeof(value)
    if kind.kind == "function":
        return Function(value) if value else None
    if kind.kind not in ("pointer", "array"):
        return value
    if not value:
        return None
    if kind.item.cname == "char":
        return ffi.string(value)
    if kind.item.kind == "void":
        return int(ffi.cast("uintptr_t", value))
    return tuple(map(from_c, value)) if kind.kind == "array" else value


class Function:
    def __init__(self, function):
        self.function, self.parameters = function, ffi.typeof(function).args

    def __call__(self, *arguments):
        kept = []
        return from_c(self.function(*[to_c(*pair, kept) for pair in zip(self.parameters, arguments, strict=True)]))

    def outputs(self, *arguments):
        """Calls it with places for the remaining parameters, and returns what it left there. It must return TP_OK."""
        places = [ffi.new(kind) for kind in self.parameters[len(arguments) :]]
        assert check(self(*arguments, *places)) == lib.TP_OK, lib.tp_last_error()
        return [place[0] for place in places]


class Library:
    def __getattr__(self, name):
        found = getattr(probe.lib, name)
        setattr(self, name, found := Function(found) if callable(found) else found)
        return found


lib = Library()


class Struct:
    """A zeroed struct of that C type, with its struct_size. The values go to the fields after that, in order."""

    def __init__(self, kind, /, *values, **named):
        fields = {name: field.type for name, field in ffi.typeof(kind).fields}
        vars(self).update(cdata=ffi.new(f"{kind} *"), fields=fields, kept=[])
        if "struct_size" in fields:
            self.struct_size = ffi.sizeof(kind)
        names = [name for name in fields if name != "struct_size"][: len(values)]
        for name, value in [*zip(names, values, strict=True), *named.items()]:
            setattr(self, name, value)

    def __getattr__(self, name):
        if name not in self.fields:
            raise AttributeError(f"{ffi.typeof(self.cdata).item.cname} has no field {name}")
        return from_c(getattr(self.cdata, name))

    def __setattr__(self, name, value):
        setattr(self.cdata, name, to_c(self.fields[name], value, self.kept))


class Handle:
    """An object of the library's. A subclass names its `destroy`, which leaving a `with` calls."""

    def create(self, function, *arguments):
        (self.cdata,) = function.outputs(*arguments)

    def __enter__(self):
        return self

    def __exit__(self, *error):
        self.destroy(self)
        self.cdata = ffi.NULL
