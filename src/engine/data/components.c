/*
 * Principal components by the Lanczos method, with full reorthogonalisation (Golub and Van Loan,
 * Matrix Computations, chapter 10): the covariance is only ever applied to a vector, and its
 * restriction to a small basis is diagonalised by Jacobi rotations.
 *
 * It takes BASIS passes over the positions, and is exact for up to that many numbers.
 */
#include "engine/data/components.h"

#include "engine/runtime/random.h"

#include <math.h>
#include <string.h>

#define BASIS MOST_SHARES
#define JACOBI_SWEEPS 10
#define LANES 8

/* A vector that loses all but this much of its length to the basis holds only rounding. */
#define LEAST_REMAINDER 1e-8

typedef double Square[BASIS][BASIS];

static double dot(const double *a, const double *b, int count)
{
    double sums[LANES] = {0};
    int j = 0;

    for (; j + LANES <= count; j += LANES) {
#pragma GCC unroll 8
        for (int lane = 0; lane < LANES; lane++)
            sums[lane] += a[j + lane] * b[j + lane];
    }
    for (; j < count; j++)
        sums[0] += a[j] * b[j];
    for (int lane = 1; lane < LANES; lane++)
        sums[0] += sums[lane];
    return sums[0];
}

static void add_multiple(double *restrict to, double factor, const double *restrict from, int count)
{
    int j = 0;

    for (; j + LANES <= count; j += LANES) {
#pragma GCC unroll 8
        for (int lane = 0; lane < LANES; lane++)
            to[j + lane] += factor * from[j + lane];
    }
    for (; j < count; j++)
        to[j] += factor * from[j];
}

static void divide(double *vector, size_t count, double divisor)
{
    for (size_t j = 0; j < count && divisor > 0; j++)
        vector[j] /= divisor;
}

static double *mean_of(Host *host, const double *const *positions, const double *weights, int count,
                       int numbers)
{
    double *mean = host_alloc_zero(host, numbers, sizeof(double));
    double *present = host_alloc_zero(host, numbers, sizeof(double));

    for (int i = 0; i < count; i++) {
        for (int j = 0; j < numbers; j++) {
            if (!isnan(positions[i][j])) {
                mean[j] += weights[i] * positions[i][j];
                present[j] += weights[i];
            }
        }
    }
    for (int j = 0; j < numbers; j++)
        divide(&mean[j], 1, present[j]);
    host_free(host, present);
    return mean;
}

/* A matrix X for which X'X is the covariance over its trace. */
static double *deviations_of(Host *host, const double *const *positions, const double *weights,
                             int count, const Components *components)
{
    const size_t numbers = components->numbers;
    double *deviations = host_alloc(host, count * numbers, sizeof(double));
    double squares = 0;

    for (int i = 0; i < count; i++) {
        double *row = deviations + i * numbers;
        double root = sqrt(weights[i]);

        for (size_t j = 0; j < numbers; j++)
            row[j] = isnan(positions[i][j]) ? 0 : root * (positions[i][j] - components->mean[j]);
        squares += dot(row, row, (int)numbers);
    }
    divide(deviations, count * numbers, sqrt(squares));
    return deviations;
}

/*
 * Make the vector after the first count orthogonal to them, and of length 1.  False if it cannot
 * be.
 */
static bool orthonormalise(double *basis, int count, int numbers)
{
    double *vector = basis + (size_t)count * numbers;
    double before = sqrt(dot(vector, vector, numbers));

    for (int i = 0; i < 2 * count; i++) {
        const double *earlier = basis + (size_t)(i % count) * numbers;

        add_multiple(vector, -dot(vector, earlier, numbers), earlier, numbers);
    }

    double after = sqrt(dot(vector, vector, numbers));

    divide(vector, numbers, after);
    return after > LEAST_REMAINDER * fmax(before, LEAST_REMAINDER);
}

