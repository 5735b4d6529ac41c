"""Program files: the calls that an orchestration made, without kernels or data."""

from tmr_runtime.formats.program.binding import Binder
from tmr_runtime.formats.program.reading import Program, read_program
from tmr_runtime.formats.program.writing import header_row, row_of

__all__ = ["Binder", "Program", "header_row", "read_program", "row_of"]
