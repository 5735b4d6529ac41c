"""Asks for advice on a program's rows, and applies it."""

import copy

from tests.support import analyse, flatten
from tmr_runtime.advice import advisor
from tmr_runtime.order.graph import Graph


def advice_for(*rows, kind=None, **settings):
    checked = analyse(*rows, **settings)
    assert checked.code is None
    found = advisor.advise(checked.recording, checked.report, {}).advice
    return [each for each in found if kind in (None, each.kind)]


def plan_for(*rows, site="here:1", **settings):
    checked = analyse(*rows, **settings)
    scopes = advisor.scopes_at(checked.recording, site)
    return advisor.plan_manual(checked.recording, checked.report, scopes)


def pairs(advice):
    return sorted((each.first.name, each.second.name) for each in advice)


def edited(rows, advice, names=None):
    """``names`` gives a row's name for each id, where the advice is of a run that lacks them."""
    rows, named = copy.deepcopy(flatten(rows)), (names or {}).get
    by_name = {row.get("name"): row for row in rows if row["op"] != "tensor"}
    edits = [edit for each in advice for edit in each.edits]
    for edit in sorted(edits, key=lambda edit: edit["action"] != "remove_dep"):
        row, dep = by_name[named(edit["task"], edit["task"])], edit.get("dep")
        if edit["action"] == "remove_dep":
            for key in {"deps", "wait_deps"} & row.keys():
                row[key] = [name for name in row[key] if name != named(dep, dep)]
        elif edit["action"] == "add_dep":
            row["deps"] = [*row.get("deps", []), named(dep, dep)]
        else:
            view = {key: edit.get(key) for key in ("offset", "shape", "strides")}
            fields = {"add_input": {"kind": "input"}, "manual_dep": {"manual_dep": True}}
            row["args"][edit["argument"]].update(fields.get(edit["action"], view))
    return rows


def made_manual(rows, plan):
    """Do to the scopes what a plan says."""
    kept, depth = [], 0
    for row in flatten(rows):
        is_inner = depth > (row["op"] == "scope_end") and row["op"].startswith("scope")
        if row["op"] == "scope_begin" and (depth or row.get("site") == plan.scope):
            row, depth = row | {"mode": "manual"}, depth + 1
        depth -= bool(depth) and row["op"] == "scope_end"
        kept += [] if is_inner and plan.inner_scopes == "removed" else [row]
    return kept


def repaired(rows, **settings):
    """With a dependency added for each race and unpinned use, as far as that mends them."""
    rows = copy.deepcopy(rows)
    by_name = {row.get("name"): row for row in rows}
    for _ in range(3):
        for finding in analyse(rows, **settings).report.failing():
            row = by_name[finding.second.name]
            row["deps"] = [*row.get("deps", []), finding.first.name]
    return rows


def orderings(checked, for_device=False):
    """Every ordered pair of names, by sets of ancestors. An accessor precedes all later calls."""
    graph, before, accessors = Graph(checked.recording), [], set()
    for node, preds in enumerate(graph.untracked_preds if for_device else graph.preds):
        before.append(set().union(*({p} | before[p] for p in {*preds, *accessors})))
        accessors |= {node} if getattr(graph.calls[node], "op", None) in ("get", "set") else set()
    names = {node: call.name for node, call in graph.steps()}
    return {(names[a], names[b]) for b in names for a in before[b] if a in names}


def findings(checked):
    return {(f.kind, f.first.name, f.second.name) for f in checked.findings}
