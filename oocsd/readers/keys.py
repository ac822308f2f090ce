"""Names that mark a column as a key, whose order means nothing."""

import re

from oocsd.text import words_of

_THINGS = (
    "user|cust|customer|client|account|order|invoice|item|part|supp|product|session|event|row|record|device"
)
_STEPS = "week|day|month|quarter|year|hour|cycle|round|step"
_SURE = re.compile(rf"(.* )?(id|uid|uuid|guid|pk|({_THINGS}) ?(id|key|no|nr|number))|id .*")
_LIKELY = re.compile(rf"(?!.*({_STEPS}))(.* )?(key|no|nr|number)|(row )?(index|idx|row|rownum|rownames)")


def is_named_as_key(name: str, surely: bool) -> bool:
    """`order_id` surely is one. `ticket_no` is if it hardly repeats, and `week_no` never."""
    words = words_of(name)
    return bool(_SURE.fullmatch(words) or (not surely and _LIKELY.fullmatch(words)))
