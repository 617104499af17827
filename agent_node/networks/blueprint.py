"""A factory of torch modules, tried out: how its modules behave, and whether they can be trained here."""

import contextlib
import inspect
from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch import nn

from quidpro.plugins.checks import BadPlugin
from quidpro.plugins.loading import describe

# Unlikely to be any other length, so that a module which mixes up two axes fails.
_TRIAL_ROWS = 7
_SEEDING = "Draw from torch's global generator, which quidpro seeds, and not from numpy's or one of its own."


class Blueprint:
    """Raises `BadPlugin`, under its label, for a factory whose modules could not be trained and resumed."""

    def __init__(self, label: str, factory: Callable[..., Any], shape: tuple[int, ...], outputs: int) -> None:
        self.label, self._factory, self.shape, self.outputs = label, factory, shape, outputs
        self.recurrent = False
        try:
            self._try_out()
        except Exception as error:
            cause = (
                error if isinstance(error, BadPlugin) else f"for inputs [rows, *{shape}], {describe(error)}"
            )
            raise BadPlugin(f"{label}: {cause}") from error

    def build(self, seed: int) -> nn.Module:
        """A new module on the CPU, in evaluation mode."""
        with seeded(seed):
            module = self._factory(self.shape, self.outputs)
            if not isinstance(module, nn.Module):
                raise BadPlugin(f"it returned {module!r:.60}, not a torch.nn.Module")
            # A first pass gives lazy layers their weights.
            with torch.no_grad():
                self._call(_in_mode(module, training=False), torch.zeros(_TRIAL_ROWS, *self.shape))
        return module

    def _try_out(self) -> None:
        module, twin = self.build(0), self.build(0)
        _check_storable(module)
        if {*map(id, module.parameters())} & {id(own) for own in twin.parameters() if own.requires_grad}:
            raise BadPlugin("its modules share weights; make every layer anew at each call")
        if not _same(tensors_of(module), tensors_of(twin)):
            raise BadPlugin(f"its first weights differ between two calls with one seed. {_SEEDING}")
        _fill_zeros(module)
        _fill_zeros(twin)
        untouched = [tensor.clone() for tensor in tensors_of(module)]

        acting, acting_draws = self._play(module)
        training, training_draws = self._play(_in_mode(module, training=True))
        if not _same([acting, training], [self._play(twin)[0], self._play(_in_mode(twin, training=True))[0]]):
            raise BadPlugin(f"its outputs differ between two passes with one seed. {_SEEDING}")
        _check_gradient(module, training)
        # Whether it draws random numbers, and whether `train()` changes what it does.
        self.draws = acting_draws or training_draws
        self.has_training_mode = (
            training_draws
            or not _same([acting, *untouched], [training, *tensors_of(module)])
            # On a GPU, cuDNN differentiates nn.GRU and nn.LSTM only in training mode.
            or any(isinstance(part, nn.RNNBase) for part in module.modules())
        )

        resumed = self.build(1)
        with torch.no_grad():
            for new, saved in zip(tensors_of(resumed), tensors_of(module), strict=True):
                new.copy_(saved)
        if not _same(
            *(
                [self._play(_in_mode(one, training=mode))[0] for mode in (False, True)]
                for one in (module, resumed)
            )
        ):
            raise BadPlugin(
                "it cannot be saved, since its outputs depend on more than its parameters and buffers. "
                "Keep tensors with register_buffer(), and return a recurrent state from forward(x, state)."
            )
        self._check_rows(module, resumed)

    def _check_rows(self, module: nn.Module, twin: nn.Module) -> None:
        """Rows are batched in one way to act and in another to learn, so each must stand by itself."""
        row, others = _TRIAL_ROWS // 2, self._inputs(1)
        others[:, row] = self._inputs(0)[:, row]
        usual, among_others = (
            self._play(_in_mode(module, training=False))[0],
            self._play(_in_mode(twin, training=False), others)[0],
        )
        if (usual - among_others)[row].abs().max() > 1e-4 * usual.abs().max():
            raise BadPlugin(
                "a row's outputs depend on the other rows, which are other episodes. nn.GRU, nn.LSTM and "
                "attention take the first axis for the sequence unless batch_first=True, and always if "
                "there are only two axes. Statistics over the rows belong in training mode."
            )
        self._play(module, others[:, :1])

    def _inputs(self, seed: int) -> torch.Tensor:
        """[step, row, *shape]. Half are 1, so that they also vary as whole numbers."""
        with seeded(seed):
            return (2 * torch.rand(2, _TRIAL_ROWS, *self.shape)).clamp(max=1)

    def _play(self, module: nn.Module, inputs: torch.Tensor | None = None) -> tuple[torch.Tensor, bool]:
        """The outputs after two steps, by default on fixed inputs, and whether these drew random numbers."""
        first, second = self._inputs(0) if inputs is None else inputs
        with seeded(0):
            before = torch.get_rng_state()
            outputs, _ = self._call(module, second, self._call(module, first)[1])
            return outputs, not torch.equal(before, torch.get_rng_state())

    def _call(self, module: nn.Module, x: torch.Tensor, state: Any = None) -> tuple[torch.Tensor, Any]:
        result = module(x, state) if self.recurrent or needs_arguments(module.forward) > 1 else module(x)
        if (
            isinstance(result, tuple)
            and len(result) == 2
            and len(inspect.signature(module.forward).parameters) > 1
        ):
            self.recurrent, (result, state) = True, result
        elif needs_arguments(module.forward) > 1:
            raise BadPlugin("its forward() takes a state, and so must return (outputs, state)")
        if not isinstance(result, torch.Tensor):
            raise BadPlugin(f"its module returned a {type(result).__name__}, not a tensor")
        if result.shape != (due := (len(x), self.outputs)) or result.dtype != torch.float32:
            raise BadPlugin(
                f"its module returned {result.dtype}{list(result.shape)} for inputs {list(x.shape)}, "
                f"not torch.float32 [rows, outputs] = {list(due)}"
            )
        if not result.isfinite().all():
            raise BadPlugin("its module returned a number that is not finite")
        return result, state


