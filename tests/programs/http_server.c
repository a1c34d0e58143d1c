// Answers each request on a port with a status and a body, after a wait in seconds. The file `settings` has all three.
#include <arpa/inet.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

int main(int count, char **words) {
    char status[8], body[64], request[4096];
    double wait;
    FILE *settings = fopen("settings", "r");
    if (count < 2 || !settings || fscanf(settings, "%7s %63s %lf", status, body, &wait) != 3) return 2;
    struct sockaddr_in place = {AF_INET, htons(atoi(words[1])), {htonl(INADDR_LOOPBACK)}};
    int listener = socket(AF_INET, SOCK_STREAM, 0);
    setsockopt(listener, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int));
    if (bind(listener, (void *)&place, sizeof place) || listen(listener, 64)) return perror("bind"), 1;
    signal(SIGPIPE, SIG_IGN);
    fputs("listening\n", stderr);
    for (;;) {
        int client = accept(listener, 0, 0);
        if (read(client, request, sizeof request) > 0) {
            usleep(1e6 * wait);
            dprintf(client, "HTTP/1.0 %s X\r\nContent-Length: %zu\r\nConnection: close\r\n\r\n%s", status, strlen(body), body);
        }
        close(client);
    }
}
