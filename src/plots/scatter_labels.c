/* The scatter of any labelling, with the columns scaled as a fit would scale them. */
#include "plots/scatter.h"

#include "catalog/pg_type.h"

#include "explain/labelling_summary.h"
#include "pg/backend.h"
#include "pg/names.h"

/* The density methods return such a column.  In any other, 0 may be an ordinary label. */
static bool has_noise_as_zero(const Input *input, const char *label)
{
    const int attribute = name_index(label, input->names, input->count);

    return strcmp(label, "cluster") == 0 && attribute >= 0 && input->types[attribute] == INT4OID;
}

/* Two columns that the axes name are all that is read.  Otherwise any may be needed. */
static LabellingRequest request_for(const Source *source, const char *label, const char *x,
                                    const char *y)
{
    const Input *input = &source->input;
    const char *axes[] = {x, y};
    NameList *named = palloc(sizeof(NameList));
    int found = 0;

    *named = (NameList){0, palloc(sizeof axes)};
    for (size_t i = 0; i < lengthof(axes); i++) {
        const int attribute =
            axes[i] != NULL ? name_index(axes[i], input->names, input->count) : -1;

        found += attribute >= 0;
        if (attribute >= 0 && (named->count == 0 || named->names[0] != input->names[attribute]))
            named->names[named->count++] = input->names[attribute];
    }
    return (LabellingRequest){source,
                              label,
                              found == lengthof(axes) ? named : NULL,
                              .wanted = named,
                              .keeps_unlabelled = true,
                              .zero_is_noise = has_noise_as_zero(input, label),
                              .is_quiet = true};
}

/*
 * A label that is a number from 1 has the colour of the cluster of that number, in every picture.
 */
static int style_of(const char *label)
{
    const size_t digits = strspn(label, "0123456789");

    return label[digits] == '\0' && digits <= BADGE_CHARACTERS && label[0] > '0'
               ? (int)strtol(label, NULL, 10) - 1
               : -1;
}

/* Short labels are their own badges.  Longer ones are numbered, and named in the legend. */
static void name_clusters(Scatter *scatter, const Labelling *labelling)
{
    bool are_short = true;
    bool are_numbers = true;

    for (int i = 0; i < labelling->k; i++) {
        const char *label = labelling->labels[i];

        are_short &= label[0] != '\0' && strlen(label) <= BADGE_CHARACTERS;
        are_numbers &= style_of(label) >= 0;
    }
    for (int i = 0; i < labelling->k && are_short; i++)
        scatter->badges[i] =
            (Badge){are_numbers ? style_of(labelling->labels[i]) : i, labelling->labels[i]};
    scatter->labels = labelling->labels;
    scatter->needs_names = !are_short;
}

static Scatter scatter_of_labelling(const Labelling *labelling, const char *x, const char *y)
{
    const FeatureSpace features = labelling_scaled_features(labelling);
    const Summary summary = labelling_summary(labelling, &features, NULL);
    Profile *profile = palloc(sizeof(Profile));
    double *position = palloc0(labelling->columns * sizeof(double));

    *profile = profile_of(&summary);

    ScatterSampler sampler =
        scatter_begin(labelling->host, profile, x, y, labelling->sizes[labelling->k] > 0);

    for (RowBlock block = {0}; row_spool_next(&labelling->spool, &block);) {
        for_each_labelled (row, labelling, block) {
            if (sampler.needs_positions)
                space_place(&features.space, (const double *[]){row}, 1, position);
            scatter_add(&sampler, row, position, row_label(labelling, row));
        }
    }
    return scatter_finish(&sampler);
}

Scatter scatter_of_labels(const Source *source, const char *label, const char *x, const char *y)
{
    Labelling *labelling =
        labelling_read(backend_host("Or plot two columns that x and y name."),
                       request_for(source, label, x, y), layout_read, MOST_SCATTERED_CLUSTERS);
    Scatter scatter = {0};

    if (labelling->k > 0) {
        scatter = scatter_of_labelling(labelling, x, y);
        scatter.label_column = label;
        name_clusters(&scatter, labelling);
    }
    row_spool_free(&labelling->spool);
    return scatter;
}
