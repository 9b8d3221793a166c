/* Finding places by type, by option and by name, and then checking them against the rows. */
#include "features/place_layout.h"

#include "miscadmin.h"

#include "features/place.h"
#include "pg/backend.h"
#include "pg/names.h"

#include <ctype.h>

/* More rows out of range than one, or than this share, are no typos. */
#define MOST_OUT_OF_RANGE 0.1

/*
 * 0, 0 lies in the sea, five degrees from the coast, and is what a failed geocoding leaves.  It is
 * real among rows that lie around it, in a small example, and as one cell of a grid.
 */
#define NEAR_ORIGIN (4 * DEGREE)
#define FEWEST_ROWS_ELSEWHERE 30
#define FEWEST_ROWS_AT_ORIGIN 2

/* The first coordinate on the sphere is the cosine of the angle to 0, 0. */
static bool is_near_origin(double first_coordinate)
{
    return first_coordinate > cos(NEAR_ORIGIN);
}

static bool is_free_number(const Field *field)
{
    return field_kind(field) == KIND_NUMBER && field->type.container == CONTAINER_NONE &&
           field->coordinates.role == HOLDS_NOTHING;
}

static _Noreturn void refuse_as_place(const Field *field, const char *option, const char *hint)
{
    ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
            errmsg("column \"%s\" cannot be used as the option \"%s\" asks", field->name, option),
            errhint("%s", hint));
}

static void make_pair(Field *latitude, Field *longitude, int pair, bool is_guess)
{
    latitude->coordinates = (Coordinates){HOLDS_LATITUDE, pair, .is_unchecked = true};
    longitude->coordinates = (Coordinates){HOLDS_LONGITUDE, pair, .is_unchecked = true};
    latitude->is_guessed_place = longitude->is_guessed_place = is_guess;

    /* A place is missing as a whole, so one flag serves. */
    latitude->flags_missing |= longitude->flags_missing;
    longitude->flags_missing = false;
}

/* A point's x is its longitude, but an array has its latitude first. */
static void make_whole(Field *field)
{
    if (value_type_is_point(field->type))
        field->type.container = CONTAINER_LAT_LON;
    field->coordinates = (Coordinates){HOLDS_PLACE, .is_unchecked = true};
    field->length = 2;
}

/* Of one field, or of two.  With one, it is also the second. */
static void make_as_told(Field *first, Field *second, int count, int pair, const char *option)
{
    static const char *const hint = "A place is two different columns of numbers, the latitude "
                                    "first; or one point, or one array of two.";

    if (count == 1 && first->type.container != CONTAINER_NONE)
        make_whole(first);
    else if (first == second || !is_free_number(first))
        refuse_as_place(first, option, hint);
    else if (!is_free_number(second))
        refuse_as_place(second, option, hint);
    else
        make_pair(first, second, pair, false);
}

static Field *field_named(const Layout *layout, const char *name)
{
    const char **names = palloc(layout->field_count * sizeof(char *));

    for (int i = 0; i < layout->field_count; i++)
        names[i] = layout->fields[i].name;

    const int index = name_index(name, names, layout->field_count);

    if (index < 0)
        ereport(ERROR, errcode(ERRCODE_UNDEFINED_COLUMN),
                errmsg("the option \"place\" names \"%s\", which is not among the features", name),
                errhint_nearest(name, names, layout->field_count));
    pfree(names);
    return &layout->fields[index];
}

static void find_listed(Layout *layout, const Options *options)
{
    if (layout->form == INPUT_BARE && layout->fields[0].type.container != CONTAINER_NONE)
        option_refuse("place", "It names columns. For a single array or point, use \"metric\": "
                               "\"haversine\".");
    for (int i = 0; i < options->place_count; i++) {
        const NameList *names = &options->places[i];

        make_as_told(field_named(layout, names->names[0]),
                     field_named(layout, names->names[names->count - 1]), names->count, i, "place");
    }
}

/* Whether a word of a name ends and the next begins here, as in "pickup_lat" or "pickupLat". */
static bool is_word_break(const char *name, const char *at)
{
    const unsigned char before = at > name ? at[-1] : ' ';
    const unsigned char after = *at;

    if (IS_HIGHBIT_SET(before) || IS_HIGHBIT_SET(after))
        return false;
    return !isalpha(before) || !isalpha(after) || (islower(before) && isupper(after));
}

