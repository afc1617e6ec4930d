/* Closes every descriptor above 2, as daemons do, then opens and writes files; first in a child,
 * then itself. The files must get the lowest numbers, stay open, and hold only what was written,
 * even after the child's exit(). */
#include "support/program.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/wait.h>

enum { FILES = 16, ROUNDS = 20, LINE = 8 };
static const char line[LINE] = "record\n";

static int open_file(int number, int flags)
{
    char name[32];
    snprintf(name, sizeof name, "file-%d", number);
    return open(name, flags, 0600);
}

static void write_files(void)
{
    burn(0.05);
    if (syscall(SYS_close_range, 3, ~0U, 0))
        for (long fd = 3, limit = sysconf(_SC_OPEN_MAX); fd < limit; fd++)
            close((int)fd);
    for (int i = 0; i < FILES; i++) {
        int fd = open_file(i, O_RDWR | O_CREAT | O_TRUNC);
        if (fd != 3 + i)
            fail("expected descriptor %d and got %d", 3 + i, fd);
        burn(0.002);
    }
    for (int round = 0; round < ROUNDS; round++) {
        burn(0.01);
        for (int fd = 3; fd < 3 + FILES; fd++)
            if (write(fd, line, LINE) != LINE || lseek(fd, 0, SEEK_CUR) != (round + 1) * LINE)
                fail("descriptor %d was closed, replaced or written by someone else", fd);
    }
}

static void check_files(void)
{
    for (int i = 0; i < FILES; i++) {
        char text[ROUNDS * LINE + 1];
        int fd = open_file(i, O_RDONLY);
        if (read(fd, text, sizeof text) != ROUNDS * LINE)
            fail("file %d has the wrong length", i);
        for (int round = 0; round < ROUNDS; round++)
            if (memcmp(text + round * LINE, line, LINE) != 0)
                fail("file %d has the wrong contents", i);
        close(fd);
    }
}

int main(void)
{
    pid_t child = fork();
    if (child == 0) {
        write_files();
        exit(0);
    }
    int status = -1;
    if (child < 0 || waitpid(child, &status, 0) != child || status != 0)
        fail("the child ended with status %#x", status);
    check_files();
    write_files();
    check_files();
    puts("ok");
}
