"""The command line. It parses, calls the API and prints."""

import gc
import logging
import os
import signal
import sys
from typing import NoReturn

import click

from oocsd.cli.commands import INTERRUPTED, cli
from oocsd.errors import OocsdError
from oocsd.text import printable


def main() -> NoReturn:
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # idle BLAS threads spin, and oocsd needs none
    gc.set_threshold(200_000)  # loading the libraries makes many objects and no garbage
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that temporary files go
    code = run(sys.argv[1:])
    sys.stderr.flush()
    os._exit(code)  # all is written and closed; tearing down the libraries takes as long as a small search


def run(arguments: list[str]) -> int:
    logger = logging.getLogger("oocsd")
    logger.setLevel(logging.INFO)
    logger.handlers = [logging.StreamHandler(sys.stderr)]
    try:
        return cli.main(arguments, "oocsd", standalone_mode=False) or 0
    except click.exceptions.NoArgsIsHelpError as error:
        click.echo(error.format_message(), err=True)
        return error.exit_code
    except click.ClickException as error:
        return _fail(printable(error.format_message()), error.exit_code)
    except OocsdError as error:
        return _fail(str(error), error.exit_code)
    except (click.Abort, KeyboardInterrupt):
        return _fail("interrupted", INTERRUPTED)
    except MemoryError:
        return _fail("out of memory; set a lower --memory", 1)
    except OSError as error:  # stdout itself, such as a file on a full disk
        return _fail(str(error), 1)


def _fail(message: str, code: int) -> int:
    click.echo(f"error: {message}", err=True)
    return code
