"""The command argsortd-sort, which is also `python -m argsortd.files`."""

import argparse
import gc
import os
import signal
import sys
from typing import Any, NoReturn

from . import __version__
from ._common.errors import Error
from ._files.base.budget import Budget
from ._files.request import COMPRESSIONS, OUT_OF_ORDER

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
    add("-o", "--output", dest="target", help="a .parquet, .arrow or .feather file, or a folder")
    add("--by", action="append", required=True, metavar="NAME", help="a key column; may repeat")
    add("--order", action="append", metavar="asc|desc", help="default: asc")
    add("--nulls", action="append", metavar="last|first", help="default: last")
    add("--nan", action="append", metavar="last|first", help="default: last")
    add("--collate", action="append", help="binary (the default), nocase, natural or a language")
    add("--limit", type=int, metavar="N", help="keep the first N rows")
    names: dict[str, Any] = {"action": "append", "metavar": "NAME"}
    add("--partition-by", **names, help="make the target a folder of Hive partitions; may repeat")
    add("--cluster", action="store_true", help="let each row group cover little of every key")
    add("--distinct-on", **names, help="keep one row for each value of the first keys; may repeat")
    add("--keep", metavar="first|last", help="which of those rows; default: first")
    add("--rows-per-file", type=int, metavar="N", help="make the target a folder of such files")
    add("--rows-per-group", type=int, metavar="N", help="default: about 128 MiB, and 2^20 at most")
    add("--compression", metavar="CODEC", help=f"{', '.join(COMPRESSIONS)}; default: the sources'")
    add("--bloom", **names, help="give the column a bloom filter; may repeat")
    add("--overwrite", action="store_true", help="delete whatever a folder target holds")
    add("--check", action="store_true", help="write nothing, and exit 1 if a row is out of order")
    add("--memory", metavar="SIZE", help="such as 2GB or 512MiB; default: half of what is allowed")
    add("--temp-dir", metavar="DIR", help="where to spill; default: beside the target")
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
    given = vars((words := parser()).parse_intermixed_args())
    if not (given["target"] or given["check"]):
        words.error("give -o TARGET, or --check")
    subject = given["target"] or given["sources"][0]
    options = {name: value for name, value in given.items() if value is not None}
    sys.meta_path.insert(0, WithoutPandas())
    gc.set_threshold(10**5)  # or a tenth of a small sort goes on searching the imports for garbage
    for each in STOPS:
        if signal.getsignal(each) != signal.SIG_IGN:  # as under nohup
            signal.signal(each, stop)
    try:
        if Budget.of(given["memory"]).is_tight:  # Arrow reads this once, as it is imported
            os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")
        # And numpy this. Its idle threads would each spin on a core for a tenth of a second.
        os.environ["OPENBLAS_NUM_THREADS"] = "1"
        from . import sort_files

        sort_files(**options, progress=sys.stderr.isatty())
        gc.freeze()  # likewise at the exit
        return 0
    except Stopped as stopped:
        (number,) = stopped.args
        complain(f"{subject}: interrupted by {signal.Signals(number).name}")
        signal.signal(number, signal.SIG_DFL)
        signal.raise_signal(number)  # so that a shell's loop ends too
    except Error as error:
        complain(error.detail)
        if error.code == OUT_OF_ORDER:
            return 1
    except OSError as error:
        complain(f"{error.filename or subject}: {error.strerror}")
    except MemoryError:
        complain(f"{subject}: out of memory; give a smaller --memory")
    except ModuleNotFoundError as error:
        complain(f"{error.name} is missing; install this package as argsortd[files]")
    return 2 if given["check"] else 1


if __name__ == "__main__":
    sys.exit(main())
