/* Writing XML with libxml2. A failure is remembered, and lw_xml_close() reports it. */
#ifndef LW_VISITORS_XML_H
#define LW_VISITORS_XML_H

#include <layerwalk/text.h>

#include <libxml/xmlwriter.h>
#include <stdio.h>

typedef struct lw_xml {
    xmlTextWriterPtr writer;
    lw_text value; /* For callers to build a value in; see lw_xml_set_value(). */
    bool failed;
} lw_xml;

void lw_xml_open(lw_xml *xml, FILE *stream, const char *indent);
/* The same without the XML declaration, for an element inside another document. */
void lw_xml_open_fragment(lw_xml *xml, FILE *stream, const char *indent);
/* Ends the open elements. Errors in writing stay on the stream. */
LW_MUST_USE lw_status lw_xml_close(lw_xml *xml, lw_error *error);

/* Values and text must be printable already, though they may hold newlines. */
void lw_xml_start(lw_xml *xml, const char *element);
void lw_xml_end(lw_xml *xml);
void lw_xml_set(lw_xml *xml, const char *attribute, const char *value);
void lw_xml_set_count(lw_xml *xml, const char *attribute, size_t count);
/* Sets the attribute to `xml->value`, and clears that. */
void lw_xml_set_value(lw_xml *xml, const char *attribute);
void lw_xml_text(lw_xml *xml, const char *text);

/* A libxml2 callback for a FILE. It claims success, since libxml2 would print a failure; the stream
 * remembers it. */
int lw_xml_write_bytes(void *stream, const char *bytes, int count);

#endif
