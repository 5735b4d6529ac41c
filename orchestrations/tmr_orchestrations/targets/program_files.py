"""A target that is a program file. Any file that no other kind claims is taken for one."""

import difflib
from pathlib import Path

from tmr_actors.programs.recorded import RecordedProgram
from tmr_orchestrations.examples import EXAMPLES
from tmr_orchestrations.targets import deps_files
from tmr_orchestrations.targets.options import Loaded, Options, UsageError
from tmr_runtime.formats.program.reading import read_program

_OF_KERNELS = "not_compiled", "simulator_branch"


def load(target: str, options: Options) -> Loaded:
    path = Path(target)
    if not path.exists():
        similar = difflib.get_close_matches(target, EXAMPLES, n=1)
        hint = f"did you mean {similar[0]}?" if similar else "`tmr list` names the examples"
        raise UsageError(f"{target}: there is no such file or example; {hint}")
    if deps_files.claims(target):
        raise UsageError(f"{path} records no scopes or outputs, so it serves only check and why")
    if options.case:
        raise UsageError(f"{path} is a program file, which has no cases")
    options.refuse_cpp_options(target)
    file = read_program(path, options.configure)
    header = file.header
    names = header.name or path.name, f"{path} ({header.note})" if header.note else str(path)
    seen = {} if options.declared else file.observations
    gaps = [gap for gap in header.gaps if not (options.declared and gap.cause in _OF_KERNELS)]
    program = RecordedProgram(*names, file.calls, seen, header.assumptions, header.stopped, gaps)
    return [(program, file.config)]
