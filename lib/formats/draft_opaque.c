/* An operator that no converter takes, with its attributes as text. */
#include "formats/draft.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

enum {
    MOST_OPTIONS = 64,
};

static int compare_attributes(const void *a, const void *b) {
    return strcmp(((const lw_attribute *)a)->name, ((const lw_attribute *)b)->name);
}

void lw_draft_make_opaque(lw_draft *draft, lw_attribute *attributes, size_t count) {
    if (count > 1) {
        qsort(attributes, count, sizeof *attributes, compare_attributes);
    }
    lw_draft_open(draft, LW_KIND_OPAQUE);
    draft->descriptor.as.opaque = (lw_opaque_descriptor){
        .type = draft->type,
        .domain = draft->domain,
        .attributes = {attributes, count},
    };
}

lw_attribute lw_draft_pin(lw_draft *draft, const char *name, lw_bytes bytes) {
    uint64_t hash = XXH3_64bits(bytes.data, bytes.size);
    return (lw_attribute){name,
                          lw_draft_format(draft, "%zu bytes, hash %016" PRIx64, bytes.size, hash)};
}

void lw_draft_make_opaque_options(lw_draft *draft, lw_fb_table options, lw_bytes contents,
                                  lw_bytes external) {
    lw_attribute *attributes = lw_draft_scratch(draft, MOST_OPTIONS + 2, sizeof *attributes);
    if (attributes == NULL) {
        return;
    }
    size_t count = 0;
    for (unsigned place = 0; place < MOST_OPTIONS; place++) {
        if (lw_fb_has(options, place)) {
            attributes[count].name = lw_draft_format(draft, "option_%u", place);
            attributes[count++].value =
                lw_draft_format(draft, "%" PRId64, lw_fb_guess_int(options, place));
        }
    }
    if (contents.size > 0) {
        attributes[count++] = lw_draft_pin(draft, "contents", contents);
    }
    if (external.size > 0) {
        attributes[count++] = lw_draft_pin(draft, "external", external);
    }
    lw_draft_make_opaque(draft, attributes, count);
}
