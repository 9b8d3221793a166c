/* Choosing the frame of some codes, and keeping coded centres. */
#include "engine/centroids/codes.h"

#include <math.h>

/* The mean of so many rows lies within a sixteenth of their spread from the true one. */
#define ORIGIN_ROWS 256

/* A code's error grows with its length, so the origin is a mean, with far values pulled in. */
Frame frame_of_view(Host *host, const PointView *view)
{
    const int numbers = view->space->numbers;
    const int64_t count = smaller(view->count, ORIGIN_ROWS);
    double reach;
    double *origin = view_middle(host, view, &reach);
    double *shift = host_alloc_zero(host, numbers, sizeof(double));

    for (int64_t i = 0; i < count; i++) {
        const double *position = view_position(view, 0, i * view->count / count);

        for (int j = 0; j < numbers; j++) {
            const double offset = isnan(position[j]) ? 0 : position[j] - origin[j];

            shift[j] += offset > reach ? reach : offset < -reach ? -reach : offset;
        }
        host_check_at(host, i, numbers);
    }
    for (int j = 0; j < numbers; j++)
        origin[j] += shift[j] / (double)count;
    host_free(host, shift);
    return (Frame){numbers, code_stride(view->space), origin,
                   reach > 0 ? ldexp(1, (int)smaller(-ilogb(reach), 300)) : 1};
}

double frame_memory(const Space *space)
{
    return middle_memory(space);
}

double coded_centres_memory(const Space *space, int capacity)
{
    return (double)(capacity * code_stride(space) + 4 * score_stride(capacity) * sizeof(float));
}

CodedCentres coded_centres_create(Host *host, const Space *space, int capacity)
{
    const size_t stride = code_stride(space);
    const size_t scores = score_stride(capacity);
    float *floats = host_alloc_zero(host, 4 * scores, sizeof(float));

    return (CodedCentres){.stride = stride,
                          .codes = host_alloc(host, capacity, stride),
                          .steps = floats,
                          .squares = floats + scores,
                          .lengths = floats + 2 * scores,
                          .errors = floats + 3 * scores};
}

void coded_centres_free(Host *host, CodedCentres *centres)
{
    host_free_all(host, centres->codes, centres->steps);
}

void coded_centres_resize(CodedCentres *centres, int k)
{
    centres->k = k;
    for (int index = k; index % SCORE_GROUPS != 0; index++) {
        centres->steps[index] = 0;
        centres->squares[index] = INFINITY;
    }
}

void coded_centres_set(const CodedCentres *centres, int index, const float *values)
{
    const Code code = SIMD_PICK(code_kernels)
                          ->encode(values, centres->stride, CENTRE_CODE_LIMIT, CENTRE_CODE_ZERO,
                                   centres->codes + index * centres->stride);

    centres->steps[index] = code.step;
    centres->squares[index] = code.squares;
}
