/* Statuses and errors. A function that can fail returns a status and fills the caller's lw_error;
 * callers add context on the way up. The library never prints, exits or aborts. */
#ifndef LAYERWALK_ERROR_H
#define LAYERWALK_ERROR_H

#ifdef __cplusplus
#define LW_BEGIN_DECLS extern "C" {
#define LW_END_DECLS }
#else
#define LW_BEGIN_DECLS
#define LW_END_DECLS
#endif

#define LW_API __attribute__((visibility("default")))
#define LW_MUST_USE __attribute__((warn_unused_result))
#define LW_PRINTF(position) __attribute__((format(printf, position, (position) + 1)))
#define LW_COUNT(array) (sizeof(array) / sizeof((array)[0]))

LW_BEGIN_DECLS

typedef enum lw_status {
    LW_OK,
    LW_SKIP,              /* From a visitor: go on, but not into this layer's sub-graphs. */
    LW_STOP,              /* From a visitor: end the walk early, without an error. */
    LW_ERROR_MEMORY,      /* An allocation failed. */
    LW_ERROR_IO,          /* A file could not be read or written. */
    LW_ERROR_FORMAT,      /* A file is damaged, or is not what it should be. */
    LW_ERROR_INVALID,     /* An argument, a network or an input makes no sense. */
    LW_ERROR_UNSUPPORTED, /* Valid, but not something that Layerwalk does. */
    LW_ERROR_LIMIT,       /* Past one of the documented limits. */
    LW_ERROR_BACKEND,     /* A runtime is absent, failed or crashed. */
    LW_ERROR_SIZES,   /* An input has other sizes than the model's usual ones: see open_sizes. */
    LW_ERROR_STOPPED, /* The caller asked for that: see lw_caller. */
} lw_status;

/* The message may quote names from a model: pass it through lw_text_printable() to show it. */
typedef struct lw_error {
    lw_status status;
    char message[2048];
} lw_error;

/* Replaces the error's status and message. `error` may be NULL, here and everywhere. */
LW_API void lw_error_set(lw_error *error, lw_status status, const char *format, ...) LW_PRINTF(3);

/* Puts "context: " in front of the message. */
LW_API void lw_error_prefix(lw_error *error, const char *format, ...) LW_PRINTF(2);

/* Fills the error and evaluates to the status: `return LW_FAIL(error, LW_ERROR_IO, "...");` */
#define LW_FAIL(error, status, ...) (lw_error_set(error, status, __VA_ARGS__), (status))
#define LW_NO_MEMORY(error) LW_FAIL(error, LW_ERROR_MEMORY, "out of memory")

/* Returns from the calling function unless the expression gives LW_OK. */
#define LW_TRY(expression)                                                                         \
    do {                                                                                           \
        lw_status lw_tried = (expression);                                                         \
        if (lw_tried != LW_OK) {                                                                   \
            return lw_tried;                                                                       \
        }                                                                                          \
    } while (0)

/* The library's version, such as "0.1.0". */
LW_API const char *lw_version(void);

LW_END_DECLS

#endif
