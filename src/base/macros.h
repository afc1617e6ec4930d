#pragma once

#define COUNT_OF(array) (sizeof(array) / sizeof *(array))
#define LIKELY(condition) __builtin_expect(!!(condition), 1)
#define UNLIKELY(condition) __builtin_expect(!!(condition), 0)
#define EXPORTED __attribute__((visibility("default")))

/* Dynamic TLS may call malloc on first use, which a handler cannot afford. */
#define THREAD_LOCAL __thread __attribute__((tls_model("initial-exec")))
