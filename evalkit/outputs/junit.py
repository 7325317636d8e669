"""The gate's verdict as JUnit XML: a test case for each check."""

from xml.etree.ElementTree import Element, SubElement, indent, tostring

from evalkit.outputs.text import printable
from evalkit.outputs.verdict_text import check_sentence, remarks
from evalkit.results import Gate


def junit_bytes(gate: Gate) -> bytes:
    n_errors = int(gate.error is not None)
    counts = {
        "tests": len(gate.checks) + n_errors,
        "failures": sum(not check.passed for check in gate.checks),
        "errors": n_errors,
    }
    totals = {name: str(count) for name, count in counts.items()}
    root = Element("testsuites", totals)
    suite = SubElement(root, "testsuite", totals, name="evalkit gate", skipped="0")
    if gate.error is not None:
        case = SubElement(suite, "testcase", classname="evalkit.gate", name="verdict")
        SubElement(case, "error", message=printable(gate.error.replace("\n", " ")))
    for check in gate.checks:
        case = SubElement(suite, "testcase", classname=f"evalkit.gate.{check.rule}", name=printable(check.metric))
        sentence = printable(check_sentence(check))
        outcome = SubElement(case, "system-out") if check.passed else SubElement(case, "failure", message=sentence)
        outcome.text = sentence
    SubElement(suite, "system-out").text = "\n".join(map(printable, remarks(gate)))
    indent(root)
    return tostring(root, encoding="utf-8", xml_declaration=True) + b"\n"