@contextlib.contextmanager
def seeded(seed: int, device: torch.device | None = None) -> Iterator[None]:
    """Seeds torch's global generators, and leaves them as they were."""
    other = device if device and device.type != "cpu" else None
    with torch.random.fork_rng([other] if other else [], device_type=other.type if other else "cpu"):
        (torch.manual_seed if other else torch.default_generator.manual_seed)(seed)
        yield


def tensors_of(module: nn.Module) -> list[torch.Tensor]:
    return [*module.parameters(), *module.buffers()]


def needs_arguments(function: Callable[..., Any]) -> int:
    parameters = inspect.signature(function).parameters.values()
    return sum(one.default is one.empty and one.kind <= one.POSITIONAL_OR_KEYWORD for one in parameters)


def _in_mode(module: nn.Module, *, training: bool) -> nn.Module:
    # A module's own `train`, such as one that keeps a part frozen, often returns nothing.
    module.train(training)
    return module


def _fill_zeros(module: nn.Module) -> None:
    """A layer that starts at zero would hide from a trial all that comes before it."""
    with seeded(0), torch.no_grad():
        for parameter in module.parameters():
            if parameter.requires_grad and not parameter.any():
                parameter.uniform_(0, 0.1)


def _check_gradient(module: nn.Module, outputs: torch.Tensor) -> None:
    trained = [parameter for parameter in module.parameters() if parameter.requires_grad]
    loss = (outputs.ravel() * torch.linspace(1, 2, outputs.numel())).sum()
    if not (
        loss.requires_grad and any(map(torch.any, torch.autograd.grad(loss, trained, materialize_grads=True)))
    ):
        raise BadPlugin(
            "no gradient reaches its weights from its outputs. These are logits or a critic's one value, "
            "so end with a linear layer, and not with a softmax."
        )


def _check_storable(module: nn.Module) -> None:
    if not any(parameter.requires_grad for parameter in module.parameters()):
        raise BadPlugin("its module has no parameter to train; keep layers in a Sequential or a ModuleList")
    named = dict(
        [*module.named_parameters(remove_duplicate=False), *module.named_buffers(remove_duplicate=False)]
    )
    for name in module.state_dict().keys() - named.keys():
        raise BadPlugin(f"its {name} cannot be saved, since it is neither a parameter nor a buffer")
    for name, tensor in named.items():
        kinds = [torch.float32] if tensor.requires_grad else _STORABLE
        if tensor.dtype not in kinds or tensor.layout != torch.strided:
            raise BadPlugin(
                f"its {name} cannot be saved, since it is {tensor.dtype}; use a dense torch.float32"
            )


_STORABLE = [torch.float32, torch.float64, torch.float16, torch.int64, torch.int32, torch.uint8, torch.bool]


def _same(first: list[torch.Tensor], second: list[torch.Tensor]) -> bool:
    return len(first) == len(second) and all(map(torch.equal, first, second, strict=True))
