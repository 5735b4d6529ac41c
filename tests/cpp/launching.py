"""Runs the cases of ``samples/kernel.cpp``, as tasks of ``samples/launches.cpp``."""

import numpy as np

from tests.cpp.support import SAMPLES, cases_of, line_of, manifest
from tests.support import Log
from tmr_actors import CppOrchestration
from tmr_orchestrations import check

LAUNCHES, KERNEL = SAMPLES / "launches.cpp", SAMPLES / "kernel.cpp"
CASES = cases_of(KERNEL)
NO_SOURCE = 1  # a kernel id
_OPTIONS = "unordered", "half_of_x", "mixed", "if_y", "logs_y", "by_address", "sync_start"


def task(case, n=0, *, blocks=1, uses="rww", kernel=0, cases=CASES, **options):
    """``uses`` has a letter for x, y and the new output: r for INPUT, w for INOUT, o for output."""
    code = int("".join(str("rwo".index(letter)) for letter in uses))
    return [
        kernel,
        cases[case],
        n,
        blocks,
        code,
        sum(1 << _OPTIONS.index(name) for name, is_on in options.items() if is_on),
    ]


def arrays():
    return np.arange(1, 65, dtype=np.int32), np.zeros(64, np.int32)


def scalars(*tasks):
    return [word for words in tasks for word in words]


def target(folder, *tasks, source=KERNEL, **keys):
    tensors = [
        {"name": name, "shape": [64], "dtype": "int32", "values": values.tolist()}
        for name, values in zip("xy", arrays(), strict=True)
    ]
    kernels = [{"id": 0, "name": "work", "source": str(source)}]
    return manifest(
        folder, LAUNCHES, scalars=scalars(*tasks), tensors=tensors, kernels=kernels, **keys
    )


def checked(folder, *tasks, **options):
    """The result, and what the orchestration logged."""
    log = Log()
    result = check(target(folder, *tasks), log=log.logger, **options)
    return result, log


def with_kernels(*others):
    return CppOrchestration(LAUNCHES, kernels=[KERNEL, *others])


def elements_of(touch):
    places = np.array(touch["offset"])
    for count, stride in zip(touch["shape"], touch["strides"], strict=True):
        places = np.add.outer(places, np.arange(count) * stride)
    return set(places.ravel().tolist())


def touched(log, tensor, mode):
    touches = [t for event in log.all("task.observe") for t in event["seen"].get("touches", ())]
    chosen = [t for t in touches if (t["tensor"], t["mode"]) == (tensor, mode)]
    return set().union(*map(elements_of, chosen))


def kernel_line(marker):
    return line_of(KERNEL, marker)
