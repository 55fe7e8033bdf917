/* Bringing a snapshot up to date. A fresh one is taken, and what a person wrote in the old one is
 * moved into it: rules, comments, and each statement that still holds, loosened or not. */
#include "../check/spelling.h"
#include "../check/statements.h"

#include <layerwalk/xml.h>

#include <libxml/hash.h>
#include <libxml/parser.h>
#include <libxml/xmlsave.h>
#include <stdlib.h>

typedef struct update {
    xmlDocPtr old;
    xmlDocPtr fresh;
    lw_specification *specification;
    lw_findings findings;
    bool *is_stale; /* By line: it has a mismatch. */
    int line_count;
    xmlHashTablePtr layers; /* The old <layer> elements by name. */
    bool failed;
} update;

static bool is(const xmlNode *node, const char *name) {
    return node->type == XML_ELEMENT_NODE && xmlStrEqual(node->name, BAD_CAST name);
}

static bool is_rule(const xmlNode *node) {
    bool found = false;
    for (int i = 0; i < LW_RULE_COUNT; i++) {
        found |= is(node, lw_rule_names[i]);
    }
    return found;
}

static void discard(xmlNode *node) {
    xmlUnlinkNode(node);
    xmlFreeNode(node);
}

/* The reader has refused all other text. */
static void drop_spaces(xmlNode *element) {
    for (xmlNode *child = element->children, *next = NULL; child != NULL; child = next) {
        next = child->next;
        if (child->type == XML_TEXT_NODE) {
            discard(child);
        } else if (child->type == XML_ELEMENT_NODE) {
            drop_spaces(child);
        }
    }
}

static bool holds(const update *self, xmlNode *element) {
    int line = lw_document_line(element);
    bool all = line >= self->line_count || !self->is_stale[line];
    for (xmlNode *child = xmlFirstElementChild(element); all && child != NULL;
         child = xmlNextElementSibling(child)) {
        all = holds(self, child);
    }
    return all;
}

/* The caller frees `*kept`. */
static const xmlChar *name_of(const xmlNode *layer, xmlChar **kept) {
    *kept = xmlGetProp(layer, BAD_CAST "name");
    return BAD_CAST(*kept != NULL ? lw_read_name((char *)*kept) : "");
}

/* Of several for one layer, the fullest is the snapshot's, and the others are a person's. */
static void index_layers(update *self, xmlNode *parent) {
    for (xmlNode *child = xmlFirstElementChild(parent); child != NULL;
         child = xmlNextElementSibling(child)) {
        if (is(child, "layer")) {
            xmlChar *kept = NULL;
            const xmlChar *name = name_of(child, &kept);
            xmlNode *other = xmlHashLookup(self->layers, name);
            if (other == NULL || xmlChildElementCount(child) > xmlChildElementCount(other)) {
                self->failed |= xmlHashUpdateEntry(self->layers, name, child, NULL) != 0;
            }
            xmlFree(kept);
        }
        index_layers(self, child);
    }
}

static xmlNode *old_layer(const update *self, const xmlNode *layer) {
    xmlChar *kept = NULL;
    xmlNode *found = xmlHashLookup(self->layers, name_of(layer, &kept));
    xmlFree(kept);
    return found;
}

/* Puts a copy of an old node before a fresh one, or with none, at the end of `parent`. */
static void carry(update *self, xmlNode *node, xmlNode *parent, xmlNode *before) {
    xmlNode *copy = xmlDocCopyNode(node, self->fresh, 1);
    self->failed |=
        (before != NULL ? xmlAddPrevSibling(before, copy) : xmlAddChild(parent, copy)) == NULL;
}

/* Moves out all comments within an element, at any depth, other than those of its layers. */
static void carry_inner_comments(update *self, xmlNode *element, xmlNode *before) {
    for (xmlNode *child = element->children, *next = NULL; child != NULL; child = next) {
        next = child->next;
        const xmlNode *owner = xmlNextElementSibling(child);
        if (child->type == XML_COMMENT_NODE && (owner == NULL || !is(owner, "layer"))) {
            carry(self, child, NULL, before);
            discard(child);
        } else if (child->type == XML_ELEMENT_NODE && !is(child, "layer")) {
            carry_inner_comments(self, child, before);
        }
    }
}

