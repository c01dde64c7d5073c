/* Finds the address that a call names: the socket's own word where it has one, else the caller's. */
#pragma once
#include "objects.h"

#define AF_UNIX 1
#define AF_INET 2
#define AF_INET6 10
#define EINPROGRESS 115
#define SOCK_BINDPORT_LOCK 8 /* include/net/sock.h */
#define UNIX_PATH_BYTES 108

INLINE int set_family(struct draft *draft, uint32_t family, uint16_t port)
{
    draft->event.numbers[0] = (uint64_t)family << 16 | port;
    return 1;
}

INLINE int add_given_address(struct draft *draft, uint64_t address, uint32_t size, int is_send)
{
    struct { uint16_t family, port; uint32_t four; uint64_t six[2]; } given = {0};
    read_user(&given, 4, address);
    if (given.family == AF_UNIX && size > 2) {
        add_place(draft, PROBE_FOLDER, AT_FDCWD, 0);
        size = size - 2 < UNIX_PATH_BYTES ? size - 2 : UNIX_PATH_BYTES;
        const int is_abstract = !(given.port & 0xff);
        add_text(draft, PROBE_PATH, is_abstract ? USER_BYTES : USER_STRING, address + 2,
                 size + !is_abstract);
        return set_family(draft, AF_UNIX, 0);
    }
    const uint16_t port = __builtin_bswap16(given.port);
    if (given.family == AF_INET6) {
        read_user(&draft->event.numbers[1], 16, address + 8);
        return set_family(draft, AF_INET6, port);
    }
    if (given.family != AF_INET && (given.family || !is_send)) /* UDP takes 0 for AF_INET */
        return 0;
    read_user(&draft->event.numbers[1], 4, address + 4);
    return set_family(draft, AF_INET, port);
}

INLINE int add_socket_address(struct draft *draft, struct sock *sock, int is_local)
{
    const struct sock_common *common = &sock->__sk_common;
    const uint16_t family = READ(common->skc_family);
    struct unix_sock *unix_end = (void *)sock;
    if (family == AF_UNIX && HAS_FIELD(unix_end->peer)) {
        if (!is_local)
            unix_end = (void *)READ(unix_end->peer);
        return add_path(draft, PROBE_FOLDER, &unix_end->path, current_task()) &&
               set_family(draft, AF_UNIX, 0);
    }
    void *address = &draft->event.numbers[1];
    if (family == AF_INET)
        read_kernel(address, 4, is_local ? &common->skc_rcv_saddr : &common->skc_daddr);
    else if (family == AF_INET6 && HAS_FIELD(common->skc_v6_daddr))
        read_kernel(address, 16, is_local ? &common->skc_v6_rcv_saddr : &common->skc_v6_daddr);
    else
        return 0;
    if (is_local) { /* a port that the kernel chose is 0 */
        const int was_asked_for = READ_BITS(sock, sk_userlocks) & SOCK_BINDPORT_LOCK;
        return set_family(draft, family, was_asked_for ? READ(common->skc_num) : 0);
    }
    const uint16_t port = __builtin_bswap16(READ(common->skc_dport));
    return port && set_family(draft, family, port); /* a refusal clears it */
}

/* Says whether the call has an address that counts. */
GLOBAL int add_address(struct draft *draft, const struct call *call, const struct probe_rule *rule)
{
    if (!draft || !call || !rule)
        return 0;
    uint64_t address = argument(call, rule->path);
    uint32_t size = (uint16_t)argument(call, rule->numbers[0]);
    if (rule->how == PROBE_SEND_MESSAGE) {
        uint32_t message[3] = {0};
        read_user(message, sizeof message, address);
        address = call->is_compat ? message[0] : (uint64_t)message[1] << 32 | message[0];
        size = call->is_compat ? message[1] : message[2];
    }
    if (!address && rule->how != PROBE_LISTEN)
        return 0;
    struct file *file = file_of(current_task(), (uint32_t)argument(call, rule->folder));
    struct sock *sock = READ(((struct socket *)READ(file->private_data))->sk);
    if (rule->how >= PROBE_SEND) /* a server's answers go wherever its clients are */
        return !(READ_BITS(sock, sk_userlocks) & SOCK_BINDPORT_LOCK) &&
               add_given_address(draft, address, size, 1);
    const int has_worked = call->has_returned && (!call->result || call->result == -EINPROGRESS);
    if (has_worked && add_socket_address(draft, sock, rule->how != PROBE_CONNECT))
        return 1;
    __builtin_memset(draft->event.numbers, 0, sizeof draft->event.numbers);
    return address && add_given_address(draft, address, size, 0);
}
