// Handles SIGSEGV ahead of the program's own handler, and single-steps the accesses that are allowed.
#include "guard.h"

#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>
#include <sys/mman.h>
#include <unistd.h>

constexpr greg_t TRAP_FLAG = 0x100;
constexpr greg_t WRITE_FAULT = 0x2;
constexpr greg_t FETCH_FAULT = 0x10;
constexpr uintptr_t NULL_REGION_BYTES = 64 * KIB;
// A fault this close to the stack pointer is a stack overflow.
constexpr uintptr_t MAX_STACK_FAULT_DISTANCE_BYTES = 256 * KIB;
// A fault is attributed to a buffer if its distance is below this, or below the buffer's size.
constexpr size_t MIN_ATTRIBUTED_BYTES = 32 * KIB;
// A gather can touch one page for each of its 16 elements.
constexpr size_t MAX_UNPROTECTED_PAGES = 32;
// A step takes two signals and two system calls, so the number of steps in a tensor's padding is limited.
constexpr unsigned MAX_STEPS_PER_TENSOR = 512;
constexpr long MAX_PADDING_STEPS = 100'000;

typedef int JvmHandler(int number, siginfo_t *info, void *context, int abort_if_unrecognized);

extern int __sigaction(int number, const struct sigaction *action, struct sigaction *previous);

static struct sigaction program_fault_action, program_trap_action;
static pid_t handling_pid;
static JvmHandler *jvm_handler;
static atomic_long padding_step_count;

// The pages that are accessible until this thread's current instruction has completed.
[[gnu::tls_model("initial-exec")]] static thread_local struct {
    size_t count;
    uintptr_t pages[MAX_UNPROTECTED_PAGES];
} unprotected_pages;

static struct sigaction *find_program_action(int number) {
    return number == SIGSEGV ? &program_fault_action : number == SIGTRAP ? &program_trap_action : nullptr;
}

bool is_handling_process() { return getpid() == handling_pid; }

EXPORTED int sigaction(int number, const struct sigaction *action, struct sigaction *previous) {
    struct sigaction *program_action = find_program_action(number);
    // A child of vfork() resets its handlers, and shares the stored actions with its parent.
    if (!program_action || !is_handling_process()) {
        return __sigaction(number, action, previous);
    }
    struct sigaction old_action = *program_action;
    if (action) {
        *program_action = *action;
        if (action->sa_flags & SA_SIGINFO && !jvm_handler && !has_reported_error()) {
            jvm_handler = dlsym(RTLD_DEFAULT, "JVM_handle_linux_signal");
        }
    }
    if (previous) {
        *previous = old_action;
    }
    return 0;
}

EXPORTED sighandler_t signal(int number, sighandler_t handler) {
    struct sigaction action = {.sa_handler = handler, .sa_flags = SA_RESTART}, previous;
    return sigaction(number, &action, &previous) ? SIG_ERR : previous.sa_handler;
}

static void terminate_by_signal(int number) {
    __sigaction(number, &(struct sigaction){.sa_handler = SIG_DFL}, nullptr);
    raise(number);
}

static void call_program_handler(int number, siginfo_t *info, void *context) {
    struct sigaction *program_action = find_program_action(number), action = *program_action;
    if (action.sa_flags & SA_RESETHAND) {
        *program_action = (struct sigaction){.sa_handler = SIG_DFL};
    }
    if (action.sa_handler == SIG_DFL || (action.sa_handler == SIG_IGN && info->si_code > 0)) {
        terminate_by_signal(number);
    } else if (action.sa_flags & SA_SIGINFO) {
        action.sa_sigaction(number, info, context);
    } else if (action.sa_handler != SIG_IGN) {
        action.sa_handler(number);
    }
}

// Python's faulthandler prints the script's stack. A JVM's handler would take seconds, and exit with SIGABRT.
static void terminate_after_report(siginfo_t *info, void *context) {
    if (!jvm_handler) {
        call_program_handler(SIGSEGV, info, context);
    }
    terminate_by_signal(SIGSEGV);
}

static bool is_in_buffer_pages(const Allocation *allocation, uintptr_t address) {
    return address >= align_down(allocation->start, PAGE_BYTES) &&
           address < align_up(allocation->start + allocation->size, PAGE_BYTES);
}

static void step_instruction(uintptr_t page, int protection, ucontext_t *context) {
    // Another thread's step may protect the page again before this instruction has run.
    size_t index = 0;
    while (index < unprotected_pages.count && unprotected_pages.pages[index] != page) {
        index++;
    }
    if (index < MAX_UNPROTECTED_PAGES) {
        unprotected_pages.pages[index] = page;
        unprotected_pages.count += index == unprotected_pages.count;
    }
    mprotect((void *)page, PAGE_BYTES, protection);
    context->uc_mcontext.gregs[REG_EFL] |= TRAP_FLAG;
    sigdelset(&context->uc_sigmask, SIGTRAP);
}

