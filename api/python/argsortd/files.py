"""The command argsortd-sort, which is also `python -m argsortd.files`."""

import argparse
import os
import signal
import sys
from typing import NoReturn

from . import Error, __version__, sort_files
from ._files.base.budget import Budget

STOPS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


class Stopped(BaseException):
    """By the signal that is its argument."""


class WithoutPandas:
    """pyarrow imports pandas to look at any list, which costs half a second and 50 MB."""

    def find_spec(self, name: str, path: object, target: object = None) -> None:
        if name == "pandas":
            raise ModuleNotFoundError(name=name)


def parser() -> argparse.ArgumentParser:
    made = argparse.ArgumentParser(
        "argsortd-sort",
        description="Sorts Parquet or Arrow files stably, even if they are larger than memory.",
        epilog="Give --order, --nulls, --nan and --collate once, or once for each --by. "
        "$ARGSORTD_URL says where the keys are sorted.",
    )
    add = made.add_argument
    add("sources", nargs="+", metavar="SOURCE", help="a Parquet or Arrow file, or a folder of them")
    add("-o", "--output", dest="target", required=True, help="a .parquet, .arrow or .feather file")
    add("--by", action="append", required=True, metavar="NAME", help="a key column; may repeat")
    add("--order", action="append", metavar="asc|desc", help="default: asc")
    add("--nulls", action="append", metavar="last|first", help="default: last")
    add("--nan", action="append", metavar="last|first", help="default: last")
    add("--collate", action="append", help="binary (the default), nocase, natural or a language")
    add("--limit", type=int, metavar="N", help="keep the first N rows")
    add("--memory", metavar="SIZE", help="such as 2GB or 512MiB; default: half of what is allowed")
    add("--temp-dir", metavar="DIR", help="where to spill; default: beside the target")
    add("--rows-per-file", type=int, metavar="N", help="make the target a folder of such files")
    add("--overwrite", action="store_true", help="delete what a folder target holds")
    add("--version", action="version", version=f"%(prog)s {__version__}")
    return made


def stop(number: int, _: object) -> NoReturn:
    for each in STOPS:  # a second one would cut the cleaning up short
        signal.signal(each, signal.SIG_IGN)
    raise Stopped(number)


def complain(message: str) -> None:
    """On one line, whatever a file or a column is called."""
    line = "".join(each if each.isprintable() else ascii(each)[1:-1] for each in message)
    print(f"argsortd-sort: {line}", file=sys.stderr)


def main() -> int:
    given = vars(parser().parse_intermixed_args())
    options = {name: value for name, value in given.items() if value is not None}
    sys.meta_path.insert(0, WithoutPandas())
    for each in STOPS:
        if signal.getsignal(each) != signal.SIG_IGN:  # as under nohup
            signal.signal(each, stop)
    try:
        if Budget.of(given["memory"]).is_tight:  # Arrow reads this once, as it is imported
            os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")
        sort_files(**options, progress=sys.stderr.isatty())
        return 0
    except Stopped as stopped:
        (number,) = stopped.args
        complain(f"{options['target']}: interrupted by {signal.Signals(number).name}")
        signal.signal(number, signal.SIG_DFL)
        signal.raise_signal(number)  # so that a shell's loop ends too
    except Error as error:
        complain(error.detail)
    except OSError as error:
        complain(f"{error.filename or options['target']}: {error.strerror}")
    except MemoryError:
        complain(f"{options['target']}: out of memory; give a smaller --memory")
    except ModuleNotFoundError as error:
        complain(f"{error.name} is missing; install this package as argsortd[files]")
    return 1


if __name__ == "__main__":
    sys.exit(main())
