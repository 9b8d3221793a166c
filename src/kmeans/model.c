/* Packing a model into one varlena, and reading it in place. */
#include "kmeans/model.h"

#include "engine/kmeans/fit.h"

#include "common/hashfn.h"

#if PG_VERSION_NUM >= 160000
#include "varatt.h"
#endif

StaticAssertDecl(sizeof(ClusterTotals) == 32 && sizeof(Moments) == 40,
                 "stored models hold these as they are");

enum { FLAG_CONVERGED = 1, FLAG_PRICES = 2 };

typedef struct Sizes {
    size_t centres;
    size_t totals;
    size_t moments;
    size_t level_weights;
} Sizes;

static Sizes sizes_of(const Space *space, size_t k)
{
    return (Sizes){k * space_centre_width(space) * sizeof(double), k * sizeof(ClusterTotals),
                   k * space->numbers * sizeof(Moments), k * space_levels(space) * sizeof(double)};
}

/* Adding 0 turns -0, which the JSON form cannot hold, into 0. */
static void append_doubles(StringInfo out, const void *doubles, size_t bytes)
{
    enlargeStringInfo(out, (int)bytes);

    double *to = (double *)(out->data + out->len);

    for (size_t i = 0; i < bytes / sizeof(double); i++)
        to[i] = ((const double *)doubles)[i] + 0.0;
    out->len += (int)bytes;
}

StoredModel *model_store(const Model *model)
{
    const Tally *tally = &model->tally;
    const Sizes sizes = sizes_of(&model->features.space, tally->k);
    const StoredModel header = {.format = model_format(model),
                                .parent = model->parent,
                                .k = tally->k,
                                .iterations = model->iterations,
                                .flags = (model->converged ? FLAG_CONVERGED : 0) |
                                         (model->prices != NULL ? FLAG_PRICES : 0)};
    const int hashed_from = offsetof(StoredModel, parent);
    StringInfoData out;

    initStringInfo(&out);
    appendBinaryStringInfoNT(&out, (const char *)&header, sizeof header);
    feature_space_store(&model->features, &out);
    if (model->prices != NULL)
        append_doubles(&out, model->prices, tally->k * sizeof(double));
    append_doubles(&out, model->centres, sizes.centres);
    append_doubles(&out, tally->totals, sizes.totals);
    append_doubles(&out, tally->moments, sizes.moments);
    append_doubles(&out, tally->level_weights, sizes.level_weights);

    StoredModel *stored = (StoredModel *)out.data;

    SET_VARSIZE(stored, out.len);
    stored->fingerprint =
        hash_bytes_extended((unsigned char *)out.data + hashed_from, out.len - hashed_from, 0) | 1;
    return stored;
}

Model model_open(const StoredModel *stored)
{
    Model model = {.tally.k = stored->k,
                   .iterations = stored->iterations,
                   .converged = (stored->flags & FLAG_CONVERGED) != 0,
                   .parent = stored->parent};

    if (stored->format < 1 || stored->format > MODEL_FORMAT)
        ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
                errmsg("the model has format %d, which this version cannot read", stored->format),
                errhint("Install a newer version of the extension \"cluster\"."));

    char *next = (char *)feature_space_open((const char *)(stored + 1), &model.features);
    const Sizes sizes = sizes_of(&model.features.space, stored->k);

    if (stored->flags & FLAG_PRICES) {
        model.prices = (double *)next;
        next += stored->k * sizeof(double);
    }
    model.centres = (double *)next;
    next += sizes.centres;
    model.tally.totals = (ClusterTotals *)next;
    next += sizes.totals;
    model.tally.moments = (Moments *)next;
    next += sizes.moments;
    model.tally.level_weights = (double *)next;
    return model;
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

void model_check_size(const Space *space, int k)
{
    if (k > MAX_CLUSTERS)
        ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
                errmsg("k can be at most %d", MAX_CLUSTERS));
    if ((int64)k * space_centre_width(space) > MAX_MODEL_CELLS)
        ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
                errmsg("a model of %d clusters with %d numbers and levels each is too large", k,
                       space_centre_width(space)),
                errdetail("Their product can be at most %d.", MAX_MODEL_CELLS),
                errhint("Use a smaller k, or fewer features."));
}
