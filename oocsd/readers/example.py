"""A made-up customer table, with a few pockets of high churn to find."""

import filecmp
from pathlib import Path

from oocsd.errors import UsageError
from oocsd.options.groups import Example
from oocsd.readers.database import COPY_FORMATS, Engine
from oocsd.runtime import Runtime
from oocsd.runtime.files import Inputs, check_output, whole_file


def write_example(path: Path, settings: Example, force: bool, runtime: Runtime) -> None:
    check_output(path, tuple(COPY_FORMATS), Inputs())
    with Engine.within(runtime).connect() as database, whole_file(path) as draft:
        database.copy(_query(settings.rows, settings.seed), draft)
        # Running the same command twice replaces nothing that would be lost.
        if path.exists() and not force and not filecmp.cmp(path, draft, shallow=False):
            raise UsageError(f"{path} exists; choose another name, or replace it with --force")


def _query(rows: int, seed: int) -> str:
    def chance(name: str) -> str:
        return f"(hash(hash(row, {seed}, '{name}')) % 1000000 / 1e6)"

    def pick(name: str, **shares: float) -> str:
        cases, below = [], 0.0
        for label, share in shares.items():
            below += share
            cases.append(f"WHEN {chance(name)} < {below:.3f} THEN '{label}'")
        return f"CASE {' '.join(cases)} END AS {name}"

    customers = f"""
        SELECT row,
            printf('C%08d', row + 1) AS customer_id,
            {pick("contract", monthly=0.5, annual=0.3, biennial=0.2)},
            1 + floor(72 * {chance("tenure")} ** 2.5)::INTEGER AS tenure,
            {pick("internet", fiber=0.4, dsl=0.4, mobile=0.2)},
            {pick("payment", card=0.4, transfer=0.35, invoice=0.25)},
            {pick("region", north=0.25, south=0.3, east=0.2, west=0.22)},
            18 + floor(62 * {chance("age")})::INTEGER AS age,
            round(20 + 90 * {chance("charge")}, 2) AS monthly_charge,
            least(4, floor(-1.3 * ln(1 - {chance("calls")})))::INTEGER AS support_calls
        FROM range({rows}) AS numbers(row)
    """
    risk = """
        0.07 + CASE WHEN contract = 'monthly' AND tenure <= 6 THEN 0.45 ELSE 0 END
        + CASE WHEN internet = 'fiber' AND support_calls > 1 THEN 0.35 ELSE 0 END
        + CASE WHEN payment = 'invoice' AND monthly_charge > 80 THEN 0.25 ELSE 0 END
    """
    return (
        f"SELECT * EXCLUDE (row), if({chance('churn')} < {risk}, 'yes', 'no') AS churned FROM ({customers})"
    )
