"""The thresholds of large calls."""

KIB, MIB, GIB = 2**10, 2**20, 2**30

SHARE_FROM = 256 * KIB  # a smaller body or reply is quicker over HTTP
COPY_THREADS = 12  # the most that copy one body into shared memory
COPY_GRAIN = 2 * MIB  # the least that is worth waking a thread for
COPY_LOAD = 1 * MIB  # what a thread takes at a time, so that a late or slow one does less
CACHE_LINE = 64
MANY_BATCHES = 32  # from here on, threads copy whole batches of a table, not slices of its buffers

IDLE_BYTES = 2 * GIB  # of regions that nothing refers to, kept for the next call
IDLE_SECONDS = 300.0  # after which an unused region or thread goes
MOST_WASTE = 4  # a result or an array keeps a region of at most this many times its size
# Each region that can still be shared takes two descriptors.
MOST_IDLE = 32
MOST_RESULTS = 16  # older results stay valid, but their regions are not used again
MOST_ARRAYS = 64  # from empty(); any more are ordinary arrays

TIMEOUT = 60.0  # the default, in seconds
CONNECTIONS = 8  # the default for one call
PARALLEL_FROM = 4 * MIB  # a smaller batch of rows takes one connection
SMALLEST_PIECE = 1 * MIB
LARGEST_PIECE = 16 * MIB  # unless one row is larger

MOST_THREADS = 64  # that help, over all calls together
MOST_AWAITED = 64  # calls of AsyncClient under way; any more wait their turn
REFUSAL_SECONDS = 10.0  # how long a refusal to share, or to take so many connections, is heeded

POOLED_FROM = 256 * KIB  # a smaller result of the library's is in numpy's own memory
INTERRUPTIBLE_FROM = 2**20  # keys; a shorter call in process ends before Ctrl-C would be missed
KEYS_A_CELL = 4  # that cost as much as one value of a table
BYTES_A_KEY = 2  # of strings, which cost as much as one key if they are collated
WHOLE_BELOW = 4 * MIB  # a smaller table goes to the library in one piece, and not by columns
TAKE_FROM = 2**13  # rows; fewer are taken by the caller's own library, on one thread
JOINED_BELOW = 1 * MIB  # of a column in chunks, which its own library may join to take a few rows
TAKE_SLICE = 2**17  # the fewest that one thread takes of a column, with no libargsortd

FIRST_CONTACT = 2.0  # an address that has never answered is likelier wrong than restarting
PROBE_TIMEOUT = 2.0  # for the default address to say what it is
PROBE_SECONDS = 10.0  # before it is asked again, if nothing listened there
