"""Lets `quantize record` and `quantize try` see the sessions of a Python application.

Python imports this at its start, since its folder is in PYTHONPATH. It wraps ONNX Runtime's classes once the
application imports them, and leaves all decisions to the library beside it. It runs in the application's own Python.
"""

from __future__ import annotations

import importlib
import os
import sys

TYPE_CHECKING = False  # The module `typing` would add to the start of every Python process.
if TYPE_CHECKING:
    from collections.abc import Callable, Mapping, Sequence
    from importlib.machinery import ModuleSpec
    from types import ModuleType
    from typing import Any

HERE = os.path.dirname(__file__)  # noqa: PTH120
RUNTIME_MODULE = "onnxruntime.capi.onnxruntime_inference_collection"
# ONNX's numbers for NumPy's types, and for its own names of them.
ELEMENT_TYPES = {
    "float32": 1, "uint8": 2, "int8": 3, "uint16": 4, "int16": 5, "int32": 6, "int64": 7, "bool": 9, "float16": 10,
    "float64": 11, "uint32": 12, "uint64": 13, "bfloat16": 16, "float": 1, "double": 11,
}  # fmt: skip


class Memory:
    """A tensor that is known by its address. `owner` keeps that memory alive."""

    def __init__(self, element_type: int, shape: Sequence[int], address: int, device: str, owner: object) -> None:
        self.element_type, self.shape, self.address = element_type, tuple(shape), address
        self.is_on_cpu, self.owner = device.lower() == "cpu", owner


def type_in(text: str) -> str:
    """The element type in a text such as `tensor(float)`."""
    return text[len("tensor(") : -1] if text.startswith("tensor(") else ""


def shape_of(value: Any) -> tuple[int, ...]:
    shape = getattr(value, "shape", ())
    if callable(shape):
        return tuple(shape()) if value.is_tensor() else ()
    return tuple(shape)


def memory_of(value: Any, declared_type: str) -> Memory:
    if isinstance(value, Memory):
        return value
    if hasattr(value, "is_tensor"):
        if not value.is_tensor():
            return Memory(0, (), 0, "cpu", None)
        element_type = ELEMENT_TYPES.get(type_in(value.data_type()), 0)
        return Memory(element_type, value.shape(), value.data_ptr(), value.device_name(), value)
    numpy = sys.modules["numpy"]
    # The runtime gives a list of numbers the type of its input.
    name = {"float": "float32", "double": "float64"}.get(declared_type, declared_type)
    if name not in ELEMENT_TYPES:
        return Memory(0, (), 0, "cpu", None)
    array = numpy.asarray(value, None if isinstance(value, numpy.ndarray) else name, order="C")
    return Memory(ELEMENT_TYPES.get(array.dtype.name, 0), array.shape, array.ctypes.data, "cpu", array)


class Library:
    """The functions of apps/hook/python_api.cpp."""

    def __init__(self) -> None:
        import ctypes as c

        class InputView(c.Structure):
            _fields_ = (
                ("name", c.c_char_p), ("element_type", c.c_uint64), ("rank", c.c_uint64),
                ("shape", c.POINTER(c.c_int64)), ("values", c.c_void_p),
            )  # fmt: skip

        def declare(name: str, result: Any, *arguments: Any, is_short: bool = True) -> Any:
            function = (c.PyDLL if is_short else c.CDLL)(f"{HERE}/libonnxquant_hook.so")[f"onnxquant_{name}"]
            function.restype, function.argtypes = result, arguments
            return function

        self.sizes: Callable[[Sequence[int]], Any] = lambda sizes: (c.c_int64 * len(sizes))(*sizes)
        self.input_view: Any = InputView
        self.open = declare("open", c.c_void_p, c.c_char_p, c.c_char_p, c.c_size_t, c.c_bool, is_short=False)
        self.close = declare("close", None, c.c_void_p)
        self.replacement = declare("replacement", c.c_char_p, c.c_void_p)
        self.start = declare("start", c.c_bool, c.c_void_p)
        self.offer = declare("offer", c.c_bool, c.c_void_p, c.c_void_p, c.c_size_t)
        self.keep = declare("keep", None, c.c_void_p, c.c_void_p, c.c_size_t, is_short=False)
        self.refuse = declare("refuse", None, c.c_void_p, c.c_bool)
        self.take_back = declare("take_back", None, c.c_void_p)


class Tap:
    """Follows the runs of one session."""

    def __init__(self, library: Library, handle: int) -> None:
        self.library, self.handle = library, handle
        self.types: dict[str, str] = {}
        self.last: tuple[list[tuple[int, ...]], Any] = ([], library.sizes([]))

    def __del__(self) -> None:
        self.library.close(self.handle)

    def offer(self, feed: Mapping[str, Any]) -> bool:
        """Returns whether the run was kept. A feed that cannot be read is left to the runtime's own error."""
        try:
            shapes, (last_shapes, sizes) = [shape_of(value) for value in feed.values()], self.last
            if shapes != last_shapes:
                sizes = self.library.sizes([size for shape in shapes for size in shape])
                self.last = shapes, sizes
            return bool(self.library.offer(self.handle, sizes, len(sizes))) and self.keep(feed)
        except Exception:
            self.library.refuse(self.handle, False)
            return False

    def keep(self, feed: Mapping[str, Any]) -> bool:
        library = self.library
        given = {name: value for name, value in feed.items() if value is not None}
        inputs = {name: memory_of(value, self.types.get(name, "")) for name, value in given.items()}
        if not all(memory.is_on_cpu for memory in inputs.values()):
            library.refuse(self.handle, True)
            return False
        views = [
            library.input_view(name.encode(), own.element_type, len(own.shape), library.sizes(own.shape), own.address)
            for name, own in inputs.items()
        ]
        library.keep(self.handle, (library.input_view * len(views))(*views), len(views))
        return True


