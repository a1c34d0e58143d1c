// The part of the JVM Tool Interface that the agent uses, so that no JDK is needed to build it.
// Functions and events go by their numbers in the specification, which never change.

#include <stdint.h>

typedef void *Object, *Method;
typedef void *const *const *Env;

typedef struct { int64_t bytecode; int32_t line; } LineEntry;
typedef struct { Method method; int64_t bytecode; } Frame;
typedef struct { char *pc; int32_t depth; Method *methods; int32_t *bytecodes; } InlinedAt;
typedef struct Record { int32_t kind, major, minor; struct Record *next; int32_t count; InlinedAt *pcs; } Record;

enum { JVMTI_1_2 = 0x30010200, INLINE_RECORD = 2, VISIT_OBJECTS = 0x100, GET_ENV = 6 };
enum { DELETE_LOCAL_REF = 23, IS_SAME_OBJECT = 24, NEW_WEAK_REF = 226, DELETE_WEAK_REF = 227 };
enum {
    VM_INIT = 50, VM_DEATH = 51, CLASS_PREPARE = 56, COMPILED_METHOD_LOAD = 68, DYNAMIC_CODE_GENERATED = 70,
    SAMPLED_OBJECT_ALLOC = 86,
};
enum {
    CAN_TAG_OBJECTS = 0, CAN_GET_SOURCE_FILE_NAME = 11, CAN_GET_LINE_NUMBERS = 12, CAN_REPORT_COMPILED_METHODS = 27,
    CAN_SAMPLE_ALLOCATIONS = 43,
};

static Env jvmti;

// Each returns 0 for success.
#define CALL(number, types, ...) ((int(*) types)(*jvmti)[number - 1])(jvmti, ##__VA_ARGS__)
#define enable_event(event) CALL(2, (Env, int, int, Object, ...), 1, event, NULL)
#define deallocate(memory) CALL(47, (Env, void *), memory)
#define get_class_signature(class, text) CALL(48, (Env, Object, char **, char **), class, text, NULL)
#define get_source_file_name(class, text) CALL(50, (Env, Object, char **), class, text)
#define get_class_methods(class, count, methods) CALL(52, (Env, Object, int32_t *, Method **), class, count, methods)
#define get_class_loader(class, loader) CALL(57, (Env, Object, Object *), class, loader)
#define get_method_name(method, text) CALL(64, (Env, Method, char **, char **, char **), method, text, NULL, NULL)
#define get_declaring_class(method, class) CALL(65, (Env, Method, Object *), method, class)
#define get_line_table(method, count, lines) CALL(70, (Env, Method, int32_t *, LineEntry **), method, count, lines)
#define get_method_location(method, first, last) CALL(71, (Env, Method, int64_t *, int64_t *), method, first, last)
#define get_loaded_classes(count, classes) CALL(78, (Env, int32_t *, Object **), count, classes)
#define get_version_number(version) CALL(88, (Env, int32_t *), version)
#define get_stack_trace(most, frames, count) \
    CALL(104, (Env, Object, int32_t, int32_t, Frame *, int32_t *), NULL, 0, most, frames, count)
#define get_tag(object, tag) CALL(106, (Env, Object, int64_t *), object, tag)
#define set_tag(object, tag) CALL(107, (Env, Object, int64_t), object, tag)
#define follow_references(callbacks) CALL(115, (Env, int32_t, Object, Object, void *, void *), 0, NULL, NULL, callbacks, NULL)
#define force_garbage_collection() CALL(108, (Env))
#define set_callbacks(table, bytes) CALL(122, (Env, void *, int32_t), table, bytes)
#define generate_events(event) CALL(123, (Env, int), event)
#define add_capabilities(bits) CALL(142, (Env, uint64_t *), bits)
#define set_sampling_interval(bytes) CALL(156, (Env, int32_t), bytes)
