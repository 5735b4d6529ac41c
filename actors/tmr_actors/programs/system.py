"""A Python program for several chips: a host's function, and the orchestrations it launches."""

import contextlib
import functools
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import attrs

from tmr_actors.orchestrator import OrchestratorActor
from tmr_actors.programs.protocol import Arguments
from tmr_actors.programs.python import PythonProgram
from tmr_runtime.base.config import Config
from tmr_runtime.base.errors import misuse
from tmr_runtime.base.sites import user_site
from tmr_runtime.base.wording import kind_of
from tmr_runtime.calls.args import Arg
from tmr_runtime.calls.call import Direction, Kind
from tmr_runtime.host.plan import HostPlan, Job, Passed
from tmr_runtime.host.planner import Planner, Request
from tmr_runtime.memory.externals import Snapshot, arrays_among, external_tensors
from tmr_runtime.regions.region import whole
from tmr_runtime.tensors.tensor import Tensor, TensorCreateInfo, whole_numbers

_COPYING: dict[Kind, Direction] = {Kind.INPUT: "in", Kind.OUTPUT_EXISTING: "out"}


@attrs.frozen
class System:
    """Several chips, for use wherever an orchestration can be.

    ``host`` is a plain function. It is given a ``Host``, and then the run's arguments, with a
    tensor for each array. All that it launches runs once it has returned.
    """

    host: Callable[..., object] = attrs.field(validator=attrs.validators.is_callable())


class Host:
    """What a ``System``'s function launches with. A misuse raises ``FatalError``, with its line."""

    def __init__(self, planner: Planner) -> None:
        self._planner = planner
        self._group: list[Request] | None = None

    def window(
        self, name: str, shape: Sequence[int], dtype: Any = "float32", *, chips: Iterable[int]
    ) -> list[Tensor]:
        """A tensor of zeros on each of ``chips``, in their order. Make these before any launch.

        Every launch may use each of them, without being passed it. Only a launch that is passed
        its own chip's is ordered by that.
        """
        info = TensorCreateInfo(shape, dtype)
        with _blaming_the_caller():
            ranks = whole_numbers(chips, "chips")
            windows = self._planner.typed_windows(str(name), ranks, info.shape, info.dtype)
        return [Tensor(window, whole(info.shape)) for window in windows]

    def launch(
        self, orchestration: Callable[..., Any], args: Arg, *, chip: int, **keywords: Any
    ) -> None:
        """Run ``orchestration(rt, *tensors, *scalars, **keywords)`` on a chip.

        It gets a private copy of each of the host's tensors. An input is not copied back, and an
        output is not copied in. It begins only after the earlier launches that write its inputs or
        its inouts have ended.
        """
        if not (callable(orchestration) and isinstance(args, Arg)):
            given = f"{kind_of(orchestration)} and {kind_of(args)}"
            raise misuse(f"launch takes an async function and an Arg, not {given}")
        if args.deps or args.wait_deps or args.predicate or args.block_num != 1:
            raise misuse("a launch has only tensors and scalars: its tensors' tags order it")
        code = PythonProgram(functools.partial(orchestration, **keywords), ())
        values = [*(_passed(*each) for each in args.tensors), *args.scalars]
        job = Job(code, dict(zip(code.names_of(values), values, strict=True)))
        request = Request(code.name, whole_numbers([chip], "chip")[0], job)
        if self._group is not None:
            self._group.append(request)
            return
        with _blaming_the_caller():
            self._planner.submit([request], user_site())

    @contextlib.contextmanager
    def group(self) -> Iterator[None]:
        """The launches made inside this ``with`` begin together, once all their chips are idle."""
        if self._group is not None:
            raise misuse("a group cannot be inside another")
        self._group = members = list[Request]()
        try:
            yield
        finally:
            self._group = None
        with _blaming_the_caller():
            self._planner.submit(members, user_site(), is_group=True)


@contextlib.contextmanager
def _blaming_the_caller() -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise misuse(str(error)) from None


def _passed(tag: Kind, tensor: Tensor | TensorCreateInfo) -> Passed:
    if not isinstance(tensor, Tensor):
        raise misuse("a launch makes no new outputs: pass it one of the host's tensors")
    return Passed(tensor, tag, _COPYING.get(tag, "inout"))


class SystemProgram(PythonProgram):
    """Its value is a list of what each launch returned."""

    def __init__(self, system: System, args: Snapshot | Sequence[Any]) -> None:
        super().__init__(system.host, args)

    def host_plan(self, arguments: Arguments, config: Config) -> HostPlan:
        planner, externals = Planner(), external_tensors(arrays_among(arguments), None, self._site)
        planner.plan.memory |= {tensor.buffer: data for tensor, data in externals.values()}
        given = arguments | {name: tensor for name, (tensor, _) in externals.items()}
        if hasattr(started := self._orchestration(Host(planner), *given.values()), "send"):
            started.close()
            raise misuse(f"the host {self.name} must be a plain function, not async", self._site)
        return planner.plan

    async def play(self, actor: OrchestratorActor, arguments: Arguments, code: Any = None) -> Any:
        return await code.play(actor, arguments)
