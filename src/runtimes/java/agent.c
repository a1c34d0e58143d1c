// A JVMTI agent. Its options are INTERVAL,FOLDER.
//
// With an interval of 0 it logs the code that the JVM generates, for `binary/hotspot.rs`. With any other it samples
// allocations about that many bytes apart, and logs which of them live on, for `formats/heap_log.rs`.
// Whatever goes wrong, it notes the fault and lets the program run.

#define _GNU_SOURCE
#include <inttypes.h>
#include <math.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "../agent.h"
#include "jvmti.h"

#define HEX "%" PRIx64
// Later releases no longer make a method's id a pointer to its address.
enum { NEWEST_KNOWN_RELEASE = 25 };
enum { DEEPEST_STACK = 128, SAMPLES_AT_ONE_INTERVAL = 2000, WIDEST_INTERVAL = 1 << 20, MOST_SAMPLES = 1 << 22 };

static FILE *out;

static void flush_log(void) {
    if (fflush(out) || ferror(out)) note_fault("its log could not be written");
}

// A record is put together apart, as a call into the JVM may wait for a thread that waits for the log.
typedef struct { FILE *file; char *text; size_t length; } Draft;

static int begin(Draft *draft) {
    draft->file = open_memstream(&draft->text, &draft->length);
    if (!draft->file) note_fault("it ran out of memory");
    return draft->file != NULL;
}

static void finish(Draft *draft) {
    if (fclose(draft->file)) note_fault("it ran out of memory");
    else fwrite(draft->text, 1, draft->length, out);
    flush_log();
    free(draft->text);
}

static void print_class(FILE *file, Object class) {
    char *signature = NULL, *source = NULL;
    get_class_signature(class, &signature);
    get_source_file_name(class, &source);
    fprintf(file, "\t%s\t%s", signature ? signature : "", source ? source : "");
    deallocate(signature);
    deallocate(source);
}

static void print_name(FILE *file, Method method) {
    char *name = NULL;
    get_method_name(method, &name);
    fprintf(file, "\t%s\t", name ? name : "");
    deallocate(name);
}

// The code

// HotSpot describes its own structures for debuggers. These are 0 in a JVM that does not, or that is too new.
static uint64_t bytecode_field, bytecode_header;

static uint64_t exported(const char *name) {
    uint64_t *value = dlsym(RTLD_DEFAULT, name);
    return value ? *value : 0;
}

static uint64_t described(const char *table, const char *type, const char *field, const char *wanted) {
    char name[64];
#define OF_TABLE(suffix) (snprintf(name, sizeof name, "gHotSpotVM%s%s", table, suffix), exported(name))
    uint64_t stride = OF_TABLE("EntryArrayStride"), type_at = OF_TABLE("EntryTypeNameOffset");
    uint64_t field_at = OF_TABLE("EntryFieldNameOffset"), value_at = OF_TABLE(wanted);
    for (char *entry = (char *)OF_TABLE("s"); entry && stride && *(char **)(entry + type_at); entry += stride)
        if (!strcmp(*(char **)(entry + type_at), type) && (!field || !strcmp(*(char **)(entry + field_at), field)))
            return *(uint64_t *)(entry + value_at);
    return 0;
}

static void log_class(Env env, Env jni, Object thread, Object class) {
    (void)env, (void)jni, (void)thread;
    int32_t count;
    Method *methods;
    Object loader = NULL;
    Draft draft;
    if (get_class_methods(class, &count, &methods) || !begin(&draft)) return;
    get_class_loader(class, &loader);
    fputs("class", draft.file);
    print_class(draft.file, class);
    for (Method *method = methods; method < methods + count; method++) {
        uint64_t address = bytecode_field && bytecode_header && *method ? *(uint64_t *)*method : 0;
        uint64_t bytecode = address ? *(uint64_t *)(address + bytecode_field) + bytecode_header : 0;
        int64_t first = 0, last = -1;
        get_method_location(*method, &first, &last);
        fprintf(draft.file, "\nmethod\t" HEX "\t" HEX "\t" HEX "\t" HEX, (uint64_t)*method, address, bytecode, last + 1);
        print_name(draft.file, *method);
        int32_t lines = 0;
        LineEntry *table = NULL;
        // The JDK's own lines are never the user's.
        if (loader && !get_line_table(*method, &lines, &table))
            for (int index = 0; index < lines; index++)
                fprintf(draft.file, HEX ":%x ", table[index].bytecode, table[index].line);
        deallocate(table);
    }
    fputc('\n', draft.file);
    deallocate(methods);
    finish(&draft);
}

