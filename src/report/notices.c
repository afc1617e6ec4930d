#include "report/notices.h"

#include "formats/json.h"
#include "report/warnings.h"

struct printing {
    const struct terminal *terminal;
    const char *lead;
};

static void print_warning(void *context, const char *text)
{
    const struct printing *printing = context;
    fputc('\n', printing->terminal->out);
    terminal_set_style(printing->terminal, TERMINAL_YELLOW);
    terminal_put_paragraph(printing->terminal, printing->lead, text);
    terminal_set_style(printing->terminal, TERMINAL_PLAIN);
}

void notices_print(const struct terminal *terminal, const struct profile *profile, const char *lead)
{
    warnings_visit(profile, print_warning, &(struct printing){terminal, lead});
}

static void append_warning(void *context, const char *text)
{
    json_t **array = context;
    *array = json_if(json_push(*array, json_of_text(text)), *array);
}

json_t *notices_json(const struct profile *profile)
{
    json_t *array = json_array();
    warnings_visit(profile, append_warning, &array);
    return array;
}
