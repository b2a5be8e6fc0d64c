"""Turns a sweep of drills into a pass or a fail, for CI."""

import guardgap as gg
from guardgap.kit import Check
from guardgap_scenarios.drills._estimate import Result


def check(summary: gg.Summary[Result], fail_under: float | None = None) -> Check:
    """Check that every drill passed or, given `fail_under`, that readiness is not under it.

    The check's `passed` is None if the sweep gave no full result.
    """
    result = summary.result
    if not summary.measured:
        return Check(None, "the sweep gave no full result")
    harmed = sum(each.most_harmed for each in result.results)
    cost = f"healthy agents harmed: {harmed:,}" if summary.simulated else "on real processes"
    if fail_under is not None:
        passed = result.readiness_score >= fail_under
        score = f"the readiness score is {result.readiness_score:.3f}"
        relation = "not under" if passed else "under"
        return Check(passed, f"{score}, {relation} {fail_under:g} ({cost})")
    if others := [each.scenario for each in result.results if not each.passed]:
        return Check(False, f"{', '.join(others)} did not pass", "every drill passes")
    return Check(True, f"every drill passed ({cost})", "every drill passes")
