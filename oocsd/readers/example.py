"""Made-up tables, each with a few planted causes that the guides find."""

import filecmp
from dataclasses import dataclass
from pathlib import Path

from oocsd.errors import UsageError
from oocsd.options.groups import Example
from oocsd.readers.database import COPY_FORMATS, Engine
from oocsd.runtime import Runtime
from oocsd.runtime.files import Inputs, check_output, whole_file


def write_example(path: Path, settings: Example, force: bool, runtime: Runtime) -> None:
    check_output(path, tuple(COPY_FORMATS), Inputs())
    with Engine.within(runtime).connect() as database, whole_file(path) as draft:
        database.copy(_query(settings), draft)
        # Running the same command twice replaces nothing that would be lost.
        if path.exists() and not force and not filecmp.cmp(path, draft, shallow=False):
            raise UsageError(f"{path} exists; choose another name, or replace it with --force")


@dataclass(frozen=True)
class _Dice:
    """SQL for random values, which depend only on the row, the seed and a name."""

    seed: int

    def chance(self, name: str) -> str:
        return f"(hash(hash(row, {self.seed}, '{name}')) % 1000000 / 1e6)"

    def whole(self, name: str, lowest: int, highest: int) -> str:
        return f"{lowest} + floor({highest - lowest + 1} * {self.chance(name)})::INTEGER"

    def exponential(self, name: str) -> str:
        return f"-ln(1 - {self.chance(name)})"

    def pick(self, name: str, **shares: float) -> str:
        cases, below = [], 0.0
        for label, share in shares.items():
            below += share
            cases.append(f"WHEN {self.chance(name)} < {below:.3f} THEN '{label}'")
        return f"CASE {' '.join(cases)} END"

    def outcome(self, name: str, risk: str) -> str:
        return f"if({self.chance(name)} < {risk}, 'yes', 'no')"


# Each column's name and SQL, which may use the columns before it. A name that starts with _ is not written.
_Columns = dict[str, str]


def _customers(dice: _Dice) -> _Columns:
    return {
        "customer_id": "printf('C%08d', row + 1)",
        "contract": dice.pick("contract", monthly=0.5, annual=0.3, biennial=0.2),
        "tenure": f"1 + floor(72 * {dice.chance('tenure')} ** 2.5)::INTEGER",
        "internet": dice.pick("internet", fiber=0.4, dsl=0.4, mobile=0.2),
        "payment": dice.pick("payment", card=0.4, transfer=0.35, invoice=0.25),
        "region": dice.pick("region", north=0.25, south=0.3, east=0.2, west=0.22),
        "age": dice.whole("age", 18, 79),
        "monthly_charge": f"round(20 + 90 * {dice.chance('charge')}, 2)",
        "support_calls": f"least(4, floor(1.3 * {dice.exponential('calls')}))::INTEGER",
        "_risk": """0.07 + if(contract = 'monthly' AND tenure <= 6, 0.45, 0)
            + if(internet = 'fiber' AND support_calls > 1, 0.35, 0)
            + if(payment = 'invoice' AND monthly_charge > 80, 0.25, 0)""",
        "churned": dice.outcome("churn", "_risk"),
    }


def _visits(dice: _Dice) -> _Columns:
    """April brings more phones, which buy less, a drop in the north and, on the 25th, a broken checkout."""
    return {
        "day": f"DATE '2024-03-01' + {dice.whole('day', 0, 60)}",
        "month": "month(day)",
        "region": dice.pick("region", north=0.25, south=0.3, east=0.2, west=0.25),
        "device": f"if({dice.chance('device')} < if(month = 4, 0.4, 0.3), 'phone', 'desktop')",
        "browser": dice.pick("browser", chrome=0.55, safari=0.3, firefox=0.15),
        "age": dice.whole("age", 18, 79),
        "_stalls": f"region = 'west' AND browser = 'safari' AND {dice.chance('stall')} < 0.2",
        "load_ms": f"(200 + 150 * {dice.exponential('load')} + if(_stalls, 900, 0))::INTEGER",
        "_rate": """if(device = 'phone', 0.15, 0.3) * if(region = 'north' AND month = 4, 0.5, 1)
            * if(browser = 'safari' AND device = 'phone' AND day >= DATE '2024-04-25', 0.05, 1)""",
        "bought": dice.outcome("bought", "_rate"),
    }


def _trial(dice: _Dice) -> _Columns:
    """Members buy more in either arm, but the coupon works only on the young."""
    return {
        "user_id": "printf('U%08d', row + 1)",
        "arm": dice.pick("arm", control=0.5, coupon=0.5),
        "age": dice.whole("age", 18, 79),
        "region": dice.pick("region", north=0.25, south=0.3, east=0.2, west=0.25),
        "status": dice.pick("status", guest=0.7, member=0.3),
        "_lift": "if(arm = 'coupon' AND age <= 30, 0.12, 0)",
        "bought": dice.outcome("bought", "if(status = 'member', 0.3, 0.15) + _lift"),
    }


def _scored(dice: _Dice) -> _Columns:
    """Loans that two models scored. The new one overrates the risk of one group, and June's inputs drift."""
    return {
        "month": dice.whole("month", 5, 6),
        "region": dice.pick("region", north=0.25, south=0.3, east=0.2, west=0.25),
        "channel": dice.pick("channel", branch=0.3, online=0.5, broker=0.2),
        "_purpose": dice.pick("purpose", home=0.5, car=0.3, business=0.2),
        "purpose": "if(month = 6 AND _purpose = 'car', 'vehicle', _purpose)",
        "age": dice.whole("age", 18, 79),
        "_income": f"1000 * ({dice.whole('income', 20, 120)})",
        "income": f"if(month = 6 AND channel = 'broker' AND {dice.chance('lost')} < 0.6, NULL, _income)",
        "_risk": f"if(purpose = 'business', 0.3, 0.02) + 0.15 * {dice.chance('risk')}",
        "old_score": f"round(_risk + 0.04 * ({dice.chance('error')} - 0.5), 3)",
        "score": "round(_risk + if(region = 'west' AND age > 60, 0.45, 0), 3)",
        "defaulted": dice.outcome("defaulted", "_risk"),
    }


def _subscribers(dice: _Dice) -> _Columns:
    """Basic subscribers from ads leave three times as fast, but are too new for many to have left."""
    return {
        "plan": dice.pick("plan", basic=0.5, pro=0.5),
        "channel": dice.pick("channel", ads=0.3, search=0.4, friend=0.3),
        "age": dice.whole("age", 18, 79),
        "_watched": f"if(channel = 'ads', 6, 36) * {dice.chance('joined')}",
        "_stay": f"if(channel = 'ads' AND plan = 'basic', 10, 30) * {dice.exponential('stay')}",
        "months": "ceil(10 * least(_stay, _watched) + 1e-9) / 10",
        "churned": "if(_stay < _watched, 'yes', 'no')",
    }


_KINDS = {
    "customers": _customers,
    "visits": _visits,
    "trial": _trial,
    "scored": _scored,
    "subscribers": _subscribers,
}


def _query(settings: Example) -> str:
    columns = _KINDS[settings.kind](_Dice(settings.seed))
    drawn = ", ".join(f'{sql} AS "{name}"' for name, sql in columns.items())
    written = ", ".join(f'"{name}"' for name in columns if not name.startswith("_"))
    return f"SELECT {written} FROM (SELECT {drawn} FROM range({settings.rows}) AS numbers(row))"
