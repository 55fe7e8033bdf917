/* Parsing a file that a user wrote as XML. */
#include <layerwalk/xml.h>

#include <errno.h>
#include <libxml/SAX2.h>
#include <libxml/parser.h>
#include <stdint.h>
#include <string.h>

typedef struct parse {
    const char *path;
    FILE *stream;
    lw_error *error;
    int blank_lines;  /* At the start, which the parser is not given. */
    lw_status status; /* The first failure. */
} parse;

static void fail(xmlParserCtxtPtr parser, int line, const char *cause) {
    parse *self = parser->_private;
    if (self->status == LW_OK) {
        self->status = LW_FAIL(self->error, LW_ERROR_FORMAT, "%s:%d: %.*s", self->path,
                               line + self->blank_lines, (int)strcspn(cause, "\n"), cause);
    }
}

static void note_error(void *parser, xmlErrorPtr problem) {
    if (problem->level >= XML_ERR_ERROR) {
        char cause[256];
        snprintf(cause, sizeof cause, "not well-formed XML: %s",
                 problem->message != NULL ? problem->message : "");
        fail(parser, problem->line, cause);
    }
}

/* Without a document type there are no entities, internal or external. */
static void refuse_doctype(void *parser, const xmlChar *name, const xmlChar *public_id,
                           const xmlChar *system_id) {
    (void)name;
    (void)public_id;
    (void)system_id;
    fail(parser, xmlSAX2GetLineNumber(parser), "the file may not have a DOCTYPE");
    xmlStopParser(parser);
}

/* An element's own line number has only 16 bits, so the whole one is kept beside it. */
static void start_element(void *context, const xmlChar *name, const xmlChar *prefix,
                          const xmlChar *uri, int namespace_count, const xmlChar **namespaces,
                          int attribute_count, int defaulted_count, const xmlChar **attributes) {
    xmlParserCtxtPtr parser = context;
    xmlSAX2StartElementNs(parser, name, prefix, uri, namespace_count, namespaces, attribute_count,
                          defaulted_count, attributes);
    if (parser->node != NULL) {
        int line = xmlSAX2GetLineNumber(parser) + ((parse *)parser->_private)->blank_lines;
        /* NOLINTNEXTLINE(performance-no-int-to-ptr): the slot is a pointer, and never followed. */
        parser->node->_private = (void *)(intptr_t)line;
    }
}

int lw_document_line(const xmlNode *element) {
    return (int)(intptr_t)element->_private;
}

static int read_bytes(void *state, char *bytes, int count) {
    parse *self = state;
    size_t length = fread(bytes, 1, (size_t)count, self->stream);
    if (ferror(self->stream) != 0 && self->status == LW_OK) {
        self->status =
            LW_FAIL(self->error, LW_ERROR_IO, "cannot read %s: %s", self->path, strerror(errno));
    }
    return (int)length;
}

/* XML allows nothing before its declaration, but pasted text often has spaces there. */
static void skip_spaces(parse *self) {
    int next = getc(self->stream);
    for (; next == ' ' || next == '\t' || next == '\r' || next == '\n'; next = getc(self->stream)) {
        self->blank_lines += next == '\n';
    }
    ungetc(next, self->stream);
}

lw_status lw_document_load(const char *path, xmlDocPtr *document, lw_error *error) {
    *document = NULL;
    parse self = {.path = path, .stream = fopen(path, "rbe"), .error = error};
    if (self.stream == NULL) {
        return LW_FAIL(error, LW_ERROR_IO, "cannot read %s: %s", path, strerror(errno));
    }
    skip_spaces(&self);
    xmlParserCtxtPtr parser = xmlNewParserCtxt();
    if (parser != NULL) {
        parser->_private = &self;
        parser->sax->serror = (xmlStructuredErrorFunc)note_error;
        parser->sax->internalSubset = refuse_doctype;
        parser->sax->startElementNs = start_element;
        int options = XML_PARSE_NONET | XML_PARSE_NOCDATA | XML_PARSE_HUGE | XML_PARSE_COMPACT;
        *document = xmlCtxtReadIO(parser, read_bytes, NULL, &self, NULL, NULL, options);
        xmlFreeParserCtxt(parser);
    }
    fclose(self.stream);
    if (self.status == LW_OK && xmlDocGetRootElement(*document) == NULL) {
        return LW_FAIL(error, LW_ERROR_FORMAT, "%s cannot be read as XML", path);
    }
    return self.status;
}
