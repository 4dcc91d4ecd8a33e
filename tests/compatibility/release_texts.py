"""The first release printed centroids as one wide table, and today they read as segments."""

import re

_OLD_TABLE = re.compile(r"^ *#  .*\n((?:.+\n)+)\nNumber of centroids", re.MULTILINE)
_BODY = re.compile(r"(?<=---\n\n)(?: *#  |A segment is ).*?(?=Number of centroids)", re.DOTALL)
_UNUSED = re.compile(r"(?:^   0\.0%  .*\n?){2,}", re.MULTILINE)


def _in_one_line(unused):
    lines = unused[0].splitlines()
    return f"   0.0%  in {len(lines)} more attributes" + "\n" * unused[0].endswith("\n")


def assert_says_the_same(text, recorded):
    """Each centroid keeps its number, class and rows. All around the tables is as it was, except
    that attributes without any relevance are now counted instead of listed.
    """
    text, recorded = (_UNUSED.sub(_in_one_line, one) for one in (text, recorded))
    assert _BODY.sub("", text) == _BODY.sub("", recorded), f"{text}\nwas\n{recorded}"
    for body, table in zip(_BODY.findall(text), _OLD_TABLE.finditer(recorded), strict=True):
        for number, label, rows, *_ in map(str.split, table[1].splitlines()):
            words = re.search(rf"^ {{0,3}}{number}  (.*)", body, re.MULTILINE)[1].split()
            assert {label, f'"{label}"'} & {*words[:4]}
            if " purity" in table[0]:
                assert abs(float(words[1].replace(",", "")) - float(rows)) <= 0.5
