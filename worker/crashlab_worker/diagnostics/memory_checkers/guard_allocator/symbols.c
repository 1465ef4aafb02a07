// Resolves an address to a function name, inside the sandbox and without allocating.
#include "guard.h"

#include <fcntl.h>
#include <link.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

constexpr size_t MAX_CACHED_FILES = 64;
constexpr size_t MAX_VIRTUAL_FUNCTIONS = 64;

typedef struct {
    uintptr_t address;
    struct dl_phdr_info info;
} Module;

typedef struct {
    uintptr_t load_address;
    const char *data;
    size_t size;
} MappedFile;

// From libsupc++. Returns 0 on success.
extern int __gcclibcxx_demangle_callback(const char *, void (*)(const char *, size_t, void *), void *);

static const ElfW(Phdr) *find_segment(const struct dl_phdr_info *module, uintptr_t address) {
    for (size_t index = 0; index < module->dlpi_phnum; index++) {
        const ElfW(Phdr) *segment = &module->dlpi_phdr[index];
        if (segment->p_type == PT_LOAD && address - module->dlpi_addr - segment->p_vaddr < segment->p_memsz) {
            return segment;
        }
    }
    return nullptr;
}

static int match_module(struct dl_phdr_info *info, size_t, void *argument) {
    Module *module = argument;
    module->info = *info;
    return find_segment(info, module->address) != nullptr;
}

const char *find_module_name(uintptr_t address) {
    Module module = {.address = address};
    if (!dl_iterate_phdr(match_module, &module)) {
        return "";
    }
    extern char *program_invocation_short_name;
    return *module.info.dlpi_name ? basename(module.info.dlpi_name) : program_invocation_short_name;
}

// On failure, the result's `data` is nullptr.
static MappedFile map_file(const struct dl_phdr_info *module) {
    struct stat status;
    int descriptor = open(*module->dlpi_name ? module->dlpi_name : "/proc/self/exe", O_RDONLY | O_CLOEXEC);
    if (fstat(descriptor, &status)) {
        return (MappedFile){};
    }
    void *data = mmap(nullptr, status.st_size, PROT_READ, MAP_PRIVATE, descriptor, 0);
    close(descriptor);
    return data == MAP_FAILED ? (MappedFile){} : (MappedFile){module->dlpi_addr, data, status.st_size};
}

// Only the reporting thread may call this.
static const MappedFile *get_cached_file(const struct dl_phdr_info *module) {
    static MappedFile files[MAX_CACHED_FILES];
    MappedFile *file = files;
    while (file->data && file->load_address != module->dlpi_addr) {
        if (++file == files + MAX_CACHED_FILES) {
            return nullptr;
        }
    }
    if (!file->data) {
        *file = map_file(module);
    }
    return file->data ? file : nullptr;
}

static bool is_in_file(const MappedFile *file, size_t offset, size_t size) {
    return offset <= file->size && size <= file->size - offset;
}

static const char *search_symbol_table(const MappedFile *file, uint32_t table_type, uintptr_t offset) {
    const ElfW(Ehdr) *header = (const ElfW(Ehdr) *)file->data;
    if (!is_in_file(file, header->e_shoff, header->e_shnum * sizeof(ElfW(Shdr)))) {
        return nullptr;
    }
    const ElfW(Shdr) *sections = (const ElfW(Shdr) *)(file->data + header->e_shoff);
    for (const ElfW(Shdr) *table = sections; table < sections + header->e_shnum; table++) {
        if (table->sh_type != table_type || table->sh_link >= header->e_shnum ||
            !is_in_file(file, table->sh_offset, table->sh_size)) {
            continue;
        }
        const ElfW(Sym) *symbol = (const ElfW(Sym) *)(file->data + table->sh_offset);
        for (const ElfW(Sym) *end = symbol + table->sh_size / sizeof *symbol; symbol < end; symbol++) {
            if (offset - symbol->st_value < symbol->st_size && ELF64_ST_TYPE(symbol->st_info) == STT_FUNC) {
                size_t name_offset = sections[table->sh_link].sh_offset + symbol->st_name;
                return is_in_file(file, name_offset, 1) ? file->data + name_offset : nullptr;
            }
        }
    }
    return nullptr;
}

