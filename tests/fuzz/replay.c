/* Stands in for libFuzzer: gives each file of a corpus to a fuzz test, as an ordinary unit test. */
#include "support/unit.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);
int LLVMFuzzerInitialize(int *argc, char ***argv) __attribute__((weak));

static void replay_file(int folder, const char *name)
{
    struct stat status;
    int fd = openat(folder, name, O_RDONLY);
    assert_return_code(fd, 0);
    assert_return_code(fstat(fd, &status), 0);

    /* No byte to spare, so that AddressSanitizer sees a read past the end. */
    size_t size = (size_t)status.st_size;
    uint8_t *data = malloc(size);
    assert_non_null(data);
    assert_int_equal(read(fd, data, size), size);
    close(fd);

    print_message("%s\n", name);
    LLVMFuzzerTestOneInput(data, size);
    free(data);
}

static void survives_its_corpus(void **state)
{
    size_t replayed = 0;
    DIR *corpus = opendir(*state);
    assert_non_null(corpus);
    for (const struct dirent *entry; (entry = readdir(corpus));) {
        if (entry->d_name[0] != '.') {
            replay_file(dirfd(corpus), entry->d_name);
            replayed++;
        }
    }
    closedir(corpus);
    assert_true(replayed > 0);
}

int main(int argc, char **argv)
{
    if (argc != 2) {
        print_error("usage: %s CORPUS_FOLDER\n", argv[0]);
        return 2;
    }
    const struct CMUnitTest tests[] = {cmocka_unit_test_prestate(survives_its_corpus, argv[1])};
    if (LLVMFuzzerInitialize)
        LLVMFuzzerInitialize(&argc, &argv);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
