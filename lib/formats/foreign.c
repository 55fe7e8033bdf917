/* Naming the files that people hand over in a model's place. */
#include "formats/format.h"

#include <string.h>

typedef struct signature {
    size_t offset;
    const char *magic;
    const char *explanation;
} signature;

static const signature pointers[] = {
    {0, "version https://git-lfs",
     "a Git LFS pointer, not the file itself; fetch that with `git lfs pull`"},
    {0, "/annex/objects/", "a git-annex pointer, not the file itself; run `git annex get`"},
};

static const signature signatures[] = {
    {0, "GGUF", "a GGUF file"},
    {8, "{\"", "a safetensors file, which holds weights but no graph"},
    {0, "\x1f\x8b", "compressed with gzip; unpack it first"},
    {0, "\x89HDF", "an HDF5 file, such as a Keras model"},
    {0, "\x80\x02", "a Python pickle, such as an old PyTorch checkpoint"},
    {0, "\x80\x04", "a Python pickle"},
    {0, "\x93NUMPY", "a numpy array"},
    {0, "SQLite format 3", "an SQLite database, such as a trace"},
    {0, "\x89PNG", "a PNG image"},
    {0, "<!DOCTYPE html", "a web page; the download saved the page, not the model"},
    {0, "<!doctype html", "a web page; the download saved the page, not the model"},
    {0, "<html", "a web page; the download saved the page, not the model"},
    {0, "<", "an XML file"},
    {0, "{", "a JSON file"},
};

static bool matches(lw_bytes file, const signature *known) {
    size_t start = known->offset;
    if (start == 0) {
        /* Text files may open with a byte-order mark or blank lines. */
        while (start < file.size && file.data[start] != 0 &&
               strchr("\xef\xbb\xbf \t\r\n", file.data[start]) != NULL) {
            start++;
        }
    }
    size_t length = strlen(known->magic);
    return file.size >= start + length && memcmp(file.data + start, known->magic, length) == 0;
}

static const char *explain(lw_bytes file, const signature *known, size_t count) {
    for (size_t i = 0; i < count; i++) {
        if (matches(file, &known[i])) {
            return known[i].explanation;
        }
    }
    return NULL;
}

const char *lw_explain_pointer(lw_bytes file) {
    return explain(file, pointers, LW_COUNT(pointers));
}

lw_status lw_explain_foreign_file(lw_bytes file, lw_error *error) {
    if (file.size == 0) {
        return LW_FAIL(error, LW_ERROR_FORMAT, "the file is empty");
    }
    const char *explanation = lw_explain_pointer(file);
    explanation =
        explanation != NULL ? explanation : explain(file, signatures, LW_COUNT(signatures));
    if (explanation != NULL) {
        return LW_FAIL(error, LW_ERROR_FORMAT, "not a model that Layerwalk reads: it is %s",
                       explanation);
    }
    lw_text titles = {0};
    for (size_t i = 0; lw_formats[i] != NULL; i++) {
        lw_text_format(&titles, "%s%s", i > 0 ? ", " : "", lw_formats[i]->title);
    }
    lw_error_set(error, LW_ERROR_FORMAT,
                 "not a model that Layerwalk reads: its format is none of %s",
                 lw_text_string(&titles));
    lw_text_free(&titles);
    return LW_ERROR_FORMAT;
}
