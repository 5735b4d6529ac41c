"""A trial: a run's result, cut down to what can be compared and sent between processes."""

import attrs

from tmr_actors.analyses.fingerprints import Returned, digest, failure_kind, floats_apart, shown
from tmr_runtime.findings.finding import Finding
from tmr_runtime.findings.result import Result
from tmr_runtime.record.stats import Stats
from tmr_runtime.tensors.dtypes import Array


@attrs.frozen
class Trial:
    schedule: str
    outcome: str  # a digest of the returned value and the external tensors, or the error's kind
    tensors: str  # the same, but for the returned value
    value: str
    error: Exception | None  # that ended the run
    mismatch: Exception | None  # that its verification raised
    failure_kind: str | None
    stats: Stats
    unkept_holds: list[str]
    arrays: dict[str, Array]  # empty unless they were asked for
    errors: list[Finding]  # empty unless the run was checked
    is_computed: bool  # or else its arrays say nothing
    returned: Returned  # as with arrays
    reuses_heap: bool
    got: int  # a checksum of all that its gets returned

    @property
    def failure(self) -> Exception | None:
        return self.error or self.mismatch


def trial_of(result: Result, keep_arrays: bool = False) -> Trial:
    failure = result.error or result.mismatch
    kind = failure_kind(failure) if failure else None
    # After an error the arrays are left half done, in ways that do not matter.
    is_computed = result.recording.is_computed
    if result.error:
        outcome = tensors = str(kind)
    else:
        tensors = digest(list(result.arrays.values()) if is_computed else None)
        outcome = digest([tensors, result.value if is_computed else None])
    return Trial(
        schedule=result.schedule,
        outcome=outcome,
        tensors=tensors,
        value=shown(result.value),
        error=result.error,
        mismatch=result.mismatch,
        failure_kind=kind,
        stats=result.stats,
        unkept_holds=result.unkept_holds,
        arrays=result.arrays if keep_arrays else {},
        errors=result.report.failing() if result.report else [],
        is_computed=is_computed,
        returned=floats_apart(result.value if keep_arrays else None),
        reuses_heap=result.recording.reuses_heap,
        got=result.recording.got,
    )
