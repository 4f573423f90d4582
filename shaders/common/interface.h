// What the host and the shaders agree on. This file is both C and GLSL.
#ifndef SHADERS_INTERFACE_H
#define SHADERS_INTERFACE_H

// Specialization constants.
#define GPU_CONSTANT_THREADS 0 // invocations in a workgroup
#define GPU_CONSTANT_LANES 1   // invocations in a subgroup
#define GPU_CONSTANT_ITEMS 2   // keys that an invocation holds
#define GPU_CONSTANT_SEGMENT 3     // the network's padded segment length
#define GPU_CONSTANT_WATCHES 4 // whether a pass looks out for segments in order
#define GPU_CONSTANT_INDEXED 5 // whether a split's keys move with their origins

#define GPU_RADIX 256U       // values of a digit
#define GPU_SCAN_FAN 64U    // histograms that one workgroup of the scan reduces to one
#define GPU_OVERSAMPLING 64U // keys that are sampled for each bucket, if a tile holds them
#define GPU_FEW 32U          // keys that are quicker to compare with each other than to spread again
#define GPU_DIGITS 512U      // that a split has for the buckets of one parent, and for padding
#define GPU_GUIDE_WORDS 2048U     // of a guide, which leads a key to its digit
#define GPU_LEFT_BUCKETS 32U      // the most that a workgroup of ties.comp or remainder.comp looks after

// The tile of ties.comp, and the slots and the entries of its list that it has for each invocation.
#define GPU_LONGEST_TIED 4095U
#define GPU_OWN_SLOTS 8U
#define GPU_OWN_ENTRIES 6U

// What a split keeps in scratch, in bytes. split.glsl has the layouts.
#define GPU_BUCKET_SIZE 16U
#define GPU_DIVISION_SIZE (4U * GPU_GUIDE_WORDS + 128U)

// The sets of cursors that a parent has, so that its spans' atomics do not queue.
#define GPU_CURSOR_SETS(spans) ((spans) < 1024U ? (spans) / 128U + 1U : 8U)

// Each subgroup that gets to its end adds one to a counter of its batch's tally. The counters are
// many and far apart, so that the additions do not queue.
#define GPU_TALLY_COUNTERS 64U
#define GPU_TALLY_STRIDE 32U // bytes

#define GPU_WORK_STRIDE 192U // bytes, in a dispatch's table

// Segments of one job that a kernel treats alike. A dispatch covers a table of these, from any jobs.
struct gpu_work {
    uint32_t first_group; // the work's first workgroup in its dispatch
    uint32_t list;        // where in the table its gpu_segments are, in bytes; 0 if segments are equal

    uint64_t keys;    // with the bits that the caller sent; after a split, see records.glsl
    uint64_t origins; // once keys have moved, the index that each had in its segment; else 0
    uint64_t results;
    uint64_t moved_keys, moved_origins; // where a selection, a split or a pass puts those two
    uint64_t buckets;                   // what is worked on in place of segments, or 0

    uint64_t children;  // the buckets that a split makes
    uint64_t divisions; // one for each segment or bucket that it divides; or see disorder.glsl
    uint64_t digits; // see pass.glsl
    uint64_t flags; // at the last split, two words for each of its buckets: see finish.glsl
    uint64_t counts; // of a pass's digits or of values; for a split, its cursors
    uint64_t census; // if census.glsl applies; else 0

    uint64_t sign; // these four are a struct key_code
    uint64_t ceiling;
    uint64_t flip;
    uint64_t nan;

    uint32_t segments;  // or entries of the list, or buckets
    uint32_t size;  // keys in each segment, if they are equal
    uint32_t limit; // results to keep of each segment
    uint32_t key_size;   // in bytes
    uint32_t wants_keys; // results are keys rather than indices
    uint32_t tile_count; // or spans: the workgroups of each equal segment, or of each parent

    uint32_t level; // of a split or a pass
    uint32_t tile_size, child_size; // in keys; the second is an aim
    uint32_t seed;
    uint32_t key_count, result_count; // which bound all that is read from scratch
    uint32_t skipped;                 // workgroups, by a step that is one slice of many
    uint32_t spare;
};

// One ragged segment, or for a pass one of its tiles. Each member counts from the work's first.
struct gpu_segment {
    uint32_t start;
    uint32_t size;
    uint32_t result;
    uint32_t before; // keys: of the long segments before a long segment, or of its segment before a tile
};

// Push constants.
struct gpu_dispatch {
    uint64_t table;
    uint64_t works; // this dispatch's part of the table
    uint64_t tally;
    uint32_t work_count;
    uint32_t group_count;
};

// std430 lays these out as C does only while there is no padding.
#ifdef __STDC__
_Static_assert(sizeof(struct gpu_work) == 16 * 8 + 16 * 4, "gpu_work is padded");
_Static_assert(sizeof(struct gpu_segment) == 16, "shaders read a gpu_row as a uvec4");
_Static_assert(sizeof(struct gpu_dispatch) == 3 * 8 + 2 * 4, "gpu_dispatch is padded");
_Static_assert(sizeof(struct gpu_dispatch) <= 128, "Vulkan promises 128 bytes of push constants");
#endif

#endif
