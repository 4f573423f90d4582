// One connection to the share socket: its line, its descriptor, and then its region.
#ifndef DAEMON_SHM_CLIENT_H
#define DAEMON_SHM_CLIENT_H

#include "daemon/shm/policy.h"

enum { SHARE_CLIENT_LONGEST_LINE = 4096 };

struct share_client {
    int socket;
    int64_t deadline;      // for its line
    struct region *region; // once that is accepted

    int memfd; // -1 until one comes
    bool too_many;
    size_t length;
    char *line;
};

// Takes the socket, which does not block.
bool share_client_open(struct share_client *client, int socket, int64_t deadline);
void share_client_close(struct share_client *client, struct regions *regions);

// Reads what has come, and answers once the line is whole. False if the connection is to be closed.
bool share_client_listen(struct share_client *client, struct share_policy *policy);

// Returns false.
bool share_client_refuse(const struct share_client *client, enum error_code code,
                         const char *detail);

#endif
