// Fills an in-memory table, indexes it and queries it. Usage: sqlite-bench ROWS [ROUNDS]
#include <stdio.h>
#include <stdlib.h>

#include "sqlite3.h"

static int print_row(void *unused, int count, char **values, char **names) {
    for (int i = 0; i < count; i++) printf("%s%c", values[i] ? values[i] : "", i + 1 < count ? ' ' : '\n');
    return 0;
}

static void run(sqlite3 *db, const char *sql) {
    if (sqlite3_exec(db, sql, print_row, NULL, NULL) == SQLITE_OK) return;
    fprintf(stderr, "error: %s\n", sqlite3_errmsg(db));
    exit(1);
}

static void fill(sqlite3 *db, int rows) {
    sqlite3_stmt *insert;
    unsigned seed = 1;
    run(db, "CREATE TABLE orders(id INTEGER PRIMARY KEY, customer INTEGER, amount REAL, note TEXT); BEGIN");
    sqlite3_prepare_v2(db, "INSERT INTO orders VALUES(?1, ?2, ?3, printf('order %x', ?2 * ?1))", -1, &insert, NULL);
    for (int id = 0; id < rows; id++) {
        seed = seed * 1664525 + 1013904223;
        sqlite3_bind_int(insert, 1, id);
        sqlite3_bind_int(insert, 2, (seed >> 8) % (rows / 8 + 1));
        sqlite3_bind_double(insert, 3, (seed >> 16) / 100.0);
        sqlite3_step(insert);
        sqlite3_reset(insert);
    }
    sqlite3_finalize(insert);
    run(db, "COMMIT; CREATE INDEX by_customer ON orders(customer)");
}

int main(int argc, char **argv) {
    if (argc < 2) return fprintf(stderr, "usage: sqlite-bench ROWS [ROUNDS]\n"), 2;
    for (int round = argc > 2 ? atoi(argv[2]) : 1; round > 0; round--) {
        sqlite3 *db;
        sqlite3_open(":memory:", &db);
        fill(db, atoi(argv[1]));
        run(db, "SELECT count(*) FROM orders a JOIN orders b USING (customer) WHERE a.amount < b.amount");
        run(db, "SELECT count(DISTINCT note) FROM orders WHERE note LIKE '%a%1%'");
        run(db, "SELECT customer, sum(amount) FROM orders GROUP BY 1 ORDER BY 2 DESC LIMIT 1");
        sqlite3_close(db);
    }
    puts("done");
}
