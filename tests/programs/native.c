// One library for Python's ctypes, for Node as an addon, and for Java through JNI.
#include <time.h>

static volatile unsigned long total = 1;

void spin_natively(void) {
    for (clock_t end = clock() + CLOCKS_PER_SEC / 3; clock() < end;)
        for (unsigned long number = 1; number < 100000; number++) total = total * 31 % number + total / number; // native
}

void Java_shop_App_spin(void) {
    spin_natively();
    total++;
}

static void *from_node(void) {
    spin_natively();
    return 0;
}

__attribute__((weak)) int napi_create_function(void *, const char *, unsigned long, void *, void *, void **);

void *napi_register_module_v1(void *node) {
    void *function;
    napi_create_function(node, "spin", 4, from_node, 0, &function);
    return function;
}