/* Fill size vectors of the basis, which has room for one more, and the covariance within it. */
static void build_basis(Host *host, const double *deviations, int count, int numbers, int size,
                        double *basis, Square covariance)
{
    Random random = {0};

    for (int step = 0; step < size; step++) {
        double *vector = basis + (size_t)step * numbers;
        double *next = vector + numbers;

        while (!orthonormalise(basis, step, numbers)) {
            for (int j = 0; j < numbers; j++)
                vector[j] = random_unit(&random) - 0.5;
        }
        for (int i = 0; i < count; i++) {
            const double *row = deviations + (size_t)i * numbers;

            add_multiple(next, dot(row, vector, numbers), row, numbers);
        }
        for (int i = 0; i <= step; i++)
            covariance[i][step] = covariance[step][i] =
                dot(next, basis + (size_t)i * numbers, numbers);
        host_check(host);
    }
}

static void rotate(double *a, double *b, double cosine, double sine)
{
    double first = *a;

    *a = cosine * first - sine * *b;
    *b = sine * first + cosine * *b;
}

/* Leave the eigenvalues on the diagonal, and the eigenvectors in the rows of vectors. */
static void diagonalise(Square matrix, int size, Square vectors)
{
    for (int i = 0; i < size; i++)
        vectors[i][i] = 1;
    for (int turn = 0; turn < JACOBI_SWEEPS * size * size; turn++) {
        int p = turn / size % size;
        int q = turn % size;

        if (p >= q || matrix[p][q] == 0)
            continue;

        double angle = atan(2 * matrix[p][q] / (matrix[q][q] - matrix[p][p])) / 2;
        double cosine = cos(angle);
        double sine = sin(angle);

        for (int i = 0; i < size; i++) {
            rotate(&matrix[p][i], &matrix[q][i], cosine, sine);
            rotate(&vectors[p][i], &vectors[q][i], cosine, sine);
        }
        for (int i = 0; i < size; i++)
            rotate(&matrix[i][p], &matrix[i][q], cosine, sine);
    }
}

/* A component's sign is arbitrary.  Make its largest entry positive, so that plots do not flip. */
static void point_forward(double *direction, int numbers)
{
    double largest = 0;

    for (int j = 0; j < numbers; j++)
        largest = fabs(direction[j]) > fabs(largest) ? direction[j] : largest;
    for (int j = 0; j < numbers && largest < 0; j++)
        direction[j] = -direction[j];
}

Components components_find(Host *host, const double *const *positions, const double *weights,
                           int count, int numbers)
{
    const int size = (int)smaller(numbers, BASIS);
    Components components = {
        .numbers = numbers,
        .mean = mean_of(host, positions, weights, count, numbers),
        .directions = host_alloc_zero(host, (size_t)COMPONENTS * numbers, sizeof(double))};
    double *deviations = deviations_of(host, positions, weights, count, &components);
    double *basis = host_alloc_zero(host, (size_t)(size + 1) * numbers, sizeof(double));
    Square covariance = {{0}};
    Square vectors = {{0}};

    build_basis(host, deviations, count, numbers, size, basis, covariance);
    diagonalise(covariance, size, vectors);
    for (int component = 0; component < size; component++) {
        int best = 0;

        for (int i = 1; i < size; i++)
            best = covariance[i][i] > covariance[best][best] ? i : best;
        if (component < COMPONENTS) {
            double *direction = components.directions + (size_t)component * numbers;

            for (int i = 0; i < size; i++)
                add_multiple(direction, vectors[best][i], basis + (size_t)i * numbers, numbers);
            point_forward(direction, numbers);
        }
        components.shares[component] = fmin(fmax(covariance[best][best], 0), 1);
        covariance[best][best] = -INFINITY;
    }
    host_free(host, basis);
    host_free(host, deviations);
    return components;
}

double components_project(const Components *components, int component, const double *position)
{
    const double *direction = components->directions + (size_t)component * components->numbers;
    double sum = 0;

    for (int j = 0; j < components->numbers; j++)
        sum += isnan(position[j]) ? 0 : (position[j] - components->mean[j]) * direction[j];
    return sum;
}
