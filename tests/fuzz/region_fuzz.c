/* The input is a list of edits to a region, each a byte that picks the part, a 16-bit size, and
 * that many bytes. The collector drains after each, and must still give a profile that adds up. */
#include "formats/pprof_write.h"
#include "report/warnings.h"
#include "support/fake_process.h"

enum part { LANE, JOURNAL, HEADER, RING_STATES, MODULES, PATHS, PART_COUNT };
enum { BLOCK_KEYS = 0xfe, BLOCK_SLOTS };

static void append(struct ring ring, const uint8_t *bytes, size_t size)
{
    for (size_t at = 0; at + sizeof(uint64_t) <= size; at += sizeof(uint64_t))
        memcpy(&ring.words[ring.state->head++ % ring.size_words], bytes + at, sizeof(uint64_t));
}

static void overwrite(void *start, const void *end, const uint8_t *bytes, size_t size)
{
    size_t room = (size_t)((const char *)end - (char *)start);
    memcpy(start, bytes, size < room ? size : room);
}

static void edit(struct region *region, uint8_t choice, const uint8_t *bytes, size_t size)
{
    struct block_table *table = region_blocks(region);
    switch (choice < BLOCK_KEYS ? choice % PART_COUNT : choice) {
    case BLOCK_KEYS:
        overwrite(table, table->slots, bytes, size);
        break;
    case BLOCK_SLOTS:
        overwrite(table->slots, table + 1, bytes, size);
        break;
    case LANE:
        append(region_lane(region, choice / PART_COUNT % REGION_LANES), bytes, size);
        break;
    case JOURNAL:
        append(region_journal(region), bytes, size);
        break;
    case HEADER:
        overwrite(&region->end_cpu_ns, &region->journal_state, bytes, size);
        break;
    case RING_STATES:
        overwrite(&region->journal_state, region->threads, bytes, size);
        break;
    case MODULES:
        region->module_count = REGION_MODULES;
        overwrite(region->modules, region->paths, bytes, size);
        break;
    default:
        overwrite(region->paths, region->journal, bytes, size);
    }
}

static void check_warning(void *context, const char *text)
{
    (void)context;
    if (strchr(text, '\n'))
        abort();
}

static void check_profile(const struct tally *tally)
{
    struct profile *profile = tally_profile(tally, clock_now_ns(), NULL);
    uint8_t *bytes;
    size_t size;
    if (!profile || fake_total(profile, VALUE_CPU_NS) != tally_total(tally, VALUE_CPU_NS) ||
        pprof_write(profile, PPROF_PLAIN, &bytes, &size) < 0)
        abort();
    warnings_visit(profile, check_warning, NULL);
    free(bytes);
    profile_destroy(profile);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct collector *collector =
        collector_create(&(struct collector_options){.hold_bytes = 2 << 20});
    struct tally_options options = {TALLY_CPU_TYPES | TALLY_HEAP_TYPES, .keeps_remains = true};
    struct tally *tally = tally_create(collector_pipeline(collector), &options);
    pipeline_attach(collector_pipeline(collector), tally_sink(tally));
    struct fake_process process = fake_process_create("fuzzed", F_SEAL_SHRINK);
    if (fake_process_join(process, collector) < 0)
        abort();

    for (size_t at = 0; at + 3 <= size;) {
        size_t edit_size = data[at + 1] | (size_t)data[at + 2] << 8;
        edit_size = edit_size < size - at - 3 ? edit_size : size - at - 3;
        edit(process.region, data[at], data + at + 3, edit_size);
        collector_drain(collector);
        at += 3 + edit_size;
    }
    collector_finish(collector);
    check_profile(tally);

    tally_destroy(tally);
    collector_destroy(collector);
    fake_process_destroy(process);
    return 0;
}
