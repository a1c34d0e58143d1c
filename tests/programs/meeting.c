// Computes for MS milliseconds while it holds what its argument names. It fails if another copy holds that.
#define _GNU_SOURCE
#include <fcntl.h>
#include <netinet/in.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

#include "spin.h"

KEPT void edited(void) { SPIN(MS); }

KEPT void untouched(void) { SPIN(REST); }  // LEFT

int main(int argc, char **argv) {
    const char *mode = argv[1], *name = argv[argc - 1];
    struct sockaddr_in address = {AF_INET, htons(atoi(name)), {htonl(INADDR_LOOPBACK)}, {0}};
    cpu_set_t cores;
    if (!strcmp(mode, "port") && bind(socket(AF_INET, SOCK_STREAM, 0), &address, sizeof address)) return 9;
    if (!strcmp(mode, "file") && open(name, O_CREAT | O_EXCL | O_WRONLY, 0600) < 0) return 9;
    if (!strcmp(mode, "lock") && flock(open(name, O_RDONLY), LOCK_EX | LOCK_NB)) return 9;
    if (!strcmp(mode, "cores") && !sched_getaffinity(0, sizeof cores, &cores)) printf("%d\n", CPU_COUNT(&cores));
    if (!strcmp(mode, "nap")) usleep(40000);
    edited();
    untouched();
    if (!strcmp(mode, "file")) unlink(name);
    puts("done");
}
