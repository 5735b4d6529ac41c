"""Random programs: as rows, and as Python orchestrations that compute something."""

import random

import numpy as np

from tests.support import accessor, arg
from tmr_runtime import Arg, MixedKernels, ScopeMode, TensorCreateInfo, kernel

SHAPE = 4, 6
EXTERNALS = "XYZ"
PLAIN = {"kinds": ["input", "inout"]}
WILD = {
    "kinds": ["input", "input", "inout", "inout", "output_existing", "no_dep"],
    "manual": True,
    "accessors": True,
    "blocks": True,
}
LANE_SETS = [
    ["aic"],
    ["aiv0"],
    ["aiv1"],
    ["aic", "aiv0"],
    ["aiv0", "aiv1"],
    ["aic", "aiv0", "aiv1"],
]


def random_rows(
    seed, *, kinds, manual=False, accessors=False, blocks=False, hybrid=False, careless=False
):
    """A program that the rules accept. Only a ``careless`` one misuses its outputs."""
    pick = random.Random(seed)
    rows = [{"op": "tensor", "name": n, "shape": SHAPE, "dtype": "int32"} for n in EXTERNALS]
    scopes = [{"manual": False, "tensors": list(EXTERNALS), "tasks": []}]
    tasks = []

    def view():
        name = pick.choice([name for scope in scopes for name in scope["tensors"]])
        if pick.random() < 0.4:
            return name, {}
        top, left, step = pick.randrange(4), pick.randrange(6), pick.choice([1, 1, 2])
        shape = pick.randint(1, 4 - top), pick.randint(1, len(range(left, 6, step)))
        return name, {"offset": 6 * top + left, "shape": shape, "strides": (6, step)}

    def some(names):
        return pick.sample(names[-6:], min(len(names), pick.choice([0, 1, 1, 2])))

    def submit(name):
        scope = scopes[-1]
        row = {"op": "task", "name": name, "kernels": {pick.choice(["aic", "aiv0"]): name}}
        views = [view() for _ in range(pick.randint(1, 3))]
        row["args"] = [arg(pick.choice(kinds), tensor, **fields) for tensor, fields in views]
        if manual:
            row["args"][0]["manual_dep"] = pick.random() < 0.05
            allowed = tasks if not hybrid else scope["tasks"] if scope["manual"] else []
            row[pick.choice(["deps", "deps", "wait_deps"])] = some(allowed)
        if blocks and pick.random() < 0.4:
            row["kernels"] = dict.fromkeys(pick.choice(LANE_SETS), name)
            row["sync_start"] = pick.random() < 0.3
            row["block_num"] = pick.randint(1, 2 if row["sync_start"] else 5)
        if blocks and pick.random() < 0.1:
            row["predicate"] = {"tensor": "Z", "index": (0, 0), "op": ">", "value": 0}
        if pick.random() < 0.3:
            output = arg("output", f"{name}.0", shape=SHAPE, dtype="int32")
            row["args"].append(output)
            if pick.random() < 0.3:
                row = {"op": "alloc", "name": name, "args": [output | {"initial_value": 7}]}
            if careless:
                row = _spoilt(row, pick, scope["tensors"])
            scope["tensors"].append(f"{name}.0")
        tasks.append(name)
        scope["tasks"].append(name)
        return row

    for number in range(pick.randint(5, 40)):
        roll, inside_manual = pick.random(), scopes[-1]["manual"]
        if roll < 0.2 and len(scopes) < 6 and not (hybrid and inside_manual):
            is_manual = inside_manual or (manual and pick.random() < 0.25)
            scopes.append({"manual": is_manual, "tensors": [], "tasks": []})
            rows.append({"op": "scope_begin", "mode": "manual" if is_manual else "auto"})
        elif roll < 0.38 and len(scopes) > 1:
            closed = scopes.pop()
            if careless:
                scopes[-1]["tensors"] += [name for name in closed["tensors"] if pick.random() < 0.3]
            rows.append({"op": "scope_end"})
        elif roll < 0.48 and accessors:
            tensor, fields = view()
            op = pick.choice(["get", "set"])
            rows.append(accessor(op, f"h{number}", tensor, (0, 0), deps=some(tasks), **fields))
        else:
            rows.append(submit(f"t{number}"))
    return rows + [{"op": "scope_end"}] * (len(scopes) - 1)


