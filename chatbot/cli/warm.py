"""A warm start. A one-shot's time is imports, so a waiting process does them beforehand.

A command hands it arguments, environment, folder and open files, and passes signals on. The waiting
process is started with no keys, and only a copy of it that ends with the run reads a request.
"""

import atexit
import marshal
import os
import signal
import socket
import stat
import sys
import time
import zlib
from collections.abc import Callable
from contextlib import suppress

TYPE_CHECKING = False  # importing `typing` for it would slow every start
if TYPE_CHECKING:
    from typing import Any

# Where forking is unsafe, the waiting process is used once and starts a successor.
FORKS = sys.platform == "linux"
IDLE_SECONDS, ANSWER_SECONDS = 600, 2
MOST_FILES, MOST_WAITING = 200, 3
# Python and the libraries read these once, as they start.
READ_AT_START = ("PYTHON", "LANG", "LC_", "TZ", "LD_", "DYLD_", "PYDANTIC_", "OPENSSL_", "HOME")
PASSED_ON = ("SIGINT", "SIGTERM", "SIGHUP", "SIGQUIT", "SIGWINCH", "SIGTSTP", "SIGCONT")
LONGEST_FOLDER = 85  # a socket's whole path may have 103 characters
Outcome = int | list[str]  # an exit code, or a program that is to have the terminal next
_command: socket.socket | None = None  # in a process that runs for a command
_unanswered: str | None = None  # the address at which this command found nobody waiting


def hand_over() -> Outcome | None:
    """None if this process must do the work itself."""
    global _unanswered
    if sys.platform == "win32" or os.environ.get("CHATBOT_WARM") == "0":
        return None
    with socket.socket(socket.AF_UNIX) as link:
        try:
            link.settimeout(ANSWER_SECONDS)
            _unanswered = _address()
            link.connect(_unanswered)
            pid = _receive(link)  # no file is sent before someone is there to close it again
            link.settimeout(None)
            _send_request(link)
            _receive(link)  # it has begun, and from here on nothing may run a second time
        except OSError, EOFError:
            return None
        _unanswered = None
        numbers = [signal.Signals[name] for name in PASSED_ON]
        before = [signal.signal(n, lambda number, _: _pass_on(number, pid)) for n in numbers]
        try:
            outcome: Outcome | None = _receive(link)
        except OSError, EOFError:
            print("error: The run was killed. Is the memory full?", file=sys.stderr)
            return 1
    for number, handler in zip(numbers, before, strict=True):
        signal.signal(number, handler)
    return outcome


def hand_over_one_shot() -> Outcome | None:
    """A one-shot is worth a waiting process: to use one up, and to leave one behind."""
    outcome = None if FORKS or _command else hand_over()
    if _unanswered:
        atexit.register(_start, _unanswered)
    return outcome


def require_terminal() -> None:
    """A warm run does not control the terminal. Before it has done anything, it can step back."""
    if _command:
        _finish(_command, None)


def serve(address: str, rehearse: Callable[[], None], run: Callable[[], Outcome]) -> None:
    """The waiting process."""
    import fcntl
    import gc
    import threading

    with open(f"{address}.lock", "w") as lock, socket.socket(socket.AF_UNIX) as listener:
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        gc.disable()
        with suppress(Exception):  # it only saves time
            rehearse()
        for thread in set(threading.enumerate()) - {threading.current_thread()}:
            thread.join(1)
        gc.freeze()
        _make_room(address)
        listener.bind(address)
        listener.listen(64)
        can_fork = FORKS and threading.active_count() == 1
        link = _wait(listener, address, can_fork)
    if not can_fork:
        _start(address)
    try:
        link = _take_over(link)
    except BaseException:  # it may have the command's streams already, so it leaves in silence
        os._exit(0)

    def end_with_the_command() -> None:
        with suppress(OSError):
            link.recv(1)
        os._exit(1)

    threading.Thread(target=end_with_the_command, daemon=True).start()
    try:
        _finish(link, run())
    except BaseException as error:  # as Python ends a cold run
        sys.excepthook(type(error), error, error.__traceback__)
        _finish(link, 1)


