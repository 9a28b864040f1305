"""For random tokenizers and awkward text, the ids equal those of `tokenizers`, or an error names the unsupported part.

The library's trainers give another result in each run, so the vocabularies are built here.
Set TOKENIZER_SEEDS to a range such as 1000:5000 to try other tokenizers.
"""

import base64
import functools
import json
import os
import random
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
from sentencepiece import SentencePieceNormalizer, sentencepiece_model_pb2
from tokenizers import AddedToken, Tokenizer

# In the last one, a character map that is not the first normalizer removes the first character.
SEEDS = [*range(*map(int, os.environ.get("TOKENIZER_SEEDS", "0:400").split(":"))), 1422]
UNSUPPORTED = {
    "FixedLength",
    "UnicodeScripts",
    "dropout",
    "first",
    "Sequence of several templates",
    "Metaspace after another",
}
PLAIN = "the The then there cat cats a an aaaa abab DON'T it's we'll I'M snake_case camelCase x2 7 42 1234567"
ACCENTED = "Crème naïve Ångström İstanbul Straße ǅ ΟΔΥΣΣΕΥΣ Привет Vie\u0323\u0302t e\u0301 \u0301 ﬁve ½ ² Ⅷ ① ٣٤"
SCRIPTS = "東京は 日本 한국어 ｶﾞﾀｶﾅ \uff21\uff22 \U00020000 مرحبا שלום नमस्ते สวัสดี 👩\u200d👧 👍🏽 🇩🇪 ❤\ufe0f"
WORDS = [
    *f"{PLAIN} {ACCENTED} {SCRIPTS}".split(" "),
    *".,!?-_'\"$+^`|([…。、€©▁Ġ\\",
    *("...", "##", "</w>", "<unk>", "<0x41>", "<s>", "</s>", "[MASK]"),
    *"\0\x07\x1c\x7f\u00ad\u200b\u200d\ufeff\ufffd\ue000",
]
GAPS = [*[" "] * 12, *[""] * 6, "  ", "   ", "\r\n", "\n\n", " \n ", *"\t\n\x0b\x85\u00a0\u2009\u2028\u3000"]
PATTERNS = [
    *({"String": text} for text in (" ", "▁", "a", "the", ".", "\\", "  ", "\n")),
    *(
        {"Regex": text}
        for text in (r"\s+", " {2,}", r"\w+", r"\d", r"\p{N}{1,3}", "a*", r"\b", "^.", r"\s$", "[一-龥]+")
    ),
    # These are the patterns of BLOOM, of Llama 3 and GPT-4, of GPT-4 with possessive repeats, and of CLIP.
    {"Regex": r" ?[^(\s|[.,!?…。\uff0c、।\u06d4،])]+"},
    {
        "Regex": r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n]*"
        r"|\s*[\r\n]+|\s+(?!\S)|\s+"
    },
    {
        "Regex": r"'(?i:[sdmt]|ll|ve|re)|[^\r\n\p{L}\p{N}]?+\p{L}+|\p{N}{1,3}| ?[^\s\p{L}\p{N}]++[\r\n]*"
        r"|\s*[\r\n]|\s+(?!\S)|\s+"
    },
    {"Regex": r"'s|'t|'re|'ve|'m|'ll|'d|[\p{L}]+|[\p{N}]|[^\s\p{L}\p{N}]+"},
]


@functools.cache
def character_map(rules):
    model = sentencepiece_model_pb2.ModelProto.FromString(
        SentencePieceNormalizer(rule_name=rules).serialized_model_proto()
    )
    return base64.b64encode(model.normalizer_spec.precompiled_charsmap).decode()


def template(items):
    """Turns `<s>:0 A:0` into the form that tokenizer.json has."""
    slots = (item.split(":") for item in items.split())
    return [{"Sequence" if name in "AB" else "SpecialToken": {"id": name, "type_id": int(n)}} for name, n in slots]


