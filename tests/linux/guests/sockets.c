#include "check.h"

#include <netinet/in.h>
#include <net/if.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/time.h>

static char much[1 << 20];

static void* count_from_client(void* listener) {
    static char received[sizeof much];
    struct sockaddr_in peer;
    socklen_t size = sizeof peer;
    int client = accept(*(int*)listener, (struct sockaddr*)&peer, &size);
    CHECK(size == sizeof peer && peer.sin_addr.s_addr == htonl(INADDR_LOOPBACK));
    CHECK(recv(client, received, sizeof received, MSG_WAITALL) == sizeof much);
    CHECK(memcmp(received, much, sizeof much) == 0 && write(client, "done", 4) == 4 && close(client) == 0);
    return NULL;
}

static int bound_to_loopback(int type, struct sockaddr_in* address) {
    socklen_t size = sizeof *address;
    int result = socket(AF_INET, type, 0);
    *address = (struct sockaddr_in){AF_INET, 0, {htonl(INADDR_LOOPBACK)}};
    CHECK(bind(result, (struct sockaddr*)address, size) == 0);
    CHECK(getsockname(result, (struct sockaddr*)address, &size) == 0);
    return result;
}

CASE(two_threads_talk_over_tcp) {
    struct sockaddr_in address;
    char answer[8] = {0};
    int listener = bound_to_loopback(SOCK_STREAM, &address);
    int client = socket(AF_INET, SOCK_STREAM, 0);
    FAILS_WITH(ECONNREFUSED, connect(client, (struct sockaddr*)&address, sizeof address));
    CHECK(close(client) == 0 && listen(listener, 1) == 0);
    much[0] = much[sizeof much - 1] = 1;
    pthread_t server = start(count_from_client, &listener);
    client = socket(AF_INET, SOCK_STREAM, 0);
    CHECK(setsockopt(client, SOL_SOCKET, SO_SNDBUF, &(int){65536}, sizeof(int)) == 0);
    CHECK(connect(client, (struct sockaddr*)&address, sizeof address) == 0);
    CHECK(write(client, much, sizeof much) == sizeof much && read(client, answer, sizeof answer) == 4);
    CHECK(read(client, answer, sizeof answer) == 0);
    join(server);
    close(client), close(listener);
}

CASE(datagrams_have_senders_and_timeouts) {
    struct sockaddr_in address, sender;
    struct timeval timeout = {0, 20000};
    socklen_t size = sizeof sender;
    char text[4];
    int both = bound_to_loopback(SOCK_DGRAM, &address);
    CHECK(sendto(both, "abcdef", 6, 0, (struct sockaddr*)&address, sizeof address) == 6);
    CHECK(recvfrom(both, text, sizeof text, MSG_TRUNC, (struct sockaddr*)&sender, &size) == 6);
    CHECK(sender.sin_port == address.sin_port && setsockopt(both, SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof timeout) == 0);
    size = sizeof timeout;
    timeout.tv_usec = 0;
    CHECK(getsockopt(both, SOL_SOCKET, SO_RCVTIMEO, &timeout, &size) == 0 && timeout.tv_usec == 20000);
    FAILS_WITH(EAGAIN, read(both, text, 1));
    FAILS_WITH(EAGAIN, recv(both, text, 1, MSG_DONTWAIT));
    close(both);
}

CASE(a_descriptor_is_passed) {
    int pair[2];
    char text[8] = {0};
    _Alignas(long) char control[CMSG_SPACE(sizeof(int))] = {0};
    struct iovec piece = {text, 1};
    struct msghdr message = {.msg_iov = &piece, .msg_iovlen = 1, .msg_control = control};
    message.msg_controllen = sizeof control;
    int file = file_with("passed", "content");
    struct cmsghdr* rights = CMSG_FIRSTHDR(&message);
    *rights = (struct cmsghdr){.cmsg_len = CMSG_LEN(sizeof file), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
    memcpy(CMSG_DATA(rights), &file, sizeof file);
    CHECK(socketpair(AF_UNIX, SOCK_STREAM, 0, pair) == 0 && sendmsg(pair[0], &message, 0) == 1 && close(file) == 0);
    memset(control, 0, sizeof control);
    CHECK(recvmsg(pair[1], &message, 0) == 1 && message.msg_flags == 0 && rights->cmsg_len == CMSG_LEN(sizeof file));
    memcpy(&file, CMSG_DATA(rights), sizeof file);
    CHECK(read(file, text, sizeof text) == 7 && strcmp(text, "content") == 0);
    close(file), close(pair[0]), close(pair[1]);
}

CASE(lists_the_network_interfaces) {
    struct ifreq interfaces[64];
    struct ifconf list = {sizeof interfaces, {(char*)interfaces}};
    int unbound = socket(AF_INET, SOCK_DGRAM, 0);
    CHECK(ioctl(unbound, SIOCGIFCONF, &list) == 0 && list.ifc_len > 0 && list.ifc_len % sizeof(struct ifreq) == 0);
    CHECK(strcmp(interfaces[0].ifr_name, "lo") == 0 && interfaces[0].ifr_addr.sa_family == AF_INET);
    close(unbound);
}
