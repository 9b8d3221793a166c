/* The colours of all pictures.  Clusters count from 0. */
#ifndef PLOTS_PALETTE_H
#define PLOTS_PALETTE_H

/* As 0xRRGGBB. */
typedef unsigned Colour;

#define COLOUR_FORMAT "#%06x"

#define PAPER 0xffffffU
#define GRID 0xe7e9ecU
#define RULE 0x9aa0a8U
#define NOISE 0xb4b9c0U
#define PALE_INK 0x5f6670U
#define INK 0x1c2128U
#define COOL 0x0072b2U
#define WARM 0xd55e00U

typedef enum Shape { SHAPE_CIRCLE, SHAPE_SQUARE, SHAPE_DIAMOND, SHAPE_COUNT } Shape;

Colour cluster_colour(int cluster);

/* Past eight clusters, colour alone is too little to go by. */
Shape cluster_shape(int cluster);

/* COOL at -1, through PAPER at 0, to WARM at 1. */
Colour heat_colour(double heat);

/* INK or PAPER, whichever reads better. */
Colour ink_on(Colour background);

#endif
