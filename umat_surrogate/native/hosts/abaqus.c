/* ---- Abaqus. After a fault the stress is NaN, unless the host can be asked to cut back. ---- */

static void follow_rotation(double *state, const double *drot) {
  double rotation[9], turned = 0, size = 0;
  for (int k = 0; k < 9; k++) {
    rotation[k] = drot[3 * (k % 3) + k / 3];
    turned += fabs(rotation[k] - (k % 4 == 0));
    size += fabs(rotation[k]);
  }
  /* Small-strain hosts may leave DROT as zeros. */
  if (turned > 0 && size > 0 && state[STARTED] == 1) sand_rotate(state, rotation);
}

SAND_API void FORTRAN(umat)(
    double *stress, double *statev, double *ddsdde, double *sse, double *spd, double *scd,
    double *rpl, double *ddsddt, double *drplde, double *drpldt, const double *stran,
    const double *dstran, const double *time, const double *dtime, const double *temp,
    const double *dtemp, const double *predef, const double *dpred, const char *cmname,
    const int *ndi, const int *nshr, const int *ntens, const int *nstatv, const double *props,
    const int *nprops, const double *coords, const double *drot, double *pnewdt,
    const double *celent, const double *dfgrd0, const double *dfgrd1, const int *noel,
    const int *npt, const int *layer, const int *kspt, const int *jstep, const int *kinc) {
  double ours[6], strain[6], tangent[36], state[SAND_STATE_SIZE];
  const int count = *ntens;
  int fault = *ndi != 3 || (count != 4 && count != 6) ? BAD_ELEMENT
              : *nstatv < SAND_STATE_SIZE             ? FEW_VARIABLES
                                                      : 0;
  if (!fault) {
    gather(stress, count, 1, UMAT_ORDER, ours);
    gather(dstran, count, 1, UMAT_ORDER, strain);
    memcpy(state, statev, sizeof state);
    if (drot) follow_rotation(state, drot);
    fault = host_update(ours, state, strain, tangent, props, *nprops);
  }
  if (fault) {
    if (pnewdt) *pnewdt = 0.25;
    if (pnewdt && fault == BAD_INCREMENT) return;
    complain(fault, noel ? *noel : 0, npt ? *npt : 0);
    for (int k = 0; k < count; k++) stress[k] = NAN;
    return;
  }
  memcpy(statev, state, sizeof state);
  for (int k = 0; k < count; k++) stress[k] = ours[UMAT_ORDER[k]];
  column_major(tangent, count, UMAT_ORDER, ddsdde);
}

/* Double precision only. Its axes turn with the material, and its shear strains are tensorial. */
SAND_API void FORTRAN(vumat)(
    const int *nblock, const int *ndir, const int *nshr, const int *nstatev, const int *nfieldv,
    const int *nprops, const int *lanneal, const double *step_time, const double *total_time,
    const double *dt, const char *cmname, const double *coordinates, const double *length,
    const double *props, const double *density, const double *strain_inc, const double *spin_inc,
    const double *temp_old, const double *stretch_old, const double *defgrad_old,
    const double *field_old, const double *stress_old, const double *state_old,
    const double *internal_old, const double *inelastic_old, const double *temp_new,
    const double *stretch_new, const double *defgrad_new, const double *field_new,
    double *stress_new, double *state_new, double *internal_new, double *inelastic_new) {
  const int n = *nblock, count = *ndir + *nshr, is_data_check = *total_time == 0 && *step_time == 0;
  for (int point = 0; point < n; point++) {
    double before[6], ours[6], strain[6], tangent[36], state[SAND_STATE_SIZE], work = 0;
    static const double still[6] = {0};
    int fault = *ndir != 3 || (count != 4 && count != 6) ? BAD_ELEMENT
                : *nstatev < SAND_STATE_SIZE             ? FEW_VARIABLES
                                                         : 0;
    if (!fault) {
      gather(stress_old + point, count, n, ORDER_23_13, before);
      gather(strain_inc + point, count, n, ORDER_23_13, strain);
      for (int k = 3; k < 6; k++) strain[k] *= 2;
      for (int k = 0; k < SAND_STATE_SIZE; k++) state[k] = state_old[point + k * n];
      memcpy(ours, before, sizeof ours);
      /* The data check sends made-up strains, to find the elastic wave speed. */
      fault = host_update(ours, state, is_data_check ? still : strain,
                          is_data_check ? tangent : NULL, props, *nprops);
    }
    if (fault) {
      complain(fault, 0, point + 1);
      for (int k = 0; k < count; k++) stress_new[point + k * n] = NAN;
      continue;
    }
    for (int k = 0; is_data_check && k < 36; k++) ours[k / 6] += tangent[k] * strain[k % 6];
    for (int k = 0; k < count; k++) stress_new[point + k * n] = ours[ORDER_23_13[k]];
    for (int k = 0; k < *nstatev; k++)
      state_new[point + k * n] = k < SAND_STATE_SIZE ? state[k] : state_old[point + k * n];
    for (int k = 0; k < 6; k++) work += (before[k] + ours[k]) / 2 * strain[k];
    if (internal_new && internal_old && density)
      internal_new[point] = internal_old[point] + work / density[point];
  }
}
