"""Every printed fix works as worded: its findings go, and no new error comes."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.fixing import SPARE, applied
from tests.programs import WILD, random_rows
from tests.support import alloc, analyse, flatten, new, scope, tensor
from tmr_runtime.findings.groups import root_causes
from tmr_runtime.findings.rules import RACES

RULES = {
    "default": {"profile": "default"},
    "device": {"profile": "device"},
    "hybrid": {"profile": "manual-v0"},
    "host_build_graph": {"profile": "device", "runtime": "host_build_graph"},
}


def program(seed, rules):
    """At its end every ring allocates, so that no fix can be blamed for the first reuse."""
    rows = random_rows(seed, **WILD, careless=True, hybrid=rules == "hybrid")
    if rules == "host_build_graph":
        rows = [row for row in rows if "." not in row.get("tensor", "")]
        rows = [row | {"deps": []} if row["op"] in ("get", "set") else row for row in rows]
        rows = [{key: row[key] for key in row if key != "wait_deps"} for row in rows]
    last = []
    for ring in 3, 2, 1:
        last = scope(alloc(f"last{ring}", new(f"last{ring}.0")), last)
    rows = [row | {"site": row["name"]} if "args" in row else row for row in rows]
    return [tensor(SPARE), *rows, *flatten([last])]


def identity(finding):
    """A fix may give an output another creator, so only a race is told by both its sides."""
    is_pair = finding.kind in (*RACES, "needs_reader_tracking")
    return finding.kind, finding.second.name, finding.first.name if is_pair else finding.tensor


def is_inherited(finding, before):
    """A kernel that is given another's predicate shares any fault of reading its operand."""
    faults = {(f.kind, f.first.name, f.second.argument) for f in before.findings}
    is_added = finding.second.name.startswith("fix") and finding.second.argument is None
    return is_added and (finding.kind, finding.first.name, None) in faults


def assert_works(rows, rules, before, fix, findings):
    after = analyse(applied(rows, fix), **RULES[rules])
    assert after.code is None
    assert not {*map(identity, findings)} & {*map(identity, after.findings)}
    known = {identity(f)[: 3 if f.kind in RACES else 2] for f in before.findings}
    errors = [f for f in after.report.failing() if not is_inherited(f, before)]
    assert {identity(f)[: 3 if f.kind in RACES else 2] for f in errors} <= known


@pytest.mark.parametrize("rules", RULES)
@given(seed=st.integers(0, 10**6), picks=st.randoms(use_true_random=False))
@settings(max_examples=40)
def test_the_fix_of_each_kind_of_finding_works(rules, seed, picks):
    before = analyse(rows := program(seed, rules), **RULES[rules])
    shuffled = picks.sample(before.findings, len(before.findings))
    for finding in {(f.kind, f.cause): f for f in shuffled}.values():
        assert_works(rows, rules, before, finding.fix, [finding])


@pytest.mark.parametrize("rules", RULES)
@given(seed=st.integers(0, 10**6))
@settings(max_examples=30)
def test_the_fix_of_a_root_cause_removes_all_of_it(rules, seed):
    before = analyse(rows := program(seed, rules), **RULES[rules])
    causes = root_causes(before.findings)
    listed = [finding for cause in causes for finding in cause.findings + cause.shared]
    assert sorted(map(identity, listed)) == sorted(map(identity, before.findings))
    for cause in [cause for cause in causes if len(cause.findings) > 1][:4]:
        assert_works(rows, rules, before, cause.fix, cause.findings)


@pytest.mark.parametrize("rules", ["default", "device", "hybrid"])
@given(seed=st.integers(0, 10**6))
@settings(max_examples=30)
def test_the_fixes_of_all_causes_leave_no_race(rules, seed):
    rows = program(seed, rules)
    for cause in root_causes(analyse(rows, **RULES[rules]).findings):
        if cause.findings[0].kind in RACES:
            rows = applied(rows, cause.fix)
    assert not analyse(rows, **RULES[rules]).races
