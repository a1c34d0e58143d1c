// What the libraries that are loaded into a user's program share. None of it allocates or takes a lock.

#include <dlfcn.h>
#include <limits.h>
#include <stdint.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

static const char *own_library = "";

__attribute__((constructor(101))) static void find_own_library(void) {
    Dl_info found;
    if (dladdr(&own_library, &found)) own_library = found.dli_fname;
}

// Leaves a process's first fault for `hooks.rs`, which puts it into the result. The program's output is not ours to
// write to. The note is a link, as that needs no file descriptor.
static inline void note_fault(const char *what) {
    char name[PATH_MAX];
    snprintf(name, sizeof name, "%s.fault-%d", own_library, getpid());
    if (symlink(what, name)) return;
}

// In nanoseconds.
static inline uint64_t now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * UINT64_C(1000000000) + time.tv_nsec;
}
