/* What the server answers: the routes of Go's net/http/pprof that apply to us. */
#pragma once

#include "fleet/desk.h"
#include "fleet/parcel.h"

struct request {
    const char *method;
    const char *path;
    const char *seconds; /* NULL if the query has none */
    int socket_fd;
};

struct answer {
    unsigned status;
    const char *text;     /* static; NULL if there is a parcel */
    struct parcel parcel; /* the caller frees its bytes */
};

/* Waits for as long as the request asks. Context: any thread but the loop's. */
struct answer routes_answer(struct desk *desk, const struct recording_options *options,
                            const struct request *request);
