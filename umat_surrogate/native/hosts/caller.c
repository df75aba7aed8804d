/* Calls someone else's UMAT on rows of points, as Abaqus would. A row is the stress, the total
 * strain and the number of increments so far, and then STATEV; all in the UMAT's own convention. */
#include <math.h>
#include <string.h>

#define MOST_HALVINGS 10
typedef double *D;
typedef int *I;
typedef void (*Umat)(D, D, D, D, D, D, D, D, D, D, D, D, D, D, D, D, D, D, char *, I, I, I, I, D, I,
                     D, D, D, D, D, D, I, I, I, I, I, I, size_t);
typedef struct { Umat umat; int nstatv, nprops; double *props; } Material;

static int call(const Material *m, int point, double *row, const double *strain, double *ddsdde) {
  char name[80];
  double dstran[6], stran[6], unused[12][6] = {{0}}, time[2] = {row[12], row[12]};
  double dtime = 1, pnewdt = 1e36, celent = 1, turns[3][9] = {{0}};
  int ndi = 3, nshr = 3, ntens = 6, nstatv = m->nstatv, nprops = m->nprops, noel = point + 1;
  int npt = 1, layer = 1, kspt = 1, jstep[4] = {1}, kinc = (int)row[12] + 1;
  memset(name, ' ', sizeof name);
  memcpy(dstran, strain, sizeof dstran);
  memcpy(stran, row + 6, sizeof stran);
  for (int k = 0; k < 3; k++) turns[k][0] = turns[k][4] = turns[k][8] = 1;
  m->umat(row, row + 13, ddsdde, unused[0], unused[1], unused[2], unused[3], unused[4], unused[5],
          unused[6], stran, dstran, time, &dtime, unused[7], unused[8], unused[9], unused[10], name,
          &ndi, &nshr, &ntens, &nstatv, m->props, &nprops, unused[11], turns[0], &pnewdt, &celent,
          turns[1], turns[2], &noel, &npt, &layer, &kspt, jstep, &kinc, sizeof name);
  for (int k = 0; k < 6; k++) row[6 + k] += strain[k];
  row[12] += 1;
  return pnewdt >= 1;
}

/* A request to cut back is met by doubling the number of parts. If it never stops, the stress is NaN. */
void call_umat(Umat umat, int nstatv, int nprops, double *props, long n, const double *rows,
               const double *strains, double *new_rows, double *tangents) {
  const Material material = {umat, nstatv, nprops, props};
  const long width = 13 + nstatv;
  for (long point = 0; point < n; point++) {
    double *row = new_rows + width * point, part[6];
    int accepted = 0;
    for (int parts = 1; !accepted && parts <= 1 << MOST_HALVINGS; parts *= 2) {
      memcpy(row, rows + width * point, width * sizeof(double));
      for (int k = 0; k < 6; k++) part[k] = strains[6 * point + k] / parts;
      accepted = 1;
      for (int k = 0; accepted && k < parts; k++)
        accepted = call(&material, (int)point, row, part, tangents + 36 * point);
    }
    if (!accepted) row[0] = NAN;
  }
}
