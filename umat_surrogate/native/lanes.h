/* The number types of generated code. A `real` is a value, and a `slope` is its derivative.
 *
 *   ACROSS_POINTS defined   each SIMD lane is a point, and each pass is one strain direction
 *   otherwise               one point, and each lane of a slope is one strain direction
 *
 * Without GNU vector types there is one lane, and everything is plain C99. */
#include <math.h>

#if !defined(__GNUC__) || defined(PLAIN_C)
#define LANES 1
#elif defined(__AVX512F__)
#define LANES 8
#elif defined(__AVX__)
#define LANES 4
#else
#define LANES 2
#endif

#if LANES > 1
typedef double slope __attribute__((vector_size(8 * LANES)));
#define ALIGNED __attribute__((aligned(64)))
#define INLINE static inline __attribute__((always_inline, unused))
#define STAGE static __attribute__((noinline, unused))
#define UNROLL _Pragma("GCC unroll 16")
#define LANE(x, lane) (x)[lane]
#define as_slope(x) ((x) - (slope){0})
#else
typedef double slope;
#define ALIGNED
#define INLINE static inline
#define STAGE static
#define UNROLL
#define LANE(x, lane) (x)
#define as_slope(x) (x)
#endif

#ifdef _MSC_VER
#define RESTRICT __restrict
#else
#define RESTRICT restrict
#endif

#ifdef ACROSS_POINTS
#define MAX_PASSES 6
#else
#define MAX_PASSES ((6 + LANES - 1) / LANES)
#endif

/* y = W x. W is stored input by input, with its outputs padded to a multiple of 8. */
INLINE void dense_slope(const double *w, int inputs, int outputs, const slope *x, slope *y) {
  for (int first = 0; first < outputs; first += 8) {
    slope sum[8];
    UNROLL for (int k = 0; k < 8; k++) sum[k] = w[first + k] * x[0];
    for (int i = 1; i < inputs; i++) {
      UNROLL for (int k = 0; k < 8; k++) sum[k] += w[i * outputs + first + k] * x[i];
    }
    UNROLL for (int k = 0; k < 8; k++) y[first + k] = sum[k];
  }
}

#if defined(ACROSS_POINTS) && LANES > 1
typedef slope real;
typedef __typeof__((real){0} < 0.0) mask;
#define as_real as_slope
#define dense_real dense_slope
#define choose_real choose_slope
#define choose_slope(c, a, b) ((real)(((c) & (mask)(a)) | (~(c) & (mask)(b))))
#define EACH_LANE(value) real y; UNROLL for (int k = 0; k < LANES; k++) y[k] = value; return y
#define AT(x) x[k]

INLINE int any_positive(real x) {
  int found = 0;
  UNROLL for (int k = 0; k < LANES; k++) found |= x[k] > 0;
  return found;
}
#else
typedef double real;
typedef int mask;
#define as_real(x) (x)
#define choose_real choose_slope
#define choose_slope(c, a, b) ((c) ? (a) : (b))
#define EACH_LANE(value) return value
#define AT(x) x
#define any_positive(x) ((x) > 0)

/* With one point, the lanes take neighbouring outputs. */
INLINE void dense_real(const double *w, int inputs, int outputs, const real *x, real *y) {
  slope sum[256 / LANES];
  UNROLL for (int k = 0; k < outputs / LANES; k++) sum[k] = as_slope(0.0);
  for (int i = 0; i < inputs; i++) {
    const slope *row = (const slope *)(w + i * outputs);
    UNROLL for (int k = 0; k < outputs / LANES; k++) sum[k] += x[i] * row[k];
  }
  for (int k = 0; k < outputs; k++) y[k] = LANE(sum[k / LANES], k % LANES);
}
#endif

INLINE real real_sqrt(real x) { EACH_LANE(sqrt(AT(x))); }
INLINE real real_exp(real x) { EACH_LANE(exp(AT(x))); }
INLINE real real_log(real x) { EACH_LANE(log(AT(x))); }
INLINE real real_pow(real x, real power) { EACH_LANE(pow(AT(x), AT(power))); }
/* A NaN in the first argument survives these. */
INLINE real real_max(real a, real b) { return choose_real(a < b, b, a); }
INLINE real real_min(real a, real b) { return choose_real(b < a, b, a); }
INLINE real real_abs(real x) { return real_max(x, -x); }
