// Every constant that was chosen by measurement. docs/performance.md names the hardware.
// None affects a result.
#ifndef CORE_BASE_TUNING_H
#define CORE_BASE_TUNING_H

enum {
    // The thread pool.
    TUNE_HELPER_SPIN_NS = 200000, // how long a thread looks out for work before it sleeps,
    TUNE_POLITE_NS = 5000,        // and before it begins to offer its core to others
    TUNE_TURN_NS = 100000,        // of grains, between such offers
    TUNE_GRAINS_A_THREAD = 2,     // that a short loop is cut into,
    TUNE_GRAIN_DIVISOR = 16,      // unless they would be this much shorter than a long loop's

    // The CPU engine, in keys.
    TUNE_CPU_FEW = 6,            // quicker to count than to pack
    TUNE_CPU_TINY_SEGMENT = 16,  // segments up to this are sorted many at a time
    TUNE_CPU_TINY_KEYS = 512,    // and this many of their keys
    TUNE_CPU_SHORT_TIE = 12,     // ties that are quicker to insert than to pack again
    TUNE_CPU_SHORT_SEGMENT = 64, // segments from a quarter of this up are quicker in straight code
    TUNE_CPU_LEAF = 2048,        // the most keys that the SIMD network sorts whole
    TUNE_CPU_BARE_LEAF = 1024,   // and the most that a quicksort leaves for it
    TUNE_CPU_BINNED_BYTES = 1 << 15, // of the words that it may deal into bins instead,
    TUNE_CPU_BIN = 9,                // this many to a bin,
    TUNE_CPU_BIN_TIES = 4,           // unless more than these are equal
    TUNE_CPU_TIED_LEAF = 192,        // from which it partitions a leaf
    TUNE_CPU_TIED_VALUES = 10,       // that has about so few values
    TUNE_CPU_COUNTED = 1 << 13,      // words from which it counts each value instead,
    TUNE_CPU_REPEATS = 10,           // if each has this many words for every lane of a vector
    TUNE_CPU_PARTITION_STEPS = 8,    // vectors that a partition reads from one end at a time
    TUNE_CPU_BUCKET = 256,           // what a split within the cache aims to leave for the network
    TUNE_CPU_CACHED = 1 << 18,       // the longest segment that one thread sorts alone,
    TUNE_CPU_SHARED = 1 << 14,       // or if it is the only one
    TUNE_CPU_ONE_BUCKET = 1 << 21,   // and the most bare keys, if there is no other thread
    TUNE_CPU_GRAIN = 1 << 15,        // the least work worth giving to another thread
    TUNE_CPU_FAN_OUT = 512,          // buckets that a split of a long segment aims for
    TUNE_CPU_SPLIT_BUCKETS = 2, // from which it beats partitions; twice as many for every two lanes
    TUNE_CPU_PIECE = 128,       // what a sample sort aims to copy at a time,
    TUNE_CPU_PIECES_AHEAD = 4,  // and how many such it prefetches
    TUNE_CPU_SELECT_RATIO =
        16, // a segment this many times its limit is filtered before it is sorted

    // Merging keys that are nearly in order, in core/cpu/merge.c.
    TUNE_MERGE_SAMPLE = 128,    // pairs of neighbours that tell whether they may be
    TUNE_MERGE_RUNS = 32,       // at most
    TUNE_MERGE_PAIRED = 4,      // with more in one piece, the network is quicker than pairing them
    TUNE_MERGE_PIECE = 1 << 14, // keys of them that a thread merges at a time
    TUNE_MERGE_STRAY_RATIO = 6, // of the keys to those that are out of place, at least

    // When a table's word is sorted before it is full, as core/table/rounds.c explains.
    TUNE_TABLE_SPARE_BITS = 7,
    TUNE_TABLE_SELECT_RATIO = 256,

