"""What the function for a layer is given: its config, its weights, and somewhere to write."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol, TypeVar

from graphwidget.build.tracing import Tensor, Tracer
from graphwidget.formats.keras.config import Layer

Rule = Callable[..., Any]
R = TypeVar("R", bound=Rule)

_HARMLESS_ENDINGS = ("_initializer", "_regularizer", "_constraint", "dropout", "dropout_rate")
_HARMLESS = {
    *("name", "trainable", "dtype", "seed", "autocast", "batch_input_shape", "batch_shape", "input_shape", "input_dim"),
    *("input_length", "implementation", "unroll", "use_cudnn", "enable_caching_device", "flash_attention"),
    *("lora_rank", "lora_alpha", "unit_forget_bias"),
}
"""They matter only to training or to speed. A saved kernel has its LoRA weights merged in."""


class Unsupported(Exception):
    """The layer cannot be written as ops that are sure to give its value. The text is a clause that says why."""


@dataclass(frozen=True)
class Entry:
    rule: Rule
    kind: str
    keeps_mask: bool


LAYERS: dict[str, Entry] = {}


def layer(*classes: str, kind: str, keeps_mask: bool = False) -> Callable[[R], R]:
    """Registers `rule(use, inputs, **call_arguments)`. With `keeps_mask`, its output has its first input's mask."""

    def register(rule: R) -> R:
        LAYERS.update(dict.fromkeys(classes, Entry(rule, kind, keeps_mask)))
        return rule

    return register


@dataclass(frozen=True)
class LayerAddress:
    """Where a layer is in its model, as the graph and each kind of file name it."""

    scope: str = ""
    order: tuple[int, ...] = ()
    """Its position among the layers of each model around it."""
    names: tuple[str, ...] = ()
    """Of the layers and models that lead to it."""
    markers: tuple[str, ...] = ()
    """Words in its weights' names that tell the parts of one layer apart, such as "forward"."""
    archive: str = ""
    """Its group in the weights of a .keras file."""
    is_frozen: bool = False


class Lowerer(Protocol):
    tracer: Tracer
    generation: int
    is_theano: bool
    is_tfjs: bool
    predates_tensorflow_2: bool
    """Keras 2.0 to 2.2, whose bilinear resizing took a pixel to be at its corner."""
    masks: dict[Tensor, Tensor]

    def weight(self, use: "Use", role: str, shape: Sequence[int | None], trainable: bool, dtype: str) -> Tensor: ...

    def state(self, use: "Use", role: str, shape: Sequence[int]) -> Tensor: ...

    def asset(self, use: "Use", filename: str) -> bytes | None: ...

    def part(self, use: "Use", stored: Any, attribute: str, marker: str) -> "Use": ...

    def apply(self, use: "Use", args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any: ...


@dataclass(eq=False)
class Use:
    """It notes which keys of the config are read, since any other could change the value."""

    layer: Layer
    place: LayerAddress
    lowerer: Lowerer
    dtype: str = "float32"
    """What it computes in."""
    weight_count: int = 0
    _read: set[str] = field(default_factory=set)

    @property
    def g(self) -> Tracer:
        return self.lowerer.tracer

    @property
    def generation(self) -> int:
        return self.lowerer.generation

    def __getitem__(self, key: str) -> Any:
        self._read.add(key)
        if self.layer.config.get(key) is None:
            raise Unsupported(f'its config has no "{key}"')
        return self.layer.config[key]

    def get(self, key: str, default: Any = None) -> Any:
        self._read.add(key)
        return default if (value := self.layer.config.get(key)) is None else value

    def ignore(self, *keys: str) -> None:
        self._read.update(keys)

    def require(self, **wanted: Any) -> None:
        """For options of which only the default is covered."""
        for key, value in wanted.items():
            if self.get(key, value) != value:
                raise Unsupported(f"{key}={self.layer.config[key]!r} is not covered")

    def choice(self, key: str, options: Mapping[Any, Any], default: Any = None) -> Any:
        value = self.get(key, default)
        if (wanted := value.lower() if isinstance(value, str) else value) not in list(options):
            raise Unsupported(f"{key}={value!r} is not covered")
        return options[wanted]

    def each_axis(self, key: str, rank: int, default: Any = None) -> list[Any]:
        value = self[key] if default is None else self.get(key, default)
        listed = list(value) if isinstance(value, list | tuple) else [value] * rank
        if len(listed) != rank:
            raise Unsupported(f'"{key}" has {len(listed)} items, not {rank}')
        return listed

    def check_all_read(self) -> None:
        for key, value in self.layer.config.items():
            if not (key in self._read or value is None or key in _HARMLESS or key.endswith(_HARMLESS_ENDINGS)):
                raise Unsupported(f'its config has "{key}", which is not known and could change its value')

    def weight(self, role: str, *shape: int | None, trainable: bool = True, dtype: str | None = None) -> Tensor:
        """Ask for them in the order in which Keras makes them. A size that is None is taken from the file."""
        return self.lowerer.weight(self, role, shape, trainable, dtype or self.dtype)

    def part(self, stored: Any, attribute: str, marker: str = "") -> "Use":
        """A layer inside this one. `attribute` is Python's name for it, under which a .keras file has its weights."""
        return self.lowerer.part(self, stored, attribute, marker)

    def apply(self, *args: Any, **kwargs: Any) -> Any:
        return self.lowerer.apply(self, args, kwargs)

    def floats(self, tensor: Any) -> Tensor:
        """As Keras casts what a layer is given."""
        if not isinstance(tensor, Tensor):
            return self.g.constant(tensor, self.dtype)
        return tensor if tensor.dtype == self.dtype else self.g.op("Cast", tensor, DstT=self.dtype)

    def mask_of(self, tensor: Any) -> Tensor | None:
        return self.lowerer.masks.get(tensor) if isinstance(tensor, Tensor) else None

    def masked(self, tensor: Tensor, mask: Tensor | None) -> Tensor:
        if mask is not None:
            self.lowerer.masks[tensor] = mask
        return tensor
