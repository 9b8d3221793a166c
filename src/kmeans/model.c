/* Packing a model into one varlena, and reading it in place. */
#include "kmeans/model.h"

#include "common/hashfn.h"
#include "miscadmin.h"

#include "engine/centroids/packed_moments.h"
#include "engine/kmeans/fit.h"
#include "pg/backend.h"

#if PG_VERSION_NUM >= 160000
#include "varatt.h"
#endif

/* Past so many cells of numbers, whole moments would take over 20 MB. */
#define PACKED_FROM_CELLS 500000

/* A packed model is copied and hashed in pieces, between which it can be cancelled. */
#define PIECE_BYTES ((size_t)1 << 20)

#define MEMORY_HINT "Or use a smaller model."

StaticAssertDecl(sizeof(ClusterTotals) == 32 && sizeof(Moments) == 40 &&
                     sizeof(ClusterFactors) == 24 && sizeof(NumberRanges) == 24 &&
                     sizeof(PackedCell) == 3,
                 "stored models hold these as they are");

enum { FLAG_CONVERGED = 1, FLAG_PRICES = 2 };

typedef struct Sizes {
    size_t centres;
    size_t totals;
    size_t moments;
    size_t level_weights;
    size_t cells;
} Sizes;

static Sizes sizes_of(const Space *space, size_t k, Packing packing)
{
    const size_t cells = k * space->numbers;
    Sizes sizes = {k * space_centre_width(space) * sizeof(double), k * sizeof(ClusterTotals),
                   cells * sizeof(Moments), k * space_levels(space) * sizeof(double), 0};

    if (packing != PACKING_NONE) {
        sizes.moments = k * sizeof(ClusterFactors) + space->numbers * sizeof(NumberRanges) +
                        (packing == PACKING_CELLS_AND_WEIGHTS ? cells * sizeof(double) : 0);
        sizes.cells = cells * sizeof(PackedCell);
    }
    return sizes;
}

static size_t bytes_of_doubles(Sizes sizes)
{
    return sizes.centres + sizes.totals + sizes.moments + sizes.level_weights;
}

/* Adding 0 turns -0, which the JSON form cannot hold, into 0. */
static void copy_doubles(const void *room, const void *doubles, size_t bytes)
{
    double *to = unconstify(void *, room);

    for (size_t done = 0; done < bytes; done += PIECE_BYTES) {
        const size_t end = Min(done + PIECE_BYTES, bytes) / sizeof(double);

        CHECK_FOR_INTERRUPTS();
        for (size_t i = done / sizeof(double); i < end; i++)
            to[i] = ((const double *)doubles)[i] + 0.0;
    }
}

StoredModel *model_allocate(const Model *model, Packing packing)
{
    const Sizes sizes = sizes_of(&model->features.space, model->tally.k, packing);
    const StoredModel header = {.format =
                                    packing != PACKING_NONE ? MODEL_FORMAT : model_format(model),
                                .parent = model->parent,
                                .k = model->tally.k,
                                .iterations = model->iterations,
                                .flags = (model->converged ? FLAG_CONVERGED : 0) |
                                         (model->prices != NULL ? FLAG_PRICES : 0),
                                .packing = packing};
    StringInfoData out;

    model_check_size(&model->features.space, model->tally.k);
    initStringInfo(&out);
    appendBinaryStringInfoNT(&out, (const char *)&header, sizeof header);
    feature_space_store(&model->features, &out);
    for (int cluster = 0; model->prices != NULL && cluster < model->tally.k; cluster++)
        appendBinaryStringInfoNT(&out, (const char *)&(double){model->prices[cluster] + 0.0},
                                 sizeof(double));

    const size_t bytes = out.len + bytes_of_doubles(sizes) + sizes.cells;
    StoredModel *stored = repalloc(out.data, bytes);

    SET_VARSIZE(stored, bytes);
    return stored;
}

Body model_body(const StoredModel *stored)
{
    const Model model = model_open(stored);
    const Sizes sizes = sizes_of(&model.features.space, stored->k, stored->packing);

    return (Body){(char *)model.centres, bytes_of_doubles(sizes), sizes.cells};
}

void model_seal(StoredModel *stored)
{
    const size_t bytes = VARSIZE(stored);
    const size_t piece = stored->packing != PACKING_NONE ? PIECE_BYTES : bytes;
    uint64 hash = 0;

    for (size_t done = offsetof(StoredModel, parent); done < bytes; done += piece) {
        CHECK_FOR_INTERRUPTS();
        hash = hash_bytes_extended((unsigned char *)stored + done, (int)Min(piece, bytes - done),
                                   hash);
    }
    stored->fingerprint = hash | 1;
}

static bool is_large(const Model *model)
{
    const int64 k = model->tally.k;
    const Space *space = &model->features.space;

    return k * space_centre_width(space) > MAX_WHOLE_CELLS ||
           (k * space->numbers > PACKED_FROM_CELLS && !model->stays_whole);
}

/* Takes the model's tally and an opened model with room for it. */
static void store_packed(Host *host, const Tally *tally, const Model *room, Sizes sizes)
{
    const PackedMoments *from = tally->packed;
    const PackedMoments *to = room->tally.packed;

    /* Packing again would round again. */
    if (from != NULL && (from->weights != NULL) == (to->weights != NULL) &&
        memcmp(from->centres, to->centres, sizes.centres) == 0) {
        memcpy(to->factors, from->factors, sizes.moments);
        memcpy(to->cells, from->cells, sizes.cells);
    } else
        moments_pack(host, &room->features.space, tally, to);
}

