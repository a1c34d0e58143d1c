// `deny LIST COMMAND...` runs COMMAND as a sandbox would: the calls of each feature in LIST fail with EPERM.
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

static const struct {
    const char *feature;
    unsigned call;
} FEATURES[] = {{"namespaces", SYS_unshare}, {"landlock", SYS_landlock_create_ruleset}, {"seccomp", SYS_seccomp},
                {"perf", SYS_perf_event_open}, {"ptrace", SYS_ptrace}, {"ptrace", SYS_process_vm_readv}};

int main(int count, char **words) {
    struct sock_filter steps[16] = {BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0)};
    unsigned short length = 1;
    for (size_t at = 0; count > 2 && at < sizeof FEATURES / sizeof *FEATURES; at++) {
        if (!strstr(words[1], FEATURES[at].feature)) continue;
        steps[length++] = (struct sock_filter)BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, FEATURES[at].call, 0, 1);
        steps[length++] = (struct sock_filter)BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM);
    }
    steps[length++] = (struct sock_filter)BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW);
    struct sock_fprog filter = {length, steps};
    if (count > 2 && !prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) && !prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter))
        execv(words[2], words + 2);
    perror("deny");
    return 127;
}
