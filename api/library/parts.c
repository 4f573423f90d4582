#include "api/library/parts.h"

#include "api/library/sized.h"

#include <stdlib.h>

// What is known of a stream that was read, and then the private data of the one that replaces it.
struct relay {
    struct ArrowSchema schema;
    struct ArrowArrayStream source; // which goes on giving the schema
    struct argsortd_chunked rows;
    size_t next;
};

void parts_release_chunks(struct argsortd_chunked *part)
{
    for (size_t i = 0; i < part->chunk_count; i++)
        if (part->chunks[i].release)
            part->chunks[i].release(&part->chunks[i]);
    free(part->chunks);
}

static bool refuse_stream(struct ArrowArrayStream *stream, size_t number, struct error *error)
{
    const char *cause = stream->release ? stream->get_last_error(stream) : "it is released";
    return error_invalid(error, "the stream of part %zu cannot be read: %s", number,
                         cause ? cause : "it gives no cause");
}

static bool read_stream(struct given_parts *parts, size_t number, struct error *error)
{
    struct argsortd_chunked *part = &parts->all[number];
    struct ArrowArrayStream *stream = part->stream;
    struct relay *relay = parts->relays[number] = calloc(1, sizeof *relay);
    if (!relay)
        return error_out_of_memory(error);
    part->schema = &relay->schema;
    part->chunks = NULL;
    part->chunk_count = 0;
    struct ArrowSchema schema; // of which a failure may leave anything
    if (!stream->release || stream->get_schema(stream, &schema) != 0)
        return refuse_stream(stream, number, error);
    relay->schema = schema;
    for (size_t room = 0;; part->chunk_count++) {
        if (part->chunk_count == room) {
            void *more = reallocarray(part->chunks, room = 2 * room + 2, sizeof *part->chunks);
            if (!more)
                return error_out_of_memory(error);
            part->chunks = more;
        }
        if (stream->get_next(stream, &part->chunks[part->chunk_count]) != 0)
            return refuse_stream(stream, number, error);
        if (!part->chunks[part->chunk_count].release)
            return true;
    }
}

bool parts_read(struct given_parts *parts, const struct argsortd_chunked *given, size_t count,
                struct error *error)
{
    *parts = (struct given_parts){0};
    if (!given || !count)
        return error_invalid(error, "a table must have at least one part");
    if (!(parts->all = calloc(count, sizeof *parts->all + sizeof(void *))))
        return error_out_of_memory(error);
    parts->relays = (struct relay **)(parts->all + count);
    parts->count = count;
    for (size_t i = 0; i < count; i++) {
        struct argsortd_chunked *part = &parts->all[i];
        if (!sized_read(part, sizeof *part, (const char *)given + i * given->size,
                        "argsortd_chunked", error))
            return false;
        if (part->shares_strings && !part->stream)
            return error_invalid(error, "part %zu is no stream, so it cannot share its strings", i);
        if (part->stream && !read_stream(parts, i, error))
            return false;
    }
    return true;
}

static void close_source(struct relay *relay, struct argsortd_chunked *part)
{
    parts_release_chunks(part);
    if (relay->schema.release)
        relay->schema.release(&relay->schema);
}

void parts_close(struct given_parts *parts)
{
    for (size_t i = 0; i < parts->count; i++) {
        if (parts->relays[i])
            close_source(parts->relays[i], &parts->all[i]);
        free(parts->relays[i]);
    }
    free(parts->all);
}

static int relay_schema(struct ArrowArrayStream *stream, struct ArrowSchema *schema)
{
    struct relay *relay = stream->private_data;
    return relay->source.get_schema(&relay->source, schema);
}

static int relay_next(struct ArrowArrayStream *stream, struct ArrowArray *chunk)
{
    struct relay *relay = stream->private_data;
    *chunk = (struct ArrowArray){0};
    if (relay->next < relay->rows.chunk_count) {
        *chunk = relay->rows.chunks[relay->next];
        relay->rows.chunks[relay->next++].release = NULL;
    }
    return 0;
}

static const char *relay_error(struct ArrowArrayStream *stream)
{
    struct relay *relay = stream->private_data;
    return relay->source.get_last_error(&relay->source);
}

static void release_relay(struct ArrowArrayStream *stream)
{
    struct relay *relay = stream->private_data;
    relay->source.release(&relay->source);
    parts_release_chunks(&relay->rows);
    free(relay);
    stream->release = NULL;
}

void parts_replace_streams(struct given_parts *parts, struct argsortd_chunked *taken)
{
    for (size_t i = 0; i < parts->count; i++) {
        struct relay *relay = parts->relays[i];
        struct ArrowArrayStream *stream = parts->all[i].stream;
        if (!relay)
            continue;
        close_source(relay, &parts->all[i]);
        parts->relays[i] = NULL;
        relay->source = *stream;
        relay->rows = taken[i];
        *stream =
            (struct ArrowArrayStream){relay_schema, relay_next, relay_error, release_relay, relay};
        taken[i] =
            (struct argsortd_chunked){sizeof *taken, .name = taken[i].name, .stream = stream};
    }
}
