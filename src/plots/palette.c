/*
 * The colours and shapes of clusters, chosen to stay apart for colour-blind readers.
 *
 * The first six colours are from Okabe and Ito, "Color Universal Design" (2008).  The rest were
 * added one at a time, each the furthest in the Oklab colour space from those before it, under the
 * worst of normal vision and the three simulations of Machado, Oliveira and Fernandes, "A
 * Physiologically-based Model for Simulation of Color Vision Deficiency" (2009).
 */
#include "plots/palette.h"

#include <math.h>

#define COLOURS 20
#define CLUSTERS_PER_SHAPE 8

static const Colour colours[COLOURS] = {0x0072b2, 0xe69f00, 0x009e73, 0xcc79a7, 0x56b4e9,
                                        0xd55e00, 0x660033, 0x9977ee, 0x555522, 0x99bb88,
                                        0x222288, 0xccdd44, 0x994477, 0x00eebb, 0x4444bb,
                                        0xaaccff, 0x886655, 0xff77cc, 0x778844, 0x663366};

Colour cluster_colour(int cluster)
{
    return colours[cluster % COLOURS];
}

Shape cluster_shape(int cluster)
{
    return (Shape)(cluster / CLUSTERS_PER_SHAPE % SHAPE_COUNT);
}

static double channel(Colour colour, int shift)
{
    return colour >> shift & 0xff;
}

Colour heat_colour(double heat)
{
    Colour full = heat < 0 ? COOL : WARM;
    double strength = fmin(fabs(heat), 1);
    Colour mixed = 0;

    for (int shift = 0; shift <= 16; shift += 8)
        mixed |= (Colour)rint(255 + (channel(full, shift) - 255) * strength) << shift;
    return mixed;
}

Colour ink_on(Colour background)
{
    double luminance = 0.2126 * pow(channel(background, 16) / 255, 2.2) +
                       0.7152 * pow(channel(background, 8) / 255, 2.2) +
                       0.0722 * pow(channel(background, 0) / 255, 2.2);

    return luminance > 0.27 ? INK : PAPER;
}