static void log_earlier_classes(Env env, Env jni, Object thread) {
    int32_t release = 0, count = 0;
    Object *classes = NULL;
    if (!get_version_number(&release) && (release >> 16 & 0xfff) <= NEWEST_KNOWN_RELEASE) {
        bytecode_field = described("Struct", "Method", "_constMethod", "EntryOffsetOffset");
        bytecode_header = described("Type", "ConstMethod", NULL, "EntrySizeOffset");
    }
    if (enable_event(CLASS_PREPARE) || get_loaded_classes(&count, &classes)) note_fault("the JVM lists no classes");
    for (int index = 0; index < count; index++) log_class(env, jni, thread, classes[index]);
    deallocate(classes);
    if (generate_events(DYNAMIC_CODE_GENERATED) || generate_events(COMPILED_METHOD_LOAD))
        note_fault("the JVM does not list its code");
}

static void print_extent(FILE *file, const char *tag, const char *code, int32_t size) {
    // push rbp; mov rbp, rsp
    const char *push = memmem(code, size < 96 ? size : 96, "\x55\x48\x8b\xec", 4);
    fprintf(file, "%s\t" HEX "\t" HEX "\t%x\t%x", tag, now(), (uint64_t)code, size, push ? (int)(push - code) + 1 : 0);
}

static void log_stub(Env env, const char *name, const char *code, int32_t size) {
    (void)env;
    Draft draft;
    if (!begin(&draft)) return;
    print_extent(draft.file, "stub", code, size);
    fprintf(draft.file, "\t%s\n", name);
    finish(&draft);
}

static int is_same_place(const InlinedAt *a, const InlinedAt *b) {
    return a->depth == b->depth && !memcmp(a->methods, b->methods, a->depth * sizeof *a->methods) &&
           !memcmp(a->bytecodes, b->bytecodes, a->depth * sizeof *a->bytecodes);
}

static void log_code(Env env, Method method, int32_t size, const char *code, int32_t entries, void *map, Record *record) {
    (void)env, (void)entries, (void)map;
    Draft draft;
    if (!begin(&draft)) return;
    print_extent(draft.file, "code", code, size);
    fprintf(draft.file, "\t" HEX "\t", (uint64_t)method);
    while (record && record->kind != INLINE_RECORD) record = record->next;
    for (int index = 0; record && index < record->count; index++) {
        const InlinedAt *at = &record->pcs[index];
        if (index + 1 < record->count && is_same_place(at, at + 1)) continue;
        fprintf(draft.file, " %x=", (int)(at->pc - code));
        for (int depth = 0; depth < at->depth; depth++)
            fprintf(draft.file, HEX "@%x,", (uint64_t)at->methods[depth], at->bytecodes[depth]);
    }
    fputc('\n', draft.file);
    finish(&draft);
}

// The heap

static atomic_int interval, sampled;
static _Atomic uint64_t next_snapshot;
static uint64_t started;

// By id, a weak reference to each sampled object that was alive at the last snapshot. The JVM can also report the
// dead itself, but waiting for those reports can hang it.
static _Atomic Object watched[MOST_SAMPLES];

static void log_the_dead(Env jni) {
    for (int id = 1, last = sampled; id <= last && id < MOST_SAMPLES; id++) {
        Object weak = watched[id] ? atomic_exchange(&watched[id], NULL) : NULL;
        if (!weak) continue;
        if (((uint8_t (*)(Env, Object, Object))(*jni)[IS_SAME_OBJECT])(jni, weak, NULL)) {
            fprintf(out, "-\t%d\n", id);
            ((void (*)(Env, Object))(*jni)[DELETE_WEAK_REF])(jni, weak);
        } else {
            watched[id] = weak;
        }
    }
}

// Only a collection tells what still lives. Snapshots grow further apart, and take at most a fifth of the time.
static void take_snapshot(Env jni) {
    uint64_t before = now();
    force_garbage_collection();
    log_the_dead(jni);
    uint64_t after = now(), by_cost = 4 * (after - before), by_age = (after - started) / 16;
    fprintf(out, "@\t%" PRIu64 "\n", before);
    flush_log();
    next_snapshot = after + (by_cost > by_age ? by_cost : by_age);
}

static void print_frame(FILE *file, Env jni, Frame frame) {
    Object class = NULL;
    int32_t count = 0, line = 0;
    int64_t start = -1;
    LineEntry *table = NULL;
    if (get_declaring_class(frame.method, &class)) return;
    print_class(file, class);
    print_name(file, frame.method);
    get_line_table(frame.method, &count, &table);
    for (int index = 0; index < count; index++)
        if (table[index].bytecode <= frame.bytecode && table[index].bytecode > start)
            start = table[index].bytecode, line = table[index].line;
    fprintf(file, "%d", line);
    deallocate(table);
    ((void (*)(Env, Object))(*jni)[DELETE_LOCAL_REF])(jni, class);
}

