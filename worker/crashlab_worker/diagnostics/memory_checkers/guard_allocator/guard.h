// An LD_PRELOAD allocator that puts heap buffers between inaccessible pages. See docs/memory-errors.md.
#pragma once

#define _GNU_SOURCE
#include <signal.h>
#include <stdatomic.h>
#include <stddef.h>
#include <stdint.h>
#include <ucontext.h>

#define EXPORTED [[gnu::visibility("default")]]

constexpr size_t KIB = 1024;
constexpr size_t PAGE_BYTES = 4 * KIB;

static inline uintptr_t align_down(uintptr_t value, size_t alignment) { return value & ~(alignment - 1); }

static inline uintptr_t align_up(uintptr_t value, size_t alignment) {
    return align_down(value + alignment - 1, alignment);
}

// startup.c: the configuration, and the runner events that the supervisor reads.

typedef struct {
    // Whether a buffer starts at its first page, which exposes underflows, or ends at its last page.
    bool align_to_start;
    // If nonzero, writes to the page that holds `watched_offset` are single-stepped in buffers of this size.
    size_t watched_size;
    ptrdiff_t watched_offset;
    // Whether accesses to the partly used last page of a tensor are single-stepped.
    bool watch_padding;
    // Whether a plain allocation is aligned only as an array of its size must be, which leaves no padding after it.
    bool relax_alignment;
} Options;

extern Options options;
// True only in a Python interpreter or a JVM.
extern bool is_enabled;
// Set once the runner has imported the framework.
extern atomic_bool is_guarding;

[[gnu::format(printf, 1, 2)]] void emit_event(const char *format, ...);

// stacks.c

constexpr size_t MAX_FRAMES = 64;
constexpr size_t MAX_STORED_FRAMES = 20;
constexpr size_t MAX_OTHER_THREADS = 4;

// Each address lies inside an instruction: the faulting one, or a call.
typedef struct {
    size_t count;
    uintptr_t addresses[MAX_FRAMES];
} Stack;

void initialize_stacks();
// Omits the frames of this library and of its signal handlers. Returns the frame count.
size_t capture_stack(uintptr_t addresses[], size_t capacity);
// If unwinding stopped in code without call frame information, continues from a return address on the stack.
void extend_stack(Stack *stack, ucontext_t *context);
// Called on SIGSEGV. Does not return if `extend_stack` caused the fault.
void abort_stack_extension();
// Returns the distance from the calling function's canonical frame address to that of its caller, or 0.
size_t measure_caller_frame();
// Fills `stacks` with the other threads' stacks that have the most frames in the framework.
void capture_other_threads(Stack stacks[static MAX_OTHER_THREADS]);
// Called on SIGTRAP. Returns false if `capture_other_threads` did not send it.
bool handle_stack_request(const siginfo_t *info);
uintptr_t find_function_start(uintptr_t address);

// symbols.c

constexpr size_t MAX_SYMBOL_BYTES = 3 * KIB;

typedef struct {
    // Empty for code that was generated at run time.
    char module[128];
    // The function's offset in the module if its start is known, and otherwise that of the address.
    size_t offset;
    // Demangled, and empty if the module does not name the function.
    char name[MAX_SYMBOL_BYTES];
} Symbol;

void resolve_symbol(uintptr_t address, Symbol *symbol);
// Returns whether a symbol table gives the function at `address` a C++ name. It scans the table.
bool is_cpp_function(uintptr_t address);
// Returns the file name of the module that holds `address`, or "".
const char *find_module_name(uintptr_t address);

// heap.c

typedef enum : uint8_t { UNUSED, CHANGING, LIVE, FREED } SlotState;

typedef struct {
    _Atomic SlotState state;
    bool is_watched;
    // Selects the counter of policy.c that this allocation is charged to.
    uint32_t site_index;
    atomic_uint step_count;
    uintptr_t start;
    size_t size;
    uintptr_t allocated_at[MAX_STORED_FRAMES];
    uintptr_t freed_at[MAX_STORED_FRAMES];
} Allocation;

bool reserve_heap();
bool is_in_heap(uintptr_t address);
// Returns the latest allocation in the slot that holds `address`, or nullptr.
Allocation *find_allocation(uintptr_t address);
// The buffer is zeroed. Returns nullptr if no slot or mapping is available.
void *allocate_guarded(size_t size, size_t alignment, uint32_t site_index, bool is_tensor);
void free_guarded(void *pointer);
// Returns the address of a modified padding byte of `allocation` in `page`, or 0.
uintptr_t find_modified_padding(const Allocation *allocation, uintptr_t page);
int get_watch_protection();
// Reports a live allocation whose padding was modified. Called when the process exits.
void check_live_allocations();

// policy.c

constexpr uint32_t NO_SITE = 0;

typedef struct {
    size_t size;
    size_t alignment;
    uintptr_t return_address;
    // The address of the stack slot that holds `return_address`.
    const uintptr_t *return_slot;
    bool is_tensor;
} Request;

void initialize_policy();
// Returns whether `address` is code of the interpreter, the JVM or glibc.
bool is_runtime_code(uintptr_t address);
// Returns nullptr if the request is left to glibc.
void *allocate_if_selected(const Request *request);
void release_quota(uint32_t site_index);

// overreads.c

void initialize_overreads();
bool is_benign_overread(const Allocation *allocation, uintptr_t address, uintptr_t instruction);

// faults.c

void install_fault_handlers();
// Returns false in a child of vfork(), which shares this library's state with its parent.
bool is_handling_process();

// report.c

typedef struct {
    // A MemoryErrorType of crashlab.domain.findings.
    const char *type;
    // "read", "write", or "" if unknown.
    const char *access;
    // "access" if the stack is that of the invalid access, or "padding" if it is that of a later check.
    const char *detected_by;
    uintptr_t address;
    const Allocation *allocation;
} MemoryError;

// Returns in only one thread of a process. Any other thread blocks until the process ends.
// `context` is that of the fault, or nullptr.
void report_error(const MemoryError *error, ucontext_t *context);
// Reports an error that was detected outside the SIGSEGV handler, and raises SIGSEGV.
[[noreturn]] void report_and_terminate(const MemoryError *error);
bool has_reported_error();
const char *classify_overrun(const Allocation *allocation, uintptr_t address);