static const char *find_symbol_name(const MappedFile *file, uintptr_t offset) {
    const char *name = search_symbol_table(file, SHT_SYMTAB, offset);
    return name ? name : search_symbol_table(file, SHT_DYNSYM, offset);
}

bool is_cpp_function(uintptr_t address) {
    Module module = {.address = address};
    MappedFile file = dl_iterate_phdr(match_module, &module) ? map_file(&module.info) : (MappedFile){};
    if (!file.data) {
        return false;
    }
    const char *name = find_symbol_name(&file, address - file.load_address);
    bool is_mangled = name && !strncmp(name, "_Z", 2);
    munmap((void *)file.data, file.size);
    return is_mangled;
}

static bool is_code(const struct dl_phdr_info *module, uintptr_t address) {
    const ElfW(Phdr) *segment = find_segment(module, address);
    return segment && segment->p_flags & PF_X;
}

// In the Itanium ABI, a vtable's functions follow an offset of 0 and a pointer to the class's type_info.
static const char *read_class_name(const struct dl_phdr_info *module, const uintptr_t *entry, const uintptr_t *start) {
    for (size_t index = 0; index < MAX_VIRTUAL_FUNCTIONS && entry - 2 >= start; index++, entry--) {
        if (!entry[-2] && find_segment(module, entry[-1] + sizeof(uintptr_t))) {
            uintptr_t name = ((const uintptr_t *)entry[-1])[1];
            return find_segment(module, name) ? (const char *)name + (*(const char *)name == '*') : nullptr;
        }
        if (!is_code(module, entry[-1])) {
            break;
        }
    }
    return nullptr;
}

// A stripped library, such as ONNX Runtime's, still names the class of a virtual function in its RTTI.
static const char *find_class_name(const struct dl_phdr_info *module, uintptr_t function) {
    for (size_t index = 0; index < module->dlpi_phnum; index++) {
        const ElfW(Phdr) *segment = &module->dlpi_phdr[index];
        if (segment->p_type != PT_GNU_RELRO) {
            continue;
        }
        const uintptr_t *start = (const uintptr_t *)align_up(module->dlpi_addr + segment->p_vaddr, sizeof *start);
        for (const uintptr_t *entry = start; entry + 1 < start + segment->p_memsz / sizeof *entry; entry++) {
            const char *name = *entry == function ? read_class_name(module, entry, start) : nullptr;
            if (name) {
                return name;
            }
        }
    }
    return nullptr;
}

static void append_name(const char *text, size_t length, void *argument) {
    char *name = argument;
    size_t used_length = strlen(name);
    snprintf(name + used_length, MAX_SYMBOL_BYTES - used_length, "%.*s", (int)length, text);
}

static void demangle_name(const char *mangled, char name[static MAX_SYMBOL_BYTES]) {
    if (__gcclibcxx_demangle_callback(mangled, append_name, name)) {
        snprintf(name, MAX_SYMBOL_BYTES, "%s", mangled);
    }
}

void resolve_symbol(uintptr_t address, Symbol *symbol) {
    *symbol = (Symbol){};
    Module module = {.address = address};
    if (!dl_iterate_phdr(match_module, &module)) {
        return;
    }
    uintptr_t function = find_function_start(address), offset = address - module.info.dlpi_addr;
    snprintf(symbol->module, sizeof symbol->module, "%s", find_module_name(address));
    symbol->offset = function ? function - module.info.dlpi_addr : offset;
    const MappedFile *file = get_cached_file(&module.info);
    const char *name = file ? find_symbol_name(file, offset) : nullptr;
    if (name) {
        if (strncmp(name, "_Z", 2)) {
            snprintf(symbol->name, sizeof symbol->name, "%s", name);
        } else {
            demangle_name(name, symbol->name);
        }
    } else if (function && (name = find_class_name(&module.info, function))) {
        demangle_name(name, symbol->name);
    }
}
