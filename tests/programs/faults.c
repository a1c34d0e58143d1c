// Memory faults with known sizes and lines. Usage: faults NAME
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

static void *volatile kept, *volatile inside;

static void overflow(void) {
    int *volatile numbers = malloc(40);  // ALLOCATED
    for (int i = 0; i < 3; i++) numbers[10] = i;  // WRITE
    free(numbers);  // FREED
    kept = (void *)(long)numbers[1];  // READ
    free(numbers);  // TWICE
}

static void misuse(void) {
    char *volatile text = malloc(16);  // ORIGIN
    if (text[3]) kept = 0;  // UNINITIALISED
    strcpy(text, "abcdef");
    strncpy(text + 1, text, 4);  // OVERLAP
    free(text);
}

static void *xmalloc(size_t size) { return calloc(1, size); }

static void leak(void) {
    void **volatile list;
    for (int i = 0; i < 5; i++) list = xmalloc(100);  // DEFINITE
    list[0] = malloc(2000);  // INDIRECT
    list = 0;
    inside = (char *)malloc(300) + 8;
    kept = malloc(4000);
}

static void wipe_stack(void) {
    volatile char stale[4096];
    for (int i = 0; i < 4096; i++) stale[i] = 0;
}

int main(int argc, char **argv) {
#define IS(name) !strcmp(argv[1], name)
    if (IS("errors")) overflow(), misuse();
    if (IS("leak") || IS("fork") || IS("server")) leak(), wipe_stack();
    if (IS("fork") && fork()) wait(0);
    if (IS("clean")) free(malloc(10));
    if (IS("descriptor")) open("/dev/null", O_RDONLY);  // OPEN
    if (IS("crash")) overflow(), *(volatile int *)8 = 1;  // CRASH
    if (IS("exec")) overflow(), execl(argv[0], argv[0], "clean", NULL);
    if (IS("killed") && !fork()) execlp("sh", "sh", "-c", "kill -9 $PPID", NULL);
#ifdef __x86_64__
    if (IS("avx512")) __asm__ volatile(".byte 0x62, 0xf1, 0x7d, 0x48, 0xef, 0xc0");
#endif
    while (IS("server") || IS("killed") || IS("forever")) usleep(10000);
    return IS("fail") ? 2 : 0;
}
