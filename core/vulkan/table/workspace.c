#include "core/vulkan/table/workspace.h"

#include "core/base/clock.h"
#include "core/vulkan/batch/cost.h"

struct buffer *workspace_import(struct workspace *workspace, const void *data, size_t size)
{
    struct buffer *exposed = account_find_exposed(workspace->account, data);
    heap_import(workspace->heap, exposed, size);
    return exposed;
}

bool workspace_begin(struct workspace *workspace, size_t copies)
{
    if (!heap_pin(workspace->heap, workspace->losses))
        return false;
    if (!(workspace->piece = piece_create(copies))) {
        heap_unpin(workspace->heap);
        return false;
    }
    workspace->piece->exposed[0] = buffer_hold(workspace->source);
    return true;
}

bool workspace_perform(struct workspace *workspace)
{
    struct piece *piece = workspace->piece;
    struct attempt attempt = {.token = workspace->token, .piece = piece};
    heap_unpin(workspace->heap);
    if (piece->starved) {
        piece_free(piece);
        return false;
    }
    piece->attempt = &attempt;
    piece->last = piece->follows_uploads = true;
    piece->losses = workspace->losses;
    piece->kept = workspace->kept;
    for (struct buffer *buffer = piece->kept; buffer; buffer = buffer->next)
        buffer_hold(buffer);
    int64_t submitted = clock_now();
    workspace->perform(workspace->context, &attempt);
    workspace->waited += attempt.started ? attempt.started - submitted : 0;
    return attempt.outcome == OUTCOME_DONE;
}

struct location workspace_borrow(struct workspace *workspace, size_t size)
{
    return piece_take_scratch(workspace->piece, workspace->heap, size);
}

struct location workspace_keep(struct workspace *workspace, size_t size)
{
    struct piece *piece = workspace->piece;
    struct location location = workspace_borrow(workspace, size);
    if (location.memory) {
        struct buffer *buffer = piece->scratch;
        piece->scratch = buffer->next;
        buffer->next = workspace->kept;
        workspace->kept = buffer;
    }
    return location;
}

void workspace_upload(struct workspace *workspace, struct location to, const void *from,
                      size_t size)
{
    struct buffer *source = workspace->source;
    struct copy_step copy = {(char *)from, .device = to, .size = size};
    if (source && buffer_contains(source, from))
        copy.outer = buffer_locate(source, from);
    piece_add_copy(workspace->piece, PHASE_UPLOAD, copy);
}

// A piece can hold the exposed memory of one download. Any other is staged.
void workspace_download(struct workspace *workspace, void *to, struct location from, size_t size)
{
    struct buffer **held = &workspace->piece->exposed[1];
    struct copy_step copy = {to, .device = from, .size = size};
    if (!*held && (*held = buffer_hold(account_find_exposed(workspace->account, to))))
        copy.outer = buffer_locate(*held, to);
    piece_add_copy(workspace->piece, PHASE_DOWNLOAD, copy);
}

static int64_t cost_of_rows(unsigned phase, const struct gpu_table_work *work)
{
    return cost_of(work->count, phase >= PHASE_WALK ? TUNE_GPU_WALK_PS : TUNE_GPU_GATHER_PS);
}

static void add_dispatch(struct piece *piece, unsigned phase, const struct kernel *kernel,
                         size_t groups, const struct gpu_table_work *work, int64_t cost)
{
    struct list *list = phase == PHASE_READ ? piece->lists : NULL;
    piece->steps[piece->step_count++] = (struct step){
        phase, cost, .dispatch = {kernel, (uint32_t)groups, list, .table_work = *work}};
}

void workspace_dispatch(struct workspace *workspace, unsigned phase, const struct kernel *kernel,
                        size_t groups, const struct gpu_table_work *work)
{
    add_dispatch(workspace->piece, phase, kernel, groups, work, cost_of_rows(phase, work));
}

void workspace_dispatch_in_slices(struct workspace *workspace, unsigned phase,
                                  const struct kernel *kernel, size_t groups,
                                  struct gpu_table_work work, size_t bytes)
{
    size_t slices = bytes / WORKSPACE_SLICE_BYTES + 1;
    size_t cost =
        max_size((size_t)cost_of_rows(phase, &work), (size_t)cost_of(bytes, TUNE_GPU_MOVE_BYTE_PS));
    for (size_t each = divide_up(groups, slices), first = 0; first < groups; first += each) {
        work.skipped = (uint32_t)first;
        add_dispatch(workspace->piece, phase, kernel, min_size(each, groups - first), &work,
                     (int64_t)(cost / slices));
    }
}

void workspace_list_fields(struct workspace *workspace, struct gpu_field *fields, size_t count)
{
    workspace->piece->lists[0] =
        (struct list){fields, (uint32_t)count, .entry_size = sizeof *fields};
}

void workspace_close(struct workspace *workspace)
{
    buffers_release(workspace->kept);
}
