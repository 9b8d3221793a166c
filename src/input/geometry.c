/*
 * PostGIS stores a value as a header, then perhaps more flags and a bounding box, then the shape.
 * The form lies on disk and survives pg_upgrade, so it is stable.  Versions 1 and 2 are read.
 */
#include "input/geometry.h"

#include "utils/geo_decls.h"

#if PG_VERSION_NUM >= 160000
#include "varatt.h"
#endif

#include <math.h>

#define HAS_Z 0x01
#define HAS_M 0x02
#define HAS_BOX 0x04
#define IS_GEODETIC 0x08
#define HAS_MORE_FLAGS 0x10 /* in version 2 */
#define IS_VERSION_2 0x40

#define SHAPE_POINT 1

typedef struct PostgisHeader {
    int32 varlena_header;
    uint8 srid[3];
    uint8 flags;
} PostgisHeader;

typedef struct PostgisPoint {
    uint32 shape;
    uint32 count; /* 0 if it is empty, and then the value ends here */
    Point at;
} PostgisPoint;

static size_t shape_offset(int flags)
{
    const size_t axes = flags & IS_GEODETIC ? 3 : 2 + !!(flags & HAS_Z) + !!(flags & HAS_M);

    return sizeof(PostgisHeader) +
           ((flags & IS_VERSION_2) && (flags & HAS_MORE_FLAGS) ? sizeof(uint64) : 0) +
           (flags & HAS_BOX ? 2 * axes * sizeof(float) : 0);
}

static Point read_postgis(const PostgisHeader *header)
{
    const size_t size = VARSIZE(header);
    const size_t offset = size >= sizeof *header ? shape_offset(header->flags) : size;
    PostgisPoint point = {.at = {NAN, NAN}};

    if (size > offset)
        memcpy(&point, (const char *)header + offset, Min(size - offset, sizeof point));
    if (point.shape != SHAPE_POINT)
        return (Point){INFINITY, INFINITY};
    return point.count > 0 ? point.at : (Point){NAN, NAN};
}

void point_read(ValueType type, const void *point, double numbers[2])
{
    const Point at =
        type.encoding == ENCODING_POSTGIS ? read_postgis(point) : *(const Point *)point;
    const bool is_y_first = type.container == CONTAINER_LAT_LON;

    numbers[0] = is_y_first ? at.y : at.x;
    numbers[1] = is_y_first ? at.x : at.y;
}
