/* The functions that draw a picture. */
#include "validity/elbow_call.h"

#include "utils/builtins.h"

#include "pg/backend.h"
#include "plots/elbow_plot.h"
#include "plots/scatter_plot.h"
#include "plots/tree_plot.h"

PG_FUNCTION_INFO_V1(cluster_kmeans_plot);
PG_FUNCTION_INFO_V1(cluster_segment_plot);
PG_FUNCTION_INFO_V1(cluster_kmeans_elbow_plot);
PG_FUNCTION_INFO_V1(cluster_linkage_plot);

static char *text_or_null(FunctionCallInfo fcinfo, int argument)
{
    return PG_ARGISNULL(argument) ? NULL : text_to_cstring(PG_GETARG_TEXT_PP(argument));
}

static Datum end_picture(MemoryContext caller, StringInfo picture)
{
    return end_work(caller, cstring_to_text_with_len(picture->data, picture->len));
}

Datum cluster_kmeans_plot(PG_FUNCTION_ARGS)
{
    if (PG_ARGISNULL(0))
        PG_RETURN_NULL();

    MemoryContext caller = begin_work();
    const Model model = PG_GETARG_MODEL(0);
    const Profile profile = model_profile(&model);
    const Source source = source_open(required_text(fcinfo, 1, "source"));
    const Scatter scatter = scatter_of(&profile, model.centres, model.prices, &source,
                                       text_or_null(fcinfo, 2), text_or_null(fcinfo, 3));
    StringInfo picture = makeStringInfo();

    draw_scatter(picture, &scatter);
    return end_picture(caller, picture);
}

Datum cluster_segment_plot(PG_FUNCTION_ARGS)
{
    MemoryContext caller = begin_work();
    const Source source = source_open(required_text(fcinfo, 0, "source"));
    const Scatter scatter = scatter_of_labels(&source, required_text(fcinfo, 1, "label"),
                                              text_or_null(fcinfo, 2), text_or_null(fcinfo, 3));
    StringInfo picture = makeStringInfo();

    if (scatter.profile == NULL) {
        end_work(caller, NULL);
        PG_RETURN_NULL();
    }
    draw_scatter(picture, &scatter);
    return end_picture(caller, picture);
}

Datum cluster_kmeans_elbow_plot(PG_FUNCTION_ARGS)
{
    MemoryContext caller = begin_work();
    const Elbow elbow = elbow_of_source(fcinfo);
    StringInfo picture = makeStringInfo();

    if (elbow.count == 0) {
        end_work(caller, NULL);
        PG_RETURN_NULL();
    }
    draw_elbow(picture, &elbow);
    return end_picture(caller, picture);
}

Datum cluster_linkage_plot(PG_FUNCTION_ARGS)
{
    if (PG_ARGISNULL(0) || PG_ARGISNULL(2))
        PG_RETURN_NULL();

    MemoryContext caller = begin_work();
    const Tree tree = PG_GETARG_TREE(0);
    StringInfo picture = makeStringInfo();

    draw_tree(picture, backend_host("Plot a smaller tree."), &tree,
              PG_ARGISNULL(1) ? NO_CUT : k_from_argument(PG_GETARG_DATUM(1), false),
              PG_GETARG_INT32(2));
    return end_picture(caller, picture);
}
