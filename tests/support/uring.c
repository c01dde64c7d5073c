/* Reads, writes, renames and connects through io_uring alone. Usage: uring FOLDER PORT */
#include <arpa/inet.h>
#include <fcntl.h>
#include <liburing.h>
#include <stdlib.h>
#include <unistd.h>

static struct io_uring ring;

static struct io_uring_sqe *next(void)
{
    return io_uring_get_sqe(&ring);
}

static int finish(void)
{
    struct io_uring_cqe *done;
    io_uring_submit(&ring);
    io_uring_wait_cqe(&ring, &done);
    const int result = done->res;
    io_uring_cqe_seen(&ring, done);
    return result;
}

int main(int argc, char **argv)
{
    char bytes[8];
    if (argc < 3 || chdir(argv[1]) || io_uring_queue_init(4, &ring, 0))
        return 1;
    io_uring_prep_openat(next(), AT_FDCWD, "link", O_RDONLY, 0);
    const int file = finish();
    for (int i = 0; i < 10; i++) {
        io_uring_prep_read(next(), file, bytes, sizeof bytes, 0);
        finish();
    }
    io_uring_prep_openat(next(), AT_FDCWD, "missing", O_RDONLY, 0);
    finish();
    io_uring_prep_openat(next(), AT_FDCWD, "made", O_WRONLY | O_CREAT, 0600); /* in a worker */
    finish();
    io_uring_register_files(&ring, (int[]){-1}, 1);
    io_uring_prep_openat_direct(next(), AT_FDCWD, "direct", O_WRONLY | O_CREAT, 0600, 0);
    finish();
    io_uring_prep_renameat(next(), AT_FDCWD, "made", AT_FDCWD, "moved", 0);
    finish();
    io_uring_prep_unlinkat(next(), AT_FDCWD, "moved", 0);
    finish();
    const struct sockaddr_in to = {AF_INET, htons(atoi(argv[2])), {htonl(INADDR_LOOPBACK)}, {0}};
    io_uring_prep_connect(next(), socket(AF_INET, SOCK_STREAM, 0), (void *)&to, sizeof to);
    return finish() != 0;
}
