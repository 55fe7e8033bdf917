/* Writing and reading chunks. Elements go through SQLite's blob interface, which does not copy. */
#include "trace/chunks.h"

#include "trace/extensions.h"
#include "trace/provenance.h"

#include <string.h>

size_t lw_chunk_count(const lw_shape *shape) {
    return (lw_array_count(&(lw_array){.shape = *shape}) + LW_CHUNK_ELEMENTS - 1) /
           LW_CHUNK_ELEMENTS;
}

static lw_array describe_chunk(lw_dtype dtype, const lw_shape *shape, size_t position) {
    int64_t rest = lw_shape_count(shape) - (int64_t)position * LW_CHUNK_ELEMENTS;
    return (lw_array){dtype, LW_SHAPE(rest < LW_CHUNK_ELEMENTS ? rest : LW_CHUNK_ELEMENTS), NULL};
}

static lw_status transfer(lw_trace *trace, int64_t id, const lw_array *chunk, bool writing,
                          lw_error *error) {
    sqlite3_blob *blob = NULL;
    if (sqlite3_blob_open(trace->database, "main", "chunks", "data", id, writing, &blob) !=
        SQLITE_OK) {
        return lw_sql_failure(trace, error);
    }
    int size = (int)lw_array_bytes(chunk);
    lw_status status = LW_OK;
    if (sqlite3_blob_bytes(blob) != size) {
        status = lw_trace_damaged(trace, "a chunk has the wrong size", error);
    } else if ((writing ? sqlite3_blob_write(blob, chunk->data, size, 0)
                        : sqlite3_blob_read(blob, chunk->data, size, 0)) != SQLITE_OK) {
        status = lw_sql_failure(trace, error);
    }
    if (sqlite3_blob_close(blob) != SQLITE_OK && status == LW_OK) {
        status = lw_sql_failure(trace, error);
    }
    return status;
}

lw_status lw_chunk_store(lw_trace *trace, int64_t value, size_t position, const lw_array *chunk,
                         const XXH128_canonical_t *hash, lw_error *error) {
    int64_t id = 0;
    lw_sql_value key = SQL_BLOB(hash, sizeof *hash);
    LW_TRY(
        lw_sql_integer(trace, "SELECT id FROM chunks WHERE hash = ?", SQL_VALUES(key), &id, error));
    if (id == 0) {
        LW_TRY(lw_sql_run(trace, "INSERT INTO chunks (hash, data) VALUES (?, zeroblob(?))",
                          SQL_VALUES(key, SQL_INT(lw_array_bytes(chunk))), error));
        id = sqlite3_last_insert_rowid(trace->database);
        LW_TRY(transfer(trace, id, chunk, true, error));
    } else {
        /* A new run must not inherit damage, and this mends the earlier one too. */
        LW_TRY(lw_sql_run(trace, "UPDATE chunks SET data = ?2 WHERE id = ?1 AND data IS NOT ?2",
                          SQL_VALUES(SQL_INT(id), SQL_BLOB(chunk->data, lw_array_bytes(chunk))),
                          error));
    }
    return lw_sql_run(trace, "INSERT INTO value_chunks VALUES (?, ?, ?)",
                      SQL_VALUES(SQL_INT(value), SQL_INT(position), SQL_INT(id)), error);
}

XXH128_canonical_t lw_chunk_hash(const void *bytes, size_t size) {
    XXH128_canonical_t hash;
    XXH128_canonicalFromHash(&hash, XXH3_128bits(bytes, size));
    return hash;
}

lw_status lw_chunks_write(lw_trace *trace, int64_t value, const lw_array *array, lw_hash_text *hash,
                          lw_error *error) {
    /* The value's hash is a chain: each link is the hash of the last link and the next chunk's. */
    XXH128_canonical_t chain[2] = {0};
    uint8_t *next = array->data;
    for (size_t position = 0; position < lw_chunk_count(&array->shape); position++) {
        lw_array chunk = describe_chunk(array->dtype, &array->shape, position);
        chunk.data = next;
        next += lw_array_bytes(&chunk);
        chain[1] = lw_chunk_hash(chunk.data, lw_array_bytes(&chunk));
        if (value != 0) {
            LW_TRY(lw_chunk_store(trace, value, position, &chunk, &chain[1], error));
        }
        chain[0] = lw_chunk_hash(chain, sizeof chain);
    }
    *hash = lw_hash_to_text(XXH128_hashFromCanonical(&chain[0]));
    return LW_OK;
}

