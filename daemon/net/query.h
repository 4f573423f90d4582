// A request's query string. libmicrohttpd would keep a record of each option in the connection's
// memory, run out of it at about 760, and then never answer. So it is shown an empty query, and the
// real one is read where it lies.
#ifndef DAEMON_NET_QUERY_H
#define DAEMON_NET_QUERY_H

#include "core/data/keys.h"

struct hidden_query {
    char *text; // NULL if there is none
    char first; // of its bytes, which is zero while it is hidden
};

// Before libmicrohttpd parses the request's target, which lies in the connection's read buffer.
struct hidden_query query_hide(char *target);
char *query_reveal(const struct hidden_query *query);

// Takes the next option off `rest`, and decodes it in place. False if there is none.
bool query_next(char **rest, struct text *name, struct text *value);

#endif
