// An extension module that counts each function's calls, and shows the chosen ones to `sitecustomize.py`. It uses only
// functions that every CPython since 3.9 exports, so it needs none of their headers.

#define _GNU_SOURCE
#include <fcntl.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "../../agent.h"

typedef struct Object Object;
typedef struct { const char *name; Object *(*call)(Object *, Object *); int flags; const char *help; } Method;
typedef struct { long references; void *base[4]; const char *name, *help; long size; Method *methods; void *rest[4]; } Module;

extern Object _Py_NoneStruct;
extern Object *PyModule_Create2(Module *, int), *Py_BuildValue(const char *, ...), *PyObject_CallFunction(Object *, const char *, ...);
extern Object *PyFrame_GetCode(Object *), *PyObject_GetAttr(Object *, Object *), *PyUnicode_InternFromString(const char *);
extern Object *PyMemoryView_FromMemory(char *, long, int);
extern void Py_IncRef(Object *), Py_DecRef(Object *), PyEval_SetProfile(int (*)(Object *, Object *, int, Object *), Object *);
extern void PyErr_Clear(void), *PyCFunction_GetFunction(Object *);
extern int PyArg_ParseTuple(Object *, const char *, ...), PyObject_IsTrue(Object *), PyErr_ExceptionMatches(Object *);
extern long PyLong_AsLong(Object *);
extern Object *PyExc_Exception, *PyExc_RecursionError, *PyErr_Occurred(void);

enum { CALL = 0, RETURN = 3, NATIVE_CALL = 4, WRITABLE = 0x200, SLOTS = 1 << 19, DEEPEST_WATCH = 32 };

// As `counts.rs` reads it. All processes of a run add theirs to one file, which so outlasts any of them.
typedef struct {
    _Atomic uint64_t calls;
    // The call at which to ask the watcher again. The watcher keeps this and its findings up to date.
    uint64_t due, findings[4];
    uint64_t length;
    char description[];
} Record;

// By the address of a function's code, or of a native function.
typedef struct {
    void *key;
    Record *record;
    Object *watcher;
    // The last instruction of a generator that has not run yet. A later one means that it is resumed.
    long start;
    int is_generator, has_effects;
} Slot;

static Slot slots[SLOTS];
static size_t slots_used;
static _Atomic uint64_t *file;
static uint64_t file_size;
static Object *describe, *has_effects, *last_instruction;
static __thread struct {
    struct { Object *frame, *finish; uint64_t effects; } watched[DEEPEST_WATCH];
    int depth;
    uint64_t effects;
    Object *listener;
} thread;

static Slot *slot_of(void *key) {
    size_t index = ((uintptr_t)key * UINT64_C(0x9e3779b97f4a7c15)) >> 45;
    while (slots[index].key && slots[index].key != key) index = (index + 1) % SLOTS;
    return &slots[index];
}

// A slot is found only now, as other threads may have run since the key was missed.
static Slot *add_slot(Slot filled) {
    Slot *slot = slot_of(filled.key);
    if (slot->key) return slot;
    if (++slots_used < SLOTS / 2) return *slot = filled, slot;
    note_fault("it has too many functions to count");
    return NULL;
}

static Record *add_record(const char *description) {
    uint64_t length = strlen(description), size = (sizeof(Record) + length + 7) & ~UINT64_C(7);
    uint64_t offset = sizeof *file + atomic_fetch_add(file, size);
    if (offset + size > file_size) return note_fault("it has too many functions to count"), NULL;
    Record *record = (Record *)((uintptr_t)file + offset);
    record->length = length;
    memcpy(record->description, description, length);
    return record;
}

static Slot *enrol(Object *code, Object *frame) {
    Slot slot = {.key = code};
    const char *description;
    Object *make_watcher, *answer = PyObject_CallFunction(describe, "O", frame);
    if (answer && PyArg_ParseTuple(answer, "yplO", &description, &slot.is_generator, &slot.start, &make_watcher))
        slot.record = add_record(description);
    if (slot.record && make_watcher != &_Py_NoneStruct)
        slot.watcher = PyObject_CallFunction(make_watcher, "N", PyMemoryView_FromMemory((char *)slot.record, sizeof(Record), WRITABLE));
    Py_DecRef(answer);
    if (!slot.record) return NULL;
    // Or another function's code could get its address.
    Py_IncRef(code);
    return add_slot(slot);
}

static int is_resumed(const Slot *slot, Object *frame) {
    Object *instruction = slot->is_generator ? PyObject_GetAttr(frame, last_instruction) : NULL;
    int has_run = instruction && PyLong_AsLong(instruction) > slot->start;
    Py_DecRef(instruction);
    return has_run;
}

