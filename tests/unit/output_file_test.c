#include "support/unit.h"

#include "support/output_file.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

enum { NOBODY = 65534 };

static char folder[sizeof "/tmp/output_file_test.XXXXXX"];

static int write_text(const char *path, const char *text)
{
    return output_file_write(path, text, strlen(text));
}

/* Each test runs in a folder of its own that holds one file, "old". */
static int enter_folder(void **state)
{
    (void)state;
    memcpy(folder, "/tmp/output_file_test.XXXXXX", sizeof folder);
    return !mkdtemp(folder) || chdir(folder) < 0 || write_text("old", "earlier") < 0;
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *place)
{
    (void)status, (void)kind, (void)place;
    return remove(path);
}

static int leave_folder(void **state)
{
    (void)state;
    return seteuid(getuid()) < 0 || chmod(folder, S_IRWXU) < 0 || chdir("/") < 0 ||
           nftw(folder, remove_entry, 4, FTW_DEPTH | FTW_PHYS) < 0;
}

static void assert_holds(const char *path, const char *expected)
{
    char text[32] = "";
    int fd = open(path, O_RDONLY);
    assert_return_code(read(fd, text, sizeof text - 1), errno);
    close(fd);
    assert_string_equal(text, expected);
}

static int count_entries(void)
{
    int count = 0;
    DIR *entries = opendir(".");
    while (readdir(entries))
        count++;
    closedir(entries);
    return count - 2;
}

static void nothing_changes_until_the_commit(void **state)
{
    (void)state;
    struct output_file *fresh, *replacing;
    struct stat status;
    assert_return_code(chmod("old", 0640), errno);
    assert_int_equal(output_file_open("new", &fresh), 0);
    assert_int_equal(output_file_open("old", &replacing), 0);
    assert_int_equal(count_entries(), 1);
    assert_holds("old", "earlier");

    output_file_close(fresh);
    assert_int_equal(output_file_commit(replacing, "new", 3), 0);
    output_file_close(replacing);
    assert_int_equal(count_entries(), 1);
    assert_holds("old", "new");
    assert_return_code(stat("old", &status), errno);
    assert_int_equal(status.st_mode & ACCESSPERMS, 0640);
}

static void bad_paths_are_found_on_opening(void **state)
{
    (void)state;
    struct output_file *file;
    assert_return_code(symlink("loop", "loop"), errno);
    assert_int_equal(output_file_open("", &file), -ENOENT);
    assert_int_equal(output_file_open(".", &file), -EISDIR);
    assert_int_equal(output_file_open("absent/", &file), -ENOENT);
    assert_int_equal(output_file_open("absent/new", &file), -ENOENT);
    assert_int_equal(output_file_open("old/new", &file), -ENOTDIR);
    assert_int_equal(output_file_open("loop", &file), -ELOOP);
}

static void links_are_followed_even_to_nothing(void **state)
{
    (void)state;
    assert_return_code(mkdir("inner", S_IRWXU), errno);
    assert_return_code(symlink("../old", "inner/link"), errno);
    assert_return_code(symlink("made", "inner/dangling"), errno);
    assert_int_equal(write_text("inner/link", "one"), 0);
    assert_int_equal(write_text("inner/dangling", "two"), 0);
    assert_holds("old", "one");
    assert_holds("inner/made", "two");
}

static void devices_and_descriptors_are_written_in_place(void **state)
{
    (void)state;
    assert_int_equal(write_text("/dev/null", "gone"), 0);
    assert_int_equal(write_text("/dev/full", "refused"), -ENOSPC);

    char path[32];
    int fd = open("old", O_WRONLY | O_APPEND);
    snprintf(path, sizeof path, "/dev/fd/%d", fd);
    assert_int_equal(write_text(path, ", later"), 0);
    close(fd);
    assert_holds("old", "earlier, later");
}

static void a_pipe_that_loses_its_reader_raises_no_signal(void **state)
{
    (void)state;
    struct output_file *file;
    char byte;
    assert_return_code(mkfifo("pipe", S_IRWXU), errno);
    int reader = open("pipe", O_RDONLY | O_NONBLOCK);
    assert_int_equal(output_file_open("pipe", &file), 0);
    assert_int_equal(output_file_commit(file, "x", 1), 0);
    assert_int_equal(read(reader, &byte, 1), 1);
    close(reader);
    assert_int_equal(output_file_commit(file, "x", 1), -EPIPE);
    output_file_close(file);
}

static void a_size_limit_spares_the_earlier_file(void **state)
{
    (void)state;
    struct rlimit usual;
    getrlimit(RLIMIT_FSIZE, &usual);
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){4, usual.rlim_max});
    int err = write_text("old", "too long");
    setrlimit(RLIMIT_FSIZE, &usual);
    assert_int_equal(err, -EFBIG);
    assert_holds("old", "earlier");
    assert_int_equal(count_entries(), 1);
}

static void a_full_disk_spares_the_earlier_file(void **state)
{
    (void)state;
    static const char large[1 << 20];
    if (unshare(CLONE_NEWNS) < 0 || mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) < 0 ||
        mount("tmpfs", folder, "tmpfs", 0, "size=128k") < 0) {
        print_message("a small disk cannot be mounted without root\n");
        skip();
    }
    assert_return_code(chdir(folder), errno);
    assert_int_equal(write_text("old", "earlier"), 0);
    assert_int_equal(output_file_write("old", large, sizeof large), -ENOSPC);
    assert_holds("old", "earlier");
    assert_int_equal(count_entries(), 1);
    assert_return_code(umount2(folder, MNT_DETACH), errno);
}

static void rights_to_the_file_decide_and_not_those_to_its_folder(void **state)
{
    (void)state;
    assert_int_equal(write_text("locked", "kept"), 0);
    assert_false(chmod("locked", 0444) || chmod("old", 0666) || chmod(".", 0777));
    if (getuid() == 0)
        assert_false(chown(".", NOBODY, NOBODY) || seteuid(NOBODY));
    assert_int_equal(write_text("locked", "lost"), -EACCES);
    assert_holds("locked", "kept");

    assert_return_code(chmod(".", 0555), errno);
    assert_int_equal(write_text("new", "refused"), -EACCES);
    assert_int_equal(write_text("old", "new"), 0);
    assert_holds("old", "new");
}

#define IN_FOLDER(test) cmocka_unit_test_setup_teardown(test, enter_folder, leave_folder)

int main(void)
{
    const struct CMUnitTest tests[] = {
        IN_FOLDER(nothing_changes_until_the_commit),
        IN_FOLDER(bad_paths_are_found_on_opening),
        IN_FOLDER(links_are_followed_even_to_nothing),
        IN_FOLDER(devices_and_descriptors_are_written_in_place),
        IN_FOLDER(a_pipe_that_loses_its_reader_raises_no_signal),
        IN_FOLDER(a_size_limit_spares_the_earlier_file),
        IN_FOLDER(a_full_disk_spares_the_earlier_file),
        IN_FOLDER(rights_to_the_file_decide_and_not_those_to_its_folder),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
