// Listening sockets, by HOST:PORT or unix:PATH.
#ifndef DAEMON_NET_ADDRESS_H
#define DAEMON_NET_ADDRESS_H

#include "core/base/error.h"

struct address {
    int socket;     // -1 if it is not open
    char name[128]; // as bound: the path, or HOST:PORT with any port 0 resolved
    bool is_unix;   // and has a file
    bool is_local;  // no other machine can reach it
};

bool address_listen(struct address *address, const char *text, struct error *error);
// A Unix socket with no file, written @NAME, which reaches as far as loopback does.
bool address_listen_abstract(struct address *address, const char *name, struct error *error);
void address_close(struct address *address);

#endif