static void on_call(Object *frame) {
    Object *code = PyFrame_GetCode(frame);
    Slot *slot = slot_of(code);
    if (!slot->key) slot = enrol(code, frame);
    Py_DecRef(code);
    if (!slot) return;
    if (thread.listener) Py_DecRef(PyObject_CallFunction(thread.listener, "O", frame));
    if (is_resumed(slot, frame)) return;
    uint64_t calls = 1 + atomic_fetch_add_explicit(&slot->record->calls, 1, memory_order_relaxed);
    if (!slot->watcher || calls < slot->record->due || thread.depth == DEEPEST_WATCH || PyErr_Occurred()) return;
    Object *finish = PyObject_CallFunction(slot->watcher, "O", frame);
    if (!finish || finish == &_Py_NoneStruct) return Py_DecRef(finish);
    thread.watched[thread.depth].frame = frame, thread.watched[thread.depth].finish = finish;
    thread.watched[thread.depth++].effects = thread.effects;
}

// `result` is null if the call has raised.
static void on_return(Object *result) {
    Object *finish = thread.watched[--thread.depth].finish;
    int had_effects = thread.effects != thread.watched[thread.depth].effects;
    Py_DecRef(PyObject_CallFunction(finish, "Oii", result ? result : &_Py_NoneStruct, !result, had_effects));
    Py_DecRef(finish);
}

static void on_native_call(Object *function) {
    void *address = PyCFunction_GetFunction(function);
    const Slot *slot = address ? slot_of(address) : NULL;
    if (slot && !slot->key) {
        Object *answer = PyObject_CallFunction(has_effects, "O", function);
        slot = answer ? add_slot((Slot){.key = address, .has_effects = PyObject_IsTrue(answer)}) : NULL;
        Py_DecRef(answer);
    }
    thread.effects += !slot || slot->has_effects;
}

static int on_event(__attribute__((unused)) Object *marker, Object *frame, int event, Object *argument) {
    if (event == CALL) on_call(frame);
    else if (!thread.depth) return 0;
    else if (event == NATIVE_CALL) on_native_call(argument);
    else if (event == RETURN && thread.watched[thread.depth - 1].frame == frame) on_return(argument);
    if (!PyErr_Occurred()) return 0;
    // Such as KeyboardInterrupt, which is the program's own.
    if (!PyErr_ExceptionMatches(PyExc_Exception)) return -1;
    // Near the limit of recursion a call goes unseen, so no call around it can be vouched for.
    if (!PyErr_ExceptionMatches(PyExc_RecursionError)) note_fault("its counter raised an exception");
    thread.effects++;
    PyErr_Clear();
    return 0;
}

// set_up(path, describe, has_effects): false if the file of records cannot be had.
static Object *set_up(__attribute__((unused)) Object *module, Object *arguments) {
    const char *path;
    struct stat status;
    if (!PyArg_ParseTuple(arguments, "sOO", &path, &describe, &has_effects)) return NULL;
    Py_IncRef(describe), Py_IncRef(has_effects);
    last_instruction = PyUnicode_InternFromString("f_lasti");
    int descriptor = open(path, O_RDWR | O_CLOEXEC);
    file_size = fstat(descriptor, &status) ? 0 : status.st_size;
    file = mmap(NULL, file_size, PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, 0);
    close(descriptor);
    return Py_BuildValue("i", file != MAP_FAILED);
}

// start(marker, frame): counts this thread's calls, from that of `frame` on. `sys.getprofile` then gives the marker.
static Object *start(__attribute__((unused)) Object *module, Object *arguments) {
    Object *marker, *frame;
    if (!PyArg_ParseTuple(arguments, "OO", &marker, &frame)) return NULL;
    PyEval_SetProfile(on_event, marker);
    return frame != &_Py_NoneStruct && on_event(marker, frame, CALL, NULL) ? NULL : Py_BuildValue("");
}

// listen(listener): it gets each frame that this thread enters. Returns whether there was one already, which stays.
// None takes it away.
static Object *listen(__attribute__((unused)) Object *module, Object *listener) {
    int had_one = thread.listener != NULL;
    if (listener == &_Py_NoneStruct) Py_DecRef(thread.listener), thread.listener = NULL;
    else if (!had_one) Py_IncRef(thread.listener = listener);
    return Py_BuildValue("i", had_one);
}

Object *PyInit_fermiscope_hook(void) {
    enum { TAKES_TUPLE = 1, TAKES_ONE = 8, STABLE_ABI = 3 };
    static Method methods[] = {
        {"set_up", set_up, TAKES_TUPLE, NULL}, {"start", start, TAKES_TUPLE, NULL}, {"listen", listen, TAKES_ONE, NULL}, {0},
    };
    static Module module = {.references = 1, .name = "fermiscope_hook", .size = -1, .methods = methods};
    return PyModule_Create2(&module, STABLE_ABI);
}
