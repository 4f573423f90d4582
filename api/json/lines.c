// The reply is cut into sections, which are first measured and then written, in parallel.
#include "api/json/lines.h"

#include "api/codec/codec.h"
#include "core/base/numbers.h"
#include "core/base/tuning.h"

enum { SECTION_LINES = TUNE_CPU_GRAIN / 8 };

struct writing {
    const struct document *document;
    size_t *starts; // of the sections in the text; at first, their sizes
    char *text;
};

static bool is_blank(char character)
{
    return character == ' ' || character == '\t';
}

// The value with the blanks around it, and without the line's ending.
static struct text line_at(const struct document *document, size_t place)
{
    const uint32_t *order = document->exchange->job.answer.values;
    const char *body = document->scanner.body.bytes;
    struct span span = document_array(document, 0)[order[place]];
    while (span.begin && is_blank(body[span.begin - 1]))
        span.begin--;
    while (is_blank(body[span.end]))
        span.end++;
    return span_text(body, span);
}

static void measure_section(void *context, struct grain grain)
{
    const struct writing *writing = context;
    size_t size = 0;
    for (size_t place = grain.begin; place < grain.end; place++)
        size += line_at(writing->document, place).length + 1;
    writing->starts[grain.index] = size;
}

static void write_section(void *context, struct grain grain)
{
    const struct writing *writing = context;
    char *to = writing->text + writing->starts[grain.index];
    for (size_t place = grain.begin; place < grain.end; place++) {
        struct text line = line_at(writing->document, place);
        to = mempcpy(to, line.bytes, line.length);
        *to++ = '\n';
    }
}

bool lines_write(const struct document *document)
{
    struct exchange *exchange = document->exchange;
    struct job *job = &exchange->job;
    size_t count = segments_total(&job->answer.segments),
           sections = divide_up(count, SECTION_LINES);
    struct writing writing = {document,
                              .starts = account_alloc(&job->account, sections * sizeof(size_t))};
    if (!writing.starts)
        return false;

    parallel_for(codec_threads(exchange), count, SECTION_LINES, measure_section, &writing);
    size_t size = 0;
    for (size_t section = 0; section < sections; section++) {
        size_t start = size;
        size += writing.starts[section];
        writing.starts[section] = start;
    }
    if (!(writing.text = account_alloc(&job->account, size)))
        return false;
    parallel_for(codec_threads(exchange), count, SECTION_LINES, write_section, &writing);
    codec_reply(exchange, writing.text, size);
    return true;
}
