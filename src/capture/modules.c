#include "capture/modules.h"

#include "base/hash.h"
#include "base/macros.h"
#include "base/raw_syscall.h"
#include "capture/image.h"
#include "capture/memory.h"
#include "wire/frame.h"

#include <dlfcn.h>
#include <limits.h>
#include <sys/auxv.h>

enum { SLOTS = 2 * REGION_MODULES, MAX_PERMANENT = 6 };

struct module {
    struct unwind_module unwind;
    const struct link_map *link_map;
    _Atomic uint32_t published_serial;
    /* What _dl_find_object said, and a fingerprint, since another file may get all the same. */
    const void *found_start;
    const void *found_end;
    const void *found_tables;
    uint64_t fingerprint;
    struct image image;
};

static struct module modules[REGION_MODULES];
static _Atomic uint32_t module_count;
static _Atomic uint16_t slots[SLOTS]; /* index + 1, by the hash of the start address */

/* Those that cannot be unloaded need no question to the loader. */
static struct module *_Atomic permanent[MAX_PERMANENT];
static _Atomic uint32_t permanent_count;

static uint64_t fingerprint(const struct image *image, const struct link_map *link_map)
{
    if (image->build_id)
        return hash_bytes(image->build_id, image->build_id_size);
    return hash_bytes(link_map->l_name, strlen(link_map->l_name));
}

static bool matches(const struct module *module, const struct dl_find_object *found)
{
    return module->found_start == found->dlfo_map_start &&
           module->found_end == found->dlfo_map_end &&
           module->found_tables == found->dlfo_eh_frame &&
           module->link_map == found->dlfo_link_map &&
           module->fingerprint == fingerprint(&module->image, module->link_map);
}

static bool covers(const struct module *module, uint64_t address)
{
    return address >= module->unwind.start && address < module->unwind.end;
}

static void note_if_permanent(struct module *module)
{
    if (module->image.kind == IMAGE_LIBRARY && !covers(module, (uintptr_t)getauxval) &&
        !covers(module, getauxval(AT_BASE)))
        return;
    uint32_t index = permanent_count++;
    if (index < MAX_PERMANENT)
        permanent[index] = module;
}

static struct module *add(const struct recording *recording, const struct dl_find_object *found)
{
    struct image image;
    if (!image_describe(found->dlfo_link_map, (uintptr_t)found->dlfo_map_start,
                        (uintptr_t)found->dlfo_eh_frame, &image))
        return NULL;
    uint32_t index = module_count < REGION_MODULES ? module_count++ : REGION_MODULES;
    if (index >= REGION_MODULES) {
        if (recording)
            region_count(recording->region, COUNTER_LOST_MODULES, 1);
        return NULL;
    }
    struct module *module = &modules[index];
    module->unwind = (struct unwind_module){
        .start = image.start,
        .end = image.end,
        .eh_frame_hdr = image.tables.size ? (uintptr_t)found->dlfo_eh_frame : 0,
        .tables = image.tables,
        .frame_offset = frame_make(index + 1, 0) - image.load_bias,
    };
    module->link_map = found->dlfo_link_map;
    module->found_start = found->dlfo_map_start;
    module->found_end = found->dlfo_map_end;
    module->found_tables = found->dlfo_eh_frame;
    module->fingerprint = fingerprint(&image, module->link_map);
    module->image = image;
    note_if_permanent(module);
    return module;
}

static struct module *look_up(const struct recording *recording, uint64_t address)
{
    for (size_t i = 0; i < MAX_PERMANENT; i++) {
        struct module *module = atomic_load_explicit(&permanent[i], memory_order_acquire);
        if (module && covers(module, address))
            return module;
    }
    struct dl_find_object found;
    if (_dl_find_object((void *)memory_at(address), &found) != 0)
        return NULL;

    uint64_t hash = hash_mix((uintptr_t)found.dlfo_map_start, (uintptr_t)found.dlfo_eh_frame);
    struct module *added = NULL;
    for (unsigned probe = 0; probe < SLOTS; probe++) {
        _Atomic uint16_t *slot = &slots[(hash + probe) % SLOTS];
        uint16_t number = atomic_load_explicit(slot, memory_order_acquire);
        if (number == 0) {
            added = added ? added : add(recording, &found);
            if (!added || atomic_compare_exchange_strong(slot, &number, added - modules + 1))
                return added;
        }
        if (matches(&modules[number - 1], &found))
            return &modules[number - 1];
    }
    return NULL;
}

