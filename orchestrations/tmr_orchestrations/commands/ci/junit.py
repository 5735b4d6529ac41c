"""JUnit XML, with a test case for each target and case."""

import re
from collections.abc import Sequence
from typing import IO
from xml.etree import ElementTree

from tmr_orchestrations.commands.ci.checked import Checked
from tmr_runtime.base.wording import join_lines, one_line


def write(checks: Sequence[Checked], file: IO[bytes]) -> None:
    refused = sum(checked.is_refused for checked in checks)
    totals = {
        "name": "tmr check",
        "tests": str(len(checks)),
        "failures": str(sum(not checked.ok for checked in checks) - refused),
        "errors": str(refused),
        "time": f"{sum(checked.seconds for checked in checks):.3f}",
    }
    skipped, cases = str(sum(c.is_accepted for c in checks)), map(_test_case, checks)
    root = ElementTree.Element("testsuites", totals)
    ElementTree.SubElement(root, "testsuite", totals, skipped=skipped).extend(cases)
    ElementTree.indent(root)
    file.write(ElementTree.tostring(root, "utf-8", xml_declaration=True) + b"\n")


def _test_case(checked: Checked) -> ElementTree.Element:
    names = {"classname": _line(checked.target), "name": _line(checked.case or "default")}
    case = ElementTree.Element("testcase", names, time=f"{checked.seconds:.3f}")
    findings = checked.result.findings if checked.result else []
    if checked.is_accepted:
        detail = ElementTree.SubElement(case, "skipped", message=_line(checked.verdict))
    elif checked.ok:
        detail = ElementTree.SubElement(case, "system-out")
    else:
        causes = [(problem.kind, problem.message) for problem in checked.problems]
        found = [(finding.kind, finding.summary) for finding in findings]
        is_error = bool(findings) and findings[0].severity == "error"
        kind, message = next(iter(found if is_error else causes + found), ("", checked.verdict))
        tag, headline = "error" if checked.is_refused else "failure", message.partition("\n")[0]
        detail = ElementTree.SubElement(case, tag, type=kind, message=_line(headline))
    if result := checked.result:
        text = "\n\n".join([*(cause.with_source() for cause in result.root_causes), result.summary])
    else:
        text = checked.problems[0].message
    detail.text = _for_xml(join_lines(text.split("\n")))
    return case


def _line(text: str) -> str:
    return _for_xml(one_line(text))


def _for_xml(text: str) -> str:
    """Beside control codes, XML has no way to hold these two."""
    return re.sub("[\ufffe\uffff]", lambda match: ascii(match[0])[1:-1], text)
