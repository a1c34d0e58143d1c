// Preloaded: hides the files of /proc that gVisor lacks.
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <string.h>

int open64(const char *path, int flags, ...) {
    va_list rest;
    va_start(rest, flags);
    int mode = va_arg(rest, int);
    va_end(rest);
    if (strstr(path, "/syscall") || strstr(path, "/schedstat")) return errno = ENOENT, -1;
    return openat(AT_FDCWD, path, flags, mode);
}
