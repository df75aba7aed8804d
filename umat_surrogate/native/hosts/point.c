/* The plain interface, on the generated functions. A public state is the void ratio, the range, a
 * mark that it has started, and then the law's own state. */
#include <stdio.h>
#include <string.h>

enum { STARTED = 2, LAW = 3 };
enum { BAD_INCREMENT = FAULT_COUNT + 1, NOT_STARTED, FEW_VARIABLES, BAD_ELEMENT, NO_VOID_RATIO };

SAND_API const char *sand_message(int code) {
  static const char *const messages[] = {
      "No fault", FAULT_MESSAGES,
      "The strain increment is not finite, is over 1, or gave no finite stress",
      "The state has not been started",
      "There are too few state variables. The sand needs " SAND_STATE_SIZE_TEXT,
      "The sand needs three direct stresses, so it cannot be used in plane stress, shells or beams",
      "The first property must be the initial void ratio"};
  return code >= 0 && code <= NO_VOID_RATIO ? messages[code] : "Unknown code";
}

static int first_fault(const double *given, int count) {
  double found[FAULT_COUNT];
  faults(given, found);
  for (int k = 0; k < count; k++)
    if (found[k] != 0) return k + 1;
  return 0;
}

static void publish(const double *law, double *state) {
  double seen[FIELD_SIZE];
  observe(law, seen);
  state[SAND_VOID_RATIO] = seen[0];
  state[SAND_RANGE] = seen[1];
  state[STARTED] = 1;
  memcpy(state + LAW, law, STATE_SIZE * sizeof(double));
}

SAND_API int sand_start(const double stress[6], double void_ratio, double uniformity,
                        double state[SAND_STATE_SIZE]) {
  double given[START_SIZE], law[STATE_SIZE];
  for (int k = 0; k < 6; k++) given[k] = stress[k] * KPA_PER_UNIT;
  given[6] = void_ratio;
  given[7] = uniformity != 0 ? uniformity : DEFAULT_UNIFORMITY;
  int fault = first_fault(given, FAULT_COUNT);
  if (fault) return fault;
  start(given, law);
  publish(law, state);
  return 0;
}

SAND_API void sand_rotate(double state[SAND_STATE_SIZE], const double rotation[9]) {
  double turned[STATE_SIZE];
  rotate(state + LAW, rotation, turned);
  memcpy(state + LAW, turned, sizeof turned);
}

/* The law's state at the host's stress. They differ if the host has reset it, as for K0. */
static int take_stress(const double *stress, const double *state, double *law) {
  double given[START_SIZE] = {0}, size = 0, difference = 0;
  for (int k = 0; k < 6; k++) {
    given[k] = stress[k] * KPA_PER_UNIT;
    size += fabs(given[k]);
    difference += fabs(given[k] - state[LAW + k]);
  }
  if (difference <= 1e-6 * (size + 1)) {
    memcpy(law, state + LAW, STATE_SIZE * sizeof(double));
    return 0;
  }
  reseat(state + LAW, given, law);
  return first_fault(given, STRESS_FAULT_COUNT);
}

SAND_API int sand_update(double stress[6], double state[SAND_STATE_SIZE], const double strain[6],
                         double tangent[36]) {
  double before[STATE_SIZE], after[STATE_SIZE], sum = 0;
  slope seeds[MAX_PASSES][6], slopes[MAX_PASSES][6];
  if (state[STARTED] != 1) return NOT_STARTED;
  for (int k = 0; k < 6; k++)
    if (!(fabs(strain[k]) <= 1)) return BAD_INCREMENT;
  int fault = take_stress(stress, state, before);
  if (fault) return fault;

  memset(seeds, 0, sizeof seeds);
  for (int j = 0; j < 6; j++) LANE(seeds[j / LANES][j], j % LANES) = 1;
  update(before, strain, after, tangent ? MAX_PASSES : 0, seeds[0], slopes[0]);
  for (int k = 0; k < 6; k++) sum += fabs(after[k]);
  if (!(sum < HUGE_VAL)) return BAD_INCREMENT;

  publish(after, state);
  for (int i = 0; i < 6; i++) {
    stress[i] = after[i] / KPA_PER_UNIT;
    for (int j = 0; tangent && j < 6; j++)
      tangent[6 * i + j] = LANE(slopes[j / LANES][i], j % LANES) / KPA_PER_UNIT;
  }
  return 0;
}

/* ---- What the hosts' routines share ---- */

#ifdef _WIN32
#define FORTRAN(name) name
#else
#define FORTRAN(name) name##_
#endif

/* Without the atomic, two threads can at worst both print. */
static int first_time(int *flag) {
#ifdef __GNUC__
  return !__atomic_load_n(flag, __ATOMIC_RELAXED) && !__atomic_exchange_n(flag, 1, __ATOMIC_RELAXED);
#else
  return *flag ? 0 : (*flag = 1);
#endif
}

static void complain(int code, int element, int point) {
  static int said[NO_VOID_RATIO + 1];
  if (!first_time(said + code)) return;
  fprintf(stderr, "ERROR in %s, first at element %d, point %d: %s.\n", SAND_MODEL, element, point,
          sand_message(code));
  fflush(stderr);
}

static int is_still(const double *strain) {
  for (int k = 0; k < 6; k++)
    if (strain[k] != 0) return 0;
  return 1;
}

/* The properties are the void ratio, then optionally Cu, and 1 to ask for the elastic stiffness.
 * A state stays unstarted until it is strained, since hosts may set the first stress late. */
static int host_update(double *stress, double *state, const double *strain, double *tangent,
                       const double *properties, int count) {
  static int echoed;
  static const double still[6] = {0};
  double work[SAND_STATE_SIZE];
  int fault = 0, fresh = state[STARTED] == 0, elastic = tangent && count > 2 && properties[2] != 0;
  memcpy(work, state, sizeof work);
  if (fresh) {
    double own = state[SAND_VOID_RATIO], void_ratio = own != 0 ? own : count > 0 ? properties[0] : 0;
    if (void_ratio == 0) return NO_VOID_RATIO;
    if (!is_still(strain) && first_time(&echoed)) {
      printf("%s takes stresses in %s. The first point starts at p = %g %s and e = %g.\n",
             SAND_MODEL, SAND_UNIT, -(stress[0] + stress[1] + stress[2]) / 3, SAND_UNIT, void_ratio);
      fflush(stdout);
    }
    fault = sand_start(stress, void_ratio, count > 1 ? properties[1] : 0, work);
  }
  if (!fault && elastic) fault = sand_update(stress, work, still, tangent);
  if (!fault) fault = sand_update(stress, work, strain, elastic ? NULL : tangent);
  if (!fault && !(fresh && is_still(strain))) memcpy(state, work, sizeof work);
  return fault;
}

/* Hosts' orders, as places in ours. */
static const int ORDER_13_23[6] = {0, 1, 2, 3, 4, 5}, ORDER_23_13[6] = {0, 1, 2, 3, 5, 4};

static void gather(const double *host, int count, int stride, const int *order, double *ours) {
  for (int k = 0; k < 6; k++) ours[order[k]] = k < count ? host[k * stride] : 0;
}

static void column_major(const double *tangent, int count, const int *order, double *host) {
  for (int j = 0; j < count; j++)
    for (int i = 0; i < count; i++) host[count * j + i] = tangent[6 * order[i] + order[j]];
}
