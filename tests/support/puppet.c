/* Makes the calls that each line of its input asks for, then answers "done". */
#define _GNU_SOURCE
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

static void work(long requests)
{
    for (long i = 0; i < requests; i++) {
        syscall(SYS_getpid), syscall(SYS_getppid), syscall(SYS_getuid);
        if (rand() % 2)
            syscall(SYS_getgid);
    }
}

static void *follow_orders(void *unused)
{
    char line[512], path[512];
    for (ssize_t size; (size = read(0, line, sizeof line - 1)) > 0;) {
        line[size] = 0;
        long number = 0;
        if (sscanf(line, "work %ld", &number)) {
            work(number);
        } else if (sscanf(line, "odd %ld", &number)) { /* the same harmless call, twelve times */
            for (int i = 0; i < 12; i++)
                syscall(number, 0, 0, 0);
        } else if (sscanf(line, "spawn %511[^\t]", path)) {
            if (!fork()) {
                execl(path, path, "-c", ":", NULL);
                _exit(1);
            }
            wait(NULL);
        } else if (sscanf(line, "read %511s", path)) {
            close(open(path, O_RDONLY));
        } else if (sscanf(line, "write %511s", path)) {
            close(open(path, O_WRONLY | O_CREAT, 0600));
        } else if (sscanf(line, "user %ld", &number)) {
            syscall(SYS_setuid, number);
        } else if (sscanf(line, "name %511s", path)) {
            prctl(PR_SET_NAME, path);
        } else if (sscanf(line, "exit %ld", &number)) {
            exit((int)number);
#ifdef __x86_64__
        } else if (sscanf(line, "compat %ld", &number)) {
            asm volatile("int $0x80" : "+a"(number) : : "r8", "r9", "r10", "r11", "memory");
#endif
        }
        if (write(1, "done\n", 5) < 0)
            break;
    }
    return unused;
}

int main(void)
{
    pthread_t thread;
    pthread_create(&thread, NULL, follow_orders, NULL);
    pthread_join(thread, NULL);
}