static lw_status add_link(void *context, sqlite3_stmt *row, lw_error *error) {
    (void)error;
    XXH128_canonical_t *chain = context;
    const void *hash = sqlite3_column_blob(row, 0);
    if (sqlite3_column_bytes(row, 0) == sizeof *chain) {
        memcpy(&chain[1], hash, sizeof *chain);
        chain[0] = lw_chunk_hash(chain, 2 * sizeof *chain);
    }
    return LW_OK;
}

/* Sound chunks can still be those of another value, or out of order. */
static lw_status check_chain(lw_trace *trace, const lw_recorded_value *value, lw_error *error) {
    XXH128_canonical_t chain[2] = {0};
    LW_TRY(lw_sql_each(
        trace,
        "SELECT hash FROM value_chunks JOIN chunks ON id = chunk WHERE value = ? ORDER BY position",
        SQL_VALUES(SQL_INT(value->id)), add_link, chain, error));
    lw_hash_text hash = lw_hash_to_text(XXH128_hashFromCanonical(&chain[0]));
    if (strcmp(hash.digits, value->hash.digits) != 0) {
        return LW_FAIL(error, LW_ERROR_FORMAT,
                       "%s is damaged: a chunk is missing from \"%s\", or is not its own",
                       trace->path, value->tensor);
    }
    return LW_OK;
}

static lw_status read_chunk(lw_trace *trace, const lw_recorded_value *value, size_t position,
                            const lw_array *chunk, lw_error *error) {
    if (value->is_extension) {
        return lw_extension_read(trace, value, position * LW_CHUNK_ELEMENTS, lw_array_count(chunk),
                                 chunk->data, error);
    }
    LW_TRY(position == 0 ? check_chain(trace, value, error) : LW_OK);
    int64_t id = 0;
    LW_TRY(lw_sql_integer(trace, "SELECT chunk FROM value_chunks WHERE value = ? AND position = ?",
                          SQL_VALUES(SQL_INT(value->id), SQL_INT(position)), &id, error));
    if (id == 0) {
        return lw_trace_damaged(trace, "a chunk is missing", error);
    }
    LW_TRY(transfer(trace, id, chunk, false, error));
    XXH128_canonical_t hash = lw_chunk_hash(chunk->data, lw_array_bytes(chunk));
    int64_t matching = 0;
    LW_TRY(lw_sql_integer(trace, "SELECT id FROM chunks WHERE hash = ?",
                          SQL_VALUES(SQL_BLOB(&hash, sizeof hash)), &matching, error));
    if (matching != id) {
        return LW_FAIL(error, LW_ERROR_FORMAT,
                       "%s is damaged: the elements of \"%s\" do not match their hash", trace->path,
                       value->tensor);
    }
    return LW_OK;
}

/* One transaction locks the file once for all the statements, and still lets a writer in between
 * chunks. */
lw_status lw_chunk_read(lw_trace *trace, const lw_recorded_value *value, size_t position,
                        void *buffer, lw_array *chunk, lw_error *error) {
    *chunk = describe_chunk(value->dtype, &value->shape, position);
    chunk->data = buffer;
    if (value->elements != NULL) {
        memcpy(buffer, value->elements, lw_array_bytes(chunk));
        return LW_OK;
    }
    LW_TRY(lw_sql_run(trace, "SAVEPOINT reading", SQL_NO_VALUES, error));
    lw_status status = read_chunk(trace, value, position, chunk, error);
    lw_status released =
        lw_sql_run(trace, "RELEASE reading", SQL_NO_VALUES, status == LW_OK ? error : NULL);
    return status != LW_OK ? status : released;
}

lw_status lw_value_read(lw_trace *trace, const lw_recorded_value *value, lw_array *array,
                        lw_error *error) {
    *array = (lw_array){value->dtype, value->shape, NULL};
    LW_TRY(lw_array_allocate(array, error));
    uint8_t *next = array->data;
    for (size_t position = 0; position < lw_chunk_count(&value->shape); position++) {
        lw_array chunk;
        lw_status status = lw_chunk_read(trace, value, position, next, &chunk, error);
        if (status != LW_OK) {
            lw_array_free(array);
            return status;
        }
        next += lw_array_bytes(&chunk);
    }
    return LW_OK;
}