# These tables give each type of a stage, and the values to draw for each of its options.
FLAG = [False, True]
BEHAVIORS = ["Removed", "Isolated", "MergedWithPrevious", "MergedWithNext", "Contiguous"]
BYTE_LEVEL = {"add_prefix_space": FLAG, "trim_offsets": FLAG, "use_regex": FLAG}
ENDS = {"cls": [["<s>", 1]], "sep": [["</s>", 2]]}
NORMALIZERS = {
    **{name: {} for name in ("ByteLevel", "Lowercase", "NFC", "NFD", "NFKC", "NFKD", "Nmt", "StripAccents")},
    "BertNormalizer": {
        "clean_text": FLAG,
        "handle_chinese_chars": FLAG,
        "strip_accents": [None, *FLAG],
        "lowercase": FLAG,
    },
    "Precompiled": {"precompiled_charsmap": [character_map("nmt_nfkc"), character_map("nfkc_cf")]},
    "Prepend": {"prepend": ["▁", " ", "the"]},
    "Replace": {"pattern": PATTERNS, "content": ["", " ", "▁", "$0\\1"]},
    "Strip": {"strip_left": FLAG, "strip_right": FLAG},
}
PRE_TOKENIZERS = {
    **{name: {} for name in ("BertPreTokenizer", "UnicodeScripts", "Whitespace", "WhitespaceSplit")},
    "ByteLevel": BYTE_LEVEL,
    "CharDelimiterSplit": {"delimiter": " a.▁"},
    "Digits": {"individual_digits": FLAG},
    "FixedLength": {"length": [1, 5]},
    "Metaspace": {"replacement": "▁▁_", "prepend_scheme": [*["always", "never"] * 2, "first"], "split": FLAG},
    "Punctuation": {"behavior": BEHAVIORS},
    "Split": {"pattern": PATTERNS, "behavior": BEHAVIORS, "invert": FLAG},
}
MODELS = {
    "BPE": {
        "dropout": [*[None] * 30, 0.0, 1.0],
        "unk_token": [None, "<unk>", "<unk>"],
        "continuing_subword_prefix": [None, "", "##"],
        "end_of_word_suffix": [None, "", "</w>"],
        "fuse_unk": FLAG,
        "byte_fallback": FLAG,
        "ignore_merges": FLAG,
    },
    "Unigram": {"unk_id": [0], "byte_fallback": FLAG},
    "WordLevel": {"unk_token": ["<unk>"]},
    "WordPiece": {
        "unk_token": ["<unk>"],
        "continuing_subword_prefix": ["##", "", "▁"],
        "max_input_chars_per_word": [5, 100],
    },
}
POST_PROCESSORS = {
    "BertProcessing": ENDS,
    "ByteLevel": BYTE_LEVEL,
    "RobertaProcessing": {**ENDS, "trim_offsets": FLAG, "add_prefix_space": FLAG},
    "TemplateProcessing": {
        "single": [template(items) for items in ("A:0", "<s>:0 A:0", "<s>:1 A:2 both:0")],
        "pair": [template(items) for items in ("A:0 B:1", "<s>:0 A:0 both:0 B:1 <s>:1", "B:0 <s>:2 A:1")],
        "special_tokens": [
            {
                "<s>": {"id": "<s>", "ids": [1], "tokens": ["<s>"]},
                "both": {"id": "both", "ids": [2, 1], "tokens": ["</s>", "<s>"]},
            }
        ],
    },
}
# Each stage has its table, and the key under which a Sequence holds its steps.
STAGES = {
    "normalizer": (NORMALIZERS, "normalizers"),
    "pre_tokenizer": (PRE_TOKENIZERS, "pretokenizers"),
    "post_processor": (POST_PROCESSORS, "processors"),
    "model": (MODELS, None),
}


def random_text(rng):
    text = rng.choice(["", "", *GAPS[10:]])
    text += "".join(rng.choice(WORDS) + rng.choice(GAPS) for _ in range(rng.randint(1, 8)))
    # The program skips blank records.
    return text if text.strip() else random_text(rng)


