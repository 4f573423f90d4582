// One connection to the share socket: its line, its descriptor, and then its region.
#ifndef DAEMON_LENDER_H
#define DAEMON_LENDER_H

#include "daemon/server.h"

enum { LENDER_LONGEST_LINE = 4096 };

struct lender {
    int socket;
    int64_t deadline;      // for its line
    struct region *region; // once that is accepted

    int memfd; // -1 until one comes
    bool too_many;
    size_t length;
    char *line;
};

// Takes the socket, which does not block.
bool lender_open(struct lender *lender, int socket, int64_t deadline);
void lender_close(struct lender *lender, struct regions *regions);

// Reads what has come, and answers once the line is whole. False if the connection is to be closed.
bool lender_listen(struct lender *lender, struct server *server);

// Returns false.
bool lender_refuse(const struct lender *lender, enum error_code code, const char *detail);

#endif
