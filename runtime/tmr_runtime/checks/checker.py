"""Runs every check over a recording."""

from collections.abc import Callable, Sequence

from tmr_runtime.checks.blocks import BlockCheck
from tmr_runtime.checks.cache_lines import CacheLineCheck
from tmr_runtime.checks.check import Check
from tmr_runtime.checks.copies import CopyCheck
from tmr_runtime.checks.declared_deps import DeclaredDepsCheck
from tmr_runtime.checks.dep_pools import DepPoolCheck
from tmr_runtime.checks.footprints import FootprintCheck
from tmr_runtime.checks.hangs import BarrierCheck, StallCheck
from tmr_runtime.checks.host_copies import HostCopyCheck
from tmr_runtime.checks.inside import InsideCheck
from tmr_runtime.checks.launches import LaunchCheck
from tmr_runtime.checks.lifetimes import LifetimeCheck
from tmr_runtime.checks.missed_signals import MissedSignalCheck
from tmr_runtime.checks.poison import PoisonCheck
from tmr_runtime.checks.queues import QueueCheck
from tmr_runtime.checks.races import RaceCheck
from tmr_runtime.checks.set_order import SetOrderCheck
from tmr_runtime.checks.short_pipes import ShortPipeCheck
from tmr_runtime.checks.stale_reads import StaleReadCheck
from tmr_runtime.checks.strays import StrayCheck
from tmr_runtime.checks.unwritten import UnwrittenCheck
from tmr_runtime.findings.groups import Groups
from tmr_runtime.findings.report import Report
from tmr_runtime.findings.rules import Suppression
from tmr_runtime.fixes.doubts import likely_tiles
from tmr_runtime.fixes.reuse import with_reuse
from tmr_runtime.fixes.roots import blame_roots
from tmr_runtime.order.graph import Graph
from tmr_runtime.record.recording import Recording

CHECKS: tuple[type[Check], ...] = (
    *(LaunchCheck, StrayCheck, FootprintCheck, BlockCheck, DeclaredDepsCheck),
    *(RaceCheck, CacheLineCheck, UnwrittenCheck, LifetimeCheck, PoisonCheck),
    *(CopyCheck, HostCopyCheck, SetOrderCheck, DepPoolCheck, InsideCheck),
)
# Most runs give these nothing to do.
WAIT_CHECKS = (
    BarrierCheck,
    StallCheck,
    MissedSignalCheck,
    ShortPipeCheck,
    QueueCheck,
    StaleReadCheck,
)
RING_CHECKS = LifetimeCheck, DepPoolCheck  # each launch has rings of its own


Doing = Callable[[str, int, int | None], object]  # what it is at, how far it is, and of how much


def check(
    recording: Recording, suppressions: Sequence[Suppression] = (), doing: Doing = lambda *_: None
) -> Report:
    """Everything that is wrong on the path that the run took, whatever its schedule was."""
    doing("ordering the calls", 0, None)
    graph, groups = Graph(recording), Groups(suppressions)
    kinds = CHECKS + WAIT_CHECKS if recording.handovers or recording.long_stalls else CHECKS
    apart = RING_CHECKS if graph.begins else ()
    checks = _run([kind for kind in kinds if kind not in apart], graph, groups, doing)
    for own in graph.each_launch():
        _run(apart, own, groups, doing)
        for finding in with_reuse(own, groups.findings(silenced=False)):
            groups.put(finding)
    if not recording.has_data:
        for finding in likely_tiles(
            groups.findings(silenced=False), groups.findings(silenced=True)
        ):
            groups.put(finding)
    doing("finding root causes", 0, None)
    races = next(each for each in checks if isinstance(each, RaceCheck))
    unpinned = next((each.unpinned for each in checks if isinstance(each, LifetimeCheck)), {})
    blame_roots(graph, groups, races.pairs, unpinned)
    return Report(groups, recording)


def _run(kinds: Sequence[type[Check]], graph: Graph, groups: Groups, doing: Doing) -> list[Check]:
    checks = [kind(graph, groups) for kind in kinds]
    visits = [each.visit for each in checks if type(each).visit is not Check.visit]
    for node, call in graph.steps() if visits else ():
        doing("calls checked", node + 1, len(graph.calls))
        accesses = graph.recording.accesses(call)
        for visit in visits:
            visit(node, call, accesses)
    for each in checks:
        each.finish()
    return checks
