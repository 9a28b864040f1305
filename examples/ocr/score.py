"""Prints the percentage of characters that ocr.py gets wrong on the pages in test_scans/, apart from white space.

The text of each page is in a .txt file beside it. It needs the package rapidfuzz.
"""

from pathlib import Path

from ocr import read_pages
from rapidfuzz.distance import Levenshtein

errors = length = 0
for page, found in read_pages(Path("test_scans")):
    expected = "".join(page.with_suffix(".txt").read_text(encoding="utf-8").split())
    errors += Levenshtein.distance(expected, "".join(found.split()))
    length += len(expected)
print(f"{100 * errors / length:.2f}")