def random_stage(rng, table, steps_key, depth=0):
    if steps_key and rng.random() < 0.4 / (1 + 3 * depth):
        steps = [random_stage(rng, table, steps_key, depth + 1) for _ in range(rng.choice([0, 1, 2, 2, 2, 3]))]
        return {"type": "Sequence", steps_key: steps}
    # A type with more options is drawn more often.
    [name] = rng.choices(list(table), [1 + 2 * len(options) for options in table.values()])
    return {"type": name, **{option: rng.choice(values) for option, values in table[name].items()}}


def add_vocabulary(rng, model, words):
    """Gives the model most letters of `words`, and random merges of neighbours."""
    prefix, suffix = (model.get(key) or "" for key in ("continuing_subword_prefix", "end_of_word_suffix"))
    share_of_bytes = rng.choice([0, 0.9, 1, 1])
    tokens = ["<unk>", "<s>", "</s>", *(f"<0x{byte:02X}>" for byte in range(256) if rng.random() < share_of_bytes)]
    merges = []
    for word in words:
        parts = [word[0], *(prefix + letter for letter in word[1:])]
        parts[-1] += suffix
        if rng.random() < 0.2:
            continue
        tokens += parts
        for _ in range(min(rng.randrange(8), len(parts) - 1)):
            at = rng.randrange(len(parts) - 1)
            merges.append(tuple(parts[at : at + 2]))
            parts[at : at + 2] = [parts[at] + parts[at + 1][len(prefix) :]]
            tokens.append(parts[at])
        if model["type"] == "WordLevel" or rng.random() < 0.2:
            tokens.append(word)
    model["vocab"] = {token: number for number, token in enumerate(dict.fromkeys(tokens))}
    if model["type"] == "BPE":
        model["merges"] = list(dict.fromkeys(merges))
    if model["type"] == "Unigram":
        # Whole numbers make segmentations tie.
        model["vocab"] = [[token, -rng.choice([rng.randint(1, 4), 12 * rng.random()])] for token in model["vocab"]]


def random_tokenizer(rng, texts):
    spec = {stage: random_stage(rng, *STAGES[stage]) for stage in STAGES if stage == "model" or rng.random() < 0.85}
    empty = Tokenizer.from_str(json.dumps({**spec, "model": {"type": "BPE", "vocab": {}, "merges": []}}))
    words = [empty.normalizer.normalize_str(text) for text in texts] if empty.normalizer else texts
    if empty.pre_tokenizer:
        words = [word for text in words for word, _ in empty.pre_tokenizer.pre_tokenize_str(text)]
    add_vocabulary(rng, spec["model"], filter(None, words))
    tokenizer = Tokenizer.from_str(json.dumps(spec))
    taken = set()
    for content in rng.sample(["<s>", "</s>", "[MASK]", "the", "The", "cat", "a", "  ", "\n", "日本", "ﬁve", "."], 4):
        options = {key: rng.random() < 0.4 for key in ("lstrip", "rstrip", "single_word", "normalized", "special")}
        normalized = empty.normalizer.normalize_str(content) if empty.normalizer else content
        # Of two tokens that are normalized to the same text, the library takes another one in each run.
        if rng.random() < 0.6 and normalized not in taken:
            taken.add(normalized)
            tokenizer.add_tokens([AddedToken(content, **options)])
    tokenizer.enable_truncation(rng.choice([9, 24, 500, 500, 500]), direction=rng.choice(["left", "right"]))
    return tokenizer


def parts_of(spec):
    """Returns the stage and the type of each part of a tokenizer.json."""
    parts, pending = set(), [(stage, spec[stage]) for stage in STAGES if spec[stage]]
    for stage, part in pending:
        parts.add((stage, part["type"]))
        pending += [(stage, step) for step in part.get(STAGES[stage][1], [])]
    return parts


