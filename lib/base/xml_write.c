/* Writing XML with libxml2. */
#include <layerwalk/xml.h>

#include <libxml/xmlwriter.h>

int lw_xml_write_bytes(void *stream, const char *bytes, int count) {
    fwrite(bytes, 1, (size_t)count, stream);
    return count;
}

void lw_xml_open_fragment(lw_xml *xml, FILE *stream, const char *indent) {
    xmlOutputBufferPtr buffer = xmlOutputBufferCreateIO(lw_xml_write_bytes, NULL, stream, NULL);
    *xml = (lw_xml){.writer = buffer != NULL ? xmlNewTextWriter(buffer) : NULL};
    if (xml->writer == NULL) {
        xmlOutputBufferClose(buffer);
    }
    xml->failed = xmlTextWriterSetIndent(xml->writer, 1) < 0 ||
                  xmlTextWriterSetIndentString(xml->writer, BAD_CAST indent) < 0;
}

void lw_xml_open(lw_xml *xml, FILE *stream, const char *indent) {
    lw_xml_open_fragment(xml, stream, indent);
    xml->failed = xml->failed || xmlTextWriterStartDocument(xml->writer, NULL, "UTF-8", NULL) < 0;
}

lw_status lw_xml_close(lw_xml *xml, lw_error *error) {
    bool failed = xml->failed || xml->value.failed || xmlTextWriterEndDocument(xml->writer) < 0;
    xmlFreeTextWriter(xml->writer);
    lw_text_free(&xml->value);
    return failed ? LW_NO_MEMORY(error) : LW_OK;
}

void lw_xml_start(lw_xml *xml, const char *element) {
    xml->failed = xml->failed || xmlTextWriterStartElement(xml->writer, BAD_CAST element) < 0;
}

void lw_xml_end(lw_xml *xml) {
    xml->failed = xml->failed || xmlTextWriterEndElement(xml->writer) < 0;
}

void lw_xml_set(lw_xml *xml, const char *attribute, const char *value) {
    xml->failed = xml->failed ||
                  xmlTextWriterWriteAttribute(xml->writer, BAD_CAST attribute, BAD_CAST value) < 0;
}

void lw_xml_set_count(lw_xml *xml, const char *attribute, size_t count) {
    lw_text_format(&xml->value, "%zu", count);
    lw_xml_set_value(xml, attribute);
}

void lw_xml_set_value(lw_xml *xml, const char *attribute) {
    lw_xml_set(xml, attribute, lw_text_string(&xml->value));
    lw_text_clear(&xml->value);
}

void lw_xml_text(lw_xml *xml, const char *text) {
    xml->failed = xml->failed || xmlTextWriterWriteString(xml->writer, BAD_CAST text) < 0;
}
