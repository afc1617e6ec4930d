#include "record/daemons.h"

#include "collect/process.h"
#include "wire/session.h"

#include <dirent.h>
#include <stdio.h>
#include <stdlib.h>

static void note(struct collector *collector, const char *name, pid_t pid)
{
    char subject[2 * REGION_NAME_BYTES];
    snprintf(subject, sizeof subject, "%s (%d)", name, pid);
    pipeline_note(collector_pipeline(collector), "still_running", subject, 1);
}

static bool is_known(struct collector *collector, pid_t pid)
{
    struct process *process = NULL;
    do
        process = collector_next_running(collector, process);
    while (process && process->pid != pid);
    return process;
}

static FILE *open_in_proc(pid_t pid, const char *name)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/%s", pid, name);
    return fopen(path, "re");
}

static bool is_in_session(pid_t pid, const char *session)
{
    FILE *environment = open_in_proc(pid, "environ");
    if (!environment)
        return false;
    bool found = false;
    char *entry = NULL;
    for (size_t size = 0; !found && getdelim(&entry, &size, '\0', environment) > 0;)
        found = strstr(entry, session);
    free(entry);
    fclose(environment);
    return found;
}

static void note_by_pid(struct collector *collector, pid_t pid)
{
    char name[REGION_NAME_BYTES];
    FILE *file = open_in_proc(pid, "comm");
    if (!file)
        return;
    if (fgets(name, sizeof name, file)) {
        name[strcspn(name, "\n")] = '\0';
        note(collector, name, pid);
    }
    fclose(file);
}

/* Those that cannot be profiled, or were forked too lately to have sent a region. */
static void note_strays(struct collector *collector, pid_t command)
{
    const char *session = getenv(SESSION_VARIABLE);
    DIR *processes = session ? opendir("/proc") : NULL;
    if (!processes)
        return;
    for (const struct dirent *entry; (entry = readdir(processes));) {
        pid_t pid = (pid_t)strtol(entry->d_name, NULL, 10);
        if (pid > command && !is_known(collector, pid) && is_in_session(pid, session))
            note_by_pid(collector, pid);
    }
    closedir(processes);
}

void daemons_note(struct collector *collector, pid_t command)
{
    for (struct process *process = NULL; (process = collector_next_running(collector, process));)
        note(collector, process_name(process), process->pid);
    note_strays(collector, command);
}
