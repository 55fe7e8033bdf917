/* A hash of what an opaque layer holds beside its attributes: bodies, and their weights. */
#include "formats/openvino/node.h"

#include <string.h>
#include <xxhash.h>

static bool is_called(const xmlChar *name, const char *word) {
    return strcmp((const char *)name, word) == 0;
}

static uint64_t mix(uint64_t hash, const char *text) {
    return XXH3_64bits_withSeed(text, strlen(text), hash);
}

/* Names do not count, nor does the place of a weight in its file. */
static uint64_t mix_element(const lw_ir_reader *reader, const xmlNode *element, uint64_t hash) {
    int64_t offset = 0;
    int64_t size = 0;
    bool is_weight = lw_parse_int(lw_ir_property(element, "offset", ""), &offset) &&
                     lw_parse_int(lw_ir_property(element, "size", ""), &size) && offset >= 0 &&
                     size > 0 && (uint64_t)offset + (uint64_t)size <= reader->weights.size;
    hash = mix(hash, (const char *)element->name);
    for (const xmlAttr *next = element->properties; next != NULL; next = next->next) {
        const char *name = (const char *)next->name;
        if (is_weight && is_called(next->name, "offset")) {
            hash = XXH3_64bits_withSeed(reader->weights.data + offset, (size_t)size, hash);
        } else if (!is_called(next->name, "name") && !is_called(next->name, "names") &&
                   !is_called(next->name, "output_names")) {
            hash = mix(mix(hash, name), lw_ir_property(element, name, ""));
        }
    }
    return hash;
}

static bool counts(const xmlNode *node, const xmlNode *layer) {
    return node->type == XML_ELEMENT_NODE && !is_called(node->name, "rt_info") &&
           (node->parent != layer ||
            !(is_called(node->name, "data") || is_called(node->name, "input") ||
              is_called(node->name, "output")));
}

uint64_t lw_ir_hash_contents(const lw_ir_reader *reader, const xmlNode *layer) {
    uint64_t hash = 0;
    for (const xmlNode *node = layer->children; node != NULL;) {
        if (counts(node, layer)) {
            hash = mix_element(reader, node, hash);
            if (node->children != NULL) {
                node = node->children;
                continue;
            }
        }
        while (node->next == NULL && node->parent != layer) {
            node = node->parent;
        }
        node = node->next;
    }
    return hash;
}
