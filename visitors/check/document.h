/* Parsing a file that a user wrote as XML. */
#ifndef LW_VISITORS_CHECK_DOCUMENT_H
#define LW_VISITORS_CHECK_DOCUMENT_H

#include <layerwalk/error.h>

#include <libxml/tree.h>

/* The file may refer to no other. The caller frees the document, whatever the outcome. */
LW_MUST_USE lw_status lw_document_load(const char *path, xmlDocPtr *document, lw_error *error);
int lw_document_line(const xmlNode *element);

#endif
