"""Program files: the calls that an orchestration made, without kernels or data."""
