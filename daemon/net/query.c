#include "daemon/net/query.h"

#include <microhttpd.h>

struct hidden_query query_hide(char *target)
{
    char *mark = target ? strchr(target, '?') : NULL;
    if (!mark)
        return (struct hidden_query){0};
    struct hidden_query query = {mark + 1, mark[1]};
    mark[1] = '\0';
    return query;
}

char *query_reveal(const struct hidden_query *query)
{
    if (query->text)
        *query->text = query->first;
    return query->text;
}

static struct text decode(char *text)
{
    for (char *plus = text; (plus = strchr(plus, '+'));)
        *plus = ' ';
    return (struct text){text, MHD_http_unescape(text)};
}

bool query_next(char **rest, struct text *name, struct text *value)
{
    char *option = strsep(rest, "&");
    while (option && !*option) // as in ?a=1&&b=2
        option = strsep(rest, "&");
    if (!option)
        return false;
    *name = decode(strsep(&option, "="));
    *value = option ? decode(option) : text_of("");
    return true;
}
