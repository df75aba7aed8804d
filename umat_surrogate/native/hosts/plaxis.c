/* ---- PLAXIS. A fault sets iAbort. ---- */

#if defined(_WIN32) && !defined(_WIN64)
#define PLAXIS_CALL __stdcall
#else
#define PLAXIS_CALL
#endif
#define WATER_MODULUS (2.2e6 / KPA_PER_UNIT)

enum { INITIALISE = 1, STRESS, STIFFNESS, COUNT_VARIABLES, MATRIX_FLAGS, ELASTIC_STIFFNESS };
enum { PARAMETER_COUNT = 3 };

SAND_API void PLAXIS_CALL user_mod(
    const int *task, const int *model, const int *is_undrained, const int *step,
    const int *iteration, const int *element, const int *point, const double *x, const double *y,
    const double *z, const double *time0, const double *dtime, const double *props,
    const double *sig0, const double *swp0, double *stvar0, const double *deps, double *d,
    double *bulk_water, double *sig, double *swp, double *stvar, int *is_plastic, int *nstat,
    int *nonsymmetric, int *stress_dependent, int *time_dependent, int *is_tangent,
    const int *project, const int *project_length, int *abort_code) {
  if (*task == COUNT_VARIABLES) *nstat = SAND_STATE_SIZE;
  if (*task == MATRIX_FLAGS) {
    *nonsymmetric = *is_tangent = props[2] == 0;
    *stress_dependent = 1;
    *time_dependent = 0;
  }
  if (*task == COUNT_VARIABLES || *task == MATRIX_FLAGS) return;

  double ours[6], strain[6] = {0}, tangent[36], state[SAND_STATE_SIZE];
  const int wants_matrix = *task == STIFFNESS || *task == ELASTIC_STIFFNESS;
  int fault = *nstat < SAND_STATE_SIZE ? FEW_VARIABLES : 0;
  if (!fault) {
    gather(sig0, 6, 1, ORDER_23_13, ours);
    if (*task == STRESS || *task == STIFFNESS) gather(deps, 6, 1, ORDER_23_13, strain);
    memcpy(state, stvar0, sizeof state);
    fault = host_update(ours, state, strain, wants_matrix ? tangent : NULL, props, PARAMETER_COUNT);
  }
  if (fault) {
    complain(fault, *element, *point);
    *abort_code = fault;
  }
  /* Task 1 comes again in every phase, so it only checks. */
  if (fault || *task == INITIALISE) return;

  const double e = stvar0[SAND_VOID_RATIO] != 0 ? stvar0[SAND_VOID_RATIO] : props[0];
  *bulk_water = *is_undrained == 1 ? WATER_MODULUS * (1 + e) / e : 0;
  if (wants_matrix) {
    column_major(tangent, 6, ORDER_23_13, d);
    return;
  }
  for (int k = 0; k < 6; k++) sig[k] = ours[ORDER_23_13[k]];
  memcpy(stvar, state, sizeof state);
  *swp = *swp0 + *bulk_water * (strain[0] + strain[1] + strain[2]);
  *is_plastic = !is_still(strain);
}

/* PLAXIS reads a length, and then the characters. */
static void counted(const char *text, char *to) {
  to[0] = (char)strlen(text);
  memcpy(to + 1, text, strlen(text));
}

SAND_API void PLAXIS_CALL getmodelcount(int *count) { *count = 1; }
SAND_API void PLAXIS_CALL getmodelname(const int *model, char *name) { counted(SAND_MODEL, name); }
SAND_API void PLAXIS_CALL getparamcount(const int *model, int *count) { *count = PARAMETER_COUNT; }
SAND_API void PLAXIS_CALL getstatevarcount(const int *model, int *count) { *count = SAND_STATE_SIZE; }

SAND_API void PLAXIS_CALL getparamname(const int *model, const int *number, char *name) {
  counted(*number == 1 ? "e_0#" : *number == 2 ? "C_u#" : "elastic matrix", name);
}

SAND_API void PLAXIS_CALL getparamunit(const int *model, const int *number, char *unit) {
  counted("-", unit);
}

SAND_API void PLAXIS_CALL getstatevarname(const int *model, const int *number, char *name) {
  counted(*number == 1 ? "void ratio" : *number == 2 ? "range" : "hidden", name);
}

SAND_API void PLAXIS_CALL getstatevarunit(const int *model, const int *number, char *unit) {
  counted("-", unit);
}