    // The shortcuts around a table's sort, in core/shortcuts/.
    TUNE_SHORTCUT_ROWS = 1 << 14,    // a shorter table takes none
    TUNE_SELECTION_SAMPLE = 1 << 16, // rows at most, for a table without groups
    TUNE_SELECTION_RATIO = 3,        // of the rows to those that are kept, at least
    TUNE_GROUP_SELECTION_RATIO = 64, // and to the sum of their groups' limits
    TUNE_CLASS_SAMPLE = 2048,        // rows that tell whether few are distinct
    TUNE_CLASS_RATIO = 8,            // of the rows to those that are distinct, at least
    TUNE_CLASSES = 1 << 18,          // that are hashed, at most
    TUNE_DEVICE_CLASSES = 1 << 16,   // if a device would otherwise sort the table
    TUNE_DEVICE_STRING_BYTES = 24,   // strings this short are quicker for a device than to hash
    TUNE_DICTIONARY_RATIO = 2,       // of entries to rows, from which only those in use are ranked

    // When strings that still tie are compared instead, as core/table/rounds.c explains.
    TUNE_STRING_FEW = 1024,
    TUNE_STRING_RUN = 1 << 16,
    TUNE_STRING_PARTS = 8,
    TUNE_STRING_MAX_PARTS = 64,
    TUNE_STRING_SKIP_PARTS = 2, // with more than these to go, common prefixes are skipped

    // Searches, and the tiles that windows slide along.
    TUNE_LOOKUP_TOP = 4096, // words in the binary tree above a lone segment's levels
    TUNE_WINDOWS_A_TILE = 4,
    TUNE_WINDOW_TILE = 128, // keys, at least

    // Taking rows.
    TUNE_TAKE_AHEAD = 32,        // values that are prefetched; a power of two
    TUNE_TAKE_GRAIN = 1 << 14,   // values, unless they are long
    TUNE_TAKE_ALONE = 1 << 14,   // in all the arrays, below which no other thread helps
    TUNE_TAKE_LEAST = 1 << 12,   // that are worth sharing an array for
    TUNE_TAKE_SMALL = 6 << 20,   // bytes of an array that one thread may take alone,
    TUNE_TAKE_CACHED = 16 << 20, // and of one that stays in the cache that all share
    TUNE_TAKE_RUN = 16,          // rows in the average run, from which runs are copied whole
    TUNE_TAKE_LONG_LIST = 8,     // and items in the average list
    TUNE_TAKE_LOCAL_RATIO = 3,   // of rows to the cache lines that they need, if they are local

    // The Vulkan kernels. Their shapes are in core/vulkan/device/family.c.
    TUNE_NETWORK_LONGEST = 256, // keys; longer segments are sorted by radix
    TUNE_MIN_OVERSAMPLING = 12, // keys sampled for each bucket, which bounds a split's fan-out
    TUNE_ORDER_SAMPLE = 32,     // keys that tell whether a segment may be in order already
    TUNE_SCAN_ITEMS = 16,
    TUNE_SPLIT_SPANS = 1024,   // that a split aims for,
    TUNE_SPAN_TILES = 8,       // until each has this many tiles
    TUNE_LEFT_GROUPS = 264,    // that share the hard buckets, or a multiple, to fill each wave
    TUNE_KEYS_A_VALUE = 2,     // from which sorted keys are quicker to count than to move
    TUNE_VALUE_GROUPS = 264,   // that count them, if each then has a span
    TUNE_VALUE_SPAN = 1 << 15, // of a multiple of this many keys
    TUNE_TABLE_GROUPS = 1024,  // the most that measure or walk, as each reads or writes summaries
    TUNE_SELECT_RATIO = 4,     // a segment this many times its limit is selected from

