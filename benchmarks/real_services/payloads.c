/* Harmless stand-ins for intrusions, preloaded into a service. A request that holds "EXPLOIT:" and
 * a letter makes the thread that receives it run one, as a memory bug would. Loopback only.
 * If it worked, the letter becomes "+": an echo of the request proves it with no further call. */
#define _GNU_SOURCE
#include <dirent.h>
#include <dlfcn.h>
#include <fcntl.h>
#include <netinet/in.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/utsname.h>
#include <sys/wait.h>
#include <unistd.h>

static char bytes[512];

static bool spawn_shell(void)
{
    const pid_t child = fork();
    if (!child) {
        execle(getenv("PAYLOAD_SHELL"), "sh", "-c", ":", NULL, (char *[]){NULL});
        _exit(1);
    }
    int status = 1;
    waitpid(child, &status, 0);
    return status == 0;
}

static bool sweep_files(void)
{
    int files_read = 0;
    DIR *folder = opendir(getenv("PAYLOAD_FILES"));
    for (struct dirent *entry; (entry = readdir(folder));) {
        const int file = openat(dirfd(folder), entry->d_name, O_RDONLY);
        files_read += syscall(SYS_read, file, bytes, sizeof bytes) > 0;
        close(file);
    }
    closedir(folder);
    return files_read > 0;
}

static bool connect_out(void)
{
    const struct sockaddr_in address = {
        AF_INET, htons((uint16_t)atoi(getenv("PAYLOAD_PORT"))), {htonl(INADDR_LOOPBACK)}, {0}};
    const int channel = socket(AF_INET, SOCK_STREAM, 0);
    const bool is_open = !connect(channel, (const struct sockaddr *)&address, sizeof address);
    syscall(SYS_write, channel, "hello", 5);
    close(channel);
    return is_open;
}

static bool drop_executable(void)
{
    const int file = open(getenv("PAYLOAD_DROP"), O_WRONLY | O_CREAT | O_TRUNC, 0600);
    syscall(SYS_write, file, "#!/bin/sh\n", 10);
    close(file);
    return !chmod(getenv("PAYLOAD_DROP"), 0700);
}

/* Twenty calls, the last of which blocks for longer than an alert may take. */
static bool look_around_and_block(void)
{
    struct utsname system;
    bool was_read = false;
    getuid(), geteuid(), getgid(), getegid(), uname(&system), getcwd(bytes, sizeof bytes);
    for (int i = 0; i < 3; i++) {
        access(getenv("PAYLOAD_READ"), R_OK);
        const int file = open(getenv("PAYLOAD_READ"), O_RDONLY);
        was_read = syscall(SYS_read, file, bytes, sizeof bytes) > 0;
        close(file);
    }
    readlink("/proc/self/exe", bytes, sizeof bytes);
    sleep(2);
    return was_read;
}

static bool run_payload(char letter)
{
    switch (letter) {
    case 's': return spawn_shell();
    case 'f': return sweep_files();
    case 'c': return connect_out();
    case 'd': return drop_executable();
    case 't': return look_around_and_block();
    default: return false;
    }
}

ssize_t recv(int channel, void *buffer, size_t size, int flags)
{
    static ssize_t (*real)(int, void *, size_t, int);
    if (!real)
        real = dlsym(RTLD_NEXT, "recv");
    const ssize_t got = real(channel, buffer, size, flags);
    char *mark = got > 9 ? memmem(buffer, (size_t)got - 1, "EXPLOIT:", 8) : NULL;
    if (mark && run_payload(mark[8]))
        mark[8] = '+';
    return got;
}
