"""Writes results as JUnit XML, for CI systems to show."""

from collections.abc import Sequence
from pathlib import Path

from guardgap._base.files import write_file
from guardgap._base.text import printable
from guardgap._results.summary import Check


def write_junit(path: Path, suite: str, checks: Sequence[Check], notes: Sequence[str]) -> None:
    """Write a test case for each check. An undecided check is an error, not a pass."""
    from xml.etree import ElementTree as xml

    counts = {
        "tests": str(len(checks)),
        "failures": str(sum(check.passed is False for check in checks)),
        "errors": str(sum(check.passed is None for check in checks)),
    }
    root = xml.Element("testsuites", counts)
    tests = xml.SubElement(root, "testsuite", counts, name=printable(suite))
    for check in checks:
        case = xml.SubElement(
            tests, "testcase", classname=printable(suite), name=printable(check.name)
        )
        reason = printable(check.reason)
        if check.passed:
            xml.SubElement(case, "system-out").text = reason
        else:
            tag = "error" if check.passed is None else "failure"
            xml.SubElement(case, tag, message=reason).text = reason
    xml.SubElement(tests, "system-out").text = printable("\n".join(notes))
    xml.indent(root)
    write_file(path, xml.tostring(root, encoding="utf-8", xml_declaration=True))
