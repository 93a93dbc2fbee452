"""A warm start. A one-shot's time is imports, so a waiting process does them beforehand.

A command hands it arguments, environment, folder and open files, and passes signals on. The waiting
process is started with no keys, and only a copy of it that ends with the run reads a request.
"""

import marshal
import os
import signal
import socket
import stat
import struct
import sys
import threading
import time
import zlib
from contextlib import suppress
from typing import Any

IDLE_SECONDS, ANSWER_SECONDS, MOST_FILES = 600, 2, 200
# Python and the libraries read these once, as they start.
READ_AT_START = ("PYTHON", "LANG", "LC_", "TZ", "LD_", "DYLD_", "PYDANTIC_", "OPENSSL_", "HOME")
PASSED_ON = ("SIGINT", "SIGTERM", "SIGHUP", "SIGQUIT", "SIGWINCH", "SIGTSTP", "SIGCONT")
LONGEST_FOLDER = 85  # a socket's whole path may have 103 characters
NUMBER = struct.Struct("i")
_command: socket.socket | None = None  # in a process that runs for a command


def hand_over(start: bool = True) -> int | None:
    """The exit code of a warm run; None if this process must do the work, and may `start` a
    waiting one when it ends."""
    if _command or sys.platform == "win32" or os.environ.get("CHATBOT_WARM") == "0":
        return None
    import atexit

    try:
        files = [int(fd) for fd in os.listdir("/dev/fd") if _is_inherited(int(fd))]
        os.umask(umask := os.umask(0o077))
        ignored = [int(s) for s in signal.valid_signals() if signal.getsignal(s) == signal.SIG_IGN]
        state = sys.argv, sys.path, dict(os.environb), os.getcwd(), umask, files, ignored
        address, link = _address(), socket.socket(socket.AF_UNIX)
    except OSError:
        return None
    if not {0, 1, 2} <= set(files) or len(files) > MOST_FILES:
        return None
    with link:
        try:
            link.settimeout(ANSWER_SECONDS)
            link.connect(address)
            socket.send_fds(link, [NUMBER.pack(len(request := marshal.dumps(state)))], files)
            link.sendall(request)
            [pid] = NUMBER.unpack(link.recv(NUMBER.size))
            link.settimeout(None)
            link.sendall(b"!")  # only now may it act, so no run happens twice
        except (OSError, struct.error):
            if start:
                atexit.register(_start, address)
            return None
        for name in PASSED_ON:
            signal.signal(signal.Signals[name], lambda number, _: _pass_on(number, pid))
        with suppress(OSError, struct.error):
            return int(NUMBER.unpack(link.recv(NUMBER.size))[0])
    print("error: The run was killed. Is the memory full?", file=sys.stderr)
    return 1


def report_exit(code: int) -> None:
    if _command:
        os.closerange(0, _command.fileno())  # no pipe stays open while this process is taken apart
        with suppress(OSError):
            _command.sendall(NUMBER.pack(code))


def serve(address: str) -> None:
    """Returns in a process that has taken a command's place."""
    import fcntl
    import gc

    from chatbot.cli.imports import defer_unused

    with open(f"{address}.lock", "w") as lock, socket.socket(socket.AF_UNIX) as listener:
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        gc.disable()
        defer_unused()
        from chatbot.cli.rehearsal import rehearse

        with suppress(Exception):  # it only saves time
            rehearse()
        for thread in set(threading.enumerate()) - {threading.current_thread()}:
            thread.join(1)
        gc.collect()
        gc.freeze()
        with suppress(FileNotFoundError):
            os.unlink(address)
        listener.bind(address)
        listener.listen(64)
        link = _wait(listener, address)
    if not _can_fork():
        _start(address)
    _take_over(link)


def _can_fork() -> bool:
    """Where forking is unsafe, the waiting process is used once and leaves a successor."""
    return sys.platform == "linux" and threading.active_count() == 1


def _wait(listener: socket.socket, address: str) -> socket.socket:
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    listener.settimeout(2)
    used = time.monotonic()
    while time.monotonic() - used < IDLE_SECONDS and os.path.exists(address):
        with suppress(TimeoutError):
            link, used = listener.accept()[0], time.monotonic()
            if not _can_fork() or not os.fork():
                return link
            link.close()
    for path in (address, f"{address}.lock"):
        with suppress(OSError):
            os.unlink(path)
    os._exit(0)


