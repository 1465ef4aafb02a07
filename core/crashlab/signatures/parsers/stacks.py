"""Parses the stack of a crashed or hung process from JVM, Python, debugger and OS output."""

import re
from itertools import pairwise
from typing import NamedTuple

from crashlab.patterns.normalization import normalize_log
from crashlab.patterns.searchable_log import SearchableLog
from crashlab.signatures.parsers.exceptions import JAVA_FRAME
from crashlab.signatures.parsers.frames import (
    format_java_frame,
    format_native_frame,
    format_python_frame,
    normalize_module_name,
    select_specific_frames,
)

MAX_FRAMES, MAX_FRAME_LENGTH = 32, 200
_MAX_DUMP_LENGTH, _MAX_LINE_LENGTH = 512 * 1024, 4000
_LIBRARY = r"(?<![\w.+-])[\w.+-]{1,80}?\.(?:so|dll|dylib|pyd|jnilib|exe)(?:\.\d+)*"
# Each entry is a literal that identifies the format, and a pattern for one line of its native backtrace.
_NATIVE_FRAME_FORMATS = (
    ("+0x", r"^[# \t]*[CV] +\[(?P<module>[^\]\n]{1,80}?)\+0x\w+\](?P<symbol>.*)"),  # HotSpot
    ("#0 ", r"^ *#\d+ +(?:0x\w+ in )?(?!pc )(?P<symbol>\S.*\()(?:.* from \S*/(?P<module>\S+))?"),  # gdb
    ("frame #", r"frame #\d+: 0x\w+ (?P<module>[^`\s]+)`(?P<symbol>.*)"),  # lldb
    (
        " pc ",
        rf"#\d+ pc \w+ +(?:\S*/)?(?P<module>{_LIBRARY})(?: \(offset \w+\))?(?: \((?!BuildId)(?P<symbol>.*))?",
    ),
    (" Crashed:", r"^\d+ +(?P<module>\S+)\s+0x[0-9a-f]+ (?P<symbol>.*)"),  # macOS
    (".dll!", rf"(?P<module>{_LIBRARY})!(?P<symbol>.*)"),  # Visual Studio
    ("RetAddr", r" (?P<module>\w+)!(?P<symbol>.*)"),  # WinDbg
    ("    @ ", r"^ +@ +0x[0-9a-f]+ +(?:(?:\d+|\(unknown\)) +)?(?P<symbol>.*)"),  # glog, Abseil
    ("[0x", rf"(?P<module>{_LIBRARY})\((?P<symbol>\w*)\+0x\w+\) ?\[0x"),  # backtrace_symbols
)
# gdb prints the innermost frame without a number when the program stops.
_GDB_STOP_LINE = re.compile(
    r"(received signal SIG\w+, .{0,80}\n(?:\s{0,4}\[(?:Switching to|New Thread|Thread) .{0,200}\n){0,20}\n?) {0,8}"
    r"(?=0x\w+ in |[A-Za-z_].{0,4000}? \(.{0,4000}\)\s+(?:at \S+:\d|from \S*/))"
)
_FAULTING_MODULE = (
    "module name|exception thrown at|unhandled exception at|segfault at|trap ",
    rf"(?:Fault(?:ing)? module name:\s*|exception (?:thrown )?at \w+ \("
    rf"| sp:? ?\w+ error:? ?\w+ in )({_LIBRARY})",
)
_HOTSPOT_JAVA_FRAME = r"(?m)^[# \t]*[jJ] +(?:\d+%? +)?(?:[cC][12] +|jvmci +)?([\w$./<>]+)\("
_DUMPED_PYTHON_FRAME = r'File "([^"\n]{1,400})", line \d+ in (\S+)'
_LOCATED_PYTHON_FRAME = r'File "([^"\n]{1,400})", line (\d{1,9}),? in (\S+)(?:\n +(?! |File ")(.*))?'
_NOT_A_SCRIPT = re.compile(r"^<|ipykernel|ipython-input|/lib/python\d|\\[Ll]ib\\")


class Stack(NamedTuple):
    frames: list[str]
    module: str | None = None


class ScriptFrame(NamedTuple):
    file: str
    line: int
    function: str
    # The source line that a traceback quotes. Empty for a faulthandler dump.
    source: str


def read_script_frames(output: str) -> list[ScriptFrame]:
    """Return the failing thread's Python frames outside libraries and notebooks, innermost first."""
    text = normalize_log(output[-_MAX_DUMP_LENGTH:])
    is_dump = "(most recent call first):" in text
    _, heading, section = text.rpartition("Current thread " if is_dump else "(most recent call last):")
    section = re.split(r"Thread 0x|Stack \(most", section)[0] if heading else ""
    frames = [
        ScriptFrame(frame.rpartition(":")[0], int(line), function, "" if is_dump else source.strip())
        for path, line, function, source in re.findall(_LOCATED_PYTHON_FRAME, section)
        if (frame := format_python_frame(path, function))
        and "/" not in frame
        and not _NOT_A_SCRIPT.search(path)
    ]
    return (frames if is_dump else frames[::-1])[:MAX_FRAMES]


