import random

import numpy as np
import pytest
import tensorflow as tf

import graphwidget as gw
from graphwidget.ops.data.regex import static_regex_replace
from tests.ops.oracle import as_array, case, matches_tensorflow, refused

NONE = np.array([], object)
GRID = [["a", "b", ""], ["dé", "Ee", "f f"]]
LINES = ["a b  c", "", " x,y ", ",", "héllo wörld\t!\n"]
BROKEN = np.array([b"a\xffb", b"\xe2\x82", b"\x01\xf0\x9f\x98\x80", b"", b"\xed\xa0\x80z"], object)
FLOATS = np.array([0, -1.5, 1e-7, 3.14159274, 1e20, np.inf, np.nan], np.float32)
SPLITS = np.array([0, 3, 3, 4], np.int64)
_random = random.Random(0)
EVERY_LENGTH = np.array([_random.randbytes(size) for size in [*range(200), 256, 1000]], object)
NGRAMS = {"separator": "|", "left_pad": "<", "right_pad": ">"}
TEXTS = ["", "abc", "a1 b22\n", "Éa_é ٣", "aXb.c-d]", "baac"]
PATTERNS = [
    *[
        r"\d+",
        r"\w+",
        r"\W",
        r"[^\s\d]",
        r"[\D]",
        "a*",
        "|a",
        "$",
        "^.",
        r"\b",
        r"\B1",
        r"\pL+",
        r"\p{Lu}",
        r"[\P{L}x]",
    ],
    *["[[:punct:]]", "[[:^alpha:]]+", "(?i)É|x", "(?s).+", "(?m)$", r"\Q.c\E", r"\x{e9}", "[]a-c]", "a{2}", "a{,2}"],
    *["(?P<n>a)+?", r"c\z", "(?i:A)b"],
]


def sparse(rows):
    indices = [[row, column] for row, values in enumerate(rows) for column in range(len(values))]
    shape = [len(rows), max(map(len, rows))]
    return np.array(indices, np.int64), [value for row in rows for value in row], np.array(shape, np.int64)


WORDS, IDS = sparse([["a", "b"], [], ["c"]]), sparse([[np.int64(-7)], [np.int64(1)], [np.int64(2), np.int64(3)]])
CROSSED = [[WORDS[0], IDS[0]], [WORDS[1], np.array(IDS[1])], [WORDS[2], IDS[2]], [[["x", "y"]] * 3]]
HASHED = {"hashed_output": True, "hash_key": 956888297470, "out_type": "int64", "internal_type": "int64"}
CSV_DEFAULTS = [[7], np.array([], np.float32), ["none"]]