static void carry_comments_before(update *self, xmlNode *element, xmlNode *before) {
    xmlNode *first = element;
    while (first->prev != NULL && first->prev->type == XML_COMMENT_NODE) {
        first = first->prev;
    }
    while (first != element) {
        xmlNode *comment = first;
        first = first->next;
        carry(self, comment, NULL, before);
        discard(comment);
    }
}

static bool has_graph(xmlNode *layer) {
    bool found = false;
    for (const xmlNode *child = layer->children; child != NULL; child = child->next) {
        found |= is(child, "graph");
    }
    return found;
}

static xmlNode *next_called(xmlNode *node, const xmlChar *name) {
    while (node != NULL && !is(node, (const char *)name)) {
        node = node->next;
    }
    return node;
}

static void merge_children(update *self, xmlNode *fresh, xmlNode *old);

static void merge(update *self, xmlNode *fresh, xmlNode *old) {
    carry_comments_before(self, old, fresh);
    if (holds(self, old) && !has_graph(old) && !has_graph(fresh)) {
        carry(self, old, NULL, fresh);
        discard(fresh);
        xmlNodeSetContent(old, NULL);
        return;
    }
    if (is(fresh, "layer")) {
        merge_children(self, fresh, old);
    }
    carry_inner_comments(self, old, fresh);
}

/* Layers go by name, and the rest by position. `old` may be NULL. */
static void merge_children(update *self, xmlNode *fresh, xmlNode *old) {
    static const char *const names[] = {"input", "output", "graph"};
    xmlNode *cursors[LW_COUNT(names)];
    for (size_t i = 0; i < LW_COUNT(names); i++) {
        cursors[i] = next_called(old != NULL ? old->children : NULL, BAD_CAST names[i]);
    }
    for (xmlNode *child = xmlFirstElementChild(fresh), *next = NULL; child != NULL; child = next) {
        next = xmlNextElementSibling(child);
        xmlNode *twin = is(child, "layer") ? old_layer(self, child) : NULL;
        for (size_t i = 0; i < LW_COUNT(names); i++) {
            if (cursors[i] != NULL && is(child, names[i])) {
                twin = cursors[i];
                cursors[i] = next_called(twin->next, twin->name);
            }
        }
        bool is_port = is(child, "input") || is(child, "output");
        if (twin == NULL || is(child, "graph")) {
            merge_children(self, child, twin);
        } else if (!is_port || (xmlHasProp(twin, BAD_CAST "index") == NULL &&
                                xmlHasProp(twin, BAD_CAST "role") == NULL)) {
            merge(self, child, twin);
        }
    }
}

static void carry_all_comments(update *self, xmlNode *node, xmlNode *root, xmlNode *before) {
    if (node->type == XML_COMMENT_NODE) {
        carry(self, node, root, before);
    }
    for (xmlNode *child = node->type == XML_ELEMENT_NODE ? node->children : NULL; child != NULL;
         child = child->next) {
        carry_all_comments(self, child, root, before);
    }
}

/* What stood before the old snapshot's own statements stays before them, and the rest goes last. */
static void carry_the_rest(update *self, xmlNode *old, xmlNode *fresh) {
    xmlNode *before = fresh->children;
    for (xmlNode *node = old->children; node != NULL; node = node->next) {
        bool is_port = is(node, "input") || is(node, "output");
        if (is_rule(node) || (is(node, "layer") && old_layer(self, node) != node) ||
            (is_port && xmlHasProp(node, BAD_CAST "index") != NULL)) {
            carry(self, node, fresh, before);
            continue;
        }
        before = node->type == XML_ELEMENT_NODE ? NULL : before;
        carry_all_comments(self, node, fresh, before);
    }
    before = fresh;
    for (xmlNode *node = self->old->children; node != NULL; node = node->next) {
        before = node == old ? NULL : before;
        if (node != old) {
            carry(self, node, (xmlNode *)self->fresh, before);
        }
    }
    for (xmlAttr *attribute = old->properties; attribute != NULL; attribute = attribute->next) {
        if (attribute->ns != NULL) {
            xmlChar *value = xmlNodeGetContent((xmlNode *)attribute);
            xmlNs *space = xmlNewNs(fresh, attribute->ns->href, attribute->ns->prefix);
            self->failed |= xmlNewNsProp(fresh, space, attribute->name, value) == NULL;
            xmlFree(value);
        }
    }
}

