// The memory in which a thread posts to its recorder, and waits while that reads it. See `process/mailbox.rs`.
// Once it is open it needs no file descriptor, and all of it may be used in a signal handler.

#include <errno.h>
#include <fcntl.h>
#include <linux/futex.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "agent.h"

enum { SLOTS = 8, WORDS = 63 };
enum { CLOSED, OPEN, BUSY };
enum { FREE, FILLING };

// A full slot's ticket is its thread's id, plus FILLING.
struct slot {
    _Atomic uint32_t ticket;
    uint32_t pid;
    uint64_t words[WORDS];
};

static struct {
    _Atomic uint32_t bell, door;
    uint64_t pid_namespace;
    _Atomic uint64_t settings[4];
    struct slot slots[SLOTS];
} *mailbox;

// This process, or 0 if it may not post.
static pid_t owner;

// The recorder could not tell a process by an id from another namespace.
static inline int join_mailbox(void) {
    struct stat space;
    int is_elsewhere = !stat("/proc/self/ns/pid", &space) && space.st_ino != mailbox->pid_namespace;
    return owner = is_elsewhere ? 0 : getpid();
}

static inline int open_mailbox(void) {
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s.mailbox", own_library);
    int file = open(path, O_RDWR | O_CLOEXEC);
    mailbox = mmap(NULL, sizeof *mailbox, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    close(file);
    return mailbox != MAP_FAILED;
}

// NULL if all are taken.
static inline struct slot *claim_slot(void) {
    for (struct slot *slot = mailbox->slots; slot < mailbox->slots + SLOTS; slot++) {
        uint32_t ticket = FREE;
        if (atomic_compare_exchange_strong(&slot->ticket, &ticket, FILLING)) return slot;
    }
    return NULL;
}

// Waking from a sleep takes longer than the recorder's work. After a spin in vain, as on a busy machine, several posts do without.
static inline void spin_while_held(struct slot *slot, uint32_t ticket) {
    enum { SPIN_NS = 120000, RESTED_POSTS = 16 };
    static atomic_uint rest;
    unsigned left = rest;
    if (left) {
        rest = left - 1;
        return;
    }
    for (uint64_t end = now() + SPIN_NS; slot->ticket == ticket && now() < end;) {}
    rest = slot->ticket == ticket ? RESTED_POSTS : 0;
}

// False if the recorder has not taken it in time.
static inline int post_and_wait(struct slot *slot, uint64_t patience_ns) {
    uint32_t ticket = syscall(SYS_gettid) + FILLING;
    struct timespec patience = {patience_ns / 1000000000, patience_ns % 1000000000};
    slot->pid = owner;
    slot->ticket = ticket;
    mailbox->bell++;
    syscall(SYS_futex, &mailbox->bell, FUTEX_WAKE, 1);
    spin_while_held(slot, ticket);
    while (slot->ticket == ticket) {
        if (!syscall(SYS_futex, &slot->ticket, FUTEX_WAIT, ticket, &patience) || errno == EINTR) continue;
        return !atomic_compare_exchange_strong(&slot->ticket, &ticket, FREE);
    }
    return 1;
}
