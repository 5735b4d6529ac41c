"""The reading process. It writes one pickle: what was read, or the text of why it could not be."""

import os
import pickle
import pkgutil
import signal
import sys
from types import FrameType
from typing import NoReturn

from tmr_orchestrations.reads import Reads
from tmr_orchestrations.targets.device_python.chip_run import NotEmulated, Unusable
from tmr_orchestrations.targets.device_python.keeping import SHELLS_OWN, Kept
from tmr_orchestrations.targets.options import UsageError
from tmr_runtime.base.sites import raised_at


def _give_up(_: int, frame: FrameType | None) -> NoReturn:
    raise TimeoutError("it is still being read; if it is only long, raise --time-limit")


def main(reader: str, seconds: str, *words: str) -> None:
    signal.signal(signal.SIGALRM, _give_up)
    signal.setitimer(signal.ITIMER_REAL, float(seconds))
    sys.dont_write_bytecode = True  # the user's folders are only read
    for name in SHELLS_OWN:
        os.environ.pop(name, None)
    kept, reads = Kept([reader, *words]), Reads()
    with os.fdopen(os.dup(1), "wb") as answer:
        os.dup2(2, 1)  # what the user's code prints must not end up in the answer
        try:
            value = pkgutil.resolve_name(f"{__package__}.{reader}")(*words)
        except (Unusable, UsageError) as error:
            value = str(error)
        except NotEmulated as error:
            value = f"{error}{raised_at(error)}"
        except BaseException as error:  # pytest.skip raises no Exception
            value = f"it cannot be loaded: {type(error).__name__}: {error}{raised_at(error)}"
        signal.setitimer(signal.ITIMER_REAL, 0)
        answer.write(pickled := pickle.dumps(value))
        if reader != "scene.compare" and not isinstance(value, str):
            kept.keep(pickled, reads)


if __name__ == "__main__":
    main(*sys.argv[1:])
