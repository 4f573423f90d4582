#include "api/array/npy.h"

#include "api/text/text.h"
#include "core/base/numbers.h"

#include <ctype.h>
#include <stdio.h>

#define MAGIC "\x93NUMPY"

enum {
    MAGIC_SIZE = sizeof MAGIC - 1,
    VERSION_END = MAGIC_SIZE + 2,
    ALIGNMENT = 64,
    LONGEST = UINT16_MAX, // only a structured dtype needs more
    ALL_FIELDS = 7,
};

// The header is a Python dict literal.
struct literal {
    const char *at, *end;
};

static bool accept(struct literal *literal, const char *token)
{
    struct text rest = text_trim((struct text){literal->at, (size_t)(literal->end - literal->at)});
    *literal = (struct literal){rest.bytes, rest.bytes + rest.length};
    bool found = text_starts_with(rest, token);
    literal->at += found ? strlen(token) : 0;
    return found;
}

static bool read_string(struct literal *literal, struct text *string)
{
    if (!accept(literal, "'") && !accept(literal, "\""))
        return false;
    const char *close = memchr(literal->at, literal->at[-1], (size_t)(literal->end - literal->at));
    if (!close)
        return false;
    *string = (struct text){literal->at, (size_t)(close - literal->at)};
    literal->at = close + 1;
    return true;
}

static bool read_shape(struct literal *literal, struct npy_header *header)
{
    header->axes = 0;
    if (!accept(literal, "("))
        return false;
    while (!accept(literal, ")")) {
        const char *first = literal->at;
        size_t extent = 0;
        for (; literal->at < literal->end && isdigit((uint8_t)*literal->at); literal->at++)
            extent = min_size(extent, SIZE_MAX / 16) * 10 + (size_t)(*literal->at - '0');
        if (literal->at == first || header->axes == NPY_MAX_AXES)
            return false;
        header->shape[header->axes++] = extent;
        accept(literal, "L"); // as Python 2 wrote
        if (!accept(literal, ","))
            return accept(literal, ")");
    }
    return true;
}

// Returns the field's bit, or 0.
static unsigned read_field(struct literal *literal, struct npy_header *header)
{
    struct text name;
    if (!read_string(literal, &name) || !accept(literal, ":"))
        return 0;
    if (text_equal(name, text_of("descr")))
        return read_string(literal, &header->descr) ? 1 : 0;
    if (text_equal(name, text_of("shape")))
        return read_shape(literal, header) ? 2 : 0;
    if (!text_equal(name, text_of("fortran_order")))
        return 0;
    header->fortran_order = accept(literal, "True");
    return header->fortran_order || accept(literal, "False") ? 4 : 0;
}

static bool read_fields(struct literal *literal, struct npy_header *header)
{
    unsigned seen = 0;
    if (!accept(literal, "{"))
        return false;
    while (seen != ALL_FIELDS) {
        unsigned field = read_field(literal, header);
        if (!field || seen & field)
            return false;
        seen |= field;
        if (!accept(literal, ",") && seen != ALL_FIELDS)
            return false;
    }
    return accept(literal, "}") && literal->at == literal->end;
}

struct text npy_head(struct text file)
{
    return (struct text){file.bytes,
                         min_size(file.length, VERSION_END + sizeof(uint32_t) + LONGEST)};
}

bool npy_read_header(struct text file, struct npy_header *header, struct error *error)
{
    if (text_starts_with(file, "PK\3\4"))
        return error_invalid(error, "the body is a .npz archive; send one array, from numpy.save");
    if (file.length < VERSION_END + sizeof(uint32_t) || !text_starts_with(file, MAGIC))
        return error_invalid(error, "the body does not begin as a .npy file does, with \\x93NUMPY");
    unsigned version = (uint8_t)file.bytes[MAGIC_SIZE];
    if (version < 1 || version > 3)
        return error_invalid(error, "the .npy version is %u, but must be 1, 2 or 3", version);

    size_t length = 0, width = version == 1 ? sizeof(uint16_t) : sizeof(uint32_t);
    memcpy(&length, file.bytes + VERSION_END, width);
    header->size = VERSION_END + width + length;
    if (header->size > file.length || length > LONGEST)
        return error_invalid(error, "the .npy header claims %zu bytes, but may have at most %zu",
                             header->size, min_size(file.length, VERSION_END + width + LONGEST));
    struct literal literal = {file.bytes + VERSION_END + width, file.bytes + header->size};
    if (read_fields(&literal, header))
        return true;
    if (accept(&literal, "["))
        return error_invalid(error, "the array has a structured dtype; send a table as Arrow");
    return error_invalid(error, "the .npy header is malformed at byte %td",
                         literal.at - file.bytes);
}

bool npy_is_header(struct text file)
{
    struct npy_header header;
    struct error error;
    return text_starts_with(file, MAGIC) && npy_read_header(file, &header, &error);
}

size_t npy_write_header(const struct npy_header *header, char to[NPY_MAX_WRITTEN])
{
    size_t start = VERSION_END + sizeof(uint16_t), used = start;
    used += (size_t)snprintf(to + used, NPY_MAX_WRITTEN - used,
                             "{'descr': '%.*s', 'fortran_order': False, 'shape': (",
                             (int)header->descr.length, header->descr.bytes);
    for (size_t axis = 0; axis < header->axes; axis++)
        used += (size_t)snprintf(to + used, NPY_MAX_WRITTEN - used, "%zu,", header->shape[axis]);
    used += (size_t)snprintf(to + used, NPY_MAX_WRITTEN - used, "), }");

    size_t size = round_up(used + 1, ALIGNMENT);
    memset(to + used, ' ', size - used);
    to[size - 1] = '\n';
    memcpy(to, MAGIC "\1", VERSION_END);
    memcpy(to + VERSION_END, &(uint16_t){(uint16_t)(size - start)}, sizeof(uint16_t));
    return size;
}
