"""``tmr list``"""

from tmr_orchestrations.cli.terminal import Answer, table
from tmr_orchestrations.examples import EXAMPLES
from tmr_orchestrations.scenario import cases_of
from tmr_orchestrations.targets.scenarios import find_scenario


def main() -> Answer:
    cases = {name: list(cases_of(find_scenario(name))) for name in EXAMPLES}
    rows = [(name, ", ".join(names)) for name, names in cases.items()]
    return Answer(
        True, {"examples": cases}, [table(["example", "cases (the default first)"], rows)]
    )
