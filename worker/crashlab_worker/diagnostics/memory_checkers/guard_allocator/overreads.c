// Vectorised kernels load whole registers, or the next iteration's operands, and discard what lies past a buffer.
#include "guard.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

// Four AVX-512 registers. A real overrun by a vector loop is reported once it exceeds this distance.
constexpr size_t MAX_OVERREAD_BYTES = 256;
constexpr size_t FUNCTION_CACHE_SIZE = 1021;

typedef struct {
    // 0 for the one-byte opcodes, then 1, 2 and 3 for 0F, 0F38 and 0F3A.
    unsigned map;
    unsigned opcode;
    // 0x66, 0xF2, 0xF3 or 0.
    unsigned prefix;
} Instruction;

// Substrings of the names of the modules that never read across a page boundary, each followed by a null byte.
static char exact_modules[256];

void initialize_overreads() {
    const char *names = getenv("CRASHLAB_GUARD_EXACT_MODULES");
    snprintf(exact_modules, sizeof exact_modules - 1, "%s", names ? names : "");
    for (char *separator; (separator = strrchr(exact_modules, ':'));) {
        *separator = '\0';
    }
}

static bool is_exact_module(const char *module) {
    for (const char *name = exact_modules; *name; name += strlen(name) + 1) {
        if (strstr(module, name)) {
            return true;
        }
    }
    return false;
}

static Instruction decode_instruction(const unsigned char *code) {
    static const unsigned char VEX_PREFIXES[] = {0, 0x66, 0xF3, 0xF2};
    unsigned prefix = 0;
    for (; (*code & 0xF0) == 0x40 || memchr("\x26\x2E\x36\x3E\x64\x65\x66\x67\xF0\xF2\xF3", *code, 11); code++) {
        prefix = *code == 0xF2 || *code == 0xF3 || (*code == 0x66 && !prefix) ? *code : prefix;
    }
    switch (*code) {
    case 0xC5:
        return (Instruction){1, code[2], VEX_PREFIXES[code[1] & 3]};
    case 0xC4:
        return (Instruction){code[1] & 0x1F, code[3], VEX_PREFIXES[code[2] & 3]};
    case 0x62:
        return (Instruction){code[1] & 7, code[4], VEX_PREFIXES[code[2] & 3]};
    case 0x0F:
        return code[1] == 0x38 || code[1] == 0x3A ? (Instruction){code[1] == 0x38 ? 2 : 3, code[2], prefix}
                                                  : (Instruction){1, code[1], prefix};
    default:
        return (Instruction){0, *code, prefix};
    }
}

static bool is_between(unsigned value, unsigned low, unsigned high) { return value >= low && value <= high; }

// Whether the instruction loads several adjacent elements. A broadcast, an insert and a gather load single ones.
static bool is_packed_load(Instruction instruction) {
    unsigned opcode = instruction.opcode;
    bool is_scalar_prefix = instruction.prefix == 0xF2 || instruction.prefix == 0xF3;
    switch (instruction.map) {
    case 1:
        if (opcode == 0x10 || is_between(opcode, 0x51, 0x5F) || opcode == 0xC2) {
            return !is_scalar_prefix;
        }
        return is_between(opcode, 0x14, 0x15) || opcode == 0x28 || (is_between(opcode, 0x60, 0x76) && opcode != 0x6E) ||
               opcode == 0xC6 || opcode >= 0xD0 || (instruction.prefix == 0xF3 && (opcode == 0x12 || opcode == 0x16));
    case 2:
        // The scalar fused multiply-adds have the odd opcodes from 9 in their rows.
        if (is_between(opcode, 0x96, 0xBF)) {
            return (opcode & 0xF) < 9 || !(opcode & 1);
        }
        return opcode < 0x90 && !memchr("\x18\x19\x58\x59\x78\x79", opcode, 6);
    case 3:
        return !memchr("\x0A\x0B\x20\x21\x22", opcode, 5);
    default:
        return false;
    }
}

// BLAS kernels also prefetch operands with scalar loads. Generated code, such as oneDNN's, has no module.
static bool is_blas_kernel(const char *module) { return !*module || strstr(module, "blas") || strstr(module, "mkl"); }

// Handwritten kernels have C names or none. A compiler never widens a load across a page boundary.
static bool is_compiled_cpp(uintptr_t instruction) {
    // The functions for which the answer is false. Any other ends the process.
    static atomic_uintptr_t cached_functions[FUNCTION_CACHE_SIZE];
    uintptr_t function = find_function_start(instruction);
    atomic_uintptr_t *cache_slot = &cached_functions[function % FUNCTION_CACHE_SIZE];
    if (!function || *cache_slot == function) {
        return false;
    }
    bool is_cpp = is_cpp_function(instruction);
    if (!is_cpp) {
        *cache_slot = function;
    }
    return is_cpp;
}

bool is_benign_overread(const Allocation *allocation, uintptr_t address, uintptr_t instruction) {
    uintptr_t end = allocation->start + allocation->size;
    if (address + MAX_OVERREAD_BYTES < allocation->start || address >= end + MAX_OVERREAD_BYTES) {
        return false;
    }
    Instruction decoded_instruction = decode_instruction((const unsigned char *)instruction);
    const char *module = find_module_name(instruction);
    bool is_in_buffer_page =
        align_down(address, PAGE_BYTES) < end && align_up(address + 1, PAGE_BYTES) > allocation->start;
    // glibc's string functions never load from a page that holds none of the requested bytes.
    if (!strncmp(module, "libc.so", 7)) {
        return is_in_buffer_page;
    }
    if (is_blas_kernel(module)) {
        return decoded_instruction.map;
    }
    return is_packed_load(decoded_instruction) &&
           (is_in_buffer_page || !(is_exact_module(module) || is_compiled_cpp(instruction)));
}