static lw_status find_stale_lines(update *self, const lw_network *network, lw_error *error) {
    /* Rules are not rewritten, so what breaks them makes nothing stale. */
    lw_specification pinned = *self->specification;
    pinned.rules = (lw_list){0};
    LW_TRY(lw_check(network, &pinned, &self->findings, error));
    size_t count = lw_findings_count(&self->findings);
    for (size_t i = 0; i < count; i++) {
        int line = lw_findings_mismatch(&self->findings, i)->line;
        self->line_count = line >= self->line_count ? line + 1 : self->line_count;
    }
    self->is_stale = calloc((size_t)self->line_count + 1, sizeof *self->is_stale);
    for (size_t i = 0; self->is_stale != NULL && i < count; i++) {
        self->is_stale[lw_findings_mismatch(&self->findings, i)->line] = true;
    }
    return self->is_stale != NULL ? LW_OK : LW_NO_MEMORY(error);
}

static lw_status take_fresh(update *self, const lw_network *network, lw_error *error) {
    char *text = NULL;
    size_t length = 0;
    FILE *stream = open_memstream(&text, &length);
    if (stream == NULL) {
        return LW_NO_MEMORY(error);
    }
    lw_snapshot_options options = {.graph_only = self->specification->is_graph_only};
    lw_status status = lw_snapshot(network, &options, stream, error);
    if (fclose(stream) == 0 && status == LW_OK && length <= INT32_MAX) {
        self->fresh = xmlReadMemory(text, (int)length, NULL, NULL,
                                    XML_PARSE_NOBLANKS | XML_PARSE_HUGE | XML_PARSE_NONET);
    }
    free(text);
    return status == LW_OK && self->fresh == NULL ? LW_NO_MEMORY(error) : status;
}

static lw_status rewrite(update *self, const lw_network *network, const char *path, FILE *stream,
                         lw_error *error) {
    LW_TRY(lw_document_load(path, &self->old, error));
    LW_TRY(lw_specification_read(self->old, path, &self->specification, error));
    if (!self->specification->is_complete) {
        return LW_FAIL(error, LW_ERROR_INVALID,
                       "%s is not a snapshot, which has complete=\"true\"; edit it by hand", path);
    }
    LW_TRY(find_stale_lines(self, network, error));
    LW_TRY(take_fresh(self, network, error));
    self->layers = xmlHashCreate((int)self->specification->layers.count + 1);
    if (self->layers == NULL) {
        return LW_NO_MEMORY(error);
    }
    xmlNode *old = xmlDocGetRootElement(self->old);
    xmlNode *fresh = xmlDocGetRootElement(self->fresh);
    drop_spaces(old);
    index_layers(self, old);
    merge_children(self, fresh, old);
    carry_the_rest(self, old, fresh);
    xmlSaveCtxtPtr saver = xmlSaveToIO(lw_xml_write_bytes, NULL, stream, "UTF-8", XML_SAVE_FORMAT);
    self->failed |= saver == NULL || xmlSaveDoc(saver, self->fresh) < 0;
    self->failed |= saver != NULL && xmlSaveClose(saver) < 0;
    return self->failed ? LW_NO_MEMORY(error) : LW_OK;
}

lw_status lw_snapshot_update(const lw_network *network, const char *path, FILE *stream,
                             lw_error *error) {
    update self = {0};
    lw_status status = rewrite(&self, network, path, stream, error);
    xmlHashFree(self.layers, NULL);
    xmlFreeDoc(self.old);
    xmlFreeDoc(self.fresh);
    lw_specification_free(self.specification);
    lw_findings_free(&self.findings);
    free(self.is_stale);
    return status;
}
