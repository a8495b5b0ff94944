"""Limits this thread to the system calls that a compiler needs. Any other looks as if the kernel lacked it."""

import errno
import socket
import termios
from collections.abc import Iterator
from contextlib import suppress

from seccompy import Action, ArgCmp, CmpOp, Filter, SeccompError, syscall_nr

# Landlock decides which files and processes these reach.
ALLOWED = """
    open openat openat2 creat close close_range read readv pread64 preadv preadv2 write writev pwrite64 pwritev pwritev2
    lseek sendfile splice copy_file_range fadvise64 readahead fallocate ftruncate truncate fsync fdatasync flock fcntl
    dup dup2 dup3 pipe pipe2 memfd_create eventfd eventfd2 umask getcwd chdir fchdir getdents getdents64
    stat fstat lstat newfstatat statx statfs fstatfs access faccessat faccessat2 readlink readlinkat
    mkdir mkdirat rmdir unlink unlinkat rename renameat renameat2 link linkat symlink symlinkat mknod mknodat

    brk mmap mprotect munmap mremap msync madvise mincore membarrier mlock munlock mseal map_shadow_stack get_mempolicy

    fork vfork execve execveat exit exit_group wait4 waitid pidfd_open prctl arch_prctl set_tid_address rseq
    futex futex_waitv set_robust_list sched_yield restart_syscall

    kill tkill tgkill pidfd_send_signal rt_sigaction rt_sigprocmask rt_sigreturn rt_sigpending rt_sigsuspend
    rt_sigtimedwait sigaltstack signalfd signalfd4 pause alarm getitimer setitimer

    poll ppoll select pselect6 epoll_create epoll_create1 epoll_ctl epoll_wait epoll_pwait epoll_pwait2
    nanosleep clock_nanosleep clock_gettime clock_getres gettimeofday time times
    timer_create timer_settime timer_gettime timer_delete timerfd_create timerfd_settime timerfd_gettime

    sendto sendmsg recvfrom recvmsg shutdown getsockname getpeername getsockopt setsockopt

    getpid getppid gettid getpgid getpgrp getsid getuid geteuid getgid getegid getresuid getresgid getgroups capget
    setuid setgid setreuid setregid setresuid setresgid getrlimit setrlimit getrusage getpriority getrandom getcpu
    uname sysinfo sched_getaffinity sched_getparam sched_getscheduler sched_get_priority_min sched_get_priority_max
"""
# These succeed and do nothing, since tools make them in passing. Landlock would let the first kind change any file of
# the user's, and the last two would take a toolchain out of the group that is killed with its worker.
IGNORED = """
    chmod fchmod fchmodat fchmodat2 chown fchown lchown fchownat utime utimes utimensat futimesat
    setpgid setsid
"""
_NEW_NAMESPACES = 0x7E020000
_HARMLESS_IOCTLS = ("FIONREAD", "FIONBIO", "FIOCLEX", "FIONCLEX", "TCGETS", "TIOCGWINSZ")


def restrict() -> list[str]:
    """Returns what this kernel leaves open."""
    try:
        _filter().load()
    except SeccompError as error:
        return [f"seccomp is missing ({error}): workers can use the network, and change the modes of files"]
    return []


def _filter() -> Filter:
    rules = Filter(Action.ERRNO | errno.ENOSYS)  # the C library then takes an older call, as `clone` for `clone3`
    for call in _numbers(ALLOWED):
        rules.allow(call)
    for call in _numbers(IGNORED):
        rules.errno(call, 0)
    for call in _numbers("getxattr lgetxattr fgetxattr listxattr llistxattr flistxattr setxattr lsetxattr fsetxattr"):
        rules.errno(call, errno.EOPNOTSUPP)
    rules.errno("socket", errno.EACCES)
    # A connected pair is a pipe. One of datagrams could still send to any address.
    for kind in (socket.SOCK_STREAM, socket.SOCK_SEQPACKET):
        rules.allow("socketpair", args=[ArgCmp(0, CmpOp.EQ, socket.AF_UNIX), ArgCmp(1, CmpOp.MASKED_EQ, kind, 0xF)])
    rules.allow("clone", args=[ArgCmp(0, CmpOp.MASKED_EQ, 0, _NEW_NAMESPACES)])
    for request in _HARMLESS_IOCTLS:
        rules.allow("ioctl", args={1: getattr(termios, request)})
    rules.errno("ioctl", errno.ENOTTY)
    # On the caller alone.
    rules.allow("prlimit64", args={0: 0})
    rules.allow("sched_setaffinity", args={0: 0})
    rules.allow("setpriority", args={0: 0, 1: 0})
    return rules


def _numbers(names: str) -> Iterator[int]:
    for name in names.split():
        with suppress(ValueError):  # Arm has only the newer calls, such as `openat` for `open`
            yield syscall_nr(name)
