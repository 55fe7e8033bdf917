/* Reading a map: a row of headings, then a row for each file. */
#include "jobs/import/map.h"

#include "base/mapping.h"

#include <csv.h>
#include <math.h>
#include <string.h>
#include <strings.h>

typedef enum column {
    FILE_NAME,
    TENSOR,
    TYPE,
    LAYOUT,
    SCALE,
    ZERO_POINT,
    COLUMN_COUNT
} column;

static const char *const headings[COLUMN_COUNT] = {"file",   "tensor", "type",
                                                   "layout", "scale",  "zero_point"};

typedef struct reader {
    const lw_network *network;
    lw_arena *arena;
    lw_list *rows;
    column columns[COLUMN_COUNT]; /* In the file's order. */
    size_t column_count;
    bool has_headings;
    size_t row_number;
    size_t position;                 /* Of the next cell in its row. */
    const char *cells[COLUMN_COUNT]; /* By column; NULL if empty. */
    lw_status status;
    lw_error *error;
} reader;

static void replace(char *text, char old, char replacement) {
    for (char *next = text; (next = strchr(next, old)) != NULL; next++) {
        *next = replacement;
    }
}

static lw_status read_heading(reader *self, char *text) {
    replace(text, ' ', '_');
    column found = 0;
    while (found < COLUMN_COUNT && strcasecmp(text, headings[found]) != 0) {
        found++;
    }
    if (found == COLUMN_COUNT || self->cells[found] != NULL ||
        self->position != self->column_count) {
        return LW_FAIL(self->error, LW_ERROR_FORMAT,
                       "heading %zu is \"%s\"; the headings are file and any of tensor, type, "
                       "layout, scale and zero_point, each once, between commas or semicolons",
                       self->position + 1, text);
    }
    self->columns[self->column_count++] = found;
    self->cells[found] = text;
    return LW_OK;
}

static lw_status read_cell(reader *self, const void *bytes, size_t length) {
    char *text = lw_arena_substring(self->arena, bytes, length);
    if (text == NULL) {
        return LW_NO_MEMORY(self->error);
    }
    if (!self->has_headings) {
        return read_heading(self, text);
    }
    if (self->position >= self->column_count) {
        return LW_FAIL(self->error, LW_ERROR_FORMAT,
                       "\"%s\" is under no heading; a cell with a comma in it needs quotes", text);
    }
    column under = self->columns[self->position];
    if (under == SCALE || under == ZERO_POINT) {
        replace(text, ',', '.');
    } else if (under == FILE_NAME) {
        replace(text, '\\', '/');
    }
    self->cells[under] = text;
    return LW_OK;
}

static lw_status read_grid(const reader *self, lw_map_row *row) {
    const char *scale = self->cells[SCALE];
    const char *zero_point = self->cells[ZERO_POINT];
    if (scale != NULL &&
        (!lw_parse_double(scale, &row->scale) || !isfinite(row->scale) || row->scale <= 0)) {
        return LW_FAIL(self->error, LW_ERROR_INVALID, "scale is \"%s\", not a number above 0",
                       scale);
    }
    double whole = 0;
    if (zero_point != NULL && (!lw_parse_double(zero_point, &whole) || whole != trunc(whole) ||
                               fabs(whole) > UINT32_MAX)) {
        return LW_FAIL(self->error, LW_ERROR_INVALID, "zero_point is \"%s\", not a whole number",
                       zero_point);
    }
    row->zero_point = (int64_t)whole;
    return LW_OK;
}

static lw_status read_row(reader *self) {
    const char *const *cells = self->cells;
    lw_map_row row = {.file = cells[FILE_NAME]};
    if (row.file == NULL) {
        return LW_FAIL(self->error, LW_ERROR_INVALID, "it has nothing under \"file\"");
    }
    if (!self->has_headings) {
        self->has_headings = true;
        return LW_OK;
    }
    if (cells[TENSOR] != NULL) {
        row.tensor = lw_network_find_tensor(self->network, cells[TENSOR]);
        if (row.tensor == NULL) {
            return LW_FAIL(self->error, LW_ERROR_INVALID, "the model has no tensor \"%s\"",
                           cells[TENSOR]);
        }
    }
    if (cells[TYPE] != NULL) {
        row.dtype = lw_dtype_from_name(cells[TYPE]);
        if (!lw_dtype_is_numeric(row.dtype)) {
            return LW_FAIL(self->error, LW_ERROR_INVALID,
                           "type is \"%s\", not one such as float32, float16, int8 or uint8",
                           cells[TYPE]);
        }
    }
    if (cells[LAYOUT] != NULL) {
        LW_TRY(lw_parse_memory_layout(cells[LAYOUT], &row.layout, self->error));
    }
    LW_TRY(read_grid(self, &row));
    return lw_list_push(self->rows, &row, sizeof row, self->error);
}

static void on_cell(void *bytes, size_t length, void *context) {
    reader *self = context;
    if (self->status == LW_OK && length > 0) {
        self->status = read_cell(self, bytes, length);
    }
    self->position++;
}

static void on_row(int terminator, void *context) {
    (void)terminator;
    reader *self = context;
    bool is_empty = true;
    for (size_t i = 0; i < COLUMN_COUNT; i++) {
        is_empty = is_empty && self->cells[i] == NULL;
    }
    if (self->status == LW_OK && !is_empty) {
        self->status = read_row(self);
    }
    self->row_number += self->status == LW_OK;
    self->position = 0;
    memset(self->cells, 0, sizeof self->cells);
}

/* No heading holds a separator, so the first in the file is the file's. */
static unsigned char separator_of(lw_bytes file) {
    for (size_t i = 0; i < file.size && file.data[i] != '\n'; i++) {
        if (file.data[i] == ',' || file.data[i] == ';' || file.data[i] == '\t') {
            return file.data[i];
        }
    }
    return ',';
}

static lw_status parse(reader *self, lw_bytes file) {
    if (file.size > 0 && memchr(file.data, '\0', file.size) != NULL) {
        return LW_FAIL(self->error, LW_ERROR_FORMAT,
                       "it is a workbook or UTF-16 text; save it as CSV in UTF-8");
    }
    file = lw_without_byte_order_mark(file);
    struct csv_parser parser;
    csv_init(&parser, CSV_STRICT | CSV_STRICT_FINI);
    csv_set_delim(&parser, separator_of(file));
    bool is_whole = csv_parse(&parser, file.data, file.size, on_cell, on_row, self) == file.size &&
                    csv_fini(&parser, on_cell, on_row, self) == 0;
    csv_free(&parser);
    if (self->status == LW_OK && !is_whole) {
        self->status = LW_FAIL(self->error, LW_ERROR_FORMAT, "a quote is out of place");
    }
    if (self->status != LW_OK) {
        lw_error_prefix(self->error, "row %zu", self->row_number);
        return self->status;
    }
    return self->rows->count > 0 ? LW_OK
                                 : LW_FAIL(self->error, LW_ERROR_INVALID, "it lists no file");
}

lw_status lw_read_dump_map(const char *path, const lw_network *network, lw_arena *arena,
                           lw_list *rows, lw_error *error) {
    reader self = {network, arena, rows, .row_number = 1, .error = error};
    lw_bytes file = {0};
    lw_status status = lw_file_map(path, &file, error);
    status = status == LW_OK ? parse(&self, file) : status;
    lw_file_unmap(&file);
    if (status != LW_OK) {
        lw_error_prefix(error, "%s", path);
    }
    return status;
}
