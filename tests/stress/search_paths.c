/* Loads a plug-in (this file built with -DPLUGIN) by the names that depend on who is asking: its
 * bare name along this program's RUNPATH, and $ORIGIN; also into a namespace of its own. */
#include "support/program.h"

#ifdef PLUGIN

int plugin_work(void)
{
    burn_cpu(0.1);
    return 42;
}

#else
#include <dlfcn.h>

static void use(void *library)
{
    if (!library)
        fail("%s", dlerror());
    int (*work)(void) = (int (*)(void))dlsym(library, "plugin_work");
    CHECK(work && work() == 42 && dlclose(library) == 0);
}

int main(void)
{
    CHECK(dlerror() == NULL && chdir("/") == 0);
    use(dlopen("search_paths.so", RTLD_NOW));
    use(dlopen("$ORIGIN/search_paths.so", RTLD_LAZY | RTLD_DEEPBIND));
    use(dlmopen(LM_ID_NEWLM, "search_paths.so", RTLD_NOW));
    puts("ok");
}

#endif