    // The Vulkan batcher.
    TUNE_BATCH_NS = 1000000, // estimated work in a batch, and so the wait of a small job
    TUNE_BATCHES_IN_FLIGHT = 2,
    TUNE_SPARE_PIECES = 64,
    TUNE_SPIN_NS = 4000000,      // how long a thread polls, which is quicker than being woken
    TUNE_NAP_NS = 100000,        // and how long the engine then blocks, between looks for new jobs
    TUNE_LOOKOUT_NS = 200000,    // how long it looks for new jobs before it sleeps
    TUNE_DIRECT_BYTES = 1 << 18, // keys up to this are never worth copying to the device
    TUNE_STAGING_BYTES = 16 << 20, // that one batch can take from the host and give back
    TUNE_STAGED_MAX = 1 << 18,     // bytes of keys or results; more are imported
    TUNE_COPY_GRAIN = 1 << 18,     // bytes of a copy, for each thread at a time
    TUNE_MOVE_BYTES = 1 << 30,     // of the device's memory, for the arrays of one piece
    TUNE_OVERTAKING = 8,           // a large job is due this many times its length after it comes

    // When the library starts a device.
    TUNE_DEVICE_CALL_NS = 10000000,   // of one core, from which a call counts
    TUNE_DEVICE_START_CALLS = 4,      // such sorts and takes, at least,
    TUNE_DEVICE_START_NS = 500000000, // which have taken this long in all

    // Costs, for sizing batches and for choosing an engine. Picoseconds unless named otherwise.
    TUNE_BUS_BYTE_PS = 22,
    TUNE_STAGING_BYTE_PS = 110,   // for one thread
    TUNE_GPU_SEGMENT_BYTE_PS = 5, // a byte of key through a kernel that sorts whole segments
    TUNE_GPU_COUNT_BYTE_PS = 1,   // and through the count of a split
    TUNE_GPU_MOVE_BYTE_PS = 2,    // its scatter, or the sort of its buckets
    TUNE_GPU_LONG_BYTE_PS = 2 * TUNE_GPU_COUNT_BYTE_PS + 3 * TUNE_GPU_MOVE_BYTE_PS,
    TUNE_GPU_PASS_PS = 8,               // a key through one pass
    TUNE_GPU_SPLIT_NS = 250000,         // the splits of a long segment, however short
    TUNE_GPU_LISTED_SEGMENT_PS = 10000, // listing a ragged segment
    TUNE_GPU_GATHER_PS = 30,            // a table's row that a kernel reads or moves
    TUNE_GPU_WALK_PS = 5,               // or walks past
    TUNE_GPU_ROUND_NS = 600000,         // a round of a table, however short
    TUNE_GPU_MOVES_NS = 3000000,        // taking rows, however few,
    TUNE_GPU_TAKEN_BYTE_PS = 30,        // and each byte that goes there or back
    TUNE_TAKE_MISS_PS = 7500,           // a value that the CPU takes from memory,
    TUNE_TAKE_HIT_PS = 3000,            // from its cache,
    TUNE_TAKE_LOCAL_PS = 1500,          // or from beside the last
    TUNE_GPU_COPY_BYTES = 1 << 16,      // that cross the bus in the time that starting a copy takes
    TUNE_GPU_SCATTERED_BYTES = 2048,    // or that reading one row across it does
    TUNE_GPU_TYPICAL_SEGMENT =
        8192,                      // keys; the longest segment that estimates take to need no split
    TUNE_GPU_HAND_OFF_NS = 120000, // from submitting a job to seeing it done
    TUNE_SOFTWARE_SLOWNESS = 1000, // a software device's costs, until they are measured
    TUNE_CPU_SHORT_KEY_PS = 4000,  // a key of a segment that the network sorts whole
    TUNE_CPU_LONG_KEY_PS = 11000,
    TUNE_CPU_HAND_OFF_NS = 200000,
    TUNE_COLLATE_KEY_NS = 100,    // making a string's sort key,
    TUNE_COLLATE_BYTE_NS = 22,    // and each byte of the string
    TUNE_CALLER_CORES = 2,        // that one caller's transfers keep busy
    TUNE_TABLE_KEY_PS = 20000,    // a number in a table; each further part of a string, twice
    TUNE_INLINE_NS = 400000,      // work up to this is done on the thread that received it
    TUNE_INLINE_TEXT = 32 * 1024, // and so is parsing this much text
    TUNE_INLINE_BYTES = 1 << 20,  // or one pass over this many bytes
};

#endif