/* The name with the first of these words in it made "*"; NULL if it has none. */
static const char *stem_of(const char *name, const char *const *words)
{
    for (const char *at = name; *at != '\0'; at++) {
        for (const char *const *word = words; *word != NULL && is_word_break(name, at); word++) {
            const size_t length = strlen(*word);

            if (pg_strncasecmp(at, *word, length) == 0 && is_word_break(name, at + length))
                return psprintf("%.*s*%s", (int)(at - name), name, at + length);
        }
    }
    return NULL;
}

static void find_by_name(Layout *layout)
{
    static const char *const latitudes[] = {"lat", "latitude", NULL};
    static const char *const longitudes[] = {"lon", "lng", "long", "longitude", NULL};
    Field *fields = layout->fields;
    const char **stems = NULL; /* of the longitudes that are still free */

    for (int i = 0, pairs = 0; i < layout->field_count && pairs < MAX_PLACES; i++) {
        const char *stem = is_free_number(&fields[i]) ? stem_of(fields[i].name, latitudes) : NULL;

        if (stem != NULL && stems == NULL) {
            stems = palloc(layout->field_count * sizeof(char *));
            for (int j = 0; j < layout->field_count; j++)
                stems[j] = stem_of(fields[j].name, longitudes);
        }
        CHECK_FOR_INTERRUPTS();
        for (int j = 0; stem != NULL && j < layout->field_count; j++) {
            if (j != i && stems[j] != NULL && is_free_number(&fields[j]) &&
                pg_strcasecmp(stem, stems[j]) == 0) {
                make_pair(&fields[i], &fields[j], pairs++, true);
                break;
            }
        }
    }
}

/* The features are latitude and longitude in that order, unless names or "place" say otherwise. */
static void apply_haversine(Layout *layout)
{
    Field *fields = layout->fields;
    const bool is_pair = layout->field_count == 2;

    if (layout->field_count > 2 || (is_pair && fields[0].length + fields[1].length > 2))
        ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
                errmsg("the haversine metric needs just a latitude and a longitude"),
                errhint("To mix a place with other columns, name it in the option \"place\"."));
    if (!is_of_place(fields[0].coordinates) || (is_pair && !is_of_place(fields[1].coordinates)))
        make_as_told(&fields[0], &fields[is_pair], layout->field_count, 0, "metric");
    for (int i = 0; i < layout->field_count; i++)
        fields[i].is_guessed_place = false;
}

void layout_find_places(Layout *layout, const Options *options)
{
    Field *const end = layout->fields + layout->field_count;

    for (Field *field = layout->fields; field < end; field++) {
        if (field->type.container == CONTAINER_LAT_LON)
            make_whole(field);
        else if (field->type.container == CONTAINER_XY)
            field->coordinates.role = HOLDS_FLAT_POINT;
    }
    if (options->place_count > 0)
        find_listed(layout, options);
    else if (!options->ignores_place_names && options->metric == METRIC_EUCLIDEAN)
        find_by_name(layout);
    if (options->is_haversine)
        apply_haversine(layout);
    for (const Field *field = layout->fields; field < end; field++) {
        if (is_of_place(field->coordinates) && options->metric != METRIC_EUCLIDEAN)
            ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
                    errmsg("column \"%s\" holds a place, which the %s metric cannot measure",
                           field->name, metric_names[options->metric]),
                    errhint("Leave out the option \"metric\"."));
    }
}

void count_places(const Layout *layout, const double *row, bool weighs, PlaceCount *counts)
{
    for (int i = 0; i < layout->place_count; i++) {
        const double latitude = row[layout->places[i].latitude];
        const double longitude = row[layout->places[i].longitude];
        const bool is_origin = latitude == 0 && longitude == 0;

        if (likely(is_on_earth(latitude, longitude) && !is_origin)) {
            counts[i].valid += weighs;
            counts[i].origin_is_real |= weighs && is_near_origin(row[layout->places[i].sphere]);
        } else if (weighs && is_origin)
            counts[i].at_origin++;
        else if (weighs && !isnan(latitude) && !isnan(longitude))
            counts[i].out_of_range++;
        else
            counts[i].has_others |= !isnan(latitude) || !isnan(longitude);
    }
}

