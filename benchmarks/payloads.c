/* Harmless stand-ins for intrusions, preloaded into a service. A request that holds "EXPLOIT:" and
 * a letter makes the thread that receives it run one, as a memory bug would. Loopback only. */
#define _GNU_SOURCE
#include <dirent.h>
#include <dlfcn.h>
#include <fcntl.h>
#include <netinet/in.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/utsname.h>
#include <sys/wait.h>
#include <unistd.h>

static char bytes[512];

static void spawn_shell(void)
{
    const pid_t child = fork();
    if (!child) {
        execle("/bin/sh", "sh", "-c", ":", NULL, (char *[]){NULL});
        _exit(1);
    }
    waitpid(child, NULL, 0);
}

static void sweep_files(void)
{
    DIR *folder = opendir(getenv("PAYLOAD_FILES"));
    for (struct dirent *entry; (entry = readdir(folder));) {
        const int file = openat(dirfd(folder), entry->d_name, O_RDONLY);
        syscall(SYS_read, file, bytes, sizeof bytes);
        close(file);
    }
    closedir(folder);
}

static void connect_out(void)
{
    const struct sockaddr_in address = {
        AF_INET, htons((uint16_t)atoi(getenv("PAYLOAD_PORT"))), {htonl(INADDR_LOOPBACK)}, {0}};
    const int channel = socket(AF_INET, SOCK_STREAM, 0);
    connect(channel, (const struct sockaddr *)&address, sizeof address);
    syscall(SYS_write, channel, "hello", 5);
    close(channel);
}

static void drop_executable(void)
{
    const int file = open(getenv("PAYLOAD_DROP"), O_WRONLY | O_CREAT | O_TRUNC, 0600);
    syscall(SYS_write, file, "#!/bin/sh\n", 10);
    close(file);
    chmod(getenv("PAYLOAD_DROP"), 0700);
}

/* Twenty calls, the last of which blocks for longer than an alert may take. */
static void look_around_and_block(void)
{
    struct utsname system;
    getuid(), geteuid(), getgid(), getegid(), uname(&system), getcwd(bytes, sizeof bytes);
    for (int i = 0; i < 3; i++) {
        access("/etc/hostname", R_OK);
        const int file = open("/etc/hostname", O_RDONLY);
        syscall(SYS_read, file, bytes, sizeof bytes);
        close(file);
    }
    readlink("/proc/self/exe", bytes, sizeof bytes);
    sleep(2);
}

ssize_t recv(int channel, void *buffer, size_t size, int flags)
{
    static ssize_t (*real)(int, void *, size_t, int);
    if (!real)
        real = dlsym(RTLD_NEXT, "recv");
    const ssize_t got = real(channel, buffer, size, flags);
    const char *mark = got > 9 ? memmem(buffer, (size_t)got - 1, "EXPLOIT:", 8) : NULL;
    switch (mark ? mark[8] : 0) {
    case 's': spawn_shell(); break;
    case 'f': sweep_files(); break;
    case 'c': connect_out(); break;
    case 'd': drop_executable(); break;
    case 't': look_around_and_block(); break;
    }
    return got;
}
