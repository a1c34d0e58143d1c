// Spends 60%, 30% and 10% of MS milliseconds in three functions. Usage: split MS [crash|error]
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "spin.h"

KEPT void sixty(int ms) { SPIN(ms * 6 / 10); }
KEPT void thirty(int ms) { SPIN(ms * 3 / 10); }
KEPT void ten(int ms) { SPIN(ms / 10); }

KEPT void ninety(int ms) {
    sixty(ms);
    thirty(ms);
    NO_TAIL_CALL;
}

int main(int argc, char **argv) {
    if (argc < 2) return puts("usage: split MS"), 0;
    const char *fault = argc > 2 ? argv[2] : "";
    for (int round = 0; round < 10; round++) {
        if (round == 3 && !strcmp(fault, "error")) return fputs("error: bad record\n", stderr), 0;
        ninety(atoi(argv[1]) / 10);
        ten(atoi(argv[1]) / 10);
    }
    if (!strcmp(fault, "crash")) abort();
    puts("all done");
}
