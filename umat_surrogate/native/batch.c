/* Runs a generated law over rows of points, LANES at a time. */
#define CHUNK 512
#define BUCKETS 32

const int state_size = STATE_SIZE, field_size = FIELD_SIZE;

/* Lanes past `used` repeat the last point. */
INLINE void load(const double *rows, int width, const long *points, int used, real *to) {
  for (int lane = 0; lane < LANES; lane++) {
    const double *row = rows + width * points[lane < used ? lane : used - 1];
    for (int k = 0; k < width; k++) LANE(to[k], lane) = row[k];
  }
}

INLINE void store(const real *from, int width, const long *points, int used, double *rows) {
  for (int lane = 0; lane < used; lane++)
    for (int k = 0; k < width; k++) rows[width * points[lane] + k] = LANE(from[k], lane);
}

INLINE int next_points(long first, long end, long *points) {
  for (int lane = 0; lane < LANES; lane++) points[lane] = first + lane;
  return end - first < LANES ? (int)(end - first) : LANES;
}

void start_points(long n, const double *starts, double *states) {
  for (long first = 0, points[LANES]; first < n; first += LANES) {
    real given[START_SIZE], state[STATE_SIZE];
    int used = next_points(first, n, points);
    load(starts, START_SIZE, points, used, given);
    start(given, state);
    store(state, STATE_SIZE, points, used, states);
  }
}

void observe_points(long n, const double *states, double *fields) {
  for (long first = 0, points[LANES]; first < n; first += LANES) {
    real state[STATE_SIZE], seen[FIELD_SIZE];
    int used = next_points(first, n, points);
    load(states, STATE_SIZE, points, used, state);
    observe(state, seen);
    store(seen, FIELD_SIZE, points, used, fields);
  }
}

/* Lanes wait for their slowest, so points that need a like number of substeps go together. */
static void sort_by_effort(long begin, int count, const double *states, const double *strains,
                           long *order) {
  int bucket[CHUNK], place[BUCKETS + 1] = {0};
  for (long first = 0, points[LANES]; first < count; first += LANES) {
    real state[STATE_SIZE], strain[6], work;
    int used = next_points(begin + first, begin + count, points);
    load(states, STATE_SIZE, points, used, state);
    load(strains, 6, points, used, strain);
    effort(state, strain, &work);
    for (int lane = 0; lane < used; lane++) {
      double size = LANE(work, lane);
      int power = size > 1 ? ilogb(size) + 1 : 0;
      place[1 + (bucket[first + lane] = power < BUCKETS ? power : BUCKETS - 1)]++;
    }
  }
  for (int k = 0; k < BUCKETS; k++) place[k + 1] += place[k];
  for (int k = 0; k < count; k++) order[place[bucket[k]]++] = begin + k;
}

/* tangents[point][i][columns[k]] is filled for each of the `passes` columns. */
void update_points(long n, const double *states, const double *strains, double *new_states,
                   int passes, const int *columns, double *tangents) {
  slope seeds[6][6], slopes[6][6];
  for (int pass = 0; pass < passes; pass++)
    for (int k = 0; k < 6; k++) seeds[pass][k] = as_slope(k == columns[pass] ? 1.0 : 0.0);
  for (long begin = 0, order[CHUNK]; begin < n; begin += CHUNK) {
    int count = n - begin < CHUNK ? (int)(n - begin) : CHUNK;
    sort_by_effort(begin, count, states, strains, order);
    for (int first = 0; first < count; first += LANES) {
      real state[STATE_SIZE], strain[6], new_state[STATE_SIZE];
      const long *points = order + first;
      int used = count - first < LANES ? count - first : LANES;
      load(states, STATE_SIZE, points, used, state);
      load(strains, 6, points, used, strain);
      update(state, strain, new_state, passes, seeds[0], slopes[0]);
      store(new_state, STATE_SIZE, points, used, new_states);
      for (int lane = 0; lane < used; lane++)
        for (int pass = 0; pass < passes; pass++)
          for (int i = 0; i < 6; i++)
            tangents[36 * points[lane] + 6 * i + columns[pass]] = LANE(slopes[pass][i], lane);
    }
  }
}