def _spoilt(row, pick, tensors):
    """Give a row that has a new output a second one, and leave out any initial value."""
    args = [{key: a[key] for key in a if key != "initial_value"} for a in row["args"]]
    if pick.random() < 0.4:
        tensors.append(f"{row['name']}.1")
        args.append(arg("output", tensors[-1], shape=SHAPE, dtype="int32"))
    if "predicate" in row:
        row["predicate"] |= {"tensor": pick.choice(tensors[:-1] or "Z"), "passed": False}
    return row | {"args": args}


def arrays():
    return [np.arange(24, dtype=np.int32).reshape(SHAPE) + 100 * n + 1 for n in range(3)]


def mix(kinds, salt, views):
    """Every write depends on all that was read, so that any wrong order shows."""
    seen = sum(int(v.sum()) for k, v in zip(kinds, views, strict=True) if "output" not in k)
    for view in (v for k, v in zip(kinds, views, strict=True) if k not in ("input", "no_dep")):
        view[...] = (31 * seen + salt + np.arange(view.size).reshape(view.shape)) % 9973 - 2000


def as_orchestration(rows):
    async def orchestration(rt, *externals):
        tensors, ids = dict(zip(EXTERNALS, externals, strict=True)), {}
        scopes, values = [], []

        def view(row):
            tensor = tensors[row["tensor"]]
            if "strides" in row:
                tensor = tensor.as_strided(row["shape"], row["strides"], row["offset"])
            return tensor.with_manual_dep() if row.get("manual_dep") else tensor

        for salt, row in enumerate(rows):
            deps = [ids[name] for name in row.get("deps", [])]
            if row["op"] == "scope_begin":
                scopes.append(rt.scope(ScopeMode(row["mode"])))
                await scopes[-1].__aenter__()
            elif row["op"] == "scope_end":
                await scopes.pop().__aexit__(None, None, None)
            elif row["op"] == "get":
                values.append(await rt.get_tensor_data(view(row), row["index"], deps=deps))
            elif row["op"] == "set":
                await rt.set_tensor_data(view(row), row["index"], salt, deps=deps)
            elif row["op"] != "tensor":
                waits = [ids[name] for name in row.get("wait_deps", [])]
                done = await _submit(rt, row, salt, view, Arg().add_dep(*deps).add_dep_wait(*waits))
                ids[row["name"]] = done.task_id
                tensors.update({f"{row['name']}.0": output for output in done.outputs})
        return values

    return orchestration


def _submit(rt, row, salt, view, args):
    if row["op"] == "alloc":
        return rt.alloc_tensors(TensorCreateInfo(SHAPE, "int32", initial_value=7))
    for a in row["args"]:
        add = getattr(args, "add_" + a["kind"].removesuffix("_existing"))
        add(TensorCreateInfo(SHAPE, "int32") if a["kind"] == "output" else view(a))
    args.set_block_num(row.get("block_num", 1)).set_require_sync_start(row.get("sync_start", False))
    if test := row.get("predicate"):
        args.set_predicate(view(test), test["index"], test["op"], test["value"])
    return rt.submit_task(MixedKernels(**dict.fromkeys(row["kernels"], kernel_of(row, salt))), args)


def kernel_of(row, salt):
    kinds, first_lane = [a["kind"] for a in row["args"]], next(iter(row["kernels"]))

    @kernel(name=row["name"], cost=salt * 7919 % 9000)
    def body(*views, block):
        if (block.index, block.lane) == (0, first_lane):
            mix(kinds, salt, views)

    return body


def one_by_one(rows):
    """The externals after the tasks of a ``PLAIN`` program, run with no runtime at all."""
    data = dict(zip(EXTERNALS, arrays(), strict=True))
    for salt, row in enumerate(rows):
        for a in row.get("args", []):
            data.setdefault(a["tensor"], np.full(SHAPE, 7, np.int32))
        if row["op"] == "task":
            views = [_numpy_view(data[a["tensor"]], a) for a in row["args"]]
            mix([a["kind"] for a in row["args"]], salt, views)
    return [data[name] for name in EXTERNALS]


def _numpy_view(array, row):
    if "strides" not in row:
        return array
    strides = [4 * stride for stride in row["strides"]]
    return np.ndarray(row["shape"], np.int32, array, 4 * row["offset"], strides)