static bool resume_if_allowed(Allocation *allocation, uintptr_t address, bool is_write, ucontext_t *context) {
    uintptr_t page = align_down(address, PAGE_BYTES), instruction = context->uc_mcontext.gregs[REG_RIP];
    bool is_in_buffer = address - allocation->start < allocation->size;
    if (allocation->state == FREED ||
        (!is_in_buffer && (is_write || !is_benign_overread(allocation, address, instruction)))) {
        return false;
    }
    if (!is_in_buffer_pages(allocation, address)) {
        step_instruction(page, PROT_READ, context);
    } else if (options.watched_size ||
               (++allocation->step_count < MAX_STEPS_PER_TENSOR && ++padding_step_count < MAX_PADDING_STEPS)) {
        step_instruction(page, PROT_READ | PROT_WRITE, context);
    } else {
        mprotect((void *)page, PAGE_BYTES, PROT_READ | PROT_WRITE);
    }
    return true;
}

static MemoryError classify_fault(const Allocation *allocation, const siginfo_t *info, greg_t fault_flags) {
    uintptr_t address = (uintptr_t)info->si_addr;
    // The kernel gives no address for a general protection fault, such as that of a non-canonical pointer.
    if (info->si_code == SI_KERNEL || fault_flags & FETCH_FAULT) {
        return (MemoryError){"wild_access", "", "access", address, nullptr};
    }
    MemoryError error = {"wild_access", fault_flags & WRITE_FAULT ? "write" : "read", "access", address, nullptr};
    if (address < NULL_REGION_BYTES) {
        error.type = "null_dereference";
    } else if (allocation && allocation->state == FREED) {
        if (is_in_buffer_pages(allocation, address)) {
            error.type = "use_after_free";
            error.allocation = allocation;
        }
    } else if (allocation) {
        size_t max_distance = allocation->size > MIN_ATTRIBUTED_BYTES ? allocation->size : MIN_ATTRIBUTED_BYTES;
        if (address + max_distance >= allocation->start &&
            address < allocation->start + allocation->size + max_distance) {
            error.type = classify_overrun(allocation, address);
            error.allocation = allocation;
        }
    }
    return error;
}

static bool is_stack_overflow(uintptr_t address, uintptr_t stack_pointer) {
    return !is_in_heap(address) &&
           address - stack_pointer + MAX_STACK_FAULT_DISTANCE_BYTES < 2 * MAX_STACK_FAULT_DISTANCE_BYTES;
}

static void handle_fault(int number, siginfo_t *info, void *argument) {
    abort_stack_extension();
    ucontext_t *context = argument;
    const greg_t *registers = context->uc_mcontext.gregs;
    uintptr_t address = (uintptr_t)info->si_addr;
    bool is_user_signal = info->si_code <= 0;
    int saved_errno = errno;
    Allocation *allocation = is_user_signal ? nullptr : find_allocation(address);
    if (is_user_signal && has_reported_error()) {
        terminate_after_report(info, context);
    } else if (allocation && !(registers[REG_ERR] & FETCH_FAULT) &&
               resume_if_allowed(allocation, address, registers[REG_ERR] & WRITE_FAULT, context)) {
        // The instruction is retried on return.
    } else if (!is_user_signal && !is_in_heap(address) && jvm_handler && jvm_handler(number, info, context, false)) {
        // A safepoint poll, an implicit null check or a Java stack overflow.
    } else if (is_user_signal || is_stack_overflow(address, registers[REG_RSP])) {
        call_program_handler(number, info, context);
    } else {
        MemoryError error = classify_fault(allocation, info, registers[REG_ERR]);
        report_error(&error, context);
        terminate_after_report(info, context);
    }
    errno = saved_errno;
}

static void reprotect_page(uintptr_t page) {
    const Allocation *allocation = find_allocation(page);
    if (!is_in_buffer_pages(allocation, page)) {
        // Replacing the page lets the kernel merge the mappings again.
        mmap((void *)page, PAGE_BYTES, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_FIXED, -1, 0);
    } else if (allocation->is_watched) {
        // A vector store can start inside the buffer and end in its padding.
        uintptr_t address = options.watched_size ? find_modified_padding(allocation, page) : 0;
        if (address) {
            report_and_terminate(
                &(MemoryError){classify_overrun(allocation, address), "write", "access", address, allocation});
        }
        mprotect((void *)page, PAGE_BYTES, get_watch_protection());
    }
}

static void handle_trap(int number, siginfo_t *info, void *argument) {
    ucontext_t *context = argument;
    int saved_errno = errno;
    if (handle_stack_request(info)) {
        // This thread's stack has been captured for the reporting thread.
    } else if (unprotected_pages.count) {
        context->uc_mcontext.gregs[REG_EFL] &= ~TRAP_FLAG;
        while (unprotected_pages.count) {
            reprotect_page(unprotected_pages.pages[--unprotected_pages.count]);
        }
    } else {
        call_program_handler(number, info, context);
    }
    errno = saved_errno;
}

static void record_handling_pid() { handling_pid = getpid(); }

void install_fault_handlers() {
    record_handling_pid();
    pthread_atfork(nullptr, nullptr, record_handling_pid);
    constexpr int flags = SA_SIGINFO | SA_ONSTACK | SA_NODEFER | SA_RESTART;
    __sigaction(SIGSEGV, &(struct sigaction){.sa_sigaction = handle_fault, .sa_flags = flags}, &program_fault_action);
    __sigaction(SIGTRAP, &(struct sigaction){.sa_sigaction = handle_trap, .sa_flags = flags}, &program_trap_action);
}
