/* Pictures through ImageMagick's MagickWand, of version 6 or 7. */
#include "base/picture.h"

#include <dlfcn.h>
#include <stddef.h>
#include <string.h>

typedef struct wand wand;

typedef struct library {
    wand *(*create)(void);
    wand *(*destroy)(wand *);
    int (*set_name)(wand *, const char *);
    int (*ping)(wand *, const void *, size_t);
    int (*read)(wand *, const void *, size_t);
    void (*rewind)(wand *);
    size_t (*width)(wand *);
    size_t (*height)(wand *);
    size_t (*depth)(wand *);
    int (*colour_space)(wand *);
    int (*convert_colours)(wand *, int);
    int (*turn_upright)(wand *);
    int (*resize)(wand *, size_t, size_t, int,
                  double); /* Version 7 does not read the last, a blur. */
    int (*export)(wand *, ptrdiff_t, ptrdiff_t, size_t, size_t, const char *, int, void *);
    char *(*problem)(const wand *, int *);
    void *(*release)(void *);
    const struct version *version;
} library;

static const struct {
    const char *name;
    size_t offset;
} symbols[] = {
    {"NewMagickWand", offsetof(library, create)},
    {"DestroyMagickWand", offsetof(library, destroy)},
    {"MagickSetFilename", offsetof(library, set_name)},
    {"MagickPingImageBlob", offsetof(library, ping)},
    {"MagickReadImageBlob", offsetof(library, read)},
    {"MagickSetFirstIterator", offsetof(library, rewind)},
    {"MagickGetImageWidth", offsetof(library, width)},
    {"MagickGetImageHeight", offsetof(library, height)},
    {"MagickGetImageDepth", offsetof(library, depth)},
    {"MagickGetImageColorspace", offsetof(library, colour_space)},
    {"MagickTransformImageColorspace", offsetof(library, convert_colours)},
    {"MagickAutoOrientImage", offsetof(library, turn_upright)},
    {"MagickResizeImage", offsetof(library, resize)},
    {"MagickExportImagePixels", offsetof(library, export)},
    {"MagickGetException", offsetof(library, problem)},
    {"MagickRelinquishMemory", offsetof(library, release)},
};

/* The two versions number their colour spaces differently. */
static const struct version {
    const char *file;
    int cmyk;
    int srgb;
} versions[] = {
    {"libMagickWand-7.Q16HDRI.so.10", 2, 23},
    {"libMagickWand-7.Q16.so.10", 2, 23},
    {"libMagickWand-6.Q16.so.7", 12, 13},
    {"libMagickWand-6.Q16.so.6", 12, 13},
};

enum {
    LONGEST_SIDE = 1 << 15,
    AS_UINT16 = 7,
    TRIANGLE_FILTER = 3,
};

/* Naming the decoder keeps the library from trying those that run programs or open other files.
 * Only the first frame is read. */
static const struct signature {
    const char *decoder;
    size_t offset;
    const char *bytes;
    size_t size;
} signatures[] = {
    {"PNG:[0]", 0, "\x89PNG", 4},  {"JPEG:[0]", 0, "\xff\xd8\xff", 3},
    {"WEBP:[0]", 8, "WEBPVP8", 7}, {"BMP:[0]", 0, "BM", 2},
    {"TIFF:[0]", 0, "II*\0", 4},   {"TIFF:[0]", 0, "MM\0*", 4},
    {"JP2:[0]", 4, "jP  \r\n", 6}, {"J2K:[0]", 0, "\xff\x4f\xff\x51", 4},
    {"PNM:[0]", 0, "P4\n", 3},     {"PNM:[0]", 0, "P5\n", 3},
    {"PNM:[0]", 0, "P6\n", 3},     {"PNM:[0]", 0, "P5 ", 3},
    {"PNM:[0]", 0, "P6 ", 3},
};

static const char *decoder_for(lw_bytes file) {
    for (const struct signature *row = signatures; row < signatures + LW_COUNT(signatures); row++) {
        if (file.size > row->offset + row->size &&
            memcmp(file.data + row->offset, row->bytes, row->size) == 0) {
            return row->decoder;
        }
    }
    return NULL;
}

bool lw_is_picture(lw_bytes file) {
    return decoder_for(file) != NULL;
}

/* It keeps threads and tables of its own, so it stays loaded. */
static lw_status load(library *api, lw_error *error) {
    void *handle = NULL;
    for (size_t i = 0; handle == NULL && i < LW_COUNT(versions); i++) {
        handle = dlopen(versions[i].file, RTLD_NOW | RTLD_LOCAL);
        api->version = &versions[i];
    }
    for (size_t i = 0; i < LW_COUNT(symbols); i++) {
        void *address = handle != NULL ? dlsym(handle, symbols[i].name) : NULL;
        if (address == NULL) {
            return LW_FAIL(error, LW_ERROR_UNSUPPORTED,
                           "pictures need ImageMagick 6 or 7 (Debian's libmagickwand-6.q16-6): %s",
                           dlerror());
        }
        memcpy((char *)api + symbols[i].offset, &address, sizeof address);
    }
    return LW_OK;
}

