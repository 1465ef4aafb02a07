// The guarded heap: a PROT_NONE region for each size class, divided into slots of one buffer each.
//
// Slots are claimed in round-robin order, so a freed buffer stays inaccessible for as long as possible.
// There is no lock, which keeps every function usable after fork() and in a signal handler.
#include "guard.h"

#include <string.h>
#include <sys/mman.h>

constexpr size_t CLASS_COUNT = 19;
constexpr size_t REGION_BYTES = 256 * KIB * KIB * KIB;
constexpr size_t MIN_SLOT_BYTES = 256 * KIB;
constexpr size_t MAX_SLOTS = 64 * KIB;
// A buffer takes at most the second quarter of its slot.
constexpr size_t SLOT_TO_BUFFER_RATIO = 4;
constexpr unsigned char PADDING_BYTE = 0xA5;
constexpr int MAP_FLAGS = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE;

static uintptr_t heap_start, heap_size;
static Allocation (*allocations)[MAX_SLOTS];
static atomic_size_t claim_counts[CLASS_COUNT];
static atomic_bool is_exiting;

static size_t get_slot_size(size_t size_class) { return MIN_SLOT_BYTES << size_class; }

static size_t get_slot_count(size_t size_class) {
    size_t count = REGION_BYTES / get_slot_size(size_class);
    return count < MAX_SLOTS ? count : MAX_SLOTS;
}

static uintptr_t get_first_page(const Allocation *allocation) { return align_down(allocation->start, PAGE_BYTES); }

static size_t get_mapped_size(const Allocation *allocation) {
    return align_up(allocation->start + allocation->size, PAGE_BYTES) - get_first_page(allocation);
}

bool reserve_heap() {
    void *heap = mmap(nullptr, CLASS_COUNT * REGION_BYTES, PROT_NONE, MAP_FLAGS, -1, 0);
    allocations = mmap(nullptr, CLASS_COUNT * sizeof *allocations, PROT_READ | PROT_WRITE, MAP_FLAGS, -1, 0);
    if (heap == MAP_FAILED || allocations == MAP_FAILED) {
        return false;
    }
    heap_start = (uintptr_t)heap;
    heap_size = CLASS_COUNT * REGION_BYTES;
    return true;
}

bool is_in_heap(uintptr_t address) { return address - heap_start < heap_size; }

Allocation *find_allocation(uintptr_t address) {
    if (!is_in_heap(address)) {
        return nullptr;
    }
    size_t size_class = (address - heap_start) / REGION_BYTES;
    size_t index = (address - heap_start) % REGION_BYTES / get_slot_size(size_class);
    return index < MAX_SLOTS && allocations[size_class][index].start ? &allocations[size_class][index] : nullptr;
}

static Allocation *claim_slot(size_t size_class) {
    size_t slot_count = get_slot_count(size_class);
    for (size_t attempt = 0; attempt < slot_count; attempt++) {
        Allocation *allocation = &allocations[size_class][claim_counts[size_class]++ % slot_count];
        SlotState state = allocation->state;
        if ((state == UNUSED || state == FREED) &&
            atomic_compare_exchange_strong(&allocation->state, &state, CHANGING)) {
            return allocation;
        }
    }
    return nullptr;
}

int get_watch_protection() { return options.watched_size ? PROT_READ : PROT_NONE; }

static void start_watch(Allocation *allocation, bool is_tensor) {
    uintptr_t address = 0;
    if (allocation->size == options.watched_size) {
        address = allocation->start + options.watched_offset;
    } else if (options.watch_padding && is_tensor) {
        address = allocation->start + allocation->size;
    }
    allocation->step_count = 0;
    allocation->is_watched = address - get_first_page(allocation) < get_mapped_size(allocation) &&
                             !mprotect((void *)align_down(address, PAGE_BYTES), PAGE_BYTES, get_watch_protection());
}

