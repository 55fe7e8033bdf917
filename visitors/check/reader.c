/* Going through an element's attributes and children, and refusing those that nobody takes. */
#include "reader.h"

#include <stdlib.h>

static const char schema_namespace[] = "http://www.w3.org/2001/XMLSchema-instance";

bool lw_spec_is(lw_spec_reader *self, const char *name) {
    if (self->is_guessing) {
        lw_offer_name(&self->nearest, name);
        return false;
    }
    return strcmp(self->nearest.given, name) == 0;
}

lw_status lw_spec_keep(lw_spec_reader *self, void *block) {
    if (block == NULL ||
        lw_list_push(&self->specification->blocks, &block, sizeof block, NULL) != LW_OK) {
        free(block);
        return LW_NO_MEMORY(self->error);
    }
    return LW_OK;
}

lw_status lw_spec_name(lw_spec_reader *self, const char *value, const char **name) {
    char *copy = strdup(value);
    LW_TRY(lw_spec_keep(self, copy));
    *name = lw_read_name(copy);
    return LW_OK;
}

lw_status lw_spec_pattern(lw_spec_reader *self, const char *value, lw_grammar grammar,
                          const lw_pattern **pattern) {
    lw_pattern *read = NULL;
    LW_TRY(lw_pattern_read(value, &grammar, &read, self->error));
    LW_TRY(lw_spec_keep(self, read));
    *pattern = read;
    return LW_OK;
}

/* `phrase` and `marks` word the name: has no attribute "x", or cannot hold <x>. */
static lw_status refuse(lw_spec_reader *self, const xmlNode *parent, const char *phrase,
                        const char marks[2]) {
    lw_error_set(self->error, LW_ERROR_FORMAT, "<%s> %s %c%s%c", parent->name, phrase, marks[0],
                 self->nearest.given, marks[1]);
    if (self->nearest.name != NULL && self->error != NULL) {
        lw_error_set(self->error, LW_ERROR_FORMAT, "%s; did you mean %c%s%c?", self->error->message,
                     marks[0], self->nearest.name, marks[1]);
    }
    return LW_ERROR_FORMAT;
}

static lw_status read_attribute(lw_spec_reader *self, const xmlAttr *attribute,
                                lw_take_attribute *take, void *target) {
    const xmlNode *text = attribute->children;
    const char *value = text != NULL && text->content != NULL ? (const char *)text->content : "";
    self->nearest = (lw_nearest_name){.given = (const char *)attribute->name};
    if (attribute->ns != NULL && xmlStrEqual(attribute->ns->href, BAD_CAST schema_namespace) &&
        lw_spec_is(self, "noNamespaceSchemaLocation")) {
        return LW_OK;
    }
    lw_status status = attribute->ns == NULL ? take(self, target, value) : LW_SKIP;
    if (status == LW_SKIP) {
        self->is_guessing = true;
        take(self, target, value);
        return refuse(self, attribute->parent, "has no attribute", "\"\"");
    }
    if (status != LW_OK) {
        lw_error_prefix(self->error, "%s", attribute->name);
    }
    return status;
}

lw_status lw_spec_read_attribute(lw_spec_reader *self, const xmlNode *element, const char *name,
                                 lw_take_attribute *take, void *target) {
    const xmlAttr *attribute = xmlHasProp(element, BAD_CAST name);
    return attribute != NULL ? read_attribute(self, attribute, take, target) : LW_OK;
}

lw_status lw_spec_read_attributes(lw_spec_reader *self, const xmlNode *element,
                                  lw_take_attribute *take, void *target) {
    for (const xmlAttr *next = element->properties; next != NULL; next = next->next) {
        LW_TRY(read_attribute(self, next, take, target));
    }
    return LW_OK;
}

static lw_status read_child(lw_spec_reader *self, xmlNode *child, lw_take_element *take,
                            void *target) {
    self->line = lw_document_line(child);
    self->nearest = (lw_nearest_name){.given = (const char *)child->name};
    lw_status status = take != NULL ? take(self, target, child) : LW_SKIP;
    if (status != LW_SKIP) {
        return status;
    }
    self->is_guessing = true;
    if (take != NULL) {
        take(self, target, child);
    }
    return refuse(self, child->parent, "cannot hold", "<>");
}

lw_status lw_spec_read_children(lw_spec_reader *self, xmlNode *element, lw_take_element *take,
                                void *target) {
    for (xmlNode *child = element->children; child != NULL; child = child->next) {
        if (child->type == XML_ELEMENT_NODE) {
            LW_TRY(read_child(self, child, take, target));
        } else if (child->type == XML_TEXT_NODE && !xmlIsBlankNode(child)) {
            const char *text = (const char *)child->content;
            text += strspn(text, " \t\r\n");
            self->line = lw_document_line(element);
            return LW_FAIL(self->error, LW_ERROR_FORMAT, "<%s> holds stray text: \"%.*s\"",
                           element->name, (int)strcspn(text, "\n"), text);
        }
    }
    self->line = lw_document_line(element);
    return LW_OK;
}
