"""The ``cvglm`` command."""

import warnings
from collections.abc import Sequence

import pandas as pd

from cvglm._cli.flags import make_parser
from cvglm._cli.output import complain, print_outcome, save_plot
from cvglm._cli.running import run
from cvglm.exceptions import CVGLMError


def main(argv: Sequence[str] | None = None) -> int:
    arguments = make_parser().parse_intermixed_args(argv)
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: complain("warning", message)
            # The reader reads such a column again, with one type for the whole file.
            warnings.simplefilter("ignore", pd.errors.DtypeWarning)
            outcome = run(arguments)
            print_outcome(outcome, arguments)
            if arguments.plot:
                save_plot(outcome, arguments.plot, arguments.plot_kind)
    except CVGLMError as error:
        complain("error", error)
        return 1
    except KeyboardInterrupt:
        return 130
    return 0
