// Preloaded into a script that starts Java. A JVM announces JAVA_TOOL_OPTIONS, where the script may expect a version.
// This takes our options out of that line, and leaves the line out if it has no others.

#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

// Declared here, as <stdio.h> may have inline forms of them.
int fprintf(void *file, const char *format, ...);

static int is_announcement(void *file, const char *format, va_list given) {
    if (strcmp(format, "Picked up %s: %s\n")) return 0;
    va_list values;
    va_copy(values, given);
    const char *name = va_arg(values, const char *), *options = va_arg(values, const char *);
    va_end(values);
    const char *ours = getenv("FERMISCOPE_JAVA_OPTIONS"), *start = ours ? strstr(options, ours) : NULL;
    if (!start) return 0;
    const char *after = start + strlen(ours);
    int before = start > options ? start - options - 1 : 0;
    if (before || *after) fprintf(file, "Picked up %s: %.*s%s\n", name, before, options, after);
    return 1;
}

int vfprintf(void *file, const char *format, va_list values) {
    static __typeof__(vfprintf) *next;
    if (!next) next = dlsym(RTLD_NEXT, "vfprintf");
    return is_announcement(file, format, values) ? 0 : next(file, format, values);
}

int __vfprintf_chk(void *file, int level, const char *format, va_list values) {
    static __typeof__(__vfprintf_chk) *next;
    if (!next) next = dlsym(RTLD_NEXT, "__vfprintf_chk");
    return is_announcement(file, format, values) ? 0 : next(file, level, format, values);
}