static lw_status check(const library *api, const wand *image, int succeeded, lw_error *error) {
    if (succeeded) {
        return LW_OK;
    }
    int severity = 0;
    char *cause = api->problem(image, &severity);
    const char *text = cause != NULL ? cause : "";
    /* What follows names the file, and a line of the library's source. */
    lw_error_set(error, LW_ERROR_FORMAT, "the picture is truncated or cannot be decoded: %.*s",
                 (int)strcspn(text, "`@"), text);
    api->release(cause);
    return LW_ERROR_FORMAT;
}

/* The decoder would make up the rest in grey. The segments before the scan may hold a thumbnail. */
static bool is_truncated_jpeg(lw_bytes file) {
    const uint8_t start_of_scan = 0xda;
    size_t at = 2;
    if (file.data[0] != 0xff || file.data[1] != 0xd8) {
        return false;
    }
    while (at + 4 <= file.size && file.data[at] == 0xff && file.data[at + 1] != start_of_scan) {
        at += file.data[at + 1] == 0xff ? 1
                                        : 2 + (size_t)(file.data[at + 2] << 8 | file.data[at + 3]);
    }
    return at >= file.size || memmem(file.data + at, file.size - at, "\xff\xd9", 2) == NULL;
}

static lw_status check_sides(size_t height, size_t width, lw_error *error) {
    if (height == 0 || width == 0 || height > LONGEST_SIDE || width > LONGEST_SIDE) {
        return LW_FAIL(error, LW_ERROR_LIMIT, "a picture's sides must be from 1 to %d",
                       LONGEST_SIDE);
    }
    return LW_OK;
}

/* Reads only the header, so that a picture past the limit takes no memory. */
static lw_status measure(const library *api, wand *image, lw_bytes file, lw_error *error) {
    LW_TRY(check(api, image, api->ping(image, file.data, file.size), error));
    return check_sides(api->height(image), api->width(image), error);
}

/* To the file's own range, and for one channel to the luma of ITU-R BT.601. */
static void narrow(lw_picture *picture, int64_t channels) {
    uint16_t *values = picture->pixels.data;
    size_t count = lw_array_count(&picture->pixels);
    for (size_t i = 0; picture->white == UINT8_MAX && i < count; i++) {
        values[i] = (uint16_t)((values[i] + 128) / 257);
    }
    for (size_t i = 0; channels == 1 && i < count / 3; i++) {
        const uint16_t *rgb = &values[3 * i];
        values[i] = (uint16_t)((299 * rgb[0] + 587 * rgb[1] + 114 * rgb[2] + 500) / 1000);
    }
    picture->pixels.shape.dims[2] = channels;
}

static lw_status decode(const library *api, wand *image, lw_picture_request request,
                        lw_picture *picture, lw_error *error) {
    api->rewind(image);
    picture->white = api->depth(image) > 8 ? UINT16_MAX : UINT8_MAX;
    if (api->colour_space(image) == api->version->cmyk) {
        LW_TRY(check(api, image, api->convert_colours(image, api->version->srgb), error));
    }
    LW_TRY(request.upright ? check(api, image, api->turn_upright(image), error) : LW_OK);
    size_t width = request.width >= 0 ? (size_t)request.width : api->width(image);
    size_t height = request.height >= 0 ? (size_t)request.height : api->height(image);
    LW_TRY(check_sides(height, width, error));
    if (width != api->width(image) || height != api->height(image)) {
        LW_TRY(check(api, image, api->resize(image, width, height, TRIANGLE_FILTER, 1), error));
    }
    picture->pixels.shape =
        LW_SHAPE((int64_t)height, (int64_t)width, request.channels == 4 ? 4 : 3);
    LW_TRY(lw_array_allocate(&picture->pixels, error));
    int exported = api->export(image, 0, 0, width, height, request.channels == 4 ? "RGBA" : "RGB",
                               AS_UINT16, picture->pixels.data);
    LW_TRY(check(api, image, exported, error));
    narrow(picture, request.channels);
    return LW_OK;
}

lw_status lw_picture_decode(lw_bytes file, lw_picture_request request, lw_picture *picture,
                            lw_error *error) {
    *picture = (lw_picture){.pixels.dtype = LW_UINT16};
    const char *decoder = decoder_for(file);
    if (decoder == NULL) {
        return LW_FAIL(error, LW_ERROR_FORMAT, "it is no picture");
    }
    if (is_truncated_jpeg(file)) {
        return LW_FAIL(error, LW_ERROR_FORMAT, "the picture is truncated");
    }
    library api;
    LW_TRY(load(&api, error));
    wand *header = api.create();
    wand *image = api.create();
    api.set_name(header, decoder);
    api.set_name(image, decoder);
    lw_status status = measure(&api, header, file, error);
    if (status == LW_OK) {
        status = check(&api, image, api.read(image, file.data, file.size), error);
    }
    if (status == LW_OK) {
        status = decode(&api, image, request, picture, error);
    }
    if (status != LW_OK) {
        lw_array_free(&picture->pixels);
    }
    api.destroy(header);
    api.destroy(image);
    return status;
}