def wrap_runtime(module: ModuleType) -> None:
    import functools

    library = Library()

    def wraps(owner: type, name: str) -> Callable[[Callable[..., Any]], None]:
        """Replaces a method by a function that gets the original as its first argument."""

        def replace(wrapper: Callable[..., Any]) -> None:
            original = getattr(owner, name, None)
            if original is not None:
                setattr(owner, name, functools.wraps(original)(lambda *a, **k: wrapper(original, *a, **k)))

        return replace

    def run_tapped(session: Any, feed: Any, run: Callable[..., Any], *arguments: Any, **named: Any) -> Any:
        tap = session.__dict__.get("_onnxquant_tap")
        if tap is None or not tap.offer(feed):
            return run(session, *arguments, **named)
        try:
            return run(session, *arguments, **named)
        except Exception:
            library.take_back(tap.handle)
            raise

    # The session keeps its own path, by which applications find the files beside their model.
    @wraps(module.InferenceSession, "_create_inference_session")
    def create(original: Callable[..., Any], session: Any, *arguments: Any, **named: Any) -> None:
        path, content = session._model_path, session._model_bytes
        saves = bool(session._sess_options and session._sess_options.optimized_model_filepath)
        handle = library.open(os.fsencode(path) if path else None, content, len(content or b""), saves)
        if not handle:
            original(session, *arguments, **named)
            return
        tap, replacement = Tap(library, handle), library.replacement(handle)
        session._model_path = os.fsdecode(replacement) if replacement else path
        try:
            original(session, *arguments, **named)
        finally:
            session._model_path = path
        if library.start(handle):
            inputs = [*session.get_inputs(), *session.get_overridable_initializers()]
            tap.types = {value.name: type_in(value.type) for value in inputs}
            session._onnxquant_tap = tap

    def run(original: Callable[..., Any], session: Any, *arguments: Any, **named: Any) -> Any:
        feed = arguments[1] if len(arguments) > 1 else named.get("input_feed", named.get("input_dict_ort_values"))
        return run_tapped(session, feed, original, *arguments, **named)

    for name in ("run", "run_async", "run_with_ort_values"):
        wraps(module.Session, name)(run)

    def bound(binding: Any) -> Any:
        return binding.__dict__.setdefault("_onnxquant_inputs", {})

    @wraps(module.Session, "run_with_iobinding")
    def run_bound(original: Callable[..., Any], session: Any, iobinding: Any, *arguments: Any, **named: Any) -> Any:
        return run_tapped(session, bound(iobinding), original, iobinding, *arguments, **named)

    def bind_value(original: Callable[..., Any], binding: Any, name: str, *value: Any, **named: Any) -> None:
        original(binding, name, *value, **named)
        (bound(binding)[name],) = (*value, *named.values())

    wraps(module.IOBinding, "bind_cpu_input")(bind_value)
    wraps(module.IOBinding, "bind_ortvalue_input")(bind_value)

    @wraps(module.IOBinding, "bind_input")
    def bind_address(
        original: Callable[..., Any], binding: Any, name: str, device_type: str, device_id: int, element_type: Any,
        shape: Sequence[int], buffer_ptr: int,
    ) -> None:  # fmt: skip
        original(binding, name, device_type, device_id, element_type, shape, buffer_ptr)
        if not isinstance(element_type, int):
            element_type = ELEMENT_TYPES.get(sys.modules["numpy"].dtype(element_type).name, 0)
        bound(binding)[name] = Memory(element_type, shape, buffer_ptr, device_type, None)

    @wraps(module.IOBinding, "clear_binding_inputs")
    def clear(original: Callable[..., Any], binding: Any) -> None:
        original(binding)
        bound(binding).clear()


class Finder:
    """Lets the usual finders find the runtime's module, and wraps it once it has loaded."""

    def find_spec(self, name: str, path: Any, target: ModuleType | None = None) -> ModuleSpec | None:
        if name != RUNTIME_MODULE:
            return None
        others = (finder for finder in sys.meta_path if finder is not self and hasattr(finder, "find_spec"))
        spec: Any = next(filter(None, (finder.find_spec(name, path, target) for finder in others)), None)
        if spec is None:
            return None
        execute = spec.loader.exec_module

        def execute_and_wrap(module: ModuleType) -> None:
            execute(module)
            if module.__name__ == RUNTIME_MODULE:
                wrap_runtime(module)

        spec.loader.exec_module = execute_and_wrap
        return spec  # type: ignore[no-any-return]


def give_way() -> None:
    """Runs the sitecustomize that this one hides, and leaves the search path as it would have been."""
    sys.path[:] = [folder for folder in sys.path if folder != HERE]
    own = sys.modules.pop(__name__)
    try:
        importlib.import_module(__name__)
    except ModuleNotFoundError as error:
        if error.name != __name__:
            raise
    finally:
        sys.modules.setdefault(__name__, own)


if __name__ == "sitecustomize":
    sys.meta_path.insert(0, Finder())
    give_way()