void *allocate_guarded(size_t size, size_t alignment, uint32_t site_index, bool is_tensor) {
    size_t size_class = 0;
    while (size_class < CLASS_COUNT && size > get_slot_size(size_class) / SLOT_TO_BUFFER_RATIO) {
        size_class++;
    }
    Allocation *allocation = size_class < CLASS_COUNT ? claim_slot(size_class) : nullptr;
    if (!allocation) {
        return nullptr;
    }
    size_t slot_size = get_slot_size(size_class), mapped_size = align_up(size, PAGE_BYTES);
    uintptr_t slot = heap_start + size_class * REGION_BYTES + (allocation - allocations[size_class]) * slot_size;
    uintptr_t pages = slot + slot_size / SLOT_TO_BUFFER_RATIO;
    if (mprotect((void *)pages, mapped_size, PROT_READ | PROT_WRITE)) {
        allocation->state = FREED;
        return nullptr;
    }
    uintptr_t start = options.align_to_start ? pages : align_down(pages + mapped_size - size, alignment);
    memset((void *)pages, PADDING_BYTE, start - pages);
    memset((void *)(start + size), PADDING_BYTE, pages + mapped_size - start - size);
    *allocation = (Allocation){.state = CHANGING, .site_index = site_index, .start = start, .size = size};
    capture_stack(allocation->allocated_at, MAX_STORED_FRAMES);
    start_watch(allocation, is_tensor);
    allocation->state = LIVE;
    return (void *)start;
}

static uintptr_t find_modified_byte(uintptr_t start, uintptr_t end) {
    const unsigned char *bytes = (const unsigned char *)start;
    if (start >= end || (bytes[0] == PADDING_BYTE && !memcmp(bytes, bytes + 1, end - start - 1))) {
        return 0;
    }
    while (*bytes == PADDING_BYTE) {
        bytes++;
    }
    return (uintptr_t)bytes;
}

uintptr_t find_modified_padding(const Allocation *allocation, uintptr_t page) {
    uintptr_t end = allocation->start + allocation->size;
    uintptr_t overflow_address = end > page ? find_modified_byte(end, page + PAGE_BYTES) : 0;
    return overflow_address ? overflow_address : find_modified_byte(page, allocation->start);
}

static void check_padding(Allocation *allocation) {
    uintptr_t first_page = get_first_page(allocation);
    size_t mapped_size = get_mapped_size(allocation);
    if (allocation->is_watched) {
        allocation->is_watched = false;
        mprotect((void *)first_page, mapped_size, PROT_READ | PROT_WRITE);
    }
    uintptr_t address = find_modified_padding(allocation, first_page + mapped_size - PAGE_BYTES);
    if (!address && mapped_size > PAGE_BYTES) {
        address = find_modified_padding(allocation, first_page);
    }
    if (address) {
        report_and_terminate(
            &(MemoryError){classify_overrun(allocation, address), "write", "padding", address, allocation});
    }
}

void free_guarded(void *pointer) {
    uintptr_t address = (uintptr_t)pointer;
    Allocation *allocation = find_allocation(address);
    if (!allocation || allocation->start != address) {
        report_and_terminate(&(MemoryError){"wild_access", "", "access", address, allocation});
    }
    if (!atomic_compare_exchange_strong(&allocation->state, &(SlotState){LIVE}, CHANGING)) {
        // check_live_allocations() may hold the slot.
        if (is_exiting) {
            return;
        }
        report_and_terminate(&(MemoryError){"use_after_free", "", "access", address, allocation});
    }
    check_padding(allocation);
    capture_stack(allocation->freed_at, MAX_STORED_FRAMES);
    release_quota(allocation->site_index);
    // Unlike mprotect(), this releases the pages and lets the kernel merge the mapping with its neighbours.
    // If it fails, the slot still holds data and is never claimed again.
    void *pages = (void *)get_first_page(allocation);
    if (mmap(pages, get_mapped_size(allocation), PROT_NONE, MAP_FLAGS | MAP_FIXED, -1, 0) != MAP_FAILED) {
        allocation->state = FREED;
    }
}

[[gnu::destructor]] void check_live_allocations() {
    is_exiting = true;
    for (size_t size_class = 0; size_class < CLASS_COUNT; size_class++) {
        for (size_t index = 0; index < claim_counts[size_class] && index < MAX_SLOTS; index++) {
            Allocation *allocation = &allocations[size_class][index];
            if (atomic_compare_exchange_strong(&allocation->state, &(SlotState){LIVE}, CHANGING)) {
                check_padding(allocation);
                allocation->state = LIVE;
            }
        }
    }
}
