/* A bounds-checked cursor over a FlatBuffer. It copies nothing.
 *
 * A field is known by its place in its table's declaration, from 0; a union takes two places, its
 * type and then its value. No accessor fails. One that meets an offset outside the file gives what
 * it would for an absent field and marks the file, so a reader calls lw_fb_status() before it
 * trusts what it has read. Every accessor takes an absent table. */
#ifndef LW_BASE_FLATBUFFERS_H
#define LW_BASE_FLATBUFFERS_H

#include "base/mapping.h"

#include <layerwalk/descriptor.h>

typedef struct lw_fb_file {
    lw_bytes bytes;
    bool damaged;
} lw_fb_file;

enum {
    LW_FB_MOST_WATCHED = 8,
};

/* Which fields of a table, and of the tables in its fields, have been asked for. */
typedef struct lw_fb_watch {
    lw_fb_file *file;
    struct {
        size_t at;
        uint64_t asked;
    } tables[LW_FB_MOST_WATCHED];
    size_t count;
    bool has_overflowed;
} lw_fb_watch;

typedef struct lw_fb_table {
    lw_fb_file *file;
    size_t at; /* 0 if the table is absent. */
    lw_fb_watch *watch;
} lw_fb_table;

/* The file must not move while its tables are in use. */
lw_fb_table lw_fb_root(lw_fb_file *file);
/* `format` names the kind of file in the message. */
LW_MUST_USE lw_status lw_fb_status(const lw_fb_file *file, const char *format, lw_error *error);

/* The same table, whose accessors now report to `watch`. That must not move. */
lw_fb_table lw_fb_watched(lw_fb_table table, lw_fb_watch *watch);
/* Whether a watched table holds a field that nothing has asked for. */
bool lw_fb_has_unread(const lw_fb_watch *watch);
/* Counts fields as asked for: `LW_FB_IGNORE(table, 2, 5);` */
void lw_fb_ignore(lw_fb_table table, lw_ints fields);
#define LW_FB_IGNORE(table, ...) lw_fb_ignore(table, LW_INTS(__VA_ARGS__))

bool lw_fb_has(lw_fb_table table, unsigned field);
/* The number of places that the table's writer knew of, up to 128. */
unsigned lw_fb_field_count(lw_fb_table table);

/* `fallback` is the schema's default. An enum is read as its underlying type. */
int64_t lw_fb_int(lw_fb_table table, unsigned field, lw_dtype dtype, int64_t fallback);
/* A field whose type is not known, as an integer of the width that it seems to have. */
int64_t lw_fb_guess_int(lw_fb_table table, unsigned field);
/* The vectors, strings and tables that a table of unknown type refers to, as they lie. `older` is
 * what the writer wrote just before all of them. No bytes if there are none, or that is not so. */
lw_bytes lw_fb_guess_contents(lw_fb_table table, lw_fb_table older);
/* For that `older`: of two candidates, the one that lies nearest after the table. If neither lies
 * after it, the end of the file. */
lw_fb_table lw_fb_nearest_after(lw_fb_table table, lw_fb_table first, lw_fb_table second);
/* For such a candidate: where a table starts, with the list of its fields if that is just before
 * it. */
lw_fb_table lw_fb_start(lw_fb_table table);
bool lw_fb_bool(lw_fb_table table, unsigned field, bool fallback);
double lw_fb_float(lw_fb_table table, unsigned field, double fallback);
/* A struct that lies in the table; no bytes if it is absent. */
lw_bytes lw_fb_struct(lw_fb_table table, unsigned field, size_t size);

/* A table, or the value of a union. */
lw_fb_table lw_fb_child(lw_fb_table table, unsigned field);
/* A string without its terminator, or a vector of bytes. */
lw_bytes lw_fb_bytes(lw_fb_table table, unsigned field);
/* A vector of numbers, as a read-only array of rank 1. Its data is NULL if it is absent. */
lw_array lw_fb_array(lw_fb_table table, unsigned field, lw_dtype dtype);

/* Vectors of tables or of strings. An index that is out of range marks the file. */
size_t lw_fb_count(lw_fb_table table, unsigned field);
lw_fb_table lw_fb_child_at(lw_fb_table table, unsigned field, size_t index);
lw_bytes lw_fb_bytes_at(lw_fb_table table, unsigned field, size_t index);

#endif
