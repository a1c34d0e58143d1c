// Threads that hand work on, share it or queue for it. A second argument makes the advised change.
#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#define SPIN_STEPS 100000
#include "spin.h"

#ifndef ITEMS
#define ITEMS 120
#endif
enum { ROWS = 100, MOST_THREADS = 8 };
static int is_mended;

static void run(void *(*body)(void *), long count) {
    pthread_t threads[MOST_THREADS];
    for (long at = 0; at < count; at++) pthread_create(&threads[at], NULL, body, (void *)at);
    for (long at = 0; at < count; at++) pthread_join(threads[at], NULL);
}

// A pipeline with stages of 1, 6 and 1 ms an item.

typedef struct { sem_t items, room; } Queue;
static Queue raw, enriched;
static atomic_int taken;

static void put(Queue *queue) { sem_wait(&queue->room), sem_post(&queue->items); }
static void take(Queue *queue) { sem_wait(&queue->items), sem_post(&queue->room); }

KEPT void read_item(void) { usleep(1000); NO_TAIL_CALL; }
KEPT void enrich(void) { usleep(6000); NO_TAIL_CALL; } // enriching
KEPT void write_item(void) { usleep(1000); NO_TAIL_CALL; }

KEPT void *stage(void *number) {
    if (number == 0) for (int item = 0; item < ITEMS; item++) read_item(), put(&raw);
    else if ((long)number == 1) for (int item = 0; item < ITEMS; item++) take(&enriched), write_item();
    else while (taken++ < ITEMS) take(&raw), enrich(), put(&enriched);
    return NULL;
}

// Rows that cost more and more, split in halves or taken in turn.

static atomic_long next_row;

KEPT void row(long number) { SPIN(number * number * number / 40000); } // computing

KEPT void *rows(void *half) {
    if (is_mended) for (long number; (number = next_row++) < ROWS;) row(number);
    else for (long number = 0; number < ROWS / 2; number++) row((long)half * ROWS / 2 + number);
    return NULL;
}

// A slow call under a lock.

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

KEPT void store(void) { usleep(5000); NO_TAIL_CALL; } // storing

KEPT void *requests(void *unused) {
    for (int request = 0; request < 40; request++) {
        pthread_mutex_lock(&lock); // locking
        if (!is_mended) store();
        pthread_mutex_unlock(&lock);
        if (is_mended) store();
        usleep(100);
    }
    return unused;
}

// A worker, and a thread that only ticks until it is told to stop.

static atomic_int is_done;

KEPT void *tick(void *unused) {
    while (!is_done) usleep(30000);
    return unused;
}

KEPT void *work(void *unused) {
    usleep(600000); // working
    return unused;
}

int main(int count, char **words) {
    is_mended = count > 2;
    sem_init(&raw.room, 0, 8), sem_init(&enriched.room, 0, 8), sem_init(&raw.items, 0, 0), sem_init(&enriched.items, 0, 0);
    if (!strcmp(words[1], "pipeline")) run(stage, is_mended ? 8 : 3);
    if (!strcmp(words[1], "split")) run(rows, 2);
    if (!strcmp(words[1], "lock")) run(requests, 4);
    if (!strcmp(words[1], "ticker")) {
        pthread_t ticker;
        pthread_create(&ticker, NULL, tick, NULL);
        run(work, 1);
        is_done = 1;
        pthread_join(ticker, NULL);
    }
    puts("done");
}
