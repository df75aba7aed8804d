/* A trained sand as a stress update at one point. Every function is re-entrant and allocates
 * nothing.
 *
 * Tension is positive. The order is 11, 22, 33, 12, 13, 23, with engineering shear strain.
 * Stresses are in SAND_UNIT. A function that fails returns a code that is not 0, and changes none
 * of its arguments. */
#ifndef SAND_H
#define SAND_H

$definitions
/* Places in a state. The rest is the hidden state. */
#define SAND_VOID_RATIO 0
#define SAND_RANGE 1 /* 0 within the training data, and growing with the distance from it */

#if defined(_WIN32) && defined(SAND_BUILD)
#define SAND_API __declspec(dllexport)
#else
#define SAND_API
#endif

#ifdef __cplusplus
extern "C" {
#endif

/* Fills `state` for a point consolidated to `stress`. A uniformity of 0 means the default. */
SAND_API int sand_start(const double stress[6], double void_ratio, double uniformity,
                        double state[SAND_STATE_SIZE]);

/* Updates `stress` and `state` in place. `tangent` may be NULL, which is faster; otherwise
 * tangent[6 * i + j] is the derivative of stress i by strain j. If you have changed `stress` since
 * the last call, the sand goes on from your value. */
SAND_API int sand_update(double stress[6], double state[SAND_STATE_SIZE], const double strain[6],
                         double tangent[36]);

/* Turns the state's tensors to R A R', where rotation[3 * i + j] is Rij. Turn your stress too. */
SAND_API void sand_rotate(double state[SAND_STATE_SIZE], const double rotation[9]);

SAND_API const char *sand_message(int code);

#ifdef __cplusplus
}
#endif
#endif
