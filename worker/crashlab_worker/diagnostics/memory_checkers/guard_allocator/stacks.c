// Unwinds stacks with a private copy of libgcc's unwinder, which never allocates.
#include "guard.h"

#include <dirent.h>
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <setjmp.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>
#include <unwind.h>

constexpr int MAX_REQUESTED_THREADS = 512;
constexpr int MAX_WAIT_MILLISECONDS = 2000;
constexpr size_t MAX_SCANNED_WORDS = 4096;
// Unwinding from a stale return address yields fewer frames than this.
constexpr size_t MIN_PLAUSIBLE_FRAMES = 4;

typedef struct {
    uintptr_t *addresses;
    size_t count, capacity;
    // The canonical frame addresses of the first two frames that the unwinder passes outside this library.
    uintptr_t frame_addresses[2];
} Unwinding;

// The linker defines these bounds of this library's code.
[[gnu::visibility("hidden")]] extern const char __ehdr_start[], __etext[];

// The unwinder holds a lock of the dynamic loader, which must be free when another thread forks.
static atomic_int unwinding_count, forking_count;
[[gnu::tls_model("initial-exec")]] static thread_local bool is_unwinding;
[[gnu::tls_model("initial-exec")]] static thread_local sigjmp_buf *extension_recovery;

static Stack thread_stacks[MAX_REQUESTED_THREADS];
static atomic_int started_capture_count, finished_capture_count;
static atomic_bool is_requesting;

static void prepare_fork() {
    forking_count++;
    while (unwinding_count) {
        sched_yield();
    }
}

static void resume_parent() { forking_count--; }

static void resume_child() { forking_count = unwinding_count = 0; }

void initialize_stacks() { pthread_atfork(prepare_fork, resume_parent, resume_child); }

static _Unwind_Reason_Code record_frame(struct _Unwind_Context *context, void *argument) {
    Unwinding *unwinding = argument;
    int is_interrupted;
    uintptr_t address = _Unwind_GetIPInfo(context, &is_interrupted);
    // The single frame before an interrupted one is the signal trampoline.
    if (is_interrupted && unwinding->count == 1) {
        unwinding->count = 0;
    }
    if (address && (address < (uintptr_t)__ehdr_start || address >= (uintptr_t)__etext)) {
        if (unwinding->count < 2) {
            unwinding->frame_addresses[unwinding->count] = _Unwind_GetCFA(context);
        }
        unwinding->addresses[unwinding->count++] = address - !is_interrupted;
    }
    return unwinding->count < unwinding->capacity ? _URC_NO_REASON : _URC_END_OF_STACK;
}

static void unwind_stack(Unwinding *unwinding) {
    if (is_unwinding) {
        return;
    }
    is_unwinding = true;
    unwinding_count++;
    if (!forking_count) {
        _Unwind_Backtrace(record_frame, unwinding);
    }
    unwinding_count--;
    is_unwinding = false;
}

size_t capture_stack(uintptr_t addresses[], size_t capacity) {
    Unwinding unwinding = {.addresses = addresses, .capacity = capacity};
    unwind_stack(&unwinding);
    return unwinding.count;
}

size_t measure_caller_frame() {
    Unwinding unwinding = {.addresses = (uintptr_t[2]){}, .capacity = 2};
    unwind_stack(&unwinding);
    return unwinding.count == 2 ? unwinding.frame_addresses[1] - unwinding.frame_addresses[0] : 0;
}

uintptr_t find_function_start(uintptr_t address) {
    return (uintptr_t)_Unwind_FindEnclosingFunction((void *)(address + 1));
}

static bool is_return_address(uintptr_t address) {
    if (!find_function_start(address - 1)) {
        return false;
    }
    const unsigned char *code = (const unsigned char *)address;
    for (int length = 2; length <= 7; length++) {
        // An indirect call is FF /2.
        if (code[-length] == 0xFF && (code[1 - length] & 0x38) == 0x10) {
            return true;
        }
    }
    return code[-5] == 0xE8;
}

// The unwinder reads `context` as it passes the signal frame, and so starts at the call that `slot` returns to.
static size_t unwind_from_slot(const uintptr_t *slot, ucontext_t *context, uintptr_t addresses[], size_t capacity) {
    sigjmp_buf recovery;
    volatile size_t count = 0;
    if (!sigsetjmp(recovery, false)) {
        extension_recovery = &recovery;
        if (is_return_address(*slot)) {
            context->uc_mcontext.gregs[REG_RIP] = *slot - 1;
            context->uc_mcontext.gregs[REG_RSP] = (greg_t)(slot + 1);
            count = capture_stack(addresses, capacity);
        }
    }
    extension_recovery = nullptr;
    is_unwinding = false;
    return count;
}

void abort_stack_extension() {
    if (extension_recovery) {
        siglongjmp(*extension_recovery, 1);
    }
}

void extend_stack(Stack *stack, ucontext_t *context) {
    if (stack->count != 1) {
        return;
    }
    mcontext_t registers = context->uc_mcontext;
    const uintptr_t *slots = (const uintptr_t *)registers.gregs[REG_RSP];
    for (size_t index = 0; index < MAX_SCANNED_WORDS && stack->count == 1; index++) {
        size_t count = unwind_from_slot(&slots[index], context, &stack->addresses[1], MAX_FRAMES - 1);
        stack->count += count >= MIN_PLAUSIBLE_FRAMES ? count : 0;
    }
    context->uc_mcontext = registers;
}

static size_t count_framework_frames(const Stack *stack) {
    size_t count = 0;
    for (size_t index = 0; index < stack->count; index++) {
        count += !is_runtime_code(stack->addresses[index]);
    }
    return count;
}

bool handle_stack_request(const siginfo_t *info) {
    if (!is_requesting || info->si_code != SI_TKILL) {
        return false;
    }
    int index = started_capture_count++;
    if (index < MAX_REQUESTED_THREADS) {
        thread_stacks[index].count = capture_stack(thread_stacks[index].addresses, MAX_FRAMES);
        finished_capture_count++;
    }
    return true;
}

// opendir() would allocate, and the interrupted thread may hold a lock of malloc().
static int signal_other_threads() {
    alignas(struct dirent64) static char entries[32 * KIB];
    int directory = open("/proc/self/task", O_RDONLY | O_DIRECTORY), request_count = 0;
    long size = syscall(SYS_getdents64, directory, entries, sizeof entries);
    for (long position = 0; position < size && request_count < MAX_REQUESTED_THREADS;) {
        const struct dirent64 *entry = (const struct dirent64 *)(entries + position);
        long thread_id = atol(entry->d_name);
        if (thread_id && thread_id != syscall(SYS_gettid)) {
            request_count += !syscall(SYS_tgkill, getpid(), thread_id, SIGTRAP);
        }
        position += entry->d_reclen;
    }
    close(directory);
    return request_count;
}

void capture_other_threads(Stack stacks[static MAX_OTHER_THREADS]) {
    is_requesting = true;
    int request_count = signal_other_threads();
    for (int elapsed_ms = 0; finished_capture_count < request_count && elapsed_ms < MAX_WAIT_MILLISECONDS;
         elapsed_ms++) {
        usleep(1000);
    }
    for (size_t rank = 0; rank < MAX_OTHER_THREADS; rank++) {
        Stack *deepest = thread_stacks;
        for (int index = 1; index < request_count; index++) {
            if (count_framework_frames(&thread_stacks[index]) > count_framework_frames(deepest)) {
                deepest = &thread_stacks[index];
            }
        }
        stacks[rank] = *deepest;
        deepest->count = 0;
    }
}
