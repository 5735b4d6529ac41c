"""Finds conflicts between the units of a task that hands over, where no hand-over orders them."""

import collections

import attrs

from tmr_runtime.calls.call import Accessor, Task
from tmr_runtime.checks.blocks import block_conflict, counts_between_units
from tmr_runtime.checks.protocol import Check
from tmr_runtime.checks.races import conflict
from tmr_runtime.checks.waits.explaining import explained
from tmr_runtime.record.accesses import READ, Access
from tmr_runtime.regions.lookup.index import RegionIndex

Latest = dict[object, Access]  # of each unit, for each way of touching one region


class UnitOrderCheck(Check):
    """It goes in the run's order. So if a unit's latest access is ordered, its others are too."""

    def visit(self, node: int, call: Task | Accessor, accesses: list[Access]) -> None:
        order = self.handovers
        if not (order and isinstance(call, Task) and order.is_used_by(call) and call.units > 1):
            return
        written = {access.place()[0] for access in accesses if access.mode is not READ}
        seen = [a for a in accesses if a.place()[0] in written and counts_between_units(a)]
        reads, writes = (
            collections.defaultdict[object, RegionIndex[Latest]](RegionIndex) for _ in "rw"
        )
        reported = set()
        for access in sorted(seen, key=lambda access: order.node_of(node, access)):
            storage, region = access.place()
            own = (reads if access.mode is READ else writes)[storage]
            indexes = [writes[storage], *[reads[storage]] * (access.mode is not READ)]
            rivals = (
                other
                for index in indexes
                for _, latest in index.near(region)
                for other in latest.values()
                if other.unit != access.unit
                if not order.orders((node, node), other, access) and conflict(other, access)
            )
            if access.argument not in reported and (rival := next(rivals, None)):
                reported.add(access.argument)
                finding = block_conflict(call, rival, access, self.recording)
                if finding.severity == "error":
                    finding = attrs.evolve(
                        finding, why=f"{finding.why}, and no hand-over orders these"
                    )
                self.groups.add(
                    explained(finding, self.recording, order, (node, node), rival, access)
                )
            latest = own.values.get(region) or own.add(region, {})
            latest[access.unit, access.mode, access.use] = access