def truncate_frames(frames: list[str]) -> list[str]:
    """Return at most `MAX_FRAMES` distinct frames, each cut to `MAX_FRAME_LENGTH`. A recursion is listed once."""
    return [frame[:MAX_FRAME_LENGTH] for frame in dict.fromkeys(frames)][:MAX_FRAMES]


def parse_fatal_stack(text: str) -> Stack:
    """Return the native and managed frames of the fault in `text`, innermost first, and the faulting library."""
    native_frames, module = _parse_native_stack(text)
    if module is None and (module_match := SearchableLog(text).find_first(*_FAULTING_MODULE)):
        module = module_match[1]
    managed_frames = _parse_hotspot_java_stack(text) or _parse_python_stack(text)
    return Stack([*native_frames[: MAX_FRAMES // 2 if managed_frames else None], *managed_frames], module)


def parse_hang_stack(output: str) -> list[str]:
    """Return the stack of a hung process, innermost first, from a JVM thread dump, a faulthandler dump or gdb."""
    text = normalize_log(output[-_MAX_DUMP_LENGTH:])
    return truncate_frames(
        _parse_java_thread_dump(text) or _parse_python_stack(text) or _parse_native_stack(text).frames
    )


def _parse_native_stack(text: str) -> Stack:
    text = text.replace("\n   from /", " from /")
    if "#0 " not in text and "received signal" in text:
        text = _GDB_STOP_LINE.sub(r"\1#0  ", text, count=1)
    # The frames above this marker belong to the signal handler.
    after_handler = text.partition("<signal handler called>")[2]
    for literal, pattern in _NATIVE_FRAME_FORMATS:
        if literal not in text:
            continue
        section = (
            text.partition(literal)[2].partition("\n\n")[0]
            if literal == " Crashed:"
            else after_handler or text
        )
        if lines := _match_first_thread(section, pattern):
            modules = [line.groupdict().get("module") for line in lines]
            frames = [frame for line in lines if (frame := format_native_frame(line["symbol"] or ""))]
            # An abort is always raised in the C library, so the caller's library is the relevant one.
            is_abort = any(frame.endswith("abort") for frame in frames)
            caller_modules = (name for name in modules if is_abort and normalize_module_name(name))
            return Stack(frames, next(caller_modules, modules[0]))
    return Stack([])


def _match_first_thread(text: str, pattern: str) -> list[re.Match[str]]:
    search = re.compile(pattern).search
    lines: list[re.Match[str]] = []
    for line in text.split("\n"):
        if len(lines) > 2 * MAX_FRAMES or (lines and line.startswith("Thread ")):
            break
        if match := search(line[:_MAX_LINE_LENGTH]):
            lines.append(match)
    return lines


def _parse_hotspot_java_stack(text: str) -> list[str]:
    if "Java frames:" not in text and "Problematic frame" not in text:
        return []
    return [frame for method in re.findall(_HOTSPOT_JAVA_FRAME, text) if (frame := format_java_frame(method))]


def _parse_python_stack(text: str) -> list[str]:
    """Return the frames of the faulting thread or, if no Python thread faulted, of one that is in a library."""
    heading = "(most recent call first):"
    if heading not in text:
        return []
    parts = text.split(heading)
    threads = []
    for preceding_text, body in pairwise(parts):
        lines = re.findall(_DUMPED_PYTHON_FRAME, body)
        frames = [frame for path, function in lines if (frame := format_python_frame(path, function))]
        if frames and "Current thread" in preceding_text[-60:]:
            return frames
        threads.append(frames)
    # The main thread is printed last.
    return next((frames for frames in reversed(threads) if select_specific_frames(frames)), threads[-1])


def _parse_java_thread_dump(text: str) -> list[str]:
    """Return the frames of a running thread in the framework, else of a waiting one, else of the main thread."""
    _, heading, dump = text.rpartition("Full thread dump")
    best_thread: tuple[tuple[bool, ...], list[str]] = ((), [])
    for thread in dump.split('\n"')[1:] if heading else []:
        method_matches = (re.match(JAVA_FRAME, line[:600]) for line in thread.split("\n"))
        frames = [frame for match in method_matches if match and (frame := format_java_frame(match[1]))]
        is_main, is_daemon = thread.startswith('main"'), " daemon " in thread.partition("\n")[0]
        is_in_library = bool(select_specific_frames(frames))
        priority = (
            bool(frames),
            is_in_library and "RUNNABLE" in thread,
            not is_daemon,
            is_in_library,
            is_main,
        )
        if priority > best_thread[0]:
            best_thread = (priority, frames)
    return best_thread[1]
