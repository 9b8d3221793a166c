/* From options and a dataset to a fitted model: the one path of every k-means function. */
#ifndef KMEANS_RECIPE_H
#define KMEANS_RECIPE_H

#include "features/dataset.h"
#include "kmeans/model.h"

/* The options, with the model that they start from, if any, read and checked. */
typedef struct Recipe {
    const Options *options;
    const Model *start;
} Recipe;

/* The options may be NULL, and must outlive the recipe. */
Recipe recipe_create(Jsonb *options);

/* As layout_choose, but a model as the start brings its own features. */
Layout recipe_layout(const Recipe *recipe, const Input *input, const NameList *columns, int key);

void recipe_init_dataset(const Recipe *recipe, const Layout *layout, Host *host, Dataset *dataset);

/* Whether it starts from centroids or a model, and so runs plain Lloyd. */
bool recipe_has_given_start(const Recipe *recipe);

Numbering recipe_numbering(const Recipe *recipe, const FeatureSpace *features);

/* Refuse a metric that k-means cannot use. */
void recipe_check_metric(const Space *space);

/* The engine's settings, with the start worked out.  It refuses a fit that is too large. */
KmeansSettings recipe_settings(const Recipe *recipe, Host *host, const Prepared *prepared, int k);

KmeansFit recipe_fit(const Recipe *recipe, Host *host, const Prepared *prepared, int k);

/* The model points into its arguments. */
Model model_of_fit(const FeatureSpace *features, const KmeansFit *fit);

/* Every row's label from 1, in the order of arrival; 0 for a row with no position. */
uint16 *label_rows(const Dataset *dataset, const Prepared *prepared, const KmeansFit *fit);

#endif