/* Where some rows lack the one number and some the other, it counts too many as out of range. */
PlaceCount *place_counts_of(const Layout *layout, const ColumnStats *stats)
{
    PlaceCount *counts = palloc(layout->place_count * sizeof(PlaceCount));

    for (int i = 0; i < layout->place_count; i++) {
        const ColumnStats *latitude = &stats[layout->places[i].latitude];
        const ColumnStats *longitude = &stats[layout->places[i].longitude];
        const ColumnStats *sphere = &stats[layout->places[i].sphere];
        const double on_earth = sphere[ORIGIN_MARK].rows;
        const bool is_in_range = is_on_earth(latitude->lowest, longitude->lowest) &&
                                 is_on_earth(latitude->highest, longitude->highest);

        counts[i] = (PlaceCount){
            .valid = sphere->rows,
            .at_origin = on_earth - sphere->rows,
            .origin_is_real = sphere->rows > 0 && is_near_origin(sphere->highest),
            .out_of_range = is_in_range ? 0 : fmin(latitude->rows, longitude->rows) - on_earth,
            .has_others = fmax(latitude->rows, longitude->rows) > on_earth};
    }
    return counts;
}

static int errdetail_range(PlaceCount count)
{
    return errdetail("In %.0f of %.0f rows the latitude is not from -90 to 90, or the longitude "
                     "not from -180 to 360.",
                     count.out_of_range, count.out_of_range + count.at_origin + count.valid);
}

static void notice_range(Host *host, const PlaceSlots *place, PlaceCount count, bool stays)
{
    if (host == NULL || !notice_is_allowed(host, NOTICE_PLACE_RANGE))
        return;
    notice_disallow(host, NOTICE_PLACE_RANGE);
    ereport(NOTICE,
            stays ? errmsg("places in (%s) that are out of range count as missing", place->name)
                  : errmsg("(%s) are taken as two plain numbers, and not as a place", place->name),
            errdetail_range(count),
            stays ? 0
                  : errhint("If they are swapped or not in degrees, mend that. If they are no "
                            "place, pass the option \"place\": false."),
            errhidecontext(true));
}

static void notice_origin(Host *host, const PlaceSlots *place, PlaceCount count)
{
    if (host == NULL || !notice_is_allowed(host, NOTICE_PLACE_ORIGIN))
        return;
    notice_disallow(host, NOTICE_PLACE_ORIGIN);
    ereport(NOTICE, errmsg("places in (%s) at 0, 0 count as missing", place->name),
            errdetail("%.0f rows lie exactly there, in the open sea, and no other row lies near.",
                      count.at_origin),
            errhidecontext(true));
}

static void dissolve_pair(Layout *layout, const Field *latitude)
{
    const int pair = latitude->coordinates.pair;

    for (Field *field = layout->fields; field < layout->fields + layout->field_count; field++) {
        if (field->is_guessed_place && field->coordinates.pair == pair) {
            field->coordinates = (Coordinates){0};
            field->is_guessed_place = false;
            field->flags_missing = latitude->flags_missing;
        }
    }
}

bool layout_settle_places(Layout *layout, const PlaceCount *counts, Host *host)
{
    const size_t bytes = layout->field_count * sizeof(Field);
    const PlaceSlots *place = layout->places;
    bool differs = false;

    layout->fields = memcpy(palloc(bytes), layout->fields, bytes);
    for (Field *field = layout->fields; field < layout->fields + layout->field_count; field++) {
        field->coordinates.is_unchecked = false;
        if (!has_sphere(field->coordinates))
            continue;

        const PlaceCount count = *counts++;
        const double on_earth = count.valid + count.at_origin;
        const bool stays = count.out_of_range <=
                           fmax(MOST_OUT_OF_RANGE * (count.out_of_range + on_earth), on_earth > 0);

        if (!stays && !field->is_guessed_place)
            ereport(ERROR, errcode(ERRCODE_NUMERIC_VALUE_OUT_OF_RANGE),
                    errmsg("(%s) is not a latitude and a longitude", place->name),
                    errdetail_range(count),
                    errhint("Give them in degrees. The latitude comes first, except in a point."));
        if (count.out_of_range > 0)
            notice_range(host, place, count, stays);
        if (!stays)
            dissolve_pair(layout, field);
        else if (count.at_origin >= FEWEST_ROWS_AT_ORIGIN && count.valid >= FEWEST_ROWS_ELSEWHERE &&
                 !count.origin_is_real) {
            field->coordinates.lacks_origin = true;
            notice_origin(host, place, count);
        }
        differs |= count.out_of_range + count.at_origin > 0 || count.has_others;
        place++;
    }
    layout_arrange(layout);
    return differs;
}
