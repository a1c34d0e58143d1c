// Works for MS milliseconds and prints ANSWER; both are set when compiling. With LIBRARY, that holds the work.
// With PRINTS_COST, it prints that time on stderr and does not spend it.
// With an argument, works for that many times MS, or for OTHER_MS if it is "other".
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "spin.h"

#ifndef ANSWER
#define ANSWER 42
#endif
#ifndef OTHER_MS
#define OTHER_MS MS
#endif

#ifdef PRINTS_COST
#define SPEND(ms) fprintf(stderr, "cost %d\n", ms)
#else
#define SPEND(ms) SPIN(ms)
#endif

void work(const char *argument);

#if !defined LIBRARY || defined IS_LIBRARY
void work(const char *argument) { SPEND(!argument ? MS : !strcmp(argument, "other") ? OTHER_MS : MS * atoi(argument)); }
#endif

#ifndef IS_LIBRARY
int main(int argc, char **argv) {
    work(argv[1]);
    FILE *file = fopen("out.txt", "w");
    fprintf(file, "%d\n", ANSWER);
    printf("answer %d\n", ANSWER);
    if (getenv("PRINT_TIME")) printf("%ld us\n", cpu_us());
}
#endif