StoredModel *model_store(const Model *model)
{
    const Space *space = &model->features.space;
    const Tally *tally = &model->tally;
    Host *host = tally->packed != NULL || is_large(model) ? backend_host(MEMORY_HINT) : NULL;
    const Packing packing = host == NULL                            ? PACKING_NONE
                            : moments_have_gaps(host, space, tally) ? PACKING_CELLS_AND_WEIGHTS
                                                                    : PACKING_CELLS;
    const Sizes sizes = sizes_of(space, tally->k, packing);
    StoredModel *stored = model_allocate(model, packing);
    const Model room = model_open(stored);

    copy_doubles(room.centres, model->centres, sizes.centres);
    copy_doubles(room.tally.totals, tally->totals, sizes.totals);
    copy_doubles(room.tally.level_weights, tally->level_weights, sizes.level_weights);
    if (packing == PACKING_NONE)
        copy_doubles(room.tally.moments, tally->moments, sizes.moments);
    else
        store_packed(host, tally, &room, sizes);
    model_seal(stored);
    return stored;
}

Model model_open(const StoredModel *stored)
{
    Model model = {.tally.k = stored->k,
                   .iterations = stored->iterations,
                   .converged = (stored->flags & FLAG_CONVERGED) != 0,
                   .parent = stored->parent,
                   .stays_whole = stored->packing == PACKING_NONE};

    if (stored->format < 1 || stored->format > MODEL_FORMAT)
        ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
                errmsg("the model has format %d, which this version cannot read", stored->format),
                errhint("Install a newer version of the extension \"cluster\"."));

    char *centres = (char *)feature_space_open((const char *)(stored + 1), &model.features);
    const Sizes sizes = sizes_of(&model.features.space, stored->k, stored->packing);

    if (stored->flags & FLAG_PRICES) {
        model.prices = (double *)centres;
        centres += stored->k * sizeof(double);
    }

    char *moments = centres + sizes.centres + sizes.totals;

    model.centres = (double *)centres;
    model.tally.totals = (ClusterTotals *)(centres + sizes.centres);
    model.tally.level_weights = (double *)(moments + sizes.moments);
    if (stored->packing == PACKING_NONE) {
        model.tally.moments = (Moments *)moments;
        return model;
    }

    PackedMoments *packed = palloc0(sizeof(PackedMoments));

    packed->centres = model.centres;
    packed->factors = (ClusterFactors *)moments;
    packed->ranges = (NumberRanges *)(packed->factors + stored->k);
    if (stored->packing == PACKING_CELLS_AND_WEIGHTS)
        packed->weights = (double *)(packed->ranges + model.features.space.numbers);
    packed->cells = (PackedCell *)(centres + bytes_of_doubles(sizes));
    model.tally.packed = packed;
    return model;
}

void model_unpack(Model *model)
{
    const Space *space = &model->features.space;
    const Tally packed = model->tally;

    if (packed.packed == NULL)
        return;
    model->tally = tally_create(backend_host(MEMORY_HINT), space, packed.k);
    for (int cluster = 0; cluster < packed.k; cluster++) {
        CHECK_FOR_INTERRUPTS();
        tally_merge_cluster(space, &model->tally, cluster, &packed, cluster);
    }
}

static void shift_cap(const double *cap, double seconds)
{
    if (fabs(*cap) < MAX_MAGNITUDE)
        *unconstify(double *, cap) = fmin(fmax(*cap + seconds, -MAX_MAGNITUDE), MAX_MAGNITUDE);
}

Model model_shift(const Model *model, int number, double seconds)
{
    Model copy = model_open(model_store(model));
    const Space *space = &copy.features.space;
    const double step = seconds * space->scale[number];

    if (space->log_unit[number] > 0 || space->metric == METRIC_COSINE)
        return copy;
    model_unpack(&copy);
    if (space->low != NULL) {
        shift_cap(&space->low[number], seconds);
        shift_cap(&space->high[number], seconds);
    }
    for (size_t cluster = 0; cluster < (size_t)copy.tally.k; cluster++) {
        Moments *moments = &copy.tally.moments[cluster * space->numbers + number];

        unconstify(double *, copy.centres)[cluster * space_centre_width(space) + number] += step;
        moments->mean += moments->weight > 0 ? seconds : 0;
        moments->position_mean += moments->weight > 0 ? step : 0;
    }
    return copy;
}

void model_check_k(int k)
{
    if (k > MAX_CLUSTERS)
        ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
                errmsg("k can be at most %d", MAX_CLUSTERS));
}

void model_check_size(const Space *space, int k)
{
    model_check_k(k);
    if ((int64)k * space_centre_width(space) > MAX_MODEL_CELLS)
        ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
                errmsg("a model of %d clusters with %d numbers and levels each is too large", k,
                       space_centre_width(space)),
                errdetail("Their product can be at most %d.", MAX_MODEL_CELLS),
                errhint("Use a smaller k or fewer features, or kmeans() as a window function, "
                        "which stores no model."));
}