CASES = [
    case("StringJoin", [GRID, "-", GRID], separator=", "),
    case("StringJoin", ["a", "b"]),
    case("StringJoin", [NONE, "b"]),
    refused("StringJoin", [["a"], ["b", "c"]]),
    *[
        case("ReduceJoin", GRID, axes, keep_dims=keep, separator="+")
        for axes in (0, -1, [0, 1], [1, 0], np.array([], np.int32))
        for keep in (False, True)
    ],
    case("ReduceJoin", NONE, 0),
    refused("ReduceJoin", GRID, 2),
    *[case("StringSplit", LINES, by, skip_empty=skip) for by in (" ", ", ]^", "") for skip in (False, True)],
    *[case("StringSplitV2", LINES, by, maxsplit=most) for by in (" ", "", "  ") for most in (-1, 0, 1)],
    case("UnsortedSegmentJoin", GRID, [2, 2], 3, separator="+"),
    case("UnsortedSegmentJoin", GRID, [[0, 1, 0], [1, 1, 0]], 2),
    refused("UnsortedSegmentJoin", GRID, [0, 2], 2),
    case("StringSplit", NONE, " "),
    refused("StringSplit", GRID, " "),
    *[
        case("Substr", ["héllo", "wörld!"], start, length, unit=unit)
        for unit in ("BYTE", "UTF8_CHAR")
        for start, length in [(1, 2), (-3, 9), ([0, 5], [0, 1])]
    ],
    case("Substr", "abc", -2, -1),
    refused("Substr", "abc", 4, 1),
    *[case("StringLength", LINES, unit=unit) for unit in ("BYTE", "UTF8_CHAR")],
    case("StringLength", "a"),
    case("StringStrip", LINES),
    *[case(op, ["Éa ßΣ", "", "a\0B"], encoding=how) for op in ("StringLower", "StringUpper") for how in ("", "utf-8")],
    *[
        case(
            "StringNGrams",
            list("abcd"),
            SPLITS,
            ngram_widths=widths,
            pad_width=pad,
            preserve_short_sequences=keep,
            **NGRAMS,
        )
        for widths, pad, keep in [
            ([1, 2], 0, False),
            ([3], -1, False),
            ([2, 5], 1, True),
            ([5], 1, True),
            ([4], 0, False),
        ]
    ],
    case(
        "StringNGrams", NONE, np.int64([0, 0]), ngram_widths=[2], pad_width=-1, preserve_short_sequences=False, **NGRAMS
    ),
    *[case("StaticRegexReplace", TEXTS, pattern=pattern, rewrite=r"<\0>") for pattern in PATTERNS],
    *[case("RegexReplace", TEXTS, "(a)|(b)", r"\2\\\11", replace_global=every) for every in (False, True)],
    case("StaticRegexReplace", TEXTS, pattern="a", rewrite="", replace_global=False),
    case("StaticRegexFullMatch", TEXTS, pattern="a|abc|.*2"),
    case("RegexFullMatch", "s3://x", "^s3://.*"),
    *[refused("RegexFullMatch", "a", pattern) for pattern in ("(", "(?=a)a", r"(a)\1", "a++")],
    case("StringToHashBucketFast", EVERY_LENGTH, num_buckets=2**63 - 1),
    case("StringToHashBucketFast", "a", num_buckets=10),
    case("StringToHashBucketFast", NONE, num_buckets=10),
    case("StringToHashBucket", EVERY_LENGTH, num_buckets=2**63 - 1),
    case("StringToHashBucketStrong", EVERY_LENGTH, num_buckets=2**63 - 1, key=[98765, -132]),
    *[case("SparseCross", *CROSSED, num_buckets=count, **HASHED) for count in (0, 100)],
    case(
        "SparseCross",
        *[[part] for part in WORDS],
        CROSSED[3],
        hashed_output=False,
        num_buckets=0,
        hash_key=0,
        out_type="string",
        internal_type="string",
    ),
    case("SparseCrossV2", *CROSSED, "&"),
    *[
        case(op, BROKEN, input_encoding="UTF-8", errors=errors, replace_control_characters=controls)
        for op in ("UnicodeDecode", "UnicodeDecodeWithOffsets")
        for errors in ("replace", "ignore")
        for controls in (False, True)
    ],
    case("UnicodeDecode", GRID, input_encoding="UTF-8", errors="strict", Tsplits="int32"),
    refused("UnicodeDecode", BROKEN, input_encoding="UTF-8", errors="strict"),
    case("UnicodeDecode", "\x01", input_encoding="UTF-8", errors="strict", replace_control_characters=True),
    *[
        case("UnicodeEncode", [97, 0x1F600, 0xD800, 0xFFFE], SPLITS, output_encoding=encoding, errors=errors)
        for encoding, errors in [("UTF-8", "replace"), ("UTF-16-BE", "ignore"), ("UTF-32-BE", "replace")]
    ],
    refused("UnicodeEncode", [-1], np.int64([0, 1]), output_encoding="UTF-8", errors="strict"),
    case("UnicodeTranscode", BROKEN, input_encoding="UTF-8", output_encoding="UTF-16-BE", replacement_char=63),
    refused("UnicodeDecodeWithOffsets", BROKEN, input_encoding="UTF-8", errors="strict"),
    refused("UnicodeTranscode", BROKEN, input_encoding="UTF-8", output_encoding="UTF-8", errors="strict"),
    case(
        "UnicodeTranscode",
        BROKEN,
        input_encoding="UTF-8",
        output_encoding="UTF-32-BE",
        errors="ignore",
        replace_control_characters=True,
    ),
    case("UnicodeTranscode", BROKEN, input_encoding="ISO-8859-1", output_encoding="UTF-8"),
    *[
        case("AsString", FLOATS, **attrs)
        for attrs in [{}, {"precision": 2}, {"scientific": True}, {"shortest": True}, {"width": 12, "fill": "0"}]
    ],
    *[case("AsString", [1, -20], width=4, fill=fill) for fill in ("", " ", "0", "-", "+")],
    case("AsString", [True, False]),
    case("AsString", [True, False], width=7),
    case("AsString", ["a"], width=3),
    case("AsString", np.complex64(1 - 2j)),
    refused("AsString", 1, precision=2),
    case("StringToNumber", ["1.5", " -2e3 ", "inf", "nan", "0x10", ".5", "1e99"]),
    case("StringToNumber", [" 12", "-3", "+4"], out_type="int64"),
    *[refused("StringToNumber", text, out_type="int32") for text in ("1.5", "", "1_0", "3000000000")],
    *[case("DecodeRaw", ["abcd", "efgh"], out_type="int16", little_endian=little) for little in (False, True)],
    case("DecodeRaw", "", out_type="float32"),
    refused("DecodeRaw", ["ab", "c"], out_type="uint8"),
    case("DecodePaddedRaw", ["ab", "cdefgh"], 4, out_type="int16"),
    case("DecodePaddedRaw", ["ab", "cdefgh"], 4, out_type="int16", little_endian=False),
    case("DecodeCSV", ['1,2.5,"a,""b"""', ",3,", "?, 4 ,x"], CSV_DEFAULTS, na_value="?"),
    case("DecodeCSV", '0;1;2;"a";9', CSV_DEFAULTS, field_delim=";", use_quote_delim=False, select_cols=[0, 2, 3]),
    *[refused("DecodeCSV", line, CSV_DEFAULTS) for line in ("1,,a", "1,2", '1,2,a"b', "x,2,a")],
    *[case("EncodeBase64", EVERY_LENGTH[:9], pad=pad) for pad in (False, True)],
    case("DecodeBase64", ["", "YQ", "YQ==", "-_-_"]),
    *[refused("DecodeBase64", text) for text in ("+/+/", "Y")],
    case("SerializeTensor", [[1.5, 2.0]]),
    case("SerializeTensor", GRID),
    case("ParseTensor", b'\x08\x03\x12\x04\x12\x02\x08\x01"\x04\x07\x00\x00\x00', out_type="int32"),
    refused("ParseTensor", "junk", out_type="int32"),
    case("StringFormat", [FLOATS, "a\n", ['é"\n'], True], template="%s %s %s %s", summarize=-1),
    case(
        "StringFormat",
        [np.arange(250).reshape(2, 25, 5), np.float64(1 / 3)],
        template="{}:{}",
        placeholder="{}",
        summarize=2,
    ),
    case("StringFormat", [np.zeros((0, 2)), np.zeros(0), np.float16([0.1])], template="%s%s%s"),
    refused("StringFormat", [1], template="none"),
    case("Print", [1.0], [[1, 2, 3, 4]], message="seen "),
    case("PrintV2", "text"),
]
test_op = matches_tensorflow(CASES)


