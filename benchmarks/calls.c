/* Load for the tracer. Usage: calls flat-out N | paced N_A_SECOND SECONDS | forks N
 * | opens N FILE | distinct N FOLDER
 * Each waits for a line on its input first, so that a tracer can attach. */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec + time.tv_nsec / 1e9;
}

static void make_calls(long count)
{
    static const long calls[] = {SYS_getppid, SYS_getuid, SYS_getgid, SYS_geteuid};
    static unsigned state = 1;
    for (long i = 0; i < count; i++)
        syscall(calls[(state = state * 1664525 + 1013904223) >> 30]);
}

int main(int argc, char **argv)
{
    const long count = argc > 2 ? atol(argv[2]) : 0;
    getchar();
    const double start = now();
    if (!strcmp(argv[1], "flat-out")) {
        make_calls(count);
    } else if (!strcmp(argv[1], "paced")) {
        for (long step = 1; step <= 1000 * atol(argv[3]); step++) {
            make_calls(count / 1000);
            while (now() < start + step / 1000.0) {}
        }
    } else if (!strcmp(argv[1], "opens")) {
        for (long i = 0; i < count; i++)
            close(open(argv[3], O_RDONLY));
    } else if (!strcmp(argv[1], "distinct")) {
        for (long i = 0; i < count; i++) {
            char path[4096];
            snprintf(path, sizeof path, "%s/%lx-z%ld", argv[3], (unsigned long)rand(), i);
            close(open(path, O_WRONLY | O_CREAT, 0600));
            close(open(path, O_RDONLY));
            unlink(path);
        }
    } else {
        for (long i = 0; i < count; i++) {
            if (!fork()) {
                make_calls(20);
                _exit(0);
            }
            wait(NULL);
        }
    }
    printf("%f\n", (now() - start) / count * 1e9);
}
