"""Wires the actors together, runs one script on them, and gathers what came of it."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import attrs

from tmr_actors.kernels.threads import KernelThreads
from tmr_actors.machine import Machine
from tmr_actors.orchestrator import orchestrator_for
from tmr_actors.post import Inbox, LivePost, Post
from tmr_actors.programs.python import Script
from tmr_actors.scheduler import Scheduler
from tmr_actors.schedules import Plan, base_order
from tmr_actors.schedules.held import Held
from tmr_actors.schedules.protocol import Schedule
from tmr_runtime.base.config import Config
from tmr_runtime.base.errors import RunError
from tmr_runtime.checks.checker import check
from tmr_runtime.findings.fields import error_fields, finding_fields
from tmr_runtime.findings.report import Report
from tmr_runtime.findings.suppression import Suppression
from tmr_runtime.formats.log import writing as logs
from tmr_runtime.memory.stores import HeapMemory, Memory, PrivateMemory
from tmr_runtime.record.recording import Recording
from tmr_runtime.record.stats import RingStats, Stats, TensorMapStats


@attrs.frozen
class Settings:
    config: Config
    plan: Plan
    check: bool = False
    suppressions: Sequence[Suppression] = ()
    log: Any = None
    record: bool = False  # keep the calls, even without checking them
    reuse_memory: bool = True
    max_calls: float = math.inf
    on_completed: Callable[[int], None] | None = None
    order: Schedule[Any] | None = None  # to use in place of the plan's base order


@attrs.frozen
class Run:
    """One run, finished or failed."""

    value: Any
    error: Exception | None
    stats: Stats
    schedule: str
    unkept_holds: list[str]
    recording: Recording | None
    report: Report | None


async def conduct(script: Script, settings: Settings) -> Run:
    """Run ``script``. Its failure is returned; only Ctrl-C, cancellation and the like raise."""
    with logs.open_logger(settings.log) as logger:
        return await _Emulation(script, settings, logger).run()


class _Emulation:
    def __init__(self, script: Script, settings: Settings, logger: logs.Logger | None) -> None:
        self._script, self._settings = script, settings
        config, plan = settings.config, settings.plan
        order = settings.order or base_order(plan)
        self._held = Held[Inbox](order, plan.holds) if plan != "live" and plan.holds else None
        memory = HeapMemory(config) if settings.reuse_memory else PrivateMemory()
        recorded = settings.check or settings.record
        self._machine = Machine(
            config,
            post=LivePost(order) if plan == "live" else Post(self._held or order),
            memory=memory if script.has_data else Memory(),
            logger=logger,
            recording=Recording(config, script.has_data) if recorded else None,
            sees_writes=settings.check,
            lands_at_finish=settings.check if plan == "live" else plan.lands_at_finish,
            threads=KernelThreads() if plan == "live" and script.has_data else None,
        )
        self._orchestrator = orchestrator_for(self._machine, settings.max_calls)
        self._scheduler = Scheduler(self._machine, settings.on_completed)
        self._log = self._machine.log_as("orchestrator")
        self._value: Any = None

    async def run(self) -> Run:
        machine, settings = self._machine, self._settings
        self._log_start()
        try:
            await machine.run(orchestrator=self._orchestrate, scheduler=self._scheduler.run)
            error = machine.failure
            if error is not None and not isinstance(error, Exception):
                raise error
            stats, report = self._stats(), None
            if machine.recording:
                machine.recording.finished = error is None
                report = check(machine.recording, settings.suppressions) if settings.check else None
        except BaseException as interruption:
            self._log_end(interruption, self._stats(), None)
            raise
        self._log_end(error, stats, report)
        schedule = str(settings.plan)
        if isinstance(error, RunError):
            error.schedule, error.findings = schedule, report.findings if report else []
        unkept = [str(hold) for hold in self._held.unkept()] if self._held else []
        return Run(self._value, error, stats, schedule, unkept, machine.recording, report)

    async def _orchestrate(self) -> None:
        self._value = await self._script.play(self._orchestrator)
        if self._machine.failure is None:  # the script may have caught it
            await self._orchestrator.finish()
            self._machine.post.close()

    def _log_start(self) -> None:
        if self._log:
            config = self._settings.config
            self._log(
                "run.start",
                version=logs.VERSION,
                name=self._script.name,
                profile=config.profile_name,
                config=attrs.asdict(config),
                schedule=str(self._settings.plan),
                check=self._settings.check,
            )

    def _log_end(self, error: BaseException | None, stats: Stats, report: Report | None) -> None:
        if not self._log:
            return
        for finding in report.findings if report else ():
            task = {"task": str(finding.second.task_id)} if finding.second.task_id else {}
            self._log("finding", **task, **finding_fields(finding))
        fields: dict[str, Any] = {"stats": attrs.asdict(stats)}
        if report:
            fields |= {"verdict": report.verdict, "not_checked": report.not_checked}
        if error is None:
            self._log("run.end", **fields)
            return
        # With the call that failed, the log replays as a program that fails in the same way.
        if (call := self._orchestrator.stuck_on) and self._orchestrator.journal:
            fields["call"] = self._orchestrator.journal.row(call)
        self._log("fatal", **error_fields(error), **fields)

    def _stats(self) -> Stats:
        actor, makespan = self._orchestrator, self._machine.post.now()
        tensormap, clusters = actor.ledger.dependencies.tensormap, self._settings.config.clusters
        cores = {"aic": clusters, "aiv": 2 * clusters}
        return Stats(
            tasks=actor.scopes.tasks,
            edges=sum(actor.ledger.edges_by_source.values()),
            edges_by_source=dict(actor.ledger.edges_by_source),
            makespan=makespan,
            critical_path=self._scheduler.lifecycle.longest_chain,
            core_use={
                k: busy / (cores[k] * makespan or 1) for k, busy in self._scheduler.busy.items()
            },
            stalled_by_cause=dict(actor.stalled_by_cause),
            rings=tuple(
                RingStats(
                    tasks,
                    ring.peak_slots,
                    ring.peak_heap,
                    ring.dep_pool.peak,
                    ring.spill_pool.peak,
                    ring.stalls,
                    ring.stalled_time,
                )
                for tasks, ring in zip(actor.scopes.submitted, actor.ledger.rings, strict=True)
            ),
            tensormap=TensorMapStats(
                tensormap.peak_entries,
                tensormap.longest_chain,
                tensormap.lookups,
                tensormap.entries_visited,
            ),
        )
