"""Numbers, dates and times as people type them.

The patterns match shapes, in which every digit but a leading 0 is a 9: `1,234.50` has the shape `9,999.99`.
"""

import re

_MISSING_WORDS = """
    na  n/a  n.a.  <na>  nan  nat  null  (null)  none  nil  \\n  n.d.  nd  n/k  tbd  missing  unknown  undefined
    blank  (blank)  not available  not applicable  not known  no data  no value
    ?  :  -  --  ---  \u2013  \u2014  .  ..  ...  \u2026  0000-00-00  0000-00-00 00:00:00
    #n/a  #div/0!  #value!  #num!  #ref!  #name?  #null!
"""
MISSING_WORDS = frozenset(re.split(r"\s\s+", _MISSING_WORDS.strip()))  # two spaces part them

SPACES = " '\u00a0\u202f\u2019"
SYMBOLS = "$€£¥₹%"
MARKS = {"point": (".", ","), "comma": (",", ".")}  # the decimal mark, and the thousands mark with it

_BARE = {
    style: re.compile(
        rf"(?:(?:0|9+|9{{1,3}}(?:[{group}{SPACES}]999)+|9{{1,2}}(?:[{group}]99)+[{group}]999)(?:[{point}]9*)?"
        rf"|[{point}][09]9*)(?:[eE][+-]?9+)?|(?i:inf|infinity)"
    )
    for style, (point, group) in MARKS.items()
}
_DRESSED = re.compile(rf"[+\-\u2212]?[{SYMBOLS}]?\s?[+\-\u2212]?(.*?)\s?[{SYMBOLS}]?")

_NUMBER = rf"[{SYMBOLS}]?-?[09][09.,]*%?"
_QUALIFIED = re.compile(
    rf"(?:[<>≤≥~≈]=?|(?i:over|under|about|approx\.?|ca\.?|(?:more|less) than)) ?{_NUMBER}"
    rf"|{_NUMBER}(?: ?[+*]| [^\d]{{1,12}}|[a-zµ°]{{1,4}}|[KM])"
)

_MONTH_NAME = "(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_TIME = r"99?:99(?::99(?:\.9+)?)?"
ISO_DATE = re.compile(rf"9999-99?-99?(?P<time>[ T]{_TIME}(?P<zone> ?(?:Z|UTC|[+-]99(?::?99)?))?)?")
SPELLED_DATE = re.compile(
    rf"(?P<date>9999([/.])99?\2(?:99?)|99?([/-])99?\3(?:9999|99)|99?\.99?\.9999"
    rf"|99?\.?[ -]{_MONTH_NAME}\.?,?[ -](?:9999|99)|{_MONTH_NAME}\.? 99?,? 9999)"
    rf"(?P<time>,?[ T]{_TIME}(?P<half> ?[ap]m)?)?",
    re.IGNORECASE,
)
MONTH = re.compile(
    rf"9999(?:[-/]|-?M)99?|99?[-/]9999|{_MONTH_NAME}\.?,?[ /-]?9999|9999[ /-]{_MONTH_NAME}|{_MONTH_NAME}-99",
    re.IGNORECASE,
)
QUARTER = re.compile(r"9999[ /-]?Q9|Q9[ /-]?9999")

TIME_OF_DAY = re.compile(rf"{_TIME}|(?:{_TIME}|99?) ?[ap]\.?m\.?", re.IGNORECASE)
_AMOUNT = r"9+(?:\.9+)?"
_WITH_UNIT = rf"{_AMOUNT} ?(?:d|days?|h|hrs?|hours?|m|mins?|minutes?|s|secs?|seconds?|ms)"
DURATION = re.compile(
    r"(?:-?9+ days?,? \+?)?-?9+:99(?::99)?(?:\.9+)?"
    rf"|P(?=.)(?:9+D)?(?:T(?:9+H)?(?:9+M)?(?:{_AMOUNT}S)?)?|(?:{_WITH_UNIT} ?)+"
)
NOT_ONLY_DURATION = re.compile(rf"{_AMOUNT} ?[dms]|P9+D")  # also metres, millions, decades and codes


def shape_of(text: str) -> str:
    return re.sub("[0-9]", "9", text)


def styles_of(shape: str) -> frozenset[str]:
    """The decimal styles in which `shape` is a number."""
    unsigned = re.sub(r"^\((.*)\)$|^([^+-].*)-$", r"\1\2", shape)
    dressed = _DRESSED.fullmatch(unsigned)
    return frozenset(style for style, bare in _BARE.items() if dressed and bare.fullmatch(dressed[1]))


def is_date(shape: str) -> bool:
    return bool(ISO_DATE.fullmatch(shape) or SPELLED_DATE.fullmatch(shape))


def could_be_typed(shape: str) -> bool:
    plain = shape_of(shape)
    others = (MONTH, QUARTER, TIME_OF_DAY, DURATION, _QUALIFIED)
    return bool(styles_of(plain)) or is_date(plain) or any(pattern.fullmatch(plain) for pattern in others)
