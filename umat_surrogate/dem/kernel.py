"""The time steps of a specimen: contact forces, damped motion and the stress servo.

Lengths are in mean diameters, stresses in kPa, and a time step is 1. Pairs are laid out in tiles
of one flat row each. Offsets within a row are constants, so the compiler can prove that fields do
not overlap and turn the force loop into SIMD.
"""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int, UInt32
from numba import njit

# Freedom to reorder sums, but NaN and infinity keep their meaning.
jit = njit(cache=True, fastmath={"reassoc", "contract", "nsz", "arcp"}, error_model="numpy")

TILE = 64
BRANCH, SHEAR_FORCE, REACH, CURVATURE = 0, 3 * TILE, 6 * TILE, 7 * TILE
# Scratch: holds the relative motion on the way in, and the force and moment on the way out.
LINEAR, ANGULAR = 8 * TILE, 11 * TILE
# Rough grains only. RADIUS is the contact's at the last step, and PER_RADIUS each grain's 1/r.
MOMENT, DEEPEST, RADIUS, PER_RADIUS = 14 * TILE, 17 * TILE, 18 * TILE, 19 * TILE
SECOND = 21 * TILE  # scratch: the second grain's spin on the way in, and its moment on the way out
ROW = 24 * TILE
X, Y, Z = 0, TILE, 2 * TILE

SERVO_GAIN = 0.3
SERVO_INTEGRAL_GAIN = 0.01

Tiles = Float[np.ndarray, "tiles row"]
TilePairs = UInt32[np.ndarray, "tiles 2 lanes"]
# Per grain: three translations, then three rotations times the radius.
Freedoms = Float[np.ndarray, "grains 6"]
Six = Float[np.ndarray, "6"]


class Roughness(NamedTuple):
    """What sand's contacts add to Hertz and Mindlin's. `Contact` explains each."""

    asperity_height: float
    yielding: float
    shear_flow: float
    rolling_stiffness: float
    rolling_friction: float


class WallContacts(NamedTuple):
    """Grains that may touch a frictionless wall. Walls move with the mean strain."""

    grains: Int[np.ndarray, " near"]
    radii: Float[np.ndarray, " near"]
    normals: Float[np.ndarray, "near 3"]  # outwards
    distances: Float[np.ndarray, " near"]  # from the grain's centre


NO_WALLS = WallContacts(np.zeros(0, np.int64), np.zeros(0), np.zeros((0, 3)), np.zeros(0))


@njit(cache=True, inline="always")
def asperity_contact(overlap: float, curvature: float, height: float) -> tuple[float, float]:
    """Fn/(4/3·E*) = √R·δ²/√(δ + h), and the radius a at which its slope is Hertz's 2·E*·a."""
    per_depth = 1 / (overlap + height + 1e-30)
    reach = overlap * np.sqrt(curvature * per_depth)
    return reach * overlap, reach * (overlap + 4 / 3 * height) * per_depth


