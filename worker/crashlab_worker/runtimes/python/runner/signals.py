"""The signals and Windows statuses that indicate a native crash."""

FAULT_SIGNALS = ("SIGABRT", "SIGBUS", "SIGFPE", "SIGILL", "SIGSEGV")
WINDOWS_FAULT_STATUSES = (
    "0xC0000005",
    "0xC000001D",
    "0xC0000094",
    "0xC0000095",
    "0xC00000FD",
    "0xC0000374",
    "0xC0000409",
)
