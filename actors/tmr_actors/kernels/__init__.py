"""What a worker runs. Each way of running a kernel is a file behind ``KernelRunner``."""
