"""Print the totals of a JUnit report. Fails unless some tests ran and all of those passed."""

import sys
from xml.etree import ElementTree

cases = list(ElementTree.parse(sys.argv[1]).iter("testcase"))
failed = sum(any(item.tag in ("failure", "error") for item in case) for case in cases)
skipped = sum(case.find("skipped") is not None for case in cases)
passed = len(cases) - failed - skipped
print(f"{passed} passed, {failed} failed, {skipped} skipped")
sys.exit(0 if passed and not failed else 1)