static void log_allocation(Env env, Env jni, Object thread, Object object, Object class, int64_t size) {
    (void)env, (void)thread, (void)class;
    Frame frames[DEEPEST_STACK];
    int32_t depth = 0, id = ++sampled;
    Draft draft;
    if (id == MOST_SAMPLES) note_fault("it had no room for more samples");
    if (id >= MOST_SAMPLES || !begin(&draft)) return;
    get_stack_trace(DEEPEST_STACK, frames, &depth);
    fprintf(draft.file, "S\t%d", id);
    for (int index = 0; index < depth; index++) print_frame(draft.file, jni, frames[index]);
    double count = -1 / expm1(-(double)size / interval);
    fprintf(draft.file, "\n+\t%d\t%.0f\t%.0f\t%d\n", id, count * size, count, interval);
    finish(&draft);
    watched[id] = ((Object (*)(Env, Object))(*jni)[NEW_WEAK_REF])(jni, object);
    if (id % SAMPLES_AT_ONE_INTERVAL == 0 && interval < WIDEST_INTERVAL) set_sampling_interval(interval *= 2);
    uint64_t due = next_snapshot;
    if (now() >= due && atomic_compare_exchange_strong(&next_snapshot, &due, UINT64_MAX)) take_snapshot(jni);
}

enum { WATCHED = 1, REACHED };

static int32_t reach(int32_t kind, void *info, int64_t class, int64_t referrers_class, int64_t size, int64_t *tag) {
    (void)kind, (void)info, (void)class, (void)referrers_class, (void)size;
    if (*tag) *tag = REACHED;
    return VISIT_OBJECTS;
}

// By now a concurrent collector has stopped, and a collection would never return. So the references are followed.
static void log_end(Env env, Env jni) {
    (void)env, (void)jni;
    uint64_t before = now();
    int last = sampled < MOST_SAMPLES ? sampled : MOST_SAMPLES - 1;
    void *callbacks[16] = {NULL, reach};
    next_snapshot = UINT64_MAX;
    for (int id = 1; id <= last; id++)
        if (watched[id]) set_tag(watched[id], WATCHED);
    if (follow_references(callbacks)) note_fault("the JVM could not tell what lives at its end");
    for (int id = 1; id <= last; id++) {
        int64_t tag = 0;
        if (watched[id] && (get_tag(watched[id], &tag) || tag != REACHED)) fprintf(out, "-\t%d\n", id);
    }
    fprintf(out, "@\t%" PRIu64 "\n", before);
    flush_log();
}

// Returns what went wrong, or NULL.
static const char *start(Env vm, const char *options) {
    char *folder, path[PATH_MAX];
    if (((int (*)(Env, Env *, int32_t))(*vm)[GET_ENV])(vm, &jvmti, JVMTI_1_2)) return "the JVM has no tool interface";
    interval = strtol(options, &folder, 10);
    uint64_t wanted[2] = {1 << CAN_GET_SOURCE_FILE_NAME | 1 << CAN_GET_LINE_NUMBERS};
    wanted[0] |= interval ? UINT64_C(1) << CAN_SAMPLE_ALLOCATIONS | 1 << CAN_TAG_OBJECTS : 1 << CAN_REPORT_COMPILED_METHODS;
    snprintf(path, sizeof path, "%s/%s-%d.log", folder + 1, interval ? "heap" : "jvm", getpid());
    if (add_capabilities(wanted)) return "the JVM cannot report what is to be measured";
    if (!(out = fopen(path, "we"))) return "its log could not be created";
    void *callbacks[SAMPLED_OBJECT_ALLOC - VM_INIT + 1] = {
        [VM_INIT - VM_INIT] = log_earlier_classes,
        [VM_DEATH - VM_INIT] = log_end,
        [CLASS_PREPARE - VM_INIT] = log_class,
        [COMPILED_METHOD_LOAD - VM_INIT] = log_code,
        [DYNAMIC_CODE_GENERATED - VM_INIT] = log_stub,
        [SAMPLED_OBJECT_ALLOC - VM_INIT] = log_allocation,
    };
    int error = set_callbacks(callbacks, sizeof callbacks);
    if (interval) {
        fputs("fermiscope heap 1\tjava\n", out);
        started = now();
        error |= set_sampling_interval(interval) || enable_event(SAMPLED_OBJECT_ALLOC) || enable_event(VM_DEATH);
    } else {
        error |= enable_event(VM_INIT) || enable_event(COMPILED_METHOD_LOAD) || enable_event(DYNAMIC_CODE_GENERATED);
    }
    return error ? "the JVM refused to send its events" : NULL;
}

int Agent_OnLoad(Env vm, const char *options, void *reserved) {
    (void)reserved;
    // A child that inherits the option may be given it again.
    const char *fault = out || !options ? NULL : start(vm, options);
    if (fault) note_fault(fault);
    return 0;
}
