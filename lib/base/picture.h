/* Decoding pictures: PNG, JPEG, WebP, BMP, TIFF, JPEG 2000 and PNM. ImageMagick does it, and is
 * loaded when it is first needed. */
#ifndef LW_BASE_PICTURE_H
#define LW_BASE_PICTURE_H

#include "base/mapping.h"

#include <layerwalk/array.h>

typedef struct lw_picture {
    lw_array pixels; /* uint16 of [height, width, channels]. The caller frees it. */
    double white;    /* 255, or 65535 if the file has more than 8 bits for a channel. */
} lw_picture;

bool lw_is_picture(lw_bytes file);

typedef struct lw_picture_request {
    int64_t height; /* A negative size is the picture's own. It is resized by a linear filter. */
    int64_t width;
    int64_t channels; /* 1 of grey, 3 of RGB, or 4 with alpha. */
    bool upright;     /* It is first turned as its EXIF orientation says. */
} lw_picture_request;

/* The error's message leaves the path to the caller. */
LW_MUST_USE lw_status lw_picture_decode(lw_bytes file, lw_picture_request request,
                                        lw_picture *picture, lw_error *error);

#endif