@jit
def _tile_forces(
    row: Float[np.ndarray, " row"],
    rate: Six,
    law: tuple[float, float, float],
    virial: Six,
    rough: Roughness | None,
) -> None:
    """Move a tile's pairs by one step, and find the force on the first grain of each."""
    normal_modulus, shear_modulus, friction = law
    lxx, lyy, lzz, lxy, lxz, lyz = rate[0], rate[1], rate[2], rate[3] / 2, rate[4] / 2, rate[5] / 2
    sxx = syy = szz = sxy = sxz = syz = 0.0
    for k in range(TILE):
        bx, by, bz = row[BRANCH + X + k], row[BRANCH + Y + k], row[BRANCH + Z + k]
        # Grains carry fluctuations only. The springs must feel the mean strain too.
        ux = row[LINEAR + X + k] + lxx * bx + lxy * by + lxz * bz
        uy = row[LINEAR + Y + k] + lxy * bx + lyy * by + lyz * bz
        uz = row[LINEAR + Z + k] + lxz * bx + lyz * by + lzz * bz
        bx, by, bz = bx + ux, by + uy, bz + uz
        row[BRANCH + X + k], row[BRANCH + Y + k], row[BRANCH + Z + k] = bx, by, bz
        distance = np.sqrt(bx * bx + by * by + bz * bz)
        nx, ny, nz = bx / distance, by / distance, bz / distance

        overlap = max(row[REACH + k] - distance, 0.0)
        curvature = row[CURVATURE + k]
        if rough is None:
            contact_radius = np.sqrt(curvature * overlap)
            normal_force = normal_modulus * contact_radius * overlap
            kept = 1.0
        else:
            deepest = max(row[DEEPEST + k], overlap) if overlap > 0 else 0.0
            elastic = max(overlap - rough.yielding * deepest, 0.0)
            push, contact_radius = asperity_contact(elastic, curvature, rough.asperity_height)
            normal_force = normal_modulus * push
            # A contact that shrinks sheds shear and moment with it, or a cycle would gain energy.
            kept = min(contact_radius / (row[RADIUS + k] + 1e-30), 1.0)
            # An asperity that is being crushed flows under its shear and moment too.
            crushed = max(1 - row[DEEPEST + k] / (deepest + 1e-30), 0.0)
            kept *= max(1 - rough.shear_flow * crushed, 0.0)
            row[DEEPEST + k], row[RADIUS + k] = deepest, contact_radius
        stiffness = shear_modulus * contact_radius

        wx, wy, wz = row[ANGULAR + X + k], row[ANGULAR + Y + k], row[ANGULAR + Z + k]
        tx = kept * row[SHEAR_FORCE + X + k] + stiffness * (ux - (wy * nz - wz * ny))
        ty = kept * row[SHEAR_FORCE + Y + k] + stiffness * (uy - (wz * nx - wx * nz))
        tz = kept * row[SHEAR_FORCE + Z + k] + stiffness * (uz - (wx * ny - wy * nx))
        along = tx * nx + ty * ny + tz * nz
        tx, ty, tz = tx - along * nx, ty - along * ny, tz - along * nz
        slip = min(friction * normal_force / np.sqrt(tx * tx + ty * ty + tz * tz + 1e-60), 1.0)
        tx, ty, tz = slip * tx, slip * ty, slip * tz
        row[SHEAR_FORCE + X + k], row[SHEAR_FORCE + Y + k], row[SHEAR_FORCE + Z + k] = tx, ty, tz

        fx, fy, fz = tx - normal_force * nx, ty - normal_force * ny, tz - normal_force * nz
        row[LINEAR + X + k], row[LINEAR + Y + k], row[LINEAR + Z + k] = fx, fy, fz
        cx, cy, cz = ny * tz - nz * ty, nz * tx - nx * tz, nx * ty - ny * tx
        if rough is not None:
            # The moment grows with the relative rotation, less its twist, up to its own limit.
            first, second = row[PER_RADIUS + k], row[PER_RADIUS + TILE + k]
            spring, both = rough.rolling_stiffness * stiffness * curvature**2, first + second
            mx = kept * row[MOMENT + X + k] + spring * (both * row[SECOND + X + k] - first * wx)
            my = kept * row[MOMENT + Y + k] + spring * (both * row[SECOND + Y + k] - first * wy)
            mz = kept * row[MOMENT + Z + k] + spring * (both * row[SECOND + Z + k] - first * wz)
            twist = mx * nx + my * ny + mz * nz
            mx, my, mz = mx - twist * nx, my - twist * ny, mz - twist * nz
            limit = rough.rolling_friction * curvature * normal_force
            roll = min(limit / np.sqrt(mx * mx + my * my + mz * mz + 1e-60), 1.0)
            mx, my, mz = roll * mx, roll * my, roll * mz
            row[MOMENT + X + k], row[MOMENT + Y + k], row[MOMENT + Z + k] = mx, my, mz
            row[SECOND + X + k] = cx - second * mx
            row[SECOND + Y + k] = cy - second * my
            row[SECOND + Z + k] = cz - second * mz
            cx, cy, cz = cx + first * mx, cy + first * my, cz + first * mz
        row[ANGULAR + X + k], row[ANGULAR + Y + k], row[ANGULAR + Z + k] = cx, cy, cz
        sxx, syy, szz = sxx + fx * bx, syy + fy * by, szz + fz * bz
        sxy, sxz, syz = sxy + fx * by + fy * bx, sxz + fx * bz + fz * bx, syz + fy * bz + fz * by
    for component, total in enumerate((sxx, syy, szz, sxy / 2, sxz / 2, syz / 2)):
        virial[component] += total


