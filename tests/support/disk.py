import contextlib
import resource


@contextlib.contextmanager
def files_limited_to(size):
    """A write past `size` bytes fails partway, in every library, as it does on a full disk."""
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)
