/* The zip archive of a .pt2 file. PyTorch stores its entries uncompressed, so they are used where
 * they lie in the mapped file. */
#ifndef LW_FORMATS_PYTORCH_ARCHIVE_H
#define LW_FORMATS_PYTORCH_ARCHIVE_H

#include "base/arena.h"
#include "base/mapping.h"

#include <jansson.h>
#include <zip.h>

/* It must stay in place while it is open. */
typedef struct lw_torch_archive {
    zip_t *zip;
    lw_bytes file;
    lw_arena *arena;    /* Holds the entries that had to be unpacked. */
    const char *folder; /* The one that holds all entries, with its slash. */
    const char *model;  /* The NAME of its models/NAME.json. */
    uint64_t position;  /* libzip's place in the file, */
    uint64_t last_read; /* and where its last read started. */
    zip_error_t problem;
} lw_torch_archive;

/* Fails unless the archive holds one exported program. Close it either way. */
LW_MUST_USE lw_status lw_torch_archive_open(lw_torch_archive *self, lw_bytes file, lw_arena *arena,
                                            lw_error *error);
void lw_torch_archive_close(lw_torch_archive *self);

/* The bytes last as long as the file and the arena. `name` leaves out the folder. */
LW_MUST_USE lw_status lw_torch_archive_read(lw_torch_archive *self, const char *name,
                                            lw_bytes *bytes, lw_error *error);
/* The caller releases the document. */
LW_MUST_USE lw_status lw_torch_archive_read_json(lw_torch_archive *self, const char *name,
                                                 json_t **document, lw_error *error);
bool lw_torch_archive_has(lw_torch_archive *self, const char *name);

#endif
