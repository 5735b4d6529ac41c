"""``tmr why``"""

from typing import Any

import trio

from tmr_actors.analyses.why import Explanation, explain_order
from tmr_actors.emulator import conduct
from tmr_orchestrations.cli import describe
from tmr_orchestrations.cli.options import Options, UsageError
from tmr_orchestrations.cli.terminal import Answer
from tmr_orchestrations.targets.loading import is_deps_file, load_target
from tmr_runtime.base.wording import at
from tmr_runtime.findings.fields import error_fields, finding_fields
from tmr_runtime.formats.deps.reading import read_deps
from tmr_runtime.record.recording import Recording


def main(options: Options, a: str, b: str) -> Answer:
    recording, error, ending = _record(options)
    try:
        explanation = explain_order(recording, a, b)
    except LookupError as unknown:
        raise UsageError("\n".join(filter(None, [str(unknown), ending]))) from None
    fields: dict[str, Any] = {
        "profile": recording.config.profile_name,
        "error": error and error_fields(error),
        "first": explanation.first.name,
        "second": explanation.second.name,
        "ordered": bool(explanation.chain),
        "chain": [
            {"pred": link.pred.name, "succ": link.succ.name, "reason": link.reason}
            for link in explanation.chain
        ],
        "race": explanation.race and finding_fields(explanation.race),
    }
    return Answer(not error, fields, [*_paragraphs(explanation, recording), ending])


def _record(options: Options) -> tuple[Recording, Exception | None, str]:
    if is_deps_file(options.target):
        return read_deps(options.target).recording, None, ""
    target = load_target(options, check=True, reruns=False, verifies=False)
    run = trio.run(conduct, target.new_script(), target.settings)
    assert run.recording
    return run.recording, run.error, describe.outcome(target, run, None) if run.error else ""


def _paragraphs(explanation: Explanation, recording: Recording) -> list[str]:
    first, second = explanation.first, explanation.second
    rules = f"under {recording.config.profile_name}"
    if explanation.chain:
        lines = [f"{first} is ordered before {second} {rules}:", f"  {first}{at(first.site)}"]
        for link in explanation.chain:
            lines += [f"    | {link.reason}", f"  {link.succ}{at(link.succ.site)}"]
        return ["\n".join(lines)]
    verdict = f"no chain orders {first} and {second} {rules}"
    if explanation.race:
        return [f"{verdict}, and they race:", str(explanation.race)]
    caveat = ", as far as the file records" if recording.imported_edges is not None else ""
    return [f"{verdict}: neither writes an element that the other touches{caveat}"]
