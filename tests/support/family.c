/* A program with a thread, a child and an exec, which makes the same calls on every run. */
#include <pthread.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

static void *in_thread(void *unused)
{
    for (int i = 0; i < 300; i++)
        syscall(i % 3 ? SYS_getppid : SYS_getuid);
    return unused;
}

int main(int argc, char **argv)
{
    static const char chatter[] = "oops(me) = 3\n12 apples\nno line end";
    if (argc > 1)
        return (int)syscall(SYS_getgid) * 0;
    pthread_t thread;
    pthread_create(&thread, NULL, in_thread, NULL);
    for (int i = 0; i < 300; i++)
        syscall(SYS_getpid);
    pthread_join(thread, NULL);
    if (write(2, chatter, sizeof chatter - 1) < 0)
        return 1;
    if (!fork()) {
        syscall(SYS_getegid);
        execl("./second", argv[0], "again", NULL);
    }
    wait(NULL);
    return 7;
}
