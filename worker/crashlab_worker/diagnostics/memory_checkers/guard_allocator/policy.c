// Selects the allocations to guard. Each one takes at least a page and two of vm.max_map_count's mappings.
#include "guard.h"

#include <link.h>
#include <stdio.h>
#include <string.h>

// Below this size, allocations other than tensors are sampled by call site.
constexpr size_t MIN_UNSAMPLED_BYTES = KIB;
// The interpreter's smaller allocations are rarely data that a kernel reads. An import makes many, so only the first
// MAX_INTERPRETER_SAMPLES of at least MIN_UNSAMPLED_BYTES are guarded.
constexpr size_t MIN_UNSAMPLED_INTERPRETER_BYTES = 16 * KIB;
constexpr long MAX_INTERPRETER_SAMPLES = 2048;
constexpr long DEFAULT_MAX_MAP_COUNT = 65'530;
constexpr long MAX_LIVE_COUNT = 40'000;
constexpr size_t SITE_COUNT = 1 << 18;
constexpr unsigned MAX_LIVE_PER_SITE = 16;
constexpr unsigned MAX_TOTAL_PER_SITE = 128;
constexpr long MAX_TOTAL_SAMPLED = 200'000;
constexpr size_t FRAME_CACHE_SIZE = 1 << 14;
constexpr size_t MAX_CALLER_FRAME_BYTES = 256;
constexpr uint64_t HASH_MULTIPLIER = 0x9E37'79B9'7F4A'7C15;

typedef struct {
    atomic_uint live_count, total_count;
} Site;

typedef struct {
    uintptr_t start, end;
    bool is_interpreter;
} RuntimeRange;

static Site sites[SITE_COUNT];
static atomic_long live_count, live_sampled_count, total_sampled_count, interpreter_sample_count;
static long max_live_count;
static RuntimeRange runtime_ranges[16];
static size_t runtime_range_count;

static int record_runtime_range(struct dl_phdr_info *module, size_t, void *) {
    const char *name = module->dlpi_name;
    bool is_interpreter = !*name || strstr(name, "/libpython");
    if (!is_interpreter && !strstr(name, "/libjvm.") && !strstr(name, "/ld-linux") && !strstr(name, "/libc.so")) {
        return 0;
    }
    for (size_t index = 0; index < module->dlpi_phnum && runtime_range_count < 16; index++) {
        const ElfW(Phdr) *segment = &module->dlpi_phdr[index];
        if (segment->p_type == PT_LOAD && segment->p_flags & PF_X) {
            uintptr_t start = module->dlpi_addr + segment->p_vaddr;
            runtime_ranges[runtime_range_count++] = (RuntimeRange){start, start + segment->p_memsz, is_interpreter};
        }
    }
    return 0;
}

void initialize_policy() {
    long max_map_count = DEFAULT_MAX_MAP_COUNT;
    FILE *file = fopen("/proc/sys/vm/max_map_count", "re");
    if (file) {
        fscanf(file, "%ld", &max_map_count);
        fclose(file);
    }
    // A quarter of the mappings is reserved for the program.
    max_live_count = max_map_count * 3 / 4 / 2;
    max_live_count = max_live_count < MAX_LIVE_COUNT ? max_live_count : MAX_LIVE_COUNT;
    dl_iterate_phdr(record_runtime_range, nullptr);
}

static const RuntimeRange *find_runtime_range(uintptr_t address) {
    for (size_t index = 0; index < runtime_range_count; index++) {
        const RuntimeRange *range = &runtime_ranges[index];
        if (address >= range->start && address < range->end) {
            return range;
        }
    }
    return nullptr;
}

bool is_runtime_code(uintptr_t address) { return find_runtime_range(address); }

// The direct caller is usually `operator new`, so a site includes the next return address. Unwinding on every
// call would be too slow, so each caller's frame size is cached, in the low 16 bits of an entry.
static uint32_t find_site_index(const Request *request) {
    static atomic_uint_least64_t frame_cache[FRAME_CACHE_SIZE];
    uint64_t hash = request->return_address * HASH_MULTIPLIER;
    atomic_uint_least64_t *cache_slot = &frame_cache[(hash >> 32) % FRAME_CACHE_SIZE];
    uint64_t entry = *cache_slot;
    if (entry >> 16 != request->return_address) {
        size_t measured_size = measure_caller_frame();
        entry = request->return_address << 16 | (measured_size <= MAX_CALLER_FRAME_BYTES ? measured_size : 0);
        *cache_slot = entry;
    }
    hash = (hash ^ request->return_slot[(uint16_t)entry / sizeof(uintptr_t)]) * HASH_MULTIPLIER;
    hash = (hash ^ request->size) * HASH_MULTIPLIER;
    return 1 + (hash >> 32) % (SITE_COUNT - 1);
}

void release_quota(uint32_t site_index) {
    live_count--;
    if (site_index != NO_SITE) {
        live_sampled_count--;
        sites[site_index].live_count--;
    }
}

static void *allocate_within_quota(const Request *request, uint32_t site_index) {
    void *pointer = ++live_count <= max_live_count
                        ? allocate_guarded(request->size, request->alignment, site_index, request->is_tensor)
                        : nullptr;
    if (!pointer) {
        release_quota(site_index);
    }
    return pointer;
}

static void *allocate_if_sampled(const Request *request) {
    if (live_sampled_count >= max_live_count / 2 || total_sampled_count >= MAX_TOTAL_SAMPLED) {
        return nullptr;
    }
    uint32_t site_index = find_site_index(request);
    Site *site = &sites[site_index];
    if (site->live_count >= MAX_LIVE_PER_SITE || site->total_count >= MAX_TOTAL_PER_SITE) {
        return nullptr;
    }
    site->live_count++;
    site->total_count++;
    live_sampled_count++;
    total_sampled_count++;
    return allocate_within_quota(request, site_index);
}

void *allocate_if_selected(const Request *request) {
    static atomic_flag has_reported_exhaustion;
    if (!request->size || request->alignment > PAGE_BYTES) {
        return nullptr;
    }
    const RuntimeRange *range = find_runtime_range(request->return_address);
    if (range && (!range->is_interpreter || request->size < MIN_UNSAMPLED_BYTES)) {
        return nullptr;
    }
    if (range && request->size < MIN_UNSAMPLED_INTERPRETER_BYTES) {
        void *pointer = interpreter_sample_count < MAX_INTERPRETER_SAMPLES ? allocate_if_sampled(request) : nullptr;
        interpreter_sample_count += pointer != nullptr;
        return pointer;
    }
    if (!request->is_tensor && request->size < MIN_UNSAMPLED_BYTES) {
        return allocate_if_sampled(request);
    }
    void *pointer = allocate_within_quota(request, NO_SITE);
    if (!pointer && !atomic_flag_test_and_set(&has_reported_exhaustion)) {
        emit_event("\"guard_exhausted\":true");
    }
    return pointer;
}
