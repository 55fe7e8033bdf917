/* The file in which a user states which tensors are the same. */
#include <layerwalk/diff.h>
#include <layerwalk/xml.h>

#include <libxml/tree.h>
#include <stdlib.h>
#include <string.h>

static bool is_called(const xmlChar *name, const char *wanted) {
    return strcmp((const char *)name, wanted) == 0;
}

static lw_status reject(const char *path, const xmlNode *element, lw_error *error) {
    return LW_FAIL(error, LW_ERROR_FORMAT,
                   "%s:%d: <%s> is not understood; the file is <pairs> with a <pair a=\"NAME\" "
                   "b=\"NAME\"/> for each",
                   path, lw_document_line(element), (const char *)element->name);
}

/* Appends both names with their terminators, and "" for one that is left out. */
static lw_status read_pair(const char *path, const xmlNode *element, lw_text *names,
                           lw_error *error) {
    bool is_valid = is_called(element->name, "pair") && element->properties != NULL;
    for (const xmlAttr *attribute = element->properties; attribute != NULL;
         attribute = attribute->next) {
        is_valid = is_valid && (is_called(attribute->name, "a") || is_called(attribute->name, "b"));
    }
    for (size_t side = 0; is_valid && side < 2; side++) {
        xmlChar *name = xmlGetProp(element, (const xmlChar *)lw_side_name((lw_side)side));
        const char *text = name != NULL ? (const char *)name : "";
        lw_text_append_bytes(names, text, strlen(text) + 1);
        xmlFree(name);
    }
    return is_valid ? lw_text_status(names, error) : reject(path, element, error);
}

static lw_status read_pairs(const char *path, xmlNode *root, lw_text *names, lw_tensor_pairs *pairs,
                            lw_error *error) {
    if (!is_called(root->name, "pairs")) {
        return reject(path, root, error);
    }
    size_t count = 0;
    for (xmlNode *element = xmlFirstElementChild(root); element != NULL;
         element = xmlNextElementSibling(element)) {
        LW_TRY(read_pair(path, element, names, error));
        count++;
    }
    lw_tensor_pair *values = malloc(count * sizeof *values + names->length + 1);
    if (values == NULL) {
        return LW_NO_MEMORY(error);
    }
    const char *name = memcpy(values + count, lw_text_string(names), names->length + 1);
    for (size_t i = 0; i < 2 * count; i++, name += strlen(name) + 1) {
        values[i / 2].names[i % 2] = name[0] != '\0' ? name : NULL;
    }
    *pairs = (lw_tensor_pairs){values, count};
    return LW_OK;
}

lw_status lw_tensor_pairs_read(const char *path, lw_tensor_pairs *pairs, lw_error *error) {
    *pairs = (lw_tensor_pairs){0};
    xmlDocPtr document = NULL;
    lw_text names = {0};
    lw_status status = lw_document_load(path, &document, error);
    if (status == LW_OK) {
        status = read_pairs(path, xmlDocGetRootElement(document), &names, pairs, error);
    }
    lw_text_free(&names);
    xmlFreeDoc(document);
    return status;
}
