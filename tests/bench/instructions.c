// One sort of random keys by the CPU engine, on one thread, for instructions.py to count.
// instructions SET DTYPE sort|argsort ROWS LENGTH
#include "core/base/numbers.h"
#include "core/context.h"
#include "core/memory/account.h"

#include <stdio.h>
#include <stdlib.h>

// What runs between two calls of this is counted.
__attribute__((noinline)) static void mark(void)
{
    __asm__ volatile("");
}

static void do_nothing(struct attempt *attempt)
{
    (void)attempt;
}

static size_t position_of(const char *name, const char *const *names)
{
    size_t position = 0;
    while (strcmp(names[position], name) != 0)
        position++;
    return position;
}

// Keys come on standard input, and results go to standard output.
int main(int count, char **arguments)
{
    struct error error;
    struct context context;
    if (count != 6 || !context_open(&context, 1, GIB, &error))
        return EXIT_FAILURE;
    context.cpu.instructions = (enum instructions)position_of(arguments[1], instruction_names);
    enum dtype dtype = 0;
    while (strcmp(dtypes[dtype].name, arguments[2]) != 0)
        dtype++;
    struct account account = {context.pool, .error = &error};
    struct segments rows = {strtoul(arguments[4], NULL, 10), strtoul(arguments[5], NULL, 10), NULL};
    struct sort sort = {&account, key_code_of(dtype, (struct order){0}), .segments = rows,
                        .kept = rows, .wants_keys = strcmp(arguments[3], "sort") == 0};
    void *keys = account_alloc(&account, sort_input_bytes(&sort));
    sort.keys = keys;
    sort.results = account_alloc(&account, sort_output_bytes(&sort));
    if (!keys || !sort.results || !fread(keys, sort_input_bytes(&sort), 1, stdin))
        return EXIT_FAILURE;

    struct attempt attempt = {&sort, .done = do_nothing};
    mark();
    context.cpu.engine.methods->start(&context.cpu.engine, &attempt);
    mark();
    return !fwrite(sort.results, sort_output_bytes(&sort), 1, stdout);
}
