// Performance bugs of the kinds that real fixes cure, each beside its cure. Usage: causes NAME SIZE
#include <fcntl.h>
#include <regex.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "spin.h"

struct item { long key, weight; };
struct node { struct node *next; long key; };
struct settings { long limit, step; };

static volatile long sink;
static struct item items[1 << 16];
static unsigned long state = 88172645463325252ul;

static inline unsigned long next_random(void) {
    state ^= state << 13, state ^= state >> 7, state ^= state << 17;
    return state;
}

static inline long key_of(const struct item *all, long index) { return all[index].key; }

KEPT long position(long key, long count) {
    // On one line, as the CPU decides whether the test or the step gets more samples.
    for (long i = 0; i < count; i++) if (key_of(items, i) == key) return i;  // SCAN
    return -1;
}

KEPT long add_all(long count) {
    long added = 0;
    for (long key = 1; key <= count; key++)
        if (position(key, added) < 0) items[added++].key = key;
    return added;
}

KEPT long passes_on(long count) {
    long added = add_all(count);
    NO_TAIL_CALL;
    return added;
}

KEPT long look_up(long count) {
    long found = 0;
    for (long i = 0; i < 2000; i++) items[i].key = i;
    for (long i = 0; i < count; i++) found += position(1000 + i % 1000, 2000);
    return found;
}

KEPT long distance(const struct item *a, const struct item *b) {
    long apart = a->key - b->key;
    return apart * apart % 1000003 * (a->weight + 7) % 999983;
}

KEPT long all_pairs(long count) {
    long sum = 0;
    for (long i = 0; i < count; i++)
        for (long j = 0; j < count; j++) sum += distance(&items[i], &items[j]);  // PAIR
    return sum;
}

KEPT void append(struct node *list, long key) {
    while (list->next) list = list->next;  // WALK
    list->next = calloc(1, sizeof *list);
    list->next->key = key;
}

KEPT void drain(long count) {
    long *queue = calloc(count, sizeof *queue);
    for (long left = count; left > 1; left--)
        memmove(queue, queue + 1, (left - 1) * sizeof *queue);  // SHIFT
    sink = queue[0];
}

KEPT long mix(long count) {
    unsigned long sum = 0;
    for (long i = 0; i < count * 10000; i++) sum += next_random() >> 60;  // MIX
    return sum;
}

// Linear, but each step gets slower as the table leaves a cache. `lines` is a power of two.
KEPT long wander(long lines) {
    long *table = malloc(lines * 64), at = 0;
    for (long i = 0; i < lines; i++) table[i * 8] = ((i * 1664525 + 1013904223) & (lines - 1)) * 8;
    for (long step = 0; step < lines * 300; step++) at = table[at];
    return at;
}

KEPT long gather(long lines) {
    unsigned *table = memset(malloc(lines * 64), 1, lines * 64);
    unsigned long at = 1, sum = 0;
    for (long step = 0; step < lines * 300; step++) at = at * 6364136223846793005ul + sum, sum += table[(at >> 33) % (lines * 16)] & 1;
    return sum;
}

static int by_key(const void *a, const void *b) {
    return (((const struct item *)a)->key > ((const struct item *)b)->key) * 2 - 1;
}

KEPT long percentile(long rank) {
    struct item copy[500];
    memcpy(copy, items, sizeof copy);
    qsort(copy, 500, sizeof *copy, by_key);  // SORT
    return copy[rank].key;
}

KEPT long sort_once(long count) {
    struct item *all = calloc(count, sizeof *all);
    for (long i = 0; i < count; i++) all[i].key = next_random();
    qsort(all, count, sizeof *all, by_key);
    return all[0].key;
}

static const char PATTERN[] = "[a-z]+@[a-z]+[.](com|org)$", TEXT[] = "write to someone at someone@example.net";

KEPT int is_address(const char *text) {
    regex_t pattern;
    regcomp(&pattern, PATTERN, REG_EXTENDED | REG_NOSUB);  // COMPILE
    int found = regexec(&pattern, text, 0, NULL, 0);
    regfree(&pattern);
    return found;
}

KEPT long count_addresses(long count) {
    long found = 0;
    regex_t pattern;
    regcomp(&pattern, PATTERN, REG_EXTENDED | REG_NOSUB);
    for (long i = 0; i < count; i++) found += !regexec(&pattern, TEXT, 0, NULL, 0);  // MATCH
    return found;
}

KEPT void parse_settings(struct settings *settings, const char *text) {
    if (sscanf(text, "limit=%ld step=%ld", &settings->limit, &settings->step) != 2) abort();
}

static const char *volatile settings_text = "limit=1000000 step=17";

KEPT long handle(long request) {
    struct settings settings;
    parse_settings(&settings, settings_text);  // PARSE
    return request * settings.step % settings.limit;
}

KEPT long total_of(const char *line) {
    struct settings row;
    parse_settings(&row, line);
    return row.limit + row.step;
}

KEPT unsigned long hash_text(const char *text) {
    unsigned long hash = 14695981039346656037ul;
    for (; *text; text++) hash = (hash ^ *text) * 1099511628211ul;
    return hash;
}

KEPT long tally(long count) {
    static const char *volatile key = TEXT;
    for (long i = 0; i < count; i++) items[hash_text(key) & 0xffff].weight++;  // HASH
    return items[0].weight;
}

KEPT long read_all(long calls, long size) {
    static char buffer[1 << 18];
    long bytes = 0, file = open("/dev/zero", O_RDONLY);
    for (long i = 0; i < calls; i++) bytes += read(file, buffer, size);  // READ
    return bytes;
}

int main(int argc, char **argv) {
    long size = atol(argv[2]);
    struct node head = {0};
#define IS(name) !strcmp(argv[1], name)
    if (IS("percentile"))
        for (long i = 0; i < 500; i++) items[i].key = next_random();
    if (IS("scan")) sink = passes_on(size);
    if (IS("fixed_scan")) sink = look_up(size);
    if (IS("pairs")) sink = all_pairs(size);
    if (IS("shift")) drain(size);
    if (IS("linear")) sink = mix(size);
    if (IS("wander")) sink = wander(size);
    if (IS("gather")) sink = gather(size);
    if (IS("sort_once")) sink = sort_once(size);
    if (IS("match")) sink = count_addresses(size);
    if (IS("hash")) sink = tally(size);
    if (IS("bytes")) sink = read_all(size, 1);
    if (IS("blocks")) sink = read_all(size, 1 << 18);
    int appends = IS("append"), sorts = IS("percentile"), compiles = IS("compile"), handles = IS("settings"), rows = IS("rows");
    for (long i = 0; i < size && appends + sorts + compiles + handles + rows; i++) {
        if (appends) append(&head, i);
        if (sorts) sink = percentile(i % 500);
        if (compiles) sink = is_address("none");
        if (handles) sink = handle(i);
        if (rows) sink = total_of(i % 2 ? "limit=31 step=4" : "limit=2000 step=555");
    }
    return IS("fails") && size < 100;
}
