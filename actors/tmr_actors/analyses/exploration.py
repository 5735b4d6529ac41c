"""What ``explore`` returns."""

import attrs

from tmr_runtime.base.errors import Gap
from tmr_runtime.base.wording import as_paragraph, html_table, many, shortened
from tmr_runtime.findings.finding import Finding, Findings, error_fields
from tmr_runtime.findings.report import Report, Result


@attrs.frozen
class Outcome:
    """One distinct result: the external tensors, and the returned value or the error."""

    schedule: str  # the first that gave it
    count: int
    value: str  # the repr of what was returned


@attrs.frozen
class Failure:
    """One way of failing, with the simplest schedule found that replays it."""

    schedule: str
    error: Exception
    count: int = 1
    is_news: bool = attrs.field(default=True, repr=False)  # no witness or first run shows it

    def __str__(self) -> str:
        fields = error_fields(self.error)
        text = str(self.error) if fields["code"] else fields["message"]
        runs = many(self.count, "run")
        return (
            f"failure in {runs}: {as_paragraph(text.strip())}\n  replay --schedule {self.schedule}"
        )


@attrs.frozen(repr=False)
class Exploration:
    """A checked run, and what running the program again under other schedules has added.

    ``runs`` and ``outcomes`` count the seeded schedules; ``failures`` come from any run.
    """

    runs: int
    outcomes: list[Outcome]
    failures: list[Failure]
    first: Result = attrs.field(repr=False, eq=False)  # the checked run
    report: Report = attrs.field(repr=False, eq=False)  # its report, with what the reruns added

    @property
    def ok(self) -> bool:
        """The check is complete, with no error finding and no failure."""
        return not self.failures and self.report.status() == "passed"

    @property
    def incomplete(self) -> list[Gap]:
        """The causes that keep the check from covering the whole program."""
        return self.report.incomplete

    @property
    def findings(self) -> list[Finding]:
        return self.report.findings

    @property
    def silenced(self) -> list[Finding]:
        return self.report.silenced

    @property
    def verdict(self) -> str:
        """What was found, under which profile, and what was not checked."""
        return self.report.in_full()

    def __repr__(self) -> str:
        counts = (
            (self.runs, "run"),
            (len(self.outcomes), "outcome"),
            (len(self.failures), "failure"),
        )
        totals = ", ".join(many(*count) for count in counts)
        return f"<Exploration {totals}, {shortened(self.report.verdict)}>"

    def _repr_html_(self) -> str:
        closing = "\n".join([*map(str, self.failures), self.verdict])
        if self.findings:
            return Findings(self.findings).as_html(closing)
        return html_table([], [("runs", self.runs), ("outcomes", len(self.outcomes))], closing)

    def assert_clean(self, strict: bool = False) -> None:
        """Raise ``AssertionError`` unless ``ok``, and warn of each warning.

        With ``strict``, warnings raise too.
        """
        __tracebackhide__ = True
        self.report.assert_clean(strict, [str(failure) for failure in self.failures])
