// Device memory that lasts from piece to piece, and pieces that are planned over it on the job's
// own thread, which then waits for each. A failure sets no error, unless the account refused.
#ifndef CORE_VULKAN_TABLE_WORKSPACE_H
#define CORE_VULKAN_TABLE_WORKSPACE_H

#include "core/vulkan/batch/piece.h"

// Takes the attempt, and its piece, to their end.
typedef void attempt_performer(void *context, struct attempt *attempt);

// It starts zeroed but for its first six members.
struct workspace {
    struct heap *heap;
    size_t losses; // of the heap, when the work began
    attempt_performer *perform;
    void *context;
    struct account *account;
    const struct cancel_token *token;

    struct buffer *kept;
    struct buffer *source; // exposed, and holding the columns; or NULL
    struct piece *piece;   // that is being planned
    int64_t waited;        // in the device's queue
};

// Imports the exposed memory that `data` lies in, if that is worth it. NULL if it is private.
struct buffer *workspace_import(struct workspace *workspace, const void *data, size_t size);

// Begins a piece with room for this many copies. Locations and kernels may be used only from a
// begin that succeeds to its perform.
bool workspace_begin(struct workspace *workspace, size_t copies);
bool workspace_perform(struct workspace *workspace);

// Scratch for this piece alone; and until the workspace is closed.
struct location workspace_borrow(struct workspace *workspace, size_t size);
struct location workspace_keep(struct workspace *workspace, size_t size);

// Steps are added in order of phase. The host's side of a copy lasts until the piece is performed.
void workspace_upload(struct workspace *workspace, struct location to, const void *from,
                      size_t size);
void workspace_download(struct workspace *workspace, void *to, struct location from, size_t size);
void workspace_dispatch(struct workspace *workspace, unsigned phase, const struct kernel *kernel,
                        size_t groups, const struct gpu_table_work *work);

enum { WORKSPACE_SLICE_BYTES = 1 << 26 };

// For work that writes so many bytes, and whole would hold up a slow device until it seemed hung.
// It takes a step more for every WORKSPACE_SLICE_BYTES.
void workspace_dispatch_in_slices(struct workspace *workspace, unsigned phase,
                                  const struct kernel *kernel, size_t groups,
                                  struct gpu_table_work work, size_t bytes);
// For the piece's one dispatch in PHASE_READ. They last until the piece is performed.
void workspace_list_fields(struct workspace *workspace, struct gpu_field *fields, size_t count);

void workspace_close(struct workspace *workspace);

#endif
