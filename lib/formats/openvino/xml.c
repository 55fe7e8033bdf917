/* Parsing an IR file's XML, and getting at its elements. */
#include "formats/openvino/document.h"

#include <libxml/SAX2.h>
#include <libxml/parser.h>
#include <string.h>

enum {
    OPTIONS = XML_PARSE_NONET | XML_PARSE_NOBLANKS | XML_PARSE_NOCDATA | XML_PARSE_HUGE |
              XML_PARSE_COMPACT,
};

typedef struct parse {
    lw_bytes rest;
    bool is_net;
    lw_status status;
    lw_error *error;
} parse;

static int read_bytes(void *state, char *bytes, int count) {
    parse *self = state;
    size_t length = self->rest.size < (size_t)count ? self->rest.size : (size_t)count;
    memcpy(bytes, self->rest.data, length);
    self->rest = (lw_bytes){self->rest.data + length, self->rest.size - length};
    return (int)length;
}

/* libxml2 2.12 made the error that a handler is given const. */
#if LIBXML_VERSION >= 21200
typedef const xmlError reported_error;
#else
typedef xmlError reported_error;
#endif

static void note_error(void *context, reported_error *problem) {
    parse *self = ((xmlParserCtxtPtr)context)->_private;
    const char *cause = problem->message != NULL ? problem->message : "";
    if (problem->level >= XML_ERR_ERROR && self->status == LW_OK) {
        self->status = LW_FAIL(self->error, LW_ERROR_FORMAT,
                               "its XML is damaged or cut short, at line %d: %.*s", problem->line,
                               (int)strcspn(cause, "\n"), cause);
    }
}

/* Without a document type there are no entities, internal or external. */
static void refuse_doctype(void *context, const xmlChar *name, const xmlChar *public_id,
                           const xmlChar *system_id) {
    (void)public_id;
    (void)system_id;
    parse *self = ((xmlParserCtxtPtr)context)->_private;
    self->is_net = xmlStrEqual(name, BAD_CAST "net") != 0;
    self->status = LW_FAIL(self->error, LW_ERROR_FORMAT, "an IR file may not have a DOCTYPE");
    xmlStopParser(context);
}

static void stop_at_root(void *context, const xmlChar *name, const xmlChar *prefix,
                         const xmlChar *uri, int namespace_count, const xmlChar **namespaces,
                         int attribute_count, int defaulted_count, const xmlChar **attributes) {
    xmlSAX2StartElementNs(context, name, prefix, uri, namespace_count, namespaces, attribute_count,
                          defaulted_count, attributes);
    parse *self = ((xmlParserCtxtPtr)context)->_private;
    self->is_net = xmlStrcasecmp(name, BAD_CAST "net") == 0;
    xmlStopParser(context);
}

/* libxml2 prints what goes wrong in decoding unless it has a handler for the whole thread. */
static xmlDoc *run_parser(parse *self, startElementNsSAX2Func start_element) {
    xmlParserCtxtPtr parser = xmlNewParserCtxt();
    if (parser == NULL) {
        return NULL;
    }
    xmlStructuredErrorFunc handler = xmlStructuredError;
    void *handler_context = xmlStructuredErrorContext;
    xmlSetStructuredErrorFunc(parser, note_error);
    parser->_private = self;
    parser->sax->serror = note_error;
    parser->sax->internalSubset = refuse_doctype;
    parser->sax->startElementNs = start_element;
    xmlDoc *xml = xmlCtxtReadIO(parser, read_bytes, NULL, self, NULL, NULL, OPTIONS);
    xmlSetStructuredErrorFunc(handler_context, handler);
    xmlFreeParserCtxt(parser);
    return xml;
}

bool lw_ir_recognise(lw_bytes file) {
    const size_t start = 1 << 16;
    parse self = {.rest = {file.data, file.size < start ? file.size : start}};
    xmlFreeDoc(run_parser(&self, stop_at_root));
    return self.is_net;
}

lw_status lw_ir_parse(lw_bytes file, xmlDoc **xml, lw_error *error) {
    parse self = {.rest = file, .error = error};
    *xml = run_parser(&self, xmlSAX2StartElementNs);
    LW_TRY(self.status);
    return xmlDocGetRootElement(*xml) != NULL ? LW_OK : LW_NO_MEMORY(error);
}

static xmlNode *first_from(xmlNode *node, const xmlChar *tag) {
    while (node != NULL && (node->type != XML_ELEMENT_NODE || xmlStrEqual(node->name, tag) == 0)) {
        node = node->next;
    }
    return node;
}

xmlNode *lw_ir_child(const xmlNode *parent, const char *tag) {
    return parent != NULL ? first_from(parent->children, BAD_CAST tag) : NULL;
}

xmlNode *lw_ir_next(const xmlNode *element) {
    return element != NULL ? first_from(element->next, element->name) : NULL;
}

size_t lw_ir_count(const xmlNode *parent, const char *tag) {
    size_t count = 0;
    for (const xmlNode *child = lw_ir_child(parent, tag); child != NULL;
         child = lw_ir_next(child)) {
        count++;
    }
    return count;
}

const char *lw_ir_property(const xmlNode *element, const char *name, const char *fallback) {
    const xmlAttr *found = element != NULL ? xmlHasProp(element, BAD_CAST name) : NULL;
    if (found == NULL) {
        return fallback;
    }
    return found->children != NULL && found->children->content != NULL
               ? (const char *)found->children->content
               : "";
}