def _send_request(link: socket.socket) -> None:
    files = [int(fd) for fd in os.listdir("/dev/fd") if _is_inherited(int(fd))]
    if not {0, 1, 2} <= set(files) or len(files) > MOST_FILES:
        raise OSError("these files cannot be passed on")
    umask = os.umask(0o077)  # it can be read only by setting it
    os.umask(umask)
    ignored = [int(s) for s in signal.valid_signals() if signal.getsignal(s) == signal.SIG_IGN]
    socket.send_fds(link, [b"."], files)
    _send(link, (sys.argv, sys.path, dict(os.environb), os.getcwd(), umask, files, ignored))


def _send(link: socket.socket, value: Any) -> None:
    data = marshal.dumps(value)
    link.sendall(len(data).to_bytes(4) + data)


def _receive(link: socket.socket) -> Any:
    size = int.from_bytes(link.recv(4, socket.MSG_WAITALL))
    return marshal.loads(link.recv(size, socket.MSG_WAITALL))


def _finish(link: socket.socket, outcome: Outcome | None) -> None:
    os.closerange(0, link.fileno())  # no pipe stays open while this process is taken apart
    with suppress(OSError):
        _send(link, outcome)
    os._exit(0)


def _make_room(address: str) -> None:
    """Each change of the code would leave another process. One whose socket is gone leaves."""
    sockets = [entry for entry in os.scandir(os.path.dirname(address)) if "." not in entry.name]
    with suppress(FileNotFoundError):
        sockets.sort(key=lambda entry: entry.stat().st_mtime, reverse=True)
    for path in [address, *(entry.path for entry in sockets[MOST_WAITING - 1 :])]:
        with suppress(FileNotFoundError):
            os.unlink(path)


def _wait(listener: socket.socket, address: str, can_fork: bool) -> socket.socket:
    """Returns in the process that is to serve a command."""
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    listener.settimeout(2)
    used = time.monotonic()
    while time.monotonic() - used < IDLE_SECONDS and os.path.exists(address):
        with suppress(TimeoutError, FileNotFoundError):
            link, used = listener.accept()[0], time.monotonic()
            if not can_fork or not os.fork():
                return link
            link.close()
            os.utime(address)
    for path in (address, f"{address}.lock"):
        with suppress(OSError):
            os.unlink(path)
    os._exit(0)


def _take_over(link: socket.socket) -> socket.socket:
    """This process becomes like the command. Returns the link under its new number."""
    global _command
    import fcntl
    import tempfile

    _send(link, os.getpid())
    received = socket.recv_fds(link, 1, MOST_FILES)[1]
    sys.argv[:], sys.path[:], environment, folder, umask, files, ignored = _receive(link)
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
    for number in (signal.Signals[name] for name in (*PASSED_ON, "SIGCHLD")):
        usual = signal.default_int_handler if number == signal.SIGINT else signal.SIG_DFL
        signal.signal(number, signal.SIG_IGN if number in ignored else usual)
    _command = socket.socket(fileno=own)
    _send(_command, True)
    return _command


def _pass_on(number: int, pid: int) -> None:
    with suppress(OSError):
        os.kill(pid, signal.SIGSTOP if number == signal.SIGTSTP else number)
    if number == signal.SIGTSTP:
        os.kill(os.getpid(), signal.SIGSTOP)


def _start(address: str) -> None:
    import subprocess

    code = "import sys; sys.path[:] = sys.argv[2:]; from chatbot.cli.process import wait; wait()"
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
    folder = os.path.join(base, f"chatbot-{os.getuid()}")
    with suppress(FileExistsError):
        os.mkdir(folder, 0o700)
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
