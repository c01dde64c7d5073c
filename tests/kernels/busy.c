/* Four threads on one CPU. After a byte of input it makes 4 N + 2 calls, and no other. */
#define _GNU_SOURCE
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

static atomic_int started, may_go, finished;
static long calls;

static void work(void)
{
    for (long i = 0; i < calls; i++)
        syscall(i % 2 ? SYS_getppid : SYS_getuid);
    finished++;
}

static void *in_thread(void *unused)
{
    for (started++; !may_go;) {}
    for (work();;) {}
    return unused;
}

int main(int argc, char **argv)
{
    cpu_set_t first;
    CPU_ZERO(&first);
    CPU_SET(0, &first);
    sched_setaffinity(0, sizeof first, &first);
    calls = argc > 1 ? atol(argv[1]) : 0;
    for (int i = 0; i < 3; i++)
        pthread_create(&(pthread_t){0}, NULL, in_thread, NULL);
    while (started < 3) {}
    char byte;
    if (write(1, "\n", 1) < 0 || read(0, &byte, 1) < 0)
        return 1;
    may_go = 1;
    for (work(); finished < 4;) {}
    _exit(0);
}
