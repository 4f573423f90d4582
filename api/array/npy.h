// The header of a .npy file: numpy.lib.format, versions 1 to 3.
#ifndef API_ARRAY_NPY_H
#define API_ARRAY_NPY_H

#include "core/base/error.h"
#include "core/data/keys.h"

enum {
    NPY_MAX_AXES = 64, // as in numpy
    NPY_MAX_WRITTEN = 2048,
};

struct npy_header {
    size_t size; // in the file
    struct text descr;
    bool fortran_order;
    size_t axes;
    size_t shape[NPY_MAX_AXES];
};

// The part of a file that its header must lie in.
struct text npy_head(struct text file);

bool npy_read_header(struct text file, struct npy_header *header, struct error *error);
bool npy_is_header(struct text file);

// Writes a C-order header, whose `descr` is short, and returns its size.
size_t npy_write_header(const struct npy_header *header, char to[NPY_MAX_WRITTEN]);

#endif