def _take_over(link: socket.socket) -> None:
    global _command
    import fcntl
    import tempfile

    size, received, _, _ = socket.recv_fds(link, NUMBER.size, MOST_FILES)
    request = link.recv(NUMBER.unpack(size)[0], socket.MSG_WAITALL)
    sys.argv[:], sys.path[:], environment, folder, umask, files, ignored = marshal.loads(request)
    # Out of the way first, since any of them may have the number that another is to get.
    ours = [link.detach(), *received]
    own, *moved = (fcntl.fcntl(fd, fcntl.F_DUPFD_CLOEXEC, max(*files, *ours) + 1) for fd in ours)
    for fd in ours:
        os.close(fd)
    for fd, number in zip(moved, files, strict=True):
        os.dup2(fd, number)
        os.close(fd)
    for number, name in enumerate(("stdin", "stdout", "stderr")):
        was: Any = getattr(sys, name)
        by_line = 1 if number == 2 or os.isatty(number) else -1
        stream = os.fdopen(number, was.mode, by_line, was.encoding, was.errors, closefd=False)
        setattr(sys, name, stream)
        setattr(sys, f"__{name}__", stream)
    os.environb.clear()
    os.environb.update(environment)
    os.chdir(folder)
    os.umask(umask)
    tempfile.tempdir = None
    for name in (*PASSED_ON, "SIGCHLD"):
        usual = signal.default_int_handler if name == "SIGINT" else signal.SIG_DFL
        signal.signal(
            signal.Signals[name], signal.SIG_IGN if signal.Signals[name] in ignored else usual
        )
    link = _command = socket.socket(fileno=own)
    link.sendall(NUMBER.pack(os.getpid()))
    if not link.recv(1):
        os._exit(0)

    def end_with_the_command() -> None:
        with suppress(OSError):
            link.recv(1)
        os._exit(1)

    threading.Thread(target=end_with_the_command, daemon=True).start()


def _pass_on(number: int, pid: int) -> None:
    with suppress(OSError):
        os.kill(pid, signal.SIGSTOP if number == signal.SIGTSTP else number)
    if number == signal.SIGTSTP:
        os.kill(os.getpid(), signal.SIGSTOP)


def _start(address: str) -> None:
    import subprocess

    code = "import sys; sys.path[:] = sys.argv[2:]; from chatbot.cli import main; main(sys.argv[1])"
    quiet: Any = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL)
    with suppress(OSError):
        subprocess.Popen(
            [sys.executable, "-c", code, address, *_import_path()],
            env=_start_environment(),
            cwd=os.path.dirname(address),
            start_new_session=True,
            **quiet,
        )


def _address() -> str:
    """One for each version of the code, and for each set of limits that a process runs under."""
    import resource

    base = os.environ.get("XDG_RUNTIME_DIR") or os.environ.get("TMPDIR") or "/tmp"
    with suppress(FileExistsError):
        os.mkdir(folder := os.path.join(base, f"chatbot-{os.getuid()}"), 0o700)
    about = os.lstat(folder)
    is_private = about.st_uid == os.getuid() and about.st_mode == stat.S_IFDIR | 0o700
    if not is_private or len(folder) > LONGEST_FOLDER:
        raise PermissionError(folder)
    package, *libraries = _import_path()
    sources = [
        os.path.join(parent, name)
        for parent, _, names in os.walk(os.path.join(package, "chatbot"))
        for name in names
        if name.endswith(".py")
    ]
    stamps = [
        (path, os.stat(path).st_ctime_ns) for path in sources + libraries if os.path.exists(path)
    ]
    limits = [resource.getrlimit(n) for name, n in vars(resource).items() if "RLIMIT_" in name]
    identity = [sys.executable, sys.flags, stamps, limits, os.getgid(), os.getgroups(), os.nice(0)]
    identity += [sorted(_start_environment().items()), *_confinement()]
    text = repr(identity).encode()
    return os.path.join(folder, f"{zlib.crc32(text):x}{zlib.crc32(text[::-1]):x}")


def _confinement() -> list[str]:
    """A command in a container or a sandbox must not be run outside it."""
    if sys.platform != "linux":
        return []
    with open("/proc/self/cgroup") as group, open("/proc/self/status") as status:
        rights = [line for line in status if line.startswith(("Cap", "NoNew", "Seccomp", "Cpus_"))]
        spaces = [os.readlink(f"/proc/self/ns/{name}") for name in ("mnt", "net", "pid", "user")]
        return [group.read(), *rights, *spaces]


def _import_path() -> list[str]:
    """The package's folder, and all others but the script's own or the working directory."""
    package = os.path.dirname(os.path.dirname(os.path.dirname(os.path.abspath(__file__))))
    return [package, *(path for path in sys.path[1:] if path != package)]


def _start_environment() -> dict[str, str]:
    return {
        name: value
        for name, value in os.environ.items()
        if name.startswith(READ_AT_START) and not name.startswith(("LANGSMITH", "LANGCHAIN"))
        if not any(word in name for word in ("KEY", "TOKEN", "SECRET"))
    }


def _is_inherited(fd: int) -> bool:
    with suppress(OSError):
        return os.get_inheritable(fd)
    return False
