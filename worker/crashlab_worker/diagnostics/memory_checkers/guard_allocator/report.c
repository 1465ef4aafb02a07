// Writes an error and its stacks as runner events, which memory_checkers/guard_report.py reads.
#include "guard.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

// Ends a process whose report has deadlocked, as on a lock that the faulting thread holds.
constexpr unsigned REPORT_TIMEOUT_SECONDS = 30;
// The index of AttachCurrentThreadAsDaemon in JNI's invocation interface.
constexpr size_t ATTACH_AS_DAEMON_INDEX = 7;

typedef int GetCreatedJavaVms(void **machines, int capacity, int *count);
typedef int AttachThread(void *machine, void **environment, void *arguments);
typedef void DumpAllStacks(void *environment, void *unused_class);

static atomic_long reporting_thread_id;
static MemoryError reported_error;
static Stack access_stack;

bool has_reported_error() { return reporting_thread_id; }

const char *classify_overrun(const Allocation *allocation, uintptr_t address) {
    return address < allocation->start ? "heap_buffer_underflow" : "heap_buffer_overflow";
}

static const char *sanitize_for_json(char *text) {
    for (char *character = text; *character; character++) {
        if (*character < ' ' || *character == '"' || *character == '\\') {
            *character = '?';
        }
    }
    return text;
}

static void write_stack(const char *name, size_t thread_index, const uintptr_t addresses[], size_t capacity) {
    static Symbol symbol;
    for (size_t index = 0; index < capacity && addresses[index]; index++) {
        resolve_symbol(addresses[index], &symbol);
        emit_event("\"guard_frame\":{\"stack\":\"%s\",\"thread\":%zu,"
                   "\"module\":\"%s\",\"offset\":%zu,\"symbol\":\"%s\"}",
                   name, thread_index, sanitize_for_json(symbol.module), symbol.offset, sanitize_for_json(symbol.name));
    }
}

static void write_report() {
    static Stack other_stacks[MAX_OTHER_THREADS];
    const MemoryError *error = &reported_error;
    const Allocation *allocation = error->allocation;
    emit_event("\"guard_error\":{\"type\":\"%s\",\"access\":\"%s\",\"detected_by\":\"%s\",\"size\":%zu,\"offset\":%td}",
               error->type, error->access, error->detected_by, allocation ? allocation->size : 0,
               allocation ? (ptrdiff_t)(error->address - allocation->start) : 0);
    capture_other_threads(other_stacks);
    write_stack("access", 0, access_stack.addresses, access_stack.count);
    if (allocation) {
        write_stack("allocation", 0, allocation->allocated_at, MAX_STORED_FRAMES);
        write_stack("free", 0, allocation->freed_at, MAX_STORED_FRAMES);
    }
    for (size_t index = 0; index < MAX_OTHER_THREADS; index++) {
        write_stack("other", index, other_stacks[index].addresses, other_stacks[index].count);
    }
}

// A thread may call into the JVM only from native code, not from the JVM's own or from compiled Java.
static bool is_in_native_code() {
    for (size_t index = 0; index < access_stack.count; index++) {
        const char *module = find_module_name(access_stack.addresses[index]);
        if (strncmp(module, "libc.so", 7)) {
            return *module && strcmp(module, "libjvm.so");
        }
    }
    return false;
}

// Unlike an hs_err file, a thread dump has line numbers, and shows the Java caller of a native worker thread.
static void dump_java_threads() {
    GetCreatedJavaVms *get_machines = dlsym(RTLD_DEFAULT, "JNI_GetCreatedJavaVMs");
    DumpAllStacks *dump_stacks = dlsym(RTLD_DEFAULT, "JVM_DumpAllStacks");
    void *machine, *environment;
    int machine_count;
    if (get_machines && dump_stacks && is_in_native_code() && !get_machines(&machine, 1, &machine_count) &&
        machine_count && !(*(AttachThread ***)machine)[ATTACH_AS_DAEMON_INDEX](machine, &environment, nullptr)) {
        dump_stacks(environment, nullptr);
    }
}

void report_error(const MemoryError *error, ucontext_t *context) {
    // The demangler needs more stack space than a signal stack or a worker thread's stack may have.
    static char report_stack[8 * KIB * KIB];
    static ucontext_t caller_context, report_context;
    long thread_id = syscall(SYS_gettid), owner_id = 0;
    if (!atomic_compare_exchange_strong(&reporting_thread_id, &owner_id, thread_id)) {
        // Other threads block. If this thread is the owner, the report itself has faulted.
        while (owner_id != thread_id) {
            pause();
        }
        return;
    }
    is_guarding = false;
    signal(SIGALRM, SIG_DFL);
    alarm(REPORT_TIMEOUT_SECONDS);
    reported_error = *error;
    access_stack.count = capture_stack(access_stack.addresses, MAX_FRAMES);
    if (context) {
        extend_stack(&access_stack, context);
    }
    getcontext(&report_context);
    report_context.uc_stack = (stack_t){.ss_sp = report_stack, .ss_size = sizeof report_stack};
    report_context.uc_link = &caller_context;
    makecontext(&report_context, write_report, 0);
    swapcontext(&caller_context, &report_context);
    if (strcmp(error->detected_by, "padding")) {
        dump_java_threads();
    }
}

void report_and_terminate(const MemoryError *error) {
    report_error(error, nullptr);
    raise(SIGSEGV);
    abort();
}