@jit
def contact_forces(
    tiles: Tiles,
    pairs: TilePairs,
    velocity: Freedoms,
    rate: Six,
    law: tuple[float, float, float],
    force: Freedoms,
    virial: Six,
    rough: Roughness | None = None,
) -> None:
    """One step of every pair. Fills `force`, and `virial` with Σ f⊗b."""
    force.reshape(-1)[:] = 0.0
    virial[:] = 0.0
    for t in range(len(tiles)):
        row, first, second = tiles[t], pairs[t, 0], pairs[t, 1]
        for k in range(TILE):
            i, j = first[k], second[k]
            for axis in range(3):
                row[LINEAR + axis * TILE + k] = velocity[j, axis] - velocity[i, axis]
                row[ANGULAR + axis * TILE + k] = velocity[j, 3 + axis] + velocity[i, 3 + axis]
                if rough is not None:
                    row[SECOND + axis * TILE + k] = velocity[j, 3 + axis]
        _tile_forces(row, rate, law, virial, rough)
        for k in range(TILE):
            i, j = first[k], second[k]
            for axis in range(3):
                push, turn = row[LINEAR + axis * TILE + k], row[ANGULAR + axis * TILE + k]
                force[i, axis] += push
                force[j, axis] -= push
                force[i, 3 + axis] += turn
                force[j, 3 + axis] += turn if rough is None else row[SECOND + axis * TILE + k]


@jit
def _wall_forces(
    walls: WallContacts, velocity: Freedoms, rate: Six, modulus: float, force: Freedoms, virial: Six
) -> None:
    """One step of every wall contact, added to `force` and `virial`. The walls never shear."""
    for k, grain in enumerate(walls.grains):
        normal, distance = walls.normals[k], walls.distances[k]
        for axis in range(3):
            distance += normal[axis] * (
                rate[axis] * normal[axis] * distance - velocity[grain, axis]
            )
        walls.distances[k] = distance
        overlap = max(walls.radii[k] - distance, 0.0)
        push = modulus * np.sqrt(walls.radii[k] * overlap) * overlap
        for axis in range(3):
            force[grain, axis] -= push * normal[axis]
            virial[axis] -= push * distance * normal[axis] ** 2
            other = (axis + 1) % 3
            virial[(3, 5, 4)[axis]] -= push * distance * normal[axis] * normal[other]


@jit
def _accelerate(
    velocity: Freedoms,
    travel: Freedoms,
    force: Freedoms,
    mobility: Freedoms,
    damping: float,
    speed_cap: float,
) -> None:
    v, u, f, w = velocity.reshape(-1), travel.reshape(-1), force.reshape(-1), mobility.reshape(-1)
    for k in range(len(v)):
        u[k] += v[k]
        kick = f[k] * w[k]
        # Cundall's local damping, against the mid-step velocity.
        kick *= 1 - damping if kick * (v[k] + kick / 2) > 0 else 1 + damping
        v[k] = min(max(v[k] + kick, -speed_cap), speed_cap)


@jit
def run_steps(
    steps: int,
    tiles: Tiles,
    pairs: TilePairs,
    walls: WallContacts,
    velocity: Freedoms,
    travel: Freedoms,
    force: Freedoms,
    mobility: Freedoms,
    law: tuple[float, float, float],
    rough: Roughness | None,
    damping: float,
    speed_cap: float,
    volume: float,
    stress: Six,
    driven_rate: Six,
    target: Six,
    target_rate: Six,
    servo: Float[np.ndarray, "6 6"],
    servo_memory: Six,
    servo_limit: float,
) -> Six:
    """Take `steps` steps, and return the strain that they applied.

    `servo` turns a stress error into the strain that would remove it. `stress` and
    `servo_memory` are updated in place.
    """
    strain, rate, virial = np.zeros(6), np.zeros(6), np.zeros(6)
    for step in range(steps):
        for a in range(6):
            error = 0.0
            for b in range(6):
                error += servo[a, b] * (target[b] + (step + 1) * target_rate[b] - stress[b])
            memory = servo_memory[a] + SERVO_INTEGRAL_GAIN * error
            servo_memory[a] = min(max(memory, -servo_limit), servo_limit)
            correction = SERVO_GAIN * error + servo_memory[a]
            rate[a] = driven_rate[a] + min(max(correction, -servo_limit), servo_limit)
            strain[a] += rate[a]
        contact_forces(tiles, pairs, velocity, rate, law, force, virial, rough)
        _wall_forces(walls, velocity, rate, law[0], force, virial)
        _accelerate(velocity, travel, force, mobility, damping, speed_cap)
        volume *= 1 + rate[0] + rate[1] + rate[2]
        for a in range(6):
            stress[a] = virial[a] / volume
    return strain
