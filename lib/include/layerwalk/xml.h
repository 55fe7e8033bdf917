/* Reading and writing XML, for visitors and reports. It needs no header of libxml2's. */
#ifndef LAYERWALK_XML_H
#define LAYERWALK_XML_H

#include <layerwalk/text.h>

#include <stdio.h>

LW_BEGIN_DECLS

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): libxml2's own names. */
struct _xmlDoc;
struct _xmlNode;
struct _xmlTextWriter;
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */

/* Parses a file that a user wrote, which may refer to no other. The caller frees the document with
 * xmlFreeDoc(), whatever the outcome. */
LW_API LW_MUST_USE lw_status lw_document_load(const char *path, struct _xmlDoc **document,
                                              lw_error *error);
/* The line on which an element of such a document starts. */
LW_API int lw_document_line(const struct _xmlNode *element);

/* A writer. A failure is remembered, and lw_xml_close() reports it. */
typedef struct lw_xml {
    struct _xmlTextWriter *writer;
    lw_text value; /* For callers to build a value in; see lw_xml_set_value(). */
    bool failed;
} lw_xml;

LW_API void lw_xml_open(lw_xml *xml, FILE *stream, const char *indent);
/* The same without the XML declaration, for an element inside another document. */
LW_API void lw_xml_open_fragment(lw_xml *xml, FILE *stream, const char *indent);
/* Ends the open elements. Errors in writing stay on the stream. */
LW_API LW_MUST_USE lw_status lw_xml_close(lw_xml *xml, lw_error *error);

/* Values and text must be printable already, though they may hold newlines. */
LW_API void lw_xml_start(lw_xml *xml, const char *element);
LW_API void lw_xml_end(lw_xml *xml);
LW_API void lw_xml_set(lw_xml *xml, const char *attribute, const char *value);
LW_API void lw_xml_set_count(lw_xml *xml, const char *attribute, size_t count);
/* Sets the attribute to `xml->value`, and clears that. */
LW_API void lw_xml_set_value(lw_xml *xml, const char *attribute);
LW_API void lw_xml_text(lw_xml *xml, const char *text);

/* A libxml2 callback for a FILE. It claims success, since libxml2 would print a failure; the stream
 * remembers it. */
LW_API int lw_xml_write_bytes(void *stream, const char *bytes, int count);

LW_END_DECLS

#endif
