"""Saves tokenizers again with `tokenizers` 1.0, and encodes texts with them.

It reads {name: [tokenizer.json, [[text], ...]]} and writes {name: [tokenizer.json, [[ids, type ids], ...]]}.
"""

import json
import sys

from tokenizers import Tokenizer

saved = {}
for name, (text, records) in json.load(sys.stdin).items():
    try:
        again = Tokenizer.from_str(text).to_str()
        compiled = Tokenizer.from_str(again).compile()
    except (ValueError, RuntimeError):
        # The library no longer takes every combination of parts.
        continue
    encodings = [compiled.encode(texts[0]) for texts in records]
    saved[name] = (again, [(encoding.ids, encoding.type_ids) for encoding in encodings])
json.dump(saved, sys.stdout)
