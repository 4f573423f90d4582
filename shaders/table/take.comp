// Takes a column's rows at given positions, a row to an invocation, into Arrow buffers. Strings need
// two passes, as each must know the bytes of all before it. What it cannot do, it flags for the CPU.
#version 460
#extension GL_GOOGLE_include_directive : require
#include "column.glsl"

// The fields of a gpu_table_work that it borrows.
#define COLUMN work.words
#define DATA work.sorted
#define DATA_SIZE work.limit
#define FAULT U32_AT(work.notes, 0)
#define FAN_BYTES(index) U32_AT(work.notes, 1 + (index))
#define GROUP_BYTES(index) U32_AT(work.summaries, index)

gpu_chunk chunk;
uint at;

void locate(uint row)
{
    uint position = U32_AT(work.positions, row);
    chunk = find_chunk(position);
    at = chunk.skip + position - chunk.start;
}

bool is_valid()
{
    return chunk.validity == 0 || bit_at(chunk.validity, at) != 0;
}

// Loads are aligned, and each holds one of the four bytes, so none leaves its allocation.
uint load_unaligned(uint64_t address)
{
    uint skew = uint(address) % 4, low = U32_AT(address - skew, 0);
    return skew == 0 ? low : low >> 8 * skew | U32_AT(address - skew, 1) << 32 - 8 * skew;
}

void copy(uint64_t to, uint64_t from, uint size)
{
    uint done = 0;
    for (; done < size && (uint(to) + done) % 4 != 0; done++)
        U8_AT(to, done) = U8_AT(from, done);
    for (; done + 4 <= size; done += 4)
        U32_AT(to + done, 0) = load_unaligned(from + done);
    for (; done < size; done++)
        U8_AT(to, done) = U8_AT(from, done);
}

void take_value(uint row)
{
    locate(row);
    uint64_t to = work.results + uint64_t(row) * column.width, from = chunk.values + uint64_t(at) * column.width;
    if (column.width == 8 && from % 8 == 0)
        U64_AT(to, 0) = U64_AT(from, 0);
    else
        copy(to, from, column.width);
    // A view that goes on pointing into its chunk's buffers, which follow those of earlier chunks.
    if (column.form == GPU_LAYOUT_VIEWS && U32_AT(from, 0) > VIEW_INLINE_BYTES)
        U32_AT(to, 2) = U32_AT(from, 2) + chunk.dictionary_start;
}

// Here an invocation has a byte's rows.
void take_bits(uint index)
{
    uint bits = 0;
    for (uint row = 8 * index; row < min(8 * index + 8, work.count); row++) {
        locate(row);
        bits |= (work.action == GPU_TAKE_BITS ? bit_at(chunk.values, at) : uint(is_valid())) << row % 8;
    }
    U8_AT(work.results, index) = uint8_t(bits);
}

// Empty for a null, or past the last row.
gpu_text string_of(uint row)
{
    gpu_text string = gpu_text(0, 0);
    locate(min(row, work.count - 1));
    if (row < work.count && is_valid() && (!find_string(chunk, at, string) || string.size > GPU_TAKE_LONGEST)) {
        atomicOr(FAULT, 1);
        string = gpu_text(0, 0);
    }
    return string;
}

void write_view(uint row, gpu_text string, uint start)
{
    uint64_t view = work.results + uint64_t(row) * 16;
    bool is_inline = string.size <= VIEW_INLINE_BYTES;
    U32_AT(view, 0) = uint(string.size);
    U32_AT(view, 1) = string.size != 0 ? load_unaligned(string.bytes) : 0;
    U32_AT(view, 2) = is_inline && string.size != 0 ? U32_AT(string.bytes, 1) : 0;
    U32_AT(view, 3) = !is_inline ? start : string.size != 0 ? U32_AT(string.bytes, 2) : 0;
}

void write_offset(uint index, uint offset)
{
    if (column.width == 8)
        U64_AT(work.results, index) = offset;
    else
        U32_AT(work.results, index) = offset;
}

// This invocation's share of the bytes of all the workgroups before its own.
uint share_of_earlier_bytes()
{
    uint sum = 0;
    for (uint fan = THREAD; fan < group / GPU_TAKE_FAN; fan += THREADS)
        sum += FAN_BYTES(fan);
    for (uint other = group / GPU_TAKE_FAN * GPU_TAKE_FAN + THREAD; other < group; other += THREADS)
        sum += GROUP_BYTES(other);
    return sum;
}

shared uint earlier_bytes;

void take_strings(uint row)
{
    gpu_text string = string_of(row);
    bool is_view = column.form == GPU_LAYOUT_VIEWS;
    uint size = is_view && string.size <= VIEW_INLINE_BYTES ? 0 : uint(string.size);
    uint share = work.action == GPU_TAKE_STRINGS ? share_of_earlier_bytes() : 0;
    barrier();
    share += workgroup_exclusive_add(share);
    if (THREAD == THREADS - 1)
        earlier_bytes = share;
    barrier();
    uint start = earlier_bytes + workgroup_exclusive_add(size);

    if (work.action == GPU_TAKE_LENGTHS) {
        if (THREAD == THREADS - 1) {
            GROUP_BYTES(group) = start + size;
            atomicAdd(FAN_BYTES(group / GPU_TAKE_FAN), start + size);
        }
    } else if (start > DATA_SIZE || size > DATA_SIZE - start || (row == work.count - 1 && start + size != DATA_SIZE)) {
        atomicOr(FAULT, 1);
    } else if (row < work.count) {
        copy(DATA + start, string.bytes, size);
        if (is_view)
            write_view(row, string, start);
        else
            write_offset(row + 1, start + size);
        if (!is_view && row == 0)
            write_offset(0, 0);
    }
}

void do_work()
{
    group += work.skipped;
    uint index = group * THREADS + THREAD;
    column = Column(COLUMN).value;
    if (work.action >= GPU_TAKE_LENGTHS)
        take_strings(index);
    else if (work.action == GPU_TAKE_VALUES && index < work.count)
        take_value(index);
    else if (work.action != GPU_TAKE_VALUES && index < divide_up(work.count, 8))
        take_bits(index);
}