def run(example):
    graph_def, feeds = example.build()
    return gw.load(graph_def).run("op", feeds)


@pytest.mark.parametrize("pattern", [r"\p{Greek}", "a(?i)b", "(?U)a*", r"\C"])
def test_regular_expressions_that_cannot_be_translated_are_refused(pattern):
    with pytest.raises(gw.GraphError, match=r"not supported|only be turned on"):
        run(case("RegexFullMatch", "a", pattern))


def test_print_shows_the_first_values_on_the_first_runs(capsys):
    graph_def, feeds = case("Print", 0, [[1, 2, 3]], message="x=", first_n=1, summarize=2).build()
    graph = gw.load(graph_def)
    for _ in range(2):
        graph.run("op", feeds)
    assert capsys.readouterr().err == "x=[1 2...]\n"


def test_printing_to_a_file_is_refused(tmp_path):
    with pytest.raises(gw.GraphError, match="may not write"):
        run(case("PrintV2", "text", output_stream=f"file://{tmp_path}/out"))
    assert not list(tmp_path.iterdir())


def test_random_patterns_replace_as_in_tensorflow():
    chance = random.Random(0)
    atoms = ["a", "b", ".", r"\d", r"\s", r"\W", "[a-c]", "[^a]", "(a|bc)", "(?:b1)", "é", r"\."]
    texts = ["".join(chance.choices("abc1 .é\n", k=size)) for size in range(12)]
    for _ in range(60):
        pieces = [chance.choice(atoms) + chance.choice(["", "", "*", "+", "?", "*?", "{1,2}"]) for _ in range(3)]
        pattern = chance.choice(["", "^", r"\b"]) + chance.choice(["", "|"]).join(pieces) + chance.choice(["", "$"])
        theirs = tf.raw_ops.StaticRegexReplace(input=texts, pattern=pattern, rewrite=r"<\0>").numpy()
        ours = static_regex_replace(as_array(texts), pattern=pattern, rewrite=r"<\0>", replace_global=True)
        assert ours.tolist() == theirs.tolist(), pattern