def tokenize(text, records):
    """Returns the ids and the type ids that the program gives to each text or pair, or else its error."""
    Path("tokenizer.json").write_text(text, encoding="utf-8")
    keys = ("input_ids", "token_type_ids", "attention_mask")
    shape = [len(records), json.loads(text)["truncation"]["max_length"]]
    values = [onnx.helper.make_tensor_value_info(key, onnx.TensorProto.INT64, shape) for key in keys]
    onnx.save(onnx.helper.make_model(onnx.helper.make_graph([], "inputs", values, values)), "model.onnx")
    rows = [{"text": texts[0]} if len(texts) == 1 else {"text1": texts[0], "text2": texts[1]} for texts in records]
    Path("texts.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    command = "quantize sample -q -m model.onnx --data texts.jsonl --model-id . --samples 1 -o samples"
    run = subprocess.run(command.split(), capture_output=True, text=True)
    if run.returncode != 0:
        return run.stderr
    with np.load("samples/0000.npz") as sample:
        ids, type_ids, masks = (sample[key] for key in keys)
    return [(ids[row][mask == 1].tolist(), type_ids[row][mask == 1].tolist()) for row, mask in enumerate(masks)]


def random_case(seed):
    rng = random.Random(seed)
    texts = [random_text(rng) for _ in range(60)]
    return random_tokenizer(rng, texts[:40]), [*zip(texts)] if seed % 3 else [*zip(texts, texts[::-1], strict=True)]


def test_ids_equal_those_of_the_library():
    compared, wrong = [], []
    for seed in SEEDS:
        try:
            tokenizer, records = random_case(seed)
            encodings = [tokenizer.encode(*texts) for texts in records]
        except BaseException as error:
            # The library panics on some odd combinations, and then there is nothing to compare with.
            if type(error).__name__ != "PanicException":
                raise
            continue
        found = tokenize(tokenizer.to_str(), records)
        if isinstance(found, str):
            named = [part for part in UNSUPPORTED if f"'{part}' is not supported" in found]
            assert named and f'"{named[0].split()[0]}"' in tokenizer.to_str(), f"seed {seed}: {found}"
            continue
        compared.append(parts_of(json.loads(tokenizer.to_str())))
        for texts, ours, wanted in zip(records, found, encodings, strict=True):
            if ours != (wanted.ids, wanted.type_ids):
                wrong.append(f"seed {seed}: {texts!a} gives {ours}, not {wanted.ids, wanted.type_ids}")
                break
    assert not wrong, "\n".join(wrong)
    assert len(compared) > 0.7 * len(SEEDS)
    supported = {(stage, name) for stage, (table, _) in STAGES.items() for name in table.keys() - UNSUPPORTED}
    assert set().union(*compared) == supported | {(stage, "Sequence") for stage in STAGES if stage != "model"}


def test_ids_equal_those_of_the_library_for_version_2():
    cases = {}
    # These seeds give single texts, and no pairs.
    for seed in range(3 * SEEDS[0] + 1, 3 * SEEDS[-2], 3):
        try:
            tokenizer, records = random_case(seed)
            cases[seed] = (tokenizer.to_str(), records)
        except BaseException as error:
            if type(error).__name__ != "PanicException":
                raise
    saved = subprocess.run(
        [sys.executable, Path(__file__).with_name("save_tokenizers_again.py")],
        input=json.dumps(cases),
        env={"PYTHONPATH": os.environ.get("TOKENIZERS_1", f"{sys.prefix}/tokenizers1")},
        capture_output=True,
        text=True,
        check=True,
    )
    compared, wrong = 0, []
    for seed, (text, encodings) in json.loads(saved.stdout).items():
        assert json.loads(text)["version"] == "2.0"
        records = cases[int(seed)][1]
        found = tokenize(text, records)
        if isinstance(found, str):
            assert any(f"'{part}' is not supported" in found for part in UNSUPPORTED), f"seed {seed}: {found}"
            continue
        compared += 1
        differing = [case for case in zip(records, found, encodings, strict=True) if list(case[1]) != case[2]]
        wrong += [f"seed {seed}: {texts!a} gives {ours}, not {wanted}" for texts, ours, wanted in differing[:1]]
    assert not wrong, "\n".join(wrong)
    assert compared > 0.3 * len(cases)