/* Writes an absolute path to `out`, which has room for two of PATH_MAX, and returns its size. */
static size_t write_path(const struct module *module, const char *name, char *out)
{
    /* When the loader itself is the command, /proc names the loader and not the program. */
    if (module->image.kind == IMAGE_PROGRAM && (getauxval(AT_BASE) || !module->image.has_loader)) {
        long size = RAW_SYSCALL(SYS_readlinkat, -1, "/proc/self/exe", out, PATH_MAX);
        if (size > 0)
            return (size_t)size;
    }
    size_t size = 0;
    if (name[0] != '/' && module->image.kind != IMAGE_VDSO) {
        long folder_size = RAW_SYSCALL(SYS_getcwd, out, PATH_MAX);
        if (folder_size > 0) {
            size = (size_t)folder_size;
            out[size - 1] = '/';
        }
    }
    for (size_t i = 0; name[i] && i < PATH_MAX; i++)
        out[size++] = name[i];
    return size;
}

static const char *name_of(const struct module *module)
{
    if (module->image.kind == IMAGE_VDSO)
        return "[vdso]";
    const char *name = module->image.kind == IMAGE_PROGRAM ? memory_at(getauxval(AT_EXECFN))
                                                           : module->link_map->l_name;
    return name ? name : "";
}

static void publish_path(struct region *region, const struct module *module,
                         struct region_module *entry)
{
    enum { ROOM = 2 * PATH_MAX };
    uint32_t offset = atomic_fetch_add(&region->path_count, ROOM);
    if (offset > REGION_PATH_BYTES - ROOM) {
        region->path_count -= ROOM;
        region_count(region, COUNTER_LOST_MODULES, 1);
        return;
    }
    size_t size = write_path(module, name_of(module), region->paths + offset);
    entry->path_offset = offset;
    entry->path_size = (uint16_t)size;
    /* Gives back what was not needed, unless somebody has claimed the room behind it. */
    uint32_t claimed = offset + ROOM;
    atomic_compare_exchange_strong(&region->path_count, &claimed, offset + (uint32_t)size);
}

/* Nobody can wait here for another thread, so two may fill in one entry, with the same facts. */
static void publish(const struct recording *recording, struct module *module)
{
    struct region *region = recording->region;
    uint32_t index = (uint32_t)(module - modules);
    struct region_module *entry = &region->modules[index];
    const struct image *image = &module->image;

    publish_path(region, module, entry);
    entry->is_main = image->kind == IMAGE_PROGRAM;
    entry->build_id_size = image->build_id_size;
    if (image->build_id)
        memcpy(entry->build_id, image->build_id, image->build_id_size);
    entry->load_bias = image->load_bias;
    entry->start = image->start;
    entry->end = image->end;
    entry->ready = 1;

    uint32_t count = region->module_count;
    for (unsigned tries = 0; count <= index && tries < REGION_MODULES; tries++)
        if (atomic_compare_exchange_strong(&region->module_count, &count, index + 1))
            break;
    atomic_store_explicit(&module->published_serial, recording->serial, memory_order_release);
}

const struct unwind_module *modules_find(const struct recording *recording, uint64_t address)
{
    struct module *module = look_up(recording, address);
    if (!module)
        return NULL;
    if (recording && UNLIKELY(atomic_load_explicit(&module->published_serial,
                                                   memory_order_acquire) != recording->serial))
        publish(recording, module);
    return &module->unwind;
}

uint64_t modules_frame(const struct recording *recording, uint64_t address)
{
    const struct unwind_module *module = modules_find(recording, address);
    return module ? address + module->frame_offset : frame_make(0, address);
}

const char *modules_name(uint64_t frame)
{
    uint32_t space = frame_space(frame);
    return space >= 1 && space <= REGION_MODULES ? name_of(&modules[space - 1]) : NULL;
}

uint64_t modules_address(uint64_t frame)
{
    uint32_t space = frame_space(frame);
    return space >= 1 && space <= REGION_MODULES ? frame - modules[space - 1].unwind.frame_offset
                                                 : frame;
}
