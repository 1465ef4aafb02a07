// Starts the checker, and emits runner events by the protocol of docs/runners.md.
#include "guard.h"

#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

// Above the descriptors that a script is likely to close or replace.
constexpr int MIN_EVENT_DESCRIPTOR = 500;
constexpr size_t MAX_EVENT_BYTES = 4000;

Options options;
bool is_enabled;
atomic_bool is_guarding;

static char event_prefix[64];
static int event_descriptor = -1;

extern ssize_t __write(int descriptor, const void *data, size_t size);

static long read_integer_variable(const char *variable) {
    const char *text = getenv(variable);
    return text ? strtol(text, nullptr, 10) : 0;
}

// The options are not read at load time, since each fork of a warm runner has its own.
static void start_guarding() {
    options = (Options){
        .align_to_start = read_integer_variable("CRASHLAB_GUARD_ALIGN_TO_START"),
        .watched_size = read_integer_variable("CRASHLAB_GUARD_WATCHED_SIZE"),
        .watched_offset = read_integer_variable("CRASHLAB_GUARD_WATCHED_OFFSET"),
        .watch_padding = read_integer_variable("CRASHLAB_GUARD_WATCH_PADDING"),
        .relax_alignment = read_integer_variable("CRASHLAB_GUARD_RELAX_ALIGNMENT"),
    };
    if (!is_guarding) {
        initialize_policy();
        is_guarding = true;
    }
}

void emit_event(const char *format, ...) {
    char line[MAX_EVENT_BYTES];
    int length = snprintf(line, sizeof line, "%s{\"guard_pid\":%d,", event_prefix, getpid());
    va_list arguments;
    va_start(arguments);
    length += vsnprintf(line + length, sizeof line - length, format, arguments);
    va_end(arguments);
    if (length + 2 < (int)sizeof line) {
        memcpy(line + length, "}\n", 2);
        while (__write(event_descriptor, line, length + 2) < 0 && errno == EINTR) {}
    }
}

// The runner's first `phase` event follows the framework's import, whose allocations would exhaust the quotas.
EXPORTED ssize_t write(int descriptor, const void *data, size_t size) {
    ssize_t written_size = __write(descriptor, data, size);
    size_t prefix_length = strlen(event_prefix);
    if (is_enabled && !has_reported_error() && written_size > (ssize_t)prefix_length &&
        !memcmp(data, event_prefix, prefix_length) && memmem(data, written_size, "\"phase\"", 7)) {
        start_guarding();
        emit_event("\"guard_started\":true");
    }
    return written_size;
}

// A forked job and a child of `multiprocessing` exit without running destructors.
EXPORTED void _exit(int status) {
    if (is_guarding && is_handling_process()) {
        check_live_allocations();
    }
    _Exit(status);
}

// A child process has no CRASHLAB_EVENT_PREFIX, and its output may be a pipe, so it reopens the runner's descriptor.
static void open_event_descriptor() {
    char text[128];
    int runner_pid, runner_descriptor;
    const char *channel = getenv("CRASHLAB_GUARD_CHANNEL");
    const char *prefix = getenv("CRASHLAB_EVENT_PREFIX");
    if (channel && sscanf(channel, "%d %d %63s", &runner_pid, &runner_descriptor, event_prefix) == 3 &&
        runner_pid != getpid()) {
        snprintf(text, sizeof text, "/proc/%d/fd/%d", runner_pid, runner_descriptor);
        event_descriptor = open(text, O_WRONLY | O_CLOEXEC);
        if (event_descriptor >= 0) {
            start_guarding();
        }
    } else if (prefix) {
        snprintf(event_prefix, sizeof event_prefix, "%s", prefix);
        event_descriptor = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, MIN_EVENT_DESCRIPTOR);
        snprintf(text, sizeof text, "%d %d %s", getpid(), event_descriptor, event_prefix);
        setenv("CRASHLAB_GUARD_CHANNEL", text, true);
    }
}

[[gnu::constructor]] static void start_checker() {
    const char *program = program_invocation_short_name;
    if ((strncmp(program, "python", 6) && strcmp(program, "java")) || !reserve_heap()) {
        return;
    }
    initialize_stacks();
    initialize_overreads();
    open_event_descriptor();
    if (event_descriptor >= 0) {
        install_fault_handlers();
        is_enabled = true;
    }
}
