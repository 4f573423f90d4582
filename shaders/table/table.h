// What the host and the shaders that work on tables agree on. This file is both C and GLSL.
// core/data/column.h and core/engine/sorter.h explain the words.
#ifndef SHADERS_TABLE_H
#define SHADERS_TABLE_H

#define GPU_LAYOUT_NUMBERS 0U
#define GPU_LAYOUT_NULL 1U
#define GPU_LAYOUT_BITS 2U
#define GPU_LAYOUT_WIDE_INTEGERS 3U
#define GPU_LAYOUT_FIXED_BYTES 4U
#define GPU_LAYOUT_OFFSET_BYTES 5U
#define GPU_LAYOUT_VIEWS 6U

#define GPU_TIES_ORDINAL 0U
#define GPU_TIES_MIN 1U
#define GPU_TIES_MAX 2U
#define GPU_TIES_DENSE 3U
#define GPU_TIES_AVERAGE 4U

#define GPU_HAS_NULL 1U
#define GPU_ENDS_IN_ZERO 2U
#define GPU_HAS_FAULT 4U

#define GPU_PART_LENGTH 0x7fffffffU
#define GPU_NULL_ENTRY 0xffffffffU

// What mark.comp does.
#define GPU_MARK_SEGMENTS 0U  // starts the order, with each segment of the query as one tie
#define GPU_MARK_ROUND 1U // moves rows as their words sorted

// What walk.comp writes, in its last pass.
#define GPU_WALK_TIES 0U // the list of places that tie
#define GPU_WALK_INDICES 1U
#define GPU_WALK_RANKS 2U
#define GPU_WALK_HEADS 3U // their places, and in the results their positions
#define GPU_WALK_PASSES 3U

// What take.comp writes.
#define GPU_TAKE_VALUES 0U
#define GPU_TAKE_BITS 1U
#define GPU_TAKE_VALIDITY 2U
#define GPU_TAKE_LENGTHS 3U // the bytes of each workgroup's strings, and of each fan of workgroups
#define GPU_TAKE_STRINGS 4U
#define GPU_TAKE_FAN 512U
#define GPU_TAKE_LONGEST 4096U

struct gpu_text {
    uint64_t bytes;
    uint64_t size;
};

struct gpu_chunk {
    uint64_t values;
    uint64_t validity;
    uint64_t data; // gpu_texts
    uint32_t start, size;
    uint32_t skip;
    uint32_t data_count;
    uint32_t dictionary_start, dictionary_size;
};

struct gpu_column {
    uint64_t chunks;
    uint64_t ranks; // of its dictionary's entries, or 0

    uint64_t sign; // these four are a struct key_code
    uint64_t ceiling;
    uint64_t flip;
    uint64_t nan;

    uint32_t chunk_count;
    uint32_t chunk_size; // of the first
    uint32_t form;       // its layout
    uint32_t width;
    uint32_t descending;
    uint32_t is_signed;
};

struct gpu_field {
    uint64_t column;
    uint64_t low, mask, null_code;
    uint32_t part, shift, bias;
    uint32_t from, bits;
    uint32_t spare;
};

struct gpu_stats {
    uint64_t low, high, ones, zeros;
    uint32_t longest, flags;
};

// What a walk has passed, or passes in one subgroup's span.
struct gpu_summary {
    uint32_t chosen, chosen_heads;
    uint32_t tie_start, segment_start;
};

// A table's counterpart of a gpu_work. An address is 0 for an array that nothing has written yet.
struct gpu_table_work {
    uint32_t first_group;
    uint32_t list; // where in the dispatch's table its gpu_fields are, in bytes

    uint64_t order;         // 0: each place has its own position
    uint64_t heads;         // 0: every row ties
    uint64_t segment_heads; // 0: there is one segment
    uint64_t places;        // the list of those that tie; 0: all of them
    uint64_t tie_numbers;   // for each entry of that list, counting from 0

    uint64_t positions; // these three have an element for each entry of the list
    uint64_t words;
    uint64_t sorted; // the entries, in the order of their words

    uint64_t carries;   // the summaries of a walk's last pass
    uint64_t summaries; // of this one
    uint64_t notes;     // what the end of a tie, or the start of a segment, tells its other places
    uint64_t segment_offsets;
    uint64_t results;

    uint32_t count; // of places, or of entries
    uint32_t span;  // of those, for each subgroup of a walk
    uint32_t limit;
    uint32_t action, pass;
    uint32_t field_count;
    uint32_t word_size;
    uint32_t group_shift; // words that differ above this bit are of different groups; or 64
    uint32_t ties;
    uint32_t grouped;
    uint32_t segments, segment_size;
    uint32_t skipped; // the workgroups of a take's earlier slices
    uint32_t spare;
};

#ifdef __STDC__
_Static_assert(sizeof(struct gpu_text) == 16 && sizeof(struct gpu_chunk) == 3 * 8 + 6 * 4 &&
                   sizeof(struct gpu_column) == 6 * 8 + 6 * 4 &&
                   sizeof(struct gpu_field) == 4 * 8 + 6 * 4 &&
                   sizeof(struct gpu_stats) == 4 * 8 + 2 * 4 &&
                   sizeof(struct gpu_table_work) == 13 * 8 + 16 * 4,
               "std430 lays these out as C does only while there is no padding");
_Static_assert(sizeof(struct gpu_summary) == 16, "shaders read a gpu_summary as a uvec4");
#endif

#endif
