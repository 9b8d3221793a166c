/* Pointing out levels that are likely one value, spelt in two ways. */
#ifndef FEATURES_SPELLINGS_H
#define FEATURES_SPELLINGS_H

#include "features/feature_space.h"

/* A notice, at most once a call, with one such pair from each category. */
void notice_spellings(Host *host, const FeatureSpace *features);

#endif
