// Replaces glibc's allocation functions. Requests that policy.c does not select use glibc's heap.
#include "guard.h"

#include <dlfcn.h>
#include <errno.h>
#include <malloc.h>
#include <stdckdint.h>
#include <stdlib.h>
#include <string.h>

constexpr size_t DEFAULT_ALIGNMENT = alignof(max_align_t);
// Frameworks align tensors for AVX.
constexpr size_t MIN_TENSOR_ALIGNMENT = 32;

extern void *__libc_malloc(size_t size);
extern void *__libc_calloc(size_t count, size_t size);
extern void *__libc_realloc(void *pointer, size_t size);
extern void *__libc_memalign(size_t alignment, size_t size);
extern void __libc_free(void *pointer);

// Returns the alignment for a request of `size` bytes that names none.
static size_t get_default_alignment(size_t size) {
    size_t natural_alignment = size & -size;
    bool is_relaxed = options.relax_alignment && (natural_alignment == 4 || natural_alignment == 8);
    return is_relaxed ? natural_alignment : DEFAULT_ALIGNMENT;
}

// `alignment` is 0 for a function that has no such parameter.
// Inlined, so that the frame and the return address are those of the exported function.
[[gnu::always_inline]] static inline void *try_allocate_guarded(size_t size, size_t alignment) {
    if (!is_guarding || alignment & (alignment - 1)) {
        return nullptr;
    }
    int saved_errno = errno;
    void *pointer = allocate_if_selected(&(Request){
        .size = size,
        .alignment = !alignment                      ? get_default_alignment(size)
                     : alignment > DEFAULT_ALIGNMENT ? alignment
                                                     : DEFAULT_ALIGNMENT,
        .return_address = (uintptr_t)__builtin_return_address(0),
        .return_slot = (const uintptr_t *)__builtin_frame_address(0) + 1,
        .is_tensor = alignment >= MIN_TENSOR_ALIGNMENT,
    });
    errno = saved_errno;
    return pointer;
}

EXPORTED void *malloc(size_t size) {
    void *pointer = try_allocate_guarded(size, 0);
    return pointer ? pointer : __libc_malloc(size);
}

EXPORTED void *calloc(size_t count, size_t size) {
    size_t total_size;
    void *pointer = ckd_mul(&total_size, count, size) ? nullptr : try_allocate_guarded(total_size, 0);
    return pointer ? pointer : __libc_calloc(count, size);
}

EXPORTED void *memalign(size_t alignment, size_t size) {
    void *pointer = try_allocate_guarded(size, alignment);
    return pointer ? pointer : __libc_memalign(alignment, size);
}

EXPORTED [[gnu::alias("memalign"), gnu::copy(memalign)]] void *aligned_alloc(size_t alignment, size_t size);

EXPORTED int posix_memalign(void **result, size_t alignment, size_t size) {
    if (alignment < sizeof(void *) || alignment & (alignment - 1)) {
        return EINVAL;
    }
    void *pointer = try_allocate_guarded(size, alignment);
    if (!pointer && !(pointer = __libc_memalign(alignment, size))) {
        return ENOMEM;
    }
    *result = pointer;
    return 0;
}

EXPORTED void free(void *pointer) {
    if (!is_in_heap((uintptr_t)pointer)) {
        __libc_free(pointer);
        return;
    }
    int saved_errno = errno;
    free_guarded(pointer);
    errno = saved_errno;
}

EXPORTED size_t malloc_usable_size(void *pointer) {
    static _Atomic(typeof(malloc_usable_size) *) libc_usable_size;
    if (is_in_heap((uintptr_t)pointer)) {
        const Allocation *allocation = find_allocation((uintptr_t)pointer);
        return allocation ? allocation->size : 0;
    }
    if (!libc_usable_size) {
        libc_usable_size = dlsym(RTLD_NEXT, "malloc_usable_size");
    }
    return libc_usable_size(pointer);
}

EXPORTED void *realloc(void *pointer, size_t size) {
    if (pointer && !is_in_heap((uintptr_t)pointer)) {
        return __libc_realloc(pointer, size);
    }
    void *new_pointer = nullptr;
    if (size || !pointer) {
        if (!(new_pointer = try_allocate_guarded(size, 0)) && !(new_pointer = __libc_malloc(size))) {
            return nullptr;
        }
        size_t old_size = pointer ? malloc_usable_size(pointer) : 0;
        if (old_size) {
            memcpy(new_pointer, pointer, old_size < size ? old_size : size);
        }
    }
    free(pointer);
    return new_pointer;
}
